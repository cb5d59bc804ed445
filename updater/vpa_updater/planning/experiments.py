"""Finds out whether a size of ours made a pod fail, by giving that one pod more.

A pod can fail for many reasons, and most are not ours: a bad release, or a dependency that is down. So
nothing is blamed by guessing. A failing pod that has less than its last good size gets that size, and one
that has less than its template's gets the template's. If it then stays Ready, the whole workload is rolled
back. If it fails again, the experiment is dropped and no other pod has been touched.

This module only begins and judges an experiment. The plan's rule `rollback` sets the sizes.
"""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from vpa_common.api.pod import Pod
from vpa_common.api.quantity import MEMORY
from vpa_common.api.record import Counts, Experiment, Rollback, Sizes
from vpa_common.api.vpa import UpdateMode
from vpa_common.sizing.plan.inputs import own_group
from vpa_common.sizing.sizes import (
    below,
    describe_size,
    key_parts,
    merged,
    settled_sizes,
    size_key,
    sizes_of,
    template_sizes,
)
from vpa_updater.state.context import State, VpaContext
from vpa_updater.state.failures import failure_of, last_exit

_LONGEST_WAIT_SECONDS = 32 * 24 * 3600  # Over a month, so that a monthly job's next run is within it.
_LONGEST_BACKOFF_SECONDS = 300
_NOTABLY_LESS = 0.98


class Experiments:
    def __init__(self, state: State) -> None:
        self._state = state
        self._put_off: dict[str, float] = {}  # Pods that could not be given more, by UID, and until when.

    def review(self, context: VpaContext, ended: Sequence[Pod]) -> None:
        """`ended` holds the pods that ran to completion, or died, since the last review."""
        summary, spec = context.record.summary, context.vpa.spec
        experiment = summary.experiment
        if experiment and experiment.since > context.now:  # A clock was ahead, and the wait would not end.
            experiment = replace(experiment, since=int(context.now))
            context.record.update(experiment=experiment)
        if experiment and experiment.was_refused:
            return
        if "Rollback" in spec.update_policy.disabled_safeguards or context.mode is UpdateMode.OFF:
            if summary.rollback and not summary.rollback.was_refused:
                context.record.update(rollback=None)
            context.record.update(experiment=None)
        elif context.pause:
            context.record.update(experiment=None)
        elif experiment:
            helped = (
                _judge_run(experiment, ended, context)
                if experiment.is_job
                else self._judge(experiment, context)
            )
            if helped is not None:
                end_experiment(experiment, context, helped=helped)
        elif ended or context.troubled_pods:
            self._begin(context, ended)

    def _begin(self, context: VpaContext, ended: Sequence[Pod]) -> None:
        self._put_off = {uid: until for uid, until in self._put_off.items() if until > context.now}
        for pod in (*ended, *context.troubled_pods):
            failure = failure_of(pod, context.state.view, context.now, context.state.settings.ready_seconds)
            if not failure or pod.uid in self._put_off or not (sizes := taken_from(pod, context)):
                continue
            has, ended_last = settled_sizes(pod), last_exit(pod)
            is_oom = (
                ended_last is not None and ended_last.is_oom_kill and ended_last.finished >= pod.changed_at
            )
            if ended_last and is_oom and size_key(ended_last.container, "limits", MEMORY) not in sizes:
                continue  # We did not lower the limit that killed it. OOM recovery raises that.
            rollback = context.record.summary.rollback
            is_rolling_back = rollback and rollback.until > context.now and not rollback.was_refused
            if (
                rollback
                and is_rolling_back
                and all(rollback.sizes.get(key, 0) >= sizes[key] for key in sizes)
            ):
                continue  # The rollback gives it that size anyway.
            experiment = Experiment(
                f"pod {pod.name} {failure.what} with {describe_size(min(sizes), has[min(sizes)])}",
                int(context.now),
                _kept(pod, context) | sizes,
                {key: has[key] for key in sizes},
                pod=pod.uid,
                group=str(own_group(context.vpa, context.finder.scopes(pod)) or ""),
                images=pod.spec.images,
                run_seconds=int(failure.run_seconds),
                is_job=pod.is_finished,
            )
            context.record.update(experiment=experiment)
            if experiment.is_job and is_oom:  # No second run need die to prove that.
                end_experiment(experiment, context, helped=True)
            return

    def _judge(self, experiment: Experiment, context: VpaContext) -> bool | None:
        """Whether the larger size helped, or None while that is open."""
        settings, now = self._state.settings, context.now
        # It must outlast its failing runs, or a crash that comes late would look like a cure.
        enough = max(min(3 * settings.updater_interval, 30), 2 * experiment.run_seconds)
        pod = next((pod for pod in context.pods if _is_subject(pod, experiment)), None)
        if pod is None:
            failing = next((pod for pod in context.pods if pod.uid == experiment.pod), None)
            is_well = (
                failing and failing.ready_since and now - max(failing.ready_since, experiment.since) > enough
            )
            if not is_well and now < experiment.since + settings.ready_seconds + enough:
                return None
            self._put_off[experiment.pod] = now + settings.ready_seconds
            return False
        ended = last_exit(pod)
        is_new = pod.uid != experiment.pod
        # A run that began before the resize may still die of the old size.
        if ended and (is_new or ended.started > pod.changed_at or ended.finished > pod.changed_at + enough):
            return False
        if pod.ready_since is not None:
            return True if now >= max(pod.ready_since, pod.changed_at) + enough else None
        is_backing_off = pod.restarts and not all(pod.container_starts)
        patience = settings.ready_seconds + (_LONGEST_BACKOFF_SECONDS if is_backing_off else 0)
        return (
            False if now > max(pod.changed_at, *pod.container_starts, experiment.since) + patience else None
        )


