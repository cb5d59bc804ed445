"""The report's tables and sentences, which the terminal and the page share."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import astuple

from vpa_cli.prices import HOURS_A_MONTH, ONLY_WHEN_NODES_GO
from vpa_cli.report.model import Balance, Report, Sized, Unsized
from vpa_cli.safety import Safety
from vpa_cli.units import column_amount
from vpa_common.api.quantity import SIZED_RESOURCES
from vpa_common.api.vpa import ABSENT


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


def count_cell(count: int) -> Number:
    return Number(f"{count:,}", count)


def money_cell(money: float | None) -> Number:
    return Number("-", 0) if money is None else Number(f"{money:,.2f}", money)


def _amount(resource: str, amount: int) -> Number:
    return Number(column_amount(resource, amount), amount)


def percent(part: int, whole: int) -> Number:
    return Number(f"{round(100 * part / whole):,}%", part / whole) if whole else Number("-", 0)


def _group_name(group: str) -> str:
    return "(no label)" if group == ABSENT else group


def name_headers(report: Report) -> list[str]:
    return [*([report.group_by] if report.group_by else []), "Namespace", "Workload"]


def name_cells(report: Report, workload: Sized | Unsized) -> list[Cell]:
    group = [_group_name(workload.group)] if report.group_by else []
    return [*group, workload.namespace, f"{workload.kind}/{workload.name}"]


def _total_row(headers: Sequence[str], cells: list[Cell]) -> list[Cell]:
    return ["Total", *[""] * (len(headers) - len(cells) - 1), *cells]


def _left_to_save(balance: Balance) -> list[Cell]:
    cells: list[Cell] = [count_cell(balance.pods)]
    for resource in SIZED_RESOURCES:
        sides = balance.requested, balance.recommended, balance.over, balance.under
        cells += [_amount(resource, side[resource]) for side in sides]
        cells.append(percent(balance.over[resource], balance.requested[resource]))
    if balance.monthly_saving is not None:
        cells.append(money_cell(balance.monthly_saving))
    return cells


def _mode(workload: Sized) -> str:
    if workload.fits_no_node:
        return f"{workload.mode} (fits no node)"
    return workload.mode if workload.has_recommendation else f"{workload.mode} (no recommendation)"


def workload_table(report: Report) -> Table:
    headers = [*name_headers(report), "Mode", "Pods"]
    headers += [each for name in ("CPU", "Memory") for each in (name, "Target", "Over", "Under", "% over")]
    remarks = ["CPU (cores) and memory are requests. Over and under add up each pod's gap from its target."]
    if report.prices:
        headers.append("Gap a month")
        remarks.append(
            f"The gap is over less under, for {HOURS_A_MONTH} hours. Pods that are held save less."
        )
    rows = [
        [*name_cells(report, each), _mode(each), *_left_to_save(each.balance)] for each in report.workloads
    ]
    total = _total_row(headers, _left_to_save(report.total))
    return Table("Workloads with a VPA", headers, rows, total, tuple(remarks))


def _saved(balance: Balance) -> list[Cell]:
    cells: list[Cell] = []
    for resource in SIZED_RESOURCES:
        before = balance.original[resource]
        now = balance.requested[resource]
        cells += [_amount(resource, before), _amount(resource, now), percent(before - now, before)]
    if balance.monthly_saved is not None:
        cells.append(money_cell(balance.monthly_saved))
    return cells


def saved_table(report: Report) -> Table:
    """It lists only the workloads that have been changed."""
    headers = [*name_headers(report), "Original CPU", "Now", "Saved", "Original memory", "Now", "Saved"]
    if report.prices:
        headers.append("A month")
    changed = [each for each in report.workloads if each.balance.original != each.balance.requested]
    changed.sort(key=lambda each: -(each.balance.monthly_saved or 0))
    rows = [[*name_cells(report, each), *_saved(each.balance)] for each in changed]
    remarks = (
        "Original is the size that was first seen. A negative saving is a workload that needed more.",
        "The total is of all workloads with a VPA.",
        ONLY_WHEN_NODES_GO,
    )
    return Table("Saved so far", headers, rows, _total_row(headers, _saved(report.total)), remarks)


def safety_table(report: Report) -> Table:
    """It lists only the workloads to which something has happened, the worst first."""

    def counts(safety: Safety | None) -> tuple[int, ...]:
        return astuple(safety or Safety())

    headers = [*name_headers(report), "OOM kills", "Recoveries", "Rollbacks", "Restarts caused"]
    eventful = [each for each in report.workloads if any(counts(each.safety))]
    eventful.sort(key=lambda each: counts(each.safety), reverse=True)
    rows = [[*name_cells(report, each), *map(count_cell, counts(each.safety))] for each in eventful]
    remarks = (
        "These count from when each VPA was made, but not while it was Off. A recovery is a kill that was",
        "answered with more memory. Restarts are our evictions, and our resizes that restarted a container.",
    )
    total = _total_row(headers, list(map(count_cell, counts(report.safety))))
    return Table("Safety", headers, rows, total, remarks)


def held_table(report: Report) -> Table:
    def cells(balance: Balance) -> list[Cell]:
        sides = balance.recommended, balance.applicable
        found: list[Cell] = [_amount(name, side[name]) for name in SIZED_RESOURCES for side in sides]
        return [*found, money_cell(balance.monthly_saving_applicable)] if report.prices else found

    headers = [*name_headers(report), "CPU target", "Would get", "Memory target", "Would get"]
    headers += ["Saving now"] if report.prices else []
    rows = [
        [*name_cells(report, each), *cells(each.balance), ", ".join(held.reason for held in each.holds)]
        for each in report.workloads
        if each.holds
    ]
    remarks = (
        "Would get is what we would apply now, within the plan and the caps; `vpa explain` says more.",
        "The total is of all workloads with a VPA.",
    )
    total = [*_total_row(headers, cells(report.total)), ""]
    return Table("Held from their target", [*headers, "Held by"], rows, total, remarks)


def failing_table(report: Report) -> Table:
    rows: list[list[Cell]] = [
        [each.namespace, f"{each.kind}/{each.name}", each.message] for each in report.failing
    ]
    remarks = ("No saving is counted for these. `vpa explain` and `vpa history` say more.",)
    return Table("Pods are failing", ["Namespace", "Workload", "PodsFailing"], rows, None, remarks)


def ways_out_table(report: Report) -> Table:
    rows: list[list[Cell]] = [
        [
            *name_cells(report, each),
            way.setting,
            *(_amount(resource, way.saves[resource]) for resource in SIZED_RESOURCES),
            *([money_cell(way.monthly_saving)] if report.prices else []),
        ]
        for each in report.workloads
        for way in each.ways_out
    ]
    headers = [
        *name_headers(report),
        "With",
        "CPU saved",
        "Memory saved",
        *(["A month"] if report.prices else []),
    ]
    return Table("Guaranteed pods, which only grow by default", headers, rows)


def subtotal_table(report: Report) -> Table:
    def cells(balance: Balance) -> list[Cell]:
        found: list[Cell] = [count_cell(balance.pods)]
        for resource in SIZED_RESOURCES:
            before = balance.original[resource]
            now = balance.requested[resource]
            found += [_amount(resource, now), percent(before - now, before)]
            found.append(percent(balance.over[resource], now))
        if report.prices:
            found += [money_cell(balance.monthly_saved), money_cell(balance.monthly_saving_applicable)]
        return found

    headers = [report.group_by or "Namespace", "Workloads", "Pods"]
    headers += [each for name in ("CPU", "Memory") for each in (name, "Saved", "Still over")]
    headers += ["Saved a month", "Left to save"] if report.prices else []
    rows: list[list[Cell]] = [
        [_group_name(each.group), count_cell(each.workloads), *cells(each.balance)]
        for each in report.subtotals
    ]
    total: list[Cell] = ["Total", count_cell(len(report.workloads)), *cells(report.total)]
    return Table(f"By {report.group_by or 'namespace'}", headers, rows, total)


def unsized_table(report: Report) -> Table:
    rows: list[list[Cell]] = [
        [
            *name_cells(report, each),
            count_cell(each.pods),
            *(_amount(resource, each.requested[resource]) for resource in SIZED_RESOURCES),
            each.policy_line,
        ]
        for each in report.without_vpa
    ]
    return Table(
        "Workloads without a VPA", [*name_headers(report), "Pods", "CPU", "Memory", "Policy line"], rows
    )
