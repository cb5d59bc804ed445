"""The room that a namespace's ResourceQuotas leave for a pod."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from vpa_common.api.namespace_rules import ResourceQuota
from vpa_common.api.pod import Containers, Pod, PodSpec, Side
from vpa_common.api.quantity import CPU, SIZED_RESOURCES, Quantity
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.rules import Ceiling

_POD_COUNTS = ("pods", "count/pods")


def quota_ceilings(quotas: Iterable[ResourceQuota], pod: PodSpec, start: Containers) -> tuple[Ceiling, ...]:
    """What is free of each CPU and memory quota that the pod falls under once it is sized."""
    ceilings = []
    for quota in quotas:
        if not _covers(quota, pod, is_best_effort=False):
            continue
        if pod.qos_class(start) == "BestEffort" and not _covers(quota, pod, is_best_effort=True):
            why = Why(
                Reason.QuotaExceeded, f"any request would bring the pod under quota {quota.metadata.name}"
            )
            ceilings += [Ceiling("requests", resource, 0, why) for resource in SIZED_RESOURCES]
        for name, side, resource, free in _free(quota):
            if resource in SIZED_RESOURCES:
                ceilings.append(Ceiling(side, resource, free, _exceeded(quota, name)))
    return tuple(ceilings)


def replacement_refusal(
    quotas: Iterable[ResourceQuota], pod: PodSpec, old: Containers, new: Containers
) -> Why | None:
    """Why a quota would refuse a pod of the new size even once the old one is gone, for any resource."""
    for quota in quotas:
        if not _covers(quota, pod, pod.qos_class(new) == "BestEffort"):
            continue
        for name, side, resource, free in _free(quota):
            before, after = (
                (1, 1) if name in _POD_COUNTS else (pod.total(each, side, resource) for each in (old, new))
            )
            if after and after > free + before:
                return _exceeded(quota, name)
            if resource in SIZED_RESOURCES and not pod.pod_resources:
                lacking = [each.name for each in new if resource not in each.resources.side(side)]
                if lacking:
                    return Why(
                        Reason.QuotaExceeded,
                        f"quota {quota.metadata.name} needs {name} on container {lacking[0]}",
                    )
    return None


def less_a_spare_pod(ceilings: Iterable[Ceiling], pod: PodSpec, template: Containers) -> tuple[Ceiling, ...]:
    """For a workload whose rollouts would hang if its pods grew into the last of a quota."""
    return tuple(
        each._replace(
            amount=each.amount - pod.total(template, each.side, each.resource),
            why=Why(each.why.reason, f"{each.why.message}, after room for a rollout's extra pod"),
        )
        for each in ceilings
    )


def recounted(quota: ResourceQuota, pods: Iterable[Pod]) -> ResourceQuota:
    """Charged for just these pods' CPU and memory, whatever its status says."""
    specs = [pod.spec for pod in pods if _covers(quota, pod.spec, is_best_effort=False)]
    used = dict(quota.status.used)
    for name, side, resource, _ in _free(quota):
        if resource in SIZED_RESOURCES:
            used[name] = Quantity.of(
                resource, sum(each.total(each.containers, side, resource) for each in specs)
            )
    return replace(quota, status=replace(quota.status, used=used))


def _exceeded(quota: ResourceQuota, name: str) -> Why:
    return Why(
        Reason.QuotaExceeded,
        f"quota {quota.metadata.name} has too little {name} left of {quota.spec.hard[name]}",
    )


def _free(quota: ResourceQuota) -> Iterator[tuple[str, Side, str, int]]:
    for name, hard in quota.spec.hard.items():
        side: Side = "limits" if name.startswith("limits.") else "requests"
        resource = name.removeprefix(f"{side}.")
        free = hard.nano - quota.status.used.get(name, Quantity(0)).nano
        yield name, side, resource, free // (10**6 if resource == CPU else 10**9)


def _covers(quota: ResourceQuota, pod: PodSpec, is_best_effort: bool) -> bool:
    facts = {
        "BestEffort": is_best_effort,
        "NotBestEffort": not is_best_effort,
        "Terminating": pod.has_deadline,
        "NotTerminating": not pod.has_deadline,
    }
    # A scope that we can't judge counts as met, which errs towards leaving room.
    return all(
        each.accepts(pod.priority_class or None) if each.key == "PriorityClass" else facts.get(each.key, True)
        for each in quota.scope_requirements()
    )
