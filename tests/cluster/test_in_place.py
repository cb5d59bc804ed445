"""In-place resizes with each outcome that a kubelet can report, and the startup boost."""

import json

import pytest

from tests.cluster.scene import entry, main, requests_of, wait_passes
from vpa_lab import objects
from vpa_lab.waiting import wait_for

pytestmark = pytest.mark.usefixtures("services")

TARGET = entry({"memory": "600Mi"})


@pytest.fixture(autouse=True)
def node(scene):
    scene.add_nodes("a")


def applied(pod):
    return pod["status"]["containerStatuses"][0]["resources"]["requests"]


def resized_to(scene, memory, count=2):
    return scene.running(count, where=lambda pod: applied(pod)["memory"] == memory)


@pytest.mark.parametrize("mode", ["InPlaceOrRecreate", "InPlace"])
def test_a_pod_and_its_sidecar_are_resized_and_keep_their_uid(scene, mode):
    proxy = objects.container("proxy", {"memory": "50Mi"}, restartPolicy="Always")
    scene.workload(
        containers=[main({"memory": "300Mi"}, {"memory": "450Mi"})], pod_spec={"initContainers": [proxy]}
    )
    before = scene.uids()
    scene.vpa_at(TARGET, entry({"memory": "80Mi"}, "proxy"), mode=mode)
    resized_to(scene, "600Mi")
    wait_for(lambda: len(scene.resize_messages()) == 2, "Events")
    assert scene.uids() == before
    for pod in scene.pods():
        assert (requests_of(pod, side="limits"), requests_of(pod, "proxy")) == (
            {"memory": "900Mi"},
            {"memory": "80Mi"},
        )
        annotations = pod["metadata"]["annotations"]
        assert annotations["vpaInPlaceUpdated"] == "true"
        assert json.loads(annotations["scoped-vpa.io/original-resources"])["main"]["requests"] == {
            "memory": "300Mi"
        }


def test_a_stuck_resize_falls_back_to_one_eviction(scene, services):
    scene.workload()
    scene.lab.kubelets.set_resize_outcome(scene.namespace, "Infeasible")
    scene.vpa_at(TARGET, mode="InPlaceOrRecreate")
    resized_to(scene, "600Mi")
    wait_passes(services.updater)
    assert scene.evictions() == 2


def test_a_resize_that_is_no_longer_wanted_is_withdrawn(scene):
    scene.workload()
    before = scene.uids()
    scene.lab.kubelets.set_resize_outcome(scene.namespace, "Deferred")
    scene.vpa_at(TARGET, mode="InPlaceOrRecreate")
    scene.sized(2, memory="600Mi")
    scene.set_status(entry({"memory": "100Mi"}))
    scene.sized(2, memory="100Mi")
    assert scene.uids() == before


def test_a_change_of_qos_class_needs_an_eviction_which_in_place_never_does(scene, services):
    scene.workload(containers=[main()])
    scene.vpa_at(TARGET, mode="InPlace")
    assert "QoS" in scene.says("ResizeNotPossible")
    assert scene.evictions() == 0
    scene.edit_vpa(updatePolicy={"updateMode": "InPlaceOrRecreate"})
    scene.sized(2, memory="600Mi")
    wait_passes(services.updater)
    assert scene.evictions() == 2


@pytest.mark.parametrize(
    ("mode", "boosted", "settled"), [("Initial", "600m", "200m"), ("Off", "300m", "100m")]
)
def test_a_boost_lasts_until_the_pod_is_ready_even_for_a_single_replica(
    scene, services, mode, boosted, settled
):
    (old,) = scene.workload(
        replicas=1, containers=[main({"cpu": "100m", "memory": "100Mi"}, {"cpu": "200m"})]
    )
    scene.vpa_at(entry({"cpu": "200m"}), mode=mode, startupBoost={"cpu": {"type": "Factor", "factor": 3}})
    scene.wait_for_webhook(old, cpu=boosted)
    scene.lab.kubelets.set_readiness(scene.namespace, lambda pod: False)
    scene.delete_pod(old)
    wait_passes(services.updater)
    (pod,) = scene.sized(1, cpu=boosted)
    assert json.loads(pod["metadata"]["annotations"]["vpaCpuStartupBoost/main"])["limits"] == {"cpu": "200m"}
    scene.lab.kubelets.set_readiness(scene.namespace, None)
    (after,) = scene.running(
        1, where=lambda pod: "vpaCpuStartupBoost/main" not in pod["metadata"]["annotations"]
    )
    assert (after["metadata"]["uid"], requests_of(after)["cpu"]) == (pod["metadata"]["uid"], settled)
    assert requests_of(after, side="limits") == {"cpu": f"{int(settled[:-1]) * 2}m"}
