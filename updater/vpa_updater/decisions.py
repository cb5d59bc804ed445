"""What the updater decides for a pod."""

from enum import Enum
from typing import NamedTuple

from vpa_common.api.pod import Containers, Pod
from vpa_common.sizing.reasons import Reason, Why


class Action(Enum):
    HOLD = "hold"
    EVICT = "evict"
    RESIZE = "resize"
    UNBOOST = "unboost"
    RESCUE = "rescue"


class Decision(NamedTuple):
    pod: Pod
    action: Action
    whys: tuple[Why, ...] = ()  # Why it is held, or why it gets less than its target.
    containers: Containers = ()  # What the pod or its replacement will have.
    node: str = ""  # Where that takes room; empty on a node that is yet to be added.
    sized_by: str = ""
    unboosted: tuple[str, ...] = ()


def hold(pod: Pod, reason: Reason, message: str) -> Decision:
    return Decision(pod, Action.HOLD, (Why(reason, message),))
