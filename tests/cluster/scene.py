"""One test's namespace, with short ways to set it up and to read what the services did in it."""

import time

from vpa_common.api.quantity import Quantity
from vpa_lab import objects
from vpa_lab.errors import ApiError
from vpa_lab.waiting import wait_for

MI = 2**20
HOSTNAME = "kubernetes.io/hostname"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
VPA = "VerticalPodAutoscaler"
ALL_GATES = "--feature-gates=AllAlpha=true"
NO_RATE_LIMIT = "--kube-api-qps=-1"
# Passes come five times a second, and a few samples count as a long history.
FAST_RECOMMENDER = (
    "--recommender-interval=200ms",
    "--confidence-interval-cpu=50ms",
    "--confidence-interval-memory=50ms",
    "--scope-warmup-cpu=0",
    "--scope-warmup-memory=0",
    NO_RATE_LIMIT,
)
FAST_UPDATER = ("--updater-interval=200ms", NO_RATE_LIMIT)
FAST_WEBHOOK = ("--status-lease-update-interval=1s",)
# Under this name no recommender serves a VPA, so a test can write its status by hand.
BY_HAND = [{"name": "by-hand"}]
SCALED_LIMITS = {"containerPolicies": [{"containerName": "*", "controlledValues": "RequestsAndLimits"}]}


def amount(text, resource):
    return Quantity.parse(text).amount(resource)


def amounts(quantities):
    return {resource: amount(text, resource) for resource, text in quantities.items()}


def entry(target, name="main", lower=None, upper=None):
    return {
        "containerName": name,
        "target": target,
        "lowerBound": lower or target,
        "upperBound": upper or target,
    }


def main(requests=None, limits=None, **extra):
    return objects.container("main", requests, limits, **extra)


def requests_of(pod, container="main", side="requests"):
    spec = pod["spec"]
    found = next(
        each for each in spec["containers"] + spec.get("initContainers", []) if each["name"] == container
    )
    return found["resources"].get(side, {})


def is_ready(pod):
    return any(
        each["type"] == "Ready" and each["status"] == "True" for each in pod["status"].get("conditions", ())
    )


def passes_of(service):
    return service.metric(f"vpa_{service.name}_execution_latency_seconds_count", step="total")


def wait_passes(service, count=3):
    """To show that something does not happen, wait for whole passes in which it could have."""
    goal = passes_of(service) + count + 1
    wait_for(lambda: passes_of(service) >= goal, f"{count} passes of the {service.name}")


