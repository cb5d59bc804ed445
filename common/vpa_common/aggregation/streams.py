"""A stream carries the samples of one pod's container into one aggregate, and holds its open memory window.

Memory is remembered as one peak for each window. While the window is open its peak is already in the
histogram, dated at the window's end, and is replaced whenever a higher value comes.
"""

from collections.abc import Iterator
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from vpa_common.aggregation.buckets import LARGEST_AMOUNT, Floats, Ints
from vpa_common.aggregation.settings import MemoryRules
from vpa_common.aggregation.store import MEMORY_PEAK_WEIGHT, AggregateKey, AggregateStore, RowSets
from vpa_common.aggregation.table import Table

# An OOM kill is reported a little after it happens, by when its window may just have closed.
_LATE_OOM_SECONDS = 900


class OpenPeak(NamedTuple):
    pod: int  # A hash of the pod's UID.
    window_end: float
    usage: float
    counted: float  # The usage, or more after an OOM kill.


class SampleStreams:
    """All streams, as columns of arrays. A batch of samples may name each stream only once."""

    def __init__(self, store: AggregateStore) -> None:
        self.store = store
        self._table = table = Table()
        self.row: Ints = table.column(np.int64)
        self.interval: Floats = table.column()
        self._pod: Ints = table.column(np.int64)
        self._cpu_seen: Floats = table.column()
        self._memory_seen: Floats = table.column()
        self._window_end: Floats = table.column()
        self._usage_peak: Floats = table.column()
        self._counted_peak: Floats = table.column()
        self.latest_cpu = table.column(np.float32)
        self.latest_memory = table.column(np.float32)
        self.cpu_waiting = table.column(np.float32)  # The share of its time that it was throttled or stalled.
        # Its node's allocatable memory if its request may follow usage, and otherwise zero.
        self.node_memory = table.column(np.float32)
        self.by_row: dict[int, list[int]] = {}  # Sets would take five times the memory.
        self._node = table.column(np.int32)  # Zero for none.
        self._node_numbers = {"": 0}

    def open(self, key: AggregateKey, pod: int, interval: float) -> int:
        return self._open(self.store.row(key), pod, interval)

    def open_beside(self, sibling: int, pod: int) -> int:
        """Another pod's stream into the same aggregate."""
        return self._open(self.row.item(sibling), pod, self.interval.item(sibling))

    def _open(self, row: int, pod: int, interval: float) -> int:
        stream = self._table.allocate()
        self.row[stream] = row
        self._pod[stream] = pod
        self.interval[stream] = interval
        self.by_row.setdefault(row, []).append(stream)
        return stream

    def close(self, stream: int) -> None:
        row = int(self.row[stream])
        self.by_row[row].remove(stream)
        self._table.release(stream)
        if not self.by_row[row]:
            del self.by_row[row]
            self.store.retire(row)

    def start_over(self, row: int) -> None:
        """Forgets all that the row has been given. It stays if it has streams."""
        streams = list(self.by_row.get(row, ()))
        for column in (self._window_end, self._usage_peak, self._counted_peak):
            column[streams] = 0
        if streams:
            self.store.clear(row)
        else:
            self.store.drop(row)

    def add_cpu(self, streams: Ints, amounts: Floats, times: Floats) -> np.ndarray:
        """Returns which samples were new. A negative or NaN amount is no sample."""
        is_new = (amounts >= 0) & (times > self._cpu_seen[streams])
        streams = streams[is_new]
        times = times[is_new]
        self._cpu_seen[streams] = times
        self.latest_cpu[streams] = amounts[is_new]
        self.store.add_cpu(self.row[streams], amounts[is_new], times)
        return is_new

    def add_memory(self, streams: Ints, amounts: Floats, times: Floats) -> np.ndarray:
        is_new = (amounts >= 0) & (times > self._memory_seen[streams])
        streams = streams[is_new]
        amounts = amounts[is_new]
        times = times[is_new]
        self._memory_seen[streams] = times
        self.latest_memory[streams] = amounts
        raised = self._raise_peaks(streams, amounts, times)
        self._usage_peak[streams[raised]] = amounts[raised]
        return is_new

    def add_oom(self, stream: int, at: float, base: float, rules: MemoryRules) -> float | None:
        """Returns the peak that the kill counts as, or None if its window is long closed."""
        if (
            self._window_end[stream]
            and at < self._window_end[stream] - self.interval[stream] - _LATE_OOM_SECONDS
        ):
            return None
        used = max(base, float(self._usage_peak[stream]))
        bumped = float(
            min(max(used + int(rules.oom_least_bump), int(used * rules.oom_ratio)), LARGEST_AMOUNT)
        )
        self._raise_peaks(np.array([stream]), np.array([bumped]), np.array([at], np.float64))
        return bumped

    def note_burst(self, stream: int, used: float, at: float) -> None:
        """Memory that the kubelet measured between two samples. A request that follows usage must see it."""
        self.latest_memory[stream] = max(float(self.latest_memory[stream]), used)
        self._memory_seen[stream] = self._memory_seen[stream] or at  # An ended pod's stream is opened anew.

    def cpu_demand(self, streams: Ints) -> tuple[Floats, Floats]:
        """What each would have used at its latest sample had it never waited, and that sample's time."""
        return self.latest_cpu[streams] / (1 - self.cpu_waiting[streams]), self._cpu_seen[streams]

    def memory_use(self, streams: Ints) -> tuple[Floats, Floats]:
        """The latest sample of each, and its time."""
        return self.latest_memory[streams].astype(np.float64), self._memory_seen[streams]

    def usage_peak(self, stream: int) -> float:
        """The highest memory sample of the open window; zero before the first."""
        return float(self._usage_peak[stream])

    def place(self, stream: int, node: str) -> None:
        """Counts the stream's memory as used on that node. Call it for one stream of each container."""
        self._node[stream] = self._node_numbers.setdefault(node, len(self._node_numbers))

    def memory_by_node(self) -> Iterator[tuple[str, float]]:
        """The sum of the latest samples on each node. It forgets the nodes that have no stream left."""
        is_used = np.bincount(self._node, minlength=len(self._node_numbers)) > 0
        is_used[0] = True
        if not is_used.all():
            self._node[:] = (np.cumsum(is_used) - 1)[self._node]
            self._node_numbers = {name: at for at, name in enumerate(compress(self._node_numbers, is_used))}
        totals = np.bincount(self._node, self.latest_memory, len(self._node_numbers))
        return zip(self._node_numbers, totals.tolist(), strict=True)

    def pods_of(self, streams: Ints) -> Ints:
        return self._pod[streams]

    def of_sets(self, row_sets: RowSets) -> tuple[Ints, Ints]:
        """The streams into each set of rows, set after set, and the place of each one's set."""
        by_row = [self.by_row.get(row, ()) for rows in row_sets for row in rows]
        set_of_row = np.repeat(np.arange(len(row_sets)), list(map(len, row_sets)))
        streams = np.fromiter(chain.from_iterable(by_row), np.int64)
        return streams, np.repeat(set_of_row, list(map(len, by_row)))

    def open_peaks(self, row_sets: RowSets, now: float) -> tuple[Floats, Ints]:
        """A line with OpenPeak's fields for each peak, set after set, and how many each set has."""
        streams, sets = self.of_sets(row_sets)
        is_open = self._window_end[streams] > now
        columns = (self._pod, self._window_end, self._usage_peak, self._counted_peak)
        peaks = np.column_stack([column[streams[is_open]] for column in columns]).astype(np.float64)
        return peaks, np.bincount(sets[is_open], minlength=len(row_sets))

    def skip_until(self, streams: Ints, sampled: Floats) -> None:
        """Each stream's samples up to its time are in a checkpoint already."""
        for seen in (self._cpu_seen, self._memory_seen):
            np.maximum.at(seen, streams, sampled)

    def resume(self, streams: Ints, restored_rows: Ints, peaks: Floats) -> None:
        """Take over peaks that checkpoints counted, so that no window is counted a second time.

        Each is a line with OpenPeak's fields, and has a stream and the row that its checkpoint went to.
        """
        if not len(streams):
            return
        _, ends, usage, amounts = peaks.T
        self.store.memory.subtract(restored_rows, amounts, MEMORY_PEAK_WEIGHT, ends)
        is_new = self._window_end[streams] == 0
        new = streams[is_new]
        begun = streams[~is_new]
        self._window_end[new] = ends[is_new]
        self._counted_peak[new] = amounts[is_new]
        self.store.memory.add(self.row[new], amounts[is_new], MEMORY_PEAK_WEIGHT, ends[is_new])
        self._raise_peaks(begun, amounts[~is_new], self._window_end[begun] - self.interval[begun])
        self._usage_peak[streams] = np.maximum(self._usage_peak[streams], usage)

    def _raise_peaks(self, streams: Ints, amounts: Floats, times: Floats) -> np.ndarray:
        ends = self._window_end[streams]
        intervals = self.interval[streams]
        ends = np.where(ends == 0, times, ends)
        opens = times >= ends
        replaces = ~opens & (amounts > self._counted_peak[streams])
        raised: np.ndarray = opens | replaces
        if raised.any():
            old = streams[replaces]
            self.store.memory.subtract(
                self.row[old], self._counted_peak[old], MEMORY_PEAK_WEIGHT, ends[replaces]
            )
            ends = np.where(opens, ends + (np.floor((times - ends) / intervals) + 1) * intervals, ends)
            self._window_end[streams] = ends
            self._usage_peak[streams[opens]] = 0
            self._counted_peak[streams[raised]] = amounts[raised]
            self.store.memory.add(
                self.row[streams[raised]], amounts[raised], MEMORY_PEAK_WEIGHT, ends[raised]
            )
        return raised


def window_peaks(times: Floats, amounts: Floats, interval: float) -> tuple[Floats, Floats]:
    """The end and the peak of each window of a whole series in time order, as a stream would record them."""
    windows = np.floor((times - times[0]) / interval)
    starts = np.flatnonzero(np.diff(windows, prepend=-1))
    return times[0] + (windows[starts] + 1) * interval, np.maximum.reduceat(amounts, starts)
