"""When and how fast a fleet is changed: windows, steps, the cluster budget and a cluster-wide pause."""

import time

import pytest

from tests.cluster.scene import FAST_UPDATER, entry, is_ready, main, requests_of, start_webhook, wait_passes
from vpa_lab import objects
from vpa_lab.waiting import wait_for

IN_PLACE = "InPlaceOrRecreate"
LARGE, SMALL = {"cpu": "1", "memory": "1Gi"}, {"cpu": "100m", "memory": "100Mi"}
CLUSTER_PAUSED = "scoped-vpa.io/cluster-paused"


@pytest.fixture(scope="module", autouse=True)
def webhook(lab):
    with lab.sandbox():
        yield start_webhook(lab)


@pytest.fixture(autouse=True)
def node(scene):
    scene.add_nodes("a", cpu="200", memory="256Gi")


def start_updater(scene, *flags):
    return scene.lab.start_service("updater", *FAST_UPDATER, *flags)


def many_workloads(scene, count, replicas):
    names = [f"app-{number}" for number in range(count)]
    scene.api.create_many(
        objects.workload("ReplicaSet", name, scene.namespace, [main(SMALL)], replicas) for name in names
    )
    wait_for(lambda: sum(map(is_ready, all_pods(scene))) == count * replicas, "the pods")
    for name in names:
        scene.vpa_at(entry(LARGE), kind="ReplicaSet", name=name)
    return names


def all_pods(scene):
    return scene.api.list("Pod", scene.namespace)


def evictions(scene):
    return len(scene.api.list("Event", scene.namespace, fields="reason=EvictedByVPA"))


def test_outside_its_window_a_pod_grows_in_place_and_is_shrunk_only_once_it_opens(scene):
    updater = start_updater(scene)
    scene.workload(containers=[main({"cpu": "100m", "memory": "1Gi"})])
    opens = time.gmtime(time.time() + 7200)
    window = {"schedule": f"0 {opens.tm_hour} * * *", "duration": "10m", "timeZone": "UTC"}
    scene.vpa_at(entry({"cpu": "1", "memory": "100Mi"}), mode=IN_PLACE, updatePolicy={"windows": [window]})
    scene.sized(2, **LARGE)
    assert time.strftime("%Y-%m-%dT%H:00:00Z", opens) in scene.says("OutsideWindow")
    wait_passes(updater)
    scene.sized(2, **LARGE)
    scene.edit_vpa(updatePolicy={"windows": [window, {"schedule": "* * * * *", "duration": "2m"}]})
    scene.sized(2, memory="100Mi")


def test_a_step_binds_running_and_new_pods_across_a_restart(scene):
    updater = start_updater(scene)
    pod, _ = scene.workload(containers=[main(LARGE)])
    scene.vpa_at(entry(SMALL), mode=IN_PLACE, updatePolicy={"maxDecrease": {"percent": 25, "every": "24h"}})
    one_step = {"cpu": "750m", "memory": "768Mi"}
    scene.sized(2, **one_step)
    assert "25%" in scene.says("MaxDecrease")
    updater.kill()
    wait_passes(start_updater(scene))
    scene.sized(2, **one_step)
    assert requests_of(scene.admitted(pod | {"containers": [main(LARGE)]})) == one_step

    scene.edit_vpa(updatePolicy={"maxDecrease": {"percent": 50, "every": "1s"}})
    scene.sized(2, **SMALL)


def test_the_cluster_budget_is_shared_and_outlasts_a_restart(scene):
    names = many_workloads(scene, 5, replicas=4)
    scene.lab.kubelets.set_readiness(scene.namespace, lambda pod: requests_of(pod) == SMALL)
    updater = start_updater(scene, "--max-disrupted-pods=3")
    wait_for(lambda: updater.metric("vpa_updater_held_pods", reason="ClusterBudget"), "the budget to be used")
    wait_passes(updater)
    assert evictions(scene) == 3
    updater.kill()
    wait_passes(start_updater(scene, "--max-disrupted-pods=3"))
    assert evictions(scene) == 3

    scene.lab.kubelets.set_readiness(scene.namespace, None)
    for name in names:
        scene.sized(4, name, **LARGE)


def test_a_webhook_that_is_never_reached_is_found_out_once_for_the_whole_cluster(scene):
    many_workloads(scene, 6, replicas=4)
    scene.api.patch("Namespace", scene.namespace, {"metadata": {"labels": {"unreached": "true"}}})
    unreached = {"matchExpressions": [{"key": "unreached", "operator": "DoesNotExist"}]}

    def set_selector(selector):
        change = [{"op": "add", "path": "/webhooks/0/namespaceSelector", "value": selector}]
        scene.api.patch("MutatingWebhookConfiguration", "vpa-webhook-config", change)

    set_selector(unreached)
    try:
        like = all_pods(scene)[0]
        wait_for(lambda: requests_of(scene.admitted(like)) == SMALL, "the webhook to be out of reach")
        updater = start_updater(scene)
        wait_for(lambda: updater.metric("vpa_updater_held_pods", reason="WebhookIneffective") == 24, "a stop")
        wait_passes(updater)
        assert 0 < evictions(scene) <= 10
    finally:
        set_selector({})
    wait_for(lambda: [requests_of(pod) for pod in all_pods(scene)] == [LARGE] * 24, "updates to resume")


def test_a_cluster_wide_pause_covers_a_vpa_that_is_made_after_it(scene):
    def pause(value):
        scene.api.patch("Namespace", "default", {"metadata": {"annotations": {CLUSTER_PAUSED: value}}})

    updater = start_updater(scene)
    pod, _ = scene.workload(containers=[main(SMALL)])
    pause("true")
    try:
        scene.vpa_at(entry(LARGE))
        assert "cluster" in scene.says("Paused")
        wait_passes(updater)
        assert evictions(scene) == 0
        assert requests_of(scene.admitted(pod)) == SMALL
    finally:
        pause(None)
    scene.sized(2, **LARGE)
