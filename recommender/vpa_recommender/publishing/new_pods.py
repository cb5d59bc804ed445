"""Makes the target in `status.recommendation` what a new pod gets, for a VPA that acts.

Karpenter takes that target as the size of a pod's replacement. If the plan gave more, as it does to a
Guaranteed pod or while a VPA learns, Karpenter would drain a node for room that is not there, add a node
for the Pending pods, and start again. The recommendation itself then stands in `beforePlan`.
"""

from collections import defaultdict
from typing import NamedTuple

from msgspec.structs import replace

from vpa_common.api.meta import Key, WorkloadId
from vpa_common.api.pod import Pod
from vpa_common.api.quantity import Quantity, to_amounts
from vpa_common.api.record import Sizes
from vpa_common.api.status import BeforePlan, ContainerRecommendation, VpaStatus
from vpa_common.api.vpa import UpdateMode, Vpa
from vpa_common.kube.cluster import RuledCluster
from vpa_common.sizing.cores import whole_core_containers
from vpa_common.sizing.groups import GroupIndex, Scope, scopes_of
from vpa_common.sizing.plan import next_plan
from vpa_common.sizing.plan.inputs import Inputs, Situation, own_group
from vpa_common.sizing.record import Record
from vpa_common.sizing.sizer import Sizer, SizingSettings
from vpa_common.sizing.sizes import merged, newest_pod, size_key, sizes_of
from vpa_recommender.estimating.entries import Entries

_Templates = list[tuple[tuple[Scope, ...], Pod]]  # Pods that stand for new ones, each with its groups.


class _Last(NamedTuple):
    inputs: object
    valid_until: float
    entries: list[ContainerRecommendation]


class NewPodTargets:
    def __init__(self, cluster: RuledCluster) -> None:
        self._cluster = cluster
        self._last: dict[Key, _Last] = {}

    def entries(
        self, vpa: Vpa, status: VpaStatus, entries: Entries, pods: list[Pod], now: float
    ) -> list[ContainerRecommendation]:
        """The workload-wide entries to publish in `status`. `pods` are those that the VPA governs."""
        cluster, last = self._cluster, self._last.pop(vpa.key, None)
        if vpa.spec.mode is UpdateMode.OFF:
            return entries[None]
        if not (templates := _templates(vpa, pods)):  # As between a CronJob's runs.
            return [_with_plan(each, _published_plan(vpa, each)) for each in entries[None]]
        inputs = (
            (vpa, status, cluster.pause(vpa), cluster.missing_rights()),
            (*cluster.record_shards(vpa).values(), cluster.rules(vpa.metadata.namespace).limit_ranges),
            [(scopes, pod.spec, pod.annotations) for scopes, pod in templates],
            [entries.get(scope) for scopes, _ in templates for scope in (*scopes, None)],
        )
        if last is None or now >= last.valid_until or inputs != last.inputs:
            sizes, valid_until = self._largest(replace(vpa, status=status), entries, templates, now)
            last = _Last(inputs, valid_until, [_with_plan(each, sizes) for each in entries[None]])
        self._last[vpa.key] = last
        return last.entries

    def forget_deleted(self) -> None:
        self._last = {key: last for key, last in self._last.items() if key in self._cluster.vpas.objects}

    def _largest(self, vpa: Vpa, entries: Entries, templates: _Templates, now: float) -> tuple[Sizes, float]:
        """With when the clock will change it. One target must serve all new pods, so it is the largest.

        What only lowers a size for want of room is left out, since an autoscaler is there to make room.
        """
        cluster, groups = self._cluster, GroupIndex.of(entries)
        planned = (None, *(own_group(vpa, scopes) for scopes, _ in templates))
        record = Record.read(vpa, cluster.record_shards(vpa), only=planned)
        situation = Situation.of(vpa, record, cluster.pause(vpa), cluster.missing_rights())
        whole_cores = whole_core_containers(vpa.metadata.annotations)
        rules = cluster.rules(vpa.metadata.namespace)
        sizer = Sizer(vpa.spec, rules, (), SizingSettings(), whole_cores=whole_cores)
        sizes, times = [], []
        for scopes, pod in templates:
            plan = next_plan(Inputs.of(situation, record, pod, scopes, groups.advise(pod, scopes)), now)
            sizes.append(sizes_of(sizer.new_pod(pod, plan.for_new_pod, None, ()).settled))
            times.append(plan.valid_until)
        return merged(sizes), min(times)


def _templates(vpa: Vpa, pods: list[Pod]) -> _Templates:
    """Each controller's newest pod, in each group that is known without a node. A canary has its own."""
    keys = vpa.spec.scope_keys
    members: dict[tuple[tuple[Scope, ...], WorkloadId | None], list[Pod]] = defaultdict(list)
    for pod in [each for each in pods if not each.is_deleted] or pods:
        members[scopes_of(keys, pod, None) if keys else (), pod.controller].append(pod)
    return [(scopes, newest) for (scopes, _), alike in members.items() if (newest := newest_pod(alike))]


def _published_plan(vpa: Vpa, entry: ContainerRecommendation) -> Sizes:
    """The requests in which the stored status departs from the recommendation.

    With no pod, no new plan can be made. If the recommendation has moved, the greater of the two is safe.
    """
    stored = vpa.status.recommendation.container_recommendations if vpa.status.recommendation else []
    sizes = {}
    for old in (each for each in stored if each.container_name == entry.container_name):
        planned, before, now = map(to_amounts, (old.target, old.recommended.target, entry.target))
        for resource, amount in planned.items():
            if amount != before.get(resource) and resource in now:
                least = 0 if now[resource] == before.get(resource) else now[resource]
                sizes[size_key(entry.container_name, "requests", resource)] = max(amount, least)
    return sizes


def _with_plan(entry: ContainerRecommendation, sizes: Sizes) -> ContainerRecommendation:
    """The bounds are widened to hold the new target."""
    target, lower, upper = dict(entry.target), dict(entry.lower_bound), dict(entry.upper_bound)
    for resource, recommended in entry.target.items():
        amount = sizes.get(size_key(entry.container_name, "requests", resource))
        if amount and amount != recommended.amount(resource):
            target[resource] = Quantity.of(resource, amount)
            if amount < lower[resource].amount(resource):
                lower[resource] = target[resource]
            if amount > upper[resource].amount(resource):
                upper[resource] = target[resource]
    if target == entry.target:
        return entry
    before = BeforePlan(entry.target, entry.lower_bound, entry.upper_bound)
    return replace(entry, target=target, lower_bound=lower, upper_bound=upper, before_plan=before)
