"""The caches that all three services need to tell which VPA governs a pod, and what it recommends."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec import Raw

from vpa_common.api.codec import encode
from vpa_common.api.meta import Key, WorkloadId
from vpa_common.api.namespace_rules import decode_limit_range, decode_quota
from vpa_common.api.node import Node, decode_node
from vpa_common.api.pause import CLUSTER_PAUSE_NAMESPACE, Pause, pause_of
from vpa_common.api.pod import Pod
from vpa_common.api.quantity import SIZED_RESOURCES
from vpa_common.api.record_decoding import RecordShard, decode_record_shard
from vpa_common.api.slice_decoding import SliceDecoder
from vpa_common.api.vpa import UpdateMode, Vpa
from vpa_common.api.workload import Workload, decode_workload
from vpa_common.kube.cache import Cache, T
from vpa_common.kube.client import ApiError, Client
from vpa_common.kube.custom_owners import CustomOwners
from vpa_common.kube.indexes import index_by
from vpa_common.kube.initial_delays import InitialDelays, decode_in_force
from vpa_common.kube.lists import decode_metadata_only
from vpa_common.kube.resources import (
    LIMIT_RANGES,
    NAMESPACES,
    NODES,
    PODS,
    QUOTAS,
    RECORDS,
    SLICES,
    VPAS,
    WORKLOADS,
    Resource,
)
from vpa_common.kube.scales import Scales
from vpa_common.kube.versions import read_resize_support
from vpa_common.sizing.daemons import Daemon, runs_on, wanted_on
from vpa_common.sizing.groups import GroupIndex, Scope
from vpa_common.sizing.matching import VpaIndex
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.record import Record, pause_annotations
from vpa_common.sizing.resizing import ResizeSupport
from vpa_common.sizing.rules import NamespaceRules

log = logging.getLogger(__name__)

_VERSION_SECONDS = 300  # A cluster is upgraded while we run.
_VERSION_RETRY_SECONDS = 10


class Cluster:
    """Add further caches with `watch`, then `start` them all, or `read_once` for a snapshot."""

    def __init__(self, client: Client, namespace: str = "", ignored_namespaces: tuple[str, ...] = ()) -> None:
        self.client, self.namespace, self._ignored = client, namespace, frozenset(ignored_namespaces)
        self.caches: list[Cache[Any]] = []
        self.vpas = self.watch(VPAS, decode_in_force, keep=lambda vpa: self.serves(vpa.metadata.namespace))
        self.initial_delays = InitialDelays(self.vpas)
        self._decode_slice = SliceDecoder()
        self.slices = self.watch(SLICES, self._decode_slice, needed_for="groups that outgrow a VPA's status")
        self.nodes = self.watch(NODES, decode_node, everywhere=True, needed_for="node scopes and room checks")
        self.workloads = {
            kind: self.watch(resource, decode_workload, needed_for=f"{kind} targets")
            for kind, resource in WORKLOADS.items()
        }
        self._by_target = index_by(self.vpas, lambda vpa: vpa.target if vpa.target.name else None)
        self.scales = Scales(client, self._custom_targets)
        self.custom_owners = CustomOwners(client, namespace)
        for workloads in self.workloads.values():
            workloads.listeners += [self.scales.schedule.on_workload, self._note_workloads_owners]
        self.index = VpaIndex(self._by_target, self.workload, self._owners_of, self._is_scale_pending)
        self._groups: dict[Key, GroupIndex] = {}
        self._outdated_groups: set[Key] = set()
        self.vpas.listeners.append(self._on_vpa)
        self.slices.listeners.append(self._on_slice)

    def watch(
        self, resource: Resource, decode: Callable[[Raw], T], *, everywhere: bool = False, **options: Any
    ) -> Cache[T]:
        cache = Cache(self.client, resource, decode, "" if everywhere else self.namespace, **options)
        self.caches.append(cache)
        if resource is PODS:
            cache.listeners.append(self._note_pods_owner)
        return cache

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        """Returns when every cache has synced."""
        for cache in self.caches:  # In turn, so that only one page is in memory at a time.
            tasks.create_task(cache.run())
            await cache.synced.wait()
        tasks.create_task(self.initial_delays.run())
        tasks.create_task(self.custom_owners.run())
        first_reads = [
            tasks.create_task(each) for each in (self.scales.refresh(), self.custom_owners.settled())
        ]
        await asyncio.wait(first_reads, timeout=10)  # A controller that hangs must not hold up the rest.
        tasks.create_task(self.scales.run())

    async def read_custom_resources(self) -> None:
        """For a snapshot, once its caches are listed."""
        await self.custom_owners.read_once()
        await self.scales.refresh()

    def serves(self, namespace: str) -> bool:
        return namespace not in self._ignored and self.namespace in ("", namespace)

    def staleness(self) -> str | None:
        """Why the caches may be behind the API server, if they may be."""
        for cache in self.caches:
            if not cache.is_fresh:
                return cache.problem
        return None

    def node(self, name: str) -> Node | None:
        return self.nodes.objects.get(("", name))

    def workload(self, identity: WorkloadId) -> Workload | None:
        if identity.is_built_in:
            return self.workloads[identity.kind].objects.get((identity.namespace, identity.name))
        if identity.is_pod_group and identity in self._by_target:
            selector = next(iter(self._by_target[identity].values())).spec.pod_selector
            return Workload(identity.namespace, identity.name, selector_source=encode(selector))
        return self.scales.found.get(identity)

    def _owners_of(self, identity: WorkloadId) -> tuple[WorkloadId, ...]:
        found = self.custom_owners.find(identity) if identity.is_custom else self.workload(identity)
        return found.owners if found else ()

    def _note_workloads_owners(self, _: Workload | None, new: Workload | None) -> None:
        if new:
            self.custom_owners.note(new.owners)

    def _note_pods_owner(self, _: object, new: object) -> None:
        if isinstance(new, Pod) and new.controller and new.controller.is_custom:
            self.custom_owners.note([new.controller])

    def groups(self, vpa: Vpa, *, or_last_whole: bool = False) -> GroupIndex | None:
        """What the VPA recommends; None while a slice that it names is missing."""
        known = self._groups.get(vpa.key)
        if known is None or vpa.key in self._outdated_groups:
            if (fresh := GroupIndex.read(vpa, self.slices.objects, known)) is None:
                return known if or_last_whole else None
            known = self._groups[vpa.key] = fresh
            self._outdated_groups.discard(vpa.key)
        return known

    def _custom_targets(self) -> Iterator[WorkloadId]:
        return (target for target in self._by_target if not (target.is_built_in or target.is_pod_group))

    def _is_scale_pending(self, target: WorkloadId) -> bool:
        return target not in self.scales.found and target not in self.scales.problems

    def _on_vpa(self, old: Vpa | None, new: Vpa | None) -> None:
        if old and (new is None or new.spec.scope != old.spec.scope):
            self._groups.pop(old.key, None)
            self._outdated_groups.discard(old.key)
        elif old and old.key in self._groups:
            self._outdated_groups.add(old.key)
        if new and new.key not in self.vpas.objects:  # Its namespace is not ours.
            return
        self.index.pod_selectors.replace(old, new)
        if new and new.spec.target_ref and not new.target.is_built_in and (old and old.target) != new.target:
            self.scales.targets_changed.set()
            self.custom_owners.note([new.target])
            self.custom_owners.need()

    def _on_slice(self, old: Any, new: Any) -> None:
        changed = new or old
        if new is None:
            self._decode_slice.forget(old.key)
        if (key := (changed.metadata.namespace, changed.vpa_name)) in self._groups:
            self._outdated_groups.add(key)


class RuledCluster(Cluster):
    """With LimitRanges, quotas, SizingRecords and the cluster's pause, which sizing a pod needs."""

    def __init__(
        self,
        client: Client,
        namespace: str = "",
        ignored_namespaces: tuple[str, ...] = (),
        *,
        changes_pods: bool = True,
    ) -> None:
        super().__init__(client, namespace, ignored_namespaces)
        self.resize_support = ResizeSupport()
        # The API server would refuse a pod that was sized without them.
        needed_for = "" if changes_pods else "LimitRanges in the published target"
        limit_ranges = self.limit_ranges = self.watch(LIMIT_RANGES, decode_limit_range, needed_for=needed_for)
        quotas = self.quotas = self.watch(QUOTAS, decode_quota, needed_for="letting pods grow")
        self._limit_ranges = index_by(limit_ranges, lambda each: each.metadata.namespace)
        self._quotas = index_by(quotas, lambda each: each.metadata.namespace)
        self.records = self.watch(RECORDS, decode_record_shard, needed_for="stored plans")
        self.records_of = index_by(self.records, lambda each: (each.key[0], each.vpa_name))
        self.pause_holder = self.watch(
            NAMESPACES,
            decode_metadata_only,
            everywhere=True,
            field_selector=f"metadata.name={CLUSTER_PAUSE_NAMESPACE}",
            needed_for="pausing the whole cluster",
        )

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        await super().start(tasks)
        tasks.create_task(self._follow_upgrades(await self.read_version()))

    async def read_version(self) -> bool:
        """False if that failed, which leaves `resize_support` as it was."""
        try:
            self.resize_support = await read_resize_support(self.client)
        except (ApiError, ValueError) as error:
            log.warning("Cannot tell what this version of Kubernetes can resize: %s", error)
            return False
        return True

    async def _follow_upgrades(self, is_known: bool) -> None:
        while True:
            await asyncio.sleep(_VERSION_SECONDS if is_known else _VERSION_RETRY_SECONDS)
            is_known = await self.read_version() or is_known

    def pause(self, vpa: Vpa) -> Pause | None:
        holder = self.pause_holder.objects.get(("", CLUSTER_PAUSE_NAMESPACE))
        own = pause_annotations(vpa, self.record_shards(vpa))
        return pause_of(own, holder.metadata.annotations if holder else {})

    def missing_rights(self) -> tuple[Why, ...]:
        if self.quotas.is_available and self.records.is_available:
            return ()
        needed = ((self.quotas, Reason.CannotReadQuotas), (self.records, Reason.CannotReadRecords))
        return tuple(
            Why(reason, f"The services may not list {cache.resource.plural}, or the cluster has no such kind")
            for cache, reason in needed
            if not cache.is_available
        )

    def record_shards(self, vpa: Vpa) -> Mapping[str, RecordShard]:
        return self.records_of.get(vpa.key, {})

    def daemons_on(self, node: Node) -> list[Daemon]:
        """The DaemonSets that have a pod on the node, or will have."""
        found = []
        for workload in self.workloads["DaemonSet"].objects.values():
            if (spec := workload.daemon_pod) is None or not runs_on(spec, node):
                continue
            identity, wanted = WorkloadId(workload.namespace, "apps", "DaemonSet", workload.name), None
            vpa = next(iter(self.index.vpas_of(self.index.owners(identity), {})), None)
            if (
                vpa
                and vpa.spec.mode is not UpdateMode.OFF
                and (groups := self.groups(vpa, or_last_whole=True))
            ):
                own = Scope(vpa.spec.scope, node.labels.get(vpa.spec.scope, ""))
                record = Record.read(vpa, self.record_shards(vpa), only=(own, None))
                wanted = wanted_on(node, spec, vpa, groups, record)
            template = {each: spec.total(spec.containers, "requests", each) for each in SIZED_RESOURCES}
            found.append(Daemon(identity, template, wanted))
        return found

    def rules(self, namespace: str) -> NamespaceRules:
        ranges = self._limit_ranges.get(namespace, {})
        return NamespaceRules(
            tuple(item for name in sorted(ranges) for item in ranges[name].spec.limits or ()),
            tuple(self._quotas.get(namespace, {}).values()),
        )
