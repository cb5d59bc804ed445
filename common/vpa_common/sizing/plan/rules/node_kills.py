"""A pod that its node keeps killing for using more than it requests gets a request for its peak at once.

A higher limit would not help such a pod. The request is what reserves its memory, or takes it to a node that
has enough. One kill is left to the usual update, since the pod may have met a neighbour's spike. The request
stays a floor for a day, so that the pod's replacement has it too.
"""

import math
from collections.abc import Sequence

from vpa_common.api.pod import Pod
from vpa_common.api.quantity import MEMORY, to_amounts
from vpa_common.sizing.bounds import Push
from vpa_common.sizing.kills import NEAR_LIMIT
from vpa_common.sizing.plan.draft import Draft
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.sizes import key_parts, size_key, sizes_of

_RESTARTS = 2
_FRESH_SECONDS = 15 * 60
_HOUR = 3600
_KEPT_HOURS = 24


def apply(draft: Draft) -> None:
    if "OomRecovery" in draft.spec.update_policy.disabled_safeguards:
        return
    if draft.news:
        _raise_requests(draft, draft.news.pods)
    for sizes, why in draft.floors(Reason.OomRecovery, "a pod kept being OOM-killed below its limit"):
        # The policy may have changed since the floor was stored.
        policies = {key: draft.spec.policy_for(key_parts(key)[0]) for key in sizes}
        draft.at_least({key: policies[key].clamp(MEMORY, amount) for key, amount in sizes.items()}, why)


def _raise_requests(draft: Draft, pods: Sequence[Pod]) -> None:
    for pod in pods:
        if pod.ready_since is not None or sum(pod.restarts) < _RESTARTS:
            continue
        sizes = sizes_of(pod.current)
        for ended in pod.exits:
            name, entry = ended.container, draft.entries.get(ended.container)
            if not (ended.is_oom_kill and entry and entry.peak_memory):
                continue
            key, limit = size_key(name, "requests", MEMORY), sizes.get(size_key(name, "limits", MEMORY), 0)
            is_between = sizes.get(key, 0) < entry.peak_memory.value < NEAR_LIMIT * limit
            if is_between and draft.is_before(ended.finished + _FRESH_SECONDS):
                why = Why(
                    Reason.OomRecovery, f"{name} keeps being OOM-killed, and may need more than it requests"
                )
                target = to_amounts(entry.target).get(MEMORY, 0)
                peak = draft.spec.policy_for(name).clamp(MEMORY, entry.peak_memory.value)
                draft.at_least({key: max(target, peak)}, why, push=Push.ANY_WAY, only={pod.uid})
                if peak > target:
                    # In whole hours, so that a crash loop does not rewrite the record in each pass.
                    until = (math.ceil(draft.now / _HOUR) + _KEPT_HOURS) * _HOUR
                    draft.remember_floor(Reason.OomRecovery, {key: peak}, until)
