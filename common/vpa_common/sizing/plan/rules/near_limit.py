"""Where load is followed, a memory limit is raised in place when usage nears it, to forestall the kill."""

import math

from vpa_common.api.pod import Container, Pod
from vpa_common.api.quantity import MEBIBYTE, MEMORY, format_amount, rounded_up
from vpa_common.sizing.bounds import Pods, Push
from vpa_common.sizing.limits import Ratio
from vpa_common.sizing.plan.draft import Draft
from vpa_common.sizing.plan.inputs import News
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.sizes import size_key

_STEP = 1.25
_LEAST_STEP = 1.1
_MOST_TIMES_USUAL = 2  # Page cache fills any limit, so nearing one must not raise it without end.
_HOUR = 3600
_KEPT_HOURS = 24  # Or the next resize would undo it.


def apply(draft: Draft) -> None:
    if (news := draft.news) and draft.spec.strategy_in_force.follows_load and not draft.situation.pause:
        for near in draft.vpa.status.near_memory_limit:
            policy, pod = draft.spec.policy_for(near.container_name), news.by_name.get(near.pod_name)
            if pod is None or MEMORY not in policy.resources or policy.controlled_values == "RequestsOnly":
                continue
            for container in pod.current:
                # With another limit, it has been raised since it was measured.
                if (container.name, container.resources.limits.get(MEMORY)) == (
                    near.container_name,
                    near.limit.value,
                ):
                    _raise(draft, news, pod, container)
    for sizes, why in draft.floors(Reason.NearMemoryLimit, "a container came near its limit"):
        draft.at_least(sizes, why)


def _raise(draft: Draft, news: News, pod: Pod, container: Container) -> None:
    name, limit, hpa = container.name, container.resources.limits[MEMORY], draft.vpa.hpa_status
    is_guaranteed = pod.spec.qos_class(pod.current) == "Guaranteed"
    near = f"{name} is near its memory limit of {format_amount(MEMORY, limit)}"
    ceiling = _ceiling(draft, name, limit, news.greatest_memory_limit(pod))
    if MEMORY in container.restarts_on_resize:
        obstacle = "a higher one would restart it"
    elif ceiling <= limit:
        obstacle = "that is its ceiling"
    elif (
        is_guaranteed and hpa and any((r.container_name, r.resource) == (name, MEMORY) for r in hpa.requests)
    ):
        obstacle = f"its request would rise too, which HPA {hpa.name} scales on"
    else:
        raised = rounded_up(limit * _STEP, MEBIBYTE)
        if raised * _LEAST_STEP > ceiling:  # What would be left is too little for a step of its own.
            raised = ceiling
        sizes = {size_key(name, "limits", MEMORY): raised}
        sizes |= {size_key(name, "requests", MEMORY): raised} if is_guaranteed else {}
        draft.at_least(sizes, Why(Reason.NearMemoryLimit, near), Pods.RUNNING, Push.WHERE_FREE, {pod.uid})
        # In whole hours, so that a raise which is held up does not rewrite the record in each pass.
        until = (math.ceil(draft.now / _HOUR) + _KEPT_HOURS) * _HOUR
        draft.remember_floor(Reason.NearMemoryLimit, sizes, until)
        return
    draft.warnings.append((pod, Why(Reason.NearMemoryLimit, f"{near}, and {obstacle}")))


def _ceiling(draft: Draft, name: str, limit: int, greatest: int) -> int:
    """`maxLimits` replaces the default ceiling. `maxAllowed`, the node and LimitRanges always count."""
    policy, entry = draft.spec.policy_for(name), draft.entries.get(name)
    ratio = next(Ratio.of(each, MEMORY) for each in draft.containers if each.name == name)
    most_request, most_limit = (
        each[MEMORY].value if MEMORY in each else 0 for each in (policy.max_allowed, policy.max_limits)
    )
    usual, by_request = ratio.limit, 0
    if policy.moves_limit(MEMORY):
        by_request = most_request and ratio.usual_limit(policy, MEMORY, most_request)
        if least := entry.lower_bound.get(MEMORY) if entry else None:
            # Unlike the target, the lower bound does not jump with one peak.
            usual = max(usual, ratio.usual_limit(policy, MEMORY, least.value) // MEBIBYTE * MEBIBYTE)
    # Without a limit in the template, someone set this one by hand, and it stays theirs.
    return min(filter(None, (most_limit or _MOST_TIMES_USUAL * usual or limit, by_request, greatest)))
