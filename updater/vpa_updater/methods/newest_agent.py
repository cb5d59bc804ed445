"""Under Karpenter, evicts a DaemonSet's smallest pod when its newest one makes every node seem fuller.

Karpenter charges each node, old ones too, at least what the DaemonSet's newest pod requests. With a size for
each node, a large newest pod hides the room that the others have given up, and no node is consolidated. Only
a newer pod can change that. It costs a restart, so it waits until much room has been hidden for hours.
"""

from collections.abc import Iterable, Sequence

from vpa_common.api.meta import Key
from vpa_common.api.node import KARPENTER_POOL
from vpa_common.api.pod import Pod
from vpa_common.api.quantity import SIZED_RESOURCES, Amounts
from vpa_common.sizing.sizer import requests_of
from vpa_updater.decisions import Action, Cause, Decision, pass_on
from vpa_updater.methods.method import Method
from vpa_updater.state.candidates import Candidate
from vpa_updater.state.context import State, VpaContext
from vpa_updater.state.scheduling import place_replacement

_WAIT_SECONDS = 4 * 3600
_NODES_WORTH_A_RESTART = 0.5


class NewestAgent(Method):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._hidden_since: dict[Key, float] = {}

    def candidates(self, context: VpaContext) -> Iterable[Candidate]:
        vpa = context.vpa
        since = self._hidden_since.pop(vpa.key, context.now)
        if not (vpa.spec.scope and vpa.target.kind == "DaemonSet" and context.mode.evicts):
            return ()
        if not any(KARPENTER_POOL in node.labels for node in self.state.view.nodes.objects.values()):
            return ()
        pods = [pod for pod in context.pods if pod.start_time]
        newest = max(pods, key=lambda pod: pod.start_time, default=None)
        if newest is None or max(self._hidden(_size(newest), pods).values()) < _NODES_WORTH_A_RESTART:
            return ()
        self._hidden_since[vpa.key] = since
        if context.now - since < _WAIT_SECONDS or context.obstacle:
            return ()
        charged = _size(newest)
        smallest = min(pods, key=lambda pod: sum(n / max(charged[each], 1) for each, n in _size(pod).items()))
        return [context.finder.candidate(smallest)] if context.may_evict(smallest) else ()

    def propose(self, candidate: Candidate, context: VpaContext) -> Decision:
        pod, node, sizer = candidate.pod, candidate.placement.fixed_node, context.sizer
        quota = self.state.capacity.quota_for_replacement(pod, sizer.rules)
        new = sizer.new_pod(pod, context.finder.for_replacement(pod), node, quota)
        if max(self._hidden(requests_of(pod, new.settled), context.pods).values()) >= _NODES_WORTH_A_RESTART:
            return pass_on(pod)
        cause = Cause("NewestPod", "Karpenter charges each node for the newest pod, and that one is large")
        eviction = Decision(pod, Action.EVICT, (), new.starting, cause=cause)
        placed = place_replacement(eviction, node, sizer, self.state.capacity, quota)
        return placed if placed.acts else pass_on(pod)

    def _hidden(self, charged: Amounts, pods: Sequence[Pod]) -> dict[str, float]:
        """For each resource, how many nodes' worth Karpenter takes for used and is not."""
        hidden = dict.fromkeys(SIZED_RESOURCES, 0.0)
        for pod in pods:
            if node := self.state.view.node(pod.node_name):
                for resource, own in _size(pod).items():
                    if room := node.allocatable.get(resource):
                        hidden[resource] += max(charged[resource] - own, 0) / room
        return hidden


def _size(pod: Pod) -> Amounts:
    return requests_of(pod, pod.spec.containers)
