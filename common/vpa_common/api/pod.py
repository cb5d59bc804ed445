"""The slim Pod that the services keep, with the resource arithmetic that Kubernetes applies to pods."""

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Literal, NamedTuple

import msgspec

from vpa_common.api.codec import FrozenWire
from vpa_common.api.meta import Key, WorkloadId
from vpa_common.api.quantity import SIZED_RESOURCES, Amounts
from vpa_common.api.selector import Requirement

Side = Literal["requests", "limits"]
SIDES: tuple[Side, ...] = ("requests", "limits")


class Resources(NamedTuple):
    requests: Amounts
    limits: Amounts

    def side(self, side: Side) -> Amounts:
        return self.requests if side == "requests" else self.limits


class Role(Enum):
    MAIN = "main"
    SIDECAR = "sidecar"  # An init container that keeps running.
    INIT = "init"


class Declared(FrozenWire, frozen=True):
    """What a container's spec says about its needs, apart from its resources."""

    heap: int = 0  # Bytes.
    volumes: int = 0  # Bytes of the memory-backed volumes that it mounts.
    # The container, which is empty for this one, and the resource of each limit that it reads at start.
    reads_limits: tuple[tuple[str, str], ...] = ()


NOTHING_DECLARED = Declared()


class Container(msgspec.Struct, frozen=True, gc=False):
    name: str
    role: Role
    position: int  # In `containers` or `initContainers`.
    resources: Resources
    restarts_on_resize: frozenset[str] = frozenset()
    declared: Declared = NOTHING_DECLARED

    @property
    def list_name(self) -> str:
        return "containers" if self.role is Role.MAIN else "initContainers"

    def with_resources(self, resources: Resources) -> "Container":
        return Container(
            self.name, self.role, self.position, resources, self.restarts_on_resize, self.declared
        )

    def with_resource_of(self, other: "Container", resource: str) -> "Container":
        """With the other's request and limit for one resource, where both have them."""
        sides = zip(self.resources, other.resources, strict=True)
        return self.with_resources(
            Resources(
                *(
                    {**own, resource: theirs[resource]} if resource in theirs and resource in own else own
                    for own, theirs in sides
                )
            )
        )


# Main containers in their order, then init containers in theirs.
Containers = tuple[Container, ...]


