"""`updatePolicy.maxDecrease`: no request or limit falls by more than a share in one period.

A period begins when the group's largest pod is made smaller, and not when the plan falls. Otherwise pods that
had waited for a window would take several steps at once.
"""

import math

from vpa_common.api.codec import format_time
from vpa_common.api.options import duration
from vpa_common.api.quantity import CPU, MEBIBYTE, rounded_up
from vpa_common.api.record import Sizes, Step
from vpa_common.sizing.plan.draft import Draft
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.sizes import below, key_parts, merged, with_template_lowered


def apply(draft: Draft) -> None:
    if (rule := draft.spec.update_policy.max_decrease) is None:
        draft.plan.step = None
        return
    step = draft.last.step or Step(draft.present)
    start, since = _after_template_change(draft, step.start, rule.percent), step.since
    if draft.news:
        if since and not draft.is_before(since + duration(rule.every)):
            start, since = draft.present, 0
        if not since and below(draft.present, start):
            since = math.ceil(draft.now)
        start = merged((start, draft.present))
    draft.plan.step = Step(start, since)
    message = f"maxDecrease allows {rule.percent}% every {rule.every}"
    if since and draft.is_before(ends := since + duration(rule.every)):
        message += f" (the next step is at {format_time(ends)})"
    floors = {key: _less(key, amount, rule.percent) for key, amount in (draft.template | start).items()}
    draft.at_least(floors, Why(Reason.MaxDecrease, message))


def _after_template_change(draft: Draft, start: Sizes, percent: int) -> Sizes:
    """A lowered template applies at once, but uses the step up."""
    lowered = with_template_lowered(start, draft.last.template, draft.template)
    return {key: min(start[key], amount * 100 // max(100 - percent, 1)) for key, amount in lowered.items()}


def _less(key: str, amount: int, percent: int) -> int:
    """Rounded up, so that the fall is never more than the share."""
    unit = 1 if key_parts(key)[2] == CPU else MEBIBYTE
    return min(rounded_up(amount * (100 - percent) / 100, unit), amount)
