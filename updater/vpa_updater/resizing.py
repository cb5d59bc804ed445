"""Whether to resize a pod in place, wait for a resize, or give up on one."""

from collections import Counter
from enum import Enum

from vpa_common.api.pod import Containers, Pod
from vpa_common.api.vpa import UpdateMode
from vpa_common.sizing.drift import DriftSettings
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.sizer import Sizer, resize_obstacle
from vpa_updater.assessment import Assessment
from vpa_updater.decisions import Action, Decision, hold
from vpa_updater.room import Room

_LEAST_CAPPED_STEP = 0.02
_DEFERRED_SECONDS = 5 * 60
_IN_PROGRESS_SECONDS = 60 * 60


class Progress(Enum):
    IDLE = "idle"
    UNDER_WAY = "under way"
    DEFERRED = "deferred"
    STUCK = "stuck"


def progress_of(pod: Pod, now: float) -> Progress:
    state = pod.resize
    if state is None:
        # The kubelet has not yet answered a change of the spec.
        return Progress.IDLE if pod.current is pod.spec.containers else Progress.UNDER_WAY
    waited = now - state.since if state.since else 0.0
    if state.is_pending:
        return (
            Progress.DEFERRED
            if state.reason == "Deferred" and waited <= _DEFERRED_SECONDS
            else Progress.STUCK
        )
    is_normal = not (state.reason or state.message) and waited <= _IN_PROGRESS_SECONDS
    return Progress.UNDER_WAY if is_normal else Progress.STUCK


def describe_resize(pod: Pod) -> str:
    state = pod.resize
    return (
        f"its resize is {state.reason or 'in progress'}{state.message and ': '}{state.message}"
        if state
        else "it is being resized"
    )


def restarts(pod: Pod, containers: Containers) -> bool:
    return any(
        old_side.get(resource) != new_side.get(resource)
        for old, new in zip(pod.current, containers, strict=True)
        for resource in old.restarts_on_resize
        for old_side, new_side in zip(old.resources, new.resources, strict=True)
    )


def consider_resize(
    case: Assessment, sizer: Sizer, room: Room, settings: DriftSettings, refusal: str | None, now: float
) -> tuple[Decision, bool]:
    """The decision, and whether a resize has proved unable to help, so that an eviction may be considered."""
    pod, (node, _) = case.pod, case.placement
    ideal = sizer.running_pod(pod, case.on_node, case.placement.fixed_node)
    if not case.is_due(settings, ideal.containers) or (ideal.caps and _is_creep(case, ideal.containers)):
        return Decision(pod, Action.HOLD, ideal.caps), False
    if pod.phase == "Pending":
        return hold(pod, Reason.ResizePending, "it has not started yet"), False
    ceilings = room.quota_ceilings(pod, sizer.rules, pod.current, in_place=True)
    ceilings += room.node_ceilings(pod, node) if node else ()
    sized = sizer.running_pod(pod, case.on_node, case.placement.fixed_node, ceilings) if ceilings else ideal
    progress = progress_of(pod, now)
    if progress is not Progress.IDLE and not _supersedes(sized.containers, pod, sizer.spec.mode):
        is_stuck = progress is Progress.STUCK
        return hold(
            pod, Reason.ResizeNotPossible if is_stuck else Reason.ResizePending, describe_resize(pod)
        ), is_stuck
    if obstacle := resize_obstacle(pod.spec, pod.current, sized.containers) or refusal:
        return hold(pod, Reason.ResizeNotPossible, obstacle), True
    # Free room changes all the time, so a pod that is short of it does not follow each small change.
    is_short_of_room = sized.containers != ideal.containers
    is_too_small_a_step = (
        is_short_of_room and case.drift.towards(sized.containers).size < settings.pod_update_threshold
    )
    if is_too_small_a_step or not case.drift.is_improved_by(sized.containers):
        return Decision(
            pod,
            Action.HOLD,
            sized.caps or (Why(Reason.ResizeNotPossible, "no size that is allowed is nearer"),),
        ), True
    sized_by = case.on_node.describe_sources(sizer.spec.scope)
    return Decision(pod, Action.RESIZE, sized.caps, sized.containers, pod.node_name, sized_by), False


def _is_creep(case: Assessment, containers: Containers) -> bool:
    """Between a floor and a ceiling, containers could trade a millicore in every pass."""
    moved, held = Counter[str](), Counter[str]()
    for gap in case.drift.towards(containers).gaps:
        moved[gap.resource] += abs(gap.target - gap.request)
        held[gap.resource] += gap.request
    return all(moved[resource] <= _LEAST_CAPPED_STEP * amount for resource, amount in held.items())


def _supersedes(containers: Containers, pod: Pod, mode: UpdateMode) -> bool:
    """Without eviction, a new target replaces an unfinished resize; if infeasible, a lower one."""
    if mode is not UpdateMode.IN_PLACE or containers == pod.spec.containers:
        return False
    if not (pod.resize and pod.resize.reason == "Infeasible"):
        return True
    return any(
        amount < asked.resources.requests.get(resource, 0)
        for new, asked in zip(containers, pod.spec.containers, strict=True)
        for resource, amount in new.resources.requests.items()
    )
