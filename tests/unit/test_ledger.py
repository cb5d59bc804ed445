"""The ledger's arithmetic, its bounds and its stored form."""

import json
from datetime import date
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.unit import builders
from vpa_cli.errors import CliError
from vpa_cli.prices import Prices
from vpa_cli.report.ledger import LedgerReader, first_day
from vpa_common.api.codec import encode
from vpa_common.api.ledger import MOST_POOLS, MOST_ROWS, decode_ledger_day, decode_original_sizes
from vpa_common.api.meta import Metadata, WorkloadId
from vpa_common.savings.originals import at_original_size, stored_original, template_holder
from vpa_recommender.ledger.totals import Totals

STORED = json.loads((Path(__file__).parent.parent / "data/stored/ledger/v1.json").read_text())
DAY = decode_ledger_day(encode(STORED["day"]))


def as_day(totals):
    return totals.as_day(DAY.metadata, DAY.date, DAY.pool_label)


def test_a_stored_day_opens_and_is_written_back_unchanged():
    assert as_day(Totals.of(DAY)) == DAY
    with pytest.raises(ValueError, match="version is 2"):
        decode_ledger_day(encode(STORED["day"] | {"version": 2}))


def test_a_stored_original_replaces_the_templates_requests():
    sizes = decode_original_sizes(encode(STORED["originals"]))
    owners = [
        WorkloadId("default", "apps", "ReplicaSet", "web-1"),
        WorkloadId("default", "apps", "Deployment", "web"),
    ]
    pod = builders.pod(builders.container(requests={"cpu": "100m"}), builders.container("new", {"cpu": "5m"}))
    containers = at_original_size(pod, stored_original({sizes.key: sizes}, template_holder(owners)))
    assert [each.resources.requests["cpu"] for each in containers] == [2000, 5]


def test_time_without_usage_does_not_lower_the_usage():
    later = Totals(seconds=1)
    later.rows["shop", "general"][:4] = 30_000, 0, 10_000, 0
    later.pools["general"][0] = 6
    totals = Totals.of(DAY)
    totals.add(later, 43_200)
    day = as_day(totals)
    assert (day.rows[0].requested.cpu, day.rows[0].used.cpu, day.pools[0].nodes) == (15_000, 8000, 9)


def test_any_number_of_namespaces_and_pools_fits_one_object_and_keeps_its_sums():
    totals = Totals(1, 1)
    for number in range(5000):
        totals.rows[f"{number:063}", f"{number % 300:063}"] += 2**40 + number
        totals.pools[f"{number % 300:063}"] += 1
    day = as_day(totals)
    assert len(day.rows) <= MOST_ROWS and len(day.pools) <= MOST_POOLS and len(encode(day)) < 400 * 1024
    assert (Totals.of(day).overall() == totals.overall()).all()


def read(namespace, *days):
    return LedgerReader(namespace, None).ledger(days, date(2026, 3, 1), date(2026, 3, 4))


def test_past_the_bound_on_rows_a_namespaces_figures_are_true_or_a_gap():
    totals = Totals(1, 1)
    for number in range(1500):
        totals.rows[f"team-{number % 60}", f"type-{number // 60}"] += 1 + number % 60
        totals.pools[f"type-{number // 60}"] += 1
    day = as_day(totals)
    assert [read(f"team-{number}", day).days[0].requested["cpu"] for number in (0, 59)] == [25, 1500]
    (whole,) = read("", day).days
    assert sum(each.requested["cpu"] for each in whole.pools) == whole.requested["cpu"]
    later = Totals.of(day)
    later.add(totals)
    assert as_day(later).rows == day.rows
    for number in range(1000):
        totals.rows[f"large-{number}", "type-0"] += 10_000
    assert read("team-0", as_day(totals)).days == []


def test_part_of_a_day_is_not_compared_with_a_whole_one():
    first, second = (replace(DAY, date=f"2026-03-0{number}", seconds=86_400) for number in (1, 2))
    night = replace(DAY, date="2026-03-03", seconds=7 * 3600, pools=[replace(DAY.pools[0], nodes=2)])
    change = read("", first, second, night).change
    assert (change.first, change.last, change.nodes) == (first.date, second.date, 0)
    assert read("", DAY, night).change.nodes == 0


def test_gaps_are_not_zeros_and_recommenders_are_not_counted_twice():
    shard = replace(
        DAY, metadata=Metadata("b"), seconds=60, rows=[*DAY.rows, replace(DAY.rows[0], namespace="db")]
    )
    blind = replace(DAY, date="2026-03-03", usage_seconds=0, pools=[])
    ledger = LedgerReader("", Prices(0.1, 0)).ledger([DAY, shard, blind], date(2026, 3, 1), date(2026, 3, 4))
    first, last = ledger.days
    assert (first.requested["cpu"], first.nodes, first.monthly_saved, first.monthly_node_cost) == (
        40_000,
        12,
        1460,
        3504,
    )
    assert (last.used, last.nodes, ledger.change.nodes) == (None, None, None)
    assert ledger.gaps == ["2026-03-02", "2026-03-04"]


def test_since_takes_a_duration_or_a_date_and_stops_at_13_months():
    last = date(2026, 3, 31)
    assert (
        first_day("30d", last) == first_day("720h", last) == first_day("2026-03-01", last) == date(2026, 3, 1)
    )
    assert first_day("9999999999y", last) == date(2025, 2, 27)
    for text in ("", "30", "-1d", "2026-13-01", "2026-04-01", "9" * 400 + "d"):
        with pytest.raises(CliError, match="--since"):
            first_day(text, last)
