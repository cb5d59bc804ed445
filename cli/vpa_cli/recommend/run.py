"""Reads the cluster and Prometheus, compares the scopes of each workload, and prints."""

import asyncio
import re
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby

import msgspec

from vpa_cli.errors import CliError
from vpa_cli.options import Format, Where
from vpa_cli.output import print_data, print_json, print_yaml, progress, say, warn
from vpa_cli.prices import Prices
from vpa_cli.recommend import documents
from vpa_cli.recommend.comparing import Comparison, compare, with_shared_nodes
from vpa_cli.recommend.manifests import container_policies, flags_left_out, free_name, manifest
from vpa_cli.recommend.nodes import estimate_nodes
from vpa_cli.recommend.sizing import DryRecommender
from vpa_cli.recommend.tables import print_tables
from vpa_cli.recommend.workloads import Workload, read_workloads
from vpa_cli.report.printing import print_node_estimate
from vpa_cli.tuning import tuned
from vpa_cli.units import listed
from vpa_common.aggregation.settings import AggregationSettings, EstimatorSettings, RecommendationSettings
from vpa_common.api.meta import WorkloadId
from vpa_common.api.selector import LABEL_KEY_PATTERN, Selector
from vpa_common.kube.cluster import Cluster
from vpa_common.runtime.flags import Settings
from vpa_recommender.history.client import QueryTooLargeError
from vpa_recommender.history.model import HistoryError, PodHistory
from vpa_recommender.history.reader import PrometheusHistory
from vpa_recommender.history.settings import HistorySettings
from vpa_recommender.tracking.seeding import was_pod_of

_NO_USAGE = "Prometheus has no usage for its containers"
_DAY = 86400


@dataclass(frozen=True)
class Request:
    where: Where
    names: Sequence[str]
    more_scopes: Sequence[str]
    assignments: Sequence[str]
    manifest_mode: str | None  # None for a report.
    form: Format
    selector: str
    prices: Prices | None
    pool_label: str | None = None  # With one, nodes are estimated too.


def run(request: Request) -> None:
    groups = HistorySettings, AggregationSettings, EstimatorSettings, RecommendationSettings
    settings = tuned(groups, request.assignments)
    for key in request.more_scopes:
        if not re.fullmatch(LABEL_KEY_PATTERN, key):
            raise CliError(f"--scope: {key!r} is not a label key, such as karpenter.sh/nodepool")
    if request.manifest_mode and request.form is Format.CSV:
        raise CliError("--manifests prints YAML or JSON, not CSV")
    selector = _selector(request.selector)
    with closing(open_history(settings[HistorySettings])) as history:
        cluster, workloads = asyncio.run(read_workloads(request.where, request.names, selector))
        recommender = DryRecommender(cluster, settings, time.time())
        comparisons, skipped = _compare_all(workloads, history, recommender, request.more_scopes)
    if not comparisons:
        raise CliError(_why_nothing(skipped, settings[HistorySettings]))
    for reason in dict.fromkeys(skipped.values()):
        warn(f"skipped {_listed([each for each in skipped if skipped[each] == reason])}: {reason}")
    if brief := [each.workload.id for each in comparisons if each.history_seconds < _DAY]:
        warn(f"less than a day of history, so peaks may be missing: {_listed(brief)}")
    if peaky := [each.workload.id for each in comparisons if each.peaks_far_above_target]:
        warn(f"memory peaks far above its target, so keep the limit above the peak: {_listed(peaky)}")
    estimate = None
    if request.pool_label and not request.manifest_mode:
        estimate = asyncio.run(estimate_nodes(request.where, comparisons, request.pool_label, request.prices))
    if request.manifest_mode:
        _print_manifests(comparisons, cluster, settings, request.manifest_mode, request.form)
    elif request.form is Format.TABLE:
        print_tables(comparisons, request.where.all_namespaces, request.prices)
        if estimate:
            say()
            print_node_estimate(estimate)
    else:
        document = documents.document(comparisons, skipped, request.prices)
        document["nodeEstimate"] = msgspec.to_builtins(estimate)
        print_data(request.form, document, documents.rows(comparisons, request.prices), documents.COLUMNS)


