"""Reads a pod's JSON into the slim Pod. Parts that siblings have in common are read once and shared."""

import sys
from collections.abc import Mapping

import msgspec
from msgspec import Raw

from vpa_common.api.annotations import READ_PREFIXES, boosted_containers
from vpa_common.api.codec import Wire, decoder, parse_time
from vpa_common.api.meta import OwnerReference, controller_of, is_node, owners_in
from vpa_common.api.pod import (
    Exit,
    Pod,
    Resize,
    ResizeState,
)
from vpa_common.api.pod_spec_decoding import WireSpec, applied_containers, shared_form, shared_spec
from vpa_common.api.quantity import SIZED_RESOURCES
from vpa_common.api.sharing import interned, shared

_NULL = Raw(b"null")
_SHARED_PARTS = 2048
_KILLED = 137  # The exit code after SIGKILL.
# As field managers, which the API server takes from the User-Agent. The second is upstream's.
_UPDATERS = ("vpa-updater (scoped-vpa)", "updater")


class _ManagedFields(Wire):
    manager: str = ""
    subresource: str = ""
    time: str | None = None
    fields_v1: Raw = _NULL


class _Metadata(Wire):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    deletion_timestamp: str | None = None
    labels: Raw = _NULL
    annotations: dict[str, str] | None = None
    owner_references: list[OwnerReference] | None = None
    managed_fields: list[_ManagedFields] | None = None


class _Run(Wire):
    started_at: str | None = None
    finished_at: str | None = None
    exit_code: int = 0
    reason: str = ""


class _State(Wire):
    running: _Run | None = None
    terminated: _Run | None = None


class _ContainerStatus(Wire):
    name: str = ""
    state: _State | None = None
    last_state: _State | None = None
    restart_count: int = 0
    resources: Raw = _NULL


class _Condition(Wire):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None
    observed_generation: int = 0


class _Status(Wire):
    phase: str = "Pending"
    start_time: str | None = None
    nominated_node_name: str = ""
    conditions: list[_Condition] = []
    container_statuses: list[_ContainerStatus] = []
    init_container_statuses: list[_ContainerStatus] = []


class _Pod(Wire):
    spec: WireSpec
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    status: _Status = msgspec.field(default_factory=_Status)


_decode_pod = decoder(_Pod)
_decode_labels = decoder(dict[str, str])
_decode_fields = decoder(dict[str, dict[str, dict[str, Raw]]])


def decode_pod(data: bytes | Raw, namespace: str = "") -> Pod:
    """`namespace` is for a pod under admission, which may not name its own yet."""
    wire = _decode_pod(data)
    metadata, status = wire.metadata, wire.status
    namespace = sys.intern(namespace or metadata.namespace)
    node_name = wire.spec.node_name
    spec_json, pinned_node = shared_form(wire.spec)
    spec = shared_spec(spec_json)
    statuses = {each.name: each for each in status.container_statuses + status.init_container_statuses}
    in_order = [statuses.get(container.name) for container in spec.containers] if statuses else []
    conditions = {each.type: each for each in status.conditions}
    ready, scheduled = conditions.get("Ready"), conditions.get("PodScheduled")
    disruption = conditions.get("DisruptionTarget")
    is_unschedulable = scheduled and scheduled.reason == "Unschedulable" and not node_name
    annotations, is_boosted = _shared_annotations(
        tuple([pair for pair in (metadata.annotations or {}).items() if pair[0].startswith(READ_PREFIXES)])
    )
    restarts = tuple([each.restart_count if each else 0 for each in in_order])
    applied = tuple([bytes(each.resources if each else _NULL) for each in in_order])
    references = metadata.owner_references
    controller = controller_of(namespace, references)
    return Pod(
        namespace=namespace,
        name=metadata.name,
        uid=metadata.uid,
        resource_version=metadata.resource_version,
        labels=_shared_labels(bytes(metadata.labels)),
        annotations=annotations,
        is_boosted=is_boosted,
        controller=controller or next(iter(owners_in(namespace, references)), None),
        is_uncontrolled=controller is None,
        is_static=controller is None and any(map(is_node, references or ())),
        spec=spec,
        current=applied_containers(spec_json, applied) or spec.containers,
        node_name=sys.intern(node_name),
        pinned_node=sys.intern(pinned_node),
        phase=sys.intern(status.phase),
        is_deleted=metadata.deletion_timestamp is not None,
        is_disruption_target=disruption is not None and disruption.status == "True",
        start_time=parse_time(status.start_time),
        container_starts=tuple([_started(each) for each in in_order]),
        ready_since=parse_time(ready.last_transition_time) if ready and ready.status == "True" else None,
        unready_since=parse_time(ready.last_transition_time) if ready and ready.status != "True" else None,
        restarts=restarts if any(restarts) else (),
        unschedulable_since=parse_time(scheduled.last_transition_time)
        if scheduled and is_unschedulable
        else None,
        nominated_node=status.nominated_node_name,
        resize=_resize_state(conditions, metadata.generation),
        resizes=tuple(
            [_resize(each) for each in metadata.managed_fields or () if each.subresource == "resize"]
        ),
        exits=_exits(statuses),
    )


