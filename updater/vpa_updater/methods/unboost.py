"""Takes a pod's startup boost away once it has run its time, or once the VPA no longer asks for one."""

from collections.abc import Iterable

from vpa_common.api.annotations import boosted_containers
from vpa_common.api.pod import Container
from vpa_common.api.quantity import CPU
from vpa_common.api.vpa import UpdateMode
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.sizes import key_parts
from vpa_updater.decisions import Action, Cause, Decision, Urgency, hold, pass_on
from vpa_updater.methods.method import Method
from vpa_updater.state.candidates import Candidate
from vpa_updater.state.context import VpaContext
from vpa_updater.state.resizes import describe_resize, progress_of


class Unboost(Method):
    def candidates(self, context: VpaContext) -> Iterable[Candidate]:
        view = self.state.view
        if context.obstacle or view.boosted.keys().isdisjoint(context.controllers):
            return ()
        ready = (pod for pod in context.pods if pod.is_boosted and pod.ready_since is not None)
        return (context.finder.candidate(pod) for pod in ready if not view.lacks_node(pod))

    def propose(self, candidate: Candidate, context: VpaContext) -> Decision:
        pod, sizer = candidate.pod, context.sizer
        spec, fixed_node = sizer.spec, candidate.placement.fixed_node
        boosted = boosted_containers(pod.annotations)
        ready_for = context.now - (pod.ready_since or 0)
        expired = tuple(
            name
            for name in boosted
            if ready_for >= (boost.duration_seconds if (boost := spec.boost_for(name)) else 0)
        )
        if not expired:
            return Decision(pod, Action.HOLD)
        # One that is stuck is replaced by ours, which starts from what the pod really has.
        if progress_of(pod, context.now).may_yet_finish:
            return hold(pod, Reason.ResizePending, f"its startup boost stays while {describe_resize(pod)}")
        advice = candidate.advice
        entries = {
            name: entry
            for name, entry in advice.containers.items()
            if spec.mode is not UpdateMode.OFF and (name in expired or name not in boosted)
        }
        still_boosted = set(boosted) - set(expired)
        bounds = {key: each for key, each in advice.bounds.items() if key_parts(key)[0] not in still_boosted}
        advice = advice._replace(containers=entries, bounds=bounds)
        # From where a replacement would settle, or the updater would go on to evict this pod for one.
        settled = sizer.new_pod(pod, advice, fixed_node, ()).settled
        start = tuple(
            present.with_resource_of(goal, CPU)
            if present.name in expired and _cpu(goal) <= _cpu(present)
            else present
            for present, goal in zip(pod.current, settled, strict=True)
        )
        ceilings = self.state.capacity.ceilings_for_resize(pod, advice, sizer)
        sized = sizer.running_pod(pod, advice, fixed_node, ceilings, start)
        if obstacle := context.resize_obstacle(pod, sized.containers):
            return pass_on(pod, Why(Reason.ResizeNotPossible, f"its startup boost stays: {obstacle}"))
        sized_by = advice.describe_sources(spec.scope) if entries else ""
        cause = Cause("BoostOver", "its startup boost has run its time")
        containers, caps = sized
        return Decision(
            pod, Action.UNBOOST, caps, containers, pod.node_name, sized_by, expired, cause, Urgency.CLEANUP
        )


def _cpu(container: Container) -> int:
    return container.resources.requests.get(CPU, 0)
