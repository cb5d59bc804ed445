"""The options of `vpa doctor`."""

from typing import Annotated

import typer

from vpa_cli.options import AllNamespaces, Context, Format, Kubeconfig, Output, Where


def doctor(
    namespace: Annotated[
        str | None,
        typer.Option("--namespace", "-n", metavar="NAME", help="Check only its VPAs. The default is all."),
    ] = None,
    all_namespaces: AllNamespaces = False,
    output: Output = Format.TABLE,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Check the installation, and name the cure for each failure."""
    import asyncio

    from vpa_cli.doctor.checkup import check_up
    from vpa_cli.doctor.findings import Status, print_findings

    findings = asyncio.run(check_up(Where(kubeconfig, context, namespace, all_namespaces or not namespace)))
    print_findings(findings, output)
    if any(each.status is Status.FAIL for each in findings):
        raise typer.Exit(1)
