"""Gives the webhook time to see a new plan, before a pod is evicted to get that plan's size.

This is no guard, since a guard's objection has the decision's fallback taken, and this wait soon ends.
"""

from vpa_updater.decisions import Decision
from vpa_updater.state.context import State, VpaContext

_LONGEST_SECONDS = 30  # Then a replacement of the old size is a better risk than a pod that stays down.
_REMEMBERED_PASSES = 5


class PlanWait:
    def __init__(self, state: State) -> None:
        self._state = state
        self._since: dict[str, float] = {}  # By the pod's UID.

    def begin_pass(self) -> None:
        remembered = _LONGEST_SECONDS + _REMEMBERED_PASSES * self._state.settings.updater_interval
        oldest = self._state.clock.monotonic() - remembered
        self._since = {uid: since for uid, since in self._since.items() if since > oldest}

    def holds(self, decision: Decision, context: VpaContext) -> bool:
        if not decision.needs_record:
            return False
        uid, now = decision.pod.uid, self._state.clock.monotonic()
        is_behind = context.is_webhook_behind(decision.pod)
        if is_behind:
            self._since.setdefault(uid, now)
        # Even once our watch shows the plan, the webhook's may be a little later.
        wait = _LONGEST_SECONDS if is_behind else self._state.settings.emergency_seconds
        return uid in self._since and now - self._since[uid] < wait
