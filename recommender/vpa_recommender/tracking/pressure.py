"""Watches the pods that follow load: for a memory limit that is near, and a CPU limit that hides demand."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from vpa_common.aggregation.streams import SampleStreams
from vpa_common.api.meta import Key
from vpa_common.api.pod import Resources
from vpa_common.api.quantity import CPU, MEMORY, Quantity
from vpa_common.api.selector import Selector
from vpa_common.api.status import MOST_NEAR_LIMIT, NearLimit
from vpa_common.api.vpa import Strategy, Vpa, VpaSpec
from vpa_common.kube.client import ApiError
from vpa_common.runtime.loop import in_turns
from vpa_common.sizing.following import why_memory_cannot_follow
from vpa_common.sizing.kills import NEAR_LIMIT
from vpa_common.sizing.resizing import ResizeSupport
from vpa_recommender.sources.usage import UsageSource
from vpa_recommender.tracking.tracker import Tracked, Tracker

log = logging.getLogger(__name__)

_AT_CPU_LIMIT = (0.95, 1.05)  # Well above its limit, a container is evidently not held by it.
_ABOVE_PLAN = 1.03  # Any less, and usage is what the request was sized for.
# With a limit further above the request, following the usage raises that limit fast enough.
_TIGHT_LIMIT_RATIO = 2
_MOST_WAITING = 0.5  # So demand is taken as twice the usage at most. The next pass can double it again.

Waiting = Mapping[tuple[Key, str], float]  # By pod and container, the share of time spent waiting for CPU.
WaitingSource = Callable[[Callable[[], Iterable[tuple[Key, Selector]]]], UsageSource]


def is_held_by_limit(millicores: float, resources: Resources, margin: float) -> bool:
    """With a small margin, flat load sits near a Guaranteed pod's limit by design. That hides no demand."""
    request, limit = resources.requests.get(CPU, 0), resources.limits.get(CPU, 0)
    if not 0 < limit <= _TIGHT_LIMIT_RATIO * request:
        return False
    is_as_planned = millicores * (1 + margin) < request * _ABOVE_PLAN
    return _AT_CPU_LIMIT[0] <= millicores / limit <= _AT_CPU_LIMIT[1] and not is_as_planned


class Pressure:
    def __init__(
        self, tracker: Tracker, streams: SampleStreams, margin: float, source: WaitingSource | None = None
    ) -> None:
        """`source` makes a source whose CPU figure is the share of time spent waiting, in thousandths."""
        self.near_memory_limit: dict[Key, list[NearLimit]] = {}
        self._tracker = tracker
        self._streams = streams
        self._margin = margin
        self._source = source

    async def observe(self, vpas: Sequence[Vpa], support: ResizeSupport) -> None:
        """Call it after the samples are in, and before estimating."""
        self.near_memory_limit = {}
        following = {vpa.key: vpa for vpa in vpas if vpa.spec.strategy_in_force.follows_load}
        if not following:
            return
        pods = [each for each in self._tracker.tracked.values() if each.route.controlling_vpa in following]
        waiting = await self._read_waiting(pods)
        self._streams.cpu_waiting[:] = 0
        async for known in in_turns(pods):
            key = known.route.controlling_vpa
            assert key
            vpa = following[key]
            if vpa.spec.strategy is Strategy.DENSE:
                self._note_node_memory(known, vpa, support)
            if near := list(self._observe_pod(known, vpa.spec, waiting)):
                self.near_memory_limit.setdefault(key, []).extend(near)
        for near in self.near_memory_limit.values():
            # The highest limits are the likeliest to be at their ceiling, and must not crowd out the rest.
            near.sort(key=lambda each: (each.limit.value, each.pod_name, each.container_name))
            del near[MOST_NEAR_LIMIT:]

    def _note_node_memory(self, known: Tracked, vpa: Vpa, support: ResizeSupport) -> None:
        """A node that we can't see counts as tiny, which keeps the request at the peak."""
        node = self._tracker.node_of(known)
        memory = node.allocatable.get(MEMORY, 1) if node else 1
        for container in known.pod.current:
            if own := known.streams(container.name):
                may_follow = why_memory_cannot_follow(vpa, known.pod, container.name, support) is None
                self._streams.node_memory[np.array(own)] = memory if may_follow else 0

    def _observe_pod(self, known: Tracked, spec: VpaSpec, waiting: Waiting) -> Iterator[NearLimit]:
        pod, streams = known.pod, self._streams
        for container in pod.current:
            limits = container.resources.limits
            if not (limits or waiting) or not (own := known.streams(container.name)):
                continue
            share = waiting.get((pod.key, container.name), 0.0)
            margin = spec.tuning.cpu.margin(self._margin)
            is_held = is_held_by_limit(float(streams.latest_cpu[own[0]]), container.resources, margin)
            if is_held and spec.policy_for(container.name).moves_limit(CPU):
                share = _MOST_WAITING
            if share:
                streams.cpu_waiting[np.array(own)] = min(share, _MOST_WAITING)
            if (limit := limits.get(MEMORY)) and streams.latest_memory[own[0]] >= NEAR_LIMIT * limit:
                yield NearLimit(pod.name, container.name, Quantity.of(MEMORY, limit))

    async def _read_waiting(self, pods: Sequence[Tracked]) -> Waiting:
        """Without these figures a pass goes on, by usage alone."""
        waiting: dict[tuple[Key, str], float] = {}
        if self._source is None:
            return waiting
        running = [(each.pod.key, Selector()) for each in pods if each.pod.phase == "Running"]
        try:
            async for found in self._source(lambda: running).read():
                for key, _, containers in found:
                    waiting |= {(key, name): share / 1000 for name, share, _ in containers if share > 0}
        except ApiError as error:
            log.warning("Cannot read CPU throttling: %s", error)
        return waiting
