"""The updater's two loops: the main pass over every VPA, and a quicker one for emergencies."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Iterable, Sequence

from prometheus_client import REGISTRY

from vpa_common.api.meta import Key, WorkloadId
from vpa_common.api.vpa import UpdateMode, Vpa
from vpa_common.kube.lists import decode_metadata_only
from vpa_common.kube.resources import WEBHOOK_CONFIGURATIONS
from vpa_common.runtime.loop import in_turns
from vpa_updater.decisions import Decision
from vpa_updater.driver import Driver
from vpa_updater.execution.executor import Executor
from vpa_updater.execution.orphans import OrphanedRecords
from vpa_updater.metrics import LastPass, Outcome, RecordCounts, forget_vpa, timed
from vpa_updater.savings import Savings
from vpa_updater.state.context import Clock, State, VpaContext

log = logging.getLogger(__name__)

SYSTEM_CLOCK = Clock(time.time, time.monotonic)


class Updater:
    def __init__(self, state: State) -> None:
        self._state = state
        self._view = state.view
        self._driver = Driver(state)
        self._executor = Executor(self._driver)
        self._orphans = OrphanedRecords(state.view)
        self._trouble = asyncio.Event()
        self._view.changes.on_trouble = self._trouble.set
        self._last_pass = LastPass()
        RecordCounts(state.records)
        self._savings = Savings(state.view)
        REGISTRY.register(self._savings)
        self._view.vpas.listeners.append(lambda old, new: forget_vpa(old) if old and not new else None)
        self._view.watch(
            WEBHOOK_CONFIGURATIONS,
            decode_metadata_only,
            everywhere=True,
            field_selector="metadata.name=vpa-webhook-config",
            needed_for="resuming evictions as soon as the webhook is repaired",
        ).listeners.append(lambda *_: state.replacements.try_again())

    async def one_pass(self) -> None:
        """The steps have the names that upstream's metrics give them."""
        with timed("total"):
            with timed("AdmissionInit"):
                await self._executor.webhook_lease.read()
            with timed("ListPods"):
                self._driver.begin_pass()
                self._executor.begin_pass()
            with timed("ListVPAs"):
                work = list(self._state.controllers.items())
            with timed("FilterPods"):
                # So that a pass which runs out of time does not always skip the same VPAs.
                random.shuffle(work)
            with timed("EvictPods"):
                outcomes = await self._update(work, self._driver.decisions)
            await self._savings.follow(self._state.controllers)
            await self._orphans.sweep(self._state.clock.now())
        self._last_pass.emergencies = []
        self._last_pass.outcomes = [
            each for each in outcomes if each.held or each.conditions or (each.pods and _is_updated(each.vpa))
        ]

    async def handle_emergencies(self) -> None:
        """Apart from the main pass, since a replica that is down can't wait a whole interval."""
        while True:
            await self._trouble.wait()
            await asyncio.sleep(self._state.settings.emergency_seconds)
            self._trouble.clear()
            work = self._view.troubled_controllers_by_vpa()
            self._last_pass.emergencies = await self._update(list(work.items()), self._driver.emergencies)

    async def _update(
        self,
        work: Sequence[tuple[Key, list[WorkloadId]]],
        decide: Callable[[VpaContext], Iterable[Decision]],
    ) -> list[Outcome]:
        outcomes = []
        async for key, controllers in in_turns(work):
            if vpa := self._view.vpas.objects.get(key):
                try:
                    context = VpaContext(self._state, vpa, controllers)
                    outcomes.append(await self._executor.run(context, decide))
                except Exception:
                    log.exception("Cannot update the pods of a VPA", extra={"vpa": "/".join(key)})
        return outcomes


def _is_updated(vpa: Vpa) -> bool:
    return vpa.spec.mode not in (UpdateMode.OFF, UpdateMode.INITIAL) or vpa.spec.has_boost
