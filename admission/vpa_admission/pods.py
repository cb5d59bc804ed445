"""Finds a new pod's VPA, node and room, and sizes it."""

from collections.abc import Sequence

from msgspec import Raw

from vpa_admission.lookups import Lookups
from vpa_admission.pod_patch import Operation, pod_patch
from vpa_admission.second_call import with_others_changes
from vpa_common.api.annotations import original_containers
from vpa_common.api.gates import Gates
from vpa_common.api.meta import WorkloadId
from vpa_common.api.namespace_rules import ResourceQuota
from vpa_common.api.pod import Pod
from vpa_common.api.pod_decoding import decode_pod
from vpa_common.api.vpa import UpdateMode
from vpa_common.api.workload import Workload
from vpa_common.kube.client import ApiError
from vpa_common.kube.cluster import RuledCluster
from vpa_common.kube.indexes import index_by
from vpa_common.sizing.groups import scopes_of
from vpa_common.sizing.quotas import quota_ceilings, recounted
from vpa_common.sizing.reasons import Reason
from vpa_common.sizing.rules import Ceiling
from vpa_common.sizing.sizer import Sizer, SizingSettings

MOST_CONTAINERS = 100


class PodAdmission:
    def __init__(
        self, cluster: RuledCluster, lookups: Lookups, settings: SizingSettings, gates: Gates
    ) -> None:
        self._cluster = cluster
        self._lookups = lookups
        self._settings = settings
        self._boosts = gates.cpu_startup_boost
        self._vpas_in = index_by(cluster.vpas, lambda vpa: vpa.metadata.namespace)

    async def patch(self, data: Raw, namespace: str) -> list[Operation]:
        """Raises ValueError or ApiError, and the pod is then admitted as it is."""
        if namespace and namespace not in self._vpas_in:
            return []
        cluster, pod = self._cluster, decode_pod(data, namespace)
        owners = await self._owners(pod)
        vpa = next(iter(cluster.index.vpas_of(owners, pod.labels)), None)
        if vpa is None or (vpa.spec.mode is UpdateMode.OFF and not (self._boosts and vpa.spec.has_boost)):
            return []
        if len(pod.spec.containers) > MOST_CONTAINERS:
            raise ValueError(f"a pod with more than {MOST_CONTAINERS} containers is not sized")
        if (groups := cluster.groups(vpa, or_last_whole=True)) is None:
            raise ValueError(f"a RecommendationSlice of VPA {vpa.metadata.name} is missing")
        node = await self._lookups.node(pod.known_node)
        advice = groups.advise(pod, scopes_of(vpa.spec.scope_keys, pod, node))
        pod = with_others_changes(pod, vpa.spec, advice)
        rules = cluster.rules(pod.namespace)
        sizer = Sizer(vpa.spec, rules, cluster.nodes.objects.values(), self._settings, self._boosts)
        controller = owners[next(iter(owners))]
        replicas = (controller.replicas if controller else None) or 1
        # Growth must leave room for the siblings that are yet to be made. At first, suppose that all are.
        size = sizer.new_pod(pod, advice, node, _shares(rules.quotas, pod, replicas))
        if controller and replicas > 1 and any(why.reason is Reason.QuotaExceeded for why in size.caps):
            size = sizer.new_pod(
                pod, advice, node, await self._counted_shares(pod, controller, replicas, rules.quotas)
            )
        return pod_patch(data, pod, vpa, advice, size, self._boosts)

    async def _owners(self, pod: Pod) -> dict[WorkloadId, Workload | None]:
        """A new ReplicaSet's first pod can arrive before the ReplicaSet does."""
        owners: dict[WorkloadId, Workload | None] = {}
        owner = pod.controller
        while owner and owner not in owners:
            found = owners[owner] = await self._lookups.workload(owner)
            owner = found.controller if found else None
        return owners

    async def _counted_shares(
        self, pod: Pod, controller: Workload, replicas: int, cached: Sequence[ResourceQuota]
    ) -> tuple[Ceiling, ...]:
        try:
            # In this order, a sibling that is admitted between the reads is charged twice, and never missed.
            if (pods := await self._lookups.pods(pod.namespace)) is None:
                # The status may leave out the newest siblings, so those that have not started keep a share.
                siblings = await self._lookups.running_pods(controller)
            else:
                siblings = sum(each.controller == pod.controller for each in pods)
            quotas = [recounted(each, pods or ()) for each in await self._lookups.quotas(pod.namespace)]
            return _shares(quotas, pod, max(replicas - siblings, 1))
        except ApiError:
            return _shares(cached, pod, replicas)


def _shares(quotas: Sequence[ResourceQuota], pod: Pod, among: int) -> tuple[Ceiling, ...]:
    ceilings = (
        quota_ceilings(quotas, pod.spec, original_containers(pod.spec.containers, pod.annotations))
        if quotas
        else ()
    )
    return tuple(each._replace(amount=each.amount // among) for each in ceilings)
