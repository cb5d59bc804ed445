"""The capacity ledger: what is free on each node and in each quota, less what has just been given out.

Every method draws on the same ledger, so two decisions never count on the same room.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from vpa_common.api.annotations import original_containers, was_rescued
from vpa_common.api.node import Node
from vpa_common.api.pod import SIDES, Containers, Pod
from vpa_common.api.quantity import MEBIBYTE, MEMORY, SIZED_RESOURCES, Amounts, format_amount
from vpa_common.api.vpa import VpaSpec
from vpa_common.sizing.groups import Advice
from vpa_common.sizing.limits import Range
from vpa_common.sizing.quotas import less_a_spare_pod, quota_ceilings
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.rules import Ceiling, NamespaceRules
from vpa_common.sizing.sizer import USABLE_SHARE, Sizer, fits_in, free_on, held_by, requests_of, room_ceilings
from vpa_updater.decisions import Action, Decision
from vpa_updater.state.cluster import ClusterView


class _Reservation(NamedTuple):
    pod: Pod
    requests: Amounts
    is_for_replacement: bool


class CapacityLedger:
    def __init__(self, view: ClusterView) -> None:
        self._view = view
        self._free: dict[str, Amounts] = {}  # Worked out only for the nodes that are asked about.
        self._reservations: dict[str, dict[str, _Reservation]] = {}  # By node, then by the pod's UID.
        self._quota_given: Counter[tuple[str, str, str]] = Counter()
        view.pods.listeners.append(self._on_pod)
        view.nodes.listeners.append(self._on_node)

    def begin_pass(self) -> None:
        """By now the caches show what the last pass did."""
        self._free.clear()
        self._reservations.clear()
        self._quota_given.clear()

    def free_for(self, pod: Pod, node: Node) -> Amounts:
        """What the pod or its replacement could have on the node."""
        free = self._free_beside(pod, node)
        if pod.node_name != node.name:
            return free
        held = held_by(pod)
        return {resource: amount + held[resource] for resource, amount in free.items()}

    def nodes_for(self, pod: Pod, fixed_node: Node | None) -> Iterable[Node]:
        """The nodes that the scheduler could use, starting with the pod's own."""
        own = fixed_node or self._view.node(pod.node_name)
        if own and own.admits(pod.spec):
            yield own
        if not is_tied_to_its_node(pod, fixed_node):
            nodes = self._view.nodes.objects.values()
            yield from (node for node in nodes if node is not own and node.admits(pod.spec))

    def find_node(
        self, pod: Pod, containers: Containers, fixed_node: Node | None, *, elsewhere: bool = False
    ) -> Node | None:
        requests = requests_of(pod, containers)
        free = self._free_beside if self._view.is_replaced_without_waiting(pod) else self.free_for
        nodes = (
            each for each in self.nodes_for(pod, fixed_node) if not (elsewhere and each.name == pod.node_name)
        )
        return next((each for each in nodes if fits_in(requests, free(pod, each))), None)

    def node_ceilings(self, pod: Pod, node: Node) -> tuple[Ceiling, ...]:
        return room_ceilings(node.name, self.free_for(pod, node))

    def ceilings_for_resize(
        self, pod: Pod, advice: Advice, sizer: Sizer, *, ignores_room: bool = False
    ) -> tuple[Ceiling, ...]:
        """With `ignores_room`, as if its node had room for any size."""
        quota, node = self.quota_for_resize(pod, sizer.rules), self._view.node(pod.node_name)
        if node is None:
            return quota
        room = () if ignores_room else self.node_ceilings(pod, node)
        return quota + room + _usage_ceilings(pod, node, advice, sizer.spec)

    def quota_for_resize(self, pod: Pod, rules: NamespaceRules) -> tuple[Ceiling, ...]:
        """Growth in place must leave the quota that a later rollout needs, unless the pod keeps failing."""
        ceilings = quota_ceilings(rules.quotas, pod.spec, pod.current)
        if ceilings and self._view.needs_spare_pod(pod) and not (pod.ready_since is None and pod.restarts):
            template = original_containers(pod.spec.containers, pod.annotations)
            ceilings = less_a_spare_pod(ceilings, pod.spec, template)
        return tuple(
            each._replace(amount=each.amount + pod.spec.total(pod.current, each.side, each.resource))
            for each in self._less_given(pod, ceilings)
        )

    def quota_for_replacement(self, pod: Pod, rules: NamespaceRules) -> tuple[Ceiling, ...]:
        """A replacement can be admitted while the old pod is still charged, so it gets no credit for that."""
        template = original_containers(pod.spec.containers, pod.annotations)
        return self._less_given(pod, quota_ceilings(rules.quotas, pod.spec, template))

    def reserve(self, decision: Decision) -> None:
        """Room that a pod gives up counts only once the cache shows that it is free."""
        pod, is_eviction = decision.pod, decision.action is Action.EVICT
        if decision.node:
            reservation = _Reservation(pod, requests_of(pod, decision.containers), is_eviction)
            self._reservations.setdefault(decision.node, {})[pod.uid] = reservation
        for side in SIDES:
            for resource in SIZED_RESOURCES:
                before = 0 if is_eviction else pod.spec.total(pod.current, side, resource)
                after = pod.spec.total(decision.containers, side, resource)
                self._quota_given[pod.namespace, side, resource] += max(after - before, 0)

    def _less_given(self, pod: Pod, ceilings: Iterable[Ceiling]) -> tuple[Ceiling, ...]:
        return tuple(
            each._replace(amount=each.amount - self._quota_given[pod.namespace, each.side, each.resource])
            for each in ceilings
        )

    def _free_beside(self, pod: Pod, node: Node) -> Amounts:
        """What is free with all of the node's pods in place, less what is reserved for other pods."""
        pods = self._view.pods_on.get(node.name, {})
        if (free := self._free.get(node.name)) is None:
            free = self._free[node.name] = free_on(node, pods.values())
        for uid, reservation in self._reservations.get(node.name, {}).items():
            if uid != pod.uid and self._is_needed(reservation):
                present = self._view.pods.objects.get(reservation.pod.key)
                held = held_by(present) if present and present.node_name == node.name else {}
                free = {
                    resource: amount - max(reservation.requests[resource] - held.get(resource, 0), 0)
                    for resource, amount in free.items()
                }
        return free

    def _is_needed(self, reservation: _Reservation) -> bool:
        """The room for a resize goes with its pod, which can be deleted at any time."""
        cached = self._view.pods.objects.get(reservation.pod.key)
        return reservation.is_for_replacement or (cached is not None and cached.uid == reservation.pod.uid)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        for pod in filter(None, (old, new)):
            self._free.pop(pod.node_name, None)
        if self._reservations and new and new.node_name and not (new.is_finished or (old and old.node_name)):
            self._release_for(new)

    def _release_for(self, bound: Pod) -> None:
        """A pod that has just got its node is counted there, so what was reserved for it is not needed."""
        for node in (bound.node_name, *self._reservations):
            for uid, reservation in self._reservations.get(node, {}).items():
                is_replacement = (
                    reservation.is_for_replacement and reservation.pod.controller == bound.controller
                )
                if uid == bound.uid or (is_replacement and bound.pinned_node in ("", node)):
                    del self._reservations[node][uid]
                    return

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if old:
            self._free.pop(old.name, None)


