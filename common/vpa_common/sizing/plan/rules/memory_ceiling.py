"""A leak takes any amount of memory, so memory has a ceiling, whether or not the container is ever killed.

With a template of 256Mi and a limit of 512Mi, and 300Mi learnt, the request stops at 8 x 300Mi and the limit
at 8 x 512Mi. A new image is learnt afresh, and `maxAllowed` replaces the ceiling.
"""

from typing import NamedTuple

from vpa_common.api.quantity import MEMORY, format_amount
from vpa_common.api.vpa import Strategy
from vpa_common.sizing.limits import Ratio, keep_readable
from vpa_common.sizing.plan.draft import Draft
from vpa_common.sizing.plan.rules.learning import is_memory_learnt
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.sizes import size_key


class Ceilings(NamedTuple):
    request: int
    limit: int


def apply(draft: Draft) -> None:
    plan = draft.plan
    if draft.last.images != plan.images:
        plan.learnt = {}
    if draft.news:
        plan.ceiling_factor = draft.news.ceiling_factor
    killed = {kill.container for kill in draft.news.kills} if draft.news else ()
    for name in draft.names:
        request_key, entry = size_key(name, "requests", MEMORY), draft.entries.get(name)
        target = entry.target[MEMORY].value if entry and MEMORY in entry.target else 0
        if draft.news and name not in plan.learnt:
            if name in killed:  # The kill may have raised the target already.
                plan.learnt = plan.learnt | {name: draft.last.sizes.get(request_key, 0)}
            elif target and is_memory_learnt(draft, name):
                # A target that follows usage may be at its lowest just now.
                is_dense = draft.spec.strategy_in_force is Strategy.DENSE
                peak = entry.peak_memory.value if is_dense and entry and entry.peak_memory else 0
                plan.learnt = plan.learnt | {name: max(target, peak)}
        if name not in plan.learnt or MEMORY in draft.spec.policy_for(name).max_allowed:
            continue
        request, limit = ceilings(draft, name)
        if not request:
            continue
        why = Why(Reason.MemoryCeilingReached, "that is its ceiling, and it may have a leak")
        draft.at_most({request_key: request}, why)
        if not draft.is_guaranteed:
            draft.at_most({size_key(name, "limits", MEMORY): limit}, None)
        if target > request and MEMORY in draft.spec.policy_for(name).resources:
            message = (
                f"Container {name} would need more than its memory ceiling of "
                f"{format_amount(MEMORY, request)}, "
                f"which is {plan.ceiling_factor:g} times the greater of its template's request and what "
                "it first needed. This may be a leak"
            )
            draft.conditions.append(Why(Reason.MemoryCeilingReached, message))


def ceilings(draft: Draft, name: str) -> Ceilings:
    """The policy's own bounds replace the default ones."""
    policy = draft.spec.policy_for(name)
    ratio = Ratio(*(draft.template.get(f"{name}/{side}/{MEMORY}", 0) for side in ("requests", "limits")))
    base = max(ratio.request, draft.plan.learnt.get(name, 0), policy.clamp(MEMORY, 0))
    base_limit = max(ratio.limit, ratio.limit_for(base) if policy.lowers_limit(MEMORY) else base)
    request, limit = (
        keep_readable(MEMORY, int(each * draft.plan.ceiling_factor), like=0) for each in (base, base_limit)
    )
    if most := policy.max_allowed.get(MEMORY):
        request, limit = most.value, ratio.usual_limit(policy, MEMORY, most.value)
    if top := policy.max_limits.get(MEMORY):
        limit = min(limit, top.value) if most else top.value
    return Ceilings(request, limit)
