"""Nodes come and go: by a node autoscaler, by hand or by failing."""

import itertools
from contextlib import suppress

from simulation.clock import MINUTE, now, stamp
from simulation.model.cluster import Cluster
from simulation.model.kubelet import Kubelet
from simulation.model.pod_api import PodApi
from simulation.model.scheduler import Scheduler, fits
from simulation.model.state import Node, Pod, Size
from vpa_common.kube.client import ApiError
from vpa_lab import objects

BOOT_SECONDS = 4 * MINUTE
_UNREACHABLE_SECONDS = 5 * MINUTE  # The default toleration.
_CALM_SECONDS = 10 * MINUTE  # Between any change of the nodes and the next drain.
_LONGEST_DRAIN_SECONDS = 30 * MINUTE


class Nodes:
    def __init__(self, cluster: Cluster, pods: PodApi, kubelet: Kubelet) -> None:
        self._cluster, self._pods, self._kubelet = cluster, pods, kubelet
        self._numbers = itertools.count(1)

    def add(self, cpu: int, memory: int, *more_labels: tuple[str, str]) -> Node:
        name = f"node-{next(self._numbers)}"
        labels = {"node.kubernetes.io/instance-type": f"c{cpu // 1000}-m{memory >> 30}", **dict(more_labels)}
        self._cluster.store.create(objects.node(name, f"{cpu}m", str(memory), labels) | {"spec": {}})
        self._cluster.tell(None, f"{name} joins with {cpu}m and {memory >> 20}Mi")
        return self._cluster.nodes[name]

    def remove(self, node: Node) -> None:
        if node.name in self._cluster.nodes:
            for pod in list(node.pods):
                self._pods.delete(pod, "deleted with its node")
            self._cluster.store.delete("nodes", ("", node.name))
            self._cluster.tell(None, f"{node.name} is removed")

    def cordon(self, node: Node, is_cordoned: bool) -> None:
        node.is_cordoned = is_cordoned
        self._publish(node)

    def lose(self, node: Node) -> None:
        self._go_down(node)
        self._cluster.later(_UNREACHABLE_SECONDS, self.remove, node)

    def reboot(self, node: Node) -> None:
        def come_back() -> None:
            node.is_up = True
            self._publish(node)
            self._kubelet.boot(node)

        self._go_down(node)
        self._cluster.later(2 * MINUTE, come_back)

    def _go_down(self, node: Node) -> None:
        node.is_up = False
        self._publish(node)
        self._kubelet.lose_contact(node)

    def _publish(self, node: Node) -> None:
        causes = {"unschedulable": node.is_cordoned, "unreachable": not node.is_up}
        taints = [
            {"key": f"node.kubernetes.io/{key}", "effect": "NoSchedule"} for key in causes if causes[key]
        ]
        ready = {
            "type": "Ready",
            "status": "True" if node.is_up else "Unknown",
            "lastTransitionTime": stamp(now()),
        }
        patch = {
            "spec": {"unschedulable": node.is_cordoned, "taints": taints},
            "status": {"conditions": [ready]},
        }
        if node.name in self._cluster.nodes:
            self._cluster.store.patch("nodes", ("", node.name), patch)


class Autoscaler:
    """Adds nodes of one size for Pending pods, and drains one node at a time whose pods fit elsewhere."""

    labels: tuple[tuple[str, str], ...] = ()  # Of the nodes that it adds.

    def __init__(
        self, cluster: Cluster, nodes: Nodes, pods: PodApi, scheduler: Scheduler, size: Size
    ) -> None:
        self.no_drain_before = 0.0
        self._cluster, self._nodes, self._pods, self._scheduler = cluster, nodes, pods, scheduler
        self._size = size
        self._booting = 0
        self._draining: tuple[Node, float] | None = None

    def step(self) -> None:
        """Call it once a minute."""
        pending = [pod for pod in self._scheduler.pending() if not pod.pinned_to]
        if pending:
            self._scale_up(pending)
        if self._draining:
            self._drain(*self._draining)
        elif now() >= self.no_drain_before and not self._booting:
            self._put_off_drains()
            if node := self._removable():
                self._cluster.tell(None, f"the autoscaler drains {node.name}")
                self._nodes.cordon(node, True)
                self._draining = node, now()

    def _put_off_drains(self) -> None:
        self.no_drain_before = max(self.no_drain_before, now() + _CALM_SECONDS)

    def _daemons(self) -> list[Size]:
        """Like the real ones, it takes each DaemonSet's newest pod as its cost on a new node."""
        return [w.pods[-1].size for w in self._cluster.workloads.values() if w.kind == "DaemonSet" and w.pods]

    def _free(self, node: Node) -> tuple[int, int]:
        return node.free()

    def _replacement(self, pod: Pod) -> Size:
        return pod.size

    def _scale_up(self, pending: list[Pod]) -> None:
        daemons = self._daemons()
        room = (
            self._size.cpu - sum(each.cpu for each in daemons),
            self._size.memory - sum(each.memory for each in daemons),
        )
        rooms = [room] * self._booting
        for pod in pending:
            if not _place(pod.size, rooms) and fits(pod.size, room):
                rooms.append((room[0] - pod.size.cpu, room[1] - pod.size.memory))
                self._booting += 1
                self._cluster.later(BOOT_SECONDS, self._join)

    def _join(self) -> None:
        self._booting -= 1
        self._put_off_drains()
        self._nodes.add(self._size.cpu, self._size.memory, *self.labels)

    def _removable(self) -> Node | None:
        nodes = [node for node in self._cluster.nodes.values() if node.is_up]
        free = {node.name: self._free(node) for node in nodes}
        for node in sorted(
            nodes, key=lambda each: -free[each.name][0] / each.cpu - free[each.name][1] / each.memory
        ):
            pods = sorted(
                _movable(node), key=lambda pod: -pod.size.cpu / node.cpu - pod.size.memory / node.memory
            )
            rooms = [room for name, room in free.items() if name != node.name]
            is_pinned = not node.is_autoscaled or any(pod.workload.kind == "CronJob" for pod in pods)
            if rooms and not is_pinned and all(_place(self._replacement(pod), rooms) for pod in pods):
                return node
        return None

    def _drain(self, node: Node, since: float) -> None:
        """One pod of each workload at a time, the largest first. It gives up if a pod finds no room."""
        pods = sorted(
            _movable(node), key=lambda pod: -pod.size.cpu / node.cpu - pod.size.memory / node.memory
        )
        if not pods:
            self._nodes.remove(node)
        elif self._booting or now() - since > _LONGEST_DRAIN_SECONDS:
            self._nodes.cordon(node, False)
        else:
            for pod in pods:
                if not pod.is_ready or pod.workload.ready >= pod.workload.wanted:
                    with suppress(ApiError):
                        self._pods.evict(pod, "the autoscaler")
            return
        self._draining = None
        self._put_off_drains()


def _movable(node: Node) -> list[Pod]:
    return [pod for pod in node.pods if not pod.pinned_to]


def _place(size: Size, rooms: list[tuple[int, int]]) -> bool:
    """Takes a pod's size from the room that the scheduler would choose, if any has enough."""
    places = [place for place, room in enumerate(rooms) if fits(size, room)]
    if places:
        place = max(
            places,
            key=lambda each: min(rooms[each][0] / max(size.cpu, 1), rooms[each][1] / max(size.memory, 1)),
        )
        rooms[place] = rooms[place][0] - size.cpu, rooms[place][1] - size.memory
    return bool(places)
