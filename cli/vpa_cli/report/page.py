"""The report as one HTML page that loads nothing else."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

from vpa_cli.errors import CliError
from vpa_cli.report.charts import spread_chart
from vpa_cli.report.model import Report
from vpa_cli.report.tables import Cell, Number, Table, pool_table, unsized_table, workload_table
from vpa_cli.units import column_amount, counted
from vpa_common.api.quantity import CPU, MEMORY, SIZED_RESOURCES

_MOST_CHARTS = 24


def write_page(report: Report, path: Path) -> None:
    try:
        path.write_text("\n".join(_page(report)), encoding="utf-8")
    except OSError as error:
        raise CliError(f"cannot write {path}: {error.strerror}") from None


def _page(report: Report) -> Iterator[str]:
    style, script = (
        files("vpa_cli.report").joinpath(name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    policy = f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}"
    where = escape(f"Namespace {report.namespace}" if report.namespace else "All namespaces")
    yield '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">'
    yield f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
    yield f"<title>Requests and recommendations: {where}</title>\n<style>{style}</style>"
    yield f"<h1>Requests and recommendations</h1>\n<p>{where}, at {report.taken_at}</p>"
    yield from (f'<p class="note">{escape(note)}</p>' for note in report.notes)
    yield from _headline(report)
    yield from _table(workload_table(report))
    yield from _charts(report)
    if report.node_estimate:
        yield from _table(pool_table(report.node_estimate))
    yield from _table(unsized_table(report))
    yield f"<script>{script}</script>\n</html>\n"


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _headline(report: Report) -> Iterator[str]:
    total = report.total
    figures = [
        (title, f"{column_amount(CPU, amounts[CPU])} cores, {column_amount(MEMORY, amounts[MEMORY])}")
        for title, amounts in (("Requested", total.requested), ("Over", total.over), ("Under", total.under))
    ]
    if total.monthly_saving is not None:
        figures.append(("Saving a month", f"{total.monthly_saving:,.2f}"))
    yield f"<dl>{''.join(f'<div><dt>{title}</dt><dd>{text}</dd></div>' for title, text in figures)}</dl>"


def _table(table: Table) -> Iterator[str]:
    yield f"<h2>{escape(table.title)}</h2>"
    if not table.rows:
        yield "<p>There are none.</p>"
        return
    numeric = table.numeric
    yield '<div class="scrolls"><table><thead><tr>'
    for place, header in enumerate(table.headers):
        kind = ' class="number"' if place in numeric else ""
        yield f'<th scope="col"{kind}><button>{escape(header)}</button></th>'
    yield "</tr></thead><tbody>"
    yield from map(_row, table.rows)
    yield f"</tbody><tfoot>{_row(table.total) if table.total else ''}</tfoot></table></div>"
    if table.remarks:
        yield f"<p>{escape(' '.join(table.remarks))}</p>"


def _row(cells: Sequence[Cell]) -> str:
    tags = (
        f'<td class="number" data-value="{cell.value}">{cell.text}</td>'
        if isinstance(cell, Number)
        else f"<td>{escape(cell)}</td>"
        for cell in cells
    )
    return f"<tr>{''.join(tags)}</tr>"


def _charts(report: Report) -> Iterator[str]:
    spread = [each for each in report.workloads if each.has_recommendation and len(each.by_node) > 1]
    if not spread:
        return
    # Only a scoped VPA's targets differ from node to node.
    spread.sort(key=lambda each: each.scope is None)
    yield "<h2>Spread across nodes</h2>"
    yield "<p>Each bar is a pod's target on one node, and the line is its request. Orange: it requests less."
    if len(spread) > _MOST_CHARTS:
        yield f"These are the first {_MOST_CHARTS} of {len(spread):,} workloads, scoped ones first."
    yield '</p><div class="cards">'
    for each in spread[:_MOST_CHARTS]:
        about = f"{counted(len(each.by_node), 'node')}, {f'scope {each.scope}' if each.scope else 'no scope'}"
        yield f"<section><h3>{escape(f'{each.namespace}/{each.name}')}</h3><p>{escape(about)}</p>"
        yield from (spread_chart(each.by_node, resource) for resource in SIZED_RESOURCES)
        yield "</section>"
    yield "</div>"
