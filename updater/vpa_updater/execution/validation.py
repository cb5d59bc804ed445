"""Reads again, just before acting, what a decision rests on. A silent watch looks healthy for a minute."""

import asyncio
import time
from collections.abc import Sequence

from msgspec import Raw

from vpa_common.api.meta import WorkloadId
from vpa_common.api.pod import Pod
from vpa_common.kube.client import METADATA_LIST, ApiError
from vpa_common.kube.lists import decode_page, metadata_of
from vpa_common.kube.resources import PODS, VPAS
from vpa_common.sizing.reasons import Reason, Why
from vpa_updater.state.context import VpaContext

_CATCH_UP_SECONDS = 2
_SHORTEST_TRUST_SECONDS = 2
_TRUST_PER_SECOND_OF_READING = 20  # So the pods of a large workload are listed less often.


class Validator:
    """For one VPA in one pass, which rate limits can stretch to a whole interval."""

    def __init__(self, context: VpaContext) -> None:
        self._context = context
        self._view = context.state.view
        self._vpa = context.vpa
        self._vpa_trusted_until = 0.0
        self._pods_trusted_until: dict[WorkloadId, float] = {}
        self._doubts: dict[WorkloadId, Why] = {}

    async def is_vpa_current(self, pod: Pod) -> bool:
        """Whether it still asks for what was planned. Once work has begun, a new status does not end it.

        Raises ApiError.
        """
        planned = self._vpa.metadata
        cached = self._view.vpas.objects.get(self._vpa.key)
        if cached is None or cached.spec != self._vpa.spec:
            return False
        # A pod that has no node serves nobody, so its rescue risks nothing.
        if not pod.node_name or time.monotonic() < self._vpa_trusted_until:
            return True
        stored = metadata_of(Raw(await self._view.client.get(VPAS.path(*planned.key), timeout=10)))
        if self._vpa_trusted_until:
            is_current = (stored.uid, stored.generation) == (planned.uid, planned.generation)
        else:
            is_current = stored.resource_version == planned.resource_version
        if is_current:
            self._vpa_trusted_until = time.monotonic() + _SHORTEST_TRUST_SECONDS
        return is_current

    async def stale_pods(self, pod: Pod) -> Why | None:
        """The budget counts a pod's siblings, and they may have gone down unseen."""
        if problem := self._view.staleness():
            return Why(Reason.StaleCache, problem)
        if not pod.node_name:
            return None
        owner, controllers = self._context.availability.groups_of(pod)[-1]
        began = time.monotonic()
        if owner not in self._doubts and began >= self._pods_trusted_until.get(owner, 0):
            if problem := await self._catch_up(owner, controllers):
                self._doubts[owner] = Why(Reason.StaleCache, problem)
            now = time.monotonic()
            trust = max(_SHORTEST_TRUST_SECONDS, (now - began) * _TRUST_PER_SECOND_OF_READING)
            self._pods_trusted_until[owner] = now + trust
        return self._doubts.get(owner)

    async def _catch_up(self, owner: WorkloadId, controllers: Sequence[WorkloadId]) -> str | None:
        """Waits until the cache is at least as new as a fresh list, or says why it is not."""
        view = self._view
        workload = view.workload(owner)
        query = {"labelSelector": str((workload.selector() if workload else None) or "")}
        try:
            page = decode_page(
                await view.client.get(PODS.path(owner.namespace), query, accept=METADATA_LIST, timeout=10)
            )
            listed = {each.uid: each.resource_version for each in map(metadata_of, page.items or ())}
        except (ApiError, ValueError) as error:
            return f"cannot confirm the pods of {owner}: {error}"

        def is_behind(pod: Pod) -> bool:
            if pod.uid in listed:
                return _is_older(pod.resource_version, listed[pod.uid])
            return not _is_older(page.metadata.resource_version, pod.resource_version)

        deadline = time.monotonic() + _CATCH_UP_SECONDS
        while behind := [
            pod for each in controllers for pod in view.governed_pods(self._vpa, each) if is_behind(pod)
        ]:
            if time.monotonic() > deadline:
                return f"the watch has not told of a change to pod {behind[0].name}"
            await asyncio.sleep(0.02)
        return None


def _is_older(version: str, other: str) -> bool:
    """The versions of pods are decimal numbers that only grow."""
    return (len(version), version) < (len(other), other)
