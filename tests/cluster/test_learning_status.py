"""What the recommender publishes about learning, peaks and mistaken policies, and what data it drops."""

import time

from tests.cluster.scene import FAST_RECOMMENDER, HOSTNAME, MI, VPA, amount, main, wait_passes
from tests.history.layouts import Pod, Usage, series_for
from vpa_common.api.codec import format_time
from vpa_lab import objects
from vpa_lab.prometheus import Prometheus
from vpa_lab.waiting import wait_for

DAY = 86400
DEFAULT_PERIODS = ("--scope-warmup-cpu=1h", "--scope-warmup-memory=24h")


def start(scene, *flags):
    return scene.lab.start_service("recommender", *FAST_RECOMMENDER, *DEFAULT_PERIODS, *flags)


def store_history(scene, vpa, samples, memory_buckets):
    """Eight days, as upstream saves them. Memory bucket 26 is about 500Mi, and the last one is 1Ti."""
    now = time.time()

    def histogram(weights):
        return {"referenceTimestamp": format_time(now), "bucketWeights": weights, "totalWeight": 4}

    status = {
        "version": "v3",
        "lastUpdateTime": format_time(now - 60),
        "firstSampleStart": format_time(now - 8 * DAY),
        "lastSampleStart": format_time(now - 60),
        "totalSamplesCount": samples,
        "cpuHistogram": histogram({"8": 10000}),
        "memoryHistogram": histogram(memory_buckets),
    }
    scene.api.create(
        {
            "apiVersion": "autoscaling.k8s.io/v1",
            "kind": "VerticalPodAutoscalerCheckpoint",
            "metadata": {"name": f"{vpa}-main", "namespace": scene.namespace},
            "spec": {"vpaObjectName": vpa, "containerName": "main"},
            "status": status,
        }
    )


def peak(scene):
    return amount(scene.published()["peakMemory"], "memory")


def test_a_new_vpa_says_that_it_learns_and_what_is_wrong_with_its_policy(scene):
    scene.add_nodes("a")
    scene.use(("100m", "400Mi"))
    scene.workload(replicas=1)
    policies = [
        {"containerName": "*", "controlledValues": "RequestsOnly"},
        {"containerName": "main", "maxAllowed": {"memory": "512"}},
    ]
    scene.vpa(mode="Off", resourcePolicy={"containerPolicies": policies})
    recommender = start(scene)
    first = wait_for(lambda: (status := scene.status())["recommendation"] and status, "a target")
    (learning,) = first["learning"]["containers"]
    assert format_time(time.time() + DAY - 100) < learning["cpuUntil"] == learning["memoryUntil"]
    assert learning["memoryUntil"] in scene.says("LowConfidence")
    assert "512" in scene.says("InvalidPolicy")
    assert "controlledValues" in scene.says("PolicyHidden")
    assert 400 * MI < peak(scene) < 430 * MI < scene.target()["memory"]

    paused = {"type": "Paused", "status": "True", "reason": "Paused"}
    added = [{"op": "add", "path": "/status/conditions/-", "value": paused}]
    scene.api.patch(VPA, "web", added, scene.namespace, "status")
    wait_passes(recommender, 2)
    assert scene.status()["learning"] == first["learning"]
    scene.edit_vpa(updatePolicy={"learningPeriod": "1s"})
    wait_for(lambda: "LowConfidence" not in scene.conditions(), "the end of learning")
    assert scene.status()["learning"] == {
        "recommender": "default",
        "cpuPeriodSeconds": 1,
        "memoryPeriodSeconds": 1,
    }
    assert scene.conditions()["Paused"] == paused

    def saved_seconds():
        stored = scene.api.get("VerticalPodAutoscalerCheckpoint", "web-main", scene.namespace)
        return int(stored["metadata"]["annotations"]["scoped-vpa.io/measured-seconds"].rpartition(":")[2])

    wait_for(lambda: saved_seconds() >= 1, "the end of learning to be saved")


def test_a_checkpoint_ends_learning_and_impossible_usage_counts_nowhere(scene):
    scene.add_nodes("a", memory="64Gi")
    scene.use(("100m", "500Mi"))
    scene.workload(replicas=1, containers=[main({"memory": "600Mi"}, {"memory": "1200Mi"})])
    scene.vpa(mode="Off")
    store_history(scene, "web", 8 * 1440, {"26": 10000, "175": 10000})
    recommender = start(scene)
    wait_for(scene.target, "a target")
    assert "LowConfidence" not in scene.conditions()
    for usage in (("900", "1Ti"), ("100m", "20Gi")):
        scene.use(usage)
        wait_passes(recommender, 2)
    assert peak(scene) < scene.target()["memory"] < 650 * MI
    assert scene.target()["cpu"] < 200
    dropped = "vpa_recommender_impossible_samples_total"
    wait_for(lambda: recommender.metric(dropped, resource="memory") >= 4, "the samples to be counted")


