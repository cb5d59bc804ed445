"""Reads what the scheduler knows, and puts the node estimate together for `report` and `recommend`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby

from msgspec.structs import replace

from vpa_cli.dry_run import Updaters
from vpa_cli.errors import CliError
from vpa_cli.labels import namespace_labels
from vpa_cli.new_pods import NewPods
from vpa_cli.nodes.blockers import Blockers, goes_with_its_node
from vpa_cli.nodes.idle import read_idle_pods
from vpa_cli.nodes.layout import Layout, Residents, Topology
from vpa_cli.nodes.peaks import Scaler, decode_scaler, peak_replicas
from vpa_cli.nodes.placement_rules import Labels, NodeRules, PodRules, PodRulesDecoder, decode_node_rules
from vpa_cli.nodes.pools import Pools
from vpa_cli.nodes.price_list import InstanceType
from vpa_cli.nodes.reasons import Obstacle, marked_node
from vpa_cli.nodes.removal import Removal
from vpa_cli.nodes.volumes import CsiNode, PersistentVolume, Volumes
from vpa_cli.prices import HOURS_A_MONTH, Prices
from vpa_cli.report.balances import Compared, target_on_type
from vpa_cli.report.model import Blocker, NodeEstimate, NodeVerdict
from vpa_cli.snapshot import also_decode, read_once
from vpa_common.api.codec import decoder
from vpa_common.api.meta import Key, WorkloadId
from vpa_common.api.node import Node
from vpa_common.api.pod import Containers, Pod
from vpa_common.api.pod_decoding import decode_pod
from vpa_common.api.quantity import SIZED_RESOURCES, Amounts
from vpa_common.api.vpa import ABSENT, INSTANCE_TYPE, UpdateMode
from vpa_common.kube.cache import Cache
from vpa_common.kube.resources import HPAS, Resource
from vpa_common.sizing.sizer import held_by, requests_of
from vpa_updater.state.cluster import ClusterView

IGNORES = "preferred placement rules, jobs that are not running, and spare room for rollouts and failures"
MOST_BLOCKERS = 20  # For each node.
_MOST_ADDED_PODS = 10_000  # For each HPA. One that may add more is counted with this many.
_VOLUMES = Resource("v1", "persistentvolumes", "PersistentVolume")
_CSI_NODES = Resource("storage.k8s.io/v1", "csinodes", "CSINode")

# A pod's CPU and memory if it stays, the same for its replacement, and the size that its HPA will see.
_Sizing = Callable[[Compared], tuple[Amounts, Amounts, Containers]]


@dataclass(frozen=True)
class Scheduling:
    """What the services' caches leave out."""

    pods: Mapping[Key, PodRules]
    nodes: Mapping[Key, NodeRules]
    volumes: Volumes
    scalers: Sequence[Scaler]
    templates: Mapping[WorkloadId, Pod]  # A pod of each workload that is scaled to zero and can wake.


class SchedulingReader:
    """It takes its part of each pod and node from the view's own lists, so make it before those are read."""

    def __init__(self, view: ClusterView, namespaces: Mapping[str, Labels]) -> None:
        self._view = view
        self._decode_rules = PodRulesDecoder(namespaces)
        self._pods = also_decode(view.pods, self._decode_rules)
        self._nodes = also_decode(view.nodes, decode_node_rules)

    @staticmethod
    async def attach(view: ClusterView) -> "SchedulingReader":
        """The view must cover every namespace."""
        return SchedulingReader(view, await namespace_labels(view.client, ""))

    async def read(self) -> Scheduling:
        """Raises CliError without the right to list nodes and HPAs. Volumes are optional."""
        if not self._view.nodes.is_available:
            raise CliError(self._view.nodes.problem)
        client = self._view.client
        hpas = Cache(client, HPAS, decode_scaler)
        volumes = Cache(client, _VOLUMES, decoder(PersistentVolume))
        drivers = Cache(client, _CSI_NODES, decoder(CsiNode))
        await read_once([hpas, volumes, drivers], [hpas])
        bound = volumes.objects.values() if drivers.is_available else ()
        attached = Volumes(bound, drivers.objects.values(), self._pods.values())
        scalers = list(hpas.objects.values())
        idle = await read_idle_pods(self._view, {each.hpa.target for each in scalers if each.wakes})
        templates = {target: decode_pod(data) for target, data in idle.items()}
        rules = self._pods | {pod.key: self._decode_rules(idle[target]) for target, pod in templates.items()}
        return Scheduling(rules, self._nodes, attached, scalers, templates)


