"""What the updater decides for a pod. Methods make decisions, guards check them, and execution acts."""

from enum import Enum
from typing import NamedTuple

from vpa_common.api.annotations import HEALTH_AT_RESIZE, UNREADY
from vpa_common.api.pod import Containers, Pod
from vpa_common.sizing.reasons import Reason, Why


class Action(Enum):
    HOLD = "hold"
    EVICT = "evict"
    RESIZE = "resize"
    UNBOOST = "unboost"
    RESCUE = "rescue"


class Urgency(Enum):
    ROUTINE = "routine"  # It can wait.
    CLEANUP = "cleanup"  # It ends something temporary of ours, such as a startup boost.
    EMERGENCY = "emergency"  # The pod is down, or gets more without any disruption before it goes down.


class Disruption(Enum):
    NONE = "none"
    RESTART = "container restart"
    REPLACEMENT = "replacement"


class Result(Enum):
    DONE = "done"
    REFUSED = "refused"
    UNKNOWN = "unknown"  # No clear answer came, so the request may have gone through.


class Cause(NamedTuple):
    """Why a pod is due for an update, or is not."""

    reason: str
    message: str


class Decision(NamedTuple):
    pod: Pod
    action: Action
    whys: tuple[Why, ...] = ()  # Why it is held, or why it gets less than its target.
    containers: Containers = ()  # What the pod or its replacement will have.
    node: str = ""  # Where that takes room; empty on a node that is yet to be added.
    sized_by: str = ""
    unboosted: tuple[str, ...] = ()
    cause: Cause | None = None
    urgency: Urgency = Urgency.ROUTINE
    held_action: Action | None = None  # What a guard held back.
    is_final: bool = True  # If False, the next method may try when this one holds or is held back.
    follows_load: bool = False  # It changes only CPU, in place, as happens many times a day.
    leaves_node: bool = False  # The point of the eviction is that the replacement runs elsewhere.
    may_wait_for_node: bool = False  # The pod is down, so a replacement that is Pending costs nothing.
    needs_record: bool = False  # The webhook can learn the replacement's size only from the SizingRecord.
    fallback: "Decision | None" = None  # What to do if a guard objects.

    @property
    def acts(self) -> bool:
        return self.action is not Action.HOLD

    @property
    def disruption(self) -> Disruption:
        if self.action is Action.EVICT:
            return Disruption.REPLACEMENT
        restarts = self.acts and self.pod.node_name and self.pod.restarted_by(self.containers)
        return Disruption.RESTART if restarts else Disruption.NONE

    @property
    def takes_a_pod_down(self) -> bool:
        return self.disruption is not Disruption.NONE and self.pod.ready_since is not None

    @property
    def health(self) -> str | None:
        """For the annotation HEALTH_AT_RESIZE, from which the pod's failures will be counted."""
        pod = self.pod
        if self.follows_load:  # That happens all the time, and must not hide a failure.
            return pod.annotations.get(HEALTH_AT_RESIZE)
        if pod.ready_since is None:
            return UNREADY if pod.node_name else None
        restarts = sum(pod.restarts) + len(pod.restarted_by(self.containers))
        return str(restarts) if restarts else None


def hold(pod: Pod, reason: Reason, message: str) -> Decision:
    return Decision(pod, Action.HOLD, (Why(reason, message),))


def pass_on(pod: Pod, *whys: Why) -> Decision:
    """This method can't help the pod, so the next one may try."""
    return Decision(pod, Action.HOLD, whys, is_final=False)