def _started(status: _ContainerStatus | None) -> float:
    running = status.state.running if status and status.state else None
    return parse_time(running.started_at) if running else 0.0


def _resize_state(conditions: Mapping[str, _Condition], generation: int) -> ResizeState | None:
    """The kubelet's answer to an earlier spec says nothing about this one. Before 1.34 it names no spec."""
    for kind in ("PodResizePending", "PodResizeInProgress"):
        found = conditions.get(kind)
        if found and found.status == "True" and not 0 < found.observed_generation < generation:
            since = parse_time(found.last_transition_time)
            return ResizeState(kind == "PodResizePending", found.reason, found.message, since)
    return None


def _resize(entry: _ManagedFields) -> Resize:
    """The API server records who resized a pod, when, and which fields, in the same write as the resize."""
    if entry.manager in _UPDATERS or bytes(entry.fields_v1) == b"null":
        return Resize(parse_time(entry.time))
    lists = _decode_fields(entry.fields_v1).get("f:spec", {}).values()
    changed = (
        (_decode_labels(key[2:].encode()).get("name", ""), resource)
        for containers in lists
        for key, fields in containers.items()
        for resource in SIZED_RESOURCES
        if key.startswith("k:") and f'"f:{resource}"'.encode() in bytes(fields)
    )
    return Resize(parse_time(entry.time), frozenset(changed))


def _exits(statuses: Mapping[str, _ContainerStatus]) -> tuple[Exit, ...]:
    exits = []
    for name, status in statuses.items():
        for state in (status.last_state, status.state):
            run = state.terminated if state else None
            # A container that was restarted has failed, even if it answered a failed probe with exit code 0.
            if run and (run.exit_code or run.reason in ("OOMKilled", "Error") or state is status.last_state):
                times = parse_time(run.started_at), parse_time(run.finished_at)
                was_killed = run.exit_code == _KILLED and run.reason == "Error"
                exits.append(Exit(name, *times, run.reason == "OOMKilled", was_killed))
    return tuple(exits)


class _Labels(dict[str, str]):
    __slots__ = ("__weakref__",)  # A plain dict can't be interned.


@shared(_SHARED_PARTS)
@interned
def _shared_labels(data: bytes) -> Mapping[str, str]:
    labels = {} if data == b"null" else _decode_labels(data)
    return _Labels({sys.intern(key): value for key, value in labels.items()})


@shared(_SHARED_PARTS, lambda items: sum([len(key) + len(value) for key, value in items]))
def _shared_annotations(items: tuple[tuple[str, str], ...]) -> tuple[Mapping[str, str], bool]:
    """With whether they mark a startup boost."""
    annotations = {sys.intern(key): sys.intern(value) for key, value in items}
    return annotations, bool(boosted_containers(annotations))
