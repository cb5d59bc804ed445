"""An update never costs a replica: nodes, quotas, LimitRanges and the pod's own rules."""

import pytest

from tests.cluster.scene import MI, amounts, entry, main, requests_of, wait_passes
from vpa_lab import objects
from vpa_lab.waiting import wait_for

pytestmark = pytest.mark.usefixtures("services")


def memory_of(pod):
    return amounts(requests_of(pod))["memory"]


def squatter(scene, node, memory):
    body = objects.pod(
        f"squatter-{node}", scene.namespace, [main({"memory": memory})], {"app": "squatter"}, nodeName=node
    )
    scene.api.create(body)
    wait_for(
        lambda: all(pod["status"]["phase"] == "Running" for pod in scene.pods("squatter")), "the squatter"
    )


def test_a_target_larger_than_any_node_leaves_the_pods_running(scene, services):
    scene.add_nodes("a", "b")
    scene.use(("80m", "35Gi"))
    scene.workload()
    scene.vpa()
    assert "32Gi" in scene.says("LargerThanAnyNode")
    scene.running(2, where=lambda pod: 28 * 1024 * MI < memory_of(pod) < 32 * 1024 * MI)
    wait_passes(services.updater)
    assert scene.evictions() == 2
    assert scene.target(field="uncappedTarget")["memory"] > 40 * 1024 * MI


@pytest.mark.parametrize(
    "limits", [None, {"cpu": "100m", "memory": "100Mi"}], ids=["burstable", "guaranteed"]
)
def test_an_enlarged_daemonset_pod_that_does_not_fit_is_shrunk_until_it_runs(scene, services, limits):
    scene.add_nodes("full", memory="8Gi")
    old = scene.enlarged_pod_with_no_room([main({"cpu": "100m", "memory": "100Mi"}, limits)], "full")
    (rescued,) = scene.sized(1, memory="1Gi")
    assert rescued["status"]["qosClass"] == old["status"]["qosClass"]
    assert "shrunk" in scene.says("NoRoom")


def test_an_enlarged_pod_that_no_node_has_room_for_is_shrunk_after_the_wait(scene):
    scene.add_nodes("a", memory="8Gi")
    squatter(scene, "a", "7Gi")
    (old,) = scene.workload(replicas=1)
    scene.vpa_at(entry({"memory": "4Gi"}), mode="Initial")
    scene.wait_for_webhook(old, memory="4Gi")
    scene.delete_pod(old)
    scene.sized(1, memory="1Gi")


@pytest.mark.parametrize("name", ["requests_memory", "limits_memory"])
def test_a_tight_quota_stops_evictions_and_every_deleted_pod_is_replaced(scene, services, name):
    scene.add_nodes("a")
    scene.quota(**{name: "1Gi"})
    pods = scene.workload(replicas=3, containers=[main({"memory": "300Mi"}, {"memory": "300Mi"})])
    scene.vpa_at(entry({"memory": "900Mi"}))
    assert name.replace("_", ".") in scene.says("QuotaExceeded")
    scene.delete_pod(pods[0])
    scene.running(3)
    scene.api.delete_all("Pod", scene.namespace)
    scene.running(3, where=lambda pod: memory_of(pod) >= 300 * MI)
    wait_passes(services.updater)
    assert scene.evictions() == 0


def test_a_new_pod_gets_only_what_is_really_free_when_the_quotas_status_is_too_low(scene):
    scene.add_nodes("a")
    scene.quota(requests_memory="1Gi")
    pods = scene.workload(containers=[main({"memory": "300Mi"})])
    # As the quota controller writes it when a deletion makes it count before it has seen the newest pods.
    too_low = {"status": {"used": {"requests.memory": "0"}}}
    scene.api.patch("ResourceQuota", "team", too_low, scene.namespace, "status")
    scene.vpa_at(entry({"memory": "900Mi"}), mode="Initial")
    scene.wait_for_webhook(pods[0], memory="424Mi")


def test_among_too_many_pods_to_count_a_sibling_that_has_not_started_keeps_its_share(scene):
    scene.add_nodes("a")
    no_surge = {"strategy": {"type": "Recreate"}}
    held = {"schedulingGates": [{"name": "example.com/never"}]}
    for number in range(250):
        body = objects.pod(
            f"other-{number}", scene.namespace, [main({"memory": "1Mi"})], {"app": "other"}, **held
        )
        scene.api.create(body)
    pods = scene.workload(containers=[main({"memory": "300Mi"})], **no_surge)
    scene.quota(requests_memory="1350Mi")
    scene.vpa_at(entry({"memory": "900Mi"}), mode="Initial")
    scene.wait_for_webhook(pods[0], memory="500Mi")

    small = [main({"memory": "100Mi"})]
    scene.api.create(objects.workload("Deployment", "new", scene.namespace, small, pod_spec=held, **no_surge))
    like = wait_for(lambda: scene.pods("new")[1], "two pods")
    scene.vpa_at(entry({"memory": "900Mi"}), name="new", mode="Initial")
    scene.wait_for_webhook(like, memory="150Mi")
    scene.api.delete_all("Pod", scene.namespace)


