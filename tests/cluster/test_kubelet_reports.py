"""Reports from kubelets that look like a failure or like news, and are neither."""

import pytest

from tests.cluster.scene import MI, SCALED_LIMITS, entry, main, requests_of, wait_passes
from vpa_lab.waiting import wait_for

pytestmark = pytest.mark.usefixtures("services")


@pytest.fixture(autouse=True)
def node(scene):
    scene.add_nodes("a")


def applied(pod, side):
    return pod["status"]["containerStatuses"][0]["resources"][side]


def test_rounded_sizes_hold_up_no_resize(scene):
    scene.lab.kubelets.set_rounding(scene.namespace, True)
    size = {"cpu": "420m", "memory": "100M"}
    pods = scene.workload(containers=[main(size, size)])
    assert applied(pods[0], "limits")["cpu"] == "417m"
    before = scene.uids()
    scene.vpa_at(mode="InPlace")
    for cpu in ("600m", "900m"):
        scene.set_status(entry({"cpu": cpu}))
        scene.sized(2, cpu=cpu, memory="100M")
    assert scene.uids() == before


@pytest.mark.parametrize("is_guaranteed", [False, True], ids=["burstable", "guaranteed"])
def test_a_limit_that_is_in_use_is_raised_and_the_rest_is_applied(scene, services, is_guaranteed):
    size = {"cpu": "100m", "memory": "1Gi"}
    old, _ = scene.workload(containers=[main(size, size if is_guaranteed else {"memory": "1Gi"})])
    before = scene.uids()
    scene.lab.kubelets.set_memory_in_use(scene.namespace, 600 * MI)
    scene.vpa_at(
        entry({"cpu": "400m", "memory": "300Mi"}), mode="InPlaceOrRecreate", resourcePolicy=SCALED_LIMITS
    )
    wanted = {"cpu": "400m", "memory": "690Mi" if is_guaranteed else "300Mi"}
    scene.running(
        2,
        where=lambda pod: applied(pod, "requests") == wanted and applied(pod, "limits")["memory"] == "690Mi",
    )
    versions = {pod["metadata"]["generation"] for pod in scene.pods()}
    wait_passes(services.updater)
    assert scene.uids() == before
    assert {pod["metadata"]["generation"] for pod in scene.pods()} == versions
    like = {**old, "containers": old["spec"]["containers"]}
    wait_for(
        lambda: requests_of(scene.admitted(like), side="limits")["memory"] == "690Mi", "new pods to get it"
    )


def test_an_old_kill_in_the_last_state_raises_no_memory(scene, services):
    size = {"cpu": "100m", "memory": "1Gi"}
    for pod in scene.workload(containers=[main(size, size)]):
        name = pod["metadata"]["name"]
        scene.lab.kubelets.oom_kill(scene.namespace, name, "main", seconds_ago=54 * 24 * 3600, ran_for=30)
    scene.use(("100m", "300Mi"))
    scene.vpa(mode="InPlaceOrRecreate")
    wait_for(scene.target, "a recommendation")
    wait_passes(services.recommender)
    assert scene.target()["memory"] < 400 * MI
    assert not scene.events("OomRecovery")
