"""Turns targets into the resources of a pod that the cluster will accept.

There is one mechanism for every rule. We start from resources that are known to be acceptable, move towards
the targets, and stop where the first rule would break. So the result is never worse than the start.
"""

from collections.abc import Mapping
from typing import NamedTuple

from vpa_common.api.pod import Container, Containers, Resources
from vpa_common.api.quantity import CPU, MEBIBYTE, SIZED_RESOURCES, Amounts, format_amount
from vpa_common.api.vpa import VpaSpec
from vpa_common.sizing.limits import Range, Ratio, keep_readable, within_container_range, within_pod_range
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.rules import Constraints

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
) -> Fitted:
    """`template` gives the ratio of limit to request. `start` is that too, or a running pod's size."""
    containers, caps = start, []
    for resource in SIZED_RESOURCES:
        wanted = {
            name: amounts[resource]
            for name, amounts in targets.items()
            if amounts.get(resource, 0) > 0 and resource in spec.policy_for(name).resources
        }
        if wanted:
            fitter = ResourceFitter(resource, template, containers, spec, constraints, may_drop_limits)
            containers = fitter.approach(fitter.within_bounds(wanted))
            caps += fitter.caps
    return Fitted(containers, tuple(caps))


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
    ) -> None:
        self.caps: list[Why] = []
        self._resource, self._template, self._start, self._spec = resource, template, start, spec
        self._range = Range.of(constraints.limit_ranges, "Container", resource)
        self._ratios = {each.name: Ratio.of(each, resource, self._range.default_limit) for each in template}
        self._limits_now = {each.name: each.resources.limits.get(resource, 0) for each in start}
        self._requests_now = {each.name: each.resources.requests.get(resource, 0) for each in start}
        # A ceiling only stops growth. It never forces a pod below what it has.
        ceilings = tuple(
            each._replace(amount=max(each.amount, constraints.pod.total(start, each.side, resource)))
            for each in constraints.ceilings
            if each.resource == resource
        )
        self._constraints = Constraints(constraints.pod, constraints.limit_ranges, ceilings)
        self._may_lack_limit = may_drop_limits and not (
            any(each.side == "limits" for each in ceilings)
            or any(
                resource in {*i.default, *i.max, *i.max_limit_request_ratio} for i in constraints.limit_ranges
            )
        )

    def within_bounds(self, wanted: Requests) -> Requests:
        """Upstream's order: the pod's LimitRange, the container's, the policy, and a limit that stays."""
        resource = self._resource
        pod_range = Range.of(self._constraints.limit_ranges, "Pod", resource)
        bounded = within_pod_range(wanted, self._ratios, self._template, resource, pod_range)
        for name, amount in bounded.items():
            policy = self._spec.policy_for(name)
            amount = within_container_range(amount, self._ratios[name], resource, self._range)
            amount = policy.clamp(resource, amount)
            if amount != policy.clamp(resource, wanted[name]):
                self._note(Reason.LimitRange, "a LimitRange", name, amount)
            if 0 < (top := self.greatest_request(name)) < amount:
                amount = top
                self._note(Reason.CappedAtLimit, "its limit", name, amount)
            bounded[name] = amount
        return bounded

    def greatest_request(self, name: str) -> int:
        """The limit that the request may not pass, or zero."""
        policy = self._spec.policy_for(name)
        if policy.controlled_values == "RequestsOnly":
            return self._limits_now[name]
        top = policy.max_limits.get(self._resource)
        return top.amount(self._resource) if top else 0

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
        return self._build(reached, keep_unmoved=True)

    def _furthest(self, anchor: Requests, goal: Requests) -> Requests:
        """The last point on the line from `anchor` to `goal` that breaks no further rule."""
        unit = 1 if self._resource == CPU else MEBIBYTE
        steps = max(abs(goal[name] // unit - anchor[name] // unit) for name in goal)

        def part_way(step: int) -> Requests:
            moved = {}
            for name, first in anchor.items():
                units = first // unit + (goal[name] // unit - first // unit) * step // max(steps, 1)
                amount = first if units == first // unit else max(units, 1) * unit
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
        return tuple(
            each
            if each.name not in requests
            or (keep_unmoved and requests[each.name] == self._requests_now[each.name])
            else self._with_request(each, requests[each.name])
            for each in self._start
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
        limit = keep_readable(resource, self._ratios[container.name].limit_for(request), like=request)
        pod_resources = self._constraints.pod.pod_resources
        tops = (
            self.greatest_request(container.name),
            pod_resources.limits.get(resource, 0) if pod_resources else 0,
        )
        return max(min([limit, *filter(None, tops)]), request) if limit else 0

    def _note(self, reason: Reason, cause: str, name: str, amount: int) -> None:
        size = format_amount(self._resource, amount)
        self.caps.append(Why(reason, f"{cause} holds container {name} at {size} {self._resource}"))
