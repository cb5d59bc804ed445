"""Follows the total demand of each VPA that has an HPA, from pass to pass. Other VPAs have no state here."""

import logging
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vpa_common.aggregation.demand import Demand, with_whole_pod
from vpa_common.aggregation.settings import AggregationSettings, EstimatorSettings, RecommendationSettings
from vpa_common.api.checkpoint import CachedCheckpoint
from vpa_common.api.hpa import Hpa, HpaIndex, UtilisationTarget, decode_hpa
from vpa_common.api.hpa_status import HpaCase, HpaStatus
from vpa_common.api.keda import decode_scaled_object, with_paused
from vpa_common.api.meta import OUR_GROUP, Key, WorkloadId
from vpa_common.api.pod import Pod
from vpa_common.api.status import ScaleUpPoint
from vpa_common.api.vpa import Vpa
from vpa_common.kube.cluster import Cluster
from vpa_common.kube.resources import HPAS, SCALED_OBJECTS
from vpa_common.runtime.flags import Settings
from vpa_common.runtime.loop import in_turns
from vpa_common.sizing.reasons import Reason, Why
from vpa_recommender.history.model import PodHistory
from vpa_recommender.hpa.measuring import Sample, past_demand, total_now, usage_of
from vpa_recommender.hpa.planning import Entries, Planner
from vpa_recommender.hpa.pods import scaled_pods
from vpa_recommender.hpa.rules import CaseTracker
from vpa_recommender.settings import RecommenderSettings
from vpa_recommender.sources.usage import PodUsage, UsageBatch
from vpa_recommender.tracking.sampling import CLOCK_SKEW_SECONDS
from vpa_recommender.tracking.tracker import Tracker

log = logging.getLogger(__name__)

# The format is in the name, so a release that does not know a newer one leaves it as it is.
DEMAND_ANNOTATION = f"{OUR_GROUP}/total-demand-v1"

_PASSES_WITHOUT_HPA = 3  # An HPA that is replaced may be missing for a moment.
_KEPT_SECONDS = 8 * 86400
_LONGEST_GAP_SECONDS = 90
_FRESH_SECONDS = 300
_NEVER_SCALED = ("DaemonSet", "Job", "CronJob")


class BesideHpa(NamedTuple):
    entries: Entries
    status: HpaStatus | None = None
    whys: Sequence[Why] = ()
    scale_up_points: Sequence[ScaleUpPoint] = ()


@dataclass
class _Followed:
    """One VPA beside an HPA."""

    demand: Demand
    status: HpaStatus | None  # The cached status may not show the last write yet.
    cases: CaseTracker
    hpas: Sequence[Hpa] = ()
    passes_without_hpa: int = 0
    pods: list[Pod] = field(default_factory=list)
    has_other_pods: bool = False  # Of the VPA, but not under the HPA.
    per_pod_entries: Entries | None = None
    sample: Sample | None = None  # The newest, as it was measured.
    current: dict[str, float] = field(default_factory=dict)  # The same, as it was counted.
    is_sample_new: bool = False
    ready: frozenset[str] = frozenset()  # The pods of that sample.
    has_past: bool = False


