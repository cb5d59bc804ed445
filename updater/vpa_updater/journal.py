"""What the updater has just done, which its caches may not show yet."""

from collections.abc import Mapping

from vpa_common.api.meta import Key
from vpa_common.api.pod import Pod

_REFUSAL_SECONDS = 5 * 60


class Journal:
    def __init__(self) -> None:
        self.evicted: dict[str, Key] = {}  # By UID.
        self._resized: dict[str, Pod] = {}  # The pod as it was before.
        self._refusals: dict[str, tuple[float, str]] = {}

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
