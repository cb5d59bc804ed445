"""When `recommend` takes a StatefulSet's busy pods for primaries."""

import pytest

from vpa_cli.recommend.comparing import _has_a_leader


@pytest.mark.parametrize(
    ("cpus", "expected"),
    [([2000, 80, 80], True), ([2000, 1900, 80], True), ([2000, 1500, 1100, 800], False), ([2000], False)],
    ids=["one primary", "after a failover", "uneven shards", "one pod"],
)
def test_a_wide_gap_between_pods_looks_like_roles(cpus, expected):
    assert _has_a_leader({(f"db-{n}", "main", "cpu"): cpu for n, cpu in enumerate(cpus)}) == expected
