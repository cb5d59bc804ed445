"""The recommender's pass, which runs the stages in order.

Usage comes from `sources`, `tracking` adds it to the aggregates, `estimating` turns those into
recommendations, and `publishing` writes them. `storage` keeps the aggregates across restarts.
"""

import asyncio
import logging
import time
from collections.abc import Iterator, Sequence
from functools import partial

from vpa_common.aggregation.settings import (
    AggregationSettings,
    EstimatorSettings,
    MemoryRules,
    RecommendationSettings,
)
from vpa_common.aggregation.store import AggregateStore
from vpa_common.aggregation.strategies import Estimators
from vpa_common.aggregation.streams import SampleStreams
from vpa_common.api.container_policy import NO_POLICY
from vpa_common.api.meta import Key, WorkloadId
from vpa_common.api.pod_decoding import decode_pod
from vpa_common.api.quantity import CPU, MEMORY
from vpa_common.api.selector import Selector
from vpa_common.api.status import Condition
from vpa_common.api.vpa import UnreadableVpa, Vpa
from vpa_common.kube.client import ApiError, Client
from vpa_common.kube.cluster import RuledCluster
from vpa_common.kube.resources import PODS
from vpa_common.runtime.flags import Settings
from vpa_common.runtime.loop import in_turns
from vpa_common.runtime.metrics import boolean_label
from vpa_common.runtime.settings import CommonSettings
from vpa_common.sizing.matching import precedence
from vpa_common.sizing.reasons import Reason, Why
from vpa_recommender.estimating.entries import EntryBuilder
from vpa_recommender.estimating.learning import LearningRules
from vpa_recommender.estimating.recommendations import Recommendations
from vpa_recommender.history.settings import HistorySettings
from vpa_recommender.hpa.cooperation import Cooperation
from vpa_recommender.ledger.keeper import Ledger
from vpa_recommender.metrics import AGGREGATES, METRICS_RESPONSES, timed
from vpa_recommender.publishing.conditions import HISTORY_LOADED, stated, warning
from vpa_recommender.publishing.statuses import Statuses
from vpa_recommender.settings import RecommenderSettings
from vpa_recommender.sources.external import ExternalMetrics
from vpa_recommender.sources.metrics_api import MetricsApi
from vpa_recommender.sources.usage import UsageSource
from vpa_recommender.storage.checkpoints import Checkpoints
from vpa_recommender.tracking.backfill import Backfill
from vpa_recommender.tracking.node_memory import NodeMemory
from vpa_recommender.tracking.oom import OomWatcher
from vpa_recommender.tracking.pressure import Pressure
from vpa_recommender.tracking.quality import Quality
from vpa_recommender.tracking.retention import Retention
from vpa_recommender.tracking.runs import CronJobRuns
from vpa_recommender.tracking.sampling import Sampler
from vpa_recommender.tracking.tracker import Tracker

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 3600


