"""The slim Node, and which nodes a pod may run on."""

import sys
from collections.abc import Mapping

import msgspec

from vpa_common.api.codec import FrozenWire, Wire, decoder
from vpa_common.api.meta import Key
from vpa_common.api.pod import NodeSelectorTerm, PodSpec, Toleration
from vpa_common.api.quantity import SIZED_RESOURCES, Amounts, Quantity

KARPENTER_POOL = "karpenter.sh/nodepool"


class Taint(FrozenWire, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""

    def is_tolerated_by(self, toleration: Toleration) -> bool:
        return (
            toleration.effect in ("", self.effect)
            and toleration.key in ("", self.key)
            and (toleration.operator == "Exists" or toleration.value == self.value)
        )


_CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")


class Node(msgspec.Struct, frozen=True, gc=False):
    name: str
    labels: Mapping[str, str]
    allocatable: Amounts
    taints: tuple[Taint, ...] = ()  # Only those that keep pods off.

    @property
    def key(self) -> Key:
        return "", self.name

    @property
    def is_short_of_memory(self) -> bool:
        """The node controller turns the kubelet's condition MemoryPressure into this taint."""
        return any(each.key == "node.kubernetes.io/memory-pressure" for each in self.taints)

    def is_selected_by(self, pod: PodSpec) -> bool:
        return all(self.labels.get(key) == value for key, value in pod.node_selector.items()) and (
            not pod.node_affinity or any(map(self._meets, pod.node_affinity))
        )

    def admits(self, pod: PodSpec) -> bool:
        """Whether the scheduler could place a new pod here, room aside."""
        tolerated = all(any(map(taint.is_tolerated_by, pod.tolerations)) for taint in self.taints)
        return tolerated and self.is_selected_by(pod)

    def _meets(self, term: NodeSelectorTerm) -> bool:
        return all(each.accepts(self.labels.get(each.key)) for each in term.match_expressions) and all(
            each.accepts(self.name) for each in term.match_fields
        )


class _Metadata(Wire):
    name: str
    labels: dict[str, str] = {}


class _Spec(Wire):
    unschedulable: bool = False
    taints: list[Taint] = []


class _Status(Wire):
    allocatable: dict[str, Quantity] = {}


class _Node(Wire):
    metadata: _Metadata
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


_decode = decoder(_Node)


def decode_node(data: bytes | msgspec.Raw) -> Node:
    wire = _decode(data)
    taints = [taint for taint in wire.spec.taints if taint.effect != "PreferNoSchedule"]
    allocatable = wire.status.allocatable
    return Node(
        sys.intern(wire.metadata.name),
        {sys.intern(key): sys.intern(value) for key, value in wire.metadata.labels.items()},
        {name: allocatable[name].amount(name) for name in SIZED_RESOURCES if name in allocatable},
        (*taints, _CORDON) if wire.spec.unschedulable else tuple(taints),
    )
