"""Turns targets into the resources of a pod that the cluster will accept.

There is one mechanism for every rule. We start from resources that are known to be acceptable, move towards
the targets, and stop where the first rule would break. So the result is never worse than the start.
"""

from collections.abc import Mapping
from typing import NamedTuple

from vpa_common.api.pod import SIDES, Container, Containers, Resources, Side
from vpa_common.api.quantity import CPU, MEBIBYTE, SIZED_RESOURCES, Amounts, format_amount, rounded_up
from vpa_common.api.vpa import VpaSpec
from vpa_common.sizing.bounds import Bounds, bounded, why_held
from vpa_common.sizing.cores import CORE, to_whole_cores
from vpa_common.sizing.limits import (
    Range,
    Ratio,
    scale,
    stays_guaranteed,
    within_container_range,
    within_pod_range,
)
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.rules import Constraints
from vpa_common.sizing.sizes import size_key

Requests = Mapping[str, int]  # By container name, for one resource.


class Fitted(NamedTuple):
    containers: Containers
    caps: tuple[Why, ...]  # What kept it from the targets.


def fit(
    template: Containers,
    start: Containers,
    targets: Mapping[str, Amounts],
    spec: VpaSpec,
    constraints: Constraints,
    *,
    may_drop_limits: bool = True,
    bounds: Bounds,
) -> Fitted:
    """`template` gives the ratio of limit to request. `start` is that too, or a running pod's size."""
    containers = start
    caps = []
    if constraints.whole_cores:
        # A target that is a fraction means that the recommender is not set to round.
        cpu = {each.name: each.resources.requests.get(CPU, 0) for each in start}
        cpu |= {name: amounts[CPU] for name, amounts in targets.items() if CPU in amounts}
        whole = frozenset(name for name in constraints.whole_cores if not cpu.get(name, 0) % CORE)
        constraints = constraints._replace(whole_cores=whole)
    for resource in SIZED_RESOURCES:
        wanted = {
            name: amounts[resource]
            for name, amounts in targets.items()
            if amounts.get(resource, 0) > 0 and resource in spec.policy_for(name).resources
        }
        held = _out_of_bounds(start, resource, bounds) if bounds else {}
        if wanted or held:
            fitter = ResourceFitter(
                resource, template, containers, spec, constraints, may_drop_limits, bounds
            )
            if requests := fitter.within_plan(held | (fitter.within_policy(wanted) if wanted else {})):
                containers = fitter.approach(requests)
            caps += fitter.caps
    return Fitted(containers, tuple(caps))


def _out_of_bounds(containers: Containers, resource: str, bounds: Bounds) -> dict[str, int]:
    """The present request of each container that a bound moves, whether or not it has a target."""
    return {
        each.name: each.resources.requests.get(resource, 0)
        for each in containers
        for side, amounts in zip(SIDES, each.resources, strict=True)
        if (side == "requests" or resource in amounts)
        and bounded(bounds, size_key(each.name, side, resource), amounts.get(resource, 0))[1]
    }


