"""The API server and the metrics API fail, and the services wait, do no harm and recover."""

import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from tests.cluster.scene import (
    FAST_RECOMMENDER,
    FAST_UPDATER,
    HOSTNAME,
    MI,
    Scene,
    entry,
    requests_of,
    start_webhook,
    wait_passes,
)
from vpa_lab.waiting import wait_for

CHECKPOINT = "VerticalPodAutoscalerCheckpoint"
HUSHED = "hushed"


@pytest.fixture(scope="module")
def proxied(lab, hushed):
    """All three services, behind one proxy."""
    with lab.sandbox():
        proxy = lab.proxy()
        flags, options = [f"--ignored-vpa-object-namespaces={HUSHED}"], {"kubeconfig": proxy.kubeconfig}
        recommender = lab.start_service(
            "recommender", *FAST_RECOMMENDER, "--checkpoint-interval=0", *flags, wait=False, **options
        )
        updater = lab.start_service("updater", *FAST_UPDATER, *flags, wait=False, **options)
        webhook = start_webhook(lab, *flags, **options)
        recommender.wait_ready()
        updater.wait_ready()
        services = (recommender, updater, webhook)
        yield SimpleNamespace(proxy=proxy, recommender=recommender, updater=updater, all=services)
        for service in services:
            assert service.running and "level=error" not in service.log()


@pytest.fixture(scope="module")
def hushed(lab):
    """An updater whose watches have gone silent. It takes 45 s to notice, which the other tests fill."""
    with lab.sandbox():
        lab.create_namespace(HUSHED)
        scene, proxy = Scene(lab, HUSHED), lab.proxy()
        scene.add_nodes("a", "b")
        flags = (f"--vpa-object-namespace={HUSHED}", "--use-admission-controller-status=false")
        updater = lab.start_service("updater", *FAST_UPDATER, *flags, kubeconfig=proxy.kubeconfig)
        yield SimpleNamespace(scene=scene, proxy=proxy, updater=updater)


@pytest.fixture(autouse=True)
def well_again(proxied):
    yield
    proxied.proxy.normal()


def at_least(memory):
    return {"containerPolicies": [{"containerName": "*", "minAllowed": {"memory": memory}}]}


def watched(scene, **details):
    """Two pods with a recommendation, in a mode that leaves them alone."""
    scene.use(("200m", "300Mi"))
    pods = scene.workload()
    scene.vpa(**{"mode": "Initial", **details})
    wait_for(scene.target, "a recommendation")
    return pods


def block_evictions(scene):
    spec = {"minAvailable": "100%", "selector": {"matchLabels": {"app": "web"}}}
    scene.create("PodDisruptionBudget", "web", spec, "policy/v1")
    wait_for(
        lambda: scene.api.get("PodDisruptionBudget", "web", scene.namespace)["status"]["expectedPods"], "it"
    )


def test_a_silent_pod_watch_does_not_cost_the_last_ready_pod(hushed):
    scene = hushed.scene
    last = scene.workload(replicas=4)[0]["metadata"]["name"]
    wait_passes(hushed.updater, 1)
    hushed.proxy.go_silent(method="WATCH", path="/pods")
    scene.lab.kubelets.set_readiness(HUSHED, lambda pod: pod["metadata"]["name"] == last)
    before = scene.uids()
    scene.vpa_at(entry({"cpu": "500m"}))
    wait_passes(hushed.updater, 1)
    after = scene.uids()
    hushed.proxy.go_silent(method="WATCH")
    scene.edit_vpa(updatePolicy={"updateMode": "Off"})
    assert after == before
    scene.says("StaleCache")


