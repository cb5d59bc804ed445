"""The ledger in tables and sentences, which the terminal and the page share."""

from collections.abc import Iterator

from vpa_cli.report.model import Day, Ledger
from vpa_cli.report.tables import Cell, Number, Table, money_cell
from vpa_cli.units import column_amount, counted
from vpa_common.api.ledger import MOST_ROWS
from vpa_common.api.quantity import CPU, SIZED_RESOURCES, Amounts

NO_DAYS = (
    "The ledger has no day in this period. The recommender writes it, unless --ledger-interval is 0. "
    f"It names only the {MOST_ROWS - 1} largest namespaces."
)
_BAR_WIDTH = 20


def node_count(nodes: float) -> str:
    """It is a day's mean, and so need not be whole."""
    return f"{nodes:,.1f}".removesuffix(".0")


def ledger_summary(ledger: Ledger) -> list[str]:
    """The saved requests, beside the change in nodes."""
    if (change := ledger.change) is None:
        return [NO_DAYS]
    by_date = {day.date: day for day in ledger.days}
    first, last = by_date[change.first], by_date[change.last]
    sentences = []
    if first.nodes is not None and last.nodes is not None:
        before, after = node_count(first.nodes), node_count(last.nodes)
        nodes = f"Nodes went from {before} on {first.date} to {after} on {last.date}"
        if first is last:
            nodes = f"There were {after} nodes on {last.date}, and there is no other whole day to compare"
        if cost := change.monthly_node_cost:
            nodes += f", which costs {abs(cost):,.2f} a month {'less' if cost < 0 else 'more'}"
        sentences.append(f"{nodes}.")
    saved = " and ".join(
        f"{column_amount(name, abs(amount))}{' cores' * (name == CPU)} {'above' if amount < 0 else 'below'}"
        for name, amount in change.saved.items()
    )
    worth = "" if change.monthly_saved is None else f", a saving of {change.monthly_saved:,.2f} a month"
    sentences.append(f"On {last.date}, requests averaged {saved} their original size{worth}.")
    return sentences


def ledger_table(ledger: Ledger, *, with_bars: bool = False) -> Table:
    """Days in a row that have no data share one line."""
    is_priced = any(day.monthly_saved is not None or day.monthly_node_cost is not None for day in ledger.days)
    headers = ["Date", "Hours", "Nodes"]
    headers += [
        each for name in ("CPU", "Memory") for each in (f"{name} capacity", "Original", "Requested", "Used")
    ]
    headers += ["Nodes a month", "Saved a month"] if is_priced else []
    most = max((day.nodes or 0 for day in ledger.days), default=0) or 1
    rows: list[list[Cell]] = []
    for entry in _with_gaps(ledger):
        row: list[Cell] = (
            _cells(entry, is_priced)
            if isinstance(entry, Day)
            else [entry, *[Number("-", 0)] * (len(headers) - 1)]
        )
        if with_bars:
            row.append(
                "#" * round((entry.nodes or 0) / most * _BAR_WIDTH) if isinstance(entry, Day) else "(no data)"
            )
        rows.append(row)
    remarks = (
        "These are means over the hours seen, of all pods, by day in UTC. Original is the size that each",
        "workload had when it first had a VPA. Capacity is the allocatable of all the cluster's nodes.",
    )
    return Table(
        f"Ledger since {ledger.since}", headers + [""] * with_bars, rows if ledger.days else [], None, remarks
    )


def _with_gaps(ledger: Ledger) -> Iterator[Day | str]:
    gaps = ledger.gaps
    for day in (*ledger.days, None):
        before = [each for each in gaps if day is None or each < day.date]
        gaps = gaps[len(before) :]
        if before:
            yield before[0] + (f" +{counted(len(before) - 1, 'day')}" if len(before) > 1 else "")
        if day:
            yield day


def _cells(day: Day, is_priced: bool) -> list[Cell]:
    def amount(name: str, amounts: Amounts | None) -> Number:
        return Number(column_amount(name, amounts[name]), amounts[name]) if amounts else Number("-", 0)

    cells: list[Cell] = [day.date, Number(f"{day.hours:.1f}", day.hours)]
    cells.append(Number("-", 0) if day.nodes is None else Number(node_count(day.nodes), day.nodes))
    sides = day.capacity, day.original, day.requested, day.used
    cells += [amount(name, side) for name in SIZED_RESOURCES for side in sides]
    return [*cells, money_cell(day.monthly_node_cost), money_cell(day.monthly_saved)] if is_priced else cells
