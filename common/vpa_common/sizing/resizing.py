"""What the cluster's version of Kubernetes lets a resize do."""

import re
from typing import NamedTuple

from vpa_common.api.pod import Container, Containers, Pod, PodSpec, Resources
from vpa_common.api.quantity import MEBIBYTE, MEMORY, Amounts, rounded_up
from vpa_common.sizing.fitting import Fitted
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.rules import Constraints

_IN_USE = re.compile(r'container "([^"]+)" memory limit \([0-9]+\) below current usage \(([0-9]{1,19})\)')
_MARGIN_OVER_USE = 1.15


class ResizeSupport(NamedTuple):
    is_served: bool = True  # `pods/resize` is there by default from 1.33.
    lowers_memory_limits: bool = True  # From 1.34, without a restart.
    allows_pod_resources: bool = False  # From 1.36, in a pod that has its own spec.resources.

    def obstacle(self, pod: PodSpec, old: Containers, new: Containers) -> str | None:
        """Why the API server would refuse this resize."""
        if not self.is_served:
            return "this cluster can't resize pods, which needs Kubernetes 1.33"
        if pod.is_windows:
            return "Windows pods can't be resized"
        if pod.pod_resources and not self.allows_pod_resources:
            return "pods with their own spec.resources can't be resized before Kubernetes 1.36"
        if pod.qos_class(old) != pod.qos_class(new):
            return f"a resize can't change its QoS class from {pod.qos_class(old)} to {pod.qos_class(new)}"
        return None

    def accepted_part(self, wanted: Containers, constraints: Constraints) -> Fitted:
        """One lower memory limit would make 1.33 refuse the whole resize, so that limit stays."""
        if self.lowers_memory_limits or not self.is_served:
            return Fitted(wanted, ())
        # The API server compares with the spec, whatever the kubelet has applied.
        specified = constraints.pod.containers
        kept = {
            old.name: old.resources.limits.get(MEMORY, 0)
            for old, new in zip(specified, wanted, strict=True)
            if lowers_memory_limit(old, new)
        }
        if not kept:
            return Fitted(wanted, ())
        why = Why(
            Reason.LimitNotLowered, f"Kubernetes 1.33 can't lower the memory limit of {min(kept)} in place"
        )
        return Fitted(with_memory_limits(wanted, kept, specified, constraints), (why,))


def lowers_memory_limit(old: Container, new: Container) -> bool:
    """Under a running process. A first limit is lower than none."""
    before, after = old.resources.limits.get(MEMORY), new.resources.limits.get(MEMORY)
    return bool(after and (not before or after < before)) and MEMORY not in old.restarts_on_resize


def with_memory_limits(
    containers: Containers, limits: Amounts, accepted: Containers, constraints: Constraints
) -> Containers:
    """`limits` is by container, with zero for none. If that breaks a rule, all memory is `accepted`'s."""
    is_guaranteed = constraints.pod.qos_class(containers) == "Guaranteed"

    def changed(container: Container) -> Container:
        if (limit := limits.get(container.name)) is None:
            return container
        request = limit if is_guaranteed and limit else container.resources.requests.get(MEMORY, 0)
        return _with_memory(container, request, limit)

    result = tuple(map(changed, containers))
    if set(constraints.broken_by(result, MEMORY)) <= set(constraints.broken_by(accepted, MEMORY)):
        return result
    return tuple(
        _with_memory(each, *(side.get(MEMORY, 0) for side in other.resources))
        for each, other in zip(containers, accepted, strict=True)
    )


def _with_memory(container: Container, *amounts: int) -> Container:
    """A request and a limit, with zero for none."""
    sides = [dict(side) for side in container.resources]
    for side, amount in zip(sides, amounts, strict=True):
        if amount:
            side[MEMORY] = amount
        elif side.get(MEMORY):
            del side[MEMORY]
    return container.with_resources(Resources(*sides))


def limits_needed(pod: Pod) -> dict[str, int]:
    """If the kubelet has refused lower memory limits of ours: by container, one that it would take."""
    if not (pod.resize and pod.resize.reason == "Error") or pod.was_last_resized_by_hand:
        return {}
    in_use = {name: int(used) for name, used in _IN_USE.findall(pod.resize.message)}
    needed = {}
    for name, (present, asked) in lowered_limits(pod).items():
        # It may name only the pod's total, and then every container keeps what it has.
        wanted = in_use.get(name, 0) * _MARGIN_OVER_USE if in_use else present
        if (limit := min(rounded_up(wanted, MEBIBYTE), present)) > asked:
            needed[name] = limit
    return needed


def lowered_limits(pod: Pod) -> dict[str, tuple[int, int]]:
    """By container, the memory limit that it has and the lower one in its spec."""
    return {
        old.name: (old.resources.limits[MEMORY], new.resources.limits[MEMORY])
        for old, new in zip(pod.current, pod.spec.containers, strict=True)
        if lowers_memory_limit(old, new) and MEMORY in old.resources.limits
    }
