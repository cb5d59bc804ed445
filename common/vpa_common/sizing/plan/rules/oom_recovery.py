"""After an OOM kill, the container gets more memory at once, and so do new pods of its group.

One killed pod among many hardly moves a percentile, so the recommendation can't be waited for. Each kill
within a day takes a larger step, up to the memory ceiling: 1024Mi, 1229Mi, 1844Mi, 3688Mi. The extra memory
goes once the recommender's remembered peak has faded below the limit that was killed.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from vpa_common.api.pod import Pod
from vpa_common.api.quantity import MEBIBYTE, MEMORY, format_amount, rounded_up
from vpa_common.api.record import Phase, Recovery, Sizes
from vpa_common.sizing.bounds import Push
from vpa_common.sizing.limits import keep_readable, scale
from vpa_common.sizing.plan.draft import Draft
from vpa_common.sizing.plan.inputs import Kill, News
from vpa_common.sizing.plan.rules.memory_ceiling import ceilings
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.sizes import size_key, sizes_of

_DAY = 24 * 3600
_STEPS = (1.2, 1.5, 2.0)
_LEAST_STEP = 100 * MEBIBYTE
_LONGEST_SECONDS = 8 * _DAY
_SHORTEST_PASSES = 30


def apply(draft: Draft) -> None:
    if "OomRecovery" in draft.spec.update_policy.disabled_safeguards:
        draft.plan.recoveries = {}
        return
    if draft.news:
        for kill in draft.news.kills:
            _take_step(draft, draft.news, kill)
    kept = {name: _unless_over(draft, name, each) for name, each in draft.plan.recoveries.items()}
    draft.plan.recoveries = {name: each for name, each in kept.items() if each}
    for name, recovery in draft.plan.recoveries.items():
        _give_memory(draft, name, recovery)


def _memory_of(sizes: Sizes, name: str) -> int:
    """What a step is taken on: the limit, or the request of a container that has none."""
    return sizes.get(size_key(name, "limits", MEMORY)) or sizes.get(size_key(name, "requests", MEMORY), 0)


def _take_step(draft: Draft, news: News, kill: Kill) -> None:
    name, sizes = kill.container, sizes_of(kill.pod.current)
    had, last = _memory_of(sizes, name), draft.plan.recoveries.get(name)
    if last and not kill.is_witnessed and kill.at <= last.last_kill:
        return
    draft.counts.oom_kills += 1
    if not had:
        return  # There is nothing to take a step from. The recommender gives it a request.
    if last and had < last.memory:  # It has yet to get what was decided.
        recovery = replace(last, last_kill=max(last.last_kill, int(kill.at)))
    else:
        has_limit, most = size_key(name, "limits", MEMORY) in sizes, ceilings(draft, name)
        ceiling = most.limit if has_limit else most.request
        if has_limit and draft.spec.policy_for(name).controlled_values == "RequestsOnly":
            ceiling = had
        ceiling = max(min(ceiling, news.greatest_memory_limit(kill.pod) or ceiling), had)
        steps = last.steps if last and kill.at - last.last_kill < _DAY else 0
        step = max(had * _STEPS[min(steps, len(_STEPS) - 1)], had + _LEAST_STEP)
        wanted = min(rounded_up(step, MEBIBYTE), had * 2)
        # A pod that the webhook missed has less than the plan, and must not hold its group to less.
        memory = min(max(wanted, _memory_of(draft.last.sizes, name)), ceiling)
        recovery = Recovery(memory, had, ceiling, min(steps + 1, len(_STEPS)), int(kill.at))
        draft.counts.recoveries += memory > had
    draft.plan.recoveries = draft.plan.recoveries | {name: recovery}


def _unless_over(draft: Draft, name: str, recovery: Recovery) -> Recovery | None:
    key = size_key(name, "limits", MEMORY)
    if draft.template.get(key, 0) > max(draft.last.template.get(key, 0), recovery.killed_with):
        return None  # Someone has mended it in the template.
    if name not in draft.names or not draft.is_before(recovery.last_kill + _LONGEST_SECONDS):
        return None
    entry = draft.entries.get(name)
    if not (draft.news and entry and entry.peak_memory):
        return recovery
    if entry.peak_memory.value >= recovery.killed_with:
        return replace(recovery, is_in_peak=True)
    # A peak that never rose has not faded: the recommender may be down, or may have missed the kill.
    least_age = max(_SHORTEST_PASSES * draft.news.interval, 0 if recovery.is_in_peak else _DAY)
    return recovery if draft.is_before(recovery.last_kill + least_age) else None


def _give_memory(draft: Draft, name: str, recovery: Recovery) -> None:
    request_key, limit_key = size_key(name, "requests", MEMORY), size_key(name, "limits", MEMORY)
    why = Why(Reason.OomRecovery, f"{name} was OOM-killed with {format_amount(MEMORY, recovery.killed_with)}")
    pods = draft.news.pods if draft.news else ()
    killed = {
        pod.uid
        for pod in pods
        for each in pod.exits
        if each.container == name
        and (each.is_oom_kill or each.may_be_oom_kill)
        and draft.is_before(each.finished + _DAY)
    }
    is_dropped = MEMORY in draft.spec.policy_for(name).drop_limits and not draft.is_guaranteed
    if limit_key in draft.template and not is_dropped:
        if not draft.is_guaranteed:
            # The kill has raised the recommendation too, and the limit's ratio would multiply that again.
            draft.at_most({limit_key: max(recovery.memory, draft.template[limit_key])}, None)
        share = scale(draft.template.get(request_key, 0), draft.template[limit_key], recovery.memory)
        # On a full node the request can't grow, but the higher limit is what ends the kills.
        request = {request_key: keep_readable(MEMORY, share, like=recovery.memory)}
        draft.at_least(request, why, push=Push.WHERE_FREE, only=killed)
    else:
        draft.at_least({request_key: recovery.memory}, why, push=Push.ANY_WAY, only=killed)
    draft.at_least({limit_key: recovery.memory}, why, push=Push.ANY_WAY, only=killed)
    if draft.is_before(recovery.last_kill + _DAY):
        draft.enter(Phase.RECOVERING)
        draft.conditions.append(_outcome(name, recovery, pods))


def _outcome(name: str, recovery: Recovery, pods: Sequence[Pod]) -> Why:
    start = f"Container {name} was OOM-killed with {format_amount(MEMORY, recovery.killed_with)}"
    if recovery.memory <= recovery.killed_with:
        ceiling = (
            "which is its ceiling, so this may be a leak. The ceiling is the least of the policy's "
            "bounds (or "
            "else a multiple of what it first needed), the LimitRange and the node. RequestsOnly raises "
            "no limit"
        )
        return Why(Reason.OomCeilingReached, f"{start}, {ceiling}")
    amounts = [_memory_of(sizes_of(pod.current), name) for pod in pods]
    if given := [each for each in amounts if each >= recovery.memory]:
        return Why(Reason.OomRecovery, f"{start}, and now has {format_amount(MEMORY, min(given))}")
    return Why(Reason.OomRecovery, f"{start}, and no pod has been given more yet")
