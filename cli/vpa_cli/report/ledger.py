"""Reads the recommender's ledger, and turns it into one entry for each day that has data."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from vpa_cli.errors import CliError
from vpa_cli.nodes.price_list import InstanceType
from vpa_cli.prices import HOURS_A_MONTH, Prices
from vpa_cli.report.balances import added
from vpa_cli.report.model import Day, DayShare, Ledger, LedgerChange, PoolDay
from vpa_cli.snapshot import read_once
from vpa_common.api.ledger import (
    KEPT_DAYS,
    OTHERS,
    LedgerDay,
    LedgerPool,
    LedgerRow,
    Total,
    decode_ledger_day,
)
from vpa_common.api.options import prometheus_duration
from vpa_common.api.quantity import CPU, MEMORY, SIZED_RESOURCES, Amounts
from vpa_common.kube.cache import Cache
from vpa_common.kube.client import Client
from vpa_common.kube.resources import LEDGER_DAYS

_Row = tuple[LedgerRow, bool]  # With whether its usage is known.
_WHOLE_DAY_HOURS = 22


def today() -> date:
    return datetime.now(UTC).date()


def first_day(since: str, last: date) -> date:
    """`since` is a duration or a date. What is older than the ledger keeps is left out."""
    try:
        is_date = re.fullmatch("[0-9]{4}-[0-9]{2}-[0-9]{2}", since)
        days = (last - date.fromisoformat(since)).days if is_date else prometheus_duration(since) // 86400
    except (ValueError, OverflowError):
        raise CliError(
            f"--since: {since!r:.40} is not a duration such as 30d, 12w or 1y, or a date"
        ) from None
    if days < 0:
        raise CliError(f"--since: {since} is in the future")
    return last - timedelta(min(days, KEPT_DAYS))


async def read_days(client: Client, first: date) -> Cache[LedgerDay]:
    """The cache says why, if it is not available."""
    days = Cache(client, LEDGER_DAYS, decode_ledger_day, keep=lambda day: day.date >= first.isoformat())
    await read_once([days])
    return days


@dataclass(frozen=True)
class LedgerReader:
    namespace: str  # Empty for all. Nodes are always the whole cluster's.
    prices: Prices | None
    types: Sequence[InstanceType] = ()

    def ledger(self, stored: Iterable[LedgerDay], first: date, last: date) -> Ledger:
        by_date = defaultdict(list)
        for each in stored:
            if each.seconds and not self._may_hide_namespace(each):
                by_date[each.date].append(each)
        dates = [(first + timedelta(number)).isoformat() for number in range((last - first).days + 1)]
        days = [self._day(each, by_date[each]) for each in dates if each in by_date]
        gaps = [each for each in dates if each not in by_date]
        # Part of a day can't be compared with another day, since the load depends on the hour.
        whole = [each for each in days if each.hours >= _WHOLE_DAY_HOURS] or days[-1:]
        return Ledger(dates[0], dates[-1], days, gaps, _change(whole[0], whole[-1]) if days else None)

    def _may_hide_namespace(self, day: LedgerDay) -> bool:
        """The smallest namespaces of a very large cluster share one row."""
        named = {row.namespace for row in day.rows}
        return OTHERS in named and self.namespace not in ("", *named)

    def _day(self, when: str, stored: list[LedgerDay]) -> Day:
        """Of the recommenders that saw a namespace or the nodes, the one that saw the most hours counts."""
        stored.sort(key=lambda each: (each.seconds, each.metadata.name))
        by_namespace: dict[str, list[_Row]] = {}
        for day in stored:
            own = defaultdict(list)
            for row in day.rows:
                if self.namespace in ("", row.namespace):
                    own[row.namespace].append((row, day.usage_seconds > 0))
            by_namespace |= own
        rows = [row for each in by_namespace.values() for row in each]
        with_nodes = next((each for each in reversed(stored) if each.pools), stored[-1])
        by_pool = defaultdict(list)
        for each in rows:
            by_pool[each[0].pool].append(each)
        pools = [self._pool(each, by_pool[each.pool]) for each in with_nodes.pools]
        costs = [each.monthly_node_cost for each in pools if each.monthly_node_cost is not None]
        original, requested, used = _sums(rows)
        return Day(
            date=when,
            hours=round(min(stored[-1].seconds / 3600, 24), 2),
            original=original,
            requested=requested,
            used=used,
            monthly_saved=self._saved(original, requested),
            nodes=round(sum(each.nodes for each in pools), 2) if pools else None,
            capacity=added(each.capacity for each in pools) if pools else None,
            monthly_node_cost=round(sum(costs), 2) if pools and len(costs) == len(pools) else None,
            pool_label=with_nodes.pool_label,
            namespaces=[self._share(name, each) for name, each in sorted(by_namespace.items())],
            pools=pools + self._without_pool(by_pool, pools),
        )

    def _without_pool(self, by_pool: Mapping[str, list[_Row]], pools: Sequence[PoolDay]) -> list[PoolDay]:
        """The rows that lost their pool to the bound on rows."""
        if OTHERS not in by_pool or any(each.pool == OTHERS for each in pools):
            return []
        return [PoolDay(OTHERS, 0, added([]), None, *_sums(by_pool[OTHERS]))]

    def _share(self, namespace: str, rows: Sequence[_Row]) -> DayShare:
        original, requested, used = _sums(rows)
        return DayShare(namespace, original, requested, used, self._saved(original, requested))

    def _pool(self, pool: LedgerPool, rows: Sequence[_Row]) -> PoolDay:
        capacity = _amounts(pool.capacity)
        cost = self.prices.monthly(capacity) if self.prices else None
        if listed := next((each for each in self.types if each.name == pool.pool), None):
            cost = round(listed.hourly_price * HOURS_A_MONTH * pool.nodes, 2)
        return PoolDay(pool.pool, round(pool.nodes, 2), capacity, cost, *_sums(rows))

    def _saved(self, original: Amounts, requested: Amounts) -> float | None:
        return self.prices.monthly(_less(original, requested)) if self.prices else None


def _amounts(total: Total) -> Amounts:
    return {CPU: total.cpu, MEMORY: total.memory}


def _sums(rows: Sequence[_Row]) -> tuple[Amounts, Amounts, Amounts | None]:
    """Original, requested and used."""
    used = added(_amounts(row.used) for row, _ in rows) if all(known for _, known in rows) else None
    return (
        added(_amounts(row.original) for row, _ in rows),
        added(_amounts(row.requested) for row, _ in rows),
        used,
    )


def _less(one: Amounts, other: Amounts) -> Mapping[str, int]:
    return {name: one[name] - other[name] for name in SIZED_RESOURCES}


def _change(first: Day, last: Day) -> LedgerChange:
    def rise(before: float | None, after: float | None) -> float | None:
        return None if before is None or after is None else round(after - before, 2)

    return LedgerChange(
        first.date,
        last.date,
        _less(last.original, last.requested),
        last.monthly_saved,
        rise(first.nodes, last.nodes),
        _less(last.capacity, first.capacity) if first.capacity and last.capacity else None,
        rise(first.monthly_node_cost, last.monthly_node_cost),
    )
