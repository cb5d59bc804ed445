"""Publishes each VPA's status once in a pass: its recommendations, with conditions on what is amiss."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from vpa_common.api.codec import parse_time
from vpa_common.api.hpa import Hpa
from vpa_common.api.meta import Key, WorkloadId
from vpa_common.api.status import Condition, Learning, NearLimit, VpaStatus
from vpa_common.api.vpa import UnreadableVpa, Vpa
from vpa_common.kube.cluster import RuledCluster
from vpa_common.sizing.reasons import Reason, Why
from vpa_recommender.estimating.entries import Entries
from vpa_recommender.estimating.recommendations import Recommendations
from vpa_recommender.metrics import FIRST_RECOMMENDATION
from vpa_recommender.publishing.conditions import (
    NO_PODS,
    PROVIDED,
    findings,
    findings_in_spec,
    stated,
    warning,
    why_nothing_is_recommended,
    why_still_learning,
)
from vpa_recommender.publishing.metrics import Report, VpaMetrics
from vpa_recommender.publishing.publisher import Publisher
from vpa_recommender.settings import RecommenderSettings
from vpa_recommender.tracking.quality import Quality
from vpa_recommender.tracking.tracker import Members
from vpa_recommender.writing import for_each_vpa


class Statuses:
    def __init__(
        self,
        cluster: RuledCluster,
        recommendations: Recommendations,
        quality: Quality,
        settings: RecommenderSettings,
        storage_conditions: Callable[[Vpa], Iterator[Condition]],
        per_vpa_config: bool,
    ) -> None:
        self._per_vpa_config = per_vpa_config
        self._in_spec: dict[object, tuple[Why, ...]] = {}  # By the version of a VPA's spec.
        self.metrics_problem: str | None = None
        self.near_memory_limit: Mapping[Key, list[NearLimit]] = {}
        self.nodes_short_of_memory: Mapping[Key, list[str]] = {}
        self._cluster = cluster
        self._recommendations = recommendations
        self._quality = quality
        self._workers = settings.update_worker_count
        self._storage_conditions = storage_conditions
        self._publisher = Publisher(cluster)
        self._metrics = VpaMetrics(settings.max_group_metrics)

    async def update(self, vpas: Sequence[Vpa], members: Mapping[Key, Members]) -> None:
        reports: list[Report] = []
        self._quality.start_over()
        self._in_spec = {vpa.spec_version: self._findings_in_spec(vpa) for vpa in vpas}
        hpas = self._recommendations.hpas.index

        async def update_one(vpa: Vpa) -> None:
            pods = members.get(vpa.key) or Members()
            now = time.time()
            stored = [] if isinstance(vpa, UnreadableVpa) else list(self._storage_conditions(vpa))
            lacks_history = any(each.reason == Reason.HistoryUnavailable.name for each in stored)
            entries, learning, beside_hpa = await self._recommendations.decide(
                vpa, pods, now, lacks_history=lacks_history
            )
            sharing = hpas.sharing_pods_with(vpa.target)
            conditions = [*self._conditions(vpa, pods, entries, learning, sharing), *stored]
            # Both may say LowConfidence, and the containers' own says more.
            whys = filter(None, (*beside_hpa.whys, why_still_learning(learning, vpa)))
            conditions += {why.reason: warning(why) for why in whys}.values()
            reports.append(Report(vpa, entries, conditions))
            self._quality.note(vpa, list(pods.containers), entries[None], pods.pods)
            rest = VpaStatus(
                learning=learning,
                hpa=beside_hpa.status,
                scale_up_points=list(beside_hpa.scale_up_points),
                nodes_short_of_memory=self.nodes_short_of_memory.get(vpa.key, []),
                near_memory_limit=self.near_memory_limit.get(vpa.key, []),
            )
            await self._publisher.publish(vpa, entries, pods.governed, rest, conditions, now)
            self._recommendations.note_published(vpa)
            if entries[None] and not (
                vpa.status.recommendation and vpa.status.recommendation.container_recommendations
            ):
                FIRST_RECOMMENDATION.observe(now - parse_time(vpa.metadata.creation_timestamp))

        await for_each_vpa(vpas, self._workers, "status", update_one)
        self._metrics.reports = reports
        self._publisher.forget_deleted()

    def _findings_in_spec(self, vpa: Vpa) -> tuple[Why, ...]:
        known = self._in_spec.get(vpa.spec_version)
        return tuple(findings_in_spec(vpa, per_vpa_config=self._per_vpa_config)) if known is None else known

    def _conditions(
        self, vpa: Vpa, pods: Members, entries: Entries, learning: Learning, hpas: list[Hpa]
    ) -> Iterator[Condition]:
        # As upstream, which counts finished pods, a batch workload is not at fault once it has run.
        is_batch = vpa.target.kind in ("CronJob", "Job") and self._cluster.workload(vpa.target)
        has_run = is_batch and (learning.runs or entries[None])
        no_pods = None if pods.pods or has_run else NO_PODS
        if entries[None]:
            yield stated(PROVIDED, None)
        else:
            yield stated(PROVIDED, no_pods or why_nothing_is_recommended(vpa, pods, self.metrics_problem))
        yield from map(warning, filter(None, (no_pods, *self._in_spec[vpa.spec_version])))
        yield from map(warning, findings(vpa, pods, self._target_problem(vpa, pods), hpas))

    def _custom_target_problem(self, target: WorkloadId) -> str | None:
        """For one with no pods. They may be there, behind an owner that we may not read."""
        owners = self._cluster.custom_owners
        if (problem := self._cluster.scales.problems.get(target)) is None:
            return None
        forbidden = "; ".join(each.why_unread for each in owners.caches.values() if each.is_forbidden)
        hint = forbidden and f"Its pods may be owned through another kind. {forbidden}"
        if owners.find(target):
            return hint or None
        return f"Cannot read the scale of {target}: {problem}. {hint}".removesuffix(". ")

    def _target_problem(self, vpa: Vpa, pods: Members) -> str | None:
        target = vpa.target
        if pods.pods or target.is_pod_group:
            return None
        if not target.is_built_in:
            return self._custom_target_problem(target)
        cache = self._cluster.workloads[target.kind]
        if not cache.is_available:
            return f"The recommender {cache.problem}"
        return (
            None
            if self._cluster.workload(target)
            else f"{target} does not exist in namespace {target.namespace}"
        )
