"""What the API server and the scheduler would hold against a pod's resources."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from vpa_common.api.namespace_rules import LimitRangeItem, ResourceQuota
from vpa_common.api.pod import SIDES, Containers, PodSpec, Side, container_total
from vpa_common.api.quantity import format_amount
from vpa_common.sizing.reasons import Reason, Why

# No resize can change a pod's QoS class, so a pod that we made Guaranteed could not be sized freely again.
_STAYS_BURSTABLE = Why(
    Reason.CappedAtLimit, "a request stays just under its limit, to keep the pod Burstable"
)


class NamespaceRules(NamedTuple):
    limit_ranges: tuple[LimitRangeItem, ...] = ()
    quotas: tuple[ResourceQuota, ...] = ()


class Ceiling(NamedTuple):
    """The most that the whole pod may have: from a node, or from a quota."""

    side: Side
    resource: str
    amount: int
    why: Why


class Constraints(NamedTuple):
    pod: PodSpec
    limit_ranges: tuple[LimitRangeItem, ...] = ()
    ceilings: tuple[Ceiling, ...] = ()
    whole_cores: frozenset[str] = frozenset()  # The containers whose CPU a cap must not leave at a fraction.
    stays_burstable: bool = False

    def broken_by(self, containers: Containers, resource: str) -> list[Why]:
        """Each rule gives the same text whatever the amounts, so two results can be compared."""
        broken = [*self._pod_level(containers, resource)]
        for item in self.limit_ranges:
            if item.type == "Container":
                for container in containers:
                    request, limit = (side.get(resource) for side in container.resources)
                    broken += _limit_range(item, resource, request, limit, f"container {container.name}")
            elif item.type == "Pod":
                request, limit = (self._pod_sum(containers, side, resource) or None for side in SIDES)
                broken += _limit_range(item, resource, request, limit, "the pod")
        for ceiling in self.ceilings:
            if (
                ceiling.resource == resource
                and self.pod.total(containers, ceiling.side, resource) > ceiling.amount
            ):
                broken.append(ceiling.why)
        if self.stays_burstable and self.pod.qos_class(containers) == "Guaranteed":
            broken.append(_STAYS_BURSTABLE)
        return broken

    def _pod_sum(self, containers: Containers, side: Side, resource: str) -> int:
        own = self.pod.pod_resources.side(side).get(resource) if self.pod.pod_resources else None
        return container_total(containers, side, resource) if own is None else own

    def _pod_level(self, containers: Containers, resource: str) -> Iterator[Why]:
        for side in SIDES if self.pod.pod_resources else ():
            most = self.pod.pod_resources.side(side).get(resource) if self.pod.pod_resources else None
            if most is not None and container_total(containers, "requests", resource) > most:
                yield Why(
                    Reason.PodLevelResources,
                    f"the pod's own {side} hold {format_amount(resource, most)} {resource}",
                )


def default_limit_refusal(limit_ranges: Iterable[LimitRangeItem], template: Containers) -> Why | None:
    """A default limit that is newer than a pod makes its replacement invalid, if it is below the request."""
    for item in limit_ranges:
        for resource, default in item.default.items() if item.type == "Container" else ():
            for container in template:
                requests, limits = container.resources
                if resource not in limits and requests.get(resource, 0) > default.amount(resource):
                    return Why(
                        Reason.LimitRange,
                        f"a LimitRange's default limit of {default} {resource} is below the request of "
                        f"container {container.name}",
                    )
    return None


def _limit_range(
    item: LimitRangeItem, resource: str, request: int | None, limit: int | None, whom: str
) -> Iterator[Why]:
    if least := item.min.get(resource):
        amount = least.amount(resource)
        if request is None or request < amount or (limit is not None and limit < amount):
            yield Why(Reason.LimitRange, f"a LimitRange needs at least {least} {resource} for {whom}")
    if most := item.max.get(resource):
        amount = most.amount(resource)
        if limit is None or max(limit, request or 0) > amount:
            yield Why(Reason.LimitRange, f"a LimitRange allows at most {most} {resource} for {whom}")
    ratio = item.max_limit_request_ratio.get(resource)
    if ratio and (not request or not limit or limit * 1000 > request * ratio.milli):
        yield Why(
            Reason.LimitRange,
            f"a LimitRange allows a {resource} limit of {ratio} times the request for {whom}",
        )
