"""Notices OOM kills and evictions for memory as they happen, and counts each once in the next pass."""

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from vpa_common.aggregation.streams import SampleStreams
from vpa_common.api.annotations import IN_PLACE_UPDATED
from vpa_common.api.codec import Wire, decoder, parse_time
from vpa_common.api.meta import Key, Metadata
from vpa_common.api.pod import Exit, Pod
from vpa_common.api.quantity import MEMORY
from vpa_common.kube.cache import Cache
from vpa_common.kube.cluster import Cluster
from vpa_common.kube.resources import EVENTS
from vpa_common.kube.system_ooms import SystemOoms
from vpa_common.sizing.groups import Scope
from vpa_common.sizing.kills import needs_more_memory
from vpa_recommender.sources.usage import usage_amount
from vpa_recommender.tracking.node_memory import NodeMemory
from vpa_recommender.tracking.plausibility import ceilings_of
from vpa_recommender.tracking.quality import Quality
from vpa_recommender.tracking.tracker import Tracked, Tracker

_EVENT_LAG_SECONDS = 2  # A node's Event may reach us just after the status of the pod that it killed.
_FRESH_SECONDS = 24 * 3600  # A pod's status keeps its last kill for good, but an old one is no news.


class _Involved(Wire):
    kind: str = ""
    name: str = ""
    uid: str = ""


class _Event(Wire):
    metadata: Metadata
    involved_object: _Involved = msgspec.field(default_factory=_Involved)

    @property
    def key(self) -> Key:
        return self.metadata.key


class _Kill(NamedTuple):
    pod: Pod
    container: str
    at: float
    base: float  # The memory that was not enough.
    ended: Exit | None = None  # None if the node evicted the pod.
    limit: int = 0
    last_sample: float = 0.0
    noticed: float = 0.0


