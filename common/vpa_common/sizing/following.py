"""Tells CPU that follows load from the rest of a pod's drift. Only the rest may disrupt the pod."""

from vpa_common.api.pod import Pod
from vpa_common.api.quantity import CPU, MEMORY
from vpa_common.api.vpa import Vpa
from vpa_common.sizing.drift import Drift, Gap
from vpa_common.sizing.groups import Advice
from vpa_common.sizing.resizing import ResizeSupport


def followed_gaps(drift: Drift, advice: Advice) -> tuple[Gap, ...]:
    """A missing request is not among them: giving a container its first one is not following its load."""
    return tuple(
        gap
        for gap in drift.gaps
        if gap.resource == CPU
        and gap.request
        and (entry := advice.containers.get(gap.container))
        and entry.startup_cpu
    )


def why_memory_cannot_follow(vpa: Vpa, pod: Pod, container: str, support: ResizeSupport) -> str | None:
    """Under Dense a pod passes its request now and then, and the request changes several times a day."""
    if (qos := pod.spec.qos_class(pod.current)) != "Burstable":
        return f"its pod is {qos}, not Burstable"
    if obstacle := support.obstacle(pod.spec, pod.current, pod.current):
        return obstacle
    if any(each.name == container and MEMORY in each.restarts_on_resize for each in pod.current):
        return "each change of memory would restart it"
    hpa = vpa.hpa_status
    if hpa and any((each.container_name, each.resource) == (container, MEMORY) for each in hpa.requests):
        return f"HPA {hpa.name} scales on it"
    return None


def without(drift: Drift, gaps: tuple[Gap, ...]) -> Drift:
    return Drift.of(tuple(gap for gap in drift.gaps if gap not in gaps)) if gaps else drift
