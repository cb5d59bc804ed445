"""Under Dense a memory request follows usage down, but its limit stays high enough for the next peak.

With a template of 1Gi and 2Gi, and a remembered peak of 1.5Gi, the limit is 3Gi whatever the request.
"""

from vpa_common.api.quantity import MEMORY
from vpa_common.api.vpa import Strategy
from vpa_common.sizing.bounds import ALL_IT_HAS, Pods
from vpa_common.sizing.following import why_memory_cannot_follow
from vpa_common.sizing.limits import Ratio
from vpa_common.sizing.plan.draft import Draft
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.sizes import size_key


def apply(draft: Draft) -> None:
    if draft.spec.strategy_in_force is not Strategy.DENSE:
        return
    for container in draft.containers:
        name, ratio = container.name, Ratio.of(container, MEMORY)
        if (entry := draft.entries.get(name)) is None or MEMORY not in entry.target:
            continue
        if why := why_not_followed(draft, name):
            message = f"The memory of container {name} is sized as under Steady, since {why}"
            draft.conditions.append(Why(Reason.DenseNotApplied, message))
        if ratio.limit and not draft.is_guaranteed:
            key, policy = size_key(name, "limits", MEMORY), draft.spec.policy_for(name)
            peak = entry.peak_memory.value if entry.peak_memory and policy.moves_limit(MEMORY) else 0
            for_peak = ratio.usual_limit(policy, MEMORY, policy.clamp(MEMORY, peak)) if peak else 0
            limit = max(ratio.limit, for_peak)
            top = policy.max_limits.get(MEMORY)
            draft.at_least({key: min(limit, top.value) if top else limit}, None)
            draft.at_least({key: ALL_IT_HAS}, None, Pods.RUNNING)


def why_not_followed(draft: Draft, name: str) -> str | None:
    if not (news := draft.news):
        return None
    whys = (why_memory_cannot_follow(draft.vpa, pod, name, news.resize_support) for pod in news.pods)
    return next(filter(None, whys), None)
