"""Shrinks a pod that no node has room for, at most to its template or its plan, so that it can run."""

from collections.abc import Iterable

from vpa_common.api.annotations import RESCUED, original_containers
from vpa_common.api.pod import Container, Containers, Pod, Resources
from vpa_common.api.quantity import CPU, MEBIBYTE, SIZED_RESOURCES
from vpa_common.api.vpa import UpdateMode
from vpa_common.sizing.bounds import Bound, Bounds, bounded
from vpa_common.sizing.fitting import ResourceFitter
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.rules import Ceiling, Constraints
from vpa_common.sizing.sizer import Sizer, fits_in, requests_of, share_that_fits
from vpa_common.sizing.sizes import key_parts, merged, size_key, sizes_of
from vpa_updater.decisions import Action, Cause, Decision, Urgency, hold
from vpa_updater.methods.method import Method
from vpa_updater.state.candidates import Candidate
from vpa_updater.state.context import State, VpaContext

_SCHEDULER_PATIENCE_SECONDS = 60
_NEEDED = (Reason.OomRecovery, Reason.LimitProtected, Reason.RolledBack)
_TOO_LARGE = "it is unschedulable at the size that we gave it"


class Rescue(Method):
    """On a fixed node it acts at once. Elsewhere it first gives a node autoscaler time to add a node."""

    has_emergencies = True

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._fitting_since: dict[str, float] = {}  # Unschedulable pods for which we see room, by UID.
        state.view.pods.listeners.append(self._on_pod)

    def candidates(self, context: VpaContext) -> Iterable[Candidate]:
        return (
            context.finder.candidate(pod)
            for controller in context.controllers
            for pod in self.state.view.unschedulable.get(controller, {}).values()
            if context.governs(pod) and (context.mode is not UpdateMode.OFF or pod.is_boosted)
        )

    def propose(self, candidate: Candidate, context: VpaContext) -> Decision:
        pod, fixed_node = candidate.pod, candidate.placement.fixed_node
        if refusal := self.state.expectations.refusal(pod):
            return hold(pod, Reason.ResizeNotPossible, f"it is unschedulable, and {refusal}")
        # Once there is room, as after a rescue or a new node, the scheduler gets time to see it.
        if self.state.capacity.find_node(pod, pod.spec.containers, fixed_node) is None:
            self._fitting_since.pop(pod.uid, None)
        elif context.now - self._fitting_since.setdefault(pod.uid, context.now) < _SCHEDULER_PATIENCE_SECONDS:
            return Decision(pod, Action.HOLD)
        has_waited = context.now - (pod.unschedulable_since or 0) >= self.state.settings.rescue_wait
        if pod.nominated_node or pod.is_deleted or not (fixed_node or has_waited):
            return Decision(pod, Action.HOLD)
        return self._shrink(candidate, context, has_waited)

    def _shrink(self, candidate: Candidate, context: VpaContext, has_waited: bool) -> Decision:
        pod, capacity, sizer = candidate.pod, self.state.capacity, context.sizer
        template = original_containers(pod.spec.containers, pod.annotations)
        planned = _planned(pod, context)
        floors = _limits_that_stay(candidate, template, planned)
        smallest = _smallest(pod, template, planned, sizer, floors)
        requests, least = requests_of(pod, pod.spec.containers), requests_of(pod, smallest)
        if requests == least:
            return Decision(pod, Action.HOLD)
        constraints = Constraints(pod.spec, sizer.rules.limit_ranges)
        smallest, caps = sizer.support.accepted_part(_in_same_qos_class(pod, smallest), constraints)
        if requests == (least := requests_of(pod, smallest)):
            return hold(pod, Reason.ResizeNotPossible, f"{_TOO_LARGE}, and {caps[0].message}")
        nodes = capacity.nodes_for(pod, candidate.placement.fixed_node)
        nodes = [node for node in nodes if fits_in(least, capacity.free_for(pod, node))]
        best = max(
            nodes, key=lambda node: share_that_fits(requests, capacity.free_for(pod, node)), default=None
        )
        if best and not fits_in(requests, capacity.free_for(pod, best)):
            containers = _grown(pod, template, smallest, sizer, capacity.node_ceilings(pod, best), floors)
        elif best and not has_waited:
            return Decision(pod, Action.HOLD)  # It fits by now, and the scheduler will see that.
        else:
            containers = smallest  # Something that we don't model is in the way, so undo all that we added.
        containers = sizer.support.accepted_part(_in_same_qos_class(pod, containers), constraints).containers
        if obstacle := sizer.support.obstacle(pod.spec, pod.spec.containers, containers):
            return hold(pod, Reason.ResizeNotPossible, f"{_TOO_LARGE}, and {obstacle}")
        # A guard may yet hold the rescue back, so this must be true before it as well as after.
        why = Why(Reason.NoRoom, "its target is unschedulable, so it can run only when shrunk")
        cause = Cause("Unschedulable", "it is unschedulable, and may run with less")
        rescue = Decision(pod, Action.RESCUE, (why, *caps), containers, best.name if best else "", RESCUED)
        return rescue._replace(cause=cause, urgency=Urgency.EMERGENCY)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old and self._fitting_since and (new is None or new.node_name):
            self._fitting_since.pop(old.uid, None)


