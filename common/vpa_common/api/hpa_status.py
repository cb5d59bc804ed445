"""`status.hpa`: how a VPA sizes the requests that an HPA scales on, and from what demand."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta

from vpa_common.api.codec import Wire
from vpa_common.api.quantity import Quantity

USUAL_SCALE_DOWN_SECONDS = 300


class HpaCase(StrEnum):
    AT_MINIMUM = "AtMinReplicas"
    WITHIN_RANGE = "WithinRange"
    AT_MAXIMUM = "AtMaxReplicas"
    LEFT_ALONE = "LeftAlone"


class HpaMetricStatus(Wire):
    resource: str
    target_utilization: Annotated[int, Meta(description="In percent of the request.")]
    container_name: Annotated[str, Meta(description="Empty for the whole pod.")] = ""
    typical_demand: Annotated[Quantity | None, Meta(description="The median use of all pods together.")] = (
        None
    )
    peak_demand: Annotated[Quantity | None, Meta(description="Its 99th percentile.")] = None


class HpaRequest(Wire):
    container_name: str
    resource: str
    request: Annotated[Quantity, Meta(description="The target, for every group. Zero means none.")]
    template: Annotated[Quantity, Meta(description="What the newest pod's template asks for.")]
    at_least: Annotated[
        Quantity | None, Meta(description="What pods have while a shrink must wait. The message says why.")
    ] = None
    is_changing: Annotated[bool, Meta(description="Some pods have yet to get a new target.")] = False


class HpaStatus(Wire):
    name: Annotated[str, Meta(description="The HorizontalPodAutoscaler.")]
    recommender: Annotated[str, Meta(description="The recommender that wrote this.")]
    min_replicas: int
    max_replicas: int
    case: Annotated[HpaCase, Meta(description="Requests may shrink at the minimum, and grow at the maximum.")]
    message: str = ""
    advice: Annotated[str, Meta(description="What a change to the HPA's range would do instead.")] = ""
    metrics: Annotated[list[HpaMetricStatus], Meta(description="Those with a utilisation target.")] = []
    requests: Annotated[list[HpaRequest], Meta(description="Those that the HPA scales on.")] = []
    scale_down_seconds: Annotated[
        int, Meta(description="How long the HPA waits before it removes pods. The default is 300.")
    ] = USUAL_SCALE_DOWN_SECONDS
    is_learning: Annotated[
        bool, Meta(description="Demand has not been measured for a whole learning period.")
    ] = False
