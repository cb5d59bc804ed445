"""The workloads to size, read once from a cluster that need have nothing of ours installed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from vpa_cli.errors import CliError
from vpa_cli.export.templates import decode_template
from vpa_cli.labels import workload_labels
from vpa_cli.observing import is_named
from vpa_cli.options import Where
from vpa_cli.output import warn
from vpa_cli.snapshot import connect, read_once
from vpa_cli.units import counted
from vpa_common.api.hpa import Hpa, HpaIndex, decode_hpa
from vpa_common.api.keda import decode_scaled_object, with_paused
from vpa_common.api.meta import WorkloadId, workload_id
from vpa_common.api.pod import Pod
from vpa_common.api.pod_decoding import decode_pod
from vpa_common.api.selector import Selector
from vpa_common.kube.cache import Cache
from vpa_common.kube.cluster import Cluster, RuledCluster
from vpa_common.kube.resources import HPAS, LIMIT_RANGES, PODS, SCALED_OBJECTS, WORKLOADS

# These are worth sizing even while they have no pod, since they will have one again.
_LASTING_KINDS = ("CronJob", "DaemonSet", "Deployment", "StatefulSet")
# Under a custom controller these are replaced at each rollout, so a VPA must not name them.
_PASSING_KINDS = ("Job", "ReplicaSet")


@dataclass
class Workload:
    """One workload."""

    id: WorkloadId
    pods: list[Pod] = field(default_factory=list)
    hpas: list[Hpa] = field(default_factory=list)  # Those with a utilisation target.
    vpa_names: list[str] = field(default_factory=list)
    template: Pod | None = None  # Read only if it has no pod just now.

    @property
    def scaled_by(self) -> set[str]:
        """The resources whose utilisation an HPA acts on."""
        return {each.resource for hpa in self.hpas for each in hpa.targets}


async def read_workloads(
    where: Where, names: Sequence[str], selector: Selector | None
) -> tuple[RuledCluster, list[Workload]]:
    async with connect(where) as (client, namespace):
        cluster = RuledCluster(client, namespace)
        pods = cluster.watch(PODS, decode_pod, keep=lambda pod: not (pod.is_finished or pod.is_deleted))
        hpas = cluster.watch(HPAS, decode_hpa)
        keda = cluster.watch(SCALED_OBJECTS, decode_scaled_object)  # Most clusters have none, so no warning.
        needed: list[Cache[Any]] = [pods, cluster.workloads["ReplicaSet"]]
        optional: list[Cache[Any]] = [cluster.nodes, hpas, *cluster.workloads.values()]
        ranges = [each for each in cluster.caches if each.resource is LIMIT_RANGES]
        await read_once(dict.fromkeys([*needed, *optional, *ranges, keda, cluster.vpas]), needed)
        busy = {owner for pod in pods.objects.values() for owner in cluster.index.owners(pod.controller)}
        templates = await _idle_templates(cluster, busy)
        labels = await workload_labels(client, namespace) if selector else {}
    for cache in optional:
        if not cache.is_available:
            warn(f"{cache.problem}; going on without them")

    lasting = (
        workload_id(each.namespace, "", kind, each.name)
        for kind in _LASTING_KINDS
        for each in cluster.workloads[kind].objects.values()
    )
    workloads = {identity: Workload(identity, template=templates.get(identity)) for identity in lasting}
    left_out = 0
    for pod in pods.objects.values():
        if target := _target_of(cluster, pod):
            workloads.setdefault(target, Workload(target)).pods.append(pod)
        else:
            left_out += 1
    if left_out and not (names or selector):
        warn(f"left out {counted(left_out, 'pod')} with no controller, or with only a custom one")
    hpa_index = HpaIndex(with_paused(hpas.objects.values(), keda.objects.values()), cluster.index.owners)
    for workload in workloads.values():
        # A VPA may name the custom resource above the workload.
        owners = cluster.index.owners(workload.id)
        workload.vpa_names = sorted(
            vpa.metadata.name for owner in owners for vpa in cluster.index.by_target.get(owner, {}).values()
        )
        workload.hpas = [each for each in hpa_index.sharing_pods_with(workload.id) if each.targets]
    place = f"namespace {namespace}" if namespace else "the cluster"
    chosen = _chosen([workloads[identity] for identity in sorted(workloads)], names, place)
    if selector:
        chosen = [each for each in chosen if selector.matches(_labels_of(each, labels).get)]
        if not chosen:
            raise CliError(f"no workload in {place} matches the selector {selector}")
    return cluster, chosen


async def _idle_templates(cluster: RuledCluster, busy: set[WorkloadId]) -> dict[WorkloadId, Pod]:
    """The services' caches keep no templates, so the kinds that have an idle workload are listed again."""
    found: dict[WorkloadId, Pod] = {}
    for kind in _LASTING_KINDS:
        idle = {key: workload_id(key[0], "", kind, key[1]) for key in cluster.workloads[kind].objects}
        if idle := {key: identity for key, identity in idle.items() if identity not in busy}:
            cache = Cache(
                cluster.client, WORKLOADS[kind], partial(decode_template, cluster.rules), cluster.namespace
            )
            await read_once([cache])
            found |= {idle[key]: each.pod for key, each in cache.objects.items() if key in idle}
    return found


def _labels_of(workload: Workload, labels: Mapping[WorkloadId, Mapping[str, str]]) -> dict[str, str]:
    """Its own, and its pods' where it lacks the key, since many workloads label only their template."""
    of_pods = workload.pods[0].labels if workload.pods else {}
    return {**of_pods, **labels.get(workload.id, {})}


def _target_of(cluster: Cluster, pod: Pod) -> WorkloadId | None:
    owners = cluster.index.owners(pod.controller)
    top = next((owner for owner in reversed(owners) if owner.is_built_in), None)
    return None if top and top.kind in _PASSING_KINDS and top != owners[-1] else top


def _chosen(workloads: list[Workload], names: Sequence[str], place: str) -> list[Workload]:
    if not workloads:
        raise CliError(f"there are no workloads in {place}: choose a namespace with -n, or all with -A")
    for name in names:
        if not any(_is_named(workload.id, name) for workload in workloads):
            raise CliError(f"there is no workload {name} in {place}")
    return [each for each in workloads if not names or any(_is_named(each.id, name) for name in names)]


def _is_named(workload: WorkloadId, text: str) -> bool:
    return is_named(workload.kind, workload.name, text)
