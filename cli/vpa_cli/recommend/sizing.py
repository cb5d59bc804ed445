"""What the recommender would publish for a VPA, had it just started from this history."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vpa_common.aggregation.estimator import Estimate
from vpa_common.aggregation.settings import AggregationSettings, EstimatorSettings, RecommendationSettings
from vpa_common.aggregation.store import AggregateStore, Series
from vpa_common.aggregation.strategies import Estimators
from vpa_common.aggregation.streams import SampleStreams
from vpa_common.api.hpa import Hpa
from vpa_common.api.hpa_status import HpaStatus
from vpa_common.api.node import Node
from vpa_common.api.pod import Containers, Pod, Role
from vpa_common.api.vpa import Vpa
from vpa_common.kube.cluster import RuledCluster
from vpa_common.runtime.flags import Settings
from vpa_common.sizing.daemons import Daemon
from vpa_common.sizing.groups import Advice, GroupIndex, Scope, scopes_of
from vpa_common.sizing.plan import next_plan
from vpa_common.sizing.plan.inputs import Inputs, Situation
from vpa_common.sizing.record import Record
from vpa_common.sizing.sizer import Sizer, SizingSettings
from vpa_recommender.estimating.entries import Entries, EntryBuilder
from vpa_recommender.history.model import PodHistory
from vpa_recommender.history.settings import HistorySettings
from vpa_recommender.hpa.measuring import past_demand
from vpa_recommender.hpa.planning import Planner
from vpa_recommender.hpa.pods import scaled_pods
from vpa_recommender.settings import RecommenderSettings
from vpa_recommender.tracking.retention import Retention
from vpa_recommender.tracking.seeding import Seeder


class Published(NamedTuple):
    groups: GroupIndex
    estimates: dict[Series, Estimate]
    placed: list[tuple[Pod, tuple[Scope, ...]]]  # Each live pod, with its group and fallbacks.
    hpa: HpaStatus | None
    vpa: Vpa


@dataclass(frozen=True)
class DryRecommender:
    cluster: RuledCluster
    settings: Settings
    now: float
    daemons_on: Callable[[Node], Sequence[Daemon]] = lambda _: ()

    def seeded(self, vpa: Vpa, past: Sequence[PodHistory]) -> tuple[AggregateStore, Retention]:
        """A store that holds just this history, in each of the VPA's tiers."""
        aggregation = self.settings[AggregationSettings]
        defaults = RecommenderSettings()
        store = AggregateStore(aggregation)
        retention = Retention(SampleStreams(store), defaults.retention)
        seeder = Seeder(
            self.cluster,
            store,
            retention,
            lambda *_: aggregation.memory_aggregation_interval,
            self.settings[HistorySettings].step,
            defaults.recommender_interval,
        )
        add = seeder.adder(vpa, ("", *vpa.spec.scope_keys), self.now)
        for each in past:
            add(each)
        return store, retention

    def publish(
        self, vpa: Vpa, live: Sequence[Pod], past: Sequence[PodHistory], hpas: Sequence[Hpa]
    ) -> Published:
        store, retention = self.seeded(vpa, past)
        keys = vpa.spec.scope_keys
        placed = [(pod, scopes_of(keys, pod, self.cluster.node(pod.known_node))) for pod in live]
        occupied = {scope: scopes[at + 1 :] for _, scopes in placed for at, scope in enumerate(scopes)}
        retention.age_groups([(vpa.target, occupied)], 0.0)

        rows = dict(store.series_for(vpa.target, vpa.metadata.name))
        estimator = Estimators(SampleStreams(store), self.settings[EstimatorSettings]).of(vpa.spec)
        estimates = dict(zip(rows, estimator(store, list(rows.values())), strict=True)) if rows else {}
        containers = {
            each.name: each.role for pod in live for each in pod.spec.containers if each.role is not Role.INIT
        }
        builder = EntryBuilder(self.settings[RecommendationSettings])
        known = retention.groups.get(vpa.target, {})
        entries: Entries = dict(builder.entries(vpa, containers, estimates, known, {}))
        status = None
        if hpas:
            planner = self._planner(vpa, live, past, hpas)
            status = planner.status(planner.case_now(), RecommenderSettings().recommender_name)
            entries = planner.overridden(entries, status)
        return Published(GroupIndex.of(entries), estimates, placed, status, vpa)

    def new_pod(self, vpa: Vpa, pod: Pod, scopes: tuple[Scope, ...], advice: Advice) -> Containers:
        """What the webhook would give such a pod, once the VPA has learnt."""
        inputs = Inputs.of(Situation(vpa), Record(), pod, scopes, advice)
        rules, nodes = self.cluster.rules(pod.namespace), self.cluster.nodes.objects.values()
        sizer = Sizer(vpa.spec, rules, nodes, SizingSettings(), daemons_on=self.daemons_on)
        node = self.cluster.node(pod.pinned_node)
        return sizer.new_pod(pod, next_plan(inputs, self.now).for_new_pod, node, ()).settled

    def _planner(
        self, vpa: Vpa, live: Sequence[Pod], past: Sequence[PodHistory], hpas: Sequence[Hpa]
    ) -> Planner:
        """The newest step of the history stands in for the present demand."""
        half_life = self.settings[AggregationSettings].cpu_histogram_decay_half_life
        demand = past_demand(past, self.settings[HistorySettings].step, half_life)
        under = [pod for pod in live if hpas[0].target in self.cluster.index.owners(pod.controller)]
        pods = scaled_pods(self.cluster, vpa.target, hpas[0], under, has_others=len(under) < len(live))
        margin = self.settings[EstimatorSettings].recommendation_margin_fraction
        shaping = self.settings[RecommendationSettings]
        return Planner(vpa, hpas, pods, demand, demand.newest, None, shaping, margin)
