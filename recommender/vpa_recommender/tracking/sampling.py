"""Joins a source's usage to the tracked pods, and adds it to their aggregates in batches.

Each pod keeps what the join needs as packed records, one for each of its streams. So a pass runs one
dictionary look-up for each pod, and the rest in arrays.
"""

import struct
import time
from collections.abc import AsyncIterable

import numpy as np

from vpa_common.aggregation.buckets import Floats, Ints
from vpa_common.aggregation.streams import SampleStreams
from vpa_common.aggregation.table import places_in
from vpa_common.api.quantity import CPU, MEMORY
from vpa_recommender.metrics import IMPOSSIBLE_SAMPLES
from vpa_recommender.sources.usage import NO_SAMPLE, UsageBatch
from vpa_recommender.tracking.quality import Quality
from vpa_recommender.tracking.tracker import Tracked, Tracker

_BATCH = 20_000
# A sample from further ahead would outweigh all others, and block those that follow it.
CLOCK_SKEW_SECONDS = 60
_SLOWEST_SOURCE_SECONDS = 90  # However often we ask, a source may have new samples only once a minute.

# The stream, the hash of its container's name, when that container started, and its two ceilings.
_RECORD = np.dtype(
    [("stream", "i4"), ("container", "i8"), ("started", "f8"), ("most_cpu", "f8"), ("most_memory", "f8")]
)
_pack_record = struct.Struct("=iqddd").pack


class Sampler:
    def __init__(self, tracker: Tracker, streams: SampleStreams, quality: Quality, interval: float) -> None:
        self._tracker = tracker
        self._streams = streams
        self._quality = quality
        self._longest_gap = max(2 * interval, _SLOWEST_SOURCE_SECONDS)

    async def take_samples(self, batches: AsyncIterable[UsageBatch]) -> None:
        """Raises ApiError, after adding what came before the failure."""
        batch: list[Floats] = []  # Each has a line for a sample: its stream, time, CPU and memory.
        size = 0
        try:
            async for usage in batches:
                batch.append(self._join(usage, time.time()))
                size += len(batch[-1])
                if size >= _BATCH:
                    self._add(batch)
                    size = 0
        finally:
            self._add(batch)

    def _join(self, usage: UsageBatch, now: float) -> Floats:
        pods = list(map(self._tracker.tracked.get, usage.pods))
        packed = [b"" if known is None else known.packed or self._pack(known) for known in pods]
        records = np.frombuffer(b"".join(packed), _RECORD)
        owners = np.repeat(np.arange(len(pods)), np.fromiter(map(len, packed), np.int64) // _RECORD.itemsize)
        places = _containers_in(usage, owners, records["container"])
        times = np.where(usage.times > now + CLOCK_SKEW_SECONDS, now, usage.times)[owners]
        # Rows have no UID, so one from before a container started may be an earlier pod's.
        # Both times are by the node's clock.
        is_sampled = (places >= 0) & (usage.times[owners] >= records["started"])
        places = places[is_sampled]
        cpu = usage.cpu[places]
        # A container that runs has a working set, so a zero there is a source's word for no data.
        memory = np.where(usage.memory == 0, NO_SAMPLE, usage.memory)[places]
        samples = np.column_stack((records["stream"][is_sampled], times[is_sampled], cpu, memory))
        is_doubted = (cpu > records["most_cpu"][is_sampled]) | (memory > records["most_memory"][is_sampled])
        doubted = np.flatnonzero(is_doubted)
        owners = owners[is_sampled]
        # A container's streams are side by side, and are judged together.
        for line in doubted[np.unique(places[doubted], return_index=True)[1]].tolist():
            known = pods[owners[line]]
            assert known
            possible = self._possible_part(known, usage.containers[places[line]], *samples[line, 2:])
            samples[line : line + len(possible), 2:] = possible
        return samples

    def _pack(self, known: Tracked) -> bytes:
        pod = known.pod
        ceilings = self._tracker.ceilings(known)
        starts = pod.container_starts or [0.0] * len(pod.spec.containers)
        records = []
        for container, started in zip(pod.spec.containers, starts, strict=True):
            name = container.name
            most = ceilings[name]
            facts = hash(name), max(started, pod.start_time), most.cpu, most.memory_by_limit
            if streams := known.streams(name):
                records += [_pack_record(stream, *facts) for stream in streams]
                self._streams.place(streams[0], pod.node_name)
        known.packed = b"".join(records)
        return known.packed

    def _possible_part(
        self, known: Tracked, name: str, cpu: float, memory: float
    ) -> list[tuple[float, float]]:
        """What may be believed of a sample that is above a ceiling: CPU and memory, for each stream."""
        ceilings = self._tracker.ceilings(known)[name]
        known.packed = b""  # The node may have grown.
        if cpu > ceilings.cpu:
            IMPOSSIBLE_SAMPLES.labels(CPU).inc()
            cpu = NO_SAMPLE
        possible = []
        was_dropped = False
        for stream in known.streams(name):
            is_false = memory > ceilings.memory or (
                memory > ceilings.memory_by_limit and self._has_kept_to(stream, ceilings.memory_by_limit)
            )
            was_dropped |= is_false
            possible.append((cpu, NO_SAMPLE if is_false else memory))
        if was_dropped:
            IMPOSSIBLE_SAMPLES.labels(MEMORY).inc()
        return possible

    def _has_kept_to(self, stream: int, ceiling: float) -> bool:
        """A limit proves nothing if the container was above it from the start: it may not be enforced."""
        if peak := self._streams.usage_peak(stream):
            return peak <= ceiling
        return self._streams.store.has_history(int(self._streams.row[stream]))

    def _add(self, batch: list[Floats]) -> None:
        if not batch:
            return
        samples = np.concatenate(batch)
        batch.clear()
        ids, firsts = np.unique(samples[:, 0].astype(np.int64), return_index=True)
        _, times, cpu, memory = samples[firsts].T
        rows = self._streams.row[ids]
        has_cpu = self._streams.add_cpu(ids, cpu, times)
        self._quality.observe_cpu(rows[has_cpu], cpu[has_cpu])
        has_memory = self._streams.add_memory(ids, memory, times)
        self._quality.observe_memory(rows[has_memory], memory[has_memory], is_oom=False)
        is_new = has_cpu | has_memory
        self._streams.store.extend_history(rows[is_new], times[is_new], self._longest_gap)


def _containers_in(usage: UsageBatch, pods: Ints, names: Ints) -> Ints:
    """For each pod's place and hash of a container's name, that container's place in the batch, or -1."""
    # Hashes have 64 bits, so the sum of a hash and a pod's place stands for the pair.
    keys = np.fromiter(map(hash, usage.containers), np.int64)
    keys += np.repeat(np.arange(len(usage.pods)), usage.counts)
    places = np.flatnonzero((usage.cpu != 0) | (usage.memory != 0))  # Two zeros are no sample.
    return np.append(places, -1)[places_in(keys[places], names + pods)]
