"""The cluster as the updater sees it: the shared caches, and pods by controller and by node."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from vpa_common.api.meta import Key, WorkloadId
from vpa_common.api.node import Node
from vpa_common.api.pause import CLUSTER_PAUSED, PAUSED
from vpa_common.api.pdb import Pdb, decode_pdb
from vpa_common.api.pod import Pod
from vpa_common.api.pod_decoding import decode_pod
from vpa_common.api.policy import DEFAULT_KINDS
from vpa_common.api.vpa import Vpa
from vpa_common.kube.client import Client
from vpa_common.kube.cluster import RuledCluster
from vpa_common.kube.indexes import index_by
from vpa_common.kube.resources import EVENTS, PDBS, PODS
from vpa_common.kube.system_ooms import SystemOoms
from vpa_updater.state.pod_changes import PodChanges
from vpa_updater.state.refusals import decode_refusal


class Placement(NamedTuple):
    node: Node | None
    is_fixed: bool  # Its replacement is sure to run on the same node.

    @property
    def fixed_node(self) -> Node | None:
        return self.node if self.is_fixed else None


class ClusterView(RuledCluster):
    def __init__(
        self,
        client: Client,
        namespace: str = "",
        ignored_namespaces: tuple[str, ...] = (),
        *,
        all_pods: bool = True,
    ) -> None:
        """A node's free room depends on the pods of every namespace, so `all_pods` is best left on."""
        super().__init__(client, namespace, ignored_namespaces)
        # A failed pod is not kept, but it is seen, since a Job's OOM kill shows only in that state.
        self.pods = self.watch(
            PODS,
            decode_pod,
            everywhere=all_pods,
            field_selector="status.phase!=Succeeded",
            keep=lambda pod: not pod.is_finished,
        )
        self.pods_on: dict[str, dict[str, Pod]] = {}  # By node, then by UID.
        self._by_controller = index_by(self.pods, lambda pod: pod.controller)
        self.unschedulable = index_by(
            self.pods, lambda pod: None if pod.unschedulable_since is None else pod.controller
        )
        self.boosted = index_by(self.pods, lambda pod: pod.controller if pod.is_boosted else None)
        self.unapplied = index_by(self.pods, lambda pod: pod.controller if pod.resize else None)
        self.ailing = index_by(
            self.pods, lambda pod: pod.controller if pod.ready_since is None or pod.exits else None
        )
        self.node_changes = 0  # A new label can move a node's pods to another group.
        self.nodes.listeners.append(self._on_node)
        self.changes = PodChanges()
        self.pods.listeners += [self._on_pod, self.changes.on_pod]
        self.pdbs = self.watch(PDBS, decode_pdb, needed_for="resizes that restart a container")
        self._pdbs_in = index_by(self.pdbs, lambda pdb: pdb.key[0])
        self.system_ooms = SystemOoms(self)
        refusals = self.watch(
            EVENTS,
            decode_refusal,
            field_selector="reason=FailedCreate",
            needed_for="rolling back a size that is refused",
        )
        self.refusals = index_by(refusals, lambda each: each.controller if each.may_be_for_size else None)
        self.quota_refusals = index_by(
            refusals, lambda each: each.controller if each.quota_resources else None
        )
        refusals.listeners.append(
            lambda _, new: self.changes.note_trouble(new.controller) if new and new.may_be_for_size else None
        )
        self.vpas.listeners.append(self._on_near_limit)
        self._has_new_pause = False
        for cache, annotation in ((self.vpas, PAUSED), (self.pause_holder, CLUSTER_PAUSED)):
            cache.listeners.append(partial(self._on_pause, annotation))

    def _on_pause(self, annotation: str, old: Any, new: Any) -> None:
        """Until a pause is in the stored plan, the webhook gives new pods the size from before it."""
        if (
            old
            and new
            and old.metadata.annotations.get(annotation) != new.metadata.annotations.get(annotation)
        ):
            self._has_new_pause = True
            self.changes.on_trouble()

    def _on_near_limit(self, old: Vpa | None, new: Vpa | None) -> None:
        """The kill may come before the next pass."""
        for near in new.status.near_memory_limit if new else ():
            pod = new and self.pods.objects.get((new.metadata.namespace, near.pod_name))
            if pod and pod.controller and not (old and near in old.status.near_memory_limit):
                self.changes.note_trouble(pod.controller)

    def _on_node(self, *_: Node | None) -> None:
        self.node_changes += 1

    def vpa_of(self, pod: Pod) -> Vpa | None:
        """The one that governs it."""
        return next(iter(self.index.vpas_for(pod)), None)

    def controllers_by_vpa(self) -> dict[Key, list[WorkloadId]]:
        """For each VPA, the controllers that have pods under it, or have just lost or been refused one."""
        return {key: [] for key in self.vpas.objects} | self._by_vpa(self._controllers())

    def troubled_controllers_by_vpa(self) -> dict[Key, list[WorkloadId]]:
        """The same, for only the VPAs that may have an emergency."""
        troubled = self._by_vpa(self.changes.troubled)
        self.changes.troubled.clear()
        namespaces = {namespace for namespace, _ in troubled}
        nearby = [each for each in self._controllers() if each.namespace in namespaces] if troubled else []
        found = {key: controllers for key, controllers in self._by_vpa(nearby).items() if key in troubled}
        if self._has_new_pause:
            self._has_new_pause = False
            found |= {
                key: each
                for key, each in self.controllers_by_vpa().items()
                if self.pause(self.vpas.objects[key])
            }
        return found

    def _controllers(self) -> Iterator[WorkloadId]:
        yield from self._by_controller
        yield from {*self.refusals, *self.changes.kills, *self.changes.ended} - self._by_controller.keys()

    def _by_vpa(self, controllers: Iterable[WorkloadId]) -> dict[Key, list[WorkloadId]]:
        found: dict[Key, list[WorkloadId]] = {}
        for controller in controllers:
            for owner in self.index.owners(controller):
                for vpa in self.index.by_target.get(owner, {}).values():
                    found.setdefault(vpa.key, []).append(controller)
        return found

    def replica_owner(self, controller: WorkloadId) -> WorkloadId:
        """What says how many pods there should be. A Deployment's can be in several ReplicaSets."""
        found = self.workload(controller) if controller.kind == "ReplicaSet" else None
        owner = found.controller if found else None
        is_deployment = owner and owner.kind == "Deployment" and owner.is_built_in and self.workload(owner)
        return owner if owner and is_deployment else controller

    def needs_spare_pod(self, pod: Pod) -> bool:
        owner = self.workload(self.replica_owner(pod.controller)) if pod.controller else None
        return bool(owner and owner.needs_spare_pod)

    def is_stateful(self, pod: Pod) -> bool:
        """A StatefulSet's pod, an operator's, or one with a persistent volume. A Rollout is no operator."""
        return pod.spec.has_persistent_volume or any(
            owner.kind == "StatefulSet" or (owner.is_custom and owner.full_kind not in DEFAULT_KINDS)
            for owner in self.index.owners(pod.controller)
        )

    def is_replaced_without_waiting(self, pod: Pod) -> bool:
        """Whether the new pod reaches the kubelet while the old one runs, with no scheduler to hold it."""
        if pod.controller is None or pod.controller.kind in ("StatefulSet", "DaemonSet"):
            return False
        controller = self.workload(pod.controller)
        return bool(controller and controller.fixed_node)

    def pods_of(self, controller: WorkloadId) -> Collection[Pod]:
        return self._by_controller.get(controller, {}).values()

    def lacks_pods(self, controller: WorkloadId) -> bool:
        workload = self.workload(controller)
        live = sum(not pod.is_deleted for pod in self.pods_of(controller))
        return workload is not None and live < (workload.replicas or 0)

    def pdbs_of(self, pod: Pod) -> Iterator[Pdb]:
        return (each for each in self._pdbs_in.get(pod.namespace, {}).values() if each.covers(pod.labels))

    def pods_under(self, pdb: Pdb) -> Iterator[Pod]:
        for controller, pods in self._by_controller.items():
            if controller.namespace == pdb.key[0]:
                yield from (pod for pod in pods.values() if pdb.covers(pod.labels))

    def governed_pods(self, vpa: Vpa, controller: WorkloadId) -> list[Pod]:
        """The live pods that have a node. `vpa` may be an earlier version than the cached one."""
        pods = [pod for pod in self.pods_of(controller) if pod.node_name and not pod.is_deleted]
        owners = self.index.owners(controller)

        def governs(labels: Mapping[str, str]) -> bool:
            vpas = self.index.vpas_of(owners, labels)
            return bool(vpas) and vpas[0].key == vpa.key

        if all(owner.is_built_in for owner in owners):  # Only a custom owner selects by label.
            return pods if governs({}) else []
        label_sets = {id(pod.labels): pod.labels for pod in pods}  # Siblings share theirs.
        governed = {identity for identity, labels in label_sets.items() if governs(labels)}
        return [pod for pod in pods if id(pod.labels) in governed]

    def lacks_node(self, pod: Pod) -> bool:
        """Its node has gone, or is newer than our cache."""
        return self.nodes.is_available and self.node(pod.known_node) is None

    def placement(self, pod: Pod) -> Placement:
        controller = self.workload(pod.controller) if pod.controller and not pod.pinned_node else None
        return Placement(
            self.node(pod.known_node), bool(pod.pinned_node or (controller and controller.fixed_node))
        )

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old and old.node_name:
            del self.pods_on[old.node_name][old.uid]
            if not self.pods_on[old.node_name]:
                del self.pods_on[old.node_name]
        if new and new.node_name and not new.is_finished:
            self.pods_on.setdefault(new.node_name, {})[new.uid] = new