class Scene:
    def __init__(self, lab, namespace):
        self.lab, self.api, self.namespace = lab, lab.api, namespace

    def add_nodes(self, *names, **details):
        for name in names:
            self.lab.add_node(name, **details)

    def create(self, kind, name, spec, api_version="v1"):
        metadata = {"name": name, "namespace": self.namespace}
        return self.api.create({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})

    def workload(self, kind="Deployment", name="web", *, pods=None, **details):
        """Creates it, and waits for `pods` running pods: by default its replicas."""
        self.api.create(objects.workload(kind, name, self.namespace, **details))
        return self.running(details.get("replicas", 2) if pods is None else pods, name)

    def quota(self, **hard):
        """Underscores in a resource's name stand for dots."""
        spec = {"hard": {name.replace("_", "."): size for name, size in hard.items()}}
        self.create("ResourceQuota", "team", spec)
        wait_for(
            lambda: self.api.get("ResourceQuota", "team", self.namespace)["status"]["used"],
            "the quota to be counted",
        )

    def vpa(self, kind="Deployment", name="web", **details):
        return self.api.create(objects.vpa(name, self.namespace, kind, **details))

    def vpa_at(self, *entries, kind="Deployment", name="web", groups=None, fallbacks=None, **details):
        """A VPA with a status of the test's choosing."""
        self.vpa(kind, name, recommenders=BY_HAND, **details)
        self.set_status(*entries, name=name, groups=groups, fallbacks=fallbacks)

    def set_status(self, *entries, name="web", groups=None, fallbacks=None):
        status = {"recommendation": {"containerRecommendations": list(entries)}}
        status["recommendationGroups"] = [
            {"scopeValue": value, "containerRecommendations": [each]}
            for value, each in (groups or {}).items()
        ]
        status["fallbackGroups"] = [
            {"scope": INSTANCE_TYPE, "scopeValue": value, "containerRecommendations": [each]}
            for value, each in (fallbacks or {}).items()
        ]
        self.api.patch(VPA, name, {"status": status}, self.namespace, "status")

    def edit_vpa(self, name="web", **spec):
        self.api.patch(VPA, name, {"spec": spec}, self.namespace)

    def use(self, usual, **by_node_or_pod):
        """Sets usage as (cpu, memory). Underscores in a node's or pod's name stand for dashes."""
        special = {name.replace("_", "-"): usage for name, usage in by_node_or_pod.items()}
        self.lab.metrics.set_usage(
            self.namespace,
            lambda pod, _: (
                special.get(pod["spec"]["nodeName"]) or special.get(pod["metadata"]["name"], usual)
            ),
        )

    def pods(self, app="web"):
        found = self.api.list("Pod", self.namespace, labels={"app": app})
        return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]

    def uids(self, app="web"):
        return {pod["metadata"]["uid"] for pod in self.pods(app)}

    def running(self, count, app="web", where=lambda pod: True):
        """Waits until there are just `count` pods, all running and all meeting `where`."""

        def ready_pods():
            pods = self.pods(app)
            summary = [
                (
                    pod["spec"].get("nodeName"),
                    pod["status"]["phase"],
                    pod["spec"]["containers"][0]["resources"],
                )
                for pod in pods
            ]
            assert len(pods) == count and all(
                pod["status"]["phase"] == "Running" and where(pod) for pod in pods
            ), summary
            return [pods]

        return wait_for(ready_pods, f"{count} running pods of {app}")[0]

    def sized(self, count, app="web", **requests):
        return self.running(count, app, lambda pod: requests.items() <= requests_of(pod).items())

    def by_node(self, app="web"):
        return {pod["spec"].get("nodeName"): requests_of(pod) for pod in self.pods(app)}

    def delete_pod(self, pod):
        self.api.delete("Pod", pod["metadata"]["name"], self.namespace)

    def status(self, name="web"):
        return self.api.get(VPA, name, self.namespace).get("status", {})

    def published(self, name="web", container="main"):
        entries = self.status(name)["recommendation"]["containerRecommendations"]
        return {each["containerName"]: each for each in entries}[container]

    def target(self, name="web", container="main", field="target"):
        """The recommendation, whatever the plan makes of it."""
        entry = self.published(name, container)
        return amounts((entry | entry.get("beforePlan", {}))[field])

    def groups(self, name="web", field="recommendationGroups"):
        """Each group's first target, from the status and from the slices that it names."""
        status = self.status(name)
        slices = [
            self.api.get("RecommendationSlice", each, self.namespace)
            for each in status.get("recommendationSlices", ())
        ]
        return {
            group["scopeValue"]: amounts(group["containerRecommendations"][0]["target"])
            for part in (status, *slices)
            for group in part.get(field, ())
        }

    def conditions(self, name="web"):
        return {each["type"]: each for each in self.status(name).get("conditions", ())}

    def events(self, reason, name="web"):
        found = self.api.list("Event", self.namespace, fields=f"reason={reason},involvedObject.kind={VPA}")
        return [event for event in found if event["involvedObject"]["name"] == name]

    def evictions(self, name="web"):
        return len(self.events("EvictedPod", name))

    def wait_for_evictions(self, count):
        """Until there are just `count`. An eviction's Event can come later than the pod's replacement."""
        wait_for(lambda: self.evictions() == count, f"the Events of {count} evictions")

    def resize_messages(self):
        found = self.api.list("Event", self.namespace, fields="reason=InPlaceResizedByVPA")
        return [each["message"] for each in found]

    def wait_for_resize_event(self, text):
        """The Event is written after the resize, so a resized pod may not have it yet."""
        wait_for(lambda: any(text in each for each in self.resize_messages()), f"an Event with {text!r}")

    def says(self, reason, name="web"):
        """Waits for a condition or a Warning Event with this reason, and returns its message."""

        def message():
            conditions = [each for each in self.conditions(name).values() if each.get("reason") == reason]
            warnings = [each for each in self.events(reason, name) if each["type"] == "Warning"]
            return (conditions + warnings)[0]["message"]

        return wait_for(message, f"VPA {name} to say {reason}")

    def admitted(self, like, node=None):
        """What the API server would store for a new sibling of this pod, without storing it.

        The sibling has its controller's template, unless `like` has the key "containers". Other sizes would
        look like an edit of the template, but only once the updater has seen the real pods: a race.
        """
        spec = {**like["spec"], "containers": like.get("containers") or self._template_containers(like)}
        for placing in ("nodeName", "affinity"):
            spec.pop(placing, None)
        if node:
            term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
            spec["affinity"] = {
                "nodeAffinity": {
                    "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}
                }
            }
        metadata = {key: like["metadata"][key] for key in ("labels", "ownerReferences")}
        body = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"generateName": "trial-", **metadata},
            "spec": spec,
        }
        return self.api.request("POST", f"/api/v1/namespaces/{self.namespace}/pods?dryRun=All", body)

    def _template_containers(self, pod):
        owner = pod["metadata"]["ownerReferences"][0]
        controller = self.api.get(owner["kind"], owner["name"], self.namespace)
        return controller["spec"]["template"]["spec"]["containers"]

    def enlarged_pod_with_no_room(self, containers, node):
        """A DaemonSet's pod that got 2Gi while its node of 8Gi had room, and then lost 7Gi to another pod."""
        self.vpa_at(kind="DaemonSet", mode="Initial", scope=HOSTNAME, groups={node: entry({"memory": "2Gi"})})
        gated = {"schedulingGates": [{"name": "example.com/wait"}]}
        self.api.create(objects.workload("DaemonSet", "web", self.namespace, containers, pod_spec=gated))

        def enlarged():
            pod = self.pods()[0]
            return pod if requests_of(pod)["memory"] == "2Gi" else self.delete_pod(pod) and None

        pod = wait_for(enlarged, "the webhook to know")
        self.api.create(objects.pod("squatter", self.namespace, [main({"memory": "7Gi"})], nodeName=node))
        self.api.patch("Pod", pod["metadata"]["name"], {"spec": {"schedulingGates": None}}, self.namespace)
        return pod

    def wait_for_webhook(self, like, **requests):
        """Until the webhook's caches have what makes it give a new pod these requests."""
        wait_for(
            lambda: requests.items() <= requests_of(self.admitted(like)).items(),
            f"the webhook to give {requests}",
        )


def start_webhook(lab, *flags, **options):
    """Returns once the API server calls it and its Lease is fresh."""
    began = time.time()
    webhook = lab.start_service("admission", *FAST_WEBHOOK, *flags, **options)
    trial = objects.vpa("trial", "default", "Deployment", mode=None)

    def is_called():
        path = "/apis/autoscaling.k8s.io/v1/namespaces/default/verticalpodautoscalers?dryRun=All"
        try:
            was_defaulted = "updatePolicy" in lab.api.request("POST", path, trial)["spec"]
        except ApiError:
            return False
        renewed = lab.api.get("Lease", "vpa-admission-controller", "kube-system")["spec"]["renewTime"]
        return was_defaulted and renewed >= time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(began))

    wait_for(is_called, "the webhook to be called")
    return webhook
