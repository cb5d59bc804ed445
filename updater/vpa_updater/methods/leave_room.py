"""Shrinks a DaemonSet's pod that grew when it had the agents' share of its node to itself.

The share caps each agent's growth, but one that grew first would keep it all. So once an agent on the
node has reached its cap, a pod gives back what a new pod would not get. That is done only in place and only
to requests, so nothing restarts.
"""

from collections.abc import Iterable

from vpa_common.sizing.bounds import Push
from vpa_common.sizing.reasons import Reason
from vpa_common.sizing.sizes import key_parts, sizes_of
from vpa_updater.decisions import Cause, Decision, pass_on
from vpa_updater.methods.goal import Goal
from vpa_updater.methods.method import Method
from vpa_updater.state.candidates import Candidate
from vpa_updater.state.context import VpaContext


class LeaveRoom(Method):
    def candidates(self, context: VpaContext) -> Iterable[Candidate]:
        nodes = self.state.nodes_at_share
        is_agent = nodes and any(each.kind == "DaemonSet" for each in context.controllers)
        if not (is_agent and context.mode.resizes) or context.obstacle:
            return ()
        return (
            context.finder.candidate(pod)
            for pod in context.pods
            if pod.node_name in nodes
            and pod.spec.qos_class(pod.current) == "Burstable"
            and not pod.is_boosted
        )

    def propose(self, candidate: Candidate, context: VpaContext) -> Decision:
        pod, node = candidate.pod, candidate.placement.fixed_node
        new = context.sizer.new_pod(pod, context.finder.for_replacement(pod), node, ())
        if (why := next((each for each in new.caps if each.reason is Reason.NodeShare), None)) is None:
            return pass_on(pod)
        present, threshold = sizes_of(pod.current), self.state.drift.pod_update_threshold
        sizes = {
            key: amount
            for key, amount in sizes_of(new.settled).items()
            if key_parts(key)[1] == "requests"
            and amount < present.get(key, 0) * (1 - threshold)
            # A recovery or a rollback would only push it up again.
            and all(bound.push is Push.NONE for bound in candidate.advice.bounds.get(key, ()))
        }
        decision = Goal(candidate, context, sizes, Cause(why.reason.name, why.message)).resize()
        return decision if decision.acts and not pod.restarted_by(decision.containers) else pass_on(pod)
