"""The options of `vpa explain`."""

from typing import Annotated

import typer

from vpa_cli.options import AllNamespaces, Context, Format, Kubeconfig, Namespace, Output, Where


def explain(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The VPA's name.")],
    group: Annotated[
        str | None, typer.Option(metavar="VALUE", help="Show only the group with this label value.")
    ] = None,
    limit: Annotated[
        int, typer.Option(min=0, help="The most groups, and pods, in the tables. 0 shows all.")
    ] = 10,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    output: Output = Format.TABLE,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show what a VPA recommends, and what happens to each pod and why."""
    import asyncio

    from vpa_cli.explain.gathering import gather
    from vpa_cli.explain.printing import print_explanation

    explanation = asyncio.run(gather(Where(kubeconfig, context, namespace, all_namespaces), name, group))
    print_explanation(explanation, output, limit or None)
