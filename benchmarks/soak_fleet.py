"""The soak's nodes and workloads, and the things that happen to them."""

import random
import time
from collections import Counter
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from vpa_common.api.vpa import HOSTNAME, INSTANCE_TYPE
from vpa_lab import objects
from vpa_lab.client import Object
from vpa_lab.errors import ApiError, LabError
from vpa_lab.lab import Lab

NAMESPACE = "soak"

# CPU and memory. A small node can't hold every pod at its target.
_NODE_TYPES = {"small": ("1500m", "3Gi"), "medium": ("6", "12Gi"), "large": ("12", "24Gi")}
_FIRST_NODES = ("small", "small", "medium", "medium", "medium", "large", "large", "large")
_SECONDS_TO_READY = 2


class App(NamedTuple):
    name: str
    kind: str
    mode: str
    scope: str | None = None
    replicas: int = 0
    min_available: int = 0  # Of its PodDisruptionBudget; zero if it has none.


APPS = (
    App("shipper", "DaemonSet", "Recreate", HOSTNAME),
    App("exporter", "DaemonSet", "InPlaceOrRecreate", HOSTNAME),
    App("agent", "DaemonSet", "Recreate", INSTANCE_TYPE, min_available=6),
    App("web", "Deployment", "Recreate", replicas=6),
    App("shop", "Deployment", "Recreate", replicas=6, min_available=5),
    App("api", "Deployment", "InPlaceOrRecreate", INSTANCE_TYPE, replicas=6, min_available=4),
    App("worker", "Deployment", "InPlace", replicas=4),
    App("store", "StatefulSet", "Recreate", "apps.kubernetes.io/pod-index", replicas=4, min_available=3),
)


def _is_ready(pod: Object) -> bool:
    """New pods take a moment, or no budget would ever be tested. Creation times are in whole seconds."""
    created = datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
    return time.time() - created.timestamp() > _SECONDS_TO_READY + 1


class Fleet:
    def __init__(self, lab: Lab, chance: random.Random) -> None:
        self.happened: Counter[str] = Counter()
        self._lab, self._chance = lab, chance
        self._nodes: dict[str, str] = {}  # Name to type.
        self._levels = {app.name: 1.0 for app in APPS}
        self._nodes_made = 0
        lab.create_namespace(NAMESPACE)
        for kind in _FIRST_NODES:
            self._add_node(kind)
        lab.metrics.set_usage(NAMESPACE, self._usage)
        for app in APPS:
            self._create(app)

    def probe(self) -> None:
        """Call about once a second."""
        self._lab.kubelets.set_readiness(NAMESPACE, _is_ready)

    def replace_node(self) -> None:
        name = self._chance.choice(sorted(self._nodes))
        self._lab.remove_node(name)
        self._add_node(self._nodes.pop(name))
        self.happened["nodes replaced"] += 1

    def roll_out(self) -> None:
        app = self._chance.choice(APPS)
        self.happened["rollouts"] += 1
        template = {"metadata": {"labels": {"release": str(self.happened["rollouts"])}}}
        self._lab.api.patch(app.kind, app.name, {"spec": {"template": template}}, NAMESPACE)

    def change_usage(self) -> None:
        self._levels[self._chance.choice(APPS).name] = self._chance.choice((0.5, 1, 2, 3))
        self.happened["changes of usage"] += 1

    def run_out_of_memory(self) -> None:
        pod = self._chance.choice(self._lab.api.list("Pod", NAMESPACE, fields={"status.phase": "Running"}))
        with suppress(ApiError, LabError):  # It may just have been evicted.
            self._lab.kubelets.oom_kill(NAMESPACE, pod["metadata"]["name"], "main")
            self.happened["OOM kills"] += 1

    def shortfalls(self) -> list[str]:
        """The pods that are Pending, and the workloads that lack pods."""
        pods = self._lab.api.list("Pod", NAMESPACE)
        found = [
            f"pod {pod['metadata']['name']} is Pending: {pod['status'].get('conditions')}"
            for pod in pods
            if pod["status"]["phase"] == "Pending"
        ]
        counts = Counter(pod["metadata"]["labels"]["app"] for pod in pods)
        for app in APPS:
            if counts[app.name] < (wanted := app.replicas or len(self._nodes)):
                found.append(f"{app.name} has {counts[app.name]} of its {wanted} pods")
        return found

    def _usage(self, pod: Object, _: str) -> tuple[str, str]:
        """Each node has its own steady load, so that groups differ."""
        load = 1 + int(pod["spec"]["nodeName"].removeprefix("node-")) % 3
        size = self._levels[pod["metadata"]["labels"]["app"]] * load
        return f"{round(70 * size)}m", f"{round(110 * size)}Mi"

    def _add_node(self, kind: str) -> None:
        self._nodes_made += 1
        name = f"node-{self._nodes_made}"
        self._lab.add_node(name, *_NODE_TYPES[kind], labels={INSTANCE_TYPE: kind})
        self._nodes[name] = kind

    def _create(self, app: App) -> None:
        api = self._lab.api
        container = objects.container("main", {"cpu": "50m", "memory": "100Mi"}, {"memory": "200Mi"})
        api.create(objects.workload(app.kind, app.name, NAMESPACE, [container], app.replicas))
        api.create(objects.vpa(app.name, NAMESPACE, app.kind, mode=app.mode, scope=app.scope))
        if app.min_available:
            spec = {"minAvailable": app.min_available, "selector": {"matchLabels": {"app": app.name}}}
            metadata = {"name": app.name, "namespace": NAMESPACE}
            api.create({"kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec})
