"""What keeps a size from harming an application: learning, limits, people's own changes, and budgets."""

import json

import pytest

from tests.cluster.scene import (
    MI,
    SCALED_LIMITS,
    VPA,
    amount,
    entry,
    is_ready,
    main,
    requests_of,
    wait_passes,
)
from vpa_lab import objects
from vpa_lab.errors import LabError
from vpa_lab.waiting import wait_for

pytestmark = pytest.mark.usefixtures("services")

IN_PLACE = "InPlaceOrRecreate"
PAUSED = "scoped-vpa.io/paused"
LARGE = {"cpu": "1", "memory": "2Gi"}
SMALL = {"cpu": "100m", "memory": "300Mi"}


@pytest.fixture(autouse=True)
def node(scene):
    scene.add_nodes("a", cpu="64", memory="256Gi")


def memory(pod, side="requests", container="main"):
    return amount(requests_of(pod, container, side)["memory"], "memory") // MI


def new_pod(scene, like, requests, limits=None):
    return scene.admitted(like | {"containers": [main(requests, limits)]})


def test_a_new_vpa_grows_a_request_but_lowers_nothing_until_it_has_learnt(scene, services):
    template = {"cpu": "100m", "memory": "1Gi"}
    scene.use(("400m", "50Mi"))
    pod, _ = scene.workload(containers=[main(template, LARGE)])
    scene.vpa(mode=IN_PLACE, updatePolicy={"learningPeriod": "24h"})
    assert "until" in scene.says("LowConfidence")
    grown = scene.running(2, where=lambda pod: requests_of(pod)["cpu"] != "100m")
    wait_passes(services.updater)
    for each in (*grown, *scene.pods(), new_pod(scene, pod, template, LARGE)):
        assert (memory(each), memory(each, "limits")) == (1024, 2048)
    wait_for(
        lambda: services.updater.metric("vpa_updater_held_pods", reason="LowConfidence") == 2, "the gauge"
    )

    scene.edit_vpa(updatePolicy={"learningPeriod": "0s"})
    scene.sized(2, memory="250Mi")
    scene.wait_for_resize_event("memory request 1Gi -> 250Mi")