class Recommender:
    def __init__(self, client: Client, settings: Settings) -> None:
        common = settings[CommonSettings]
        own = settings[RecommenderSettings]
        self._aggregation = settings[AggregationSettings]
        self._settings = own
        self._per_vpa_config = common.feature_gates.per_vpa_config
        self.cluster = cluster = RuledCluster(
            client, common.vpa_object_namespace, common.ignored_vpa_object_namespaces, changes_pods=False
        )
        self.pods = pods = cluster.watch(
            PODS, decode_pod, keep=lambda pod: not pod.is_finished and cluster.serves(pod.namespace)
        )
        self._store = store = AggregateStore(self._aggregation)
        streams = SampleStreams(store)
        self._quality = Quality(store)
        self._retention = Retention(streams, own.retention)
        self._tracker = Tracker(cluster, pods, streams, own, self._aggregation, self._per_vpa_config)
        self._nodes = NodeMemory(cluster, self._tracker, streams)
        self._ooms = OomWatcher(cluster, pods, self._tracker, streams, self._quality, self._nodes)
        self._sampler = Sampler(self._tracker, streams, self._quality, own.recommender_interval)
        self._runs = CronJobRuns(cluster)
        container_label = settings[HistorySettings].container_name_label or "name"
        self._source = self._usage_source(container_label)
        throttling = own.external_metrics_cpu_throttling_metric
        waiting = partial(ExternalMetrics, client, {CPU: throttling}, container_label) if throttling else None
        margin = settings[EstimatorSettings].recommendation_margin_fraction
        self._pressure = Pressure(self._tracker, streams, margin, waiting)
        self._hpas = Cooperation(cluster, self._tracker, settings)
        self._ledger = Ledger(cluster, pods.objects, settings)
        self._passing = asyncio.Lock()
        self._checkpoints: Checkpoints | None = None
        self.backfill: Backfill | None = None
        if own.storage == "prometheus":
            self.backfill = Backfill(
                settings[HistorySettings],
                cluster,
                store,
                self._retention,
                self._memory_interval,
                own.recommender_interval,
                self._passing,
                self._runs,
                self._tracker.past_usage_check,
                self._hpas,
            )
        else:
            self._checkpoints = Checkpoints(cluster, streams, self._retention, own, self._memory_interval)
            self._checkpoints.saver.more_annotations = self._hpas.annotations
        estimators = Estimators(streams, settings[EstimatorSettings])
        builder = EntryBuilder(settings[RecommendationSettings])
        learning = LearningRules(own.recommender_name, own.recommender_interval)
        self._recommendations = Recommendations(
            cluster, store, self._retention, estimators, builder, learning, self._runs, self._hpas
        )
        self._statuses = Statuses(
            cluster, self._recommendations, self._quality, own, self._storage_conditions, self._per_vpa_config
        )
        self._watched_until: float | None = None
        self._without_vpa: set[WorkloadId] = set()
        self._swept_at = time.monotonic()

    async def one_pass(self) -> None:
        async with self._passing:
            with timed("total"):
                # A VPA that comes or changes during a pass waits for the next, when its history is in.
                served = self._served_vpas()
                vpas = self.readable_vpas()
                with timed("LoadPods"):
                    self._ooms.note_evictions()
                    await self._tracker.sync()
                with timed("LoadVPAs"):
                    await self._load_history(vpas)
                with timed("LoadMetrics"):
                    await self._sample()
                    self._nodes.observe()
                    self._count_ooms()
                    await self._pressure.observe(vpas, self.cluster.resize_support)
                with timed("UpdateVPAs"):
                    await self._update_statuses(served)
                with timed("MaintainCheckpoints"):
                    if self._checkpoints:
                        await self._checkpoints.save_due(vpas)
                        await self._checkpoints.collect_orphans()
                with timed("KeepLedger"):
                    await self._ledger.keep(self._hpas.index)
                with timed("GarbageCollect"):
                    self._collect_garbage()

    async def flush(self) -> None:
        if self._checkpoints:
            self._count_ooms(is_last=True)
            await self._checkpoints.flush(self.readable_vpas())
        await self._ledger.flush()

    def readable_vpas(self) -> list[Vpa]:
        return [vpa for vpa in self._served_vpas() if not isinstance(vpa, UnreadableVpa)]

    def _served_vpas(self) -> list[Vpa]:
        return [vpa for vpa in self.cluster.vpas.objects.values() if self._settings.serves(vpa)]

    async def _load_history(self, vpas: Sequence[Vpa]) -> None:
        await self._hpas.follow(
            vpas, self._checkpoints.own_or_inherited if self._checkpoints else lambda _: ()
        )
        if self.backfill:
            self.backfill.note(vpas)
        if self._checkpoints:
            await self._checkpoints.orphans.remove_owner_references()
            check = self._tracker.past_usage_check()
            async for vpa in in_turns(vpas):
                await self._checkpoints.restorer.restore(vpa, time.time(), check)

    async def _sample(self) -> None:
        problem = None
        try:
            await self._sampler.take_samples(self._ledger.watching(self._hpas.watching(self._source.read())))
        except ApiError as error:
            problem = f"Cannot read usage: {error}"
            log.warning("%s", problem)
        self._statuses.metrics_problem = problem
        METRICS_RESPONSES.labels(boolean_label(problem), "default-metrics-client").inc()

    def _count_ooms(self, *, is_last: bool = False) -> None:
        saved_at = self._checkpoints.restorer.saved_at if self._checkpoints else lambda _: 0.0
        for key, container, scope in self._ooms.count(time.time(), saved_at, may_wait=not is_last):
            self._recommendations.note_oom(key, (container, scope))
            if self._checkpoints and (vpa := self.cluster.vpas.objects.get(key)):
                self._checkpoints.saver.hurry(vpa)

    async def _update_statuses(self, vpas: Sequence[Vpa]) -> None:
        members = self._tracker.members()
        now = time.monotonic()
        elapsed = now - (self._watched_until or now)
        self._watched_until = None if self.cluster.staleness() else now
        occupied = ((vpa.target, members[vpa.key].groups) for vpa in vpas if vpa.key in members)
        # A VPA that was made during this pass has no members yet, so the last pass's answer counts too.
        earlier = self._without_vpa
        self._without_vpa = self._checkpoints.targets_without_vpa() if self._checkpoints else set()
        self._retention.age_groups(
            occupied, elapsed if self._watched_until else 0.0, earlier | self._without_vpa
        )
        ready = [vpa for vpa in vpas if not (self.backfill and self.backfill.should_hold(vpa))]
        await self._recommendations.estimate(ready)
        self._statuses.near_memory_limit = self._pressure.near_memory_limit
        self._statuses.nodes_short_of_memory = self._nodes.by_vpa()
        await self._statuses.update(ready, members)
        if self._checkpoints:
            for vpa in self._recommendations.finished_learning:  # So that a crash doesn't start it again.
                self._checkpoints.saver.hurry(vpa)

    def _storage_conditions(self, vpa: Vpa) -> Iterator[Condition]:
        if self.backfill:
            yield stated(
                HISTORY_LOADED, self.backfill.why_not_loaded(vpa), self.backfill.describe_loaded(vpa)
            )
        if self._checkpoints:
            index = self._checkpoints.index
            if problems := index.problems(vpa.key):
                yield warning(Why(Reason.CheckpointUnreadable, "; ".join(problems)))
            if vpa.spec.scope and not index.groups.is_available:
                yield warning(
                    Why(
                        Reason.GroupsNotStored,
                        f"A restart forgets the groups' history: {index.groups.problem}",
                    )
                )

    def _collect_garbage(self) -> None:
        stored = self._checkpoints.targets() if self._checkpoints else set()

        def is_wanted(workload: WorkloadId) -> bool:
            if workload in stored or workload in self.cluster.index.by_target:
                return True
            return workload.kind != "Job" and self.cluster.workload(workload) is not None

        def window(workload: WorkloadId, container: str) -> float:
            rules = self._memory_rules(workload, container)
            return rules.interval * rules.interval_count

        self._retention.drop_unwanted(is_wanted)
        if time.monotonic() - self._swept_at >= _SWEEP_SECONDS:
            self._swept_at = time.monotonic()
            self._retention.drop_expired(time.time(), window)
            self._runs.forget_deleted()
            self._ooms.forget_gone_pods(
                time.time() - max(self._aggregation.memory_aggregation_interval, 3600)
            )
        AGGREGATES.set(len(self._store.table))

    def _memory_interval(self, workload: WorkloadId, container: str) -> float:
        return self._memory_rules(workload, container).interval

    def _memory_rules(self, workload: WorkloadId, container: str) -> MemoryRules:
        vpas = self.cluster.index.by_target.get(workload) if self._per_vpa_config else None
        policy = min(vpas.values(), key=precedence).spec.policy_for(container) if vpas else NO_POLICY
        return self._aggregation.memory_rules(policy)

    def _usage_source(self, container_label: str) -> UsageSource:
        own = self._settings
        if not own.use_external_metrics:
            return MetricsApi(self.cluster.client, self.cluster.namespace)
        metrics = {CPU: own.external_metrics_cpu_metric, MEMORY: own.external_metrics_memory_metric}
        return ExternalMetrics(self.cluster.client, metrics, container_label, self._pods_with_selectors)

    def _pods_with_selectors(self) -> Iterator[tuple[Key, Selector]]:
        for key, known in self._tracker.tracked.items():
            if known.route.vpas and known.pod.phase != "Pending":
                workload = self.cluster.workload(known.route.tiers[0][0])
                yield key, (workload.selector() if workload else None) or Selector()
