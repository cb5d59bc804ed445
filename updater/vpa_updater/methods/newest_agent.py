"""Under Karpenter, evicts one of a DaemonSet's small pods when its newest one makes every node seem fuller.

Karpenter charges each node, old ones too, at least what the DaemonSet's newest pod requests. With a size for
each node, a large newest pod hides the room that the others have given up, and no node is consolidated. Only
a newer pod can change that. It costs a restart, so it waits until much room has been hidden for hours.
"""

from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

from vpa_common.api.annotations import protecting_annotation
from vpa_common.api.meta import Key
from vpa_common.api.node import KARPENTER_POOL
from vpa_common.api.pod import Pod
from vpa_common.api.quantity import SIZED_RESOURCES, Amounts
from vpa_common.api.vpa import Vpa
from vpa_common.sizing.sizer import requests_of
from vpa_updater.decisions import Action, Cause, Decision, pass_on
from vpa_updater.methods.method import Method
from vpa_updater.state.candidates import Candidate
from vpa_updater.state.context import State, VpaContext
from vpa_updater.state.scheduling import place_replacement

_WAIT_SECONDS = 4 * 3600
_NODES_WORTH_A_RESTART = 0.5
_USABLE_SHARE = 0.03  # Of a node. No pod would fit in less.
_MOST_TRIES = 10  # In a pass, since each looks at all the DaemonSet's pods.


class _Agent(NamedTuple):
    pod: Pod
    requests: Amounts
    allocatable: Amounts  # Of its node.

    def share_under(self, charged: Amounts, resource: str) -> float:
        return (charged[resource] - self.requests[resource]) / max(self.allocatable.get(resource, 0), 1)


class _Wait(NamedTuple):
    since: float
    chosen: set[str]  # The UIDs of the pods that have been put up for eviction.


class NewestAgent(Method):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._waits: dict[Key, _Wait] = {}
        state.view.vpas.listeners.append(self._on_vpa)

    def candidates(self, context: VpaContext) -> Iterable[Candidate]:
        vpa, wait = context.vpa, self._waits.pop(context.vpa.key, None)
        if not (vpa.spec.scope and vpa.target.kind == "DaemonSet" and context.mode.evicts):
            return ()
        nodes = (self.state.view.node(pod.node_name) for pod in context.pods)
        if not any(node and KARPENTER_POOL in node.labels for node in nodes):
            return ()
        agents = self._agents(context)
        newest = max(agents, key=lambda each: each.pod.start_time, default=None)
        if newest is None or not _hides_room(newest.requests, agents):
            return ()
        # Each eviction begins a new wait, whether or not it helped.
        if wait is None or wait.chosen - {each.pod.uid for each in agents}:
            wait = _Wait(context.now, set())
        self._waits[vpa.key] = wait
        if context.now - wait.since < _WAIT_SECONDS or context.obstacle:
            return ()
        usual = {name: int(median(each.requests[name] for each in agents)) for name in SIZED_RESOURCES}
        by_size = sorted(
            (
                each
                for each in agents
                if context.may_evict(each.pod) and not protecting_annotation(each.pod, context.now)
            ),
            key=lambda each: -min(each.share_under(usual, name) for name in SIZED_RESOURCES),
        )
        # The smallest may have no way back to its node, as after a taint.
        for candidate in (context.finder.candidate(each.pod) for each in by_size[:_MOST_TRIES]):
            if self.propose(candidate, context).acts:
                wait.chosen.add(candidate.pod.uid)
                return [candidate]
        return ()

    def propose(self, candidate: Candidate, context: VpaContext) -> Decision:
        pod, node, sizer = candidate.pod, candidate.placement.fixed_node, context.sizer
        quota = self.state.capacity.quota_for_replacement(pod, sizer.rules)
        new = sizer.new_pod(pod, context.finder.for_replacement(pod), node, quota)
        if _hides_room(requests_of(pod, new.settled), self._agents(context)):
            return pass_on(pod)
        cause = Cause("NewestPod", "Karpenter charges each node for the newest pod, and that one is large")
        eviction = Decision(pod, Action.EVICT, (), new.starting, cause=cause)
        placed = place_replacement(eviction, node, sizer, self.state.capacity, quota)
        return placed if placed.acts else pass_on(pod)

    def _on_vpa(self, old: Vpa | None, new: Vpa | None) -> None:
        if old and not new:
            self._waits.pop(old.key, None)

    def _agents(self, context: VpaContext) -> list[_Agent]:
        return [
            _Agent(pod, requests_of(pod, pod.spec.containers), node.allocatable)
            for pod in context.pods
            if not pod.is_deleted and (node := self.state.view.node(pod.node_name))
        ]


def _hides_room(charged: Amounts, agents: Sequence[_Agent]) -> bool:
    """Whether charging that much on every node hides enough CPU or memory to be worth a restart."""
    shares = ([each.share_under(charged, name) for each in agents] for name in SIZED_RESOURCES)
    return any(
        sum(share for share in of_one if share >= _USABLE_SHARE) >= _NODES_WORTH_A_RESTART
        for of_one in shares
    )
