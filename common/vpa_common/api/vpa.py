"""The VerticalPodAutoscaler and its spec. The CRD and the API reference are generated from these types."""

from enum import StrEnum
from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from vpa_common.api.codec import FrozenWire, Wire
from vpa_common.api.container_policy import NO_POLICY, ContainerPolicy, CpuBoost, ResourcePolicy, StartupBoost
from vpa_common.api.fields import Duration, Int32, LabelKey, Positive, ScopeKey, doc
from vpa_common.api.hpa_status import HpaStatus
from vpa_common.api.label_selector import LabelSelector
from vpa_common.api.meta import Key, Metadata, WorkloadId, pod_group, workload_id
from vpa_common.api.percentiles import NO_SHARES, Shares
from vpa_common.api.status import VpaStatus

HOSTNAME = "kubernetes.io/hostname"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
ABSENT = "__absent__"
DEFAULT_RECOMMENDER = "default"
MOST_FALLBACKS = 8
MOST_WINDOWS = 16


class UpdateMode(StrEnum):
    OFF = "Off"
    INITIAL = "Initial"
    RECREATE = "Recreate"
    IN_PLACE_OR_RECREATE = "InPlaceOrRecreate"
    IN_PLACE = "InPlace"
    AUTO = "Auto"

    @property
    def resizes(self) -> bool:
        return self in _RESIZING

    @property
    def evicts(self) -> bool:
        return self in _EVICTING


# Made once, since an enum is slow and each pass and review asks many times.
_RESIZING = (UpdateMode.IN_PLACE, UpdateMode.IN_PLACE_OR_RECREATE)
_EVICTING = (UpdateMode.RECREATE, UpdateMode.IN_PLACE_OR_RECREATE, UpdateMode.AUTO)
_MODES_IN_FORCE: dict[UpdateMode | None, UpdateMode] = {each: each for each in UpdateMode}
_MODES_IN_FORCE |= dict.fromkeys((None, UpdateMode.AUTO), UpdateMode.RECREATE)


class Strategy(StrEnum):
    STEADY = "Steady"
    RESPONSIVE = "Responsive"
    DENSE = "Dense"

    @property
    def follows_load(self) -> bool:
        return self is not Strategy.STEADY


class ResourceTuning(FrozenWire, frozen=True):
    percentile: Annotated[
        Annotated[float, Meta(ge=1, le=100)] | None,
        doc("The percentile of usage that the target covers, as in 95 or 99.5. The default is 90."),
    ] = None
    margin_percent: Annotated[
        Annotated[float, Meta(ge=0, le=1000)] | None, doc("Headroom above that. The default is 15.")
    ] = None

    def share(self, default: float) -> float:
        return default if self.percentile is None else self.percentile / 100

    def margin(self, default: float) -> float:
        return default if self.margin_percent is None else self.margin_percent / 100


class Tuning(FrozenWire, frozen=True):
    cpu: ResourceTuning = ResourceTuning()
    memory: ResourceTuning = ResourceTuning()


NO_TUNING = Tuning()


class TargetRef(Wire):
    kind: Annotated[str, doc("Any built-in workload kind, or a custom controller.")]
    name: str
    api_version: Annotated[str, doc("Needed only for a custom controller.")] = ""


class RecommenderRef(Wire):
    name: str


class EvictionRequirement(Wire):
    resources: Annotated[list[str], doc("The requirement must hold for at least one of these.")]
    change_requirement: Literal["TargetHigherThanRequests", "TargetLowerThanRequests"]


class Window(FrozenWire, frozen=True):
    schedule: Annotated[str, Meta(max_length=256), doc("When it opens, in cron's five fields.")]
    duration: Annotated[Duration, doc("How long it stays open, as in 3h.")]
    time_zone: Annotated[
        str, Meta(max_length=64), doc("An IANA name, such as Europe/Berlin. The default is UTC.")
    ] = ""


class MaxDecrease(Wire):
    percent: Annotated[int, Meta(ge=1, le=100), doc("How far a request or limit may fall in one period.")]
    every: Annotated[Duration, doc("The period. The default is 24h.")] = "24h"


