"""Keeps each live pod connected to its aggregates. Watches only mark what changed; `sync` does the work."""

import zlib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from vpa_common.aggregation.settings import AggregationSettings, MemoryRules
from vpa_common.aggregation.store import AggregateKey
from vpa_common.aggregation.streams import SampleStreams
from vpa_common.api.container_policy import NO_POLICY
from vpa_common.api.meta import Key, WorkloadId
from vpa_common.api.node import Node
from vpa_common.api.pod import Pod, Role
from vpa_common.api.selector import Selector
from vpa_common.api.vpa import Vpa
from vpa_common.kube.cache import Cache
from vpa_common.kube.cluster import Cluster
from vpa_common.kube.indexes import index_by
from vpa_common.runtime.loop import in_turns
from vpa_common.sizing.groups import POD_LABEL_SCOPES, Scope, scopes_of
from vpa_recommender.settings import RecommenderSettings
from vpa_recommender.tracking.plausibility import Ceilings, PastUsageCheck, ceilings_of


class Route(NamedTuple):
    """Where a pod's samples go. Pods that are alike share one."""

    containers: tuple[tuple[str, Role], ...]
    tiers: tuple[tuple[WorkloadId, Scope | None], ...]
    vpas: tuple[tuple[Key, tuple[Scope, ...]], ...]  # Those that we serve, each with the pod's groups.
    controlling_vpa: Key | None
    is_placed_late: bool  # Its node was unknown at admission.
    node_selector_keys: tuple[str, ...]
    is_scoped: bool  # So a sibling on another node may have another route.
    unread_owner: str = ""


class Tracked(msgspec.Struct, gc=False):
    pod: Pod
    route: Route
    labels: Hashable  # As first seen. A label that flips, such as a database's role, starts no new aggregate.
    # For each of the route's containers in turn, one for each tier. It is flat to save memory.
    stream_ids: tuple[int, ...]
    packed: bytes = b""  # The sampler's copy of the above. It is emptied when they change.

    def streams(self, container: str) -> tuple[int, ...]:
        """One for each tier, or none if the container is not tracked."""
        tiers = len(self.route.tiers)
        for place, (name, _) in enumerate(self.route.containers):
            if name == container:
                return self.stream_ids[place * tiers : (place + 1) * tiers]
        return ()


@dataclass
class Members:
    """A summary of the live pods of one VPA."""

    pods: int = 0
    governed: list[Pod] = field(default_factory=list)  # Those that no other VPA has a better claim to.
    containers: dict[str, Role] = field(default_factory=dict)
    groups: dict[Scope, tuple[Scope, ...]] = field(default_factory=dict)  # Each with the fallbacks after it.
    superseded_by: str = ""
    unread_owner: str = ""  # Why we can't tell who owns the owner of some pods that its scale selects.
    has_unowned_pods: bool = False
    needs_resize_for_groups: bool = False


