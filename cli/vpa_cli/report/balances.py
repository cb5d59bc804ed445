"""Sets each pod's requests beside its template's and its recommendation, and adds them up."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

from vpa_cli.dry_run import Updaters
from vpa_cli.hpa import HpaSizing
from vpa_cli.new_pods import NewPods
from vpa_cli.prices import Prices
from vpa_cli.report.grouping import Grouping
from vpa_cli.report.left_out import left_out_as
from vpa_cli.report.model import PODS_FAILING, Balance, Held, NodeShare, Sized, Subtotal, Unsized
from vpa_cli.safety import safety_of
from vpa_cli.ways_out import ways_out
from vpa_common.api.annotations import original_containers
from vpa_common.api.hpa import Hpa, HpaIndex
from vpa_common.api.hpa_status import HpaStatus
from vpa_common.api.ledger import OriginalSizeSet
from vpa_common.api.meta import Key, WorkloadId
from vpa_common.api.pod import Container, Containers, Pod, Resources
from vpa_common.api.quantity import CPU, MEMORY, SIZED_RESOURCES, Amounts
from vpa_common.api.vpa import HOSTNAME, INSTANCE_TYPE, UpdateMode, Vpa, VpaSpec
from vpa_common.savings.originals import at_original_size, stored_original, template_holder
from vpa_common.savings.replicas import replica_ratio
from vpa_common.sizing.groups import Advice, Scope, scopes_from, scopes_of
from vpa_common.sizing.plan.rules.default_floor import floored_target
from vpa_common.sizing.reasons import UPDATER_CONDITIONS, Reason, Why
from vpa_common.sizing.sizer import requests_of
from vpa_updater.state.cluster import ClusterView

# Only for ranking: cloud machines have about 4 GiB to a core.
_BYTES_A_MILLICORE = 4 * 2**30 / 1000
# Stands in for the largest node when the user may not list Nodes.
_LARGE_NODE = {CPU: 96_000, MEMORY: 768 * 2**30}
_SHOWN_CONDITIONS = {each.name for each in (*UPDATER_CONDITIONS, Reason.InitialDelayActive)}


class Compared(NamedTuple):
    """One pod's requests. What has no recommendation keeps its request."""

    pod: Pod
    vpa: Vpa | None
    original: Amounts
    requested: Amounts
    recommended: Amounts
    applicable: Amounts
    has_recommendation: bool = False
    fits_no_node: bool = False
    holds: tuple[Why, ...] = ()
    at_target: Containers = ()
    right_sized: Containers = ()  # What we would apply. Empty without a recommendation.
    right_sized_replacement: Amounts | None = None  # What a new pod would then start with.
    at_first: Containers = ()

    @property
    def is_acted_on(self) -> bool:
        return self.vpa is not None and self.vpa.spec.mode is not UpdateMode.OFF

    @property
    def replacement(self) -> Amounts:
        """What a new pod would request today."""
        if self.is_acted_on and self.right_sized_replacement:
            return self.right_sized_replacement
        if not self.pod.annotations:
            return self.requested
        return requests_of(self.pod, original_containers(self.pod.spec.containers, self.pod.annotations))

    @property
    def measured_demand(self) -> HpaStatus | None:
        """None while the history is too short to have seen a peak."""
        learning = self.vpa.status.learning if self.vpa else None
        status = self.vpa.hpa_status if self.vpa and not (learning and learning.containers) else None
        return None if status and status.is_learning else status


