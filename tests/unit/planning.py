"""An updater's view that is filled by hand, for decisions that need no cluster."""

import json

from tests.unit import builders
from vpa_common.api.codec import encode
from vpa_updater.decisions import Action
from vpa_updater.planner import Plan, Planner
from vpa_updater.view import View

READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


class Planning:
    def __init__(self, **settings):
        self.view, self.now = View(client=None), 2_000_000_000
        self.planner = Planner(self.view, **settings)

    def put_node(self, name, cpu="8", labels=None, **spec):
        status = {"allocatable": {"cpu": cpu, "memory": "8Gi"}}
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
        container = builders.container(requests={"cpu": cpu})
        pod = builders.pod_json(container, name=name, status=status, nodeName=node, **details)
        self.view.pods._store(json.dumps(pod).encode())

    def put_vpa(self, *entries, **details):
        self.view.vpas._store(encode(builders.vpa(*entries, **details)))

    def one_pass(self):
        """The decisions, each taken as if it had been carried out."""
        ((key, controllers),) = self.view.controllers_by_vpa().items()
        plan = Plan(
            self.planner, self.view.vpas.objects[key], controllers, self.planner.fresh_room(), self.now
        )
        decisions = []
        for decision in plan.decisions():
            if decision.action is not Action.HOLD:
                plan.take(decision)
            decisions.append(decision)
        return decisions

    def evicted(self):
        return [decision.pod.name for decision in self.one_pass() if decision.action is Action.EVICT]
