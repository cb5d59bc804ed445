"""The state that all parts of the model share, and the story of what happened to it."""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from simulation.clock import now, stamp
from simulation.model.programs import Program
from simulation.model.state import Node, Pod, Workload, amount
from simulation.model.store import Change, Key, Object, Store, key_of, plural_of

KINDS = ("Deployment", "StatefulSet", "DaemonSet", "CronJob")


class Line(NamedTuple):
    at: float
    workload: str  # Empty for the whole cluster.
    text: str


class Cluster:
    def __init__(self) -> None:
        self.store = Store()
        self.programs: dict[str, Program] = {}  # By the workload's name.
        self.nodes: dict[str, Node] = {}
        self.workloads: dict[Key, Workload] = {}
        self.pods: dict[Key, Pod] = {}
        self.story: list[Line] = []
        self.counts: Counter[str] = Counter()
        # A kubelet bug: a resize of a container that is down leaves the pod's cgroup as it was.
        self.has_stale_cgroups = False
        self.unsynced: dict[Key, Workload] = {}  # Those that the controllers must look at.
        self.has_work = asyncio.Event()
        self.later: Callable[..., Any] = asyncio.get_running_loop().call_later
        for kind in KINDS:
            self.store.listeners[plural_of(kind)].append(self._on_workload)
        self.store.listeners["nodes"].append(self._on_node)
        for plural in ("poddisruptionbudgets", "resourcequotas"):
            self.store.listeners[plural].append(self._on_rule)

    def tell(self, workload: Workload | None, text: str) -> None:
        self.story.append(Line(now(), workload.name if workload else "", text))

    def sync(self, workload: Workload) -> None:
        self.unsynced[workload.key] = workload
        self.has_work.set()

    def publish(self, pod: Pod) -> None:
        self.store.set_status("pods", pod.key, pod.status())
        self.sync(pod.workload)

    def release(self, pod: Pod) -> None:
        """The pod has finished or gone, so it takes no more room."""
        for pods in (pod.workload.pods, pod.node.pods if pod.node else []):
            if pod in pods:
                pods.remove(pod)
        self.sync(pod.workload)

    def record_event(self, kind: str, key: Key, reason: str, message: str) -> None:
        self.store.create(
            {
                "apiVersion": "v1",
                "kind": "Event",
                "metadata": {"namespace": key[0] or "default", "name": f"{key[1]}.{self.store.version}"},
                "involvedObject": {"kind": kind, "namespace": key[0], "name": key[1]},
                "type": "Warning",
                "reason": reason,
                "message": message,
                "firstTimestamp": stamp(now()),
                "lastTimestamp": stamp(now()),
            }
        )

    def _on_workload(self, change: Change) -> None:
        if not (new := change.new) or (change.old and change.old["spec"] == new["spec"]):
            return
        key = key_of(new)
        if key not in self.workloads:
            self.workloads[key] = Workload(key, new["kind"], new["spec"], self.programs[key[1]])
        self.workloads[key].spec = new["spec"]
        self.sync(self.workloads[key])

    def _on_node(self, change: Change) -> None:
        obj: Object = change.new or change.old or {}
        name, room = obj["metadata"]["name"], obj["status"]["allocatable"]
        if change.old is None:
            self.nodes[name] = Node(name, amount(room, "cpu"), amount(room, "memory"))
        elif change.new is None:
            del self.nodes[name]
        for workload in self.workloads.values():
            if workload.kind == "DaemonSet":
                self.sync(workload)
        self.has_work.set()

    def _on_rule(self, change: Change) -> None:
        if (new := change.new) and (change.old is None or change.old["spec"] != new["spec"]):
            for workload in self.workloads.values():
                if workload.key[0] == key_of(new)[0]:
                    self.sync(workload)