@pytest.mark.parametrize("fault", ["cut off", 429, 500])
def test_the_services_back_off_and_recover(scene, proxied, fault):
    like, _ = watched(scene, resourcePolicy=at_least("500Mi"))
    scene.wait_for_webhook(like, memory="500Mi")
    proxy, before = proxied.proxy, scene.uids()

    def retries():
        return [each.log().count("Will retry: cannot read verticalpodautoscalers") for each in proxied.all]

    earlier, began = retries(), time.monotonic()
    proxy.cut_off()
    if fault != "cut off":
        proxy.answer(fault)
    scene.edit_vpa(updatePolicy={"updateMode": "Recreate"}, resourcePolicy=at_least("700Mi"))
    wait_for(lambda: all(now >= then + 3 for now, then in zip(retries(), earlier, strict=True)), "retries")
    # The pauses start near a quarter of a second and double.
    counts = [now - then for now, then in zip(retries(), earlier, strict=True)]
    assert 0.15 * (2 ** (max(counts) - 1) - 1) < time.monotonic() - began
    assert requests_of(scene.admitted(like))["memory"] == "500Mi"
    assert [each.get("/health-check")[0] for each in proxied.all] == [200] * 3
    assert scene.uids() == before

    proxy.normal()
    scene.sized(2, memory="700Mi")


def test_the_updater_does_not_act_while_it_cannot_watch(scene, proxied):
    scene.workload()
    before = scene.uids()
    block_evictions(scene)
    scene.vpa_at(entry({"cpu": "500m"}))
    scene.says("DisruptionBudget")
    # Only the watches: if a read fails too, the one StaleCache Event may tell of that instead.
    proxied.proxy.answer(500, method="WATCH")
    proxied.proxy.drop_watches()
    assert "cannot read" in scene.says("StaleCache")
    scene.api.delete("PodDisruptionBudget", "web", scene.namespace)
    wait_passes(proxied.updater, 2)
    assert scene.uids() == before

    proxied.proxy.normal()
    scene.sized(2, cpu="500m")


def test_what_changed_before_a_410_is_found_by_listing_again(scene, proxied):
    like, _ = watched(scene, resourcePolicy=at_least("900Mi"))
    scene.wait_for_webhook(like, memory="900Mi")
    proxied.proxy.go_silent(method="WATCH")
    scene.api.delete("VerticalPodAutoscaler", "web", scene.namespace)
    scene.vpa(name="younger", target="web", resourcePolicy=at_least("600Mi"))
    proxied.proxy.expire_watches()
    proxied.proxy.normal()
    scene.sized(2, memory="600Mi")
    assert "Superseded" not in scene.conditions("younger")


def samples(scene):
    status = scene.api.get(CHECKPOINT, "web-main", scene.namespace)["status"]
    return status["totalSamplesCount"]


def test_with_the_metrics_api_down_pods_keep_their_size_and_recommendations_stay(scene, proxied):
    watched(scene)
    scene.lab.metrics.set_failing(True)
    wait_passes(proxied.recommender, 1)
    target = scene.target()
    scene.workload(name="new")
    before = scene.uids("new")
    scene.vpa(name="new")
    wait_for(lambda: "Cannot read usage" in scene.says("NoMetrics", "new"), "the cause")
    wait_passes(proxied.updater, 2)
    assert (scene.uids("new"), scene.target()) == (before, target)

    scene.lab.metrics.set_failing(False)
    assert wait_for(lambda: scene.target("new"), "a recommendation") == target


def test_a_node_without_metrics_gets_no_group_and_does_not_lower_the_workloads_size(scene):
    scene.use(None, a=("1", "1Gi"))
    scene.workload("DaemonSet")
    scene.vpa("DaemonSet", scope=HOSTNAME)
    scene.sized(2, cpu="1168m")
    assert scene.groups() == {"a": scene.target()}


def test_a_repeated_or_older_sample_counts_once(scene, proxied):
    scene.lab.kubelets.set_start_time(scene.namespace, 3600)
    then = datetime.now(UTC) - timedelta(minutes=10)
    scene.lab.metrics.set_timestamp(scene.namespace, then)
    watched(scene)
    wait_passes(proxied.recommender, 2)
    target = scene.target()
    scene.lab.metrics.set_timestamp(scene.namespace, then - timedelta(minutes=1))
    scene.use(("4", "8Gi"))
    wait_passes(proxied.recommender, 2)
    assert (samples(scene), scene.target()) == (2, target)


