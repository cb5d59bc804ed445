"""Decides what happens to each pod of a VPA, by asking the methods and then the guards. It does no I/O."""

from collections.abc import Iterator, Sequence

from vpa_common.sizing.reasons import Reason, Why
from vpa_updater.decisions import Action, Decision, Disruption, Result, Urgency
from vpa_updater.guards import GUARDS
from vpa_updater.methods import METHODS
from vpa_updater.methods.method import Method
from vpa_updater.notices import notices
from vpa_updater.planning.planner import Planner
from vpa_updater.state.candidates import Candidate
from vpa_updater.state.context import State, VpaContext


class Driver:
    """Call `record` for each decision that is attempted, before asking for the next.

    So an eviction that is refused uses no budget and no room.
    """

    def __init__(self, state: State) -> None:
        self.state = state
        self._methods = [method(state) for method in METHODS]
        self._guards = [guard(state) for guard in GUARDS]
        self._planner = Planner(state)

    def begin_pass(self) -> None:
        self.state.begin_pass()
        self._planner.begin_pass()
        for guard in self._guards:
            guard.begin_pass()

    def observe(self, context: VpaContext) -> None:
        """Brings the VPA's plans up to date. Call it before asking for decisions."""
        for _ in self.observe_in_steps(context):
            pass

    def observe_in_steps(self, context: VpaContext) -> Iterator[None]:
        """A DaemonSet can have thousands of groups, and health checks must be answered between them."""
        return self._planner.review(context)

    def decisions(self, context: VpaContext) -> Iterator[Decision]:
        """For the pods that need something, most urgent first."""
        for guard in self._guards:
            guard.observe(context)
        yield from notices(context)
        yield from self._decide(context, self._methods)

    def emergencies(self, context: VpaContext) -> Iterator[Decision]:
        """Only what can't wait for the next pass."""
        decisions = self._decide(context, [each for each in self._methods if each.has_emergencies])
        return (each for each in decisions if not each.acts or each.urgency is Urgency.EMERGENCY)

    def dry_run(self, context: VpaContext, *, all_passes: bool = False) -> Iterator[Decision]:
        """The decisions of a pass in which every request succeeds, with nothing written.

        With `all_passes`, each pod is Ready again before the next one's turn, so no budget runs out.
        """
        if not self.state.controllers:
            self.begin_pass()
        self.observe(context)
        for decision in self.decisions(context):
            if all_passes and decision.action is Action.RESIZE:
                self.state.capacity.reserve(decision)
            elif decision.acts and not all_passes:
                self.prepare(decision, context)
                self.record(decision, context, Result.DONE)
            yield decision

    def delay(self, decision: Decision) -> float:
        return max(guard.delay(decision) for guard in self._guards)

    def prepare(self, decision: Decision, context: VpaContext) -> None:
        for guard in self._guards:
            guard.prepare(decision, context)

    def recheck(self, decision: Decision, context: VpaContext) -> Why | None:
        """The last check before every write to a pod. Rate limits can hold a decision for most of a pass."""
        if decision.pod.node_name and not decision.follows_load:  # No budget holds that back.
            context.availability.recount(decision.pod)
        return self._objection(decision, context)

    def record(self, decision: Decision, context: VpaContext, result: Result) -> None:
        for guard in self._guards:
            guard.record(decision, context, result)
        if result is not Result.REFUSED:
            self.state.capacity.reserve(decision)
        if result is not Result.DONE:
            return
        if decision.action is Action.EVICT:
            context.availability.expect_replacement(decision.pod)
            self.state.full_nodes.note_eviction(decision.pod)
        else:
            self.state.expectations.expect_resize(
                decision.pod, restarts=decision.disruption is Disruption.RESTART
            )

    def _decide(self, context: VpaContext, methods: Sequence[Method]) -> Iterator[Decision]:
        claims: dict[str, list[tuple[Method, Candidate]]] = {}  # By the pod's UID.
        for method in methods:
            for candidate in method.candidates(context):
                claims.setdefault(candidate.pod.uid, []).append((method, candidate))
        for of_pod in claims.values():
            decision = self._first_proposal(context, of_pod)
            self.state.full_nodes.count_allowed(lambda resize: not self._objection(resize, context))
            if any(why.reason is Reason.NodeShare for why in decision.whys):
                self.state.nodes_at_share[decision.pod.node_name] = context.now
            yield decision

    def _first_proposal(self, context: VpaContext, claims: Sequence[tuple[Method, Candidate]]) -> Decision:
        pod = claims[0][1].pod
        if self.state.expectations.awaits_resize(pod):
            return Decision(pod, Action.HOLD)
        whys: tuple[Why, ...] = ()
        for method, candidate in claims:
            decision = self._guarded(method.propose(candidate, context), context)
            if decision.acts:
                return decision
            if decision.held_action and decision.is_final:
                return decision._replace(whys=decision.whys + whys)
            whys += decision.whys
            if decision.is_final:
                break
        return Decision(pod, Action.HOLD, whys)

    def _guarded(self, decision: Decision, context: VpaContext) -> Decision:
        """The decision if the guards allow it, or else its fallback, or else a hold."""
        if not decision.acts:
            return decision
        if decision.takes_a_pod_down:  # Whatever asked for that, it waits for the budgets and the window.
            decision = decision._replace(urgency=Urgency.ROUTINE)
        if (objection := self._objection(decision, context)) is None:
            return decision
        if decision.fallback and (other := self._guarded(decision.fallback, context)).acts:
            return other
        whys = objection, *decision.whys
        return Decision(
            decision.pod, Action.HOLD, whys, held_action=decision.action, is_final=decision.is_final
        )

    def _objection(self, decision: Decision, context: VpaContext) -> Why | None:
        return next(filter(None, (guard.check(decision, context) for guard in self._guards)), None)
