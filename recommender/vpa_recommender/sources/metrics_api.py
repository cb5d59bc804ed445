"""Usage from metrics.k8s.io: one list in each pass, since that API has neither pages nor watches."""

import logging
from collections.abc import AsyncIterator

from msgspec import Raw

from vpa_common.api.codec import Wire, decoder, parse_time
from vpa_common.api.quantity import CPU, MEMORY
from vpa_common.kube.client import ApiError, Client
from vpa_common.kube.resources import POD_METRICS
from vpa_common.runtime.loop import in_turns
from vpa_recommender.sources.usage import PodUsage, usage_amount

log = logging.getLogger(__name__)


class _Usage(Wire):
    cpu: str | float | None = None
    memory: str | float | None = None


class _Container(Wire):
    name: str
    usage: _Usage


class _Name(Wire):
    namespace: str
    name: str


class _Row(Wire):
    metadata: _Name
    timestamp: str
    containers: list[_Container] | None = None


class _Rows(Wire):
    items: list[Raw] | None = None


_decode_rows, _decode_row = decoder(_Rows), decoder(_Row)


class MetricsApi:
    def __init__(self, client: Client, namespace: str) -> None:
        self._client, self._path = client, POD_METRICS.path(namespace)

    async def read(self) -> AsyncIterator[PodUsage]:
        try:
            rows = _decode_rows(await self._client.get(self._path)).items or []
        except ValueError as error:
            raise ApiError(0, f"unreadable answer: {error}") from None
        async for data in in_turns(rows):
            try:
                row = _decode_row(data)
                time = parse_time(row.timestamp)
            except ValueError as error:
                log.debug("Skipping a row of the metrics API: %s", error)
                continue
            containers = [
                (each.name, usage_amount(CPU, each.usage.cpu), usage_amount(MEMORY, each.usage.memory))
                for each in row.containers or ()
            ]
            yield (row.metadata.namespace, row.metadata.name), time, containers
