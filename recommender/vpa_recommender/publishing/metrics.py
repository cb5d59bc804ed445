"""Prometheus metrics of what is published: targets, conditions and counts of VPAs."""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from prometheus_client import REGISTRY
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from vpa_common.api.quantity import CPU, MEMORY
from vpa_common.api.status import Condition
from vpa_common.api.vpa import UpdateMode, Vpa
from vpa_common.runtime.metrics import boolean_label
from vpa_common.sizing.groups import Scope
from vpa_common.sizing.reasons import Reason
from vpa_recommender.estimating.entries import Entries
from vpa_recommender.publishing.conditions import HISTORY_LOADED

_VPA_LABELS = ("vpa_namespace", "vpa_name")


class Report(NamedTuple):
    """What one pass decided for one VPA."""

    vpa: Vpa
    entries: Entries
    conditions: list[Condition]


class VpaMetrics(Collector):
    """Made at scrape time from the last pass's reports, so a deleted VPA or group leaves no series behind."""

    def __init__(self, most_groups: int) -> None:
        self.reports: list[Report] = []
        self._most_groups = most_groups
        REGISTRY.register(self)

    def collect(self) -> Iterator[Metric]:
        reports = self.reports
        targets = GaugeMetricFamily(
            "vpa_recommender_target",
            "A recommended target, in cores or bytes. The workload-wide one has an empty scope.",
            labels=(*_VPA_LABELS, "container", "resource", "scope", "scope_value"),
        )
        reasons = GaugeMetricFamily(
            "vpa_recommender_reason",
            "1 for each reason in a VPA's conditions.",
            labels=(*_VPA_LABELS, "reason"),
        )
        history = GaugeMetricFamily(
            "vpa_recommender_history_loaded",
            "Whether a VPA's history was read from Prometheus.",
            labels=_VPA_LABELS,
        )
        for vpa, entries, conditions in reports:
            for scope in (None, *self._exported_groups(entries)):
                for entry in entries[scope]:
                    for resource, target in entry.target.items():
                        labels = (*vpa.key, entry.container_name, resource, *(scope or ("", "")))
                        targets.add_metric(labels, target.milli / 1000 if resource == CPU else target.value)
            for reason in sorted({condition.reason for condition in conditions if condition.reason}):
                reasons.add_metric((*vpa.key, reason), 1)
            for condition in conditions:
                if condition.type == HISTORY_LOADED:
                    history.add_metric(vpa.key, condition.status == "True")
        yield from (targets, reasons, history, _object_counts(reports))

    def _exported_groups(self, entries: Entries) -> list[Scope]:
        """Past the limit, those with the most memory."""
        scopes = list(filter(None, entries))
        if not 0 <= self._most_groups < len(scopes):
            return scopes

        def memory(scope: Scope) -> int:
            return sum(entry.target[MEMORY].value for entry in entries[scope] if MEMORY in entry.target)

        return heapq.nlargest(self._most_groups, scopes, key=memory)


def _object_counts(reports: list[Report]) -> Metric:
    labels = ("update_mode", "has_recommendation", "api", "matches_pods", "unsupported_config")
    family = GaugeMetricFamily(
        "vpa_recommender_vpa_objects_count", "VPAs that this recommender serves.", labels=labels
    )
    counts: Counter[tuple[str, ...]] = Counter()
    for vpa, entries, conditions in reports:
        kinds = {condition.type for condition in conditions}
        mode = vpa.spec.update_policy.update_mode or UpdateMode.RECREATE
        matches, unsupported = Reason.NoPodsMatched.name not in kinds, Reason.ConfigUnsupported.name in kinds
        counts[
            mode, boolean_label(entries[None]), "v1", boolean_label(matches), boolean_label(unsupported)
        ] += 1
    both = ("false", "true")
    for values in itertools.product(UpdateMode, both, ("v1beta1", "v1beta2", "v1"), both, both):
        family.add_metric([str(value) for value in values], counts[values])
    return family