class Toleration(FrozenWire, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


class NodeSelectorTerm(FrozenWire, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class PodSpec(msgspec.Struct, frozen=True, weakref=True):
    """What the pods of one template have in common. Equal specs are one object."""

    containers: Containers
    images: str = ""  # A hash.
    pod_resources: Resources | None = None
    overhead: Amounts = {}
    node_selector: Mapping[str, str] = {}
    node_affinity: tuple[NodeSelectorTerm, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    priority_class: str = ""
    has_deadline: bool = False
    is_windows: bool = False
    runs_to_completion: bool = False
    # A volume, a device, a host port or a rule about other pods narrows its nodes in ways that we can't see.
    has_hidden_ties: bool = False
    # Some of those may rule out even a new, empty node: a volume, a device, or a pod that it must be near.
    may_refuse_new_node: bool = False
    has_persistent_volume: bool = False

    def total(self, containers: Iterable[Container], side: Side, resource: str) -> int:
        """What the scheduler and a quota charge for the pod, if it had these containers."""
        own = self.pod_resources.side(side).get(resource) if self.pod_resources else None
        amount = container_total(containers, side, resource) if own is None else own
        return amount + self.overhead.get(resource, 0) if amount or side == "requests" else 0

    def qos_class(self, containers: Containers) -> str:
        parts = [self.pod_resources] if self.pod_resources else [each.resources for each in containers]
        pairs = [
            (requests.get(name, limit := limits.get(name, 0)), limit)  # A request defaults to its limit.
            for requests, limits in parts
            for name in SIZED_RESOURCES
        ]
        if not any(request or limit for request, limit in pairs):
            return "BestEffort"
        return "Guaranteed" if all(limit and request == limit for request, limit in pairs) else "Burstable"


def container_total(containers: Iterable[Container], side: Side, resource: str) -> int:
    """Main containers and sidecars add up; an init container runs beside only the sidecars before it."""
    running = sidecars = while_starting = 0
    for container in containers:
        amount = container.resources.side(side).get(resource, 0)
        if container.role is Role.INIT:
            while_starting = max(while_starting, sidecars + amount)
            continue
        running += amount
        if container.role is Role.SIDECAR:
            sidecars += amount
    return max(running, while_starting)


class Exit(NamedTuple):
    """The end of one run of a container, unless it succeeded and was not restarted."""

    container: str
    started: float
    finished: float
    is_oom_kill: bool = True
    # Exit code 137 with the reason Error. That is an OOM kill of a child process, or a failed probe.
    may_be_oom_kill: bool = False

    def is_recent(self, now: float) -> bool:
        """A pod's status keeps its last kill for good, but after a day it is no news."""
        return now - self.finished < 24 * 3600


class ResizeState(NamedTuple):
    """A resize that the kubelet has not finished."""

    is_pending: bool  # PodResizePending; otherwise PodResizeInProgress.
    reason: str
    message: str
    since: float


class Resize(NamedTuple):
    """One field manager's latest use of the resize subresource."""

    at: float
    by_hand: frozenset[tuple[str, str]] = (
        frozenset()
    )  # The containers and resources. Empty for the updater's.


class Pod(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    namespace: str
    name: str
    spec: PodSpec
    current: Containers  # What the kubelet has applied; the spec's containers unless a resize is under way.
    uid: str = ""
    resource_version: str = ""
    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}  # Only those that we read.
    controller: WorkloadId | None = None  # Or, if it has none, a custom resource that owns it.
    is_uncontrolled: bool = False  # Nothing is marked as its controller, so nothing may replace it.
    is_static: bool = False  # The API server's copy of a pod that a kubelet runs from a file.
    node_name: str = ""
    pinned_node: str = ""  # The one node that its affinity allows, as in a DaemonSet's pod.
    phase: str = "Pending"
    is_deleted: bool = False
    is_disruption_target: bool = False  # An eviction, a preemption or a node's shutdown has begun.
    start_time: float = 0.0
    container_starts: tuple[float, ...] = ()  # In the order of the containers; empty before the first status.
    restarts: tuple[int, ...] = ()  # In the same order; empty if there were none.
    ready_since: float | None = None
    unready_since: float | None = None
    unschedulable_since: float | None = None
    nominated_node: str = ""  # Where the scheduler is making room for it.
    is_boosted: bool = False  # A container still has its startup boost.
    resize: ResizeState | None = None
    resizes: tuple[Resize, ...] = ()
    exits: tuple[Exit, ...] = ()

    @property
    def oom_kills(self) -> tuple[Exit, ...]:
        return self.exits and tuple(each for each in self.exits if each.is_oom_kill)

    @property
    def key(self) -> Key:
        return self.namespace, self.name

    @property
    def is_finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def known_node(self) -> str:
        return self.node_name or self.pinned_node

    @property
    def resized_at(self) -> float:
        return max((each.at for each in self.resizes), default=0.0)

    @property
    def changed_at(self) -> float:
        """When it got its present size."""
        return max(self.start_time, self.resized_at)

    @property
    def was_last_resized_by_hand(self) -> bool:
        return any(each.by_hand and each.at == self.resized_at for each in self.resizes)

    def restarted_by(self, containers: Containers) -> list[str]:
        """The containers that a resize to these would restart, by their `resizePolicy`."""
        return [
            old.name
            for old, new in zip(self.current, containers, strict=True)
            if any(
                old_side.get(resource) != new_side.get(resource)
                for resource in old.restarts_on_resize
                for old_side, new_side in zip(old.resources, new.resources, strict=True)
            )
        ]