class UpdatePolicy(Wire):
    update_mode: Annotated[
        UpdateMode | None,
        doc(
            "How pods get their size. The default is Recreate; Auto is its old name. InPlace needs its gate."
        ),
    ] = None
    min_replicas: Annotated[Int32 | None, doc("Fewer live pods than this are left alone.")] = None
    eviction_requirements: Annotated[
        list[EvictionRequirement], doc("A pod is evicted or resized only if all of these hold.")
    ] = []
    evict_after_oom_seconds: Annotated[
        Positive | None, doc("An OOM kill this soon after a start updates the pod. Gate PerVPAConfig.")
    ] = msgspec.field(default=None, name="evictAfterOOMSeconds")
    initial_delay_seconds: Annotated[
        Annotated[int, Meta(ge=1, le=90 * 86400)] | None,
        doc("For this long after the VPA is created, it is in mode Off and says InitialDelayActive."),
    ] = None
    learning_period: Annotated[
        Duration | None,
        doc(
            "The history that a container needs before it is shrunk. It replaces the recommender's "
            '--scope-warmup-cpu and --scope-warmup-memory. "0s" acts at once.'
        ),
    ] = None
    windows: Annotated[
        list[Window],
        Meta(max_length=MOST_WINDOWS),
        doc("Outside these, no running pod is shrunk, evicted or restarted. Empty means at any time."),
    ] = []
    max_decrease: Annotated[MaxDecrease | None, doc("Shrinks in steps, for new pods too.")] = None
    allow_qos_change: Annotated[
        bool,
        doc(
            "Lets a Guaranteed pod become Burstable, so that its requests can fall. RequestsOnly implies it."
        ),
    ] = False
    disabled_safeguards: Annotated[
        list[Literal["LimitFloors", "OomRecovery", "Rollback", "RestartBudget"]],
        doc("Safeguards to do without, as upstream does."),
    ] = []


class VpaSpec(Wire):
    target_ref: Annotated[TargetRef | None, doc("The workload whose pods are sized.")] = None
    scope: Annotated[
        ScopeKey,
        doc(
            "A node label key: pods on nodes with the same value share a size. "
            "statefulset.kubernetes.io/pod-name and apps.kubernetes.io/pod-index are read from the pod."
        ),
    ] = ""
    scope_fallbacks: Annotated[
        Annotated[list[LabelKey], Meta(max_length=MOST_FALLBACKS)] | None,
        doc(
            "Label keys to try, in order, for a pod whose group has no recommendation yet. "
            "The default for hostname scope is the instance type; [] turns it off."
        ),
    ] = None
    update_policy: UpdatePolicy = msgspec.field(default_factory=UpdatePolicy)
    resource_policy: ResourcePolicy = msgspec.field(default_factory=ResourcePolicy)
    recommenders: Annotated[
        list[RecommenderRef], doc("At most one. Empty means the default recommender.")
    ] = []
    startup_boost: Annotated[
        StartupBoost | None, doc("Extra CPU while pods start. Gate CPUStartupBoost.")
    ] = None
    strategy: Annotated[
        Strategy | None,
        doc(
            "Steady, the default, sizes for days of usage. Responsive follows CPU load by resizing in place, "
            "and needs the mode InPlaceOrRecreate or InPlace. Dense is Responsive with a memory request that "
            "follows usage too. It overcommits memory, and is only for Burstable pods."
        ),
    ] = None
    tuning: Annotated[Tuning, doc("Replaces the recommender's percentiles and margin.")] = NO_TUNING
    hpa_policy: Annotated[
        Literal["Cooperate", "Ignore"] | None,
        doc(
            "For a request whose utilisation an HPA scales on. Cooperate, the default, sizes it from the "
            "workload's total demand. Ignore sizes it from each pod's usage, which fights the HPA."
        ),
    ] = None

    pod_selector: Annotated[
        LabelSelector | None,
        doc(
            "In place of targetRef, for pods with no lasting owner. They are sized when they are made, and "
            "never evicted. A pod that has a VPA by its owner keeps that one."
        ),
    ] = None

    def __post_init__(self) -> None:
        if (self.target_ref is None) == (self.pod_selector is None):
            raise ValueError("needs either targetRef or podSelector")
        if self.pod_selector == LabelSelector():
            raise ValueError("podSelector needs at least one label or expression")

    @property
    def cooperates_with_hpa(self) -> bool:
        return self.hpa_policy != "Ignore"

    @property
    def strategy_in_force(self) -> Strategy:
        """Load is followed only in place, and the pods of a podSelector are never resized."""
        return self.strategy if self.strategy and self.mode.resizes and self.target_ref else Strategy.STEADY

    @property
    def mode(self) -> UpdateMode:
        return _MODES_IN_FORCE[self.update_policy.update_mode]

    @property
    def scope_keys(self) -> tuple[str, ...]:
        """The scope, then its fallbacks."""
        if not self.scope:
            return ()
        fallbacks = self.scope_fallbacks
        if fallbacks is None:
            fallbacks = [INSTANCE_TYPE] if self.scope == HOSTNAME else []
        return tuple(dict.fromkeys((self.scope, *fallbacks)))

    @property
    def has_boost(self) -> bool:
        if not (self.startup_boost or self.resource_policy.container_policies):
            return False
        holders: list[VpaSpec | ContainerPolicy] = [self, *self.resource_policy.container_policies]
        return any(each.startup_boost and each.startup_boost.cpu for each in holders)

    def policy_for(self, container: str) -> ContainerPolicy:
        fallback = NO_POLICY
        for policy in self.resource_policy.container_policies:
            if policy.container_name == container:
                return policy
            if policy.container_name == "*":
                fallback = policy
        return fallback

    def shares_for(self, container: str, resource: str) -> Shares:
        """As upstream, percentiles are the one setting that a named policy takes over from "*"."""
        own = self.policy_for(container).shares(resource)
        return self.policy_for("*").shares(resource) if own == NO_SHARES else own

    def boost_for(self, container: str) -> CpuBoost | None:
        policy = self.policy_for(container)
        boost = policy.startup_boost or self.startup_boost
        return boost.cpu if boost and policy.mode != "Off" else None


