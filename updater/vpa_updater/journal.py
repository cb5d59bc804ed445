"""What the updater has just done, which its caches may not show yet."""

from collections.abc import Mapping
from typing import NamedTuple

from vpa_common.api.meta import Key, WorkloadId
from vpa_common.api.pod import Pod

_REFUSAL_SECONDS = 5 * 60
_HEADCOUNT_SECONDS = 24 * 3600  # By then a pod that has not come back was probably scaled away.


class _Headcount(NamedTuple):
    pods: int
    stated: int  # By the controller's scale; zero if it has none.
    at: float


class Journal:
    def __init__(self) -> None:
        self.evicted: dict[str, Key] = {}  # By UID.
        self._resized: dict[str, Pod] = {}  # The pod as it was before.
        self._refusals: dict[str, tuple[float, str]] = {}
        self._headcounts: dict[WorkloadId, _Headcount] = {}
        self.fitting_since: dict[Key, float] = {}  # Unschedulable pods for which we see room.

    def note_headcount(self, controller: WorkloadId, pods: int, stated: int, now: float) -> None:
        """A custom controller may not say how many pods it wants, so remember how many it had."""
        self._headcounts[controller] = _Headcount(max(pods, self.headcount(controller, stated)), stated, now)

    def headcount(self, controller: WorkloadId, stated: int) -> int:
        """A scale that has changed since is the better guide."""
        known = self._headcounts.get(controller)
        return known.pods if known and known.stated == stated else 0

    def forget_headcount_if_regained(self, controller: WorkloadId, pods: int) -> None:
        if (known := self._headcounts.get(controller)) and pods >= known.pods:
            del self._headcounts[controller]

    def note_resize(self, pod: Pod) -> None:
        self._resized[pod.uid] = pod

    def note_refused_resize(self, pod: Pod, message: str, now: float) -> None:
        self._refusals[pod.uid] = now, message

    def awaits_resize(self, pod: Pod) -> bool:
        before = self._resized.get(pod.uid)
        return before is not None and before.resource_version == pod.resource_version

    def refusal(self, pod: Pod) -> str | None:
        return found[1] if (found := self._refusals.get(pod.uid)) else None

    def forget_what_shows(self, pods: Mapping[Key, Pod], now: float) -> None:
        self.evicted = {uid: key for uid, key in self.evicted.items() if key in pods and pods[key].uid == uid}
        self._resized = {uid: old for uid, old in self._resized.items() if pods.get(old.key) is old}
        self._refusals = {
            uid: each for uid, each in self._refusals.items() if now - each[0] < _REFUSAL_SECONDS
        }
        self._headcounts = {
            key: each for key, each in self._headcounts.items() if now - each.at < _HEADCOUNT_SECONDS
        }
        self.fitting_since = {
            key: at for key, at in self.fitting_since.items() if key in pods and not pods[key].node_name
        }