class Balances:
    def __init__(
        self,
        view: ClusterView,
        updaters: Updaters,
        prices: Prices | None,
        grouping: Grouping,
        hpas: HpaIndex,
        originals: Mapping[Key, OriginalSizeSet],
    ) -> None:
        self._view, self._updaters = view, updaters
        self._prices = prices
        self._grouping = grouping
        self.pods = list(_compare(view, updaters, originals))
        self.by_vpa: dict[Key, list[Compared]] = {}
        for each in self.pods:
            if each.vpa:
                self.by_vpa.setdefault(each.vpa.key, []).append(each)
        for key, pods in self.by_vpa.items():
            vpa = view.vpas.objects[key]
            if hpa := next((each for each in hpas.sharing_pods_with(vpa.target) if each.targets), None):
                self.by_vpa[key] = list(_beside_hpa(pods, vpa, hpa))
            if vpa.condition(PODS_FAILING) is not None:
                self.by_vpa[key] = list(map(_without_saving, self.by_vpa[key]))
        changed = {each.pod.key: each for pods in self.by_vpa.values() for each in pods}
        self.pods = [changed.get(each.pod.key, each) for each in self.pods]

    def total(self) -> Balance:
        return self._total_of(self.by_vpa)

    def subtotals(self) -> list[Subtotal]:
        """The furthest from their recommendation first."""
        members = defaultdict(list)
        for key in self.by_vpa:
            members[self._group_of(key)].append(key)
        vpas = self._view.vpas.objects
        found = [
            Subtotal(
                group, len(keys), self._total_of(keys), safety_of(self._view, (vpas[key] for key in keys))
            )
            for group, keys in sorted(members.items())
        ]
        return sorted(found, key=lambda each: -_distance(each.balance))

    def sized_workloads(self) -> list[Sized]:
        """Those that are failing first, and then the furthest from their recommendation."""
        workloads = map(self._sized, sorted(self.by_vpa))
        return sorted(workloads, key=lambda each: (not each.is_failing, -_distance(each.balance)))

    def unsized_workloads(self) -> list[Unsized]:
        """The largest first. A static pod can't have a VPA, and is not listed."""
        by_owner: dict[tuple[WorkloadId, str], list[Compared]] = defaultdict(list)
        for each in self.pods:
            if each.vpa is None and not each.pod.is_static:
                by_owner[left_out_as(self._view, each.pod)].append(each)
        workloads = [
            Unsized(
                owner.namespace,
                owner.kind,
                owner.name,
                len(pods),
                added(each.requested for each in pods),
                self._grouping.group_of(owner, pods[0].pod),
                line,
            )
            for (owner, line), pods in sorted(by_owner.items())
        ]
        return sorted(workloads, key=lambda each: -weight(each.requested))

    def _total_of(self, vpas: Iterable[Key]) -> Balance:
        """A target that no node can hold will never be reached, and would swamp the sum."""
        pods = [
            each._replace(recommended=each.requested, applicable=each.requested)
            if each.fits_no_node
            else each
            for key in vpas
            for each in self.by_vpa[key]
        ]
        return balance_of(pods, self._prices)

    def _group_of(self, key: Key) -> str:
        return self._grouping.group_of(self._view.vpas.objects[key].target, self.by_vpa[key][0].pod)

    def _sized(self, key: Key) -> Sized:
        vpa = self._view.vpas.objects[key]
        pods = self.by_vpa[key]
        by_node = defaultdict(list)
        for each in pods:
            by_node[each.pod.node_name].append(each)
        return Sized(
            namespace=vpa.metadata.namespace,
            kind=vpa.target.kind,
            name=vpa.target.name,
            vpa=vpa.metadata.name,
            mode=str(vpa.spec.mode),
            scope=vpa.spec.scope or None,
            has_recommendation=any(each.has_recommendation for each in pods),
            balance=balance_of(pods, self._prices),
            by_node=[_share(node, there) for node, there in sorted(by_node.items())],
            group=self._group_of(key),
            fits_no_node=any(each.fits_no_node for each in pods),
            holds=Held.among(each.holds for each in pods),
            safety=safety_of(self._view, [vpa]),
            conditions=[each.type for each in vpa.status.conditions if each.type in _SHOWN_CONDITIONS],
            hpa=HpaSizing.of(vpa.hpa_status),
            ways_out=ways_out(self._updaters.state_for(vpa), vpa, [each.pod for each in pods], self._prices)
            if any(why.reason is Reason.StaysGuaranteed for each in pods for why in each.holds)
            else [],
        )


