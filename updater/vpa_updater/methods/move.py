"""Evicts the pod that was chosen to leave a full node, if its replacement has somewhere else to run."""

from collections.abc import Iterable

from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.sizer import fits_in, requests_of
from vpa_updater.decisions import Action, Cause, Decision, pass_on
from vpa_updater.methods.method import Method
from vpa_updater.state.candidates import Candidate
from vpa_updater.state.context import VpaContext
from vpa_updater.state.scheduling import place_replacement


class Move(Method):
    def candidates(self, context: VpaContext) -> Iterable[Candidate]:
        chosen = self.state.full_nodes.chosen
        if not chosen or context.obstacle:
            return ()
        return (context.finder.candidate(pod) for pod in context.pods if pod.uid in chosen)

    def propose(self, candidate: Candidate, context: VpaContext) -> Decision:
        pod, sizer, capacity = candidate.pod, context.sizer, self.state.capacity
        quota = capacity.quota_for_replacement(pod, sizer.rules)
        new = sizer.new_pod(pod, context.finder.for_replacement(pod), None, quota)
        if short := [why for why in new.caps if why.reason is Reason.QuotaExceeded]:
            return pass_on(pod, *short)
        resource = self.state.full_nodes.chosen[pod.uid][1]
        cause = Cause("Move", f"the pods of node {pod.node_name} want more {resource} than it has")
        # If a guard keeps the pod, it must still ask for room, so that a neighbour is tried next.
        eviction = Decision(
            pod, Action.EVICT, (), new.starting, cause=cause, is_final=False, leaves_node=True
        )
        placed = place_replacement(eviction, None, sizer, capacity, quota)
        own = self.state.view.node(pod.node_name)
        needs_new_node = placed.acts and not placed.node
        if needs_new_node and own and fits_in(requests_of(pod, new.starting), capacity.free_for(pod, own)):
            # A node autoscaler acts only for a pod that fits nowhere.
            return pass_on(pod, Why(Reason.NoRoom, f"its replacement would come back to node {own.name}"))
        return placed if placed.acts else pass_on(pod, *placed.whys)