def _limits_that_stay(candidate: Candidate, template: Containers, planned: Containers) -> Bounds:
    """A limit falls no further than a request does, nor below the memory that the pod is known to need."""
    least, bounds = merged((sizes_of(template), sizes_of(planned)), min), candidate.advice.bounds
    return {
        key: [
            Bound(least.get(key, 0), False, None),
            *(
                each
                for each in bounds.get(key, ())
                if not each.is_ceiling and each.why and each.why.reason in _NEEDED
            ),
        ]
        for key in sizes_of(candidate.pod.spec.containers)
        if key_parts(key)[1] == "limits"
    }


def _planned(pod: Pod, context: VpaContext) -> Containers:
    """A new pod's size but for an experiment, which can prove nothing on a pod that has no node."""
    advice = context.finder.for_replacement(pod)
    bounds = {
        key: [each for each in found if not (each.why and each.why.reason is Reason.Experiment)]
        for key, found in advice.bounds.items()
    }
    return context.sizer.new_pod(pod, advice._replace(bounds=bounds), None, ()).settled


def _smallest(
    pod: Pod, template: Containers, planned: Containers, sizer: Sizer, floors: Bounds
) -> Containers:
    """Each request at the lesser of its template's and its plan's.

    A resize can't remove a request, so one that the template lacks keeps a token amount.
    """
    containers = pod.spec.containers
    constraints = Constraints(pod.spec, sizer.rules.limit_ranges)
    for resource in SIZED_RESOURCES:
        token = 1 if resource == CPU else MEBIBYTE
        wanted = {}
        for container, *sizes in zip(containers, template, planned, strict=True):
            floor = min(each.resources.requests.get(resource, 0) for each in sizes) or token
            if pod.spec.qos_class(pod.spec.containers) == "Guaranteed":
                floor = bounded(floors, size_key(container.name, "limits", resource), floor)[0]
            if container.resources.requests.get(resource, 0) > floor:
                wanted[container.name] = floor
        if wanted:
            containers = ResourceFitter(
                resource, template, containers, sizer.spec, constraints, False, floors
            ).approach(wanted)
    return containers


def _grown(
    pod: Pod,
    template: Containers,
    smallest: Containers,
    sizer: Sizer,
    ceilings: tuple[Ceiling, ...],
    floors: Bounds,
) -> Containers:
    """From the smallest size, back towards the present one for as far as the room goes."""
    containers = smallest
    constraints = Constraints(pod.spec, sizer.rules.limit_ranges, ceilings, sizer.whole_cores)
    for resource in SIZED_RESOURCES:
        wanted = {
            present.name: present.resources.requests[resource]
            for present, least in zip(pod.spec.containers, smallest, strict=True)
            if present.resources.requests.get(resource) != least.resources.requests.get(resource)
        }
        if wanted:
            containers = ResourceFitter(
                resource, template, containers, sizer.spec, constraints, False, floors
            ).approach(wanted)
    return containers


def _in_same_qos_class(pod: Pod, containers: Containers) -> Containers:
    """Our size may have made the pod Guaranteed, and a resize can't undo that."""
    before, after = pod.spec.qos_class(pod.spec.containers), pod.spec.qos_class(containers)
    if before == "Guaranteed" != after:
        return tuple(map(_with_limits_at_requests, containers))
    return containers


def _with_limits_at_requests(container: Container) -> Container:
    requests, limits = container.resources
    return container.with_resources(
        Resources(requests, {**limits, **{name: requests[name] for name in SIZED_RESOURCES}})
    )
