"""Reads the custom controllers that VPAs target through their /scale subresource, in the background."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable

from vpa_common.api.codec import Wire, decoder
from vpa_common.api.meta import WorkloadId
from vpa_common.api.workload import Workload, decode_workload
from vpa_common.kube.client import ApiError, Client
from vpa_common.kube.resources import Resource

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 300
_RETRY_SECONDS = 30
_TIMEOUT_SECONDS = 5


class _Version(Wire):
    group_version: str


class _Served(Wire):
    name: str
    kind: str


class _Discovery(Wire):
    versions: list[_Version] = []
    resources: list[_Served] = []


_decode_discovery = decoder(_Discovery)


class Scales:
    def __init__(self, client: Client, targets: Callable[[], Iterable[WorkloadId]]) -> None:
        self.found: dict[WorkloadId, Workload] = {}
        self.problems: dict[WorkloadId, str] = {}
        self.listeners: list[Callable[[WorkloadId], None]] = []
        self.targets_changed = asyncio.Event()
        self._client, self._targets = client, targets
        self._due: dict[WorkloadId, float] = {}

    async def run(self) -> None:
        while True:
            self.targets_changed.clear()
            await self.refresh()
            try:
                await asyncio.wait_for(self.targets_changed.wait(), _RETRY_SECONDS)
            except TimeoutError:
                continue

    async def refresh(self) -> None:
        wanted = set(self._targets())
        for gone in self._due.keys() - wanted:
            for known in (self._due, self.found, self.problems):
                known.pop(gone, None)
        resources: dict[tuple[str, str], Resource] = {}
        for target in wanted:
            if self._due.get(target, 0) <= time.monotonic():
                await self._read(target, resources)

    async def _read(self, target: WorkloadId, resources: dict[tuple[str, str], Resource]) -> None:
        before = self.found.get(target), target in self._due
        try:
            if (target.group, target.kind) not in resources:
                resources[target.group, target.kind] = await self._discover(target)
            path = resources[target.group, target.kind].path(target.namespace, target.name, "scale")
            self.found[target] = decode_workload(await self._client.get(path, timeout=_TIMEOUT_SECONDS))
            self.problems.pop(target, None)
            self._due[target] = time.monotonic() + _REFRESH_SECONDS
        except (ApiError, ValueError) as error:
            # The last selector stays in force, so a passing failure does not widen the match.
            if self.problems.get(target) != str(error):
                log.warning("Cannot read the scale of %s in %s: %s", target, target.namespace, error)
            self.problems[target] = str(error)
            self._due[target] = time.monotonic() + _RETRY_SECONDS
        if before != (self.found.get(target), True):
            for listener in self.listeners:
                listener(target)

    async def _discover(self, target: WorkloadId) -> Resource:
        if not target.group.replace(".", "").replace("-", "").isalnum():
            raise ValueError(f"{target.kind} is not a built-in workload kind, and apiVersion names no group")
        group = _decode_discovery(await self._client.get(f"/apis/{target.group}", timeout=_TIMEOUT_SECONDS))
        for version in group.versions:
            listing = await self._client.get(f"/apis/{version.group_version}", timeout=_TIMEOUT_SECONDS)
            for served in _decode_discovery(listing).resources:
                if served.kind.lower() == target.kind.lower() and "/" not in served.name:
                    if served.kind != target.kind:
                        raise ValueError(f"the kind is spelled {served.kind}")
                    return Resource(version.group_version, served.name, served.kind)
        raise ValueError(f"the group {target.group} has no kind {target.kind}")