def test_a_quota_with_room_does_not_hold_pods_back(scene):
    scene.add_nodes("a")
    scene.quota(requests_memory="3100Mi")
    scene.workload(replicas=3, containers=[main({"memory": "300Mi"})], strategy={"type": "Recreate"})
    scene.vpa_at(entry({"memory": "900Mi"}), mode="InPlaceOrRecreate")
    scene.sized(3, memory="900Mi")


def test_a_pod_limit_range_is_shared_with_a_container_that_is_off(scene, services):
    scene.add_nodes("a")
    scene.create("LimitRange", "pods", {"limits": [{"type": "Pod", "max": {"memory": "2Gi"}}]})
    size = {"memory": "256Mi"}, {"memory": "512Mi"}
    scene.workload(containers=[main(*size), objects.container("sidecar", *size)])
    scene.vpa_at(
        entry({"memory": "1500Mi"}),
        resourcePolicy={"containerPolicies": [{"containerName": "sidecar", "mode": "Off"}]},
    )
    for pod in scene.sized(2, memory="768Mi"):
        assert (requests_of(pod, "sidecar"), requests_of(pod, "sidecar", "limits")) == size
    scene.says("LimitRange")
    wait_passes(services.updater)
    assert scene.evictions() == 2


def test_pods_whose_template_names_a_node_share_its_free_room(scene, services):
    scene.add_nodes("a", memory="8Gi")
    squatter(scene, "a", "7Gi")
    scene.workload(pod_spec={"nodeName": "a"}, replicas=0)
    scene.vpa_at(entry({"memory": "3Gi"}), mode="Initial")
    like, _ = scene.workload(name="probe", replicas=2, containers=[main({"cpu": "1m"})])
    scene.vpa_at(entry({"cpu": "2m"}), name="probe", mode="Initial")
    wait_passes(services.updater)  # The trial pod must get the same once the updater has stored a plan.
    scene.wait_for_webhook(like, cpu="2m")
    scene.api.patch("Deployment", "web", {"spec": {"replicas": 2}}, scene.namespace)
    scene.sized(2, memory="512Mi")


def test_explicit_zero_limits_do_not_make_the_replacement_invalid(scene):
    scene.add_nodes("a")
    zero = {"cpu": "0", "memory": "0"}
    scene.workload(containers=[main(zero, zero)])
    scene.vpa_at(entry({"cpu": "100m", "memory": "300Mi"}))
    assert [requests_of(pod, side="limits") for pod in scene.sized(2, cpu="100m", memory="300Mi")] == [{}, {}]


def test_containers_stay_within_pod_level_resources(scene, services):
    scene.add_nodes("a")
    scene.workload(pod_spec={"resources": {"requests": {"memory": "512Mi"}}})
    scene.vpa_at(entry({"memory": "800Mi"}), mode="InPlaceOrRecreate")
    scene.sized(2, memory="512Mi")
    scene.says("PodLevelResources")
    wait_passes(services.updater)
    assert scene.evictions() == 2


def test_three_agents_share_half_of_a_new_node_and_take_only_what_is_free_of_a_full_one(scene, services):
    scene.add_nodes("large", cpu="16")
    for name in "abc":
        (pod,) = scene.workload("DaemonSet", name, pods=1, containers=[main({"cpu": "100m"})])
        scene.vpa_at(entry({"cpu": "1500m"}), kind="DaemonSet", name=name, mode="Initial")
    wait_for(lambda: requests_of(scene.admitted(pod, "large"))["cpu"] == "1500m", "the webhook to know")
    scene.add_nodes("small", cpu="2")
    for name in "abc":
        scene.running(2, name)
        assert scene.by_node(name)["small"] == {"cpu": "333m"}
    scene.api.create(objects.pod("filler", scene.namespace, [main({"cpu": "15"})], nodeName="large"))
    wait_for(lambda: requests_of(scene.admitted(pod, "large"))["cpu"] == "700m", "the node to count as full")
