"""Puts a fleet into the lab's etcd, as a restore from backup would.

Through the API server, 20,000 pods and their statuses would take many minutes.
"""

import base64
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import urllib3

from benchmarks.cost import history, objects
from benchmarks.cost.fleet import Fleet
from benchmarks.cost.programs import require
from vpa_common.api.codec import encode
from vpa_lab.client import Object
from vpa_lab.lab import Lab
from vpa_lab.waiting import wait_for

_PUTS_AT_ONCE = 64
_PREFIXES = {
    "Node": "minions",
    "VerticalPodAutoscaler": "autoscaling.k8s.io/verticalpodautoscalers",
    "VerticalPodAutoscalerCheckpoint": "autoscaling.k8s.io/verticalpodautoscalercheckpoints",
}

Record = tuple[str, bytes]


def load_cluster(lab: Lab, fleet: Fleet) -> None:
    for namespace in {workload.namespace for workload in fleet.workloads}:
        lab.create_namespace(namespace)
    nodes = map(objects.node, range(fleet.nodes))
    controllers = (each for workload in fleet.workloads for each in objects.controllers(workload))
    _put(lab, map(_record, itertools.chain(nodes, controllers)))
    _put(lab, _pod_records(fleet))


def load_vpas(lab: Lab, fleet: Fleet) -> None:
    """With no status, and with the fleet's checkpoints, whatever was there before."""
    _put(
        lab, (_record(each) for workload in fleet.workloads for each in history.checkpoints(fleet, workload))
    )
    _put(lab, (_record(objects.vpa(fleet, workload)) for workload in fleet.workloads))
    last = fleet.workloads[-1]

    def is_cached() -> bool:
        path = f"/apis/autoscaling.k8s.io/v1/namespaces/{last.namespace}/verticalpodautoscalers/{last.name}"
        return "status" not in lab.api.request("GET", f"{path}?resourceVersion=0")

    wait_for(is_cached, "the API server to see the VPAs", 120)


def _pod_records(fleet: Fleet) -> Iterator[Record]:
    for pod in fleet.all_pods():
        started = fleet.began - fleet.random.uniform(120, 36_000)
        yield f"pods/{pod.workload.namespace}/{pod.name}", objects.pod_json(pod, started)


def _record(obj: Object) -> Record:
    prefix = _PREFIXES.get(obj["kind"], f"{obj['kind'].lower()}s")
    path = prefix, obj["metadata"].get("namespace"), obj["metadata"]["name"]
    return "/".join(filter(None, path)), encode(obj)


def _put(lab: Lab, records: Iterable[Record]) -> None:
    arguments = Path(f"/proc/{lab.pids['etcd']}/cmdline").read_text().split("\0")
    url = next(each for each in arguments if each.startswith("--listen-client-urls=")).partition("=")[2]
    puts = (
        {"requestPut": {"key": _base64(f"/registry/{key}".encode()), "value": _base64(value)}}
        for key, value in records
    )
    while batch := list(itertools.islice(puts, _PUTS_AT_ONCE)):
        answer = urllib3.request("POST", f"{url}/v3/kv/txn", body=encode({"success": batch}), timeout=60)
        require(answer.status == 200, f"etcd refused the fleet: {answer.data[:300]!r}")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
