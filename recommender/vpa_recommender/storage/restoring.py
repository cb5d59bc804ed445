"""Loads a VPA's checkpoints into the store, each once."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vpa_common.aggregation.buckets import LARGEST_AMOUNT
from vpa_common.aggregation.checkpoints import decode_usage, unpack_peaks, unpack_strategy_state
from vpa_common.aggregation.store import CPU_SAMPLE_WEIGHT, MEMORY_PEAK_WEIGHT, AggregateKey, Restored, Usage
from vpa_common.aggregation.streams import SampleStreams
from vpa_common.aggregation.table import places_in
from vpa_common.api.checkpoint import (
    GROUP_FORMAT,
    HISTORY_ANNOTATION,
    OPEN_PEAKS_ANNOTATION,
    STRATEGY_ANNOTATION,
    CachedCheckpoint,
    CheckpointStatus,
    decode_group_checkpoint,
    decode_workload_checkpoint,
)
from vpa_common.api.codec import parse_time
from vpa_common.api.meta import Key, WorkloadId
from vpa_common.api.vpa import Vpa
from vpa_common.runtime.loop import in_turns
from vpa_common.sizing.groups import Scope
from vpa_recommender.storage.index import CheckpointIndex, owner_of
from vpa_recommender.tracking.plausibility import PastUsageCheck
from vpa_recommender.tracking.retention import GroupState, Retention
from vpa_recommender.tracking.sampling import CLOCK_SKEW_SECONDS

log = logging.getLogger(__name__)

_FURTHEST_AHEAD_SECONDS = 86400
# Upstream once weighed a CPU sample by its request, and a checkpoint with only memory counts no samples.
_HEAVIEST_SAMPLE = 1000
_LEAST_SAMPLES = 100


class Saved(NamedTuple):
    container: str
    scope: Scope | None
    usage: Usage
    open_peaks: str
    saved_at: float
    group: GroupState | None = None
    strategy_state: str = ""
    current_peak: int = 0  # Upstream keeps it out of the histogram.


def read_workload_checkpoint(checkpoint: CachedCheckpoint, interval: float = 0) -> Iterator[Saved]:
    """Raises ValueError."""
    status = decode_workload_checkpoint(checkpoint.data).status
    if status == CheckpointStatus():
        return  # A restore from a backup dropped the status, so there is nothing to load or to protect.
    peaks = checkpoint.metadata.annotations.get(OPEN_PEAKS_ANNOTATION, "")
    usage = decode_usage(status, interval, checkpoint.metadata.annotations.get(HISTORY_ANNOTATION, ""))
    state = checkpoint.metadata.annotations.get(STRATEGY_ANNOTATION, "")
    current = status.current_memory_peak
    peak = max(each.value if each else 0 for each in (current.peak, current.oom_peak)) if current else 0
    saved_at = parse_time(status.last_update_time)
    yield Saved(checkpoint.container, None, usage, peaks, saved_at, None, state, min(peak, LARGEST_AMOUNT))


def read_group_checkpoint(checkpoint: CachedCheckpoint, interval: float = 0) -> Iterator[Saved]:
    """Raises ValueError."""
    stored = decode_group_checkpoint(checkpoint.data)
    if stored.version != GROUP_FORMAT:
        raise ValueError(f"its version is {stored.version}, not {GROUP_FORMAT}")
    for each in stored.workload:
        yield Saved(
            each.name, None, decode_usage(each.history, interval), "", parse_time(stored.last_update_time)
        )
    for group in stored.groups:
        scope = Scope(group.scope, group.scope_value)
        state = GroupState(group.idle_seconds, tuple(Scope(*pair) for pair in group.fallbacks.items()))
        for each in group.containers:
            yield Saved(
                each.name,
                scope,
                decode_usage(each.history, interval),
                each.open_peaks,
                parse_time(stored.last_update_time),
                state,
                each.strategy_state,
            )


def newest_first(copies: Sequence[Saved]) -> list[Saved]:
    """By their samples. A workload's second copy is written a moment later, but lacks the open peaks."""
    return sorted(copies, key=lambda each: (-each.usage.last[0], not each.open_peaks, -each.saved_at))