def test_prometheus_ends_learning_and_its_outage_changes_no_group(scene):
    scene.add_nodes("small", "large")
    scene.use(("50m", "100Mi"))
    scene.workload("DaemonSet")
    scene.vpa(
        "DaemonSet", mode="Off", scope=HOSTNAME, updatePolicy={"updateMode": "Off", "learningPeriod": "4h"}
    )

    def past(name, node, hours, memory):
        began, ended = (time.time() - each * 3600 for each in hours)
        containers = {"main": Usage(0.1, memory * MI)}
        return Pod(
            scene.namespace, name, began, ended, (("DaemonSet", "web"),), containers=containers, node=node
        )

    pods = [
        past("web-bbbbb", "small", (7, 1), 300),
        past("web-ccccc", "large", (7, 1), 3000),
        past("web-ddddd", "small", (3, 2), 2**20),
    ]
    with Prometheus(series_for("kube-prometheus-stack", pods)) as server:
        flags = ("--storage=prometheus", f"--prometheus-address={server.url}")
        recommender = start(scene, *flags)
        wait_for(lambda: scene.conditions()["HistoryLoaded"]["status"] == "True", "the history")
        before = scene.groups(), peak(scene)
        assert before[0]["small"]["memory"] < 400 * MI < 3000 * MI < before[1] < 3200 * MI
        assert "LowConfidence" not in scene.conditions()
        recommender.stop()
    recommender = start(scene, *flags)
    scene.says("HistoryUnavailable")
    wait_passes(recommender, 2)
    assert (scene.groups(), peak(scene)) == before
    assert "LowConfidence" not in scene.conditions()


def test_a_cron_jobs_span_counts_from_its_third_run_across_a_restart(scene):
    cron_job = scene.api.create(objects.workload("CronJob", "web", scene.namespace, suspend=True))
    scene.vpa("CronJob", mode="Off")
    store_history(scene, "web", 16, {"26": 10000})

    def run(number):
        job = objects.workload("Job", f"web-{number}", scene.namespace, suspend=True)
        owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": "web", "controller": True}
        job["metadata"]["ownerReferences"] = [owner | {"uid": cron_job["metadata"]["uid"]}]
        scene.api.create(job)
        wait_for(lambda: scene.status()["learning"]["runs"] == number, f"run {number} to be counted")
        scene.api.delete("Job", f"web-{number}", scene.namespace, propagation="Background")

    recommender = start(scene)
    run(1)
    run(2)
    assert "so far: 2" in scene.says("LowConfidence")
    assert "NoPodsMatched" not in scene.conditions()  # Between runs, nothing is amiss.
    recommender.stop()
    start(scene)
    run(3)
    assert "LowConfidence" not in scene.conditions()


def test_a_service_refuses_to_start_on_a_crd_that_prunes_its_fields(scene):
    def is_published():
        schemas = scene.api.request("GET", "/openapi/v3/apis/autoscaling.k8s.io/v1")["components"]["schemas"]
        return "learning" in schemas[f"io.k8s.autoscaling.v1.{VPA}"]["properties"]["status"]["properties"]

    path = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/learning"
    crd = "verticalpodautoscalers.autoscaling.k8s.io"
    scene.api.patch("CustomResourceDefinition", crd, [{"op": "remove", "path": path}])
    try:
        wait_for(lambda: not is_published(), "the older CRD")
        updater = scene.lab.start_service("updater", wait=False)
        cure = "drops status.learning. Run `kubectl apply"
        wait_for(lambda: "Stopping" in updater.log() and cure in updater.log(), "the refusal")
    finally:
        scene.lab.install_crds()
        wait_for(is_published, "our CRD")


def test_the_target_of_a_vpa_that_acts_is_what_a_new_pod_gets(scene):
    scene.add_nodes("a")
    scene.use(("100m", "400Mi"))
    scene.workload(replicas=1, containers=[main({"cpu": "2", "memory": "100Mi"})])
    scene.vpa(mode="Initial")
    recommender = start(scene)
    wait_for(lambda: scene.published()["target"]["cpu"] == "2", "the CPU that is kept while it learns")
    wait_passes(recommender, 2)
    published = scene.published()
    assert amount(published["target"]["memory"], "memory") > 400 * MI
    assert published["beforePlan"]["target"] == published["uncappedTarget"]

    scene.edit_vpa(updatePolicy={"learningPeriod": "0s"})
    wait_for(lambda: "beforePlan" not in scene.published(), "the end of learning")
    assert scene.published()["target"] == published["uncappedTarget"]
