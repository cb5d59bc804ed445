"""Whether to evict a pod: only if its replacement would be nearer the target, be admitted, and fit."""

from vpa_common.api.annotations import original_containers, protecting_annotation
from vpa_common.api.node import Node
from vpa_common.api.pod import Containers, Pod
from vpa_common.api.quantity import SIZED_RESOURCES, format_amounts
from vpa_common.sizing.drift import DriftSettings, drift_of
from vpa_common.sizing.quotas import replacement_refusal
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.rules import Constraints, default_limit_refusal
from vpa_common.sizing.sizer import Sizer, fits_in, requests_of
from vpa_updater.assessment import Assessment
from vpa_updater.decisions import Action, Decision, hold
from vpa_updater.room import Room, was_rescued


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
    if why := protection(pod):
        return Decision(pod, Action.HOLD, (why,))
    return place_replacement(Decision(pod, Action.EVICT, new.caps, new.starting), fixed_node, sizer, room)


def place_replacement(eviction: Decision, fixed_node: Node | None, sizer: Sizer, room: Room) -> Decision:
    """The eviction with a node for the new pod, or a hold if that pod would be refused or find no room."""
    pod, requests = eviction.pod, requests_of(eviction.pod, eviction.containers)
    if why := _refusal(pod, eviction.containers, sizer, room):
        return Decision(pod, Action.HOLD, (why,))
    if node := room.find_node(pod, eviction.containers, fixed_node):
        return eviction._replace(node=node.name)
    provisionable = sizer.settings.provisionable_node
    could_use_new_node = not (fixed_node or pod.spec.may_refuse_new_node or was_rescued(pod))
    # With no node in sight we lack the permission to read them, and the check is off.
    if not sizer.nodes or (provisionable and could_use_new_node and fits_in(requests, provisionable)):
        return eviction
    size = " and ".join(f"{amount} {resource}" for resource, amount in format_amounts(requests).items())
    if not (fixed_node or pod.spec.has_hidden_ties or was_rescued(pod)):
        message = f"no node that it may use has room for {size}"
    elif any(room.nodes_for(pod, fixed_node)):
        message = f"node {pod.node_name} has no room for {size}"
    else:
        message = f"node {pod.node_name} would not take it back: see the node's cordon, taints and labels"
    return Decision(pod, Action.HOLD, (Why(Reason.NoRoom, message), *eviction.whys))


def _refusal(pod: Pod, replacement: Containers, sizer: Sizer, room: Room) -> Why | None:
    """The webhook never caps below the template, and a rule newer than the pod can refuse even that."""
    template, rules = original_containers(pod.spec.containers, pod.annotations), sizer.rules
    quota = room.quota_ceilings(pod, rules, template, in_place=False)
    for side, resource, free, why in quota:
        if pod.spec.total(replacement, side, resource) > max(
            free, pod.spec.total(pod.current, side, resource)
        ):
            return why
    constraints = Constraints(pod.spec, rules.limit_ranges)
    broken = (why for resource in SIZED_RESOURCES for why in constraints.broken_by(replacement, resource))
    return (
        next(broken, None)
        or default_limit_refusal(rules.limit_ranges, template)
        or replacement_refusal(rules.quotas, pod.spec, pod.current, replacement)
    )
