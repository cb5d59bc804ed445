"""Judges the pods that replace evicted ones. If they come back unchanged, the webhook is not working."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field

from vpa_common.api.annotations import OBSERVED_CONTAINERS
from vpa_common.api.pod import Containers, Pod
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.sizes import sizes_of
from vpa_updater.decisions import Decision, Urgency

_FIRST_PAUSE_PASSES = 30
_SHORTEST_PAUSE_SECONDS = 45
_LONGEST_PAUSE_SECONDS = 12 * 3600
_FORGET_SECONDS = 24 * 3600


@dataclass
class _Awaited:
    """The evictions of one VPA whose outcome we have yet to see."""

    namespace: str
    known_pods: set[str]
    touched_at: float = 0.0
    count: int = 0
    old_sizes: set[Hashable] = field(default_factory=set)
    promised_sizes: set[Hashable] = field(default_factory=set)
    is_emergency: bool = False  # Then a pod can need replacing though it has not drifted.
    pause: float = 0.0  # The length of the last pause; zero until there has been one.
    paused_until: float = 0.0
    example: str = ""


class Replacements:
    """After a VPA's pause, one pod is tried. If it too comes back unchanged, the pause doubles."""

    def __init__(self, interval: float) -> None:
        self.first_pause = max(_FIRST_PAUSE_PASSES * interval, _SHORTEST_PAUSE_SECONDS)
        # For the whole cluster: replacements that were sized, and evictions in vain since the last one.
        self.confirmed = 0
        self.wasted = 0
        self._awaited: dict[str, _Awaited] = {}  # By the VPA's UID.

    def note_eviction(self, vpa_uid: str, pods: Sequence[Pod], decision: Decision, now: float) -> None:
        if (awaited := self._awaited.get(vpa_uid)) is None:
            awaited = self._awaited[vpa_uid] = _Awaited(decision.pod.namespace, {pod.uid for pod in pods})
        awaited.count += 1
        awaited.touched_at = now
        awaited.is_emergency |= decision.urgency is Urgency.EMERGENCY
        awaited.old_sizes.add(_size(decision.pod.current))
        awaited.promised_sizes.add(_size(decision.containers))
        if awaited.pause:
            awaited.paused_until = now + awaited.pause

    def review(self, vpa_uid: str, pods: Sequence[Pod], due: Collection[str], now: float) -> None:
        """Judges the pods that came since the evictions. `due` holds the UIDs that are off target."""
        awaited = self._awaited.get(vpa_uid)
        if awaited is None:
            return
        new = [pod for pod in pods if pod.uid not in awaited.known_pods]
        awaited.known_pods = {pod.uid for pod in pods}
        suspects = (pod for pod in new if awaited.is_emergency or pod.uid in due)
        if unchanged := next((pod for pod in suspects if _is_unchanged(pod, awaited)), None):
            if awaited.count > 0:
                awaited.pause = min(awaited.pause * 2 or self.first_pause, _LONGEST_PAUSE_SECONDS)
                awaited.paused_until = now + awaited.pause
                awaited.example = unchanged.name
                self.wasted += awaited.count
                awaited.count = 0
        elif new:
            if any(OBSERVED_CONTAINERS in pod.annotations for pod in new):
                self.confirmed += min(len(new), awaited.count)
                self.wasted = 0
            awaited.count -= len(new)
            if awaited.count <= 0:
                del self._awaited[vpa_uid]

    def unconfirmed(self, namespace: str, since: float, overdue_before: float) -> int:
        """Evictions in the whole cluster, from that time on, whose replacements have not been seen.

        Pods that are overdue point to a problem of their own, such as a quota. Seen from `namespace`, they
        count as one for each of its workloads, and as one for each other namespace.
        """
        recent = {uid: each for uid, each in self._awaited.items() if each.count and each.touched_at >= since}
        overdue = {
            uid if each.namespace == namespace else each.namespace
            for uid, each in recent.items()
            if each.touched_at < overdue_before
        }
        return len(overdue) + sum(each.count for each in recent.values() if each.touched_at >= overdue_before)

    def why_paused(self, vpa_uid: str, now: float) -> Why | None:
        awaited = self._awaited.get(vpa_uid)
        if awaited is None or now >= awaited.paused_until:
            return None
        message = f"pod {awaited.example} came back unchanged, so the webhook is not reached or is overridden"
        return Why(Reason.WebhookIneffective, message)

    def try_again(self) -> None:
        """Something that may be the repair has happened."""
        self.wasted = 0
        for awaited in self._awaited.values():
            awaited.paused_until = 0.0

    def expire(self, vpa_uids: Collection[str], now: float) -> None:
        self._awaited = {
            uid: each
            for uid, each in self._awaited.items()
            if uid in vpa_uids and now - each.touched_at < _FORGET_SECONDS
        }
        if not self._awaited:
            self.wasted = 0


def _size(containers: Containers) -> Hashable:
    return frozenset(sizes_of(containers).items())


def _is_unchanged(pod: Pod, awaited: _Awaited) -> bool:
    size = _size(pod.spec.containers)
    return OBSERVED_CONTAINERS not in pod.annotations or size in awaited.old_sizes - awaited.promised_sizes
