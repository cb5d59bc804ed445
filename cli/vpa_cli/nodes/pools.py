"""Estimates the nodes that each pool needs, at today's requests and at the recommended ones."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from vpa_cli.nodes.blockers import goes_with_its_node
from vpa_cli.nodes.cheapest import Offer, cheapest_choices
from vpa_cli.nodes.packing import Bin, Item, Packed, Room, pack
from vpa_cli.nodes.placement_rules import NodeRules, PodRules
from vpa_cli.nodes.price_list import InstanceType
from vpa_cli.nodes.reserve import Allocatable
from vpa_cli.prices import HOURS_A_MONTH
from vpa_cli.report.balances import Compared, added
from vpa_cli.report.model import Pool
from vpa_common.api.meta import Key, WorkloadId
from vpa_common.api.node import Node
from vpa_common.api.quantity import CPU, MEMORY, SIZED_RESOURCES, Amounts
from vpa_common.api.vpa import ABSENT, INSTANCE_TYPE


@dataclass(frozen=True)
class Pools:
    pod_rules: Mapping[Key, PodRules]
    node_rules: Mapping[Key, NodeRules]
    types: Sequence[InstanceType]
    size_on_type: Callable[[Compared, str], Amounts]  # A DaemonSet pod's target on an instance type.

    def estimate(self, label: str, cluster: list[Node], pods: Iterable[Compared]) -> list[Pool]:
        members = defaultdict(list)
        for node in cluster:
            members[node.labels.get(label, ABSENT)].append(node)
        pods_on = defaultdict(list)
        for each in pods:
            pods_on[each.pod.node_name].append(each)
        return [
            self._pool(value, found, [each for node in found for each in pods_on[node.name]], cluster)
            for value, found in sorted(members.items())
        ]

    def _pool(self, value: str, nodes: list[Node], pods: list[Compared], cluster: list[Node]) -> Pool:
        agents, requested, applicable = [], [], []
        for each in pods:
            pod = each.pod
            rules = self.pod_rules.get(pod.key) or PodRules(pod.namespace)
            if goes_with_its_node(pod, rules):
                agents.append(each)
            else:
                requested.append(Item(pod, _need(each.requested), rules.anti_affinities))
                applicable.append(Item(pod, _need(each.applicable), rules.anti_affinities))
        now = self._pack(nodes, requested, [each.requested for each in agents])
        after = self._pack(nodes, applicable, [each.applicable for each in agents])
        smallest, largest = (
            {name: pick(node.allocatable.get(name, 0) for node in nodes) for name in SIZED_RESOURCES}
            for pick in (min, max)
        )
        pool = Pool(value, len(nodes), smallest, largest, now.nodes, after.nodes, after.too_large)
        if self.types:
            pool.monthly_cost_now = self._monthly_cost(nodes)
            pool.cheapest = cheapest_choices(applicable, nodes, self._offers(nodes, agents, cluster))
        return pool

    def _pack(self, nodes: Sequence[Node], items: Sequence[Item], agents: Sequence[Amounts]) -> Packed:
        # An agent's load follows the pods, so each node is charged the pool's mean and not its own.
        overhead = added(agents, len(nodes))
        slots = round(len(agents) / len(nodes))
        return pack(items, [Bin(node, _less(self._room_of(node), overhead, slots)) for node in nodes])

    def _room_of(self, node: Node) -> Room:
        return (
            node.allocatable.get(CPU, 0),
            node.allocatable.get(MEMORY, 0),
            self.node_rules[node.key].most_pods,
        )

    def _offers(self, nodes: list[Node], on_every_node: list[Compared], cluster: list[Node]) -> list[Offer]:
        """Each type's room, after the kubelet's reserve and one pod of each of the pool's DaemonSets."""
        daemons: dict[WorkloadId, Compared] = {}
        static = []
        for each in on_every_node:
            if each.pod.controller:
                daemons.setdefault(each.pod.controller, each)
            else:
                static.append(each.recommended)
        allocatable = Allocatable(nodes, cluster, self.node_rules, self.types)
        offers = []
        for kind in self.types:
            agents = [
                self.size_on_type(each, kind.name)
                for each in daemons.values()
                if each.pod.spec.node_selector.get(INSTANCE_TYPE, kind.name) == kind.name
            ]
            overhead = added([*agents, added(static, len(nodes))])
            slots = len(agents) + round(len(static) / len(nodes))
            offers.append(Offer(kind.name, kind.hourly_price, _less(allocatable.of(kind), overhead, slots)))
        return offers

    def _monthly_cost(self, nodes: Sequence[Node]) -> float | None:
        prices = {each.name: each.hourly_price for each in self.types}
        names = [node.labels.get(INSTANCE_TYPE, "") for node in nodes]
        if not prices.keys() >= set(names):
            return None
        return round(sum(prices[name] for name in names) * HOURS_A_MONTH, 2)


def _need(size: Amounts) -> Room:
    return size[CPU], size[MEMORY], 1


def _less(room: Room, overhead: Amounts, slots: int) -> Room:
    return room[0] - overhead[CPU], room[1] - overhead[MEMORY], room[2] - slots
