"""Usage from metrics.k8s.io: one list in each pass, since that API has neither pages nor watches."""

import logging
from collections.abc import AsyncIterator, Iterable, Iterator

from msgspec import Raw

from vpa_common.api.codec import Wire, decoder, parse_time
from vpa_common.kube.client import ApiError, Client
from vpa_common.kube.resources import POD_METRICS
from vpa_common.runtime.loop import in_turns
from vpa_recommender.sources.usage import PodUsage, cpu_usage, memory_usage

log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 500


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

    async def read(self) -> AsyncIterator[Iterable[PodUsage]]:
        try:
            rows = _decode_rows(await self._client.get(self._path)).items or []
        except ValueError as error:
            raise ApiError(0, f"unreadable answer: {error}") from None
        async for first in in_turns(range(0, len(rows), _ROWS_AT_ONCE)):
            yield _read_rows(rows[first : first + _ROWS_AT_ONCE])


def _read_rows(rows: list[Raw]) -> Iterator[PodUsage]:
    for data in rows:
        try:
            row = _decode_row(data)
            time = parse_time(row.timestamp)
        except ValueError as error:
            log.debug("Skipping a row of the metrics API: %s", error)
            continue
        containers = [
            (each.name, cpu_usage(each.usage.cpu), memory_usage(each.usage.memory))
            for each in row.containers or ()
        ]
        yield (row.metadata.namespace, row.metadata.name), time, containers
