"""Finds out whether the API server refused a pod because of our size, as an admission policy may.

New pods first get the size that running ones have, and if that is refused too, the template's. If a pod is
then admitted, that size is kept as a rollback. If none is, the size was never the cause, and nothing is kept.
"""

import math
import re

from vpa_common.api.meta import WorkloadId
from vpa_common.api.record import Experiment, Sizes
from vpa_common.api.vpa import UpdateMode
from vpa_common.sizing.sizes import merged, settled_sizes, template_sizes
from vpa_updater.planning.experiments import end_experiment
from vpa_updater.state.context import State, VpaContext
from vpa_updater.state.refusals import Refusal

_FRESH_SECONDS = 60
_WEBHOOK_LAG_SECONDS = 1  # Events have whole seconds, and the webhook must first see the record.
_LONGEST_SECONDS = 1800  # A controller tries again within 17 minutes.
_REMEMBERED_SECONDS = 3600
_ABOUT_SIZE = re.compile(r"(?<![\w-])(memory|cpu)(?![\w-])", re.IGNORECASE)  # But not as part of a name.
_PATIENCE_SECONDS = 120
_LONGEST_MESSAGE = 600


def _is_near(sizes: Sizes, other: Sizes) -> bool:
    return sizes.keys() == other.keys() and all(
        math.isclose(sizes[key], other[key], rel_tol=0.1) for key in sizes
    )


class Refusals:
    def __init__(self, state: State) -> None:
        self._state = state
        self._judged: dict[WorkloadId, float] = {}  # By the VPA's target. Refusals until then are no news.
        self._suspected: dict[WorkloadId, float] = {}  # Those that another size has seemed to help once.
        self._refused_since: dict[WorkloadId, float] = {}  # Until the workload has all its pods again.

    def review(self, context: VpaContext) -> None:
        target = context.vpa.target
        if target in self._refused_since and not any(map(self._state.view.lacks_pods, context.controllers)):
            del self._refused_since[target]
        experiment = context.record.summary.experiment
        if experiment and experiment.was_refused:
            self._judge(experiment, context)
        elif (
            self._state.view.refusals and context.mode is not UpdateMode.OFF and context.groups.entries[None]
        ):
            self._judged = {
                key: at for key, at in self._judged.items() if at > context.now - _REMEMBERED_SECONDS
            }
            refusal = self._latest(context, self._judged.get(context.vpa.target, 0))
            if refusal and not self._should_wait(refusal, context):
                self._begin(refusal, context)

    def _should_wait(self, refusal: Refusal, context: VpaContext) -> bool:
        """A template that is too small costs an OOM kill to try, so a vague refusal must first last."""
        plan = context.record.plan(None)
        if not (plan and plan.template_needs) or _ABOUT_SIZE.search(refusal.message):
            return False
        return refusal.at - self._refused_since.setdefault(context.vpa.target, refusal.at) < _PATIENCE_SECONDS

    def _begin(self, refusal: Refusal, context: VpaContext) -> None:
        message = f"the API server refused a new pod: {refusal.message}"[:_LONGEST_MESSAGE]
        experiment = Experiment(message, math.ceil(context.now), was_refused=True)
        plan, rollback = context.record.plan(None), context.record.summary.rollback
        running = [
            settled_sizes(pod) for pod in context.pods if plan and template_sizes(pod) == plan.template
        ]
        was_tried = rollback and rollback.was_refused and rollback.until > context.now
        # If a running pod has the plan's size, then that is the size which was just refused.
        if plan and not was_tried and not any(_is_near(each, plan.sizes) for each in running):
            experiment.sizes, experiment.least = merged(running), merged(running, min)
        context.record.update(experiment=experiment)

    def _judge(self, experiment: Experiment, context: VpaContext) -> None:
        view, target, now = self._state.view, context.vpa.target, context.now
        pods = (pod for each in context.controllers for pod in view.pods_of(each))
        # Start times are in whole seconds, and a pod that has no node yet has none.
        is_whole = not any(map(view.lacks_pods, context.controllers))
        starts = [pod.start_time or now for pod in pods] if is_whole else [pod.start_time - 1 for pod in pods]
        if max(starts, default=0) >= experiment.since - 1:
            # What was missing may have come meanwhile, and pods may have outgrown their template. So that
            # size is kept only if the refusal names a resource, or has come twice.
            was_suspected = now - self._suspected.pop(target, 0) < _REMEMBERED_SECONDS
            helped = bool(experiment.sizes or was_suspected or _ABOUT_SIZE.search(experiment.message))
            self._suspected |= {} if helped else {target: now}
            self._judged[target] = now
            end_experiment(experiment, context, helped=helped)
        elif self._latest(context, experiment.since + _WEBHOOK_LAG_SECONDS):
            if experiment.sizes:
                context.record.update(
                    experiment=Experiment(experiment.message, math.ceil(now), was_refused=True)
                )
            else:
                self._judged[target] = now + _REMEMBERED_SECONDS
                end_experiment(experiment, context, helped=False)
        elif now > experiment.since + _LONGEST_SECONDS:
            end_experiment(experiment, context, helped=False)

    def _latest(self, context: VpaContext, after: float) -> Refusal | None:
        view = self._state.view
        after = max(after, context.now - max(_FRESH_SECONDS, 2 * self._state.settings.updater_interval))
        refusals = (
            refusal
            for controller in context.controllers
            if controller in view.refusals and view.lacks_pods(controller)
            for refusal in view.refusals[controller].values()
            if refusal.at > after
        )
        return max(refusals, key=lambda each: each.at, default=None)
