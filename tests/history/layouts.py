"""The series that each common monitoring set-up would have stored for some pods.

pod = Pod("shop", "web-5d8f7c6b9-x2x4z", now - 7 * HOUR, now - HOUR, owners=deployment("web"))
with Prometheus(series_for("community", [pod])) as server: ...
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import accumulate, pairwise

from vpa_lab.prometheus import TimeSeries

HOUR = 3600
MI = 2**20
CPU = "container_cpu_usage_seconds_total"
MEMORY = "container_memory_working_set_bytes"

# "legacy" is the community chart with the label names from before Kubernetes 1.16.
LAYOUTS = ("kube-prometheus-stack", "community", "victoria-metrics", "google", "legacy")
LAYOUTS_THAT_COPY_NODE_LABELS = ("community", "victoria-metrics", "legacy")


@dataclass(frozen=True)
class Usage:
    """Each is a number, or a function of Unix time."""

    cores: float | Callable[[float], float] = 1.0
    memory: float | Callable[[float], float] = 2000 * MI


@dataclass(frozen=True)
class Pod:
    namespace: str
    name: str
    start: float
    end: float
    owners: tuple = ()  # (kind, name) pairs, from the direct controller upward
    node: str = "node-a"
    node_labels: dict = field(default_factory=dict)  # the hostname label defaults to the node's name
    labels: dict = field(default_factory=dict)
    containers: dict = field(default_factory=lambda: {"app": Usage()})


def deployment(name, template_hash="5d8f7c6b9"):
    """The owners of a Deployment's pod."""
    return ("ReplicaSet", f"{name}-{template_hash}"), ("Deployment", name)


def series_for(
    layout, pods, *, duplicates=True, state_metrics=True, allow_labels=False, interval=60, extra=None
):
    """Usage, always with pause, pod-total and node rows; and what kube-state-metrics says of the pods.

    `duplicates` adds a second scrape and a restart that overlaps. `allow_labels` has kube-state-metrics
    export pod and node labels, which it doesn't by default. `extra` labels go on every series.
    """
    assert layout in LAYOUTS, layout
    samples = {}  # Pods share some series, such as their ReplicaSet's.
    for pod in pods:
        times = [pod.start + offset for offset in range(0, int(pod.end - pod.start) + 1, interval)]
        rows = list(_cadvisor(layout, pod, times, duplicates))
        if state_metrics:
            rows += _state_metrics(layout, pod, times, allow_labels)
        for metric, labels, points in rows:
            samples.setdefault((metric, frozenset((labels | (extra or {})).items())), {}).update(points)
    return [
        TimeSeries(metric, dict(labels), sorted(points.items()))
        for (metric, labels), points in samples.items()
    ]


def _cadvisor(layout, pod, times, duplicates):
    total = Usage(
        lambda at: sum(_value(each.cores, at) for each in pod.containers.values()),
        lambda at: sum(_value(each.memory, at) for each in pod.containers.values()) + MI,
    )
    pause = Usage(0.001, MI)
    cgroup = f"/kubepods/pod{_digest(pod)[:32]}"
    in_pod = {"namespace": pod.namespace, "pod": pod.name}

    def running(image, *identity):
        runtime_id = _digest(pod, *identity)
        return in_pod | {"id": f"{cgroup}/{runtime_id}", "name": runtime_id, "image": image}

    rows = [
        ({"id": "/"}, Usage(7, 30_000 * MI), times),
        (running("pause:3.10", "containerd"), pause, times),
        (running("pause:3.10", "cri-o") | {"container": "POD"}, pause, times),
        (in_pod | {"id": cgroup}, total, times),
    ]
    middle = len(times) // 2
    runs = [times[: middle + 3], times[middle:]] if duplicates else [times]
    for name, usage in pod.containers.items():
        for restarts, run in enumerate(runs):
            # Without `id` and `name` a restart is only a counter reset, and can't overlap.
            kept = run[3:] if restarts and layout == "victoria-metrics" else run
            rows.append((running(f"{name}:1", name, restarts) | {"container": name}, usage, kept))

    for target in _kubelet_targets(layout, pod)[: 2 if duplicates else 1]:
        for labels, usage, run in filter(lambda row: row[2], rows):
            stored = _as_stored(layout, labels) | target
            spent = accumulate(((b - a) * _value(usage.cores, b) for a, b in pairwise(run)), initial=0)
            yield CPU, stored | {"cpu": "total"}, list(zip(run, spent, strict=True))
            yield MEMORY, stored, [(at, _value(usage.memory, at)) for at in run]


