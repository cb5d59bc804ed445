"""Decides what happens to each pod of a VPA. It reads the caches and a time, and does no I/O."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from vpa_common.api.annotations import BOOST_PREFIX, boosted_containers, original_containers
from vpa_common.api.gates import Gates
from vpa_common.api.meta import Key, WorkloadId
from vpa_common.api.pod import Pod
from vpa_common.api.quantity import MEMORY
from vpa_common.api.vpa import UpdateMode, Vpa
from vpa_common.sizing.drift import Drift, DriftSettings, meets_eviction_requirements
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.sizer import Sizer, SizingSettings, qos_change
from vpa_updater.allowance import Allowance
from vpa_updater.assessment import Assessment, Assessor, by_priority
from vpa_updater.backoff import Backoff
from vpa_updater.contentment import Contentment
from vpa_updater.decisions import Action, Decision, hold
from vpa_updater.eviction import consider_eviction, place_replacement
from vpa_updater.journal import Journal
from vpa_updater.rescue import consider_rescue
from vpa_updater.resizing import Progress, consider_resize, describe_resize, progress_of
from vpa_updater.room import Room
from vpa_updater.settings import UpdaterSettings
from vpa_updater.unboost import consider_unboost
from vpa_updater.view import View

_SCHEDULER_PATIENCE_SECONDS = 60


@dataclass
class Planner:
    """What lasts from pass to pass."""

    view: View
    settings: UpdaterSettings = field(default_factory=UpdaterSettings)
    drift: DriftSettings = field(default_factory=DriftSettings)
    sizing: SizingSettings = field(default_factory=SizingSettings)
    gates: Gates = field(default_factory=Gates)

    def __post_init__(self) -> None:
        self.journal, self.backoff = Journal(), Backoff(self.settings.updater_interval)
        self.contentment: dict[Key, Contentment] = {}
        self.view.vpas.listeners.append(self._on_vpa)

    def _on_vpa(self, old: Vpa | None, new: Vpa | None) -> None:
        if old and not new:
            self.contentment.pop(old.key, None)

    def fresh_room(self) -> Room:
        return Room(self.view)

    def sizer(self, vpa: Vpa) -> Sizer:
        # The webhook's gate decides whether replacements are boosted, so allow for it whatever ours says.
        return Sizer(
            vpa.spec,
            self.view.rules(vpa.metadata.namespace),
            self.view.nodes.objects.values(),
            self.sizing,
            True,
        )

    def rescue(self, vpa: Vpa, pod: Pod, room: Room, now: float) -> Decision:
        is_ours = vpa.spec.mode is not UpdateMode.OFF or boosted_containers(pod.annotations)
        if not is_ours or self.journal.awaits_resize(pod):
            return Decision(pod, Action.HOLD)
        if refusal := self.journal.refusal(pod):
            return hold(pod, Reason.ResizeNotPossible, f"it is unschedulable, and {refusal}")
        fixed_node = self.view.placement(pod).fixed_node
        # Once there is room, as after a rescue or a new node, the scheduler gets time to see it.
        if room.find_node(pod, pod.spec.containers, fixed_node) is None:
            self.journal.fitting_since.pop(pod.key, None)
        elif now - self.journal.fitting_since.setdefault(pod.key, now) < _SCHEDULER_PATIENCE_SECONDS:
            return Decision(pod, Action.HOLD)
        return consider_rescue(pod, fixed_node, self.sizer(vpa), room, self.settings.rescue_wait, now)


class Plan:
    """One VPA in one pass. Call `take` for each decision that is carried out, before asking for the next.

    So an eviction that is refused uses no budget and no room.
    """

    def __init__(
        self, planner: Planner, vpa: Vpa, controllers: Sequence[WorkloadId], room: Room, now: float
    ) -> None:
        self.vpa, self._planner, self._room, self._now = vpa, planner, room, now
        self.allowance = Allowance(planner.view, planner.journal, planner.settings, vpa, controllers, now)
        self.pods = self.allowance.pods
        self._sizer = planner.sizer(vpa)

    def decisions(self) -> Iterator[Decision]:
        """For the pods that need something, most urgent first."""
        planner, spec, status = self._planner, self.vpa.spec, self.vpa.status
        if not self.pods:
            return
        groups = planner.view.groups(self.vpa)
        if groups is None:
            yield hold(self.pods[0], Reason.SliceMissing, "a slice of the VPA's groups is missing")
            return
        # Until the groups for a new scope are published, every pod would seem to need the workload-wide size.
        is_status_behind = status.observed_generation not in (None, self.vpa.metadata.generation)
        if spec.scope and status.scope != spec.scope and (status.scope or is_status_behind):
            return
        assessor = Assessor(spec, groups, planner.drift, planner.gates.per_vpa_config, self._now)
        content = Contentment(spec, groups, planner.contentment.get(self.vpa.key), self._now)
        planner.contentment[self.vpa.key] = content
        boosted, due = self._sort_out(assessor, content)
        planner.backoff.review(self.vpa.metadata.uid, self.pods, {case.pod.uid for case in due}, self._now)
        yield from self._notes()
        for case in boosted:
            yield self._within_limits(consider_unboost(case, self._sizer, self._room, self._now))
        for case in by_priority(due):
            yield self._within_limits(self._consider(case))

    def objection(self, decision: Decision) -> Why | None:
        """Asks the caches again, just before acting. Rate limits can hold a decision for most of a pass."""
        pod, view = decision.pod, self._planner.view
        self.allowance.recount(pod)
        if (why := self._limit_on(decision)) or decision.action is not Action.EVICT:
            return why
        # What this pass has given out is allowed for already, and may by now show in the caches too.
        nodes = {node.key: node for name in (pod.node_name, decision.node) if (node := view.node(name))}
        sizer, fixed_node = self._planner.sizer(self.vpa), view.placement(pod).fixed_node
        again = place_replacement(decision, fixed_node, sizer, Room(view, nodes))
        return again.whys[0] if again.action is Action.HOLD else None

    def take(self, decision: Decision, *, is_certain: bool = True) -> None:
        """A request that got no clear answer may have gone through, so it is charged for this pass."""
        self._room.take(decision)
        self.allowance.take(decision, is_certain=is_certain)
        if decision.action is Action.EVICT and is_certain:
            self._planner.backoff.note_eviction(self.vpa.metadata.uid, self.pods, decision, self._now)

    def _sort_out(
        self, assessor: Assessor, content: Contentment
    ) -> tuple[list[Assessment], list[Assessment]]:
        view, settings, is_off = self._planner.view, self._planner.drift, self.vpa.spec.mode is UpdateMode.OFF
        boosted, due, has_boost, resizes = [], [], dict[int, bool](), self.vpa.spec.mode.resizes
        for pod in self.pods:
            if (is_boosted := has_boost.get(id(pod.annotations))) is None:
                is_boosted = has_boost[id(pod.annotations)] = any(
                    key.startswith(BOOST_PREFIX) for key in pod.annotations
                )
            if not is_boosted and (is_off or assessor.is_plainly_content(pod)):
                continue
            if content.still_holds(pod, view.node(pod.node_name)) or view.lacks_node(pod):
                continue
            case = assessor.assess(pod, view.placement(pod))
            if is_boosted and (is_off or pod.ready_since is not None):
                boosted.append(case)
                continue
            if is_boosted:
                # Its CPU is meant to be off target, but it may never get Ready for want of memory.
                case = case._replace(
                    drift=Drift.of(tuple(gap for gap in case.drift.gaps if gap.resource == MEMORY)),
                    is_first_resize=False,
                )
            if case.is_due(settings) or (resizes and not is_boosted and case.has_outdated_resize):
                due.append(case)
            elif not is_boosted:
                content.note(case, settings)
        return boosted, due

    def _notes(self) -> Iterator[Decision]:
        """A pod can be on target and yet not be what its owner expects."""
        policies, pod = self.vpa.spec.resource_policy.container_policies, self.pods[0]
        if any(policy.controlled_values == "RequestsOnly" or policy.drop_limits for policy in policies):
            template = original_containers(pod.spec.containers, pod.annotations)
            yield Decision(pod, Action.HOLD, qos_change(pod.spec, template, pod.spec.containers))

    def _consider(self, case: Assessment) -> Decision:
        planner, pod, mode = self._planner, case.pod, self.vpa.spec.mode
        if mode is UpdateMode.INITIAL:
            quota = self._room.quota_ceilings(pod, self._sizer.rules, pod.spec.containers, in_place=True)
            return Decision(
                pod,
                Action.HOLD,
                self._sizer.new_pod(pod, case.at_admission, case.placement.fixed_node, quota).caps,
            )
        if mode is UpdateMode.IN_PLACE and not planner.gates.in_place:
            return hold(pod, Reason.FeatureGateOff, "mode InPlace needs the updater's feature gate InPlace")
        if not (case.is_due(planner.drift) or planner.journal.awaits_resize(pod)):  # An outdated resize.
            return Decision(pod, Action.RESIZE, (), pod.current, pod.node_name)
        if not meets_eviction_requirements(case.drift, pod, self.vpa.spec):
            return hold(
                pod, Reason.EvictionRequirements, "its change is not one that evictionRequirements allow"
            )
        if planner.journal.awaits_resize(pod):
            return Decision(pod, Action.HOLD)
        if not mode.resizes:
            if progress_of(pod, self._now) in (Progress.UNDER_WAY, Progress.DEFERRED):
                return hold(pod, Reason.ResizePending, describe_resize(pod))
            return consider_eviction(case, self._sizer, self._room, planner.drift)
        resize, has_failed = consider_resize(
            case, self._sizer, self._room, planner.drift, planner.journal.refusal(pod), self._now
        )
        # A replacement could land anywhere, so an eviction never leads to a size that depends on the node.
        if not has_failed or mode is UpdateMode.IN_PLACE or case.is_placed_late:
            return resize
        eviction = consider_eviction(case, self._sizer, self._room, planner.drift)
        return (
            eviction
            if eviction.action is Action.EVICT
            else eviction._replace(whys=resize.whys + eviction.whys)
        )

    def _within_limits(self, decision: Decision) -> Decision:
        why = None if decision.action is Action.HOLD else self._limit_on(decision)
        return Decision(decision.pod, Action.HOLD, (why, *decision.whys)) if why else decision

    def _limit_on(self, decision: Decision) -> Why | None:
        paused = self._planner.backoff.why_paused(self.vpa.metadata.uid, self._now)
        return (paused if decision.action is Action.EVICT else None) or self.allowance.limit_on(decision)
