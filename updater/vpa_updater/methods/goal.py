"""The ways to take a pod to given sizes: in place, or by eviction."""

from collections.abc import Callable

from vpa_common.api.pod import Containers
from vpa_common.api.record import Sizes
from vpa_common.sizing.bounds import pinned
from vpa_common.sizing.fitting import Fitted
from vpa_common.sizing.groups import Advice
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.sizes import key_parts, sizes_of
from vpa_updater.decisions import Action, Cause, Decision, hold, pass_on
from vpa_updater.state.candidates import Candidate
from vpa_updater.state.context import VpaContext
from vpa_updater.state.resizes import describe_resize, progress_of
from vpa_updater.state.scheduling import place_replacement


class Goal:
    """To go past one of the sizes is as good as to reach it."""

    def __init__(self, candidate: Candidate, context: VpaContext, sizes: Sizes, cause: Cause) -> None:
        self._pod, self._fixed_node = candidate.pod, candidate.placement.fixed_node
        self._context, self._sizes, self._cause = context, sizes, cause
        self._present = sizes_of(candidate.pod.current)

    def resize(self) -> Decision:
        pod, context = self._pod, self._context
        if pod.phase == "Pending" and not pod.restarts:
            return hold(pod, Reason.ResizePending, "it has not started yet")
        containers, caps = self._resized(self._sizes)
        if not self._is_nearer(containers):
            # On a full node the request can't grow, but the limit still can.
            limits = {key: size for key, size in self._sizes.items() if key_parts(key)[1] == "limits"}
            containers = self._resized(limits).containers
        containers, infeasible = context.state.infeasible.feasible_part(pod, containers)
        caps += (Why(Reason.ResizeNotPossible, infeasible),) if infeasible else ()
        if not self._is_nearer(containers):
            return pass_on(pod, *caps)
        if containers == pod.spec.containers:
            if progress_of(pod, context.now).may_yet_finish:
                return hold(pod, Reason.ResizePending, describe_resize(pod))
            return pass_on(pod, Why(Reason.ResizeNotPossible, describe_resize(pod)))
        if obstacle := context.resize_obstacle(pod, containers):
            return pass_on(pod, Why(Reason.ResizeNotPossible, obstacle))
        return Decision(pod, Action.RESIZE, caps, containers, pod.node_name, cause=self._cause)

    def evict(self) -> Decision:
        return self._evict_if(self._is_nearer)

    def evict_to_wait_for_a_node(self) -> Decision:
        """Even if no node has room now. A Pending pod tells a node autoscaler what is needed."""
        return self._evict_if(self._is_nearer, may_wait_for_node=True)

    def replace(self) -> Decision:
        """Evicts a pod that has its goal already, if its replacement would have that too."""
        return self._evict_if(lambda containers: not self._distance(containers))

    def _evict_if(
        self, is_worth_it: Callable[[Containers], bool], *, may_wait_for_node: bool = False
    ) -> Decision:
        pod, context, capacity = self._pod, self._context, self._context.state.capacity
        quota = capacity.quota_for_replacement(pod, context.sizer.rules)
        new = context.sizer.new_pod(pod, context.finder.for_replacement(pod), self._fixed_node, quota)
        if any(why.reason is Reason.QuotaExceeded for why in new.caps) or not is_worth_it(new.settled):
            return pass_on(pod, *new.caps)
        eviction = Decision(
            pod, Action.EVICT, (), new.starting, cause=self._cause, may_wait_for_node=may_wait_for_node
        )
        placed = place_replacement(eviction, self._fixed_node, context.sizer, capacity, quota)
        return placed if placed.acts else pass_on(pod, *placed.whys)

    def _resized(self, sizes: Sizes) -> Fitted:
        """All that the goal does not name stays as it is."""
        pod, sizer = self._pod, self._context.sizer
        advice = Advice({}, {}, bounds=pinned(self._present | sizes))
        ceilings = self._context.state.capacity.ceilings_for_resize(pod, advice, sizer)
        return sizer.running_pod(pod, advice, self._fixed_node, ceilings)

    def _is_nearer(self, containers: Containers) -> bool:
        return self._distance(containers) < self._distance(self._pod.current)

    def _distance(self, containers: Containers) -> float:
        sizes, total = sizes_of(containers), 0.0
        for key, goal in self._sizes.items():
            # A missing limit is no shortfall.
            amount = sizes.get(key, goal if key_parts(key)[1] == "limits" else 0)
            if amount > goal if goal < self._present.get(key, 0) else amount < goal:
                total += abs(amount - goal) / max(amount, goal)
        return total
