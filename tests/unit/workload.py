"""One workload on plain values, whose pods follow the updater's decisions as they would on a cluster."""

import itertools
import json

from tests.unit import builders
from tests.unit.planning import Planning
from vpa_common.api import annotations
from vpa_common.api.codec import format_time
from vpa_common.api.gates import Gates
from vpa_common.api.pod_decoding import decode_pod
from vpa_common.sizing.groups import scopes_of
from vpa_updater.decisions import Action
from vpa_updater.planning.conditions import conditions
from vpa_updater.state.context import VpaContext

HOUR = 3600
DAY = 24 * HOUR
MODES = ("InPlaceOrRecreate", "Recreate")
LARGE, SMALL = {"cpu": "1", "memory": "1Gi"}, {"cpu": "100m", "memory": "256Mi"}
SCALED_LIMITS = {"controlledValues": "RequestsAndLimits"}
NEVER_OPEN = {"windows": [{"schedule": "0 0 29 2 *", "duration": "1h"}]}


class Workload(Planning):
    """Its pods have one container, and begin as the template has them, a day old."""

    def __init__(self, requests, limits=None, *, replicas=2, container=None, **settings):
        super().__init__(gates=Gates(in_place=True), **settings)
        self.template = builders.container(requests=requests, limits=limits, image="v1", **container or {})
        self.pods = {}
        self.whys = {}
        self._numbers = itertools.count()
        for name in "ab":
            metadata = {"name": name, "labels": {"kubernetes.io/hostname": name}}
            node = {"metadata": metadata, "status": {"allocatable": {"cpu": "64", "memory": "64Gi"}}}
            self.view.nodes._store(json.dumps(node).encode())
        self.put_workload("ReplicaSet", replicas=replicas)
        for _ in range(replicas):
            self._start(self._from_template(), self.now - DAY)

    def recommend(self, target, mode="InPlaceOrRecreate", peak=None, policy=None, used=None, **details):
        """`used` is what usage calls for, if the target is the default floor."""
        entry = builders.entry(target) | ({"peakMemory": peak} if peak else {}) | {"usageTarget": used or {}}
        update_policy = {"updateMode": mode, **details.pop("updatePolicy", {})}
        policies = [{"containerName": "main", **policy}] if policy else []
        self.put_vpa(entry, policies=policies, updatePolicy=update_policy, **details)

    def run(self, passes=4, after=0):
        """Passes come a minute apart. Returns the actions, and keeps the last pass's reasons in `whys`."""
        self.now += after
        actions = []
        for _ in range(passes):
            self.now += 60
            decisions = self.one_pass()
            self.whys = {why.reason.name: why.message for each in decisions for why in each.whys}
            context = self.context()
            self.driver.observe(context)
            self.whys |= {why.reason.name: why.message for why in conditions(context)}
            self.phase = context.findings.phase
            for decision in decisions:
                if decision.acts:
                    self._carry_out(decision)
                    actions.append(decision.action)
        return actions

    def context(self):
        ((key, controllers),) = self.view.controllers_by_vpa().items()
        return VpaContext(self.state, self.view.vpas.objects[key], controllers)

    def sizes(self, side="requests", resource="memory"):
        return [_resources(pod).get(side, {}).get(resource) for pod in self.pods.values()]

    def admitted(self):
        """A new pod as the webhook would size it."""
        document, context = self._from_template(), self.context()
        pod = decode_pod(json.dumps(document).encode())
        scopes = scopes_of(context.vpa.spec.scope_keys, pod, None)
        advice = context.finder.for_new_pod(pod, scopes)
        _give(document, context.sizer.new_pod(pod, advice, None, ()).settled, pod.spec.containers)
        document["metadata"]["annotations"][annotations.OBSERVED_CONTAINERS] = "main"
        return document

    def new_size(self, side="requests", resource="memory"):
        return _resources(self.admitted()).get(side, {}).get(resource)

    def replace(self, name):
        new = self.admitted()
        self.view.pods._announce(self.view.pods.objects.pop(("default", name)), None)
        del self.pods[name]
        self._start(new, self.now)

    def scale_up(self, on):
        self._start(self.admitted(), self.now, on)

    def lose_record(self):
        """As when the updater meets these pods for the first time."""
        self.state.records._copies.clear()

    def roll_out(self, **changes):
        self.template |= changes
        self.now += 1
        for name in list(self.pods):
            self.replace(name)

    def crash(self, reason="Error", index=0, seconds_ago=0, code=1):
        self.now += 2
        pod = list(self.pods.values())[index]
        (report,) = pod["status"]["containerStatuses"]
        ended = self.now - seconds_ago
        began = ended - (HOUR if reason == "OOMKilled" else 1)
        run = {
            "reason": reason,
            "exitCode": code,
            "startedAt": format_time(began),
            "finishedAt": format_time(ended),
        }
        report.update(restartCount=report["restartCount"] + 1, lastState={"terminated": run})
        self._store(pod)

    def crash_loop(self, reason="Error", index=0):
        self.set_ready(False, index)
        self.crash(reason, index)
        self.crash(reason, index)

    def set_ready(self, is_ready, index=0):
        pod = list(self.pods.values())[index]
        pod["status"]["conditions"] = [_ready(is_ready, self.now)]
        self._store(pod)

    def report_applied(self, requests, *conditions):
        """What the kubelet says that the pods have, whatever their specs ask for. None follows the specs."""
        for pod in self.pods.values():
            pod["status"]["containerStatuses"][0]["resources"] = requests and builders.resources(requests)
            since = {"status": "True", "lastTransitionTime": format_time(self.now)}
            pod["status"]["conditions"][1:] = [each | since for each in conditions]
            self._store(pod)

    def _from_template(self):
        return builders.pod_json(json.loads(json.dumps(self.template)), name=f"web-{next(self._numbers)}")

    def _start(self, pod, at, node="a"):
        pod["spec"]["nodeName"] = node
        report = {"name": "main", "restartCount": 0}
        pod["status"] = {"phase": "Running", "startTime": format_time(at), "containerStatuses": [report]}
        pod["status"]["conditions"] = [_ready(True, at)]
        self._store(pod)

    def _carry_out(self, decision):
        pod = decision.pod
        if decision.action is Action.EVICT:
            self.replace(pod.name)
            return
        document = self.pods[pod.name]
        _give(document, decision.containers, annotations.original_containers(pod.current, pod.annotations))
        metadata = document["metadata"]
        metadata["annotations"].pop(annotations.HEALTH_AT_RESIZE, None)
        if decision.health:
            metadata["annotations"][annotations.HEALTH_AT_RESIZE] = decision.health
        resize = {
            "manager": "vpa-updater (scoped-vpa)",
            "subresource": "resize",
            "time": format_time(self.now),
        }
        metadata["managedFields"] = [resize]
        self._store(document)

    def _store(self, pod):
        pod["metadata"]["resourceVersion"] = str(next(self._numbers))
        self.pods[pod["metadata"]["name"]] = pod
        self.view.pods._store(json.dumps(pod).encode())


def _ready(is_ready, at):
    return {"type": "Ready", "status": str(is_ready), "lastTransitionTime": format_time(at)}


def _resources(pod):
    return pod["spec"]["containers"][0]["resources"]


def _give(pod, containers, template):
    pod["spec"]["containers"][0]["resources"] = annotations.describe_resources(containers[0].resources)
    notes = pod["metadata"].setdefault("annotations", {})
    notes[annotations.ORIGINAL_RESOURCES] = annotations.record_originals(template)
