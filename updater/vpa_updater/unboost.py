"""Takes a pod's startup boost away once it has run its time."""

from vpa_common.api.annotations import boosted_containers
from vpa_common.api.pod import Container
from vpa_common.api.quantity import CPU
from vpa_common.api.vpa import UpdateMode
from vpa_common.sizing.groups import Advice
from vpa_common.sizing.reasons import Reason
from vpa_common.sizing.sizer import Sizer, resize_obstacle
from vpa_updater.assessment import Assessment
from vpa_updater.decisions import Action, Decision, hold
from vpa_updater.resizing import Progress, describe_resize, progress_of
from vpa_updater.room import Room


def consider_unboost(case: Assessment, sizer: Sizer, room: Room, now: float) -> Decision:
    """A boost that the VPA no longer asks for has run its time too."""
    pod, spec = case.pod, sizer.spec
    boosted = boosted_containers(pod.annotations)
    if pod.ready_since is None:
        return Decision(pod, Action.HOLD)
    durations = {name: boost.duration_seconds if (boost := spec.boost_for(name)) else 0 for name in boosted}
    expired = tuple(name for name in boosted if now - pod.ready_since >= durations[name])
    if not expired:
        return Decision(pod, Action.HOLD)
    # One that is stuck is replaced by ours, which starts from what the pod really has.
    if progress_of(pod, now) in (Progress.UNDER_WAY, Progress.DEFERRED):
        return hold(pod, Reason.ResizePending, f"its startup boost stays while {describe_resize(pod)}")
    advice = case.on_node if spec.mode.resizes else case.at_admission
    entries = {
        name: entry
        for name, entry in advice.containers.items()
        if spec.mode is not UpdateMode.OFF and (name in expired or name not in boosted)
    }
    # From where a replacement would settle, or the updater would go on to evict this pod for one.
    advice = Advice(entries, advice.sources)
    settled = sizer.new_pod(pod, advice, case.placement.fixed_node, ()).settled
    start = tuple(
        now_has.with_resource_of(goal, CPU)
        if now_has.name in expired and _cpu(goal) <= _cpu(now_has)
        else now_has
        for now_has, goal in zip(pod.current, settled, strict=True)
    )
    ceilings = room.quota_ceilings(pod, sizer.rules, pod.current, in_place=True)
    ceilings += room.node_ceilings(pod, case.placement.node) if case.placement.node else ()
    sized = sizer.running_pod(pod, advice, case.placement.fixed_node, ceilings, start)
    if obstacle := resize_obstacle(pod.spec, pod.current, sized.containers):
        return hold(pod, Reason.ResizeNotPossible, f"its startup boost stays: {obstacle}")
    sized_by = advice.describe_sources(spec.scope) if entries else ""
    return Decision(pod, Action.UNBOOST, sized.caps, sized.containers, pod.node_name, sized_by, expired)


def _cpu(container: Container) -> int:
    return container.resources.requests.get(CPU, 0)
