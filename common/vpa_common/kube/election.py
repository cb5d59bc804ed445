"""Leader election by Lease. It trusts only this process's monotonic clock, never the times in the Lease."""

import asyncio
import logging
import math
import socket
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from vpa_common.api.options import boolean, flag, one_of, positive_duration
from vpa_common.kube.client import ApiError, Client
from vpa_common.kube.leases import read_lease, write_lease

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ElectionSettings:
    """Leader election"""

    leader_elect: bool = flag(
        "false", "Act only while holding a Lease, so that replicas can stand by.", boolean
    )
    leader_elect_lease_duration: float = flag("15s", "The longest wait for a dead leader.", positive_duration)
    leader_elect_renew_deadline: float = flag(
        "10s", "A leader that could not renew for this long exits.", positive_duration
    )
    leader_elect_retry_period: float = flag("2s", "Time between renewals.", positive_duration)
    leader_elect_resource_lock: str = flag("leases", "The kind of lock.", one_of("leases"))
    leader_elect_resource_name: str = flag("", "The name of the Lease.")
    leader_elect_resource_namespace: str = flag("kube-system", "The namespace of the Lease.")

    def __post_init__(self) -> None:
        if (
            not self.leader_elect_retry_period
            < self.leader_elect_renew_deadline
            < self.leader_elect_lease_duration
        ):
            raise ValueError(
                "--leader-elect-retry-period, -renew-deadline and -lease-duration must rise in that order"
            )


class LeadershipLostError(Exception):
    pass


class Elector:
    def __init__(self, client: Client, settings: ElectionSettings) -> None:
        self._client, self._settings = client, settings
        self._lease = settings.leader_elect_resource_namespace, settings.leader_elect_resource_name
        self._identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        self._leads_until = 0.0

    def is_leader(self) -> bool:
        return time.monotonic() < self._leads_until

    async def acquire(self) -> None:
        seen, free_at = None, 0.0
        log.info("Waiting for the Lease %s", "/".join(self._lease))
        while not self.is_leader():
            pause = self._settings.leader_elect_retry_period / 2
            try:
                lease = await read_lease(self._client, *self._lease)
                if lease and lease["spec"] != seen:
                    seen = dict(lease["spec"])
                    free_at = time.monotonic() + self._wait_for_holder(seen)
                # A deleted Lease frees nothing: its holder works on until its next renewal fails.
                if time.monotonic() >= free_at:
                    await self._claim(lease)
                    break
                pause = min(pause, free_at - time.monotonic())
            except ApiError as error:
                log.log(logging.DEBUG if error.status == 409 else logging.WARNING, "No Lease yet: %s", error)
            await asyncio.sleep(pause)
        log.info("Leading as %s", self._identity)

    async def hold(self) -> None:
        """Renews for as long as it can, then raises LeadershipLostError."""
        while (left := self._leads_until - time.monotonic()) > 0:
            try:
                async with asyncio.timeout(left):
                    await asyncio.sleep(self._settings.leader_elect_retry_period)
                    lease = await read_lease(self._client, *self._lease)
                    if lease and lease["spec"].get("holderIdentity") != self._identity:
                        break
                    await self._claim(lease)
            except (ApiError, TimeoutError) as error:
                log.warning("Cannot renew the Lease: %s", str(error) or "no answer in time")
        self._leads_until = 0.0
        raise LeadershipLostError(f"lost the Lease {'/'.join(self._lease)}")

    async def release(self) -> None:
        """Lets a standby take over at once."""
        self._leads_until = 0.0
        with suppress(ApiError):
            lease = await read_lease(self._client, *self._lease, timeout=2)
            if lease and lease["spec"].get("holderIdentity") == self._identity:
                await write_lease(self._client, *self._lease, lease, "", 1, timeout=2)

    async def _claim(self, lease: dict[str, Any] | None) -> None:
        sent_at = time.monotonic()
        seconds = math.ceil(self._settings.leader_elect_lease_duration)
        await write_lease(self._client, *self._lease, lease, self._identity, seconds)
        self._leads_until = sent_at + self._settings.leader_elect_renew_deadline

    def _wait_for_holder(self, spec: dict[str, Any]) -> float:
        """We see renewals late, so wait a little under the duration, but past the holder's deadline."""
        if spec.get("holderIdentity") in (None, "", self._identity):
            return 0.0
        ours = self._settings.leader_elect_lease_duration
        wait = max(
            ours - self._settings.leader_elect_retry_period,
            (ours + self._settings.leader_elect_renew_deadline) / 2,
        )
        theirs = spec.get("leaseDurationSeconds") or ours
        return float(wait if theirs <= math.ceil(ours) else theirs)