class Cooperation:
    """In each pass, call `follow`, then read usage through `watching`, then call `size` for each VPA."""

    def __init__(self, cluster: Cluster, tracker: Tracker, settings: Settings) -> None:
        self._cluster = cluster
        self._tracker = tracker
        self._own = settings[RecommenderSettings]
        self._half_life = settings[AggregationSettings].cpu_histogram_decay_half_life
        self._margin = settings[EstimatorSettings].recommendation_margin_fraction
        self._shaping = settings[RecommendationSettings]
        self._hpas = cluster.watch(HPAS, decode_hpa, needed_for="sizing beside HPAs")
        self._keda = cluster.watch(SCALED_OBJECTS, decode_scaled_object, needed_for="following KEDA's pauses")
        self.index = HpaIndex((), cluster.index.owners)
        self._followed: dict[tuple[Key, WorkloadId], _Followed] = {}
        self._is_first = True  # Only in the first pass can a status know more than we do.

    async def follow(self, vpas: Sequence[Vpa], stored: Callable[[Vpa], Iterable[CachedCheckpoint]]) -> None:
        """Finds the VPAs that have an HPA, and the pods under both."""
        every_hpa = with_paused(self._hpas.objects.values(), self._keda.objects.values())
        self.index = HpaIndex(every_hpa, self._cluster.index.owners)
        followed = {}
        async for vpa in in_turns(vpas if every_hpa or self._followed or self._is_first else ()):
            hpas = [each for each in self.index.sharing_pods_with(vpa.target) if each.targets]
            known = self._followed.get((vpa.key, vpa.target))
            if not vpa.spec.cooperates_with_hpa or not (hpas or known or (self._is_first and vpa.hpa_status)):
                continue
            known = known or self._start(vpa, hpas, stored(vpa))
            is_missed = bool(known.pods) and self._hpas.is_available
            known.passes_without_hpa = 0 if hpas else known.passes_without_hpa + is_missed
            if known.passes_without_hpa > _PASSES_WITHOUT_HPA:
                known = _Followed(known.demand, None, CaseTracker(), (), known.passes_without_hpa)
            known.hpas = hpas or known.hpas
            known.demand.forget_before(time.time() - _KEPT_SECONDS)
            if known.hpas or known.demand.series:
                followed[vpa.key, vpa.target] = known
        self._followed = followed
        self._is_first = False
        self._find_pods()

    async def watching(self, batches: AsyncIterable[UsageBatch]) -> AsyncIterator[UsageBatch]:
        """The same usage, which also counts towards demand as it is read."""
        wanted = {pod.key for known in self._followed.values() for pod in known.pods}
        samples: dict[Key, Sample] = {}
        async for batch in batches:
            if wanted:
                samples |= {row[0]: each for row in usage_of(batch, wanted) if (each := self._believed(row))}
            yield batch
        now = time.time()
        async for known in in_turns(list(self._followed.values())):
            if (total := total_now(known.pods, samples, now)) and total.at > known.demand.latest:
                self._count(known, total._replace(at=min(total.at, now)))

    def per_pod_entries(self, vpa: Vpa) -> Entries | None:
        """The last ones that `size` was given. The 5% rule must compare with those, not with ours."""
        return known.per_pod_entries if (known := self._active(vpa)) else None

    def size(self, vpa: Vpa, entries: Entries) -> BesideHpa:
        hpas = sorted(self.index.sharing_pods_with(vpa.target), key=lambda hpa: hpa.key)
        points = [point for hpa in hpas for point in hpa.scale_up_points()]
        whys = []
        if not self._hpas.is_available and vpa.target.kind not in _NEVER_SCALED:
            points = vpa.status.scale_up_points
            if vpa.spec.cooperates_with_hpa:
                whys.append(Why(Reason.CannotReadHpas, f"The recommender {self._hpas.problem}"))
        if (known := self._active(vpa)) is None:
            return BesideHpa(entries, None, whys, points)
        known.per_pod_entries = entries
        pods = scaled_pods(
            self._cluster, vpa.target, known.hpas[0], known.pods, has_others=known.has_other_pods
        )
        is_fresh = known.sample and time.time() - known.sample.at < _FRESH_SECONDS
        current = known.current if is_fresh else {}
        planner = Planner(
            vpa, known.hpas, pods, known.demand, current, known.status, self._shaping, self._margin
        )
        if known.is_sample_new and planner.service:
            known.cases.observe(planner.case_now())
        known.is_sample_new = False
        status = known.status = planner.status(known.cases.case, self._own.recommender_name)
        return BesideHpa(planner.overridden(entries, status), status, [*whys, *planner.whys()], points)

    def annotations(self, vpa: Vpa, container: str) -> dict[str, str]:
        """For the container's checkpoint."""
        known = self._followed.get((vpa.key, vpa.target))
        return {DEMAND_ANNOTATION: known.demand.pack(container)} if known and known.demand.series else {}

    def lacks_past(self, vpa: Vpa) -> bool:
        known = self._active(vpa)
        return known is not None and not known.has_past

    def add_past(self, vpa: Vpa, pods: Sequence[PodHistory], step: float) -> None:
        if (known := self._active(vpa)) is None or known.has_past:
            return
        known.has_past = True
        past = past_demand(pods, step, self._half_life)
        if past.seconds >= known.demand.seconds:  # Prometheus has our live samples too.
            known.demand = past

    def _active(self, vpa: Vpa) -> _Followed | None:
        known = self._followed.get((vpa.key, vpa.target)) if self._followed else None
        return known if known and known.hpas else None

    def _start(self, vpa: Vpa, hpas: Sequence[Hpa], checkpoints: Iterable[CachedCheckpoint]) -> _Followed:
        demand = Demand(self._half_life)
        for each in checkpoints:
            if (text := each.metadata.annotations.get(DEMAND_ANNOTATION)) and each.target == vpa.target:
                try:
                    demand.unpack(text, time.time() + CLOCK_SKEW_SECONDS)
                except ValueError as error:
                    log.warning("Cannot load the total demand in %s: %s", "/".join(each.key), error)
        status = vpa.hpa_status
        if status and hpas and not any(each.is_paused or each.key[1] == status.name for each in hpas):
            status = None  # It is about the workload that the VPA targeted before.
        is_at_an_end = status and status.case is not HpaCase.LEFT_ALONE
        cases = CaseTracker(status.case) if status and is_at_an_end else CaseTracker()
        return _Followed(demand, status, cases, [_last_seen(vpa, status)] if status else ())

    def _find_pods(self) -> None:
        by_target: dict[WorkloadId, list[_Followed]] = {}
        for (_, target), known in self._followed.items():
            known.pods, known.has_other_pods = [], False
            if known.hpas:
                by_target.setdefault(target, []).append(known)
        for controller, pods in self._tracker.by_controller() if by_target else ():
            owners = self._cluster.index.owners(controller)
            for known in (each for owner in owners for each in by_target.get(owner, ())):
                if any(hpa.target in owners for hpa in known.hpas):
                    known.pods += pods
                else:
                    known.has_other_pods = True

    def _believed(self, row: PodUsage) -> Sample | None:
        key, sampled, containers = row
        tracked = self._tracker.tracked.get(key)
        if tracked is None or sampled < tracked.pod.start_time:
            return None
        ceilings = self._tracker.ceilings(tracked)
        usage = {name: cpu for name, cpu, _ in containers if tracked.streams(name)}
        # A missing value is NaN, which fails this test too.
        is_possible = all(cpu <= ceilings[name].cpu for name, cpu in usage.items())
        return Sample(sampled, usage) if usage and is_possible else None

    def _count(self, known: _Followed, total: Sample) -> None:
        ready = frozenset(pod.uid for pod in known.pods if pod.ready_since is not None)
        amounts = total.millicores
        if known.sample and ready != known.ready:
            # While load moves between pods it can be measured in both, so a rise waits for the next sample.
            before = known.sample.millicores
            amounts = {name: min(amount, before.get(name, amount)) for name, amount in amounts.items()}
        interval = self._own.recommender_interval
        gap = total.at - known.sample.at if known.sample else interval
        known.demand.add(amounts, total.at, min(gap, max(2 * interval, _LONGEST_GAP_SECONDS)))
        known.current = with_whole_pod(amounts)
        known.sample = total
        known.is_sample_new = True
        known.ready = ready


def _last_seen(vpa: Vpa, status: HpaStatus) -> Hpa:
    """Stands in for an HPA that is missing when the recommender starts."""
    targets = tuple(
        UtilisationTarget(each.resource, each.container_name, each.target_utilization)
        for each in status.metrics
    )
    return Hpa((vpa.key[0], status.name), vpa.target, targets, status.min_replicas, status.max_replicas)
