"""The report's tables and sentences, which the terminal and the page share."""

from typing import NamedTuple

from vpa_cli.report.model import HOURS_A_MONTH, Balance, NodeEstimate, Pool, Report, Sized
from vpa_cli.units import column_amount
from vpa_common.api.quantity import SIZED_RESOURCES


class Number(NamedTuple):
    """A cell that is aligned right and sorted by value."""

    text: str
    value: float

    def __str__(self) -> str:
        return self.text


Cell = str | Number


class Table(NamedTuple):
    title: str
    headers: list[str]
    rows: list[list[Cell]]
    total: list[Cell] | None = None
    remarks: tuple[str, ...] = ()

    @property
    def numeric(self) -> list[int]:
        return [place for place, cell in enumerate(self.rows[0]) if isinstance(cell, Number)]


def _count(count: int) -> Number:
    return Number(f"{count:,}", count)


def _amount(resource: str, amount: int) -> Number:
    return Number(column_amount(resource, amount), amount)


def _balance_cells(balance: Balance) -> list[Cell]:
    sides = balance.requested, balance.recommended, balance.over, balance.under
    cells: list[Cell] = [_count(balance.pods)]
    cells += [_amount(resource, side[resource]) for resource in SIZED_RESOURCES for side in sides]
    if balance.monthly_saving is not None:
        cells.append(Number(f"{balance.monthly_saving:,.2f}", balance.monthly_saving))
    return cells


def _names(workload: Sized) -> list[Cell]:
    mode = workload.mode if workload.has_recommendation else f"{workload.mode} (no recommendation)"
    return [workload.namespace, f"{workload.kind}/{workload.name}", mode]


def workload_table(report: Report) -> Table:
    headers = ["Namespace", "Workload", "Mode", "Pods"]
    headers += [each for name in ("CPU", "Memory") for each in (name, "Target", "Over", "Under")]
    remarks = ["CPU (cores) and memory are requests. Over and under add up each pod's gap from its target."]
    if report.prices:
        headers.append("Saving")
        remarks.append(
            f"The saving is for a month of {HOURS_A_MONTH} hours, and is real only once nodes are removed."
        )
    rows = [[*_names(each), *_balance_cells(each.balance)] for each in report.workloads]
    total: list[Cell] = ["Total", "", "", *_balance_cells(report.total)]
    return Table("Workloads with a VPA", headers, rows, total, tuple(remarks))


def unsized_table(report: Report) -> Table:
    rows: list[list[Cell]] = [
        [
            each.namespace,
            f"{each.kind}/{each.name}",
            _count(each.pods),
            *(_amount(resource, each.requested[resource]) for resource in SIZED_RESOURCES),
        ]
        for each in report.without_vpa
    ]
    return Table("Workloads without a VPA", ["Namespace", "Workload", "Pods", "CPU", "Memory"], rows)


def _node_size(pool: Pool, resource: str) -> Number:
    ends = (column_amount(resource, each[resource]) for each in (pool.smallest, pool.largest))
    return Number("-".join(dict.fromkeys(ends)), pool.largest[resource])


def pool_table(estimate: NodeEstimate) -> Table:
    counts = [(pool.nodes, pool.needed_now, pool.needed_after) for pool in estimate.pools]
    rows: list[list[Cell]] = [
        [
            pool.value or '""',
            *(_node_size(pool, resource) for resource in SIZED_RESOURCES),
            *map(_count, own),
        ]
        for pool, own in zip(estimate.pools, counts, strict=True)
    ]
    remarks = [
        "An estimate, by packing each pool's pods tightly. It counts DaemonSet overhead, pods per node, "
        "node selectors, taints and required anti-affinity.",
        f"It ignores {estimate.ignores}.",
        "Adding and removing nodes stays the node autoscaler's job.",
    ]
    if too_large := sum(pool.pods_too_large for pool in estimate.pools):
        remarks.append(f"Pods that would outgrow their pool's nodes, each counted as one node: {too_large}.")
    return Table(
        f"Nodes by {estimate.label}",
        ["Pool", "Node CPU", "Node memory", "Nodes", "Needed now", "Needed right-sized"],
        rows,
        ["Total", "", "", *(_count(sum(column)) for column in zip(*counts, strict=True))],
        tuple(remarks),
    )
