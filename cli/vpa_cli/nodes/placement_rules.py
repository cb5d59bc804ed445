"""What the scheduler and a node autoscaler know of pods and nodes, beyond what the services keep."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec import Raw

from vpa_common.api.annotations import DO_NOT_DISRUPT
from vpa_common.api.codec import Wire, decoder, encode
from vpa_common.api.meta import Key, Metadata
from vpa_common.api.quantity import Amounts, Quantity, to_amounts
from vpa_common.api.selector import Requirement, Selector

PODS = "pods"  # The resource of which each pod takes one.
Labels = Mapping[str, str]

_USUAL_MOST_PODS = 110
_SHARED_RULES = 2048
_NULL = Raw(b"null")
# GKE's second profile scores nodes differently, but filters them as the default one does.
_KNOWN_SCHEDULERS = ("default-scheduler", "gke.io/optimize-utilization-scheduler")
_DISPOSABLE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
_KEEPING_ANNOTATIONS = ("cluster-autoscaler.kubernetes.io/scale-down-disabled", DO_NOT_DISRUPT)
_KEEPING_LABELS = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


class PodTerm(NamedTuple):
    """Some pods, counted under each value of the node label `topology`."""

    topology: str
    selector: Selector
    namespaces: tuple[str, ...] | None  # None is all of them.

    def matches(self, namespace: str, labels: Labels) -> bool:
        return (self.namespaces is None or namespace in self.namespaces) and self.selector.matches(labels.get)


class Spread(NamedTuple):
    """A topology spread constraint that the scheduler may not break."""

    term: PodTerm
    max_skew: int
    min_domains: int
    counts_unselected_nodes: bool
    counts_tainted_nodes: bool


class PodRules(NamedTuple):
    namespace: str
    anti_affinities: tuple[PodTerm, ...] = ()
    is_static: bool = False
    affinities: tuple[PodTerm, ...] = ()
    spreads: tuple[Spread, ...] = ()
    host_ports: tuple[str, ...] = ()
    claims: tuple[str, ...] = ()  # PersistentVolumeClaims.
    disk_drivers: tuple[str, ...] = ()  # The CSI driver of each disk that it names without a claim.
    local_volume: str = ""  # One that is lost with the node, and that no annotation calls disposable.
    unjudged: str = ""  # Why we can't tell where the scheduler would put it.


class NodeRules(NamedTuple):
    key: Key
    most_pods: int
    capacity: Amounts
    allocatable: Amounts = {}  # Of every resource.
    is_ready: bool = True
    mark: str = ""  # The annotation or label that keeps it.


class _LabelSelector(Wire):
    match_labels: dict[str, str] = {}
    match_expressions: list[Requirement] = []

    def parsed(self, *more: Requirement) -> Selector:
        return Selector.of(self.match_labels, (*self.match_expressions, *more))


class _Term(Wire):
    topology_key: str
    label_selector: _LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: _LabelSelector | None = None


class _Terms(Wire):
    required: list[_Term] = msgspec.field(default=[], name="requiredDuringSchedulingIgnoredDuringExecution")


class _Affinity(Wire):
    pod_affinity: Raw = _NULL
    pod_anti_affinity: Raw = _NULL


class _Spread(Wire):
    topology_key: str
    max_skew: int
    when_unsatisfiable: str
    label_selector: _LabelSelector | None = None
    match_label_keys: list[str] = []
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class _Port(Wire):
    host_port: int = 0
    protocol: str = "TCP"


class _Container(Wire):
    ports: tuple[_Port, ...] = ()
    restart_policy: str = ""


class _Source(Wire):
    medium: str = ""
    claim_name: str = ""


class InTreeDisk(Wire):
    """The fields that name a cloud's disk, in a pod's volume or in a PersistentVolume."""

    aws_elastic_block_store: _Source | None = None
    gce_persistent_disk: _Source | None = None
    azure_disk: _Source | None = None
    cinder: _Source | None = None

    @property
    def migrated_driver(self) -> str:
        """The scheduler counts such a disk against the CSI driver that took it over."""
        migrated = (
            (self.aws_elastic_block_store, "ebs.csi.aws.com"),
            (self.gce_persistent_disk, "pd.csi.storage.gke.io"),
            (self.azure_disk, "disk.csi.azure.com"),
            (self.cinder, "cinder.csi.openstack.org"),
        )
        return next((name for source, name in migrated if source), "")


class _Volume(InTreeDisk):
    name: str = ""
    empty_dir: _Source | None = None
    host_path: _Source | None = None
    persistent_volume_claim: _Source | None = None
    ephemeral: _Source | None = None
    iscsi: _Source | None = None
    rbd: _Source | None = None

    @property
    def is_disk(self) -> bool:
        """One that the pod names itself, with no claim."""
        return bool(self.migrated_driver or self.iscsi or self.rbd)

    @property
    def is_local(self) -> bool:
        return self.host_path is not None or (
            self.empty_dir is not None and self.empty_dir.medium != "Memory"
        )

    @property
    def affects_placement(self) -> bool:
        return self.is_local or self.is_disk or bool(self.persistent_volume_claim or self.ephemeral)


class _PodSpec(Wire):
    affinity: _Affinity = msgspec.field(default_factory=_Affinity)
    topology_spread_constraints: tuple[_Spread, ...] = ()
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    volumes: tuple[_Volume, ...] = ()
    resource_claims: tuple[Raw, ...] = ()
    scheduler_name: str = _KNOWN_SCHEDULERS[0]


class _Annotations(Wire):
    disposable: str = msgspec.field(default="", name=_DISPOSABLE_VOLUMES)
    mirror: str | None = msgspec.field(default=None, name="kubernetes.io/config.mirror")


class _PodMetadata(Wire):
    namespace: str
    name: str = ""
    labels: dict[str, str] = {}
    annotations: _Annotations = msgspec.field(default_factory=_Annotations)


class _Pod(Wire):
    metadata: _PodMetadata
    spec: _PodSpec


class _Condition(Wire):
    type: str
    status: str


class _NodeStatus(Wire):
    allocatable: dict[str, Quantity] = {}
    capacity: dict[str, Quantity] = {}
    conditions: list[_Condition] = []


class _Node(Wire):
    metadata: Metadata
    status: _NodeStatus = msgspec.field(default_factory=_NodeStatus)


_decode_pod = decoder(_Pod)
_decode_terms = decoder(_Terms)
_decode_node = decoder(_Node)
_NO_POD = Selector((Requirement("", "In", ()),))


class PodRulesDecoder:
    def __init__(self, namespaces: Mapping[str, Labels]) -> None:
        """`namespaces` has the labels of each. If it is empty, they could not be read."""
        self._namespaces = namespaces
        self._terms = lru_cache(maxsize=None)(self._read_terms)
        self._rules = lru_cache(maxsize=_SHARED_RULES)(self._read_rules)

    def __call__(self, data: bytes | Raw) -> PodRules:
        """Siblings are the same in the fields that we read, once each one's token volume is left out."""
        pod = _decode_pod(data)
        pod.spec.volumes = tuple([each for each in pod.spec.volumes if each.affects_placement])
        for volume in pod.spec.volumes:
            if volume.ephemeral:
                volume.persistent_volume_claim = _Source(claim_name=f"{pod.metadata.name}-{volume.name}")
        pod.metadata.name = ""
        return self._rules(encode(pod))

    def _read_rules(self, data: bytes) -> PodRules:
        pod = _decode_pod(data)
        metadata, spec = pod.metadata, pod.spec
        affinity = bytes(spec.affinity.pod_affinity)
        running = (*spec.containers, *(each for each in spec.init_containers if each.restart_policy))
        ports = (port for each in running for port in each.ports if port.host_port)
        disposable = metadata.annotations.disposable.split(",")
        claims = (each.persistent_volume_claim for each in spec.volumes)
        return PodRules(
            metadata.namespace,
            self._terms(bytes(spec.affinity.pod_anti_affinity), metadata.namespace),
            metadata.annotations.mirror is not None,
            self._terms(affinity, metadata.namespace),
            tuple(
                _spread(each, metadata)
                for each in spec.topology_spread_constraints
                if each.when_unsatisfiable == "DoNotSchedule"
            ),
            tuple(f"host port {port.host_port}/{port.protocol}" for port in ports),
            tuple(each.claim_name for each in claims if each),
            tuple(filter(None, (each.migrated_driver for each in spec.volumes))),
            next((each.name for each in spec.volumes if each.is_local and each.name not in disposable), ""),
            self._unjudged(spec, affinity),
        )

    def _read_terms(self, data: bytes, namespace: str) -> tuple[PodTerm, ...]:
        """The API server has already merged `matchLabelKeys` into each selector."""
        return tuple(
            PodTerm(
                term.topology_key,
                term.label_selector.parsed() if term.label_selector else _NO_POD,
                self._namespaces_of(term, namespace),
            )
            for term in (() if data == b"null" else _decode_terms(data).required)
        )

    def _namespaces_of(self, term: _Term, own: str) -> tuple[str, ...] | None:
        """Without labels, a selector is taken to match all. For an anti-affinity that errs towards safety."""
        if term.namespace_selector is None:
            return term.namespaces or (own,)
        selector = term.namespace_selector.parsed()
        if not (selector.requirements and self._namespaces):
            return None
        selected = (name for name, labels in self._namespaces.items() if selector.matches(labels.get))
        return tuple(sorted({*term.namespaces, *selected}))

    def _unjudged(self, spec: _PodSpec, affinity: bytes) -> str:
        if spec.scheduler_name not in _KNOWN_SCHEDULERS:
            return f"is placed by the scheduler {spec.scheduler_name}"
        if spec.resource_claims:
            return "has a ResourceClaim"
        if any(each.ephemeral for each in spec.volumes):
            return "has an ephemeral volume, which would have to be provisioned again"
        if any(each.is_disk for each in spec.volumes):
            return "names a disk with no PersistentVolume"
        if not self._namespaces and b"namespaceSelector" in affinity:
            return "has an affinity by namespace labels, which you may not read"
        return ""