def balance_of(pods: Sequence[Compared], prices: Prices | None) -> Balance:
    original = added(each.original for each in pods)
    requested = added(each.requested for each in pods)
    recommended = added(each.recommended for each in pods)
    applicable = added(each.applicable for each in pods)
    over = {
        name: sum(max(each.requested[name] - each.recommended[name], 0) for each in pods)
        for name in SIZED_RESOURCES
    }
    return Balance(
        pods=len(pods),
        requested=requested,
        recommended=recommended,
        over=over,
        under={name: over[name] - requested[name] + recommended[name] for name in SIZED_RESOURCES},
        monthly_saving=prices.monthly(_difference(requested, recommended)) if prices else None,
        original=original,
        monthly_saved=prices.monthly(_difference(original, requested)) if prices else None,
        applicable=applicable,
        monthly_saving_applicable=prices.monthly(_difference(requested, applicable)) if prices else None,
    )


def target_on_type(view: ClusterView, compared: Compared, instance_type: str) -> Amounts:
    """What a DaemonSet's pod would be recommended on a new node like its own, but of this type."""
    pod, vpa = compared.pod, compared.vpa
    if vpa is None or (groups := view.groups(vpa)) is None:
        return compared.recommended
    node = view.node(pod.node_name)
    labels = {**(node.labels if node else {}), INSTANCE_TYPE: instance_type}
    scopes = scopes_from(vpa.spec.scope_keys, lambda key: None if key == HOSTNAME else labels.get(key))
    return _recommended(pod, groups.advise(pod, scopes), vpa.spec)


