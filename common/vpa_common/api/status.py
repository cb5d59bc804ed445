"""What the recommender publishes: a VPA's status, and the slices that hold groups which outgrow it."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict, replace

from vpa_common.api.codec import Wire
from vpa_common.api.fields import Quantities, Time, doc
from vpa_common.api.hpa_status import HpaStatus
from vpa_common.api.meta import Key, Metadata
from vpa_common.api.quantity import Quantity

MOST_NEAR_LIMIT = 100
SLICE_FORMAT = 1


class BeforePlan(Wire):
    target: Quantities
    lower_bound: Quantities = {}
    upper_bound: Quantities = {}


class ContainerRecommendation(Wire, kw_only=True):
    container_name: str = ""
    target: Annotated[
        Quantities,
        doc("The recommended request. In `recommendation` of a VPA that acts, it is what a new pod gets."),
    ]
    lower_bound: Annotated[Quantities, doc("A pod that requests less is updated.")] = {}
    upper_bound: Annotated[Quantities, doc("A pod that requests more is updated.")] = {}
    uncapped_target: Annotated[
        Quantities, doc("The target before the policy's bounds. Not set in groups.")
    ] = {}
    usage_target: Annotated[
        Quantities,
        doc(
            "What usage calls for, where the default floor raised the target. That floor only stops a shrink."
        ),
    ] = {}
    peak_memory: Annotated[
        Quantity | None,
        doc(
            "The most that any one pod has used, or is thought to need after an OOM kill. Limits stay "
            "above it."
        ),
    ] = None
    startup_cpu: Annotated[
        Quantity | None,
        doc("Set while the CPU target follows load. It is Steady's target, and a new pod gets no less."),
    ] = None
    before_plan: Annotated[
        BeforePlan | None,
        doc("The recommendation, while the plan gives new pods something else. Not set in groups."),
    ] = None

    @property
    def recommended(self) -> "ContainerRecommendation":
        """What plans are made from. Otherwise a published plan would feed on itself."""
        if self.before_plan is None:
            return self
        return replace(self, **asdict(self.before_plan), before_plan=None)


class Recommendation(Wire):
    container_recommendations: list[ContainerRecommendation] = []


class RecommendationGroup(Wire):
    scope_value: Annotated[str, doc("The label's value, or __absent__ for nodes without the label.")]
    container_recommendations: list[ContainerRecommendation] = []


class FallbackGroup(Wire):
    scope: str
    scope_value: str
    container_recommendations: list[ContainerRecommendation] = []


class Condition(Wire):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_transition_time: Time | None = None
    observed_generation: Annotated[int, Meta(ge=0)] | None = None


class LearningContainer(Wire):
    container_name: str
    cpu_until: Annotated[Time | None, doc("An estimate. Absent once there is enough CPU history.")] = None
    memory_until: Annotated[Time | None, doc("The same for memory.")] = None


class Learning(Wire):
    recommender: Annotated[str, doc("The recommender that wrote this. It binds no other one's status.")] = ""
    cpu_period_seconds: int = 0
    memory_period_seconds: int = 0
    containers: Annotated[list[LearningContainer], doc("Those that may grow, but not shrink yet.")] = []
    runs: Annotated[int, doc("How often a CronJob or other batch work has run, counted up to three.")] = 0
    last_run: Annotated[str, doc("The Job that was counted last, or when that run was first seen.")] = ""
    few_samples: Annotated[
        list[str], doc("Containers of short runs. Their requests may shrink, but no limit is lowered yet.")
    ] = []


class NearLimit(Wire):
    pod_name: str
    container_name: str
    limit: Annotated[Quantity, doc("The limit that it had when it was measured.")]


class ScaleUpPoint(Wire):
    hpa: Annotated[str, doc("The HorizontalPodAutoscaler.")]
    resource: str
    container_name: Annotated[str, doc("Empty for the whole pod.")] = ""
    utilization: Annotated[
        int, doc("Its target, in percent of the request. A wide scale-up tolerance raises it.")
    ] = 0
    value: Annotated[Quantity | None, doc("Or its target as an average for each pod.")] = None


class VpaStatus(Wire):
    recommendation: Annotated[
        Recommendation | None, doc("For the whole workload, with or without scope.")
    ] = None
    scope: Annotated[str, doc("The label key that the groups were formed by.")] = ""
    recommendation_groups: Annotated[list[RecommendationGroup], doc("One for each value of the scope.")] = []
    fallback_groups: Annotated[list[FallbackGroup], doc("One for each value of each fallback.")] = []
    recommendation_slices: Annotated[
        list[str], doc("The RecommendationSlices that hold the groups, when they outgrow this status.")
    ] = []
    learning: Annotated[Learning | None, doc("The state of the learning period.")] = None
    hpa: Annotated[HpaStatus | None, doc("Set while an HPA scales the workload on utilisation.")] = None
    scale_up_points: Annotated[
        list[ScaleUpPoint], doc("The usage at which an HPA adds pods. Limits stay above it.")
    ] = []
    nodes_short_of_memory: Annotated[
        list[str], doc("Up to 100 of the pods' nodes on which pods use 90% of the memory or more.")
    ] = []
    near_memory_limit: Annotated[
        list[NearLimit],
        doc("Under Responsive or Dense, up to 100 containers that use 90% of their memory limit or more."),
    ] = []
    phase: Annotated[
        str, doc("The phase of the plan, from the updater. With several groups, it is the most pressing one.")
    ] = ""
    conditions: list[Condition] = []
    observed_generation: Annotated[int, Meta(ge=0)] | None = None


class RecommendationSlice(Wire):
    """A share of the groups of a VPA that has too many for its status."""

    metadata: Metadata
    version: Annotated[int, doc("The format of this object.")]
    vpa_name: str
    scope: Annotated[str, doc("The label key that the groups were formed by.")]
    recommendation_groups: list[RecommendationGroup] = []
    fallback_groups: list[FallbackGroup] = []

    @property
    def key(self) -> Key:
        return self.metadata.key
