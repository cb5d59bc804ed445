"""What is free on each node and in each quota, less what this pass has already given out."""

from collections import Counter
from collections.abc import Iterable, Mapping

from vpa_common.api.annotations import RESCUED, SIZED_BY
from vpa_common.api.meta import Key
from vpa_common.api.node import Node
from vpa_common.api.pod import SIDES, Containers, Pod
from vpa_common.api.quantity import SIZED_RESOURCES, Amounts, format_amount
from vpa_common.sizing.quotas import quota_ceilings
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.rules import Ceiling, NamespaceRules
from vpa_common.sizing.sizer import fits_in, requests_of
from vpa_updater.decisions import Action, Decision


def held_by(pod: Pod) -> Amounts:
    """During a resize a pod holds the greater of its two sizes, unless the new one can never fit."""
    current = requests_of(pod, pod.current)
    if pod.current is pod.spec.containers or (pod.resize and pod.resize.reason == "Infeasible"):
        return current
    wanted = requests_of(pod, pod.spec.containers)
    return {resource: max(current[resource], wanted[resource]) for resource in SIZED_RESOURCES}


class Room:
    def __init__(self, nodes: Mapping[Key, Node], pods_on: Mapping[str, Mapping[Key, Pod]]) -> None:
        self._nodes, self._pods_on = nodes, pods_on
        self._free: dict[str, dict[str, int]] = {}  # Worked out only for the nodes that are asked about.
        self._quota_given: Counter[tuple[str, str, str]] = Counter()

    def free_for(self, pod: Pod, node: Node) -> Amounts:
        """What the pod or its replacement could have on the node."""
        free = self._free_on(node)
        if pod.node_name != node.name:
            return free
        held = held_by(pod)
        return {resource: amount + held[resource] for resource, amount in free.items()}

    def nodes_for(self, pod: Pod, fixed_node: Node | None) -> Iterable[Node]:
        """The nodes that the scheduler could use, starting with the pod's own."""
        # For a running pod that is hard to place, only its own node is known to work.
        is_tied = pod.node_name and (pod.spec.has_hidden_ties or pod.annotations.get(SIZED_BY) == RESCUED)
        own = fixed_node or self._nodes.get(("", pod.node_name))
        if own and own.admits(pod.spec):
            yield own
        if not (fixed_node or is_tied):
            yield from (node for node in self._nodes.values() if node is not own and node.admits(pod.spec))

    def find_node(self, pod: Pod, containers: Containers, fixed_node: Node | None) -> Node | None:
        requests = requests_of(pod, containers)
        return next(
            (node for node in self.nodes_for(pod, fixed_node) if fits_in(requests, self.free_for(pod, node))),
            None,
        )

    def node_ceilings(self, pod: Pod, node: Node) -> tuple[Ceiling, ...]:
        return tuple(
            Ceiling(
                "requests",
                resource,
                amount,
                Why(
                    Reason.NoRoom,
                    f"node {node.name} has room for {format_amount(resource, max(amount, 0))} {resource}",
                ),
            )
            for resource, amount in self.free_for(pod, node).items()
        )

    def quota_ceilings(
        self, pod: Pod, rules: NamespaceRules, start: Containers, *, in_place: bool
    ) -> tuple[Ceiling, ...]:
        """A replacement can be admitted while the old pod is still charged, so it gets no credit for that."""
        return tuple(
            each._replace(
                amount=each.amount
                - self._quota_given[pod.namespace, each.side, each.resource]
                + (pod.spec.total(pod.current, each.side, each.resource) if in_place else 0)
            )
            for each in quota_ceilings(rules.quotas, pod.spec, start)
        )

    def take(self, decision: Decision) -> None:
        """Room that a pod gives up counts only from the next pass, when it is really free."""
        pod = decision.pod
        if node := self._nodes.get(("", decision.node)):
            free, held = self._free_on(node), held_by(pod) if pod.node_name == node.name else {}
            for resource, amount in requests_of(pod, decision.containers).items():
                if resource in free:
                    free[resource] -= max(amount - held.get(resource, 0), 0)
        for side in SIDES:
            for resource in SIZED_RESOURCES:
                before = 0 if decision.action is Action.EVICT else pod.spec.total(pod.current, side, resource)
                self._quota_given[pod.namespace, side, resource] += max(
                    pod.spec.total(decision.containers, side, resource) - before, 0
                )

    def _free_on(self, node: Node) -> dict[str, int]:
        if (free := self._free.get(node.name)) is None:
            holdings = [held_by(pod) for pod in self._pods_on.get(node.name, {}).values()]
            free = self._free[node.name] = {
                resource: amount - sum(held[resource] for held in holdings)
                for resource, amount in node.allocatable.items()
            }
        return free
