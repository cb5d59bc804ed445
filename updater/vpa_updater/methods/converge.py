"""Gives a pod the sizes that a rule of its plan demands, as after an OOM kill, a rollback or a restore.

How soon depends on the pod, and not on the rule. A pod that is down is mended at once, by whichever of a
resize and an eviction is allowed, and no window or budget stops that. A pod that is Ready is changed like any
other.
"""

from collections.abc import Iterable
from functools import reduce

from vpa_common.api.annotations import was_rescued
from vpa_common.api.pod import Pod
from vpa_common.api.vpa import UpdateMode
from vpa_common.sizing.bounds import Push
from vpa_common.sizing.plan.result import Required
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.sizes import key_parts, size_key, sizes_of, template_sizes
from vpa_updater.decisions import Action, Cause, Decision, Urgency, pass_on
from vpa_updater.methods.goal import Goal
from vpa_updater.methods.method import Method
from vpa_updater.state.candidates import Candidate
from vpa_updater.state.context import VpaContext

# Growth that disrupts nothing does not wait for the next pass if it is for one of these.
_FORESTALLS_A_FAILURE = (Reason.OomRecovery, Reason.NearMemoryLimit, Reason.Experiment)


class Converge(Method):
    has_emergencies = True

    def candidates(self, context: VpaContext) -> Iterable[Candidate]:
        return sorted(context.findings.required, key=lambda each: each.pod.ready_since is not None)

    def propose(self, candidate: Candidate, context: VpaContext) -> Decision:
        pod, mode = candidate.pod, context.mode
        is_down = pod.ready_since is None
        if not (required := [each for each in candidate.required if _applies(each, candidate, context)]):
            return pass_on(pod)
        why = max(required, key=lambda each: each.bound.push).bound.why
        assert why
        is_free_only = all(each.bound.push is Push.WHERE_FREE for each in required)
        is_restore = why.reason is Reason.Paused
        cause = Cause("Restore" if is_restore else why.reason.name, why.message)
        goal = Goal(candidate, context, _sizes(required, candidate), cause)
        # In any mode, a workload that is being harmed gets a resize if an eviction is not allowed.
        is_harmed = (is_down or why.reason in (Reason.OomRecovery, Reason.QuotaExceeded)) and not is_free_only
        ways = [goal.resize] if mode.resizes or is_harmed else []
        if mode.evicts and not is_free_only and not self.state.expectations.was_eviction_refused(pod):
            ways.insert(len(ways) if mode.resizes else 0, goal.evict)
            may_wait = why.reason is not Reason.Experiment or _can_be_rescued(pod, context)
            if is_down and may_wait and not candidate.placement.is_fixed:
                ways.append(goal.evict_to_wait_for_a_node)
        is_urgent = (is_down and not is_free_only) or why.reason in _FORESTALLS_A_FAILURE
        urgency = Urgency.EMERGENCY if is_urgent else Urgency.ROUTINE
        actions, whys = [], list[Why]()
        for way in ways:
            decision = way()
            if decision.acts:
                sized_by, needs_record = "template" if is_restore else "", decision.action is Action.EVICT
                actions.append(
                    decision._replace(urgency=urgency, sized_by=sized_by, needs_record=needs_record)
                )
            elif decision.is_final and not actions:
                return decision
            else:
                whys += decision.whys
        if actions:
            return reduce(lambda later, first: first._replace(fallback=later), reversed(actions))
        if is_restore and not whys:
            whys.append(Why(Reason.ResizeNotPossible, "a resize can't add or remove a request or a limit"))
        return pass_on(pod, *whys)


def _can_be_rescued(pod: Pod, context: VpaContext) -> bool:
    """An experiment may prove nothing, so it is worth one wait for a node, and only if we can end that."""
    support = context.state.view.resize_support
    can_shrink = support.lowers_memory_limits and not support.obstacle(pod.spec, pod.current, pod.current)
    return can_shrink and not was_rescued(pod.annotations)


def _applies(required: Required, candidate: Candidate, context: VpaContext) -> bool:
    pod, (name, _, resource) = candidate.pod, key_parts(required.key)
    if required.bound.push is Push.WHERE_FREE:
        restarts = any(each.name == name and resource in each.restarts_on_resize for each in pod.current)
        is_along = any(
            each.bound.push is Push.ANY_WAY and key_parts(each.key)[::2] == (name, resource)
            for each in candidate.required
        )
        return is_along or (context.mode.resizes and not restarts and not pod.was_last_resized_by_hand)
    if context.mode is UpdateMode.INITIAL:
        # That mode changes no running pod, except to undo a cut of ours that keeps it down.
        had = template_sizes(pod).get(required.key, 0)
        return pod.ready_since is None and sizes_of(pod.current).get(required.key, 0) < min(
            had, required.amount
        )
    return True


def _sizes(required: list[Required], candidate: Candidate) -> dict[str, int]:
    """A request that must grow goes on to its target in the same change, which saves a second one."""
    sizes, present = {each.key: each.amount for each in required}, sizes_of(candidate.pod.current)
    for gap in candidate.drift.gaps:
        request, limit = (size_key(gap.container, side, gap.resource) for side in ("requests", "limits"))
        grows = any(sizes.get(key, 0) > present.get(key, 0) for key in (request, limit))
        if grows and gap.target > sizes.get(request, gap.request) and gap.request < gap.lower:
            sizes[request] = gap.target
    return sizes
