"""Updates beside a workload's own rollouts: neither may push the other on, block it, or add to its harm."""

import pytest

from tests.cluster.scene import entry, is_ready, main, requests_of, wait_passes
from vpa_lab.waiting import wait_for

pytestmark = pytest.mark.usefixtures("services")

TARGET = entry({"memory": "600Mi"})


def release_of(pod):
    return pod["metadata"]["labels"].get("release")


def change_template(scene, kind, **spec):
    template = {"metadata": {"labels": {"release": "next"}}}
    scene.api.patch(kind, "web", {"spec": {"template": template, **spec}}, scene.namespace)


def break_the_next_release(scene):
    scene.lab.kubelets.set_readiness(scene.namespace, lambda pod: not release_of(pod))


@pytest.mark.parametrize("kind", ["StatefulSet", "DaemonSet"])
def test_a_template_that_waits_for_deletions_is_not_rolled_out(scene, kind):
    scene.add_nodes("a", "b")
    scene.workload(kind, updateStrategy={"type": "OnDelete"})
    before = scene.uids()
    change_template(scene, kind)
    scene.vpa_at(TARGET, kind=kind)
    scene.says("RolloutPending")
    scene.edit_vpa(updatePolicy={"updateMode": "InPlaceOrRecreate"})
    scene.sized(2, memory="600Mi")
    assert scene.uids() == before


def test_a_stuck_daemonset_rollout_spreads_no_further_but_its_new_pod_is_updated(scene, services):
    scene.add_nodes("a", "b", "c", "d")
    break_the_next_release(scene)
    scene.workload("DaemonSet", pods=4)
    change_template(scene, "DaemonSet")
    wait_for(lambda: any(map(release_of, scene.pods())), "the rollout to begin")
    scene.vpa_at(TARGET, kind="DaemonSet")
    scene.running(
        4, where=lambda pod: requests_of(pod)["memory"] == ("600Mi" if release_of(pod) else "100Mi")
    )
    scene.says("RolloutPending")
    assert sum(map(is_ready, scene.pods())) == 3


def test_pods_on_either_side_of_a_partition_are_updated_and_keep_their_template(scene):
    scene.add_nodes("a")
    scene.workload("StatefulSet")
    change_template(scene, "StatefulSet", updateStrategy={"rollingUpdate": {"partition": 1}})
    wait_for(lambda: any(map(release_of, scene.pods())), "the canary")
    scene.vpa_at(TARGET, kind="StatefulSet")
    assert list(map(release_of, scene.sized(2, memory="600Mi"))) == [None, "next"]


def test_a_deployments_replicasets_share_one_tolerance(scene, services):
    scene.add_nodes("a")
    first = {pod["metadata"]["uid"] for pod in scene.workload(replicas=10)}
    scene.lab.kubelets.set_readiness(scene.namespace, lambda pod: pod["metadata"]["uid"] in first)
    change_template(scene, "Deployment")
    wait_for(lambda: sum(map(is_ready, scene.running(13))) == 8, "the rollout to stall")
    scene.vpa_at(TARGET)
    wait_for(lambda: sum(map(is_ready, scene.pods())) <= 5, "evictions")
    wait_passes(services.updater)
    assert sum(map(is_ready, scene.pods())) == 5


@pytest.mark.parametrize("mode", ["Initial", "InPlace"])
def test_pods_that_grow_under_a_quota_leave_room_for_a_rollout(scene, mode):
    scene.add_nodes("a")
    scene.quota(requests_memory="2Gi")
    like, *_ = scene.workload(replicas=3, containers=[main({"memory": "300Mi"})])
    scene.vpa_at(entry({"memory": "900Mi"}), mode=mode)
    if mode == "Initial":
        scene.wait_for_webhook(like, memory="900Mi")
        scene.api.delete_all("Pod", scene.namespace)
    assert "rollout" in scene.says("QuotaExceeded")
    wait_for(lambda: any(requests_of(pod)["memory"] != "300Mi" for pod in scene.running(3)), "growth")
    change_template(scene, "Deployment")
    scene.running(3, where=release_of)
