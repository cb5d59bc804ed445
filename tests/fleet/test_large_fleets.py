"""Too slow for `make test`; `make test-fleets` runs these. Each starts its own lab."""

import json

import pytest

from tests.cluster.scene import (
    FAST_RECOMMENDER,
    HOSTNAME,
    INSTANCE_TYPE,
    MI,
    VPA,
    Scene,
    amounts,
    requests_of,
    start_webhook,
    wait_passes,
)
from vpa_lab import objects
from vpa_lab.lab import Lab
from vpa_lab.waiting import wait_for

pytestmark = pytest.mark.timeout(1500)

KINDS = (VPA, "VerticalPodAutoscalerCheckpoint", "GroupCheckpoint", "RecommendationSlice")
TYPE = {INSTANCE_TYPE: "large"}


@pytest.fixture
def scene():
    with Lab() as lab:
        lab.install_crds()
        lab.create_namespace("fleet")
        yield Scene(lab, "fleet")


def sizes(scene):
    """The size in bytes of each object that the recommender writes, by kind."""
    return {
        kind: [len(json.dumps(each, separators=(",", ":"))) for each in scene.api.list(kind, "fleet")]
        for kind in KINDS
    }


def test_state_stops_growing_through_2000_node_replacements(scene):
    scene.use(("50m", "100Mi"))
    scene.api.create(objects.workload("DaemonSet", "web", "fleet"))
    scene.vpa("DaemonSet", mode="Off", scope=HOSTNAME)
    flags = ("--scope-retention=500ms", "--checkpoint-interval=200ms")
    recommender = scene.lab.start_service("recommender", *FAST_RECOMMENDER, *flags)
    live, counts = set(), []
    for wave in range(41):
        gone, live = live, {f"node-{wave}-{number}" for number in range(50)}
        scene.api.create_many(objects.node(name, labels=TYPE) for name in live)
        for name in gone:
            scene.api.delete("Node", name)
        wait_for(lambda live=live: scene.groups().keys() == live, f"the groups of wave {wave}")
        wait_passes(recommender, 1)
        stored = sizes(scene)
        counts.append(
            (
                recommender.metric("vpa_recommender_aggregate_container_states_count"),
                sum(map(len, stored.values())),
                sum(map(sum, stored.values())),
            )
        )
    print("aggregates, objects and bytes after 50 and after 2,000 replacements:", counts[1], counts[-1])
    assert counts[-1][:2] == counts[1][:2]
    assert counts[-1][2] < 1.1 * counts[1][2]


def test_5000_nodes_are_published_checkpointed_restored_and_admitted(scene):
    nodes = 5000
    scene.api.create_many(objects.node(f"node-{number}", cpu="16", labels=TYPE) for number in range(nodes))
    containers = [objects.container(name, {"cpu": "10m", "memory": "10Mi"}) for name in ("main", "sidecar")]
    scene.api.create(objects.workload("DaemonSet", "web", "fleet", containers))
    ready = lambda: scene.api.get("DaemonSet", "web", "fleet")["status"]["numberReady"] == nodes  # noqa: E731
    wait_for(ready, "every pod", timeout=900)

    def used(node):
        return 100 + int(node.removeprefix("node-")) % 50 * 40

    scene.lab.metrics.set_usage(
        "fleet",
        lambda pod, _: (f"{used(pod['spec']['nodeName'])}m", f"{used(pod['spec']['nodeName']) + 100}Mi"),
    )
    scene.vpa("DaemonSet", mode="Initial", scope=HOSTNAME)
    flags = (*FAST_RECOMMENDER, "--recommender-interval=5s")
    recommender = scene.lab.start_service("recommender", *flags)
    groups = wait_for(lambda: len(found := scene.groups()) == nodes and found, "every group", timeout=300)
    for node, size in groups.items():
        assert used(node) < size["cpu"] < 1.4 * used(node)
        assert used(node) + 100 < size["memory"] / MI < 1.4 * (used(node) + 100)
    assert recommender.stop() == 0
    stored = sizes(scene)
    print(
        "objects and the largest, by kind:", {kind: (len(each), max(each)) for kind, each in stored.items()}
    )
    assert max(map(max, stored.values())) <= 256 * 1024

    scene.use(None)
    scene.api.patch(VPA, "web", [{"op": "replace", "path": "/status", "value": {}}], "fleet", "status")
    scene.api.delete_all("RecommendationSlice", "fleet")
    scene.lab.start_service("recommender", *flags)
    assert wait_for(scene.groups, "the restored groups", timeout=300) == groups

    start_webhook(scene.lab)
    (like,) = scene.api.list("Pod", "fleet", fields="spec.nodeName=node-0")
    for number in range(0, nodes, 49):
        admitted = scene.admitted(like | {"containers": containers}, f"node-{number}")
        assert (
            amounts(requests_of(admitted))
            == amounts(requests_of(admitted, "sidecar"))
            == groups[f"node-{number}"]
        )
