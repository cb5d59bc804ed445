"""Totals over a stretch of time, which can be added to a stored day. It does no I/O."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from vpa_common.aggregation.buckets import Floats
from vpa_common.api.ledger import (
    LEDGER_FORMAT,
    MOST_POOLS,
    MOST_ROWS,
    OTHERS,
    LedgerDay,
    LedgerPool,
    LedgerRow,
    Total,
)
from vpa_common.api.meta import Metadata

K = TypeVar("K", bound=Hashable)

# The parts of a row, each with CPU and memory. A pool has its count of nodes, and then their CPU and memory.
ORIGINAL, REQUESTED, USED = slice(0, 2), slice(2, 4), slice(4, 6)
_BYTES_A_MILLICORE = 4 * 2**30 / 1000  # Only for ranking.


@dataclass
class Totals:
    """Each figure is multiplied by the seconds for which it held. One sample stands for one second."""

    seconds: float = 0
    usage_seconds: float = 0
    rows: dict[tuple[str, str], Floats] = field(default_factory=lambda: defaultdict(lambda: np.zeros(6)))
    pools: dict[str, Floats] = field(default_factory=lambda: defaultdict(lambda: np.zeros(3)))

    @staticmethod
    def of(day: LedgerDay) -> "Totals":
        totals = Totals(day.seconds, day.usage_seconds)
        weights = np.repeat([day.seconds, day.seconds, day.usage_seconds], 2)
        for row in day.rows:
            amounts = [
                amount
                for each in (row.original, row.requested, row.used)
                for amount in (each.cpu, each.memory)
            ]
            totals.rows[row.namespace, row.pool] += np.array(amounts, float) * weights
        for pool in day.pools:
            totals.pools[pool.pool] += (
                np.array([pool.nodes, pool.capacity.cpu, pool.capacity.memory]) * day.seconds
            )
        return totals

    def add(self, other: "Totals", times: float = 1) -> None:
        self.seconds += other.seconds * times
        self.usage_seconds += other.usage_seconds * times
        for key, row in other.rows.items():
            self.rows[key] += row * times
        for name, pool in other.pools.items():
            self.pools[name] += pool * times

    def overall(self) -> Floats:
        """The whole cluster's original, requested, used, nodes and capacity."""
        return np.concatenate([sum(self.rows.values(), np.zeros(6)), sum(self.pools.values(), np.zeros(3))])

    def as_day(self, metadata: Metadata, date: str, pool_label: str) -> LedgerDay:
        """The smallest pools and namespaces are merged to keep within the bounds, so no sum changes."""
        named = {pool for _, pool in self.rows} | self.pools.keys()
        by_size = sorted(named - {OTHERS}, key=lambda name: (-self.pools.get(name, [0, 0])[1], name))
        kept_pools = set(by_size[: MOST_POOLS - 1])
        pools = _merged(self.pools, lambda name: name if name in kept_pools else OTHERS)
        rows = _merged(self.rows, lambda key: key if key[1] in kept_pools else (key[0], OTHERS))
        if len(rows) > MOST_ROWS:
            rows = _fewer_rows(rows)
        seconds, with_usage = self.seconds, self.usage_seconds or 1
        return LedgerDay(
            metadata,
            LEDGER_FORMAT,
            date,
            pool_label,
            round(seconds, 3),
            round(self.usage_seconds, 3),
            [
                LedgerRow(
                    *key,
                    _mean(row[ORIGINAL], seconds),
                    _mean(row[REQUESTED], seconds),
                    _mean(row[USED], with_usage),
                )
                for key, row in sorted(rows.items())
            ],
            [
                LedgerPool(name, round(float(pool[0]) / seconds, 4), _mean(pool[1:], seconds))
                for name, pool in sorted(pools.items())
            ],
        )


def _fewer_rows(rows: dict[tuple[str, str], Floats]) -> dict[tuple[str, str], Floats]:
    """Small rows lose their pool first, so that each namespace's sum stays true for as long as it can."""
    by_namespace = _merged(rows, lambda key: (key[0], OTHERS))
    named = {key[0] for key in _largest_first(by_namespace)[: MOST_ROWS - 1]} - {OTHERS}
    with_pool = [key for key in _largest_first(rows) if key[0] in named and key[1] != OTHERS]
    kept = set(with_pool[: MOST_ROWS - 1 - len(named)])
    return _merged(rows, lambda key: key if key in kept else (key[0] if key[0] in named else OTHERS, OTHERS))


def _largest_first(rows: dict[K, Floats]) -> list[K]:
    return sorted(rows, key=lambda key: -rows[key][2] - rows[key][3] / _BYTES_A_MILLICORE)


def _merged(parts: dict[K, Floats], new_key: Callable[[K], K]) -> dict[K, Floats]:
    merged: dict[K, Floats] = {}
    for key, part in parts.items():
        merged[new_key(key)] = merged.get(new_key(key), 0) + part
    return merged


def _mean(amounts: Floats, seconds: float) -> Total:
    return Total(*(min(round(amount / seconds), 2**62) for amount in amounts.tolist()))
