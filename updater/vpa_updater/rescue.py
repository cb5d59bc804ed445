"""Shrinks a pod that we enlarged and that no node has room for, so that it can run."""

from vpa_common.api.annotations import RESCUED, original_containers
from vpa_common.api.node import Node
from vpa_common.api.pod import Container, Containers, Pod, Resources
from vpa_common.api.quantity import CPU, MEBIBYTE, SIZED_RESOURCES
from vpa_common.sizing.fitting import ResourceFitter
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.rules import Ceiling, Constraints
from vpa_common.sizing.sizer import Sizer, fits_in, requests_of, resize_obstacle, share_that_fits
from vpa_updater.decisions import Action, Decision, hold
from vpa_updater.room import Room


def consider_rescue(
    pod: Pod, fixed_node: Node | None, sizer: Sizer, room: Room, wait: float, now: float
) -> Decision:
    """On a fixed node it acts at once. Elsewhere it first gives a node autoscaler `wait` seconds."""
    if pod.unschedulable_since is None or pod.is_nominated or pod.is_deleted:
        return Decision(pod, Action.HOLD)
    template = original_containers(pod.spec.containers, pod.annotations)
    smallest, has_waited = _smallest(pod, template, sizer), now - pod.unschedulable_since >= wait
    requests, least = requests_of(pod, pod.spec.containers), requests_of(pod, smallest)
    if requests == least or not (fixed_node or has_waited):
        return Decision(pod, Action.HOLD)
    nodes = [node for node in room.nodes_for(pod, fixed_node) if fits_in(least, room.free_for(pod, node))]
    best = max(nodes, key=lambda node: share_that_fits(requests, room.free_for(pod, node)), default=None)
    if best and not fits_in(requests, room.free_for(pod, best)):
        containers = _grown(pod, template, smallest, sizer, room.node_ceilings(pod, best))
    elif best and not has_waited:
        return Decision(pod, Action.HOLD)  # It fits by now, and the scheduler will see that.
    else:
        containers = smallest  # Something that we don't model is in the way, so undo all that we added.
    containers = _in_same_qos_class(pod, containers)
    if obstacle := resize_obstacle(pod.spec, pod.spec.containers, containers):
        return hold(
            pod, Reason.ResizeNotPossible, f"it is unschedulable at the size that we gave it, and {obstacle}"
        )
    why = Why(Reason.NoRoom, "it was unschedulable at its target, so it was shrunk")
    return Decision(pod, Action.RESCUE, (why,), containers, best.name if best else "", RESCUED)


def _smallest(pod: Pod, template: Containers, sizer: Sizer) -> Containers:
    """Each request back at its original. A resize can't remove one, so a new one keeps a token amount."""
    containers, constraints = pod.spec.containers, Constraints(pod.spec, sizer.rules.limit_ranges)
    for resource in SIZED_RESOURCES:
        token, wanted = 1 if resource == CPU else MEBIBYTE, {}
        for container, original in zip(containers, template, strict=True):
            floor = original.resources.requests.get(resource) or token
            if container.resources.requests.get(resource, 0) > floor:
                wanted[container.name] = floor
        if wanted:
            containers = ResourceFitter(
                resource, template, containers, sizer.spec, constraints, False
            ).approach(wanted)
    return containers


def _grown(
    pod: Pod, template: Containers, smallest: Containers, sizer: Sizer, ceilings: tuple[Ceiling, ...]
) -> Containers:
    """From the smallest size, back towards the present one for as far as the room goes."""
    containers, constraints = smallest, Constraints(pod.spec, sizer.rules.limit_ranges, ceilings)
    for resource in SIZED_RESOURCES:
        wanted = {
            present.name: present.resources.requests[resource]
            for present, least in zip(pod.spec.containers, smallest, strict=True)
            if present.resources.requests.get(resource) != least.resources.requests.get(resource)
        }
        if wanted:
            containers = ResourceFitter(
                resource, template, containers, sizer.spec, constraints, False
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