def test_impossible_values_are_not_samples(scene, proxied):
    impossible = {
        "zero": ("0", "0"),
        "negative": ("-5", "-1Gi"),
        "huge": ("1e9", "7Ei"),
        "overflowing": ("1e999", "9" * 400),
        "words": ("NaN", "lots"),
    }
    scene.add_nodes(*impossible)
    scene.use(None, a=("1", "1Gi"), **impossible)
    scene.workload("DaemonSet", pods=2 + len(impossible))
    scene.vpa("DaemonSet", mode="Off", scope=HOSTNAME)
    wait_for(scene.groups, "a group")
    wait_passes(proxied.recommender, 1)
    assert scene.groups() == {"a": scene.target()}
    assert scene.target()["cpu"] == 1168 and 1024 * MI < scene.target()["memory"] < 1300 * MI


def test_broken_rows_do_not_hide_the_others(scene):
    metadata = {"name": "web-0", "namespace": scene.namespace}
    now = datetime.now(UTC).isoformat()
    scene.lab.metrics.set_extra_rows(
        {"metadata": metadata, **row}
        for row in (
            {},
            {"timestamp": "yesterday"},
            {"timestamp": "0001-01-01T00:00:00+23:59", "containers": []},
            {"timestamp": now, "containers": 7},
            {"timestamp": now, "containers": [{"name": "main"}]},
            {"timestamp": now, "containers": [{"name": "main", "usage": {"cpu": [], "memory": {}}}]},
            {"timestamp": now, "containers": [{"name": "other", "usage": {"cpu": "9", "memory": "9Gi"}}]},
        )
    )
    scene.use(("1", "1Gi"))
    scene.workload("StatefulSet", replicas=1)
    scene.vpa("StatefulSet", mode="Off")
    assert wait_for(scene.target, "a recommendation")["cpu"] == 1168


def test_a_sample_from_the_future_neither_outweighs_nor_blocks_those_after_it(scene):
    scene.lab.metrics.set_timestamp(scene.namespace, datetime.now(UTC) + timedelta(days=400))
    watched(scene)
    scene.lab.metrics.set_timestamp(scene.namespace, None)
    scene.use(("1", "2Gi"))
    wait_for(lambda: scene.target()["cpu"] == 1168 and scene.target()["memory"] > 2048 * MI, "the new usage")


def test_a_new_container_is_sampled_though_its_nodes_clock_is_ahead(scene):
    scene.lab.kubelets.set_start_time(scene.namespace, -3600)
    scene.lab.metrics.set_timestamp(scene.namespace, datetime.now(UTC) + timedelta(minutes=70))
    watched(scene)
    assert scene.target()["cpu"] >= 200


def test_a_silent_watch_is_noticed_and_replaced(hushed):
    scene = hushed.scene
    scene.workload(name="late")
    before = scene.uids() | scene.uids("late")
    hushed.proxy.go_silent(method="WATCH")
    scene.vpa_at(entry({"cpu": "500m"}), name="late", mode="InPlaceOrRecreate")
    wait_for(lambda: "did not answer within" in hushed.updater.log(), "the silence to be noticed", 70)
    hushed.proxy.normal()
    scene.sized(2, "late", cpu="500m")
    # Its cache said all along that the first VPA was still on.
    assert scene.uids() | scene.uids("late") == before


def test_the_services_outlive_a_restart_of_the_api_server(scene, proxied):
    watched(scene)
    counted = wait_for(lambda: samples(scene), "a checkpoint")
    scene.lab.stop_api_server()
    scene.lab.start_api_server()
    scene.edit_vpa(updatePolicy={"updateMode": "InPlaceOrRecreate"}, resourcePolicy=at_least("700Mi"))
    like, _ = scene.sized(2, memory="700Mi")
    scene.wait_for_webhook(like, memory="700Mi")
    assert samples(scene) > counted
