"""Nodes that come and go, and more groups than one status can hold."""

import json

from tests.cluster.scene import (
    FAST_RECOMMENDER,
    FAST_UPDATER,
    HOSTNAME,
    INSTANCE_TYPE,
    VPA,
    amounts,
    requests_of,
    start_webhook,
    wait_passes,
)
from vpa_lab import objects
from vpa_lab.waiting import wait_for

AGGREGATES = "vpa_recommender_aggregate_container_states_count"


def stored_groups(scene):
    checkpoints = scene.api.list("GroupCheckpoint", scene.namespace)
    return {
        group["scopeValue"] for each in checkpoints for group in each["groups"] if group["scope"] == HOSTNAME
    }


def test_groups_of_departed_nodes_expire_and_stored_history_stays_bounded(scene):
    """`make test-fleets` does the same with 2,000 nodes."""
    scene.use(("50m", "100Mi"))
    lasting = {f"lasting-{number}" for number in range(3)}
    scene.add_nodes(*lasting, labels={INSTANCE_TYPE: "large"})
    scene.workload("DaemonSet", pods=3)
    scene.vpa("DaemonSet", mode="Off", scope=HOSTNAME)
    recommender = scene.lab.start_service(
        "recommender",
        *FAST_RECOMMENDER,
        "--recommender-interval=500ms",
        "--scope-retention=1s",
        "--checkpoint-interval=1s",
    )
    wait_for(lambda: stored_groups(scene) == lasting, "the first groups to be saved")
    wait_passes(recommender, 1)  # A pass sets its gauges last.
    at_first = recommender.metric(AGGREGATES)

    for wave in range(4):
        names = {f"spot-{wave}-{number}" for number in range(4)}
        scene.add_nodes(*names, labels={INSTANCE_TYPE: "large"})
        wait_for(lambda names=names: names <= scene.groups().keys(), "a wave of groups")
        for name in names:
            scene.lab.remove_node(name)

    wait_for(
        lambda: scene.groups().keys() == stored_groups(scene) == lasting, "the departed groups to expire"
    )
    assert len(scene.api.list("GroupCheckpoint", scene.namespace)) == 1
    # The two that may be added hold what departed pods gave to the workload and to the instance type.
    wait_for(lambda: recommender.metric(AGGREGATES) <= at_first + 2, "their aggregates to go")


def test_a_young_group_is_raised_to_its_fallback_but_may_exceed_it(scene):
    scene.add_nodes("idle", "usual", labels={INSTANCE_TYPE: "small"})
    scene.add_nodes("busy")
    scene.use(("1", "1000Mi"), idle=("10m", "50Mi"), busy=("2", "100Mi"))
    scene.workload("DaemonSet", pods=3)
    scene.vpa("DaemonSet", mode="Off", scope=HOSTNAME)
    scene.lab.start_service(
        "recommender", *FAST_RECOMMENDER, "--scope-warmup-cpu=2s", "--scope-warmup-memory=1h"
    )
    wait_for(lambda: len(scene.groups()) == 3, "the groups")
    assert scene.groups()["idle"]["cpu"] >= 1168
    wait_for(lambda: scene.groups()["idle"]["cpu"] == 25, "the group's own CPU to be trusted")
    assert {size["memory"] for size in scene.groups().values()} == {scene.target()["memory"]}
    assert scene.groups()["busy"]["cpu"] == 2406


def test_a_node_that_the_webhooks_watch_has_not_shown_still_gets_its_instance_types_size(scene):
    scene.add_nodes("old", labels={INSTANCE_TYPE: "large"})
    scene.add_nodes("other", labels={INSTANCE_TYPE: "small"})
    scene.use(("2", "100Mi"), old=("500m", "100Mi"))
    scene.workload("DaemonSet")
    scene.vpa("DaemonSet", mode="Initial", scope=HOSTNAME)
    scene.lab.start_service("recommender", *FAST_RECOMMENDER)
    wait_for(lambda: len(scene.groups(field="fallbackGroups")) == 2, "the fallbacks")
    proxy = scene.lab.proxy()
    start_webhook(scene.lab, kubeconfig=proxy.kubeconfig)
    proxy.go_silent(method="WATCH", path="/nodes")
    scene.add_nodes("new", labels={INSTANCE_TYPE: "large"})
    scene.running(3)
    assert scene.by_node()["new"]["cpu"] == "587m"
    assert proxy.count("GET", "/nodes/new") == 1


def test_groups_move_to_slices_and_back_and_no_pod_is_evicted(scene):
    # Long names and many containers outgrow a status with few nodes.
    names = [f"{'x' * 60}-{number:02}" for number in range(20)]
    containers = [objects.container(name, {"cpu": "10m", "memory": "10Mi"}) for name in ("main", *names)]
    scene.use(("100m", "200Mi"), quiet=("20m", "20Mi"))  # Only the quiet pod is off the workload's size.
    scene.add_nodes("busy", "quiet")
    scene.workload("DaemonSet", containers=containers)
    scene.vpa("DaemonSet", scope=HOSTNAME)
    # A group must outlast the gap between an evicted pod and its replacement.
    scene.lab.start_service(
        "recommender", *FAST_RECOMMENDER, "--scope-retention=5s", "--recommender-interval=1s", wait=False
    )
    updater = scene.lab.start_service("updater", *FAST_UPDATER, wait=False)
    start_webhook(scene.lab)
    pods = scene.running(
        2, where=lambda pod: amounts(requests_of(pod)) == scene.groups()[pod["spec"]["nodeName"]]
    )
    settled = {pod["metadata"]["uid"] for pod in pods}
    assert not scene.status().get("recommendationSlices")

    extra = [f"extra-{number}" for number in range(26)]
    scene.add_nodes(*extra)
    wait_for(lambda: scene.status()["recommendationSlices"] and len(scene.groups()) == 28, "all the groups")
    status = scene.status()
    assert (status["scope"], status.get("recommendationGroups")) == (HOSTNAME, None)
    assert amounts(requests_of(scene.admitted(pods[0], "quiet"))) == scene.groups()["quiet"] != scene.target()
    uid = scene.api.get(VPA, "web", scene.namespace)["metadata"]["uid"]
    for piece in scene.api.list("RecommendationSlice", scene.namespace):
        assert piece["metadata"]["ownerReferences"][0]["uid"] == uid
        assert len(json.dumps(piece, separators=(",", ":"))) < 256 * 1024
    wait_passes(updater)

    for name in extra:
        scene.lab.remove_node(name)
    wait_for(lambda: len(scene.status()["recommendationGroups"]) == 2, "the groups to be back in the status")
    wait_for(lambda: not scene.api.list("RecommendationSlice", scene.namespace), "the slices to be deleted")
    wait_passes(updater)
    assert settled == scene.uids()
