"""Carries out one VPA's decisions: validates each, waits for its turn, writes it, and reports."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from itertools import chain
from weakref import WeakValueDictionary

from vpa_common.api.meta import Key
from vpa_common.api.record import Counts
from vpa_common.kube.client import ApiError
from vpa_common.runtime.loop import in_turns
from vpa_common.sizing.reasons import UPDATER_CONDITIONS, Reason, Why
from vpa_updater.decisions import Action, Decision, Disruption, Result
from vpa_updater.driver import Driver
from vpa_updater.execution.history import History
from vpa_updater.execution.plan_wait import PlanWait
from vpa_updater.execution.record_writer import save_record
from vpa_updater.execution.status_writer import StatusWriter, changed_conditions
from vpa_updater.execution.validation import Validator
from vpa_updater.execution.webhook_lease import WebhookLease
from vpa_updater.execution.writer import Writer
from vpa_updater.metrics import Outcome
from vpa_updater.planning.conditions import conditions, phase
from vpa_updater.state.context import VpaContext

log = logging.getLogger(__name__)

_MOST_FAILURES = 20  # For one VPA in one pass. A budget that refuses one pod usually refuses thousands.
_WAITING_THEIR_TURN = (
    Reason.EvictionTolerance,
    Reason.RateLimited,
    Reason.ClusterBudget,
    Reason.AwaitingReplacements,
)
# These are the defaults at work, or a condition says them already. An Event for each VPA would be noise.
_NO_EVENT = (
    Reason.LowConfidence,
    Reason.StaysGuaranteed,
    Reason.PlanPending,
    Reason.CannotReadHpas,
    *UPDATER_CONDITIONS,
)


class Executor:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._state = driver.state
        self.writer = Writer(driver.state.view.client)
        self.webhook_lease = WebhookLease(driver.state)
        # Emergencies are handled beside the main pass, and both may want the last of one VPA's budget.
        self._locks: WeakValueDictionary[Key, asyncio.Lock] = WeakValueDictionary()
        self._throttled_until = 0.0
        self._statuses = StatusWriter(driver.state.view.client)
        self._history = History()
        self._plan_wait = PlanWait(driver.state)

    def begin_pass(self) -> None:
        self.writer.events.forget_old()
        self._statuses.begin_pass()
        self._plan_wait.begin_pass()
        self._history.keep_only(set(self._state.controllers))

    async def run(self, context: VpaContext, decide: Callable[[VpaContext], Iterable[Decision]]) -> Outcome:
        outcome = Outcome(context.vpa, len(context.pods))
        async with self._lock(context):
            async for _ in in_turns(self._driver.observe_in_steps(context)):
                pass
        self._history.note_plans(context)
        await self._save(context)
        decisions = iter(decide(context))
        if first := next(decisions, None):  # Most VPAs have none in most passes.
            await self._carry_out(chain([first], decisions), context, outcome)
        await self._save(context)
        await self._say_why(outcome)
        await self._show_status(context, outcome)
        if self._history.is_due(context):
            async with self._lock(context):
                await self._history.save(context)
        # A pod that is down gets its next try within moments, and an experiment is judged as soon.
        experiment = context.record.summary.experiment
        is_open = experiment and not experiment.is_job
        has_tried = outcome.tried or Reason.PlanPending in outcome.held
        if context.controllers and (is_open or (has_tried and context.findings.required)):
            self._state.view.changes.note_trouble(context.controllers[0])
        return outcome

    async def _carry_out(self, decisions: Iterable[Decision], context: VpaContext, outcome: Outcome) -> None:
        validator = Validator(context)
        async for decision in in_turns(decisions):
            if not decision.acts:
                outcome.note(decision.pod, *decision.whys)
            elif self._plan_wait.holds(decision, context):
                outcome.note(decision.pod, Why(Reason.PlanPending, "the webhook must first see its new plan"))
            elif not await self._attempt(decision, context, validator, outcome):
                break
            if Reason.RateLimited in outcome.held:
                outcome.count_rate_limited(decision.held_action or decision.action)
                break
            if outcome.tried.total() - outcome.done.total() >= _MOST_FAILURES:
                break

    def _lock(self, context: VpaContext) -> asyncio.Lock:
        return self._locks.setdefault(context.vpa.key, asyncio.Lock())

    async def _save(self, context: VpaContext) -> None:
        if context.record.unsaved or context.record.problem:
            async with self._lock(context):
                await save_record(context)

    async def _attempt(
        self, decision: Decision, context: VpaContext, validator: Validator, outcome: Outcome
    ) -> bool:
        """False if the work on this VPA must end. One that has changed is planned afresh in the next pass."""
        try:
            if why := await validator.stale_pods(decision.pod):
                outcome.note(decision.pod, why)
                return True
            if not await validator.is_vpa_current(decision.pod):
                return False
            await asyncio.sleep(max(self._driver.delay(decision), self._throttled_until - time.monotonic()))
            async with self._lock(context):
                self._driver.prepare(decision, context)
                await save_record(context)
                if not await validator.is_vpa_current(decision.pod):
                    return False
                await self.webhook_lease.refresh()
                # Nothing may wait between this last look and the request.
                why = await validator.stale_pods(decision.pod) or self._driver.recheck(decision, context)
                if why:
                    outcome.note(decision.pod, why)
                else:
                    self._driver.record(decision, context, await self._write(decision, context, outcome))
        except ApiError as error:
            log.warning("Cannot confirm the VPA %s: %s", "/".join(context.vpa.key), error)
            outcome.note(decision.pod, Why(Reason.StaleCache, f"cannot confirm the VPA: {error}"))
            return False
        return True

    async def _write(self, decision: Decision, context: VpaContext, outcome: Outcome) -> Result:
        outcome.tried[decision.action] += 1
        try:
            await self.writer.carry_out(outcome.vpa, decision)
        except ApiError as error:
            outcome.count_failure(decision.action, "Error")
            if why := self._note_failure(decision, error):
                outcome.note(decision.pod, why)
            return Result.UNKNOWN if error.status == 0 or error.status >= 500 else Result.REFUSED
        outcome.count_success(decision.action)
        outcome.note(decision.pod, *decision.whys)
        self._history.note(decision, context)
        if decision.disruption is not Disruption.NONE:
            context.record.count(Counts(restarts=1))
        return Result.DONE

    def _note_failure(self, decision: Decision, error: ApiError) -> Why | None:
        pod, state = decision.pod, self._state
        if decision.action is Action.EVICT and pod.ready_since is None and error.status != 409:
            state.expectations.note_refused_eviction(pod, state.clock.now())
        if "DisruptionBudget" in error.causes:
            return Why(
                Reason.DisruptionBudget, f"a PodDisruptionBudget refused the eviction: {error.message}"
            )
        self._throttled_until = time.monotonic() + min(
            error.retry_after or 0, state.settings.updater_interval
        )
        # A pod that has changed or gone is judged afresh in the next pass.
        if error.status == 409 or state.view.pods.objects.get(pod.key) is not pod:
            return None
        log.warning("Cannot %s the pod %s: %s", decision.action.value, "/".join(pod.key), error)
        if decision.action is not Action.EVICT and not error.is_transient:
            refusal = f"the API server refused its resize: {error}"
            state.expectations.note_refused_resize(
                pod, refusal, state.clock.now(), follows_load=decision.follows_load
            )
        return Why(Reason.RequestFailed, f"cannot {decision.action.value} it: {error}")

    async def _say_why(self, outcome: Outcome) -> None:
        for reason, (why, pod) in outcome.examples.items():
            # While an update is making progress, pods that wait their turn are no cause for a warning.
            if reason not in _NO_EVENT and not (outcome.done and reason in _WAITING_THEIR_TURN):
                await self.writer.say_why(outcome.vpa, why, pod, outcome.held[reason])

    async def _show_status(self, context: VpaContext, outcome: Outcome) -> None:
        wanted = outcome.conditions = list(conditions(context))
        changed = changed_conditions(context.vpa, wanted)
        for why in changed or ():
            if why.reason is not Reason.Paused:
                await self.writer.warn(context.vpa, why)
        if changed is not None or phase(context) != context.vpa.status.phase:
            await self._statuses.write(
                context.vpa, None if changed is None else wanted, phase(context), context.now
            )
