"""The node estimate of `vpa report --nodes`, for a cluster that has no VPA yet."""

from collections.abc import Iterator, Sequence

from vpa_cli.dry_run import Updaters
from vpa_cli.nodes.estimate import Estimator, SchedulingReader
from vpa_cli.observing import fill, new_view
from vpa_cli.options import Where
from vpa_cli.prices import Prices
from vpa_cli.recommend.comparing import Comparison
from vpa_cli.report.balances import Compared
from vpa_cli.report.model import NodeEstimate
from vpa_cli.snapshot import connect
from vpa_common.api.pod import Resources
from vpa_common.sizing.sizer import requests_of
from vpa_updater.state.cluster import ClusterView


async def estimate_nodes(
    where: Where, comparisons: Sequence[Comparison], pool_label: str, prices: Prices | None
) -> NodeEstimate:
    """Every pod of the cluster takes room. Only those that were compared get a new size."""
    async with connect(where) as (client, _):
        view = await new_view(client, "")
        reader = await SchedulingReader.attach(view)
        await fill(view, needs_vpas=False)
        scheduling = await reader.read()
        updaters = await Updaters.read(view)
    return Estimator(view, updaters, scheduling, pool_label, prices).estimate(list(_pods(view, comparisons)))


def _pods(view: ClusterView, comparisons: Sequence[Comparison]) -> Iterator[Compared]:
    applied = {
        (each.workload.id.namespace, size.pod, size.container): size.applied
        for each in comparisons
        for size in each.suggested.sizes
    }
    for pod in view.pods.objects.values():
        if pod.node_name and not pod.is_deleted:
            sized = tuple(
                each.with_resources(
                    Resources(
                        {**each.resources.requests, **applied.get((*pod.key, each.name), {})},
                        each.resources.limits,
                    )
                )
                for each in pod.current
            )
            now, after = requests_of(pod, pod.current), requests_of(pod, sized)
            yield Compared(
                pod, None, now, now, after, after, right_sized=sized, right_sized_replacement=after
            )
