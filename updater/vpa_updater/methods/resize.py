"""Resizes a drifted pod in place, waits for a resize that is under way, or passes the pod on for eviction."""

from collections import Counter
from collections.abc import Iterable

from vpa_common.api.pod import Containers
from vpa_common.sizing.fitting import Fitted
from vpa_common.sizing.groups import Advice
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.sizer import requests_of
from vpa_updater.decisions import Action, Decision, hold, pass_on
from vpa_updater.methods.method import Method
from vpa_updater.state.candidates import Candidate
from vpa_updater.state.context import VpaContext
from vpa_updater.state.resizes import Progress, describe_resize, progress_of

_LEAST_CAPPED_STEP = 0.02


class Resize(Method):
    def candidates(self, context: VpaContext) -> Iterable[Candidate]:
        return (each for each in context.drifted if each.is_due()) if context.mode.resizes else ()

    def propose(self, candidate: Candidate, context: VpaContext) -> Decision:
        pod, sizer = candidate.pod, context.sizer
        advice, fixed_node = candidate.advice, candidate.placement.fixed_node
        ideal = sizer.ideal_for_running_pod(pod, advice, fixed_node)
        if not candidate.is_due(ideal.containers) or (ideal.caps and _is_creep(candidate, ideal.containers)):
            return Decision(pod, Action.HOLD, ideal.caps)
        if pod.phase == "Pending":
            return hold(pod, Reason.ResizePending, "it has not started yet")
        ceilings = self.state.capacity.ceilings_for_resize(pod, advice, sizer)
        sized = sizer.running_pod(pod, advice, fixed_node, ceilings)
        waits_for_room = note_lack_of_room(candidate, advice, sized, context)
        containers, infeasible = self.state.infeasible.feasible_part(pod, sized.containers)
        if infeasible:
            sized = Fitted(containers, (Why(Reason.ResizeNotPossible, infeasible), *sized.caps))
            if context.may_evict(pod) or containers == pod.current:
                return pass_on(pod, *sized.caps)
        progress = progress_of(pod, context.now)
        supersedes = sized.containers != pod.spec.containers and not context.may_evict(pod)
        if (
            progress is not Progress.IDLE and not supersedes
        ):  # Without eviction, a new size replaces a stuck one.
            if progress.may_yet_finish:
                return hold(pod, Reason.ResizePending, describe_resize(pod))
            return pass_on(pod, Why(Reason.ResizeNotPossible, describe_resize(pod)))
        if obstacle := context.resize_obstacle(pod, sized.containers):
            return pass_on(pod, Why(Reason.ResizeNotPossible, obstacle))
        # Free room changes all the time, so a pod that is short of it does not follow each small change.
        is_short_of_room = sized.containers != ideal.containers
        is_small_step = candidate.drift.towards(sized.containers).size < self.state.drift.pod_update_threshold
        if (is_short_of_room and is_small_step) or not candidate.drift.is_improved_by(sized.containers):
            whys = sized.caps or (Why(Reason.ResizeNotPossible, "no size that is allowed is nearer"),)
            # On a full node, another pod may be the better one to move.
            return pass_on(pod, *whys)._replace(is_final=waits_for_room)
        sized_by = advice.describe_sources(sizer.spec.scope)
        return Decision(
            pod, Action.RESIZE, sized.caps, sized.containers, pod.node_name, sized_by, cause=candidate.cause
        )


def note_lack_of_room(
    candidate: Candidate, advice: Advice, sized: Fitted, context: VpaContext, *, follows_load: bool = False
) -> bool:
    """Tells `FullNodes` of growth that the pod's node has no room for. True if moving a pod could make it."""
    if not any(why.reason is Reason.NoRoom for why in sized.caps):
        return False
    pod, sizer = candidate.pod, context.sizer
    ceilings = context.state.capacity.ceilings_for_resize(pod, candidate.advice, sizer, ignores_room=True)
    wanted = sizer.running_pod(pod, advice, candidate.placement.fixed_node, ceilings).containers
    if wanted == sized.containers or context.resize_obstacle(pod, wanted, follows_load=follows_load):
        return False
    resize = Decision(pod, Action.RESIZE, (), wanted, pod.node_name, follows_load=follows_load)
    return context.state.full_nodes.note_wanted(resize, requests_of(pod, sized.containers))


def _is_creep(candidate: Candidate, containers: Containers) -> bool:
    """Between a floor and a ceiling, containers could trade a millicore in every pass."""
    moved, held = Counter[str](), Counter[str]()
    for gap in candidate.drift.towards(containers).gaps:
        moved[gap.resource] += abs(gap.target - gap.request)
        held[gap.resource] += gap.request
    return all(moved[resource] <= _LEAST_CAPPED_STEP * amount for resource, amount in held.items())
