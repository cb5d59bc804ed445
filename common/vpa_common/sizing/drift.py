"""How far a pod is from its recommendation, and whether that calls for an update."""

from dataclasses import dataclass
from typing import NamedTuple

from vpa_common.api.annotations import observed_containers
from vpa_common.api.options import duration, flag, number
from vpa_common.api.pod import Containers, Pod
from vpa_common.api.quantity import SIZED_RESOURCES
from vpa_common.api.vpa import VpaSpec
from vpa_common.sizing.groups import Advice


@dataclass(frozen=True, kw_only=True)
class DriftSettings:
    """When a pod is updated"""

    pod_update_threshold: float = flag("0.1", "The least change for a pod that is within its bounds.", number)
    in_recommendation_bounds_eviction_lifetime_threshold: float = flag(
        "12h", "The least age for a pod that is within its bounds.", duration
    )
    evict_after_oom_threshold: float = flag(
        "10m", "A container that is OOM-killed this soon after it starts is updated at once.", duration
    )


class Gap(NamedTuple):
    """One request beside its recommendation. A request of zero is a missing one."""

    container: str
    resource: str
    request: int
    target: int
    lower: int
    upper: float


class Drift(NamedTuple):
    gaps: tuple[Gap, ...]
    is_outside: bool
    is_growth: bool
    size: float

    @staticmethod
    def of(gaps: tuple[Gap, ...]) -> "Drift":
        is_outside = is_growth = False
        requests, targets = dict.fromkeys(SIZED_RESOURCES, 0), dict.fromkeys(SIZED_RESOURCES, 0)
        for _, resource, request, target, lower, upper in gaps:
            is_outside = is_outside or request < lower or request > upper or (not request and target > 0)
            is_growth = is_growth or request < target
            requests[resource] += request
            targets[resource] += target
        size = sum(abs(requests[name] - targets[name]) / max(requests[name], 1) for name in SIZED_RESOURCES)
        return Drift(gaps, is_outside, is_growth, size)

    def is_due(self, age: float, had_quick_oom: bool, settings: DriftSettings) -> bool:
        if self.is_outside or (had_quick_oom and self.size > 0):
            return True
        is_old = age >= settings.in_recommendation_bounds_eviction_lifetime_threshold
        return is_old and self.size > 0 and self.size >= settings.pod_update_threshold

    def towards(self, reachable: Containers) -> "Drift":
        """The drift from what the pod can really get. A cap moves the bounds along with the target."""
        return Drift.of(
            tuple(
                gap._replace(target=amount, lower=min(gap.lower, amount), upper=max(gap.upper, amount))
                for gap, amount in zip(self.gaps, self._requests_in(reachable), strict=True)
            )
        )

    def would_be_outside(self, containers: Containers) -> bool:
        pairs = zip(self.gaps, self._requests_in(containers), strict=True)
        return any(not gap.lower <= amount <= gap.upper for gap, amount in pairs)

    def is_improved_by(self, containers: Containers) -> bool:
        """Whether these are nearer the target, and take away nothing that the pod both has and needs."""
        pairs = list(zip(self.gaps, self._requests_in(containers), strict=True))
        if any(amount < min(gap.request, gap.target) for gap, amount in pairs):
            return False
        return (
            sum(_distance(amount, gap.target) - _distance(gap.request, gap.target) for gap, amount in pairs)
            < 0
        )

    def _requests_in(self, containers: Containers) -> list[int]:
        requests = {each.name: each.resources.requests for each in containers}
        return [requests[gap.container].get(gap.resource, 0) for gap in self.gaps]


def _distance(amount: int, target: int) -> float:
    return abs(amount - target) / max(amount, target, 1)


def drift_of(pod: Pod, advice: Advice, spec: VpaSpec) -> Drift:
    """A container that the webhook never saw is left out: its replacement would not be sized either."""
    observed, gaps = observed_containers(pod.annotations), []
    for container in pod.current:
        name = container.name
        if (entry := advice.containers.get(name)) is None or (observed is not None and name not in observed):
            continue
        policy = spec.policy_for(name)
        for resource in policy.resources:
            if (target := entry.target.get(resource)) and target.nano > 0:
                lower, upper = entry.lower_bound.get(resource), entry.upper_bound.get(resource)
                gaps.append(
                    Gap(
                        name,
                        resource,
                        container.resources.requests.get(resource, 0),
                        policy.clamp(resource, target.amount(resource)),
                        policy.clamp(resource, lower.amount(resource)) if lower else 0,
                        policy.clamp(resource, upper.amount(resource)) if upper else float("inf"),
                    )
                )
    return Drift.of(tuple(gaps))


def had_quick_oom(pod: Pod, drift: Drift, threshold: float) -> bool:
    return any(
        kill.finished - kill.started < threshold
        and any(gap.container == kill.container for gap in drift.gaps)
        for kill in pod.oom_kills
    )


def meets_eviction_requirements(drift: Drift, pod: Pod, spec: VpaSpec) -> bool:
    """True if any one container lacks a request, or meets every requirement."""
    requirements = spec.update_policy.eviction_requirements
    for container in pod.current:
        targets = {gap.resource: gap.target for gap in drift.gaps if gap.container == container.name}
        requests = container.resources.requests
        if not targets:
            continue
        if not all(requests.get(resource) for resource in SIZED_RESOURCES):
            return True
        holds = {
            "TargetHigherThanRequests": {name for name in targets if targets[name] > requests[name]},
            "TargetLowerThanRequests": {name for name in targets if targets[name] < requests[name]},
        }
        if all(holds[each.change_requirement].intersection(each.resources) for each in requirements):
            return True
    return not requirements
