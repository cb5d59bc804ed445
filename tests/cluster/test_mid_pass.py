"""Each eviction rests on the cluster as it is at that moment, and not as it was when the pass began."""

import time

import pytest

from tests.cluster.scene import FAST_UPDATER, entry, is_ready, wait_passes
from vpa_common.api.codec import format_time
from vpa_lab.waiting import wait_for

TARGET = entry({"memory": "600Mi"})


@pytest.fixture(scope="module")
def proxy(lab):
    with lab.sandbox():
        yield lab.proxy()


@pytest.fixture(scope="module")
def updater(lab, proxy):
    flag = "--use-admission-controller-status=false"
    return lab.start_service("updater", *FAST_UPDATER, flag, kubeconfig=proxy.kubeconfig)


@pytest.fixture(autouse=True)
def node(scene, proxy, updater):
    scene.add_nodes("a")
    yield
    proxy.normal()


def name_of(pod):
    return pod["metadata"]["name"]


def keep_ready(scene, pods):
    names = set(map(name_of, pods))
    scene.lab.kubelets.set_readiness(scene.namespace, lambda pod: name_of(pod) in names)
    wait_for(lambda: {name_of(pod) for pod in scene.pods() if is_ready(pod)} == names, "the readiness")


def hold_first_of_four_evictions(scene, proxy):
    """Returns the eight pods in the order of their eviction."""
    pods = sorted(scene.workload(replicas=8), key=name_of)
    keep_ready(scene, pods)
    proxy.go_silent(method="POST", path="/eviction")
    scene.vpa_at(TARGET)
    wait_for(lambda: proxy.count("POST", f"{name_of(pods[0])}/eviction"), "the first eviction")
    return pods


def test_siblings_that_go_down_in_the_middle_of_a_pass_are_counted(scene, proxy, updater):
    pods = hold_first_of_four_evictions(scene, proxy)
    keep_ready(scene, pods[:-2])
    proxy.normal()
    wait_passes(updater, 1)
    assert sum(map(is_ready, scene.pods())) == 4


def test_a_vpa_that_is_turned_off_in_the_middle_of_a_pass_loses_no_more_pods(scene, proxy, updater):
    hold_first_of_four_evictions(scene, proxy)
    scene.edit_vpa(updatePolicy={"updateMode": "Off"})
    proxy.normal()
    wait_passes(updater, 1)
    assert scene.evictions() == 1


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda scene: scene.api.patch("Node", "a", {"spec": {"unschedulable": True}}), "NoRoom"),
        (lambda scene: scene.quota(pods="1"), "QuotaExceeded"),
    ],
    ids=["cordon", "quota"],
)
def test_room_that_goes_in_the_middle_of_a_pass_stops_it(scene, proxy, change, reason):
    hold_first_of_four_evictions(scene, proxy)
    change(scene)
    proxy.normal()
    scene.says(reason)
    assert scene.evictions() == 1


def test_a_vpa_that_cannot_be_read_again_says_so(scene, proxy):
    scene.workload()
    proxy.answer(403, method="GET", path="/verticalpodautoscalers/web")
    scene.vpa_at(TARGET)
    assert "cannot confirm the VPA" in scene.says("StaleCache")
    assert scene.evictions() == 0


def test_a_new_status_in_the_middle_of_a_pass_does_not_end_it(scene, proxy, updater):
    hold_first_of_four_evictions(scene, proxy)
    scene.set_status(entry({"memory": "100Mi"}))
    proxy.normal()
    wait_passes(updater, 1)
    assert scene.evictions() == 4


def mark_as_an_eviction_does(scene, pod):
    condition = {"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}
    condition["lastTransitionTime"] = format_time(time.time())  # Kubernetes clears an old mark.
    patch = [{"op": "add", "path": "/status/conditions/-", "value": condition}]
    scene.api.patch("Pod", name_of(pod), patch, scene.namespace, "status")


def test_an_eviction_that_was_cut_short_counts_against_the_tolerance(scene, updater):
    first, second = sorted(scene.workload(), key=name_of)
    keep_ready(scene, [first, second])
    mark_as_an_eviction_does(scene, second)
    scene.vpa_at(TARGET)
    wait_for(scene.evictions, "an eviction")
    wait_passes(updater, 1)
    assert [name_of(pod) for pod in scene.pods() if is_ready(pod)] == [name_of(first)]