class Restorer:
    def __init__(
        self,
        index: CheckpointIndex,
        streams: SampleStreams,
        retention: Retention,
        interval: float,
        memory_interval: Callable[[WorkloadId, str], float],
    ) -> None:
        self._memory_interval = memory_interval
        self._interval = interval
        # A VPA that is deleted and made again stays in here, or its checkpoint would count on top of itself.
        self.restored: set[tuple[Key, WorkloadId]] = set()
        self._index = index
        self._streams = streams
        self._store = streams.store
        self._retention = retention
        self._saved_at: dict[Key, float] = {}
        self.served_elsewhere: set[Key] = set()

    def saved_at(self, vpa: Key) -> float:
        """When the restored checkpoint was written; zero if there was none."""
        return self._saved_at.get(vpa, 0.0)

    async def restore(self, vpa: Vpa, now: float, check: PastUsageCheck) -> None:
        """Call after the VPA's pods are tracked and before their samples.

        A checkpoint can also turn up later, from a backup or with a permission that came late.
        """
        is_first = (vpa.key, vpa.target) not in self.restored
        source = vpa.key
        if is_first and not self._index.workload_checkpoints(vpa.key):
            if predecessor := self._index.predecessor(vpa):
                self._index.inherited_from[vpa.key] = predecessor[1]
            if predecessor and (predecessor, vpa.target) in self.restored:
                await self._copy(predecessor, vpa)
            elif predecessor:
                source = predecessor
        checkpoints = [
            each
            for owner in {source, vpa.key}
            for each in self._index.all_checkpoints(owner)
            if is_first or not self._index.is_known(each)
        ]
        checkpoints += self._index.take_collected(vpa.key)
        if checkpoints or is_first:
            await self._load(vpa, checkpoints, now, check)

    async def _copy(self, predecessor: Key, vpa: Vpa) -> None:
        """Both VPAs read the live rows already, and the predecessor's checkpoints would repeat those."""
        store = self._store
        async for by_labels in in_turns(list(store.rows.get(vpa.target, {}).values())):
            if (row := by_labels.get(Restored(predecessor[1]))) is not None:
                copy = store.row(store.keys[row]._replace(labels=Restored(vpa.metadata.name)))
                store.put(copy, store.usage([[row]]))
                store.restored_history[copy] = store.restored_history[row]
        if predecessor in self._saved_at:
            self._saved_at[vpa.key] = self._saved_at[predecessor]

    async def _load(
        self, vpa: Vpa, checkpoints: list[CachedCheckpoint], now: float, check: PastUsageCheck
    ) -> None:
        """Of two copies of a series the newer counts. One from before a restore counts as well."""
        target = vpa.target
        copies: dict[AggregateKey, list[Saved]] = {}
        # In a tie, a workload's checkpoint beats its second copy.
        async for checkpoint in in_turns(sorted(checkpoints, key=lambda each: each.has_groups)):
            for key, saved in self._read(vpa, checkpoint, now):
                copies.setdefault(key, []).append(saved)
        loaded: list[tuple[float, int, str]] = []
        async for key, found in in_turns(list(copies.items())):
            for saved in newest_first(found):
                if (row := self._store.find(key)) is None:
                    loaded.append((saved.saved_at, self._put(vpa, key, saved, now), saved.open_peaks))
                elif 0 < saved.usage.last[0] < self._store.first[row]:
                    self._add_earlier(row, saved.usage)
                    loaded.append((0, row, ""))
        # We measured these pods while another recommender served them, so its checkpoint repeats our samples.
        is_handed_over = vpa.key in self.served_elsewhere
        if is_handed_over and not any(each == target for _, each in self.restored):
            for _, row, _ in loaded:
                self._retention.drop_repeats_of(row)
        most_memory = await self._drop_impossible([row for _, row, _ in loaded], check)
        self._resume(loaded, most_memory, now)
        self.restored.add((vpa.key, vpa.target))
        self.served_elsewhere.discard(vpa.key)

    def _read(self, vpa: Vpa, checkpoint: CachedCheckpoint, now: float) -> list[tuple[AggregateKey, Saved]]:
        read = read_group_checkpoint if checkpoint.has_groups else read_workload_checkpoint
        self._index.mark_known(owner_of(checkpoint), checkpoint.metadata.name)
        target, labels = vpa.target, Restored(vpa.metadata.name)
        try:
            found = [
                (AggregateKey(target, each.container, labels, each.scope), each)
                for each in read(checkpoint, self._interval)
            ]
            for key, saved in found:
                self._check_it_fades(key, saved, now)
        except (ValueError, OverflowError) as error:
            log.warning("Cannot load the checkpoint %s: %s", "/".join(checkpoint.key), error)
            self._index.mark_unreadable(checkpoint, str(error))
            return []
        return found

    def _check_it_fades(self, key: AggregateKey, saved: Saved, now: float) -> None:
        """Raises ValueError for history beside which new samples would have no weight."""
        usage = saved.usage
        if max(usage.last[0], saved.saved_at) > now + _FURTHEST_AHEAD_SECONDS:
            raise ValueError("it is dated in the future")
        for columns, histogram, sample_weight, latest in (
            (self._store.cpu, usage.cpu, CPU_SAMPLE_WEIGHT, now + CLOCK_SKEW_SECONDS),
            (self._store.memory, usage.memory, MEMORY_PEAK_WEIGHT, self._latest_window_end(key, now)),
        ):
            growth = columns.weight_at(np.array([latest]), histogram.references)[0]
            # A reference time is rounded to the half-life, so it can be ahead by less than one.
            if growth < 0.5:
                raise ValueError("its referenceTimestamp is in the future")
            most = _HEAVIEST_SAMPLE * sample_weight * max(usage.samples[0], _LEAST_SAMPLES)
            if histogram.totals[0] > most * growth:
                raise ValueError("its totalWeight is far more than its samples can weigh")

    def _latest_window_end(self, key: AggregateKey, now: float) -> float:
        """A memory peak is dated at the end of its window."""
        return now + CLOCK_SKEW_SECONDS + self._memory_interval(key.workload, key.container)

    def _add_earlier(self, row: int, usage: Usage) -> None:
        store = self._store
        earlier = store.row(store.keys[row]._replace(labels=Restored("")))
        store.put(earlier, usage)
        store.put(row, store.usage([[row, earlier]]))
        store.restored_history[row] += usage.history[0]
        store.drop(earlier)

    def forget(self, vpa: Key, target: WorkloadId) -> None:
        self.restored.discard((vpa, target))
        self._saved_at.pop(vpa, None)
        self._index.forget(vpa)
        self._retention.drop_restored(target, vpa[1])

    def _put(self, vpa: Vpa, key: AggregateKey, saved: Saved, now: float) -> int:
        row = self._store.row(key)
        self._store.put(row, saved.usage)
        self._store.restored_history[row] = saved.usage.history[0]
        if saved.current_peak > 0:
            peak, at = np.array([saved.current_peak], np.float64), np.array([saved.saved_at or now])
            self._store.memory.add(np.array([row]), peak, MEMORY_PEAK_WEIGHT, at)
        if saved.strategy_state and (state := unpack_strategy_state(saved.strategy_state, saved.saved_at)):
            self._store.strategy_state[self._store.series_of([[row]])] = state
        if saved.scope and saved.group:
            self._retention.remember(key.workload, saved.scope, saved.group)
        else:
            self._saved_at[vpa.key] = min(saved.saved_at, self._saved_at.get(vpa.key, now))
        return row

    async def _drop_impossible(self, rows: list[int], check: PastUsageCheck) -> dict[int, float]:
        """Returns the most memory that is believed, for each row that had more."""
        store = self._store
        most_memory = {}
        async for row in in_turns(rows):
            key = store.keys[row]
            for columns, most_of in ((store.cpu, check.most_cpu), (store.memory, check.most_memory)):
                amounts = columns.buckets.ends[columns.weights.row(row) > 0]
                if (most := most_of(key, amounts)) < math.inf and most < amounts[-1]:
                    log.warning("Leaving impossible usage out of the history of %s", key.workload)
                    columns.drop_above(row, most)
                    if columns is store.memory:
                        most_memory[row] = most
        return most_memory

    def _resume(
        self, restored: Sequence[tuple[float, int, str]], most_memory: dict[int, float], now: float
    ) -> None:
        """Makes live pods skip the samples that a checkpoint holds, and carry on its open memory peaks."""
        if not restored:
            return
        store = self._store
        rows = np.array([row for _, row, _ in restored])
        keys = [store.keys[row] for _, row, _ in restored]
        siblings = [list(store.rows[key.workload][key.container, key.scope].values()) for key in keys]
        streams, series = self._streams.of_sets(siblings)
        # The stored time is cut to whole seconds.
        last_samples = np.minimum(store.last[rows] + 0.9999, now + CLOCK_SKEW_SECONDS)
        self._streams.skip_until(streams, last_samples[series])
        peaks, counts = unpack_peaks([(packed, saved_at) for saved_at, _, packed in restored])
        series_of_peaks = np.repeat(np.arange(len(rows)), counts)
        most = np.array([most_memory.get(row, math.inf) for _, row, _ in restored])
        latest_ends = np.array([self._latest_window_end(key, now) for key in keys])
        believed = np.flatnonzero(
            (peaks[:, 3] <= most[series_of_peaks]) & (peaks[:, 1] <= latest_ends[series_of_peaks])
        )
        # A pod's hash has 32 bits, which leaves room for the series beside it.
        places = places_in(
            (series_of_peaks << 32 | peaks[:, 0].astype(np.int64))[believed],
            series << 32 | self._streams.pods_of(streams),
        )
        has_peak = places >= 0
        self._streams.resume(streams[has_peak], rows[series[has_peak]], peaks[believed[places[has_peak]]])
