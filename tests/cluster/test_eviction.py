"""When pods are evicted, and what stops that."""

import pytest

from tests.cluster.scene import entry, is_ready, requests_of, wait_passes
from vpa_lab import objects

pytestmark = pytest.mark.usefixtures("services")

TARGET = entry({"memory": "600Mi"})


@pytest.fixture(autouse=True)
def node(scene):
    scene.add_nodes("a")


@pytest.mark.parametrize("kind", ["Deployment", "ReplicaSet", "StatefulSet", "ReplicationController"])
def test_an_unscoped_workload_converges_and_then_is_left_alone(scene, services, kind):
    scene.use(("500m", "500Mi"))
    scene.workload(kind)
    scene.vpa(kind, mode="Auto" if kind == "ReplicaSet" else "Recreate")
    pods = scene.sized(2, cpu="587m", memory="600Mi")
    wait_passes(services.updater)
    assert scene.uids() == {pod["metadata"]["uid"] for pod in pods}
    assert (
        scene.evictions()
        == services.updater.metric("vpa_updater_evicted_pods_total", vpa_namespace=scene.namespace)
        == 2
    )
    assert len(scene.api.list("Event", scene.namespace, fields="reason=EvictedByVPA")) == 2
    annotations = pods[0]["metadata"]["annotations"]
    assert (
        annotations["vpaUpdates"] == "Pod resources updated by web: container 0: cpu request, memory request"
    )
    assert annotations["vpaObservedContainers"] == "main"


def test_a_cronjobs_later_pods_start_at_the_size_that_its_earlier_ones_needed(scene):
    scene.use(("500m", "500Mi"))
    scene.api.create(objects.workload("CronJob", "web", scene.namespace, replicas=1, suspend=True))
    scene.vpa("CronJob")
    scene.lab.kubectl("-n", scene.namespace, "create", "job", "first", "--from=cronjob/web")
    scene.wait_for_webhook(scene.running(1)[0], cpu="587m")
    scene.api.delete("Job", "first", scene.namespace, propagation="Background")
    scene.lab.kubectl("-n", scene.namespace, "create", "job", "second", "--from=cronjob/web")
    scene.sized(1, cpu="587m", memory="600Mi")


def test_evictions_stop_when_pods_come_back_unchanged_and_resume_after_the_repair(scene, services):
    like = scene.workload(replicas=4)[0]
    scene.vpa_at(TARGET, mode="Initial")
    scene.wait_for_webhook(like, memory="600Mi")
    kind, name = "MutatingWebhookConfiguration", "vpa-webhook-config"
    good = scene.api.get(kind, name)["webhooks"][0]["clientConfig"]["url"]

    def call(url):
        scene.api.patch(kind, name, [{"op": "replace", "path": "/webhooks/0/clientConfig/url", "value": url}])

    call(services.webhook.url.replace("http", "https"))  # Its metrics port, which speaks no TLS.
    try:
        scene.wait_for_webhook(like, memory="100Mi")
        scene.edit_vpa(updatePolicy={"updateMode": "Recreate"})
        assert "unchanged" in scene.says("WebhookIneffective")
        wait_passes(services.updater, 10)
        assert scene.evictions() == 2
    finally:
        call(good)
    scene.sized(4, memory="600Mi")


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_replacements_that_stay_unready_stop_further_evictions(scene, services, kind):
    scene.lab.kubelets.set_readiness(scene.namespace, lambda pod: requests_of(pod)["memory"] == "100Mi")
    scene.workload(kind, replicas=4, **({"podManagementPolicy": "Parallel"} if kind == "StatefulSet" else {}))
    scene.vpa_at(TARGET, kind=kind)
    assert "2 of 4" in scene.says("EvictionTolerance")
    wait_passes(services.updater, 5)
    assert sum(map(is_ready, scene.running(4))) == 2


def test_work_that_must_not_be_interrupted_is_not_evicted_but_later_pods_are_sized(scene):
    like, _ = scene.workload("Job", backoffLimit=0)
    before = scene.uids()
    scene.vpa_at(TARGET, kind="Job")
    scene.says("DoNotDisrupt")
    scene.wait_for_webhook(like, memory="600Mi")
    assert scene.uids() == before


def test_a_single_replica_is_left_alone_with_one_event_until_min_replicas_allows_it(scene, services):
    scene.workload(replicas=1)
    scene.vpa_at(TARGET)
    assert "minReplicas is 2" in scene.says("TooFewReplicas")
    wait_passes(services.updater)
    assert (len(scene.events("TooFewReplicas")), scene.evictions()) == (1, 0)
    assert (
        services.updater.metric(
            "vpa_updater_held_pods", vpa_namespace=scene.namespace, reason="TooFewReplicas"
        )
        == 1
    )
    scene.edit_vpa(updatePolicy={"minReplicas": 1})
    scene.sized(1, memory="600Mi")


def test_a_disruption_budget_is_obeyed_and_named(scene):
    scene.workload()
    scene.create(
        "PodDisruptionBudget",
        "web",
        {"minAvailable": 2, "selector": {"matchLabels": {"app": "web"}}},
        "policy/v1",
    )
    scene.vpa_at(TARGET)
    scene.says("DisruptionBudget")
    assert scene.evictions() == 0
    scene.api.patch("PodDisruptionBudget", "web", {"spec": {"minAvailable": 1}}, scene.namespace)
    scene.sized(2, memory="600Mi")


def test_an_ordered_statefulset_that_waits_for_one_pod_loses_no_later_one(scene):
    before = {pod["metadata"]["uid"] for pod in scene.workload("StatefulSet", replicas=4)[1:]}
    scene.lab.kubelets.set_readiness(scene.namespace, lambda pod: pod["metadata"]["name"] != "web-0")
    scene.vpa_at(TARGET, kind="StatefulSet")
    scene.wait_for_evictions(1)
    scene.says("EvictionTolerance")
    assert before <= scene.uids()
    scene.lab.kubelets.set_readiness(scene.namespace, None)
    scene.sized(4, memory="600Mi")
