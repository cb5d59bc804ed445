"""Decides which containers have too little history to be shrunk, and until about when. It does no I/O."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from vpa_common.aggregation.estimator import Estimate
from vpa_common.aggregation.store import Series
from vpa_common.api.codec import format_time, parse_time
from vpa_common.api.quantity import CPU, MEMORY
from vpa_common.api.status import ContainerRecommendation, Learning, LearningContainer, VpaStatus
from vpa_recommender.tracking.runs import ENOUGH_RUNS, Runs

# An end time is published again only once it is wrong by this share of the period, and this many passes.
_TOLERATED_SHARE = 0.1
_TOLERATED_PASSES = 10
_TOLERATED_SECONDS = 30
_ENOUGH_FOR_LIMITS_SECONDS = 3600  # Of samples. A short run often ends before its peak is sampled.
_LATEST_TIME = 253402300799  # The end of the year 9999, for a period that is meant never to end.


def with_span_as_history(estimates: Mapping[Series, Estimate]) -> dict[Series, Estimate]:
    """For batch work, which would need years of short runs to add up to a day."""
    return {series: _over_span(each) for series, each in estimates.items()}


def _over_span(estimate: Estimate) -> Estimate:
    return estimate._replace(history=max(estimate.history, estimate.span))


def already_learnt(status: VpaStatus, recommender: str, period: float) -> set[tuple[str, str]]:
    """The containers and resources that this status of ours lets the updater shrink."""
    learning = status.learning
    if not (learning and status.recommendation and learning.recommender == recommender):
        return set()
    if not _has_period(learning, period):
        return set()
    entries = status.recommendation.container_recommendations
    sized = {(entry.container_name, resource) for entry in entries for resource in entry.target}
    return sized - end_times(learning).keys()


@dataclass(frozen=True)
class LearningRules:
    recommender: str
    pass_interval: float

    def status(
        self,
        entries: Sequence[ContainerRecommendation],
        estimates: Mapping[Series, Estimate],
        period: float,
        now: float,
        *,
        earlier: Learning | None = None,
        runs: Runs | None = None,
        learnt: Collection[tuple[str, str]] = (),
    ) -> Learning:
        """`entries` are the workload-wide ones. The times of `earlier` are kept while they are near."""
        shown = end_times(earlier) if earlier and _has_period(earlier, period) else {}
        runs = runs or Runs()
        containers = []
        few_samples = []
        for entry in entries:
            name = entry.container_name
            estimate = estimates.get((name, None), Estimate(None, None, 0, 0))
            history = (_over_span(estimate) if runs.total >= ENOUGH_RUNS else estimate).history
            until = {
                resource: self._end_time(now + period - history, period, shown.get((name, resource)))
                for resource in (CPU, MEMORY)
                if history < period and resource in entry.target and (name, resource) not in learnt
            }
            if until:
                containers.append(LearningContainer(name, until.get(CPU), until.get(MEMORY)))
            elif runs.total and estimate.history < min(period, _ENOUGH_FOR_LIMITS_SECONDS):
                few_samples.append(name)
        seconds = math.ceil(period)
        return Learning(self.recommender, seconds, seconds, containers, *runs, few_samples)

    def _end_time(self, expected: float, period: float, shown: str | None) -> str:
        tolerance = max(_TOLERATED_SHARE * period, _TOLERATED_PASSES * self.pass_interval, _TOLERATED_SECONDS)
        if shown and abs(parse_time(shown) - expected) < tolerance:
            return shown
        return format_time(min(math.ceil(expected), _LATEST_TIME))


def _has_period(learning: Learning, period: float) -> bool:
    return max(learning.cpu_period_seconds, learning.memory_period_seconds) == math.ceil(period)


def end_times(learning: Learning) -> dict[tuple[str, str], str]:
    """By container and resource."""
    return {
        (each.container_name, resource): until
        for each in learning.containers
        for resource, until in ((CPU, each.cpu_until), (MEMORY, each.memory_until))
        if until
    }