def _spread(wire: _Spread, pod: _PodMetadata) -> Spread:
    own = (Requirement(key, "In", (pod.labels[key],)) for key in wire.match_label_keys if key in pod.labels)
    selector = wire.label_selector.parsed(*own) if wire.label_selector else _NO_POD
    return Spread(
        # In a spread constraint, an empty selector counts no pod.
        PodTerm(wire.topology_key, selector if selector.requirements else _NO_POD, (pod.namespace,)),
        wire.max_skew,
        wire.min_domains,
        wire.node_affinity_policy == "Ignore",
        wire.node_taints_policy == "Ignore",
    )


def decode_node_rules(data: bytes | Raw) -> NodeRules:
    node = _decode_node(data)
    metadata, allocatable = node.metadata, to_amounts(node.status.allocatable)
    marks = [f"annotation {key}" for key in _KEEPING_ANNOTATIONS if metadata.annotations.get(key) == "true"]
    marks += [f"label {key}" for key in _KEEPING_LABELS if key in metadata.labels]
    return NodeRules(
        metadata.key,
        allocatable.get(PODS, _USUAL_MOST_PODS),
        to_amounts(node.status.capacity),
        allocatable,
        all(each.status == "True" for each in node.status.conditions if each.type == "Ready"),
        next(iter(marks), ""),
    )
