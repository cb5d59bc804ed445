"""Which nodes a pod's persistent volumes can be attached to, and how many each node takes."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from vpa_cli.nodes.placement_rules import InTreeDisk, PodRules
from vpa_common.api.codec import Wire
from vpa_common.api.meta import Key, Metadata
from vpa_common.api.pod import NodeSelectorTerm
from vpa_common.api.selector import Requirement

# A volume's label, and the node's label that must match it.
_ZONE_LABELS = {
    f"{prefix}/{part}": f"topology.kubernetes.io/{part}"
    for prefix in ("topology.kubernetes.io", "failure-domain.beta.kubernetes.io")
    for part in ("zone", "region")
}


class _Keyed(Wire):
    metadata: Metadata

    @property
    def key(self) -> Key:
        return self.metadata.key


class _Terms(Wire):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


class _NodeAffinity(Wire):
    required: _Terms = msgspec.field(default_factory=_Terms)


class _Claim(Wire):
    namespace: str = ""
    name: str = ""


class _Csi(Wire):
    driver: str


class _VolumeSpec(InTreeDisk):
    claim_ref: _Claim | None = None
    node_affinity: _NodeAffinity = msgspec.field(default_factory=_NodeAffinity)
    access_modes: list[str] = []
    csi: _Csi | None = None
    host_path: msgspec.Raw = msgspec.Raw()
    local: msgspec.Raw = msgspec.Raw()


class _VolumeStatus(Wire):
    phase: str = ""


class PersistentVolume(_Keyed):
    spec: _VolumeSpec
    status: _VolumeStatus = msgspec.field(default_factory=_VolumeStatus)


class _Count(Wire):
    count: int | None = None


class _Driver(Wire):
    name: str
    allocatable: _Count = msgspec.field(default_factory=_Count)


class _CsiNodeSpec(Wire):
    drivers: list[_Driver] | None = None


class CsiNode(_Keyed):
    spec: _CsiNodeSpec


class Attachments(NamedTuple):
    """What one pod's volumes ask of its node."""

    node_affinities: tuple[tuple[NodeSelectorTerm, ...], ...] = ()  # It must meet one term of each.
    slots: tuple[str, ...] = ()  # A resource for each volume, of which a node has a limited count.
    local_claim: str = ""
    unjudged: str = ""


_NONE = Attachments()
_UNLIMITED = 2**40


class Volumes:
    def __init__(
        self, volumes: Iterable[PersistentVolume], nodes: Iterable[CsiNode], pods: Iterable[PodRules]
    ) -> None:
        self._bound = {
            (claim.namespace, claim.name): each
            for each in volumes
            if (claim := each.spec.claim_ref) and each.status.phase == "Bound"
        }
        self._users = Counter((pod.namespace, claim) for pod in pods for claim in pod.claims)
        self._slots: dict[str, dict[str, int]] = {}
        for node in nodes:
            for driver in node.spec.drivers or ():
                count = driver.allocatable.count
                on_nodes = self._slots.setdefault(_slot(driver.name), {})
                on_nodes[node.metadata.name] = _UNLIMITED if count is None else count

    def slots(self, resource: str) -> Mapping[str, int] | None:
        """By node name, if the resource stands for a CSI driver's volumes. A node without it has none."""
        return self._slots.get(resource)

    def of(self, pod: PodRules) -> Attachments:
        if not (pod.claims or pod.disk_drivers):
            return _NONE
        affinities: list[tuple[NodeSelectorTerm, ...]] = []
        drivers, local, unjudged = list(pod.disk_drivers), "", ""
        for claim in pod.claims:
            if (volume := self._bound.get((pod.namespace, claim))) is None:
                unjudged = f"has the claim {claim}, whose volume is not bound or may not be read"
                continue
            spec = volume.spec
            is_for_one_node = not {"ReadWriteMany", "ReadOnlyMany"}.intersection(spec.access_modes)
            if is_for_one_node and self._users[pod.namespace, claim] > 1:
                unjudged = f"shares the claim {claim}, which attaches to one node, with another pod"
            if spec.local or spec.host_path:
                local = claim
            affinities += filter(None, (spec.node_affinity.required.node_selector_terms, _zones(volume)))
            drivers.append(spec.csi.driver if spec.csi else spec.migrated_driver)
        slots = tuple(each for each in map(_slot, drivers) if each in self._slots)
        return Attachments(tuple(affinities), slots, local, unjudged)


def _slot(driver: str) -> str:
    return f"volumes of {driver}"


def _zones(volume: PersistentVolume) -> tuple[NodeSelectorTerm, ...]:
    """Older volumes name their zones in labels, joined by two underscores."""
    labels = volume.metadata.labels
    zones = tuple(
        Requirement(on_node, "In", tuple(labels[key].split("__")))
        for key, on_node in _ZONE_LABELS.items()
        if key in labels
    )
    return (NodeSelectorTerm(zones),) if zones else ()