def _usage_ceilings(pod: Pod, node: Node, advice: Advice, spec: VpaSpec) -> tuple[Ceiling, ...]:
    """A pod whose minAllowed its node could never meet grows there only as far as usage calls for."""
    if not spec.resource_policy.container_policies:
        return ()
    ceilings = []
    for resource, most in node.allocatable.items():
        if sum(spec.policy_for(name).clamp(resource, 0) for name in advice.containers) > most:
            amount = requests_of(pod, pod.current)[resource] + _growth_for_usage(pod, advice, resource)
            message = f"minAllowed is more than the {format_amount(resource, most)} {resource} of its node"
            ceilings.append(Ceiling("requests", resource, amount, Why(Reason.NoRoom, message)))
    return tuple(ceilings)


def _growth_for_usage(pod: Pod, advice: Advice, resource: str) -> int:
    return sum(
        max(usage.amount(resource) - each.resources.requests.get(resource, 0), 0)
        for each in pod.current
        if (entry := advice.containers.get(each.name)) and (usage := entry.uncapped_target.get(resource))
    )


def is_tied_to_its_node(pod: Pod, fixed_node: Node | None) -> bool:
    """For a running pod that is hard to place, only its own node is known to work."""
    return bool(fixed_node or (pod.node_name and (pod.spec.has_hidden_ties or was_rescued(pod.annotations))))


def greatest_memory_limit(node: Node | None, rules: NamespaceRules) -> int:
    """What the node and LimitRanges let one container have, or zero if neither says."""
    bounds = (
        int(node.allocatable.get(MEMORY, 0) * USABLE_SHARE) // MEBIBYTE * MEBIBYTE if node else 0,
        Range.of(rules.limit_ranges, "Container", MEMORY).most,
    )
    return min(filter(None, bounds), default=0)
