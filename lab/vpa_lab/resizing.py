"""How a Kubernetes 1.34 kubelet answers an in-place resize."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from vpa_common.api.quantity import Quantity
from vpa_lab import pod_status
from vpa_lab.client import Object

PENDING, IN_PROGRESS = "PodResizePending", "PodResizeInProgress"
OUTCOMES = ("Deferred", "Infeasible", "Error", "InProgress")


@dataclass(frozen=True)
class Obstacle:
    """Why a resize is not complete."""

    outcome: str
    message: str
    since: datetime | None = None


def is_wanted(pod: Object, status: Object) -> bool:
    """Whether a started pod's spec differs from what it has been given."""
    return any(
        wanted != report.get("resources", {})
        or wanted.get("requests", {}) != report.get("allocatedResources", {})
        for container, report in _containers(pod, status)
        for wanted in [container.get("resources", {})]
    )


def lack_of_room(pod: Object, node: Object, neighbours: Iterable[Object]) -> Obstacle | None:
    others = [each for each in neighbours if not pod_status.is_finished(each["status"])]
    deferred = None
    for resource in ("cpu", "memory"):
        wanted = sum(_amount(_requests(each), resource) for each in pod_status.long_running(pod))
        if wanted <= _allocated(pod, resource):
            continue
        capacity = _amount(node["status"].get("allocatable", {}), resource)
        used = sum(_allocated(each, resource) for each in others)
        if wanted > capacity:
            figures = f"{resource}, requested: {wanted}, capacity: {capacity}"
            return Obstacle("Infeasible", f"Node didn't have enough capacity: {figures}")
        if wanted + used > capacity:
            figures = f"{resource}, requested: {wanted}, used: {used}, capacity: {capacity}"
            deferred = deferred or Obstacle("Deferred", f"Node didn't have enough resource: {figures}")
    return deferred


def report_obstacle(pod: Object, status: Object, obstacle: Obstacle, now: datetime) -> None:
    accepted = obstacle.outcome in ("InProgress", "Error")
    if accepted:
        for container, report in _containers(pod, status):
            report["allocatedResources"] = _requests(container)
    pod_status.remove_condition(status, PENDING if accepted else IN_PROGRESS)
    plain = obstacle.outcome == "InProgress"
    condition = pod_status.set_condition(
        status,
        IN_PROGRESS if accepted else PENDING,
        True,
        now,
        reason=None if plain else obstacle.outcome,
        message=None if plain else obstacle.message,
        observedGeneration=pod["metadata"].get("generation"),
    )
    if obstacle.since:
        condition["lastTransitionTime"] = pod_status.stamp(obstacle.since)


def complete(pod: Object, status: Object, now: datetime) -> None:
    for container, report in _containers(pod, status):
        wanted, actual = container.get("resources", {}), report.get("resources", {})
        if any(
            wanted.get(part, {}).get(policy["resourceName"])
            != actual.get(part, {}).get(policy["resourceName"])
            for policy in container.get("resizePolicy", ())
            if policy["restartPolicy"] == "RestartContainer"
            for part in ("requests", "limits")
        ):
            pod_status.restart(report, now)
        report.update(resources=wanted, allocatedResources=_requests(container))


def clear_conditions(status: Object) -> None:
    for kind in (PENDING, IN_PROGRESS):
        pod_status.remove_condition(status, kind)


def _containers(pod: Object, status: Object) -> list[tuple[Object, Object]]:
    reports = pod_status.container_statuses(status)
    return [(each, reports[each["name"]]) for each in pod_status.long_running(pod) if each["name"] in reports]


def _requests(container: Object) -> Object:
    return dict(container.get("resources", {}).get("requests", {}))


def _allocated(pod: Object, resource: str) -> int:
    reports = pod_status.container_statuses(pod["status"])
    return sum(
        _amount(reports.get(each["name"], {}).get("allocatedResources", _requests(each)), resource)
        for each in pod_status.long_running(pod)
    )


def _amount(resources: Object, resource: str) -> int:
    quantity = Quantity.parse(resources.get(resource, "0"))
    return quantity.milli if resource == "cpu" else quantity.value
