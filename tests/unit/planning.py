"""An updater's view that is filled by hand, for decisions that need no cluster."""

import json

from tests.unit import builders
from vpa_common.api.codec import encode
from vpa_updater.decisions import Action
from vpa_updater.driver import Driver
from vpa_updater.state.cluster import ClusterView
from vpa_updater.state.context import Clock, State, VpaContext

READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
IN_DEFAULT = {"name": "team", "namespace": "default"}


class Planning:
    def __init__(self, **settings):
        self.view = ClusterView(client=None)
        self.now = 2_000_000_000
        self.state = State(self.view, Clock(lambda: self.now, lambda: self.now), **settings)
        self.driver = Driver(self.state)

    def put_node(self, name, cpu="8", labels=None, memory="8Gi", **spec):
        status = {"allocatable": {"cpu": cpu, "memory": memory}}
        node = {"metadata": {"name": name, "labels": labels or {}}, "spec": spec, "status": status}
        self.view.nodes._store(json.dumps(node).encode())

    def put_workload(self, kind, name="web", owner=None, **spec):
        owners = (
            [{"apiVersion": "apps/v1", "kind": owner, "name": "web", "controller": True}] if owner else []
        )
        workload = {
            "metadata": {"name": name, "namespace": "default", "ownerReferences": owners},
            "spec": spec,
        }
        self.view.workloads[kind]._store(json.dumps(workload).encode())

    def put_pod(self, name, node, cpu="100m", status=READY, **details):
        self.put_sized(name, {"cpu": cpu}, status=status, node=node, **details)

    def put_sized(self, name, requests, limits=None, status=READY, node="a", container=None, **details):
        container = builders.container(requests=requests, limits=limits, **container or {})
        pod = builders.pod_json(container, name=name, status=status, nodeName=node, **details)
        self.view.pods._store(json.dumps(pod).encode())

    def put_agents(self, requests, *nodes, status=READY):
        """The DaemonSet `web`, with a pod that is named after each node."""
        template = {"spec": {"containers": [builders.container(requests=requests)]}}
        workload = {"metadata": IN_DEFAULT | {"name": "web"}, "spec": {"template": template}}
        self.view.workloads["DaemonSet"]._store(
            encode(workload | {"status": {"desiredNumberScheduled": len(nodes)}})
        )
        for node in nodes:
            pinned = builders.pinned_to(node)
            self.put_sized(node, requests, None, status, node, owner=("DaemonSet", "web"), affinity=pinned)

    def put_quota(self, hard, used):
        status = {"hard": hard, "used": used}
        self.view.quotas._store(encode({"metadata": IN_DEFAULT, "spec": {"hard": hard}, "status": status}))

    def put_limit_range(self, **item):
        spec = {"limits": [{"type": "Container", **item}]}
        self.view.limit_ranges._store(encode({"metadata": IN_DEFAULT, "spec": spec}))

    def put_vpa(self, *entries, **details):
        self.view.vpas._store(encode(builders.vpa(*entries, **details)))

    def one_pass(self):
        """The decisions, each taken as if it had been carried out."""
        self.driver.begin_pass()
        return [
            decision
            for key, controllers in self.view.controllers_by_vpa().items()
            for decision in self.driver.dry_run(
                VpaContext(self.state, self.view.vpas.objects[key], controllers)
            )
        ]

    def decisions(self):
        return {decision.pod.name: decision for decision in self.one_pass()}

    def evicted(self):
        return [decision.pod.name for decision in self.one_pass() if decision.action is Action.EVICT]


def reasons(decision):
    return [why.reason for why in decision.whys]


def resources(decision):
    return decision.containers[0].resources
