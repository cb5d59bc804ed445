"""Fills the aggregates from Prometheus, in the background, and keeps trying where that fails."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from vpa_common.aggregation.buckets import to_amounts
from vpa_common.aggregation.feeds import window_peaks
from vpa_common.aggregation.store import MEMORY_PEAK_WEIGHT, AggregateKey, AggregateStore, Remainder
from vpa_common.api.meta import WorkloadId
from vpa_common.api.vpa import ABSENT, Vpa
from vpa_common.kube.cluster import Cluster
from vpa_common.runtime.loop import in_turns
from vpa_common.sizing.groups import POD_LABEL_SCOPES, scopes_from
from vpa_common.sizing.reasons import Reason, Why
from vpa_recommender.history.matching import belongs_to
from vpa_recommender.history.model import ContainerHistory, HistoryError, PodHistory
from vpa_recommender.history.settings import HistorySettings
from vpa_recommender.lifetimes import GroupState, Lifetimes

log = logging.getLogger(__name__)

_LONGEST_HOLD_SECONDS = 30
_LONGEST_RETRY_SECONDS = {Reason.HistoryUnavailable: 120, Reason.HistoryEmpty: 1800}
_USUAL_SAMPLE_SECONDS = 60


@dataclass
class _Attempts:
    """For one VPA whose history is not all loaded."""

    hold_until: float
    due: float = 0.0
    pause: float = 0.0
    why: Why | None = None


class Backfill:
    def __init__(
        self,
        settings: HistorySettings,
        cluster: Cluster,
        store: AggregateStore,
        lifetimes: Lifetimes,
        memory_interval: Callable[[WorkloadId, str], float],
        pass_interval: float,
        passing: asyncio.Lock,
    ) -> None:
        """The store is changed only while holding `passing`, so never in the middle of a pass."""
        from vpa_recommender.history.reader import PrometheusHistory  # Its libraries are large.

        self._reader, self._step = PrometheusHistory(settings), settings.step
        self._cluster, self._store, self._lifetimes = cluster, store, lifetimes
        self._memory_interval, self._pass_interval, self._passing = memory_interval, pass_interval, passing
        self._loaded: set[tuple[WorkloadId, str]] = (
            set()
        )  # With each scope key; the empty one is workload-wide.
        self._attempts: dict[str, _Attempts] = {}

    def why_not_loaded(self, vpa: Vpa) -> Why | None:
        attempts = self._attempts.get(vpa.metadata.uid)
        if attempts is None:
            return None
        return attempts.why or Why(Reason.HistoryUnavailable, "Prometheus has not answered yet")

    def should_hold(self, vpa: Vpa) -> bool:
        """A first recommendation waits a little for its history, or it would be made from one sample."""
        attempts = self._attempts.get(vpa.metadata.uid)
        return bool(attempts and attempts.why is None and time.monotonic() < attempts.hold_until)

    def note(self, vpas: Sequence[Vpa]) -> None:
        self._loaded = {each for each in self._loaded if each[0] in self._store.rows}
        hold_until = time.monotonic() + _LONGEST_HOLD_SECONDS
        self._attempts = {
            vpa.metadata.uid: self._attempts.get(vpa.metadata.uid) or _Attempts(hold_until)
            for vpa in vpas
            if self._missing_keys(vpa)
        }

    async def load_due(self) -> None:
        due: dict[str, list[Vpa]] = {}
        for vpa in self._cluster.vpas.objects.values():
            if (attempts := self._attempts.get(vpa.metadata.uid)) and attempts.due <= time.monotonic():
                due.setdefault(vpa.metadata.namespace, []).append(vpa)
        end = time.time()
        for namespace, vpas in due.items():
            try:
                pods = await self._read(namespace, end)
            except HistoryError as error:
                log.warning("Cannot read the history of namespace %s: %s", namespace, error)
                for vpa in vpas:
                    self._retry_later(vpa, Why(Reason.HistoryUnavailable, str(error)))
                continue
            async with self._passing:
                for vpa in vpas:
                    await self._fill(vpa, pods, end)

    async def _read(self, namespace: str, end: float) -> list[PodHistory]:
        """On a daemon thread, since a query can take minutes and must not hold up the exit."""
        result: Future[list[PodHistory]] = Future()

        def read() -> None:
            if result.set_running_or_notify_cancel():
                try:
                    result.set_result(self._reader.read(namespace, end))
                except Exception as error:
                    result.set_exception(error)

        threading.Thread(target=read, daemon=True).start()
        return await asyncio.wrap_future(result)

    def _missing_keys(self, vpa: Vpa) -> set[str]:
        return {key for key in ("", *vpa.spec.scope_keys) if (vpa.target, key) not in self._loaded}

    def _retry_later(self, vpa: Vpa, why: Why) -> None:
        if attempts := self._attempts.get(vpa.metadata.uid):
            attempts.pause = min(
                attempts.pause * 2 or self._pass_interval, _LONGEST_RETRY_SECONDS[why.reason]
            )
            attempts.due, attempts.why = time.monotonic() + attempts.pause, why

    async def _fill(self, vpa: Vpa, candidates: list[PodHistory], now: float) -> None:
        target, missing = vpa.target, self._missing_keys(vpa)
        workload = self._cluster.workload(target)
        selector = workload.selector() if workload else None
        selects = selector.matches if selector else lambda _: False
        pods = [
            pod async for pod in in_turns(candidates) if belongs_to(pod, target.kind, target.name, selects)
        ]
        if not pods:
            self._retry_later(
                vpa, Why(Reason.HistoryEmpty, f"Prometheus has no usage for the pods of {target}")
            )
            return
        # From its first live sample on, a series has what Prometheus has.
        live_since = {
            series: min(filter(None, self._store.first[list(rows.values())].tolist()), default=now)
            for series, rows in self._store.rows.get(target, {}).items()
        }
        async for pod in in_turns(pods):
            scopes = scopes_from(vpa.spec.scope_keys, lambda key, pod=pod: self._label(pod, key))  # type: ignore[misc]
            for position, scope in enumerate((None, *scopes)):
                for name, history in (
                    pod.containers.items() if (scope.key if scope else "") in missing else ()
                ):
                    key = AggregateKey(target, name, Remainder.REMAINDER, scope)
                    self._add(key, history, live_since.get((name, scope), now))
                    if scope:
                        latest = max([0.0, *history.cpu_times[-1:], *history.memory_times[-1:]])
                        self._lifetimes.remember(
                            target, scope, GroupState(float(now - latest), scopes[position:])
                        )
        self._loaded.update((target, key) for key in missing)
        self._attempts.pop(vpa.metadata.uid, None)
        log.info("Loaded the history of %d pods", len(pods), extra={"vpa": "/".join(vpa.key)})

    def _add(self, key: AggregateKey, history: ContainerHistory, until: float) -> None:
        row, stands_for = self._store.row(key), max(self._step / _USUAL_SAMPLE_SECONDS, 1)
        kept = history.cpu_times <= until
        times, amounts = history.cpu_times[kept], to_amounts(history.cpu_millicores[kept])
        # Coarse points hide bursts, so they narrow the workload's bounds no faster than upstream's do.
        # A group's warm-up is about time, and there they count in full.
        self._store.add_cpu(
            np.full(len(times), row), amounts, times, stands_for, stands_for if key.scope else 1
        )
        kept = history.memory_times <= until
        if kept.any():
            interval = self._memory_interval(key.workload, key.container)
            ends, peaks = window_peaks(
                history.memory_times[kept], to_amounts(history.memory_bytes[kept]), interval
            )
            self._store.memory.add(np.full(len(ends), row), peaks, MEMORY_PEAK_WEIGHT, ends)

    def _label(self, pod: PodHistory, key: str) -> str | None:
        if key in POD_LABEL_SCOPES:
            return pod.name if key == POD_LABEL_SCOPES[0] else pod.name.rpartition("-")[2]
        node = self._cluster.node(pod.node_name or "")
        live = node.labels.get(key, ABSENT) if node else None
        return pod.node_label(key) or live