@dataclass(frozen=True)
class Estimator:
    view: ClusterView
    updaters: Updaters
    scheduling: Scheduling
    label: str
    prices: Prices | None = None
    types: Sequence[InstanceType] = ()

    def estimate(self, pods: Sequence[Compared]) -> NodeEstimate:
        """`pods` are those that hold room on a node."""
        # A node whose rules can't be read is left out.
        nodes = [
            node for key, node in sorted(self.view.nodes.objects.items()) if key in self.scheduling.nodes
        ]
        known = {node.name for node in nodes}
        pods = [each for each in pods if each.pod.node_name in known]
        packer = Pools(
            self.scheduling.pods, self.scheduling.nodes, self.types, partial(target_on_type, self.view)
        )
        estimate = NodeEstimate(self.label, packer.estimate(self.label, nodes, pods), IGNORES)
        estimate.nodes = self._verdicts(nodes, pods) if nodes else []
        pools = {pool.value: pool for pool in estimate.pools}
        for each in estimate.nodes:
            pools[each.pool].removable += each.removable
            pools[each.pool].removable_after += each.removable_after
        return estimate

    def _verdicts(self, nodes: Sequence[Node], pods: Sequence[Compared]) -> list[NodeVerdict]:
        rules = self.scheduling
        topology = Topology(nodes, rules.nodes, rules.volumes, rules.pods.values())
        pools = [node.labels.get(self.label, ABSENT) for node in nodes]
        pods = [*pods, *self._waiting()]
        lasting = self._lasting_blockers(nodes, [each for each in pods if each.pod.node_name])
        blocked = [topology.places[name] for name in lasting]
        siblings = self._siblings(pods)
        now = after = Removal(Layout(topology, self._residents(siblings, _as_it_is)), blocked, pools)
        if any(each.right_sized not in ((), each.pod.current) for each in pods):
            after = Removal(Layout(topology, self._residents(siblings, _right_sized)), blocked, pools)
        gone_now, gone_after = set(now.removable), set(after.removable)
        verdicts = []
        for place, node in enumerate(nodes):
            blockers = lasting.get(node.name, [])[:MOST_BLOCKERS]
            if not blockers and place not in gone_now and (blocker := now.blocker_of(place)):
                blockers = [blocker]
            verdicts.append(
                NodeVerdict(
                    node.name,
                    pools[place],
                    place in gone_now,
                    blockers,
                    place in gone_after,
                    self._cost(node),
                )
            )
        return verdicts

    def _lasting_blockers(self, nodes: Sequence[Node], pods: Sequence[Compared]) -> dict[str, list[Blocker]]:
        blockers = Blockers(self.view)
        found: dict[str, list[Blocker]] = defaultdict(list)
        for each in pods:
            pod = each.pod
            if (rules := self.scheduling.pods.get(pod.key)) is None:
                found[pod.node_name].append(Obstacle.CannotJudge.of(pod, "has a spec that can't be read"))
            else:
                found[pod.node_name] += blockers.of(pod, rules, self.scheduling.volumes.of(rules))
        example = {each.pod.node_name: each.pod for each in pods}
        for node in nodes:
            if mark := self.scheduling.nodes[node.key].mark:
                found[node.name].insert(0, marked_node(mark, example.get(node.name)))
        return {name: each for name, each in found.items() if each}

    def _siblings(self, pods: Sequence[Compared]) -> list[list[Compared]]:
        """Runs of pods that differ in nothing that sizes or places them. Pods are listed by name."""

        def likeness(each: Compared) -> object:
            pod = each.pod
            own = pod.controller, pod.spec, pod.current, pod.resize, pod.labels, pod.annotations
            return own, self._rules_of(each), each[1:]

        return [list(run) for _, run in groupby(pods, likeness)]

    def _residents(self, siblings: Sequence[list[Compared]], sizing: _Sizing) -> Iterator[Residents]:
        """With the pods that HPAs will add."""
        scaled: dict[WorkloadId, list[Compared]] = {each.hpa.target: [] for each in self.scheduling.scalers}
        by_controller: dict[WorkloadId | None, list[Compared]] = defaultdict(list)
        for members in siblings:
            first = members[0]
            rules = self._rules_of(first)
            moves = not goes_with_its_node(first.pod, rules)
            yield Residents([each.pod for each in members], rules, *sizing(first)[:2], moves)
            by_controller[first.pod.controller] += members
        for controller, members in by_controller.items():
            for owner in scaled.keys() & self.view.index.owners(controller):
                scaled[owner] += members
        for scaler in self.scheduling.scalers:
            members, template = scaled[scaler.hpa.target], self.scheduling.templates.get(scaler.hpa.target)
            newest = max(members, key=lambda each: each.pod.start_time, default=None)
            if newest := newest or (self._woken(scaler.hpa.target, template) if template else None):
                _, needs, size = sizing(newest)
                added = peak_replicas(scaler, newest.measured_demand, size) - len(members)
                # A new pod's volume is not made yet, so it is tied to no zone.
                rules = self._rules_of(newest)._replace(claims=())
                if copies := [newest.pod] * min(added, _MOST_ADDED_PODS):
                    yield Residents(copies, rules, needs, needs, True, scaler.key[1])

    def _woken(self, workload: WorkloadId, template: Pod) -> Compared:
        """A pod of a workload that has none. If its VPA acts, it has the size that the webhook will give."""
        index = self.view.index
        vpa = next(iter(index.vpas_of(index.owners(workload), template.labels)), None)
        if vpa is None or vpa.spec.mode is UpdateMode.OFF:
            return _unsized(template)
        size = NewPods(self.updaters.state_for(vpa), vpa).at_admission(template)
        return _unsized(template)._replace(
            vpa=vpa, right_sized=size.settled, right_sized_replacement=requests_of(template, size.starting)
        )

    def _rules_of(self, each: Compared) -> PodRules:
        return self.scheduling.pods.get(each.pod.key) or PodRules(each.pod.namespace)

    def _waiting(self) -> Iterator[Compared]:
        """Pods that are about to take room. One that was turned down is Pending with or without a drain."""
        for pod in self.view.pods.objects.values():
            if pod.is_deleted:
                # A StatefulSet makes the replacement only once this pod is gone.
                is_coming = bool(pod.controller and pod.controller.kind == "StatefulSet")
            else:
                is_coming = not pod.node_name and bool(pod.nominated_node or pod.unschedulable_since is None)
            node = pod.pinned_node or pod.nominated_node
            if is_coming and (not node or (self.view.node(node) and ("", node) in self.scheduling.nodes)):
                yield _unsized(replace(pod, node_name=node))

    def _cost(self, node: Node) -> float | None:
        if listed := self._hourly_prices.get(node.labels.get(INSTANCE_TYPE, "")):
            return round(listed * HOURS_A_MONTH, 2)
        return (
            self.prices.monthly(dict.fromkeys(SIZED_RESOURCES, 0) | dict(node.allocatable))
            if self.prices
            else None
        )

    @cached_property
    def _hourly_prices(self) -> dict[str, float]:
        return {each.name: each.hourly_price for each in self.types}


def _unsized(pod: Pod) -> Compared:
    requests = requests_of(pod, pod.current)
    return Compared(pod, None, requests, requests, requests, requests)


def _as_it_is(each: Compared) -> tuple[Amounts, Amounts, Containers]:
    """Growth that a VPA is about to make counts already, and a shrink only once it has happened."""
    pod = each.pod
    held = each.requested if pod.current is pod.spec.containers else held_by(pod)
    growth = requests_of(pod, each.right_sized) if each.right_sized and each.is_acted_on else held
    return _greater(held, growth), _greater(held, each.replacement or held), pod.current


def _right_sized(each: Compared) -> tuple[Amounts, Amounts, Containers]:
    if not each.right_sized:
        return _as_it_is(each)
    size = requests_of(each.pod, each.right_sized)
    return size, _greater(size, each.right_sized_replacement or size), each.right_sized


def _greater(one: Amounts, other: Amounts) -> Amounts:
    return one if one is other else {name: max(one[name], other[name]) for name in SIZED_RESOURCES}
