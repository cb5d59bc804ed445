"""Reads the cluster once, and puts the report together."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from vpa_cli.dry_run import Updaters
from vpa_cli.errors import CliError
from vpa_cli.explain.history import History
from vpa_cli.nodes.estimate import Estimator, Scheduling, SchedulingReader
from vpa_cli.nodes.price_list import InstanceType
from vpa_cli.observing import can_place_pods, fill, gaps_in, new_view
from vpa_cli.options import Where
from vpa_cli.output import progress
from vpa_cli.prices import Prices
from vpa_cli.report.actions import top_actions
from vpa_cli.report.balances import Balances
from vpa_cli.report.grouping import Grouping
from vpa_cli.report.ledger import LedgerReader, read_days, today
from vpa_cli.report.model import PODS_FAILING, Failing, Ledger, Report
from vpa_cli.report.usage import Usage, usage_of
from vpa_cli.report.what_if import add_dry_runs
from vpa_cli.safety import safety_of
from vpa_cli.snapshot import connect
from vpa_cli.units import listed
from vpa_common.api.codec import format_time
from vpa_common.api.hpa import HpaIndex, decode_hpa
from vpa_common.api.ledger import decode_original_sizes
from vpa_common.api.meta import Key
from vpa_common.api.vpa import ABSENT, UpdateMode
from vpa_common.kube.client import Client
from vpa_common.kube.resources import HPAS, ORIGINAL_SIZES
from vpa_recommender.settings import RecommenderSettings
from vpa_recommender.storage.index import CheckpointIndex
from vpa_updater.state.cluster import ClusterView


@dataclass(frozen=True)
class Request:
    where: Where
    prices: Prices | None
    group_by: str | None = None
    pool_label: str | None = None  # With one, nodes are estimated too.
    types: Sequence[InstanceType] = ()
    as_mode: str | None = None
    wants_usage: bool = False
    since: date | None = None  # With one, the ledger is read too.
    # Without these, a part that may not be read is left out with a note.
    needs_nodes: bool = True
    needs_ledger: bool = True


class Gathered(NamedTuple):
    report: Report
    usage: dict[Key, list[Usage]]  # Of each VPA's containers, if that is wanted.

    def __repr__(self) -> str:
        """`asyncio.run` formats its result twice as it ends, which takes a second for a large report."""
        return "Gathered(...)"


async def gather(request: Request) -> Gathered:
    async with connect(request.where) as (client, namespace):
        view = await new_view(client, namespace, with_neighbours=bool(request.as_mode))
        checkpoints = CheckpointIndex(view) if request.wants_usage else None
        if checkpoints:
            view.caches.remove(checkpoints.groups)  # The charts show whole workloads.
        hpas = view.watch(HPAS, decode_hpa)
        originals = view.watch(ORIGINAL_SIZES, decode_original_sizes)
        reader = await SchedulingReader.attach(view) if request.pool_label else None
        await fill(view, needs_vpas=False)
        if "CRD" not in view.vpas.problem and not view.vpas.is_available:
            raise CliError(view.vpas.problem)
        grouping = await Grouping.read(client, namespace, request.group_by)
        notes = gaps_in(view)
        scheduling = await _read_scheduling(reader, request, notes) if reader else None
        ledger = await _read_ledger(client, namespace, request, notes)
        updaters = await Updaters.read(view)
        if request.as_mode:
            notes += await updaters.check_webhook(is_what_if=True)
    with progress("Comparing"):
        hpa_index = HpaIndex(hpas.objects.values(), view.index.owners)
        balances = Balances(view, updaters, request.prices, grouping, hpa_index, originals.objects)
        sized = balances.sized_workloads()
        unsized = balances.unsized_workloads()
        report = Report(
            namespace=namespace or None,
            taken_at=format_time(time.time()),
            prices=request.prices,
            workloads=sized,
            total=balances.total(),
            without_vpa=unsized,
            node_estimate=None,
            notes=notes,
            group_by=request.group_by,
            subtotals=balances.subtotals(),
            actions=top_actions(sized, unsized),
            safety=safety_of(view, view.vpas.objects.values()),
            ledger=ledger,
            failing=[
                Failing(key[0], vpa.target.kind, vpa.target.name, key[1], message)
                for key, vpa in sorted(view.vpas.objects.items())
                if (message := vpa.condition(PODS_FAILING)) is not None
            ],
        )
        if scheduling and request.pool_label:
            estimator = Estimator(
                view, updaters, scheduling, request.pool_label, request.prices, request.types
            )
            report.node_estimate = estimator.estimate(balances.pods)
        if request.as_mode:
            report.as_mode = str(request.as_mode)
            add_dry_runs(sized, balances, view, updaters, UpdateMode(request.as_mode))
        report.notes += _caveats(view, report)
        return Gathered(report, _usage(view, balances, checkpoints) if checkpoints else {})


async def _read_scheduling(reader: SchedulingReader, request: Request, notes: list[str]) -> Scheduling | None:
    try:
        return await reader.read()
    except CliError as error:
        if request.needs_nodes:
            raise
        notes.append(f"The nodes that can go are left out: {error}")
        return None


async def _read_ledger(client: Client, namespace: str, request: Request, notes: list[str]) -> Ledger | None:
    if request.since is None:
        return None
    days = await read_days(client, request.since)
    if days.is_available:
        reader = LedgerReader(namespace, request.prices, request.types)
        return reader.ledger(days.objects.values(), request.since, today())
    if request.needs_ledger:
        raise CliError(days.problem)
    notes.append(f"The ledger is left out: {days.problem}")
    return None


def _usage(view: ClusterView, balances: Balances, checkpoints: CheckpointIndex) -> dict[Key, list[Usage]]:
    interval = RecommenderSettings().recommender_interval
    return {
        key: usage_of(pods, groups, History.read(checkpoints, key, interval))
        for key, pods in balances.by_vpa.items()
        if (groups := view.groups(view.vpas.objects[key]))
    }


def _caveats(view: ClusterView, report: Report) -> list[str]:
    notes = []
    if not all(can_place_pods(view, vpa) for vpa in view.vpas.objects.values()):
        notes.append("Without Nodes, pods under a scoped VPA are compared with the workload-wide size.")
    if (estimate := report.node_estimate) and [pool.value for pool in estimate.pools] == [ABSENT]:
        notes.append(f"No node has the label {estimate.label}, so all are one pool. See --pool-label.")
    if report.as_mode and view.pods.namespace:
        notes.append("You may not list the pods of other namespaces, so nodes seem emptier than they are.")
    if report.group_by and [each.group for each in report.subtotals] == [ABSENT]:
        notes.append(f"No workload, pod or namespace with a VPA has the label {report.group_by}.")
    if absurd := [f"{each.namespace}/{each.vpa}" for each in report.workloads if each.fits_no_node]:
        notes.append(
            f"The target of {listed(absurd)} fits no node, so totals count its request. Check minAllowed."
        )
    return notes
