"""Runs the updater's own driver over a snapshot, with the flags of the updater that is installed."""

from collections.abc import Iterable
from typing import NamedTuple

from vpa_cli.installed import Installation, Service
from vpa_common.api.meta import Key
from vpa_common.api.pod import Pod
from vpa_common.api.vpa import UpdateMode, Vpa
from vpa_common.kube.client import ApiError
from vpa_common.runtime.settings import CommonSettings
from vpa_common.sizing.drift import DriftSettings
from vpa_common.sizing.reasons import Why
from vpa_common.sizing.sizer import SizingSettings
from vpa_updater.decisions import Decision
from vpa_updater.driver import Driver
from vpa_updater.execution.webhook_lease import lease_problem
from vpa_updater.explaining import explain
from vpa_updater.loop import SYSTEM_CLOCK
from vpa_updater.main import COMMAND_LINE as UPDATER
from vpa_updater.settings import UpdaterSettings
from vpa_updater.state.cluster import ClusterView
from vpa_updater.state.context import State, VpaContext


def switch_mode(vpa: Vpa, mode: UpdateMode) -> None:
    """Changes the snapshot's own copy, so that the mode also decides which VPA governs a pod."""
    vpa.spec = vpa.in_mode(mode).spec


class _Updater(NamedTuple):
    service: Service
    driver: Driver


class Updaters:
    """One driver for each updater that is installed, since they can be sharded by namespace.

    The VPAs that one driver is asked about share its room and its budgets, as in a real pass.
    """

    def __init__(self, view: ClusterView, installation: Installation) -> None:
        self.installation = installation
        self._view = view
        services = installation.services(UPDATER) or [installation.service(UPDATER)]
        self._updaters = [_Updater(each, Driver(_state(view, each))) for each in services]
        self._controllers = view.controllers_by_vpa()

    @staticmethod
    async def read(view: ClusterView) -> "Updaters":
        return Updaters(view, await Installation.read(view.client))

    def service_for(self, vpa: Vpa) -> Service:
        return self._updater_for(vpa.key).service

    def state_for(self, vpa: Vpa) -> State:
        return self._updater_for(vpa.key).driver.state

    async def check_webhook(self, *, is_what_if: bool) -> list[str]:
        """Reads the webhook's Lease, and returns notes on it.

        A what-if is often asked before the webhook is installed, and is answered as if it were running.
        """
        notes = []
        for service, driver in self._updaters:
            try:
                why: Why | None = await lease_problem(
                    self._view.client, service.settings[UpdaterSettings], service.home
                )
            except ApiError:
                notes.append("The webhook's Lease can't be read, and is taken to be fresh.")
                continue
            if why and is_what_if:
                notes.append(f"This supposes that the webhook runs. Today {why.message}.")
            else:
                driver.state.webhook_problem = why
        return list(dict.fromkeys(notes))

    def decide(self, vpa: Vpa, pods: Iterable[Pod], *, all_passes: bool = False) -> list[Decision]:
        """One decision for each pod."""
        driver = self._updater_for(vpa.key).driver
        return explain(
            driver,
            VpaContext(driver.state, vpa, self._controllers.get(vpa.key, [])),
            pods,
            all_passes=all_passes,
        )

    def _updater_for(self, vpa: Key) -> _Updater:
        return next((each for each in self._updaters if each.service.serves(vpa[0])), self._updaters[0])


def _state(view: ClusterView, updater: Service) -> State:
    given = updater.settings
    gates = given[CommonSettings].feature_gates
    return State(
        view, SYSTEM_CLOCK, given[UpdaterSettings], given[DriftSettings], given[SizingSettings], gates
    )