class Vpa(Wire):
    """Sizes the pods of one workload: all alike, or by a label of their node."""

    metadata: Metadata
    spec: VpaSpec
    status: VpaStatus = msgspec.field(default_factory=VpaStatus)

    @property
    def key(self) -> Key:
        return self.metadata.key

    @property
    def spec_version(self) -> tuple[str, int, UpdateMode]:
        """For cache keys. The end of an initial delay changes the mode with no new generation."""
        return self.metadata.uid, self.metadata.generation, self.spec.mode

    @property
    def target(self) -> WorkloadId:
        if (reference := self.spec.target_ref) is None:
            assert self.spec.pod_selector
            return pod_group(self.metadata.namespace, str(self.spec.pod_selector.parsed()))
        return workload_id(self.metadata.namespace, reference.api_version, reference.kind, reference.name)

    @property
    def hpa_status(self) -> HpaStatus | None:
        """`status.hpa`, unless it is left over from another policy or recommender."""
        if (status := self.status.hpa) is None or not self.spec.cooperates_with_hpa:
            return None
        serving = [each.name for each in self.spec.recommenders] or [DEFAULT_RECOMMENDER]
        return status if status.recommender in serving else None

    def in_mode(self, mode: UpdateMode) -> Self:
        update_policy = replace(self.spec.update_policy, update_mode=mode)
        return replace(self, spec=replace(self.spec, update_policy=update_policy))

    def condition(self, kind: str) -> str | None:
        """The message of a condition that is true."""
        return next(
            (each.message for each in self.status.conditions if (each.type, each.status) == (kind, "True")),
            None,
        )

    @property
    def slips(self) -> tuple[str, ...]:
        """A message for each mistaken setting that was left out of `spec`."""
        return ()


class VpaWithSlips(Vpa):
    """A stored VPA with settings that can't be meant. Its spec is as if they were not there."""

    left_out: tuple[str, ...] = ()

    @property
    def slips(self) -> tuple[str, ...]:
        return self.left_out


class DelayedVpa(Vpa, kw_only=True):
    """A stored VPA within its `initialDelaySeconds`. Its spec has the mode Off."""

    until: float
    afterwards: Vpa


class UnreadableVpa(Vpa):
    """A stored VPA whose spec can't be read. It matches no pod, but keeps its history."""

    problem: str = ""
