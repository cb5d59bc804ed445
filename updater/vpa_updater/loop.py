"""The updater's pass: observe the caches, ask the planner, and act on its decisions."""

import logging
import random
import time

from vpa_common.api.codec import Wire, decoder
from vpa_common.api.meta import Key, Metadata, WorkloadId
from vpa_common.api.vpa import UpdateMode, Vpa
from vpa_common.kube.client import ApiError
from vpa_common.kube.rate import TokenBucket
from vpa_common.kube.resources import WEBHOOK_CONFIGURATIONS
from vpa_common.runtime.loop import in_turns
from vpa_common.sizing.reasons import Reason, Why
from vpa_updater.actions import Actions
from vpa_updater.confirmation import Confirmation
from vpa_updater.decisions import Action, Decision
from vpa_updater.metrics import LastPass, Outcome, forget_vpa, timed
from vpa_updater.planner import Plan, Planner
from vpa_updater.room import Room
from vpa_updater.webhook_check import WebhookCheck

log = logging.getLogger(__name__)

_SHORTEST_PASS_SECONDS = 20
_MOST_FAILURES = 20  # For one VPA in one pass. A budget that refuses one pod usually refuses thousands.


class _Object(Wire):
    metadata: Metadata

    @property
    def key(self) -> Key:
        return self.metadata.key


_decode_object = decoder(_Object)