def taken_from(pod: Pod, context: VpaContext) -> Sizes:
    """What the pod's last good size has more of, or else its template."""
    if pod.was_last_resized_by_hand:
        return {}
    has = settled_sizes(pod)
    for reference in _good_sizes(pod, context):
        taken = {
            key: amount
            for key, amount in reference.items()
            if has.get(key, amount) < _NOTABLY_LESS * amount
            and key_parts(key)[2] in context.vpa.spec.policy_for(key_parts(key)[0]).resources
        }
        if taken:
            return taken
    return {}


def _kept(pod: Pod, context: VpaContext) -> Sizes:
    """What its replacement must have too. Otherwise experiments on CPU and memory would take turns."""
    has, good = sizes_of(pod.current), merged(_good_sizes(pod, context))
    return {key: min(has[key], amount) for key, amount in good.items() if key in has}


def _good_sizes(pod: Pod, context: VpaContext) -> tuple[Sizes, Sizes]:
    """The last good size, if there is one, and the template's."""
    record, template = context.record, template_sizes(pod)
    plan = record.plan(own_group(context.vpa, context.finder.scopes(pod))) or record.plan(None)
    return plan.trial.last_good if plan and plan.trial and plan.template == template else {}, template


def end_experiment(experiment: Experiment, context: VpaContext, *, helped: bool) -> None:
    """A size that helped is kept for a time that doubles with each rollback in a row."""
    record, now = context.record, math.ceil(context.now)
    record.update(experiment=None)
    if not helped:
        return
    last = record.summary.rollback
    count = last.count + 1 if last and now - last.until < _LONGEST_WAIT_SECONDS else 1
    wait = context.state.settings.rollback_wait * 2 ** min(count - 1, 30)
    until = now + int(_LONGEST_WAIT_SECONDS if experiment.is_job else min(wait, _LONGEST_WAIT_SECONDS))
    is_same_kind = last and last.until > now and not (last.was_refused or experiment.was_refused)
    tried = experiment.sizes  # `least` names those that were raised.
    cure = {key: tried[key] for key in tried if experiment.was_refused or key in experiment.least}
    sizes = (last.sizes if last and is_same_kind else {}) | cure
    least = experiment.least if experiment.was_refused else {}
    record.update(
        rollback=Rollback(experiment.message, now, until, count, sizes, least, experiment.was_refused)
    )
    record.count(Counts(rollbacks=1))


def _is_subject(pod: Pod, experiment: Experiment) -> bool:
    """The failing pod once it has more, or a pod of the same images that was made with more since."""
    is_candidate = pod.uid == experiment.pod or pod.start_time >= experiment.since
    return (
        is_candidate
        and pod.spec.images == experiment.images
        and bool(below(experiment.least, settled_sizes(pod)))
    )


def _judge_run(experiment: Experiment, ended: Sequence[Pod], context: VpaContext) -> bool | None:
    for pod in ended:
        if pod.uid != experiment.pod and _is_subject(pod, experiment):
            return pod.phase != "Failed"
    return None if context.now < experiment.since + _LONGEST_WAIT_SECONDS else False