def test_a_limit_stays_above_declared_memory_and_under_a_process_that_read_it(scene):
    from_limit = {"name": "GOMEMLIMIT", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory"}}}
    declarations = {
        "jvm": {"command": ["java", "-Xmx3g", "-jar", "app.jar"]},
        "go": {"env": [{"name": "GOMEMLIMIT", "value": "1800MiB"}]},
        "cache": {"volumeMounts": [{"name": "shm", "mountPath": "/cache"}]},
        "reader": {"env": [from_limit]},
        "kept": {},
        "plain": {},
    }
    containers = [
        objects.container(name, {"memory": "2Gi"}, {"memory": "4Gi"}, **extra)
        for name, extra in declarations.items()
    ]
    volumes = [{"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "2Gi"}}]
    scene.workload(containers=containers, pod_spec={"volumes": volumes})
    policies = {
        "containerPolicies": [
            {"containerName": "kept", "keepLimits": ["cpu", "memory"]},
            *SCALED_LIMITS["containerPolicies"],
        ]
    }
    entries = [entry({"memory": "300Mi"}, name) for name in declarations]
    scene.vpa_at(*entries, mode=IN_PLACE, resourcePolicy=policies)

    def is_sized(pod):
        return all(memory(pod, container=name) == 300 for name in declarations)

    def limits(pod):
        return {name: memory(pod, "limits", name) for name in declarations}

    pod, _ = scene.running(2, where=is_sized)
    running = {"jvm": 3840, "go": 2250, "cache": 2356, "reader": 4096, "kept": 4096, "plain": 600}
    assert limits(pod) == running
    assert limits(scene.admitted(pod | {"containers": containers})) == running | {"reader": 600}


def test_a_mistaken_bound_gets_a_warning_and_is_never_applied(scene):
    scene.workload(containers=[main({"memory": "100Mi"}, {"memory": "200Mi"})])
    policy = {"containerName": "*", "maxAllowed": {"memory": 512}, "minAllowed": {"mem": "1Gi"}}
    vpa = objects.vpa("web", scene.namespace, "Deployment", resourcePolicy={"containerPolicies": [policy]})
    scene.use(("10m", "50Mi"))
    with pytest.raises(LabError, match=r"(?s)minAllowed mem.*512 bytes"):
        scene.lab.kubectl("create", "--warnings-as-errors", "-f", "-", stdin=json.dumps(vpa))
    assert "512" in scene.says("InvalidPolicy")
    assert all(memory(pod, "limits") == 200 for pod in scene.sized(2, cpu="23m", memory="100Mi"))


def test_pods_keep_their_size_when_the_status_and_history_are_lost(scene, services):
    template = {"cpu": "100m", "memory": "300Mi"}
    pod, _ = scene.workload(containers=[main(template)])
    scene.vpa_at(entry({"cpu": "100m", "memory": "3500Mi"}))
    scene.sized(2, memory="3500Mi")
    scene.api.delete(VPA, "web", scene.namespace)

    scene.use(("10m", "200Mi"))
    scene.vpa(updatePolicy={"learningPeriod": "24h"})
    scene.says("LowConfidence")
    before = scene.uids()
    wait_passes(services.updater)
    assert scene.target()["memory"] < 300 * MI
    assert scene.uids() == before
    assert memory(new_pod(scene, pod, template)) == 3500


def test_a_resize_that_restarts_a_container_obeys_a_disruption_budget(scene, services):
    restarts = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
    scene.workload(containers=[main({"memory": "100Mi"}, resizePolicy=restarts)], replicas=4)
    budget = {"minAvailable": 4, "selector": {"matchLabels": {"app": "web"}}}
    scene.create("PodDisruptionBudget", "web", budget, "policy/v1")
    scene.lab.kubelets.set_readiness(scene.namespace, lambda pod: memory(pod) == 100)
    wait_passes(services.updater, 1)
    scene.vpa_at(entry({"memory": "600Mi"}), mode=IN_PLACE)
    assert "allows no restart" in scene.says("DisruptionBudget")
    scene.sized(4, memory="100Mi")

    scene.api.patch("PodDisruptionBudget", "web", {"spec": {"minAvailable": 3}}, scene.namespace)
    wait_for(lambda: not all(map(is_ready, scene.pods())), "one restart")
    wait_passes(services.updater)
    assert sorted(map(memory, scene.pods())) == [100, 100, 100, 600]
    scene.edit_vpa(updatePolicy={"disabledSafeguards": ["RestartBudget"]})
    wait_for(lambda: sorted(map(memory, scene.pods())) == [100, 100, 600, 600], "what the tolerance allows")
    scene.lab.kubelets.set_readiness(scene.namespace, None)
    scene.sized(4, memory="600Mi")


def test_a_raised_template_and_a_resize_by_hand_are_floors(scene, services):
    scene.workload(containers=[main(LARGE)])
    scene.vpa_at(entry(SMALL), mode=IN_PLACE)
    pod, _ = scene.sized(2, **SMALL)
    by_hand = '{"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "2"}}}]}}'
    name = pod["metadata"]["name"]
    scene.lab.kubectl("patch", "pod", name, "-n", scene.namespace, "--subresource=resize", "-p", by_hand)
    assert "by hand" in scene.says("ManualResize")
    wait_passes(services.updater)
    assert sorted(requests_of(each)["cpu"] for each in scene.pods()) == ["100m", "2"]

    raised = {"template": {"spec": {"containers": [main({"cpu": "1", "memory": "3Gi"})]}}}
    scene.api.patch("Deployment", "web", {"spec": raised}, scene.namespace)
    scene.sized(2, cpu="2", memory="3Gi")
    assert "3Gi" in scene.says("TemplateRaised")
    wait_passes(services.updater)
    scene.sized(2, cpu="2", memory="3Gi")


@pytest.mark.parametrize("mode", [IN_PLACE, "Recreate"])
def test_pause_freezes_sizes_and_restore_goes_back_to_the_template(scene, services, mode):
    def annotate(value):
        scene.api.patch(VPA, "web", {"metadata": {"annotations": {PAUSED: value}}}, scene.namespace)

    pod, _ = scene.workload(containers=[main(LARGE)])
    scene.vpa_at(entry(SMALL), mode=mode)
    scene.sized(2, **SMALL)
    wait_passes(services.updater, 1)
    annotate("true")
    scene.says("Paused")
    scene.set_status(entry({"cpu": "500m", "memory": "600Mi"}))
    wait_passes(services.updater)
    scene.sized(2, **SMALL)
    assert requests_of(new_pod(scene, pod, LARGE)) == SMALL

    annotate("restore")
    scene.sized(2, **LARGE)
    assert requests_of(new_pod(scene, pod, LARGE)) == LARGE
    annotate(None)
    scene.sized(2, cpu="500m", memory="600Mi")
    wait_for(lambda: "Paused" not in scene.conditions(), "the condition to go")