class ResourceFitter:
    """The work of `fit` for one resource."""

    def __init__(
        self,
        resource: str,
        template: Containers,
        start: Containers,
        spec: VpaSpec,
        constraints: Constraints,
        may_drop_limits: bool,
        bounds: Bounds | None = None,
    ) -> None:
        self.caps: list[Why] = []
        self._resource = resource
        self._unit = 1 if resource == CPU else MEBIBYTE
        self._template = template
        self._start = start
        self._spec = spec
        self._bounds = bounds or {}
        self._range = Range.of(constraints.limit_ranges, "Container", resource)
        self._pod_range = Range.of(constraints.limit_ranges, "Pod", resource)
        self._ratios = {each.name: Ratio.of(each, resource, self._range.default_limit) for each in template}
        pod = constraints.pod
        self._is_guaranteed = stays_guaranteed(spec, pod, template) and pod.qos_class(start) == "Guaranteed"
        self._limits_now = {each.name: each.resources.limits.get(resource, 0) for each in start}
        self._requests_now = {each.name: each.resources.requests.get(resource, 0) for each in start}
        pod_resources = constraints.pod.pod_resources
        self._pod_limit = pod_resources.limits.get(resource, 0) if pod_resources else 0
        # A ceiling only stops growth. It never forces a pod below what it has.
        ceilings = tuple(
            each._replace(amount=max(each.amount, constraints.pod.total(start, each.side, resource)))
            for each in constraints.ceilings
            if each.resource == resource
        )
        is_burstable = pod.qos_class(template) == pod.qos_class(start) == "Burstable"
        self._constraints = constraints._replace(ceilings=ceilings, stays_burstable=is_burstable)
        self._whole_cores = constraints.whole_cores if resource == CPU else frozenset()
        self._may_lack_limit = may_drop_limits and not (
            any(each.side == "limits" for each in ceilings)
            or any(
                resource in {*i.default, *i.max, *i.max_limit_request_ratio} for i in constraints.limit_ranges
            )
        )

    def within_policy(self, wanted: Requests) -> dict[str, int]:
        """Upstream's order: the pod's LimitRange, the container's, the policy, and a limit that stays."""
        resource = self._resource
        ratios = {name: self._ratios[name].for_growth(self._spec.policy_for(name)) for name in wanted}
        allowed = within_pod_range(wanted, ratios, self._template, resource, self._pod_range)
        for name, amount in allowed.items():
            policy = self._spec.policy_for(name)
            amount = within_container_range(amount, ratios[name], resource, self._range)
            amount = policy.clamp(resource, amount)
            is_by_limit_range = amount != policy.clamp(resource, wanted[name])
            amount = self._whole(name, amount, up=amount > wanted[name])
            if amount > policy.clamp(resource, amount):
                amount = self._whole(name, policy.clamp(resource, amount))
            if is_by_limit_range:
                self._note(Reason.LimitRange, "a LimitRange", name, amount)
            if 0 < (top := self.greatest_request(name)) < amount:
                amount = self._whole(name, top)
                self._note(Reason.CappedAtLimit, "its limit", name, amount)
            allowed[name] = amount
        return allowed

    def within_plan(self, wanted: Requests) -> Requests:
        """The plan's bounds win over the policy, but a request still can't pass a limit that stays."""
        requests = {}
        for name, amount in wanted.items():
            amount = self._bounded(name, "requests", amount, notes=True)
            amount = max(amount, self._least_for_raised_limit(name))
            if 0 < (limit := self._fixed_limit(name)) < amount:
                amount = self._whole(name, limit)
            if amount:
                requests[name] = amount
                if self._limits_now[name] and self._spec.policy_for(name).moves_limit(self._resource):
                    self._bounded(name, "limits", self._usual_limit(name, amount), notes=True)
        return requests

    def _least_for_raised_limit(self, name: str) -> int:
        """A LimitRange's ratio would refuse a small request beside it, and then the limit would not rise."""
        items, now = self._constraints.limit_ranges, self._limits_now[name]
        if not (items and now):
            return 0
        limit = self._accepted(name, self._bounded(name, "limits", now))
        if limit <= now:
            return 0
        ratios = (
            each.max_limit_request_ratio.get(self._resource) for each in items if each.type == "Container"
        )
        least = max(
            (scale(limit, each.milli, 1000, round_up=True) for each in ratios if each and each.milli),
            default=0,
        )
        return rounded_up(least, self._unit)

    def _accepted(self, name: str, limit: int) -> int:
        """As much of the limit as the API server accepts, beside the other containers' limits."""
        if most := self._pod_range.most:
            spare = most - self._constraints.pod.total(self._start, "limits", self._resource)
            limit = min(limit, self._limits_now[name] + max(spare, 0))
        return min(filter(None, (limit, self._range.most, self._pod_limit)), default=0)

    def greatest_request(self, name: str) -> int:
        """The limit that the request may not pass, or zero."""
        return self._fixed_limit(name) or self._max_limit(name)

    def _fixed_limit(self, name: str) -> int:
        """A limit that does not follow the request, or zero."""
        policy = self._spec.policy_for(name)
        if policy.controlled_values == "RequestsOnly":
            return self._limits_now[name]
        if self._resource in policy.keep_limits and (kept := self._ratios[name].limit):
            return self._bounded(name, "limits", min(kept, self._max_limit(name) or kept))
        return 0

    def _max_limit(self, name: str) -> int:
        top = self._spec.policy_for(name).max_limits.get(self._resource)
        return top.amount(self._resource) if top else 0

    def _bounded(self, name: str, side: Side, amount: int, *, notes: bool = False) -> int:
        if not self._bounds:
            return amount
        key = size_key(name, side, self._resource)
        amount, bound = bounded(self._bounds, key, amount)
        # A bound that only keeps what the container has is no cause to move it.
        if bound and side == "requests" and amount != self._requests_now[name]:
            whole = self._whole(name, amount, up=not bound.is_ceiling)
            if whole != amount and bounded(self._bounds, key, whole)[0] == whole:
                amount, bound = whole, bound._replace(amount=whole)
        if notes:
            self.caps += why_held(key, bound)
        return amount

    def _whole(self, name: str, amount: int, *, up: bool = False) -> int:
        return to_whole_cores(amount, up=up) if name in self._whole_cores else amount

    def approach(self, wanted: Requests) -> Containers:
        """The containers with these requests, or as near to them as the rules allow."""
        broken = self._newly_broken(containers := self._build(wanted))
        if not broken:
            return containers
        self.caps += broken
        now = {name: self._requests_now[name] for name in wanted}
        shrunk = {name: min(now[name], amount) for name, amount in wanted.items()}
        anchor = now if self._newly_broken(self._build(shrunk, keep_unmoved=True)) else shrunk
        reached = self._furthest(anchor, wanted)
        # A rule may hold back only some containers. Left where they are, the rest would creep at each resize.
        for name in wanted if len(wanted) > 1 else ():
            reached = self._furthest(reached, {**reached, name: wanted[name]})
        # A request that has no room to grow still gets the limit that its bounds ask for.
        containers = self._build(reached, keep_unmoved=not self._bounds)
        return self._build(reached, keep_unmoved=True) if self._newly_broken(containers) else containers

    def _furthest(self, anchor: Requests, goal: Requests) -> Requests:
        """The last point on the line from `anchor` to `goal` that breaks no further rule."""
        unit = self._unit
        steps = max(abs(goal[name] // unit - anchor[name] // unit) for name in goal)

        def part_way(step: int) -> Requests:
            moved = {}
            for name, first in anchor.items():
                units = first // unit + (goal[name] // unit - first // unit) * step // max(steps, 1)
                amount = first if units == first // unit else max(units, 1) * unit
                if name in self._whole_cores and amount != goal[name]:
                    whole = self._whole(name, amount, up=amount < first)
                    amount = min(whole, first) if amount < first else max(whole, first)
                # Rounding must not take it past its goal, which may be the policy's least.
                moved[name] = max(amount, min(first, goal[name]))
            return moved

        good, bad = 0, steps + 1
        while bad - good > 1:
            middle = (good + bad) // 2
            is_broken = self._newly_broken(self._build(part_way(middle), keep_unmoved=True))
            good, bad = (good, middle) if is_broken else (middle, bad)
        return part_way(good)

    def _newly_broken(self, containers: Containers) -> list[Why]:
        broken = self._constraints.broken_by(containers, self._resource)
        already = self._constraints.broken_by(self._start, self._resource) if broken else ()
        return [why for why in broken if why not in already]

    def _build(self, requests: Requests, *, keep_unmoved: bool = False) -> Containers:
        containers = tuple(
            each
            if each.name not in requests
            or (keep_unmoved and requests[each.name] == self._requests_now[each.name])
            else self._with_request(each, requests[each.name])
            for each in self._start
        )
        if self._constraints.stays_burstable and self._constraints.pod.qos_class(containers) == "Guaranteed":
            movable = (name for name in requests if not 0 < self.greatest_request(name) <= requests[name])
            return self._with_spare_limit(containers, next(movable, None))
        return containers

    def _with_spare_limit(self, containers: Containers, name: str | None) -> Containers:
        """A limit that is one unit above its request keeps the pod Burstable."""

        def raised(old: Resources) -> Resources:
            return Resources(
                old.requests, {**old.limits, self._resource: old.limits[self._resource] + self._unit}
            )

        return tuple(
            each.with_resources(raised(each.resources)) if each.name == name else each for each in containers
        )

    def _with_request(self, container: Container, request: int) -> Container:
        resource = self._resource
        limits = dict(container.resources.limits)
        if limit := self._limit_for(container, request):
            limits[resource] = limit
        else:
            limits.pop(resource, None)
        return container.with_resources(
            Resources({**container.resources.requests, resource: request}, limits)
        )

    def _limit_for(self, container: Container, request: int) -> int:
        resource, policy = self._resource, self._spec.policy_for(container.name)
        if self._is_guaranteed:
            return request
        present = container.resources.limits.get(resource)
        # An explicit zero means no limit, but the API server refuses any request above it.
        if self._may_lack_limit and (present == 0 or resource in policy.drop_limits):
            return 0
        if present is None and resource in policy.drop_limits:
            return 0  # A resize must not bring back the template's.
        if present == 0:
            return max(request, self._range.default_limit)
        if policy.controlled_values == "RequestsOnly":
            return present or 0
        if not (limit := self._usual_limit(container.name, request)):
            return 0
        protected = self._fixed_limit(container.name) or self._bounded(container.name, "limits", limit)
        return max(self._accepted(container.name, protected) if protected != limit else limit, request)

    def _usual_limit(self, name: str, request: int) -> int:
        if self._is_guaranteed:
            return request
        limit = self._ratios[name].usual_limit(self._spec.policy_for(name), self._resource, request)
        return (
            max(min([limit, *filter(None, (self._max_limit(name), self._pod_limit))]), request)
            if limit
            else 0
        )

    def _note(self, reason: Reason, cause: str, name: str, amount: int) -> None:
        size = format_amount(self._resource, amount)
        self.caps.append(Why(reason, f"{cause} holds container {name} at {size} {self._resource}"))