class Tracker:
    def __init__(
        self,
        cluster: Cluster,
        pods: Cache[Pod],
        streams: SampleStreams,
        settings: RecommenderSettings,
        aggregation: AggregationSettings,
        per_vpa_config: bool,
    ) -> None:
        self.tracked: dict[Key, Tracked] = {}
        self._cluster = cluster
        self._pods = pods
        self._streams = streams
        self._settings = settings
        self._aggregation = aggregation
        self._per_vpa_config = per_vpa_config
        self._by_controller = index_by(pods, lambda pod: pod.controller)
        self._contexts: dict[WorkloadId, Hashable] = {}
        self._routes: dict[Route, Route] = {}
        self._pods_on: Counter[Route] = Counter()
        self._changed_pods: dict[Key, None] = {}  # In order, since a list has siblings side by side.
        self._changed_nodes: set[str] = set()
        self._selector_changes: Counter[str] = Counter()
        self._custom_vpas: dict[str, list[tuple[Vpa, Selector]]] = {}
        pods.listeners.append(self._on_pod)
        cluster.nodes.listeners.append(self._on_node)

    async def sync(self) -> None:
        self._custom_vpas = self._vpas_with_custom_targets()
        changed = self._changed_pods
        self._changed_pods = {}
        nodes = self._changed_nodes
        self._changed_nodes = set()
        if nodes:
            changed.update((key, None) for key, each in self.tracked.items() if each.pod.known_node in nodes)
        selector_changes = self._cluster.index.pod_selectors.changes
        if namespaces := selector_changes - self._selector_changes:
            changed.update((key, None) for key in self._pods.objects if key[0] in namespaces)
            self._selector_changes = selector_changes.copy()
        contexts = {controller: self._context(controller) for controller in self._by_controller}
        for controller, context in contexts.items():
            if self._contexts.get(controller, context) != context:
                changed.update((pod.key, None) for pod in self._by_controller[controller].values())
        self._contexts = contexts
        previous = None
        async for key in in_turns(changed):
            if (pod := self._pods.objects.get(key)) is None:
                self.forget(key)
            elif previous and key not in self.tracked and _routes_alike(previous, pod):
                self._track_beside(previous, pod)
            else:
                # An older pod's labels may not be those it was first seen with.
                is_new = key not in self.tracked
                tracked = self.track(pod)
                previous = tracked if is_new else None

    def track(self, pod: Pod) -> Tracked | None:
        key = pod.key
        route = self._route(pod)
        known = self.tracked.get(key)
        if known and (route is None or known.pod.uid != pod.uid):
            self.forget(key)
            known = None
        if route is None:
            return None
        route = self._routes.setdefault(route, route)
        self._pods_on[route] += 1
        labels = known.labels if known else frozenset(pod.labels.items())
        spare = dict(self._streams_of(known)) if known else {}
        streams = []
        pod_hash = _hash_of(pod)
        for name, _ in route.containers:
            interval = self.memory_rules(route, name).interval
            for workload, scope in route.tiers:
                if (stream := spare.pop((name, workload, scope), None)) is None:
                    stream = self._streams.open(
                        AggregateKey(workload, name, labels, scope), pod_hash, interval
                    )
                self._streams.interval[stream] = interval
                streams.append(stream)
        if known:
            self._release(known.route, spare.values())
        if streams and not known:
            # To save memory, keep the copy that the pod's siblings share.
            labels = self._streams.store.keys[int(self._streams.row[streams[0]])].labels
        tracked = self.tracked[key] = Tracked(pod, route, labels, tuple(streams))
        return tracked

    def _track_beside(self, sibling: Tracked, pod: Pod) -> None:
        """What `track` would do for a new pod, in a third of the time."""
        pod_hash = _hash_of(pod)
        streams = tuple([self._streams.open_beside(stream, pod_hash) for stream in sibling.stream_ids])
        self._pods_on[sibling.route] += 1
        self.tracked[pod.key] = Tracked(pod, sibling.route, sibling.labels, streams)

    def forget(self, key: Key) -> None:
        if known := self.tracked.pop(key, None):
            self._release(known.route, known.stream_ids)

    def ceilings(self, known: Tracked) -> dict[str, Ceilings]:
        return ceilings_of(known.pod, self.node_of(known))

    def node_of(self, known: Tracked) -> Node | None:
        return self._cluster.node(known.pod.node_name)

    def past_usage_check(self) -> PastUsageCheck:
        pods = ((each.route.tiers, self.ceilings(each)) for each in self._running())
        return PastUsageCheck(self._cluster.nodes.objects.values(), pods)

    def _running(self) -> Iterator[Tracked]:
        yield from (each for each in self.tracked.values() if each.pod.node_name)

    def by_controller(self) -> Iterator[tuple[WorkloadId, Iterable[Pod]]]:
        return ((controller, pods.values()) for controller, pods in self._by_controller.items())

    def recheck(self, key: Key) -> None:
        self._changed_pods[key] = None

    def members(self) -> dict[Key, Members]:
        found: dict[Key, Members] = {}
        for route, count in self._pods_on.items():
            for key, scopes in route.vpas:
                members = found.get(key) or found.setdefault(key, Members())
                members.pods += count
                members.containers.update(route.containers)
                for position, scope in enumerate(scopes):
                    members.groups[scope] = scopes[position + 1 :]
                members.has_unowned_pods |= route.controlling_vpa is None
                members.unread_owner = members.unread_owner or route.unread_owner
                if route.controlling_vpa and route.controlling_vpa != key:
                    members.superseded_by = route.controlling_vpa[1]
                if (
                    route.is_placed_late
                    and scopes
                    and scopes[0].key not in (*POD_LABEL_SCOPES, *route.node_selector_keys)
                ):
                    members.needs_resize_for_groups = True
        for each in self.tracked.values():
            if (governing := each.route.controlling_vpa) in found:
                found[governing].governed.append(each.pod)
        return found

    def memory_rules(self, route: Route, container: str) -> MemoryRules:
        vpa = (
            self._cluster.vpas.objects.get(route.vpas[0][0]) if route.vpas and self._per_vpa_config else None
        )
        return self._aggregation.memory_rules(vpa.spec.policy_for(container) if vpa else NO_POLICY)

    def _route(self, pod: Pod) -> Route | None:
        owners = self._cluster.index.owners(pod.controller)
        matched = self._cluster.index.vpas_for(pod, owners)
        # An operator's pods can be selected by its scale and yet be owned by something else.
        custom = self._custom_vpas.get(pod.namespace, ())
        selected = [
            vpa for vpa, selector in custom if vpa.target not in owners and selector.matches(pod.labels.get)
        ]
        ours = [vpa for vpa in (*matched, *selected) if self._settings.serves(vpa)]
        node = self._cluster.node(pod.known_node)
        memberships = tuple([(vpa.key, scopes_of(vpa.spec.scope_keys, pod, node)) for vpa in ours])
        tiers = [
            (vpa.target, scope)
            for vpa, (_, scopes) in zip(ours, memberships, strict=True)
            for scope in (None, *scopes)
        ]
        if not tiers:
            if self._settings.memory_saver or not owners:
                return None
            # So that a VPA which is made later starts with history.
            tiers = [(next((owner for owner in reversed(owners) if owner.is_built_in), owners[0]), None)]
        controller = self._cluster.workload(owners[0]) if owners else None
        return Route(
            tuple([(each.name, each.role) for each in pod.spec.containers if each.role is not Role.INIT]),
            tuple(dict.fromkeys(tiers)),
            memberships,
            matched[0].key if matched else None,
            not (pod.pinned_node or (controller and controller.fixed_node)),
            tuple(pod.spec.node_selector),
            any(vpa.spec.scope for vpa in ours),
            self._why_unread(owners) if selected else "",
        )

    def _context(self, controller: WorkloadId) -> Hashable:
        """All that the routes of a controller's pods depend on, apart from the pod and its node."""
        index = self._cluster.index
        owners = index.owners(controller)
        vpas = [vpa for owner in owners for vpa in index.by_target.get(owner, {}).values()]
        custom = self._custom_vpas.get(controller.namespace, ())
        return (
            *owners,
            *[vpa.spec_version for vpa in vpas],
            *[(vpa.spec_version, selector) for vpa, selector in custom],
            *[
                (owner in self._cluster.scales.problems, owner in self._cluster.scales.found)
                for owner in owners
            ],
            self._why_unread(owners) if custom else "",
        )

    def _why_unread(self, owners: list[WorkloadId]) -> str:
        return self._cluster.custom_owners.why_unread(owners[-1]) if owners else ""

    def _vpas_with_custom_targets(self) -> dict[str, list[tuple[Vpa, Selector]]]:
        found: dict[str, list[tuple[Vpa, Selector]]] = {}
        for target, scale in self._cluster.scales.found.items():
            if selector := scale.selector():
                vpas = self._cluster.index.by_target.get(target, {}).values()
                found.setdefault(target.namespace, []).extend((vpa, selector) for vpa in vpas)
        return found

    @staticmethod
    def _streams_of(known: Tracked) -> Iterator[tuple[tuple[str, WorkloadId, Scope | None], int]]:
        for name, _ in known.route.containers:
            for (workload, scope), stream in zip(known.route.tiers, known.streams(name), strict=True):
                yield (name, workload, scope), stream

    def _release(self, route: Route, streams: Iterable[int]) -> None:
        for stream in streams:
            self._streams.close(stream)
        self._pods_on[route] -= 1
        if not self._pods_on[route]:
            del self._pods_on[route], self._routes[route]

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        if pod is None:
            return
        key = pod.key
        known = self.tracked.get(key)
        is_live = key in self._pods.objects
        if known and is_live and _identity(known.pod) == _identity(pod):
            known.pod = pod
            known.packed = b""
        elif known or is_live:
            self._changed_pods[key] = None
        else:
            self._changed_pods.pop(key, None)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if (node := new or old) and (old and old.labels) != (new and new.labels):
            self._changed_nodes.add(node.name)


def _identity(pod: Pod) -> object:
    return pod.uid, pod.node_name, pod.controller, pod.labels


def _hash_of(pod: Pod) -> int:
    return zlib.crc32(pod.uid.encode())


def _routes_alike(known: Tracked, pod: Pod) -> bool:
    """Siblings share their equal parts, so identity is enough."""
    other = known.pod
    return (
        not known.route.is_scoped
        and pod.spec is other.spec
        and pod.labels is other.labels
        and (pod.namespace, pod.controller) == (other.namespace, other.controller)
        and pod.pinned_node == other.pinned_node
    )
