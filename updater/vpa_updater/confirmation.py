"""A silent watch looks healthy for up to a minute, so what a plan rests on is read again before acting."""

import asyncio
import time

from vpa_common.api.codec import Wire, decoder
from vpa_common.api.meta import Metadata, WorkloadId
from vpa_common.api.vpa import Vpa
from vpa_common.kube.client import METADATA_LIST, ApiError
from vpa_common.kube.resources import PODS
from vpa_common.sizing.reasons import Reason, Why
from vpa_updater.view import View

_CATCH_UP_SECONDS = 2


class _Listed(Wire):
    metadata: Metadata


class _List(Wire):
    items: list[_Listed] | None = None


_decode_list = decoder(_List)


async def stale_pods(view: View, vpa: Vpa, controller: WorkloadId) -> Why | None:
    """The budget counts a pod's siblings, and they may have gone down unseen."""
    cached, workload = list(view.governed_pods(vpa, controller)), view.workload(controller)
    query = {"labelSelector": str((workload.selector() if workload else None) or "")}
    try:
        answer = await view.client.get(PODS.path(controller.namespace), query, accept=METADATA_LIST)
        versions = {each.metadata.resource_version for each in _decode_list(answer).items or ()}
    except (ApiError, ValueError) as error:
        return Why(Reason.StaleCache, f"cannot confirm the pods of {controller}: {error}")
    changed = [pod for pod in cached if pod.resource_version not in versions]
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    while changed := [pod for pod in changed if view.pods.objects.get(pod.key) is pod]:
        if time.monotonic() > deadline:
            return Why(Reason.StaleCache, f"the watch has not told of a change to pod {changed[0].name}")
        await asyncio.sleep(0.02)
    return None
