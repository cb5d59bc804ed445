"""What is free on each node and in each quota, less what this pass has already given out."""

from collections import Counter
from collections.abc import Iterable, Mapping

from vpa_common.api.annotations import RESCUED, SIZED_BY, original_containers
from vpa_common.api.meta import Key
from vpa_common.api.node import Node
from vpa_common.api.pod import SIDES, Containers, Pod
from vpa_common.api.quantity import SIZED_RESOURCES, Amounts
from vpa_common.sizing.quotas import less_a_spare_pod, quota_ceilings
from vpa_common.sizing.rules import Ceiling, NamespaceRules
from vpa_common.sizing.sizer import fits_in, free_on, held_by, requests_of, room_ceilings
from vpa_updater.decisions import Action, Decision
from vpa_updater.view import View


class Room:
    def __init__(self, view: View, nodes: Mapping[Key, Node] | None = None) -> None:
        """With `nodes`, the others are as if they were not there."""
        self._view, self._nodes = view, view.nodes.objects if nodes is None else nodes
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
        is_tied = pod.node_name and (pod.spec.has_hidden_ties or was_rescued(pod))
        own = fixed_node or self._nodes.get(("", pod.node_name))
        if own and own.admits(pod.spec):
            yield own
        if not (fixed_node or is_tied):
            yield from (node for node in self._nodes.values() if node is not own and node.admits(pod.spec))

    def find_node(self, pod: Pod, containers: Containers, fixed_node: Node | None) -> Node | None:
        requests = requests_of(pod, containers)
        is_beside_old = self._view.is_replaced_without_waiting(pod)
        for node in self.nodes_for(pod, fixed_node):
            if fits_in(requests, self._free_on(node) if is_beside_old else self.free_for(pod, node)):
                return node
        return None

    def node_ceilings(self, pod: Pod, node: Node) -> tuple[Ceiling, ...]:
        return room_ceilings(node.name, self.free_for(pod, node))

    def quota_ceilings(
        self, pod: Pod, rules: NamespaceRules, start: Containers, *, in_place: bool
    ) -> tuple[Ceiling, ...]:
        """A replacement can be admitted while the old pod is still charged, so it gets no credit for that.

        The old pod's share is then what a later rollout can use. Growth in place must leave such a share.
        """
        ceilings = quota_ceilings(rules.quotas, pod.spec, start)
        if in_place and ceilings and self._view.needs_spare_pod(pod):
            template = original_containers(pod.spec.containers, pod.annotations)
            ceilings = less_a_spare_pod(ceilings, pod.spec, template)
        return tuple(
            each._replace(
                amount=each.amount
                - self._quota_given[pod.namespace, each.side, each.resource]
                + (pod.spec.total(pod.current, each.side, each.resource) if in_place else 0)
            )
            for each in ceilings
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
            pods = self._view.pods_on.get(node.name, {}).values()
            free = self._free[node.name] = free_on(node, pods)
        return free


def was_rescued(pod: Pod) -> bool:
    return pod.annotations.get(SIZED_BY) == RESCUED