def _as_stored(layout, labels):
    if layout == "victoria-metrics":
        return {name: value for name, value in labels.items() if name not in ("id", "name")}
    if layout == "legacy":
        renamed = {"pod": "pod_name", "container": "container_name"}
        return {renamed.get(name, name): value for name, value in labels.items()}
    return labels


def _kubelet_targets(layout, pod):
    """The labels of a kubelet's scrape, and of a second scrape of the same kubelet."""
    kubelet = {"job": "kubelet", "metrics_path": "/metrics/cadvisor"}
    if layout == "kube-prometheus-stack":
        target = kubelet | {"node": pod.node, "instance": f"{_address(pod.node)}:10250"}
        return [target | {"service": service} for service in ("stack-kubelet", "old-release-kubelet")]
    if layout == "google":
        target = _GOOGLE | {"job": "kubelet", "node": pod.node, "instance": f"{pod.node}:cadvisor"}
    else:
        job = kubelet if layout == "victoria-metrics" else {"job": "kubernetes-nodes-cadvisor"}
        target = job | {"instance": pod.node} | _mangled("", _node_labels(pod))
    return [target, target | {"prometheus_replica": "b"}]


_GOOGLE = {"project_id": "shop", "location": "europe-west1", "cluster": "main"}


def _state_metrics(layout, pod, times, allow_labels):
    in_pod = {"namespace": pod.namespace, "pod": pod.name, "uid": _digest(pod)[:32]}
    rows = [("kube_pod_info", in_pod | {"node": pod.node, "host_ip": _address(pod.node)})]
    owned = "kube_pod_owner", in_pod
    for kind, name in pod.owners or [("<none>", "<none>")]:
        controls = "<none>" if kind == "<none>" else "true"
        rows.append(
            (owned[0], owned[1] | {"owner_kind": kind, "owner_name": name, "owner_is_controller": controls})
        )
        name_label = {"ReplicaSet": "replicaset", "Job": "job_name"}.get(kind)
        if not name_label:
            break
        owned = f"kube_{kind.lower()}_owner", {"namespace": pod.namespace, name_label: name}
    if allow_labels:
        rows.append(("kube_pod_labels", in_pod | _mangled("label_", pod.labels)))
        rows.append(("kube_node_labels", {"node": pod.node} | _mangled("label_", _node_labels(pod))))
    for metric, labels in rows:
        yield metric, _scraped_from_exporter(layout, labels), [(at, 1) for at in times]


def _scraped_from_exporter(layout, labels):
    """The exporter's own labels fill gaps, or push the real ones aside where they are not honoured."""
    exporter = {"job": "kube-state-metrics", "instance": "10.244.0.9:8080", "namespace": "monitoring"}
    if layout in ("community", "legacy"):
        return exporter | {"job": "kubernetes-service-endpoints", "node": "exporters-node"} | labels
    exporter |= {"container": "kube-state-metrics", "pod": "kube-state-metrics-0"}
    if layout != "google":
        return exporter | labels
    aside = {f"exported_{name}" if name in exporter else name: value for name, value in labels.items()}
    return exporter | _GOOGLE | aside


def _node_labels(pod):
    return {"kubernetes.io/hostname": pod.node} | pod.node_labels


def _mangled(prefix, labels):
    return {prefix + re.sub(r"\W", "_", key): value for key, value in labels.items()}


def _address(node):
    return "10.{}.{}.{}".format(*sha256(node.encode()).digest())


def _digest(pod, *more):
    return sha256(repr((pod.namespace, pod.name, pod.start, more)).encode()).hexdigest()


def _value(amount, at):
    return amount(at) if callable(amount) else amount
