"""Plays one pass of the updater over a snapshot, with the updater's own planner."""

from collections.abc import Iterator

from vpa_cli.explain.model import Cause, Fate
from vpa_cli.observing import can_place_pods
from vpa_cli.units import short_amount, short_duration
from vpa_common.api.pod import Pod
from vpa_common.api.vpa import UpdateMode, Vpa
from vpa_common.sizing.groups import Scope, scopes_of
from vpa_common.sizing.reasons import Why
from vpa_common.sizing.sizer import requests_of
from vpa_updater.assessment import Assessment, Assessor
from vpa_updater.decisions import Action, Decision
from vpa_updater.planner import Plan, Planner

KEEP, UNKNOWN = "keep", "unknown"
ACTIONS = (*(each.value for each in Action if each is not Action.HOLD), Action.HOLD.value, UNKNOWN, KEEP)


class Fates:
    """`obstacle` is why the updater may not act at all just now."""

    def __init__(self, planner: Planner, vpa: Vpa, obstacle: Why | None, now: float) -> None:
        self._planner, self._view, self._vpa = planner, planner.view, vpa
        self._obstacle, self._now = obstacle, now
        self._can_place = can_place_pods(self._view, vpa)
        groups = self._view.groups(vpa)
        per_vpa_config = planner.gates.per_vpa_config
        self._assessor = Assessor(vpa.spec, groups, planner.drift, per_vpa_config, now) if groups else None

    def scopes(self, pod: Pod) -> tuple[Scope, ...]:
        return scopes_of(self._vpa.spec.scope_keys, pod, self._view.node(pod.known_node))

    def of(self, pods: list[Pod]) -> list[Fate]:
        """Pods that something happens to come first, in the updater's order."""
        decided = {each.pod.key: self._decided(each) for each in self._decisions() if self._is_news(each)}
        fates = [*decided.values(), *(self._undecided(pod) for pod in pods if pod.key not in decided)]
        return sorted(fates, key=lambda fate: ACTIONS.index(fate.action))

    def _is_news(self, decision: Decision) -> bool:
        return decision.action is not Action.HOLD or bool(decision.whys)

    def _decisions(self) -> Iterator[Decision]:
        if not self._can_place:
            return
        view, vpa, room = self._view, self._vpa, self._planner.fresh_room()
        for pod in view.unschedulable.values():
            if view.governor(pod) is vpa:
                decision = self._planner.rescue(vpa, pod, room, self._now)
                if decision.action is Action.RESCUE:
                    room.take(decision)
                yield decision
        plan = Plan(self._planner, vpa, view.controllers_by_vpa().get(vpa.key, []), room, self._now)
        for decision in plan.decisions():
            if self._obstacle and decision.action in (Action.EVICT, Action.RESIZE):
                yield Decision(decision.pod, Action.HOLD, (self._obstacle, *decision.whys))
                continue
            if decision.action is not Action.HOLD:
                plan.take(decision)
            yield decision

    def _decided(self, decision: Decision) -> Fate:
        pod, action = decision.pod, decision.action
        causes = [
            Cause(reason=why.reason.name, message=why.message, cure=why.reason.cure) for why in decision.whys
        ]
        if action is Action.RESCUE:
            causes.insert(0, Cause(reason="Unschedulable", message="it was enlarged, and now fits no node"))
        elif action is Action.UNBOOST:
            causes.insert(0, Cause(reason="BoostOver", message="its startup boost has run its time"))
        elif action is not Action.HOLD and self._assessor:
            causes.insert(0, _why_due(self._assessor.assess(pod, self._view.placement(pod))))
        fate = self._fate(pod, action.value, *causes)
        if action is not Action.HOLD:
            fate.new_requests = requests_of(pod, decision.containers)
        return fate

    def _undecided(self, pod: Pod) -> Fate:
        if not self._can_place:
            return self._fate(pod, UNKNOWN, Cause(reason="NodesUnreadable", message="you may not list Nodes"))
        reason, message = self._why_kept(pod)
        return self._fate(pod, KEEP, Cause(reason=reason, message=message))

    def _why_kept(self, pod: Pod) -> tuple[str, str]:
        mode, settings = self._vpa.spec.mode, self._planner.drift
        if (governor := self._view.governor(pod)) and governor is not self._vpa:
            return "Superseded", f"VPA {governor.metadata.name} governs it"
        if mode is UpdateMode.OFF:
            return "ModeOff", "mode Off only recommends"
        if mode is UpdateMode.INITIAL:
            return "ModeInitial", "mode Initial sizes only new pods"
        if not pod.node_name:
            return "NotScheduled", "it has no node yet"
        if self._assessor is None:
            return "SliceMissing", "a slice of the VPA's groups is missing"
        case = self._assessor.assess(pod, self._view.placement(pod))
        if not case.on_node.containers:
            return "NoRecommendation", "there is no recommendation for it yet"
        if not case.drift.gaps:
            return "NotControlled", "none of its containers is both controlled and seen by the webhook"
        if case.is_due(settings):
            return "NothingToGain", "it is off target, but an update would not bring it nearer just now"
        if case.is_placed_late and not mode.resizes:
            return "GroupsNotApplied", f"mode {mode} can give it only the size for a pod with no node yet"
        if not case.drift.size:
            return "OnTarget", "its requests are the target"
        if case.drift.size < settings.pod_update_threshold:
            return (
                "WithinBounds",
                f"it is in bounds, and within {settings.pod_update_threshold:.0%} of the target",
            )
        age = short_duration(settings.in_recommendation_bounds_eviction_lifetime_threshold)
        return "WithinBounds", f"it is in bounds, and under {age} old"

    def _fate(self, pod: Pod, action: str, *causes: Cause) -> Fate:
        own = [scope.value for scope in self.scopes(pod) if scope.key == self._vpa.spec.scope]
        return Fate(
            pod=pod.name,
            node=pod.known_node,
            scope_value=own[0] if own else None,
            action=action,
            causes=list(causes),
            requests=requests_of(pod, pod.current),
        )


def _why_due(case: Assessment) -> Cause:
    for gap in case.drift.gaps:
        if not gap.request:
            return Cause(reason="OutOfBounds", message=f"{gap.container} has no {gap.resource} request")
        if not gap.lower <= gap.request <= gap.upper:
            side, bound = ("below", gap.lower) if gap.request < gap.lower else ("above", gap.upper)
            message = (
                f"{gap.container}'s {gap.resource} is {side} the bound of {short_amount(gap.resource, bound)}"
            )
            return Cause(reason="OutOfBounds", message=message)
    if case.had_quick_oom:
        return Cause(reason="QuickOOM", message="it ran out of memory soon after it started")
    if case.is_first_resize:
        return Cause(reason="FirstResize", message="it has yet to get its group's size")
    message = f"it is {short_duration(case.age)} old and {case.drift.size:.0%} off target"
    return Cause(reason="Drifted", message=message)
