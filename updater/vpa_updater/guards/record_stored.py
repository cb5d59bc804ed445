"""An eviction helps only if the webhook can read the replacement's size in the SizingRecord."""

from vpa_common.sizing.reasons import Reason, Why
from vpa_updater.decisions import Decision
from vpa_updater.guards.guard import Guard
from vpa_updater.state.context import VpaContext


class RecordStored(Guard):
    def check(self, decision: Decision, context: VpaContext) -> Why | None:
        problem = context.record.problem
        if problem and decision.needs_record and context.is_webhook_behind(decision.pod):
            return Why(Reason.RecordNotStored, f"its replacement would fare no better: {problem}")
        return None
