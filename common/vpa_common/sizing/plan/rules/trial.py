"""When the plan falls, the size before it is kept as the last good one, for an experiment to go back to.

A program can run on with less than it needs to start. So a trial lasts until it is a day old, and a pod has
started with the new size and become Ready. This rule comes last, since it looks at the finished sizes.
"""

from vpa_common.api.quantity import MEMORY
from vpa_common.api.record import Phase, Trial
from vpa_common.api.vpa import Strategy, UpdateMode
from vpa_common.sizing.plan.draft import Draft
from vpa_common.sizing.plan.rules.dense_limits import why_not_followed
from vpa_common.sizing.sizes import merged, size_key, sizes_of, with_template_lowered

_SHORTEST_SECONDS = 24 * 3600
_NOTABLE_FALL = 0.9


def apply(draft: Draft) -> None:
    last, trial = draft.last, draft.last.trial
    if trial:
        trial = Trial(with_template_lowered(trial.last_good, last.template, draft.template), trial.since)
    if draft.phase not in (Phase.LEARNING, Phase.PAUSED, Phase.RESTORED) and _has_fallen(draft):
        trial = Trial(merged((last.sizes, trial.last_good if trial else {})), int(draft.now))
    elif trial and draft.news and draft.phase is Phase.SETTLED:
        is_old = not draft.is_before(trial.since + _SHORTEST_SECONDS)
        if is_old and any(pod.ready_since and pod.start_time >= trial.since for pod in draft.news.pods):
            trial = None
    draft.plan.trial = trial
    if trial:
        draft.enter(Phase.TRIAL)


def _has_fallen(draft: Draft) -> bool:
    if not draft.news or draft.spec.mode is UpdateMode.OFF:
        return False  # Only the updater begins a trial, which saves the webhook a fit for each pod.
    sizes = sizes_of(draft.fitted.containers)
    if draft.spec.strategy_in_force is Strategy.DENSE:
        # Its memory requests fall every day, under limits that stay. A trial of those would never end.
        followed = [
            size_key(each, "requests", MEMORY) for each in draft.names if not why_not_followed(draft, each)
        ]
        sizes = {key: amount for key, amount in sizes.items() if key not in followed}
    return any(amount < _NOTABLE_FALL * draft.last.sizes.get(key, 0) for key, amount in sizes.items())
