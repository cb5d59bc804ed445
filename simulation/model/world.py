"""The whole model, put together and running."""

import asyncio
from collections.abc import Awaitable, Callable

from simulation.clock import HOUR, MINUTE, now, stamp
from simulation.model.cluster import Cluster
from simulation.model.controllers import Controllers
from simulation.model.hpa import Hpas
from simulation.model.kubelet import Kubelet
from simulation.model.nodes import Autoscaler, Nodes
from simulation.model.pod_api import PodApi
from simulation.model.scheduler import Scheduler
from simulation.model.server import Server
from simulation.model.state import Size

_REACTION_SECONDS = 0.5


class World:
    """Make it inside a VirtualLoop. With `node_size`, it has a node autoscaler."""

    def __init__(self, node_size: Size | None = None, autoscaler: type[Autoscaler] = Autoscaler) -> None:
        self.cluster = cluster = Cluster()
        self.store = cluster.store
        self.kubelet = Kubelet(cluster)
        self.pods = PodApi(cluster, self.kubelet)
        self.server = Server(cluster, self.pods)
        self.scheduler = Scheduler(cluster, self.pods, self.kubelet)
        self.nodes = Nodes(cluster, self.pods, self.kubelet)
        self.autoscaler = node_size and autoscaler(cluster, self.nodes, self.pods, self.scheduler, node_size)
        self.each_minute: list[Callable[[], Awaitable[None]]] = []
        self._controllers = Controllers(cluster, self.pods)
        self._hpas = Hpas(cluster)

    async def run(self, seconds: float) -> None:
        """Plays that much more time."""
        async with asyncio.TaskGroup() as tasks:
            controlling = tasks.create_task(self._control())
            for _ in range(int(seconds // MINUTE)):
                await asyncio.sleep(MINUTE - now() % MINUTE)
                self._step()
                for observe in self.each_minute:
                    await observe()
            controlling.cancel()

    def _step(self) -> None:
        self.kubelet.measure()
        self.server.measured_at = now()
        if not self.server.is_down:
            if not self.server.are_metrics_down:
                self._hpas.scale()
            self._controllers.start_jobs()
            if self.autoscaler:
                self.autoscaler.step()
        if now() % HOUR < MINUTE:
            self._expire_events()

    async def _control(self) -> None:
        cluster = self.cluster
        while True:
            await cluster.has_work.wait()
            await asyncio.sleep(10 if self.server.is_down else _REACTION_SECONDS)
            if self.server.is_down:
                continue
            cluster.has_work.clear()
            for key in list(cluster.unsynced):
                await self._controllers.sync(cluster.unsynced.pop(key))
            self.scheduler.schedule()

    def _expire_events(self) -> None:
        oldest = stamp(now() - HOUR)
        for key, event in list(self.store.objects["events"].items()):
            if event["lastTimestamp"] < oldest:
                self.store.delete("events", key)