class OomWatcher:
    def __init__(
        self,
        cluster: Cluster,
        pods: Cache[Pod],
        tracker: Tracker,
        streams: SampleStreams,
        quality: Quality,
        nodes: NodeMemory,
    ) -> None:
        self._nodes = nodes
        self._cluster = cluster
        self._pods = pods
        self._tracker = tracker
        self._streams = streams
        self._quality = quality
        self._queue: list[_Kill] = []
        self._seen: dict[tuple[str, str], float] = {}  # The latest kill, by pod UID and container.
        self._evictions: list[_Event] = []
        events = cluster.watch(
            EVENTS,
            decoder(_Event),
            field_selector="reason=Evicted",
            keep=lambda _: False,
            needed_for="memory growth after a node evicts a pod",
        )
        events.listeners.append(lambda _, event: self._evictions.append(event) if event else None)
        self._system_ooms = SystemOoms(cluster)
        pods.listeners.append(self._on_pod)

    def note_evictions(self) -> None:
        """Call before the tracker syncs, while it still knows the pods that have just gone."""
        events = self._evictions
        self._evictions = []
        for event in events:
            key = event.metadata.namespace, event.involved_object.name
            pod = known.pod if (known := self._tracker.tracked.get(key)) else self._pods.objects.get(key)
            if (
                pod is None
                or event.involved_object.kind != "Pod"
                or event.involved_object.uid not in ("", pod.uid)
            ):
                continue
            fields = ("offending_containers", "offending_containers_usage", "starved_resource")
            names, usages, starved = (event.metadata.annotations.get(name, "").split(",") for name in fields)
            # The kubelet lists each offending container, but names the starved resource once.
            if len(starved) == 1:
                starved *= len(names)
            if len(names) == len(usages) == len(starved):
                for name, usage, resource in zip(names, usages, starved, strict=True):
                    used = usage_amount(MEMORY, usage)
                    ceilings = ceilings_of(pod, self._cluster.node(pod.node_name)).get(name)
                    if resource == MEMORY and ceilings and used <= ceilings.memory:
                        self._note(_Kill(pod, name, parse_time(event.metadata.creation_timestamp), used))

    def count(
        self, now: float, saved_at: Callable[[Key], float], *, may_wait: bool = True
    ) -> Iterator[tuple[Key, str, Scope | None]]:
        """Adds the waiting kills, and yields each VPA, container and group whose peak they touched.

        A kill from before a VPA's checkpoint was saved is in that checkpoint already.
        """
        kills = self._queue
        self._queue = []
        for kill in kills:
            known = self._tracker.tracked.get(kill.pod.key)
            if known is None or known.pod.uid != kill.pod.uid:
                # The pod is gone. Bring it back for a moment; the next sync puts things right.
                known = self._tracker.track(kill.pod)
                self._tracker.recheck(kill.pod.key)
            if known is None or any(kill.at < saved_at(key) for key, _ in known.route.vpas):
                continue
            if not self._needs_more(known, kill, node_was_short=True):  # So it depends on the node.
                node = kill.pod.node_name
                was_short = self._nodes.was_short(node) or self._system_ooms.was_reported(node, kill.at)
                if not self._needs_more(known, kill, node_was_short=was_short):
                    continue
                if may_wait and now < kill.noticed + _EVENT_LAG_SECONDS:
                    self._queue.append(kill)
                    continue
            if self._add(known, kill, now):
                for key, scopes in known.route.vpas:
                    yield from ((key, kill.container, scope) for scope in (None, *scopes))

    def forget_gone_pods(self, killed_before: float) -> None:
        live = {pod.uid for pod in self._pods.objects.values()} if self._seen else set()
        self._seen = {key: at for key, at in self._seen.items() if key[0] in live or at > killed_before}

    def _needs_more(self, known: Tracked, kill: _Kill, *, node_was_short: bool) -> bool:
        if kill.ended is None:
            return True
        used = max([kill.last_sample, *map(self._streams.usage_peak, known.streams(kill.container))])
        return needs_more_memory(kill.ended, used=used, limit=kill.limit, node_was_short=node_was_short)

    def _last_sample(self, pod: Pod, container: str) -> float:
        """After an earlier kill, the window's peak no longer follows the samples."""
        known = self._tracker.tracked.get(pod.key)
        streams = known.streams(container) if known and known.pod.uid == pod.uid else ()
        return float(self._streams.latest_memory[streams[0]]) if streams else 0.0

    def _add(self, known: Tracked, kill: _Kill, now: float) -> bool:
        if kill.at <= now - _FRESH_SECONDS:
            return False
        rules = self._tracker.memory_rules(known.route, kill.container)
        if kill.at <= now - max(rules.interval, 3600):
            return False  # Its memory window is closed.
        was_counted = False
        for stream in known.streams(kill.container):
            if kill.ended is None:
                self._streams.note_burst(stream, kill.base, min(kill.at, now))
            if peak := self._streams.add_oom(stream, min(kill.at, now), kill.base, rules):
                self._quality.observe_memory(self._streams.row[[stream]], np.array([peak]), is_oom=True)
                was_counted = True
        return was_counted

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if new is None or not new.exits:
            return
        before = old if old and old.uid == new.uid else new
        # A kill that we did not witness may be from before a resize, and so say nothing of today's limit.
        is_limit_known = before is old or IN_PLACE_UPDATED not in new.annotations
        for kill in new.exits:
            # A pod that is being deleted gets SIGKILL when its grace period ends.
            if not (kill.is_oom_kill or (kill.may_be_oom_kill and not new.is_deleted)):
                continue
            for container in before.current:
                if container.name == kill.container:
                    # The kill happened at the limit, however small the request.
                    base = max(side.get(MEMORY, 0) for side in container.resources)
                    limit = container.resources.limits.get(MEMORY, 0)
                    used = self._last_sample(new, kill.container)
                    found = _Kill(new, kill.container, kill.finished, base, kill, limit, used, time.time())
                    self._note(found, should_count=is_limit_known)

    def _note(self, kill: _Kill, *, should_count: bool = True) -> None:
        if kill.at > self._seen.get((kill.pod.uid, kill.container), 0):
            self._seen[kill.pod.uid, kill.container] = kill.at
            if should_count:
                self._queue.append(kill)
