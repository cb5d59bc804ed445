"""Judges each eviction and resize from its own watch of the API server, not from the updater's word."""

import base64
import json
import ssl
import time
from collections import Counter, deque
from pathlib import Path
from typing import NamedTuple

from benchmarks.soak_fleet import APPS, NAMESPACE
from vpa_lab.background import Background
from vpa_lab.client import Object
from vpa_lab.mirror import Mirror
from vpa_lab.pod_status import find_condition

TOLERANCE = 0.5
# The updater can't know of a pod that a rollout or a lost node took while its request was on the way.
_RACE_SECONDS = 1
_TRAIL_SECONDS = 8


class _Loss(NamedTuple):
    at: float
    owner: str
    app: str


class _Change(NamedTuple):
    at: float
    owner: str
    what: str


def _is_evicted(pod: Object) -> bool:
    """Nothing but the updater calls the eviction API here."""
    condition = find_condition(pod["status"], "DisruptionTarget")
    return bool(condition and condition.get("reason") == "EvictionByEvictionAPI")


def _is_serving(pod: Object | None) -> bool:
    if pod is None or "deletionTimestamp" in pod["metadata"] or _is_evicted(pod):
        return False
    return (find_condition(pod["status"], "Ready") or {}).get("status") == "True"


def _state(pod: Object | None) -> str:
    if pod is None:
        return "absent"
    marks = (
        ["Ready"] if (find_condition(pod["status"], "Ready") or {}).get("status") == "True" else ["unready"]
    )
    marks += ["evicted"] * _is_evicted(pod) + ["deleted"] * ("deletionTimestamp" in pod["metadata"])
    return ", ".join(marks)


def _owner(pod: Object) -> str:
    return str(pod["metadata"]["ownerReferences"][0]["uid"])


def _app(pod: Object) -> str:
    return str(pod["metadata"]["labels"]["app"])


def _wanted(workload: Object) -> int:
    return int(workload["spec"].get("replicas", workload["status"].get("desiredNumberScheduled", 0)))


def _least_ready(wanted: int) -> int:
    return wanted - max(int(wanted * TOLERANCE), 1)


def _connect(kubeconfig: Path) -> Background:
    config = json.loads(kubeconfig.read_text())
    cluster = config["clusters"][0]["cluster"]
    tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    return Background(cluster["server"], config["users"][0]["user"]["token"], tls)


class Audit:
    """Read the results after `close`."""

    def __init__(self, kubeconfig: Path) -> None:
        self.counts: Counter[str] = Counter()
        self.breaches: list[str] = []
        self.longest_pending = 0.0
        self._pending_since: dict[str, float] = {}
        self._losses: deque[_Loss] = deque(maxlen=1000)
        self._trail: deque[_Change] = deque(maxlen=1000)
        # By UID: when it last changed, and how many pods it wanted before and since.
        self._wants: dict[str, tuple[float, int, int]] = {}
        self._background = _connect(kubeconfig)
        for plural in ("replicasets", "daemonsets", "statefulsets"):
            mirror = Mirror(self._background, f"/apis/apps/v1/namespaces/{NAMESPACE}/{plural}")
            mirror.listeners.append(self._on_workload)
            mirror.start()
        self._pods = Mirror(self._background, f"/api/v1/namespaces/{NAMESPACE}/pods")
        self._pods.listeners.append(self._on_pod)
        self._pods.start()

    def close(self) -> None:
        self._background.close()

    def _on_workload(self, old: Object | None, new: Object | None) -> None:
        if new and (old is None or _wanted(old) != _wanted(new)):
            now, uid = time.monotonic(), new["metadata"]["uid"]
            self._wants[uid] = now, _wanted(old or new), _wanted(new)
            self._trail.append(_Change(now, uid, f"{_wanted(new)} pods are wanted"))

    def _on_pod(self, old: Object | None, new: Object | None) -> None:
        now, pod = time.monotonic(), new or old or {}
        if new and new["status"]["phase"] == "Pending":
            self._pending_since.setdefault(pod["metadata"]["uid"], now)
        else:
            waited = now - self._pending_since.pop(pod["metadata"]["uid"], now)
            self.longest_pending = max(self.longest_pending, waited)
        if _state(old) != _state(new):
            self._trail.append(_Change(now, _owner(pod), f"{pod['metadata']['name']} is {_state(new)}"))
        if old is None:
            return
        if new and _is_evicted(new) and not _is_evicted(old):
            self.counts["evictions"] += 1
            if _is_serving(old):
                self._judge(old, "evicted", now)
        elif new and new["spec"]["containers"] != old["spec"]["containers"]:
            self.counts["resizes" if old["spec"].get("nodeName") else "rescues"] += 1
            if _is_serving(old):
                self._judge(old, "resized", now)
        elif _is_serving(old) and not _is_serving(new):
            self._losses.append(_Loss(now, _owner(old), _app(old)))

    def _judge(self, pod: Object, action: str, now: float) -> None:
        name = pod["metadata"]["name"]
        others = [
            each
            for each in self._pods.objects.values()
            if each["metadata"]["name"] != name and _is_serving(each)
        ]
        raced = [loss for loss in self._losses if now - loss.at < _RACE_SECONDS]
        changed_at, earlier, wanted = self._wants[_owner(pod)]
        if now - changed_at < _RACE_SECONDS:
            wanted = min(earlier, wanted)
        left = sum(_owner(each) == _owner(pod) for each in others)
        excused = sum(loss.owner == _owner(pod) for loss in raced)
        self._check("the tolerance", pod, action, left, excused, _least_ready(wanted))
        app = next(each for each in APPS if each.name == _app(pod))
        left = sum(_app(each) == app.name for each in others)
        excused = sum(loss.app == app.name for loss in raced)
        if app.kind == "Deployment":
            self._check(
                "a whole Deployment's tolerance", pod, action, left, excused, _least_ready(app.replicas)
            )
        # Kubernetes does not charge a resize to a PodDisruptionBudget.
        if action == "evicted" and app.min_available:
            self._check("a disruption budget", pod, action, left, excused, app.min_available)

    def _check(self, limit: str, pod: Object, action: str, left: int, excused: int, needed: int) -> None:
        if left + excused < needed:
            now, name = time.monotonic(), pod["metadata"]["name"]
            lines = [f"{name} was {action} with {left} others Ready, and {limit} needs {needed}"]
            lines += [
                f"  {change.at - now:+.2f} s: {change.what}"
                for change in self._trail
                if change.owner == _owner(pod) and now - change.at < _TRAIL_SECONDS
            ]
            self.breaches.append("\n".join(lines))
        elif left < needed:
            self.counts[f"races with another loss at {limit}"] += 1
        elif left == needed:
            self.counts[f"updates that used the last of {limit}"] += 1
