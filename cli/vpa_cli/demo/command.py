"""The options of `vpa demo`."""

from typing import Annotated

import typer


def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help="Leave the cluster up until Ctrl-C, and print its kubeconfig.")
    ] = False,
) -> None:
    """Compare a plain and a scoped VPA on a local control plane.

    It needs no cluster, Docker or root, and never reads your kubeconfig.
    """
    from vpa_cli.demo.running import run_demo

    run_demo(keep)
