"""The SizingRecord: the plan of each of a VPA's groups. The updater writes it, and the webhook reads it.

Times are Unix seconds.
"""

from enum import StrEnum
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from vpa_common.api.codec import Wire
from vpa_common.api.fields import Time, doc
from vpa_common.api.meta import Metadata

RECORD_FORMAT = 2
DEFAULT_CEILING_FACTOR = 8.0
HISTORY_SECONDS = 30 * 24 * 3600
MOST_CHANGES = 300

# Millicores or bytes, under keys such as "app/requests/cpu".
Sizes = dict[str, int]


class Phase(StrEnum):
    """A plan is in the first of these phases that holds. So this order gives every transition."""

    OFF = "Off"  # From when the mode is set to Off, until it is set to another.
    RESTORED = "Restored"  # From `vpa restore` until `vpa resume`.
    PAUSED = "Paused"  # From `vpa pause` until `vpa resume`.
    EXPERIMENT = "Experiment"  # From when a pod fails or is refused, until another size has been tried.
    ROLLED_BACK = "RolledBack"  # From when that size has helped, until --rollback-wait has passed.
    RECOVERING = "Recovering"  # From an OOM kill, until a day has passed without one.
    LEARNING = "Learning"  # Until there is enough history.
    TRIAL = "Trial"  # From when the plan falls, until it is a day old and a pod has started with it.
    SETTLED = "Settled"


class Trial(Wire):
    last_good: Annotated[Sizes, doc("The plan before it fell.")]
    since: int


class Step(Wire):
    start: Annotated[Sizes, doc("What the largest pod had when the period began.")]
    since: Annotated[int, doc("Zero until that pod has been made smaller.")] = 0


class Floor(Wire):
    reason: Annotated[
        str, doc("TemplateRaised, ManualResize, LimitProtected, NearMemoryLimit, OomRecovery or RolledBack.")
    ]
    sizes: Sizes
    until: int


class Recovery(Wire):
    memory: Annotated[int, doc("The limit that it is given, or the request if it has no limit.")]
    killed_with: Annotated[int, doc("The most that it has been killed with.")]
    ceiling: int
    steps: int
    last_kill: int
    is_in_peak: Annotated[bool, doc("Whether the recommender's peak has shown the last kill.")] = False


class GroupPlan(Wire):
    phase: Phase = Phase.SETTLED
    since: Annotated[int, doc("When the phase began.")] = 0
    sizes: Annotated[
        Sizes,
        doc(
            'What pods should have, in millicores or bytes, under keys such as "app/requests/cpu". '
            "A move of under a tenth is stored with the next other change."
        ),
    ] = {}
    why: Annotated[list[str], doc("The reasons why that is not just the recommendation.")] = []
    template: Annotated[Sizes, doc("What the newest pod's template asks for.")] = {}
    images: Annotated[str, doc("A hash of the newest pod's images.")] = ""
    created: Annotated[int, doc("When the group was first seen.")] = 0
    trial: Annotated[Trial | None, doc("Set while a smaller size has yet to prove itself.")] = None
    step: Annotated[Step | None, doc("The present period of maxDecrease.")] = None
    floors: list[Floor] = []
    recoveries: Annotated[dict[str, Recovery], doc("For each container that was OOM-killed.")] = {}
    learnt: Annotated[dict[str, int], doc("The memory that each container was first learnt to need.")] = {}
    ceiling_factor: Annotated[float, doc("Memory stops at this many times that.")] = DEFAULT_CEILING_FACTOR
    template_needs: Annotated[Sizes, doc("What the template must have, if it is known to be too small.")] = {}


class Experiment(Wire):
    message: Annotated[str, doc("What went wrong.")]
    since: int
    sizes: Annotated[Sizes, doc("The size that is tried. After a refusal, empty means the template's.")] = {}
    least: Annotated[Sizes, doc("What the failing pod had, or after a refusal the least that is tried.")] = {}
    was_refused: Annotated[bool, doc("The API server refused a pod.")] = False
    pod: Annotated[str, doc("The UID of the failing pod.")] = ""
    group: Annotated[str, doc("Its group, as KEY=VALUE.")] = ""
    images: str = ""
    run_seconds: Annotated[int, doc("How long it ran before it failed.")] = 0
    is_job: Annotated[bool, doc("It ran to completion, so its next run is the experiment.")] = False


class Rollback(Wire):
    message: str
    since: int
    until: int
    count: Annotated[int, doc("Rollbacks in a row. Each doubles the wait.")]
    sizes: Annotated[Sizes, doc("The size that helped. After a refusal, empty means the template's.")] = {}
    least: Annotated[Sizes, doc("After a refusal, the least that new pods get.")] = {}
    was_refused: Annotated[bool, doc("The API server refused a pod, so sizes may not grow either.")] = False


class Disrupted(Wire):
    at: int
    pods: Annotated[int, doc("Pods that the updater took down, and that may not be back yet.")] = 1
    already_down: Annotated[int, doc("Pods that were down before, which the cluster budget leaves out.")] = 0


class QuotaShortage(Wire):
    resources: Annotated[list[str], doc("A quota on the requests for these has kept pods from being made.")]
    until: int


class StoredPause(Wire):
    value: Annotated[str, doc("The annotation scoped-vpa.io/paused.")]
    vpa_uid: Annotated[str, doc("The VPA that had it. A later VPA of that name inherits it.")]


class Counts(Wire):
    oom_kills: int = 0
    recoveries: int = 0
    rollbacks: int = 0
    restarts: Annotated[int, doc("Evictions, and resizes that restarted a container.")] = 0


class Summary(Wire):
    experiment: Experiment | None = None
    rollback: Rollback | None = None
    quota_shortage: QuotaShortage | None = None
    pause: StoredPause | None = None
    disrupted: Annotated[Disrupted | None, doc("The latest eviction or restart.")] = None
    counts: Counts = msgspec.field(default_factory=Counts)


class ChangeCause(Wire):
    reason: str
    message: str


class Change(Wire):
    time: Time
    action: Annotated[str, doc("resize, evict, rescue, unboost, plan, or a phase that began, in lower case.")]
    pods: Annotated[list[str], doc("Up to ten of the pods that were changed alike.")] = []
    count: Annotated[int, doc("How many there were.")] = 0
    before: Sizes = {}
    after: Sizes = {}
    causes: list[ChangeCause] = []


class StoredGroup(Wire, kw_only=True):
    scope: Annotated[str, doc("Empty for the whole workload.")] = ""
    scope_value: str = ""
    plan: GroupPlan | None = None
    record: Annotated[
        dict[str, Any], Meta(extra={"open": True}), doc("In version 1, this stood in place of the plan.")
    ] = {}


class SizingRecord(Wire):
    """The plans of a share of one VPA's groups, or the VPA's history. Times are Unix seconds."""

    metadata: Metadata
    version: Annotated[int, doc("The format of this object.")]
    vpa_name: str
    target: Annotated[str, doc("The workload that it is about.")]
    summary: Annotated[
        dict[str, Any],
        # Atomic, so that server-side apply also removes the fields that a restore from a backup wrote.
        Meta(extra={"open": True}, extra_json_schema={"x-kubernetes-map-type": "atomic"}),
        doc("The experiment, rollback, pause and counts of the whole VPA. Only its first record has this."),
    ] = {}
    groups: list[StoredGroup] = []
    changes: Annotated[list[Change], doc("Oldest first. Only the record of the history has these.")] = []
    orphaned_since: Annotated[int, doc("When its VPA was found missing. It is deleted 8 days later.")] = 0
