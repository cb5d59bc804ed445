"""Works out each VPA's recommendations from the aggregates, once in each pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vpa_common.aggregation.estimator import Estimate, Estimates, Estimator
from vpa_common.aggregation.recommendation import LearningPeriods
from vpa_common.aggregation.store import AggregateStore, Series
from vpa_common.aggregation.strategies import Estimators
from vpa_common.api.codec import format_time
from vpa_common.api.meta import Key
from vpa_common.api.status import Learning
from vpa_common.api.vpa import Vpa
from vpa_common.kube.cluster import Cluster
from vpa_common.runtime.loop import in_turns
from vpa_recommender.estimating.entries import Entries, EntryBuilder, no_lower_than
from vpa_recommender.estimating.learning import LearningRules, already_learnt, end_times, with_span_as_history
from vpa_recommender.estimating.screening import GroupScreen, by_series
from vpa_recommender.hpa.cooperation import BesideHpa, Cooperation
from vpa_recommender.tracking.retention import GroupState, Retention
from vpa_recommender.tracking.runs import ENOUGH_RUNS, CronJobRuns, Runs
from vpa_recommender.tracking.tracker import Members

_SERIES_AT_ONCE = 256  # So that the merged histograms fit the processor's cache.


@dataclass
class _Pending:
    """What one pass leaves for a VPA's next."""

    published_for: object = None  # The spec and annotations. Unset at start, so that new flags show at once.
    after_oom: set[Series] = field(default_factory=set)  # These are published anew, whatever the 5% rule.
    learning: Learning | None = None  # The cached status may not show the last write yet.
    screen: GroupScreen = field(default_factory=GroupScreen)
    was_idle: bool = False  # It had no pod.


class Decision(NamedTuple):
    entries: Entries
    learning: Learning
    beside_hpa: BesideHpa


class Recommendations:
    """In each pass, call `estimate` for all VPAs, then `decide` and `note_published` for each."""

    def __init__(
        self,
        cluster: Cluster,
        store: AggregateStore,
        retention: Retention,
        estimators: Estimators,
        builder: EntryBuilder,
        learning: LearningRules,
        runs: CronJobRuns,
        hpas: Cooperation,
    ) -> None:
        self.hpas = hpas
        self._cluster = cluster
        self._store = store
        self._retention = retention
        self._estimators = estimators
        self._builder = builder
        self._learning = learning
        self._runs = runs
        self.finished_learning: list[Vpa] = []  # In this pass, for at least one container and resource.
        self._pending: dict[Key, _Pending] = {}
        self._estimates: dict[Key, Mapping[Series, Estimate]] = {}

    def note_oom(self, vpa: Key, series: Series) -> None:
        self._pending.setdefault(vpa, _Pending()).after_oom.add(series)

    def note_published(self, vpa: Vpa) -> None:
        pending = self._pending[vpa.key]
        pending.published_for = _configuration(vpa)
        pending.after_oom = set()

    async def estimate(self, vpas: Sequence[Vpa]) -> None:
        """For all VPAs together, since numpy's cost is by the call more than by the row."""
        self._pending = {vpa.key: self._pending.get(vpa.key) or _Pending() for vpa in vpas}
        self.finished_learning = []
        self._estimates = {}
        by_estimator: dict[Estimator, list[Vpa]] = {}
        for vpa in vpas:
            by_estimator.setdefault(self._estimators.of(vpa.spec), []).append(vpa)
        for estimator, alike in by_estimator.items():
            await self._estimate_with(estimator, alike)

    async def _estimate_with(self, estimator: Estimator, vpas: Sequence[Vpa]) -> None:
        series: dict[Key, list[Series]] = {}
        row_sets: list[list[int]] = []
        async for vpa in in_turns(vpas):
            rows = dict(self._store.series_for(vpa.target, vpa.metadata.name))
            series[vpa.key] = list(rows)
            row_sets += rows.values()
        found = Estimates.zeros(len(row_sets))
        async for first in in_turns(range(0, len(row_sets), _SERIES_AT_ONCE)):
            found.put(first, estimator(self._store, row_sets[first : first + _SERIES_AT_ONCE]))
        first = 0
        for key, own in series.items():
            self._estimates[key] = by_series(own, found, first)
            first += len(own)

    async def decide(self, vpa: Vpa, pods: Members, now: float, *, lacks_history: bool) -> Decision:
        """`lacks_history` says that Prometheus can't be read, so the aggregates hold only live samples."""
        pending = self._pending[vpa.key]
        earlier = pending.learning or vpa.status.learning
        period = LearningPeriods.of(vpa.spec, self._builder.settings).of_workload
        runs = self._runs_of(vpa, earlier, bool(pods.pods), now)
        estimates = self._estimates.pop(vpa.key)
        spanned = with_span_as_history(estimates) if runs.total >= ENOUGH_RUNS else estimates
        entries = await self._entries(vpa, pods, spanned, lacks_history)
        # What stays published while Prometheus is down has had its learning period.
        learnt = already_learnt(vpa.status, self._learning.recommender, period) if lacks_history else ()
        pending.learning = self._learning.status(
            entries[None], estimates, period, now, earlier=earlier, runs=runs, learnt=learnt
        )
        if earlier and earlier.containers and end_times(earlier).keys() - end_times(pending.learning).keys():
            self.finished_learning.append(vpa)
        beside_hpa = self.hpas.size(vpa, entries)
        return Decision(beside_hpa.entries, pending.learning, beside_hpa)

    async def _entries(
        self, vpa: Vpa, pods: Members, estimates: Mapping[Series, Estimate], lacks_history: bool
    ) -> Entries:
        pending = self._pending[vpa.key]
        published = self._cluster.groups(vpa)
        shown = self.hpas.per_pod_entries(vpa) or (published.entries if published else {})
        if lacks_history:
            estimates = no_lower_than(estimates, shown)
            if pending.published_for is None:  # Groups with no pod are known only from the status.
                for scope in filter(None, shown):
                    self._retention.remember(vpa.target, scope, GroupState())
        if pending.published_for != _configuration(vpa):
            shown = {}
        groups = self._retention.groups.get(vpa.target, {})
        items = self._builder.entries(
            vpa, pods.containers, estimates, groups, shown, pending.after_oom, pending.screen
        )
        return {scope: entries async for scope, entries in in_turns(items)}

    def _runs_of(self, vpa: Vpa, earlier: Learning | None, has_pods: bool, now: float) -> Runs:
        """Where no Job tells the runs apart, one begins when pods appear after a pass that saw none."""
        counted = Runs(earlier.runs, earlier.last_run) if earlier else Runs()
        if vpa.target.is_built_in:
            return counted.including(self._runs.jobs_of(vpa.target))
        pending = self._pending[vpa.key]
        has_begun = has_pods and (pending.was_idle or not counted.total)
        pending.was_idle = not has_pods
        return counted.including([format_time(now)] if has_begun else [])


def _configuration(vpa: Vpa) -> object:
    return vpa.spec_version, vpa.metadata.annotations
