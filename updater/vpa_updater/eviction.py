"""Whether to evict a pod: only if its replacement would be nearer the target, be admitted, and fit."""

from vpa_common.api.annotations import original_containers, protecting_annotation
from vpa_common.api.pod import Containers, Pod
from vpa_common.api.quantity import SIZED_RESOURCES, format_amounts
from vpa_common.sizing.drift import DriftSettings, drift_of
from vpa_common.sizing.quotas import replacement_refusal
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.rules import Ceiling, Constraints
from vpa_common.sizing.sizer import Sizer, fits_in, requests_of
from vpa_updater.assessment import Assessment
from vpa_updater.decisions import Action, Decision, hold
from vpa_updater.room import Room


def protection(pod: Pod) -> Why | None:
    if annotation := protecting_annotation(pod.annotations):
        return Why(Reason.DoNotDisrupt, f"it has the annotation {annotation}")
    if pod.spec.runs_to_completion or (pod.controller and pod.controller.kind == "Job"):
        return Why(Reason.DoNotDisrupt, "it runs to completion, as a Job's pod does, and would lose its work")
    return None


def consider_eviction(case: Assessment, sizer: Sizer, room: Room, settings: DriftSettings) -> Decision:
    """A hold without a reason means that there is nothing to do."""
    pod, fixed_node = case.pod, case.placement.fixed_node
    template = original_containers(pod.spec.containers, pod.annotations)
    quota = room.quota_ceilings(pod, sizer.rules, template, in_place=False)
    new = sizer.new_pod(pod, case.at_admission, fixed_node, quota)
    # The webhook shares what is left of a quota among the missing pods, so a part of it can't be promised.
    is_short_of_quota = any(why.reason is Reason.QuotaExceeded for why in new.caps)
    if is_short_of_quota or not case.is_due(settings, new.settled):
        return Decision(pod, Action.HOLD, new.caps)
    if not case.drift.is_improved_by(new.settled):
        return Decision(
            pod,
            Action.HOLD,
            new.caps or (Why(Reason.ReplacementNotNearer, "its replacement would be no better"),),
        )
    if case.is_placed_late and not drift_of(pod, case.on_node, sizer.spec).is_improved_by(new.settled):
        return hold(pod, Reason.ReplacementNotNearer, "the workload-wide size is no nearer its group's")
    if why := protection(pod) or _refusal(pod, new.starting, sizer, quota):
        return Decision(pod, Action.HOLD, (why,))
    node = room.find_node(pod, new.starting, fixed_node)
    requests, provisionable = requests_of(pod, new.starting), sizer.settings.provisionable_node
    # With no node in sight we lack the permission to read them, and the check is off.
    if (
        not node
        and sizer.nodes
        and not (provisionable and not fixed_node and fits_in(requests, provisionable))
    ):
        size = " and ".join(f"{amount} {resource}" for resource, amount in format_amounts(requests).items())
        is_tied = fixed_node or pod.spec.has_hidden_ties
        where = f"node {pod.node_name} has no room" if is_tied else "no node that it may use has room"
        return Decision(pod, Action.HOLD, (Why(Reason.NoRoom, f"{where} for {size}"), *new.caps))
    return Decision(pod, Action.EVICT, new.caps, new.starting, node.name if node else "")


def _refusal(pod: Pod, replacement: Containers, sizer: Sizer, quota: tuple[Ceiling, ...]) -> Why | None:
    """The webhook never caps below the template, and a rule newer than the pod can refuse even that."""
    for side, resource, free, why in quota:
        if pod.spec.total(replacement, side, resource) > max(
            free, pod.spec.total(pod.current, side, resource)
        ):
            return why
    constraints = Constraints(pod.spec, sizer.rules.limit_ranges)
    broken = (why for resource in SIZED_RESOURCES for why in constraints.broken_by(replacement, resource))
    return next(broken, None) or replacement_refusal(sizer.rules.quotas, pod.spec, pod.current, replacement)
