"""The options of `vpa report`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from vpa_cli.options import AllNamespaces, Context, Format, Kubeconfig, Namespace, Output, Where


def _price(value: float | None) -> float | None:
    if value is not None and not (math.isfinite(value) and 0 <= value <= 1e9):
        raise typer.BadParameter("expected a price from 0 to 1e9.")
    return value


def report(
    nodes: Annotated[
        bool, typer.Option("--nodes", help="Estimate the nodes that each pool needs. Implies -A.")
    ] = False,
    pool_label: Annotated[
        str, typer.Option(metavar="KEY", help="The node label that tells pools apart.")
    ] = "node.kubernetes.io/instance-type",
    cpu_price: Annotated[
        float | None, typer.Option(metavar="PRICE", callback=_price, help="Of one core for one hour.")
    ] = None,
    memory_price: Annotated[
        float | None, typer.Option(metavar="PRICE", callback=_price, help="Of one GiB for one hour.")
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write one self-contained page.")
    ] = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    output: Output = Format.TABLE,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Compare what workloads request with what is recommended."""
    if nodes and namespace and not all_namespaces:
        raise typer.BadParameter("--nodes packs the pods of every namespace, so it can't be used with -n.")
    import asyncio

    from vpa_cli.report.gathering import gather
    from vpa_cli.report.model import Prices
    from vpa_cli.report.page import write_page
    from vpa_cli.report.printing import print_report

    where = Where(kubeconfig, context, namespace, all_namespaces or nodes)
    prices = None if cpu_price is memory_price is None else Prices(cpu_price or 0, memory_price or 0)
    found = asyncio.run(gather(where, prices, pool_label if nodes else None))
    if html:
        write_page(found, html)
    print_report(found, output)