class Updater:
    def __init__(self, planner: Planner) -> None:
        self._planner, self._view, self._settings = planner, planner.view, planner.settings
        self._actions, self._last_pass = Actions(planner.view.client), LastPass()
        rate = self._settings.eviction_rate_limit, self._settings.eviction_rate_burst
        self._eviction_rate, self._resize_rate = TokenBucket(*rate), TokenBucket(*rate)
        self._began = 0.0
        self._view.vpas.listeners.append(lambda old, new: forget_vpa(old) if old and not new else None)
        self._view.watch(
            WEBHOOK_CONFIGURATIONS,
            _decode_object,
            everywhere=True,
            field_selector="metadata.name=vpa-webhook-config",
            needed_for="resuming evictions as soon as the webhook is repaired",
        ).listeners.append(lambda *_: planner.backoff.try_again())

    async def one_pass(self) -> None:
        self._began, outcomes = time.monotonic(), []
        with timed("total"):
            with timed("AdmissionInit"):
                webhook = WebhookCheck(self._view.client, self._settings)
                await webhook.problem()
            with timed("ListPods"):
                self._planner.journal.forget_what_shows(self._view.pods.objects, time.time())
                self._planner.backoff.forget_old(time.time())
                self._actions.events.forget_old()
            with timed("ListVPAs"):
                work = list(self._view.controllers_by_vpa().items())
            with timed("FilterPods"):
                # So that a pass which runs out of time does not always skip the same VPAs.
                random.shuffle(work)
            with timed("EvictPods"):
                room = self._planner.fresh_room()
                async for key, controllers in in_turns(work):
                    if vpa := self._view.vpas.objects.get(key):
                        try:
                            outcomes.append(await self._update(vpa, controllers, room, webhook))
                        except Exception:
                            log.exception("Cannot update the pods of a VPA", extra={"vpa": "/".join(key)})
        self._last_pass.outcomes = [
            each for each in outcomes if each.pods and (each.held or _is_updated(each.vpa))
        ]

    async def rescue_pass(self) -> None:
        """Apart from the main pass, since a Pending pod is a replica that is down. It needs no webhook."""
        room, outcomes = self._planner.fresh_room(), dict[Key, Outcome]()
        async for pod in in_turns(list(self._view.unschedulable.values())):
            if (vpa := self._view.governor(pod)) and not self._view.staleness():
                outcome = outcomes.setdefault(vpa.key, Outcome(vpa, 1))
                decision = self._planner.rescue(vpa, pod, room, time.time())
                outcome.note(pod, *decision.whys)
                if decision.action is Action.RESCUE and await self._try(decision, outcome):
                    room.take(decision)
        for outcome in outcomes.values():
            await self._say_why(outcome)
        self._last_pass.rescues = list(outcomes.values())

    async def _update(
        self, vpa: Vpa, controllers: list[WorkloadId], room: Room, webhook: WebhookCheck
    ) -> Outcome:
        plan = Plan(self._planner, vpa, controllers, room, time.time())
        outcome, confirmation = Outcome(vpa, len(plan.pods)), Confirmation(self._view, vpa)
        async for decision in in_turns(plan.decisions()):
            outcome.note(decision.pod, *decision.whys)
            if decision.action is Action.HOLD:
                continue
            if why := await self._doubt(decision, plan, confirmation, webhook):
                outcome.note(decision.pod, why)
                continue
            if not await self._wait_for_turn(decision, confirmation, outcome):
                break
            # Nothing may wait between this last look and the request.
            if why := await self._doubt(decision, plan, confirmation, webhook) or plan.objection(decision):
                outcome.note(decision.pod, why)
                continue
            outcome.tried[decision.action] += 1
            if (succeeded := await self._try(decision, outcome)) is not False:
                plan.take(decision, is_certain=bool(succeeded))
            if outcome.tried.total() - outcome.done.total() >= _MOST_FAILURES:
                break
        await self._say_why(outcome)
        return outcome

    @staticmethod
    async def _doubt(
        decision: Decision, plan: Plan, confirmation: Confirmation, webhook: WebhookCheck
    ) -> Why | None:
        why = None if decision.action is Action.UNBOOST else await webhook.problem()
        return why or await confirmation.stale_pods(*plan.allowance.family(decision.pod))

    async def _wait_for_turn(self, decision: Decision, confirmation: Confirmation, outcome: Outcome) -> bool:
        """False if the work on this VPA must end. One that has changed is planned afresh in the next pass."""
        try:
            return (
                await confirmation.is_vpa_current()
                and await self._take_token(decision, outcome)
                and await confirmation.is_vpa_current()
            )
        except ApiError as error:
            log.warning("Cannot confirm the VPA %s: %s", "/".join(outcome.vpa.key), error)
            outcome.note(decision.pod, Why(Reason.StaleCache, f"cannot confirm the VPA: {error}"))
            return False

    async def _take_token(self, decision: Decision, outcome: Outcome) -> bool:
        rate = self._eviction_rate if decision.action is Action.EVICT else self._resize_rate
        interval = self._settings.updater_interval
        is_in_time = time.monotonic() < self._began + max(interval, _SHORTEST_PASS_SECONDS)
        if is_in_time and await rate.take(self._began + interval):
            return True
        outcome.tried[decision.action] += 1
        outcome.count_failure(decision.action, "RateLimiterWaitFailed")
        outcome.note(
            decision.pod, Why(Reason.RateLimited, "the rate limits leave no time for it in this pass")
        )
        return False

    async def _try(self, decision: Decision, outcome: Outcome) -> bool | None:
        """Whether it was done; None if the answer leaves that open."""
        pod, journal = decision.pod, self._planner.journal
        try:
            await self._actions.carry_out(outcome.vpa, decision)
        except ApiError as error:
            outcome.count_failure(decision.action, "Error")
            if decision.action is Action.EVICT and "disruption" in error.message.lower():
                message = f"a PodDisruptionBudget refused the eviction: {error.message}"
                outcome.note(pod, Why(Reason.DisruptionBudget, message))
                return False
            # A pod that has changed or gone is judged afresh in the next pass.
            if error.status != 409 and self._view.pods.objects.get(pod.key) is pod:
                log.warning("Cannot %s the pod %s: %s", decision.action.value, "/".join(pod.key), error)
                outcome.note(pod, Why(Reason.RequestFailed, f"cannot {decision.action.value} it: {error}"))
                if decision.action is not Action.EVICT and not error.is_transient:
                    journal.note_refused_resize(
                        pod, f"the API server refused its resize: {error}", time.time()
                    )
            return None if error.status == 0 or error.status >= 500 else False
        outcome.count_success(decision.action)
        if decision.action is not Action.EVICT:
            journal.note_resize(pod)
        return True

    async def _say_why(self, outcome: Outcome) -> None:
        for reason, (why, pod) in outcome.examples.items():
            # While an update is making progress, pods that wait their turn are no cause for a warning.
            if not (outcome.done and reason in (Reason.EvictionTolerance, Reason.RateLimited)):
                await self._actions.say_why(outcome.vpa, why, pod, outcome.held[reason])


def _is_updated(vpa: Vpa) -> bool:
    return vpa.spec.mode not in (UpdateMode.OFF, UpdateMode.INITIAL) or vpa.spec.has_boost
