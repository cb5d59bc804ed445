"""Finds out once for the whole cluster that the webhook is not working, and not once for each VPA.

Only a few evictions may await their replacement. Each replacement that arrives sized allows one more for a
while, so a working webhook doubles the pace with every round.
"""

from collections import deque

from vpa_common.sizing.reasons import Reason, Why
from vpa_updater.decisions import Action, Decision, Result, Urgency
from vpa_updater.guards.guard import Guard
from vpa_updater.state.context import State, VpaContext

_UNPROVEN_EVICTIONS = 6
_PASSES_OF_TRUST = 2
_LONGEST_PAUSE_SECONDS = 3600


class SlowStart(Guard):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._confirmed_before = deque([0], maxlen=_PASSES_OF_TRUST)  # At the start of the last passes.
        self._pause = state.replacements.first_pause
        self._last_eviction = 0.0

    def begin_pass(self) -> None:
        self._confirmed_before.append(self.state.replacements.confirmed)
        if not self.state.replacements.wasted:
            self._pause = self.state.replacements.first_pause

    def check(self, decision: Decision, context: VpaContext) -> Why | None:
        if not self._applies_to(decision):
            return None
        replacements = self.state.replacements
        since = context.now - self.state.settings.disruption_seconds
        overdue_before = context.now - max(5 * self.state.settings.updater_interval, 10)
        awaited = replacements.unconfirmed(decision.pod.namespace, since, overdue_before)
        trusted = 0 if replacements.wasted else replacements.confirmed - self._confirmed_before[0]
        if awaited + replacements.wasted < _UNPROVEN_EVICTIONS + trusted:
            return None
        if awaited:
            return Why(
                Reason.AwaitingReplacements,
                f"{awaited} evicted pods have yet to come back with their new size",
            )
        if context.now >= self._last_eviction + self._pause:
            return None  # One pod is tried.
        message = (
            f"{replacements.wasted} evicted pods in the cluster came back unchanged, and none came back sized"
        )
        return Why(Reason.WebhookIneffective, message)

    def record(self, decision: Decision, context: VpaContext, result: Result) -> None:
        if self._applies_to(decision) and result is Result.DONE:
            self._last_eviction = context.now
            if self.state.replacements.wasted >= _UNPROVEN_EVICTIONS:
                self._pause = min(self._pause * 2, _LONGEST_PAUSE_SECONDS)

    @staticmethod
    def _applies_to(decision: Decision) -> bool:
        return decision.action is Action.EVICT and decision.urgency is not Urgency.EMERGENCY
