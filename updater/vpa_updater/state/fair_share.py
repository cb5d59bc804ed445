"""Keeps one pod from taking a node's free room away from its neighbours.

A request is also the pod's weight when the node's CPU is contended. Were the first pod to take all the room,
it would starve neighbours that are just as busy. So pods that follow load divide the free CPU.
"""

from collections.abc import Callable

from vpa_common.api.node import Node
from vpa_common.api.pod import Pod
from vpa_common.api.quantity import CPU, format_amount
from vpa_common.api.vpa import Vpa
from vpa_common.sizing.drift import drift_of
from vpa_common.sizing.following import followed_gaps
from vpa_common.sizing.groups import scopes_of
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.rules import Ceiling
from vpa_common.sizing.sizer import Sizer, free_on, held_by, requests_of
from vpa_updater.state.capacity import CapacityLedger
from vpa_updater.state.cluster import ClusterView


class FairShare:
    """Each gets the same part of the growth that it wants. The capacity ledger still has the last word."""

    def __init__(self, view: ClusterView, capacity: CapacityLedger, sizer: Callable[[Vpa], Sizer]) -> None:
        self._view, self._capacity, self._sizer = view, capacity, sizer
        self._allowed: dict[str, dict[str, int]] = {}  # By node, then by the pod's UID.

    def begin_pass(self) -> None:
        self._allowed.clear()

    def ceilings(self, pod: Pod) -> tuple[Ceiling, ...]:
        if (node := self._view.node(pod.node_name)) is None:
            return ()
        if node.name not in self._allowed:
            self._allowed[node.name] = self._divide(node)
        if (most := self._allowed[node.name].get(pod.uid)) is None:
            return ()
        message = (
            f"several pods of node {node.name} want to grow, and its share is {format_amount(CPU, most)} cpu"
        )
        return (Ceiling("requests", CPU, most, Why(Reason.NoRoom, message)),)

    def _divide(self, node: Node) -> dict[str, int]:
        """Empty if there is room for all, or nobody to share with."""
        pods = list(self._view.pods_on.get(node.name, {}).values())
        free = max(free_on(node, pods).get(CPU, 0), 0)
        wants = [(pod, growth) for pod in pods if free and (growth := self._wanted_growth(pod, node))]
        wanted = sum(growth for _, growth in wants)
        if wanted <= free or len(wants) < 2:
            return {}
        return {pod.uid: held_by(pod)[CPU] + growth * free // wanted for pod, growth in wants}

    def _wanted_growth(self, pod: Pod, node: Node) -> int:
        """A pod that can't take its share is left out, so that the share does not lie idle."""
        view = self._view
        vpa = view.vpa_of(pod)
        if not (vpa and vpa.spec.strategy_in_force.follows_load) or pod.is_deleted or view.pause(vpa):
            return 0
        if (groups := view.groups(vpa)) is None or pod.current is not pod.spec.containers:
            return 0
        advice = groups.advise(pod, scopes_of(vpa.spec.scope_keys, pod, node))
        containers = {each.name: each for each in pod.current}
        growing = {
            gap.container: advice.containers[gap.container]
            for gap in followed_gaps(drift_of(pod, advice, vpa.spec), advice)
            if gap.request < gap.lower and CPU not in containers[gap.container].restarts_on_resize
        }
        if not growing:
            return 0
        sizer = self._sizer(vpa)
        ceilings = self._capacity.ceilings_for_resize(pod, advice, sizer, ignores_room=True)
        sized = sizer.running_pod(
            pod, advice._replace(containers=growing), view.placement(pod).fixed_node, ceilings
        )
        return max(requests_of(pod, sized.containers)[CPU] - held_by(pod)[CPU], 0)