def _selector(text: str) -> Selector | None:
    try:
        return Selector.parse(text) if text.strip() else None
    except ValueError as error:
        raise CliError(f"--selector: {error}, such as team=shop,tier!=db") from None


def open_history(settings: HistorySettings) -> PrometheusHistory:
    try:
        return PrometheusHistory(settings)
    except ValueError as error:
        message = str(error).replace("--prometheus-address", "--prometheus")
        raise CliError(message.replace("--username", "--prometheus-username")) from None


def _compare_all(
    workloads: list[Workload],
    history: PrometheusHistory,
    recommender: DryRecommender,
    more_scopes: Sequence[str],
) -> tuple[list[Comparison], dict[WorkloadId, str]]:
    """Goes a namespace at a time, so that the history of only one is in memory."""
    comparisons: list[Comparison] = []
    skipped: dict[WorkloadId, str] = {}
    with progress("Reading history") as show:
        for namespace, neighbours in groupby(workloads, lambda each: each.id.namespace):
            done = len(comparisons) + len(skipped)
            show(f"Reading the history of {namespace} ({done} of {len(workloads)} workloads done)")
            try:
                past = history.read(namespace, recommender.now)
            except QueryTooLargeError as error:
                skipped.update({workload.id: str(error) for workload in neighbours})
                continue
            except HistoryError as error:
                raise CliError(str(error)) from None
            for workload in neighbours:
                show(f"Sizing {workload.id} in {namespace}")
                result = _compare_one(workload, past, recommender, more_scopes)
                if isinstance(result, str):
                    skipped[workload.id] = result
                else:
                    comparisons.append(result)
    return with_shared_nodes(comparisons, recommender), skipped


def _compare_one(
    workload: Workload, past: list[PodHistory], recommender: DryRecommender, more_scopes: Sequence[str]
) -> Comparison | str:
    """The comparison, or the reason why there is none."""
    own = list(filter(was_pod_of(recommender.cluster, workload.id), past))
    comparison = compare(workload, own, recommender, more_scopes)
    return comparison if comparison.has_usage else _NO_USAGE


def _why_nothing(skipped: dict[WorkloadId, str], settings: HistorySettings) -> str:
    if other := next((each for each, reason in skipped.items() if reason != _NO_USAGE), None):
        return f"cannot size {_listed([other])}: {skipped[other]}"
    return (
        f"Prometheus at {settings.public_address} has no usage for {_listed(list(skipped))}: check that it "
        f"holds {settings.history_memory_metric} for this cluster, and any --prometheus-cluster-filter"
    )


def _print_manifests(
    comparisons: list[Comparison], cluster: Cluster, settings: Settings, mode: str, form: Format
) -> None:
    if left_out := list(flags_left_out(settings)):
        warn(f"a VPA has no field for {', '.join(left_out)}: give the recommender the same flags")
    if not cluster.vpas.is_available:
        warn(f"{cluster.vpas.problem}, so existing VPAs were not looked for")
    if covered := [each.workload.id for each in comparisons if each.workload.vpa_names]:
        warn(f"no manifest for {_listed(covered)}: there is a VPA already")
    taken = set(cluster.vpas.objects)
    manifests = []
    for comparison in comparisons:
        if not (workload := comparison.workload).vpa_names:
            name = free_name(workload.id, taken)
            taken.add((workload.id.namespace, name))
            policies = container_policies(workload, comparison.containers, settings[RecommendationSettings])
            manifests.append(manifest(workload, comparison.suggested.scope, name, mode, policies))
    if form is Format.JSON:
        print_json({"apiVersion": "v1", "kind": "List", "items": manifests})
    else:
        print_yaml(*manifests)


def _listed(workloads: Sequence[WorkloadId]) -> str:
    return listed([f"{each.kind} {each.namespace}/{each.name}" for each in workloads])
