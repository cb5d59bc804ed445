"""The slim form of a pod controller: one of the seven built-in kinds, or a custom one seen through /scale."""

import sys

import msgspec

from vpa_common.api.codec import Wire, decoder
from vpa_common.api.meta import Key, OwnerReference, WorkloadId, controller_of
from vpa_common.api.selector import Requirement, Selector


class _LabelSelector(Wire):
    match_labels: dict[str, str] = {}
    match_expressions: list[Requirement] = []


_decode_selector, _decode_labels = decoder(_LabelSelector), decoder(dict[str, str])


class Workload(msgspec.Struct, frozen=True, gc=False):
    namespace: str
    name: str
    controller: WorkloadId | None = None
    replicas: int | None = None  # How many pods it wants; None if its kind does not say.
    fixed_node: str = ""  # A nodeName in the pod template.
    # Text from /scale, or a built-in kind's JSON. Few selectors are ever needed, so they are parsed late.
    selector_source: str | bytes = ""
    starts_in_order: bool = False  # A StatefulSet that makes no pod until all before it are Ready.

    @property
    def key(self) -> Key:
        return self.namespace, self.name

    def selector(self) -> Selector | None:
        source = self.selector_source
        if not source:
            return None
        if isinstance(source, str):
            return Selector.parse(source)
        found = _decode_selector(source)
        if found.match_labels or found.match_expressions:
            return Selector.of(found.match_labels, found.match_expressions)
        return Selector.of(_decode_labels(source))  # A ReplicationController's is a plain map.


class _Metadata(Wire):
    name: str = ""
    namespace: str = ""
    owner_references: list[OwnerReference] = []


class _TemplateSpec(Wire):
    node_name: str = ""


class _Template(Wire):
    spec: _TemplateSpec | None = None


class _Spec(Wire):
    replicas: int | None = None
    parallelism: int | None = None
    pod_management_policy: str = ""
    selector: msgspec.Raw = msgspec.Raw()
    template: _Template | None = None


class _Status(Wire):
    desired_number_scheduled: int | None = None
    selector: str = ""


class _Workload(Wire):
    metadata: _Metadata
    kind: str = ""
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


_decode = decoder(_Workload)


def decode_workload(data: bytes | msgspec.Raw) -> Workload:
    """Reads a Scale too. Raises ValueError."""
    wire = _decode(data)
    spec, namespace = wire.spec, sys.intern(wire.metadata.namespace)
    counts = (spec.replicas, spec.parallelism, wire.status.desired_number_scheduled)
    if wire.status.selector:
        Selector.parse(wire.status.selector)
    return Workload(
        namespace,
        wire.metadata.name,
        controller_of(namespace, wire.metadata.owner_references),
        next((count for count in counts if count is not None), 0 if wire.kind == "Scale" else None),
        spec.template.spec.node_name if spec.template and spec.template.spec else "",
        wire.status.selector or bytes(spec.selector),
        spec.pod_management_policy == "OrderedReady",
    )