def added(amounts: Iterable[Amounts], divisor: int = 1) -> dict[str, int]:
    listed = list(amounts)
    return {resource: sum(map(itemgetter(resource), listed)) // divisor for resource in SIZED_RESOURCES}


def weight(amounts: Amounts) -> float:
    """CPU and memory as one number, for ranking."""
    return amounts[CPU] + amounts[MEMORY] / _BYTES_A_MILLICORE


def _compare(
    view: ClusterView, updaters: Updaters, originals: Mapping[Key, OriginalSizeSet]
) -> Iterator[Compared]:
    """The pods that hold room on a node."""
    sizes = [node.allocatable for node in view.nodes.objects.values()] or [_LARGE_NODE]
    largest = {resource: max(each.get(resource, 0) for each in sizes) for resource in SIZED_RESOURCES}
    new_pods: dict[Key, NewPods] = {}

    def compare(pod: Pod, vpa: Vpa | None, scopes: tuple[Scope, ...]) -> Compared:
        holder = template_holder(view.index.owners(pod.controller))
        at_first = at_original_size(pod, stored_original(originals, holder))
        original = requests_of(pod, at_first)
        requested = requests_of(pod, pod.current)
        if vpa is None or (groups := view.groups(vpa)) is None:
            return Compared(pod, vpa, original, requested, requested, requested, at_first=at_first)
        advice = groups.advise(pod, scopes)
        at_target = _at_targets(pod, advice, vpa.spec)
        target = requests_of(pod, at_target)
        fits_no_node = any(target[name] > max(largest[name], requested[name]) for name in SIZED_RESOURCES)
        if not advice.containers:
            return Compared(pod, vpa, original, requested, target, requested, at_first=at_first)
        if vpa.key not in new_pods:
            new_pods[vpa.key] = NewPods(updaters.state_for(vpa), vpa, as_if_acting=True)
        size = new_pods[vpa.key].once_placed(pod)
        applicable = requests_of(pod, size.settled)
        holds = size.caps if applicable != target else ()
        starting = requests_of(pod, new_pods[vpa.key].at_admission(pod).starting)
        after = at_target, size.settled, starting, at_first
        return Compared(pod, vpa, original, requested, target, applicable, True, fits_no_node, holds, *after)

    known: dict[Hashable, Compared] = {}
    vpas: dict[Hashable, Vpa | None] = {}
    for pod in view.pods.objects.values():
        if pod.is_deleted or not pod.node_name or not view.serves(pod.namespace):
            continue
        if (family := (pod.namespace, pod.controller, pod.is_static, id(pod.labels))) not in vpas:
            vpas[family] = view.vpa_of(pod)
        vpa = vpas[family]
        scopes = scopes_of(vpa.spec.scope_keys, pod, view.node(pod.node_name)) if vpa else ()
        # Siblings share their equal parts, so most of a workload's pods need no sums of their own.
        parts = vpa, pod.spec, pod.current, pod.annotations, view.placement(pod).fixed_node
        if (key := (pod.controller, scopes, *map(id, parts))) not in known:
            known[key] = compare(pod, vpa, scopes)
        yield known[key]._replace(pod=pod)


def _beside_hpa(pods: Sequence[Compared], vpa: Vpa, hpa: Hpa) -> Iterator[Compared]:
    """Leaves out the savings, past and to come, that the HPA undoes by running more pods."""
    current = [each.pod.current for each in pods]
    before = replica_ratio(hpa, vpa.hpa_status, current, [each.at_first for each in pods])
    after = replica_ratio(hpa, vpa.hpa_status, current, [each.at_target or each.pod.current for each in pods])
    scaled = {each.resource for each in hpa.targets}.intersection(SIZED_RESOURCES)
    for each in pods:
        least = {name: min(round(each.recommended[name] * after), each.requested[name]) for name in scaled}
        yield each._replace(
            original={name: round(amount * before) for name, amount in each.original.items()},
            recommended={name: max(amount, least.get(name, 0)) for name, amount in each.recommended.items()},
            applicable={name: max(amount, least.get(name, 0)) for name, amount in each.applicable.items()},
        )


def _share(node: str, pods: Sequence[Compared]) -> NodeShare:
    if len(pods) == 1:  # As on most nodes of a large cluster.
        return NodeShare(node, pods[0].requested, pods[0].recommended)
    requested = added((each.requested for each in pods), len(pods))
    return NodeShare(node, requested, added((each.recommended for each in pods), len(pods)))


def _recommended(pod: Pod, advice: Advice, spec: VpaSpec) -> Amounts:
    return requests_of(pod, _at_targets(pod, advice, spec))


def _without_saving(each: Compared) -> Compared:
    """A workload whose pods are down has saved nothing, and has nothing to give up."""
    return each._replace(
        original={name: min(amount, each.requested[name]) for name, amount in each.original.items()},
        recommended={name: max(amount, each.requested[name]) for name, amount in each.recommended.items()},
        applicable={name: max(amount, each.requested[name]) for name, amount in each.applicable.items()},
    )


def _at_targets(pod: Pod, advice: Advice, spec: VpaSpec) -> Containers:
    pairs = zip(pod.current, original_containers(pod.spec.containers, pod.annotations), strict=True)
    return tuple(_at_target(each, template, advice, spec) for each, template in pairs)


def _at_target(container: Container, template: Container, advice: Advice, spec: VpaSpec) -> Container:
    if (entry := advice.containers.get(container.name)) is None:
        return container
    policy = spec.policy_for(container.name)
    targets = {
        resource: floored_target(entry, policy, resource, template.resources.requests.get(resource, 0))
        for resource in policy.resources
        if resource in entry.target
    }
    requests, limits = container.resources
    return container.with_resources(Resources({**requests, **targets}, limits))


def _difference(one: Amounts, other: Amounts) -> Amounts:
    return {resource: one[resource] - other[resource] for resource in SIZED_RESOURCES}


def _distance(balance: Balance) -> float:
    return weight(balance.over) + weight(balance.under)
