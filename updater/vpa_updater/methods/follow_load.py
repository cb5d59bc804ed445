"""Resizes CPU alone, to a target that follows load. It never restarts a container or evicts a pod."""

from collections.abc import Iterable

from vpa_common.api.pod import Containers
from vpa_common.api.quantity import CPU, Quantity
from vpa_common.api.status import ContainerRecommendation
from vpa_common.sizing.drift import Drift, Gap
from vpa_common.sizing.fitting import Fitted
from vpa_common.sizing.groups import Advice
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.rules import Ceiling, Constraints
from vpa_common.sizing.sizer import requests_of
from vpa_common.sizing.sizes import key_parts
from vpa_updater.decisions import Action, Cause, Decision, pass_on
from vpa_updater.methods.method import Method
from vpa_updater.methods.resize import note_lack_of_room
from vpa_updater.state.candidates import Candidate
from vpa_updater.state.context import VpaContext
from vpa_updater.state.resizes import Progress, describe_resize, progress_of

_WARM_UP_SECONDS = 5 * 60  # For this long after it is Ready, a pod keeps the CPU that it started with.
_LEAST_CAPPED_STEP = 0.02  # Free room changes all the time, and a pod does not follow each small change.


class FollowLoad(Method):
    """Whatever it can't do is passed on, since the pod's memory may be due. No later method sees this CPU."""

    def candidates(self, context: VpaContext) -> Iterable[Candidate]:
        return context.following if context.mode.resizes else ()

    def propose(self, candidate: Candidate, context: VpaContext) -> Decision:
        pod = candidate.pod
        if pod.phase == "Pending":
            return pass_on(pod)
        if unfinished := self._about_unfinished_resize(candidate, context):
            return unfinished
        gaps = [gap for gap in candidate.followed if gap.is_outside]
        restarting = {each.name for each in pod.current if CPU in each.restarts_on_resize}
        whys = tuple(
            Why(Reason.ResizeNotPossible, f"following load would restart {gap.container}; use Steady")
            for gap in gaps
            if gap.container in restarting
        )
        gaps = [_once_started(gap, candidate, context.now) for gap in gaps if gap.container not in restarting]
        if not (gaps := [gap for gap in gaps if gap.is_outside]):
            return pass_on(pod, *whys)
        containers, caps = self._resized(candidate, gaps, context)
        whys += caps
        if not _is_worthwhile(gaps, containers):
            return pass_on(pod, *whys)
        infeasible = self.state.infeasible.feasible_part(pod, containers)[1]
        if obstacle := infeasible or context.resize_obstacle(pod, containers, follows_load=True):
            return pass_on(pod, Why(Reason.ResizeNotPossible, obstacle))
        cause = Cause("FollowLoad", candidate._replace(drift=Drift.of(tuple(gaps))).cause.message)
        # That annotation says that the pod has had its group's size, so it waits for the memory.
        is_whole = not candidate.apart_from_load().is_due()
        sized_by = candidate.advice.describe_sources(context.vpa.spec.scope) if is_whole else ""
        return Decision(
            pod, Action.RESIZE, whys, containers, pod.node_name, sized_by, cause=cause, follows_load=True
        )

    def _resized(self, candidate: Candidate, gaps: list[Gap], context: VpaContext) -> Fitted:
        pod, sizer = candidate.pod, context.sizer
        entries = {
            gap.container: ContainerRecommendation(target={CPU: Quantity.of(CPU, gap.target)}) for gap in gaps
        }
        bounds = {
            key: each
            for key, each in candidate.advice.bounds.items()
            if key_parts(key)[0] in entries and key_parts(key)[2] == CPU
        }
        ceilings = self.state.capacity.ceilings_for_resize(pod, candidate.advice, sizer)
        if any(gap.target > gap.request for gap in gaps):
            ceilings += self.state.fair_share.ceilings(pod)
        advice, fixed_node = Advice(entries, {}, bounds=bounds), candidate.placement.fixed_node
        sized = sizer.running_pod(pod, advice, fixed_node, ceilings)
        note_lack_of_room(candidate, advice, sized, context, follows_load=True)
        if pod.spec.qos_class(sized.containers) == "Guaranteed" != pod.spec.qos_class(pod.current):
            # A resize can't change the class, so it stops just short of its limits.
            most = requests_of(pod, sized.containers)[CPU] - 1
            why = Why(Reason.CappedAtLimit, "a CPU request at its limit would make the pod Guaranteed")
            sized = sizer.running_pod(
                pod, advice, fixed_node, (*ceilings, Ceiling("requests", CPU, most, why))
            )
        return sized

    def _about_unfinished_resize(self, candidate: Candidate, context: VpaContext) -> Decision | None:
        """Waits for one that is under way. CPU that the kubelet holds back is withdrawn."""
        pod, progress = candidate.pod, progress_of(candidate.pod, context.now)
        if progress is Progress.UNDER_WAY:
            return pass_on(pod)
        if not candidate.has_pending_cpu:
            return None
        drift, state = Drift.of(candidate.followed), describe_resize(pod)
        if progress is Progress.STUCK:
            self.state.expectations.note_refused_resize(
                pod, f"{state}, so that was withdrawn", context.now, follows_load=True
            )
        elif drift.is_outside and drift.is_improved_by(pod.spec.containers):
            return pass_on(pod, Why(Reason.ResizePending, state))
        constraints = Constraints(pod.spec, context.sizer.rules.limit_ranges)
        containers, caps = context.sizer.support.accepted_part(pod.current, constraints)
        cause = Cause("OutdatedResize", state)
        return Decision(pod, Action.RESIZE, caps, containers, pod.node_name, cause=cause, follows_load=True)


def _once_started(gap: Gap, candidate: Candidate, now: float) -> Gap:
    """Starting can take far more CPU than running does, and an unready pod may be starting."""
    ready_since = candidate.pod.ready_since
    if ready_since is not None and now - ready_since >= _WARM_UP_SECONDS:
        return gap
    startup_cpu = candidate.advice.containers[gap.container].startup_cpu
    least = min(gap.request, startup_cpu.milli) if startup_cpu and ready_since is not None else gap.request
    return gap._replace(target=max(gap.target, least), upper=max(gap.upper, least))


def _is_worthwhile(gaps: list[Gap], containers: Containers) -> bool:
    requests = {each.name: each.resources.requests.get(CPU, 0) for each in containers}
    is_step = any(
        abs(requests[gap.container] - gap.request) > _LEAST_CAPPED_STEP * gap.request for gap in gaps
    )
    return is_step and Drift.of(tuple(gaps)).is_improved_by(containers)
