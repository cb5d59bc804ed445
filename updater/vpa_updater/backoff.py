"""Pauses a VPA's evictions when its pods come back unchanged, as when the webhook is never reached."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field

from vpa_common.api.annotations import OBSERVED_CONTAINERS
from vpa_common.api.pod import Containers, Pod
from vpa_common.sizing.reasons import Reason, Why
from vpa_updater.decisions import Decision

_FIRST_PAUSE_PASSES = 30
_SHORTEST_PAUSE_SECONDS = 45
_LONGEST_PAUSE_SECONDS = 12 * 3600
_FORGET_SECONDS = 24 * 3600


@dataclass
class _Watch:
    """The evictions of one VPA whose outcome we have yet to see."""

    known_pods: set[str]
    touched_at: float = 0.0
    awaited: int = 0
    old_sizes: set[Hashable] = field(default_factory=set)
    promised_sizes: set[Hashable] = field(default_factory=set)
    pause: float = 0.0  # The length of the last pause; zero until there has been one.
    paused_until: float = 0.0
    example: str = ""


def _size(containers: Containers) -> Hashable:
    return tuple((each.name, *sorted(each.resources.requests.items())) for each in containers)


class Backoff:
    """After a pause, one pod is tried. If it too comes back unchanged, the pause doubles."""

    def __init__(self, interval: float) -> None:
        self._first_pause = max(_FIRST_PAUSE_PASSES * interval, _SHORTEST_PAUSE_SECONDS)
        self._watches: dict[str, _Watch] = {}  # By the VPA's UID.

    def note_eviction(self, vpa_uid: str, pods: Sequence[Pod], decision: Decision, now: float) -> None:
        watch = self._watches.get(vpa_uid) or self._watches.setdefault(
            vpa_uid, _Watch({pod.uid for pod in pods})
        )
        watch.awaited, watch.touched_at = watch.awaited + 1, now
        watch.old_sizes.add(_size(decision.pod.current))
        watch.promised_sizes.add(_size(decision.containers))
        if watch.pause:
            watch.paused_until = now + watch.pause

    def review(self, vpa_uid: str, pods: Sequence[Pod], due: Collection[str], now: float) -> None:
        """Judges the pods that came since the evictions. `due` holds the UIDs that are off target."""
        watch = self._watches.get(vpa_uid)
        if watch is None:
            return
        new = [pod for pod in pods if pod.uid not in watch.known_pods]
        watch.known_pods = {pod.uid for pod in pods}
        if unchanged := next((pod for pod in new if pod.uid in due and self._is_unchanged(pod, watch)), None):
            if watch.awaited > 0:
                watch.pause = min(watch.pause * 2 or self._first_pause, _LONGEST_PAUSE_SECONDS)
                watch.paused_until, watch.example, watch.awaited = now + watch.pause, unchanged.name, 0
        elif new:
            watch.awaited -= len(new)
            if watch.awaited <= 0:
                del self._watches[vpa_uid]

    def why_paused(self, vpa_uid: str, now: float) -> Why | None:
        watch = self._watches.get(vpa_uid)
        if watch is None or now >= watch.paused_until:
            return None
        message = f"pod {watch.example} came back unchanged, so the webhook is not reached or is overridden"
        return Why(Reason.WebhookIneffective, message)

    def try_again(self) -> None:
        """Something that may be the repair has happened."""
        for watch in self._watches.values():
            watch.paused_until = 0.0

    def forget_old(self, now: float) -> None:
        self._watches = {
            uid: each for uid, each in self._watches.items() if now - each.touched_at < _FORGET_SECONDS
        }

    @staticmethod
    def _is_unchanged(pod: Pod, watch: _Watch) -> bool:
        size = _size(pod.spec.containers)
        return OBSERVED_CONTAINERS not in pod.annotations or size in watch.old_sizes - watch.promised_sizes
