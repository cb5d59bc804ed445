"""Chooses a pod to move off a node whose pods can't grow.

Each pass notes the growth that a node had no room for. Once that has lasted `--move-wait`, one pod is chosen:
the smallest whose leaving makes enough room, or else the largest. The wait begins again after each eviction
from the node. Growth that a guard would hold back anyway moves no pod, and the wait stands still meanwhile.

That may not help: guards may keep the pod, or the scheduler may put its replacement back into the room that
it left. So a node's next choice is among the pods that want to grow, whose replacements don't fit there.
"""

from collections.abc import Callable
from typing import NamedTuple

from vpa_common.api.node import Node
from vpa_common.api.pod import Pod
from vpa_common.api.quantity import CPU, Amounts
from vpa_common.sizing.sizer import USABLE_SHARE, free_on, held_by, requests_of
from vpa_updater.decisions import Decision
from vpa_updater.state.cluster import ClusterView

_MEMORY_SHARE_OF_WAIT = 1 / 6  # A pod that is short of CPU is slow, but one that is short of memory dies.


class _Wait(NamedTuple):
    seconds: float
    pods: frozenset[str]  # The UIDs of those whose growth last counted.


class FullNodes:
    def __init__(self, view: ClusterView, wait: float) -> None:
        self._view, self._wait = view, wait
        self.chosen: dict[str, tuple[Pod, str]] = {}  # By UID, with the resource that its node lacks.
        # By node and resource, then by the pod's UID.
        self._wanted: dict[tuple[str, str], dict[str, int]] = {}
        self._unchecked: list[tuple[Decision, Amounts]] = []  # Each with the growth that has no room.
        self._held: set[tuple[str, str]] = set()  # Growth that a guard refuses, by UID and resource.
        self._waits: dict[tuple[str, str], _Wait] = {}
        self._last_pass = 0.0
        self._tried: dict[str, float] = {}  # When each pod was chosen, by UID.
        self._last_choice: dict[str, float] = {}  # By node.

    def note_wanted(self, resize: Decision, given: Amounts) -> bool:
        """False for growth that no move could make room for, which would only drive every neighbour away."""
        pod = resize.pod
        node, held, wanted = self._view.node(pod.node_name), held_by(pod), requests_of(pod, resize.containers)
        if node is None or any(wanted[each] > USABLE_SHARE * most for each, most in node.allocatable.items()):
            return False
        growth = {each: wanted[each] - held[each] for each in node.allocatable if given[each] < wanted[each]}
        self._unchecked.append((resize, growth))
        return True

    def count_allowed(self, is_allowed: Callable[[Decision], bool]) -> None:
        """Counts the growth that was just noted, if the guards would allow its resize."""
        while self._unchecked:
            resize, growth = self._unchecked.pop()
            counts = is_allowed(resize)
            for resource, amount in growth.items():
                if counts:
                    self._wanted.setdefault((resize.node, resource), {})[resize.pod.uid] = amount
                else:
                    self._held.add((resize.pod.uid, resource))

    def note_eviction(self, pod: Pod) -> None:
        self._waits = {key: wait for key, wait in self._waits.items() if key[0] != pod.node_name}
        self._wanted = {key: pods for key, pods in self._wanted.items() if key[0] != pod.node_name}

    def begin_pass(self, now: float) -> None:
        wanted, self._wanted, self.chosen = self._wanted, {}, {}
        self._count_waits(wanted, now)
        self._tried = {uid: at for uid, at in self._tried.items() if now - at < self._wait / 2}
        self._last_choice = {name: at for name, at in self._last_choice.items() if now - at < 2 * self._wait}
        done = set()
        for (name, resource), growth in wanted.items():
            wait = self._wait * (1 if resource == CPU else _MEMORY_SHARE_OF_WAIT)
            is_due = name not in done and self._waits[name, resource].seconds >= wait
            if is_due and (node := self._view.node(name)) and (pod := self._choose(node, resource, growth)):
                self.chosen[pod.uid], self._tried[pod.uid] = (pod, resource), now
                self._last_choice[name] = now
                done.add(name)

    def _count_waits(self, wanted: dict[tuple[str, str], dict[str, int]], now: float) -> None:
        """A wait stands still while a pod that it was for is held. Other held pods don't keep it alive."""
        before, elapsed = self._waits, now - self._last_pass
        self._waits = {
            key: wait for key, wait in before.items() if any((uid, key[1]) in self._held for uid in wait.pods)
        }
        for key, growth in wanted.items():
            self._waits[key] = _Wait(before[key].seconds + elapsed if key in before else 0, frozenset(growth))
        self._held, self._last_pass = set(), now

    def _choose(self, node: Node, resource: str, growth: dict[str, int]) -> Pod | None:
        pods = self._view.pods_on.get(node.name, {})
        # The pod that was given the last of the room may show that already.
        lacking = sum(growth.values()) - free_on(node, pods.values())[resource]
        frees = {
            uid: held_by(pod)[resource] + growth.get(uid, 0)
            for uid, pod in sorted(pods.items())
            if uid not in self._tried and self._is_movable(pod)
        }
        if lacking <= 0 or not any(frees.values()):
            return None
        if node.name in self._last_choice:
            frees = {uid: amount for uid, amount in frees.items() if uid in growth} or frees
        cures = [uid for uid, amount in frees.items() if amount >= lacking]
        return pods[min(cures, key=frees.__getitem__) if cures else max(frees, key=frees.__getitem__)]

    def _is_movable(self, pod: Pod) -> bool:
        view = self._view
        vpa = view.vpa_of(pod)
        return bool(vpa and vpa.spec.mode.evicts) and not (
            pod.is_deleted or view.placement(pod).is_fixed or view.is_stateful(pod)
        )
