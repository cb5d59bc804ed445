"""OOM recovery and rollback. The tests play the programs: they kill whatever has less than it needs."""

import json
from functools import partial
from pathlib import Path

import pytest

from tests.cli.invoking import vpa
from tests.cluster.scene import (
    FAST_UPDATER,
    MI,
    VPA,
    amount,
    entry,
    is_ready,
    main,
    requests_of,
    start_webhook,
    wait_passes,
)
from vpa_common.api.vpa_decoding import decode_vpa
from vpa_common.sizing.record import shard_name, version_1_name
from vpa_lab import objects
from vpa_lab.errors import ApiError, LabError
from vpa_lab.waiting import wait_for

STORED_RECORDS = Path(__file__).parents[1] / "data" / "stored" / "records"
IN_PLACE = "InPlaceOrRecreate"
LARGE = {"cpu": "1", "memory": "1Gi"}
SMALL = {"cpu": "25m", "memory": "250Mi"}
UPDATER = (*FAST_UPDATER, "--rollback-ready-timeout=2s")


@pytest.fixture(scope="module", autouse=True)
def webhook(lab):
    with lab.sandbox():
        yield start_webhook(lab)


@pytest.fixture(autouse=True)
def updater(scene):
    scene.add_nodes("a", cpu="64", memory="256Gi")
    return scene.lab.start_service("updater", *UPDATER)


def limit(pod, container="main"):
    return amount(requests_of(pod, container, "limits")["memory"], "memory") // MI


def name_of(pod):
    return pod["metadata"]["name"]


def kill_until_grown(scene, pod, container="main", crash_loop=False):
    """Returns the pod once the kubelet has given it more, or its replacement."""
    others = scene.uids() - {pod["metadata"]["uid"]}
    scene.lab.kubelets.oom_kill(scene.namespace, name_of(pod), container, ran_for=7200, crash_loop=crash_loop)

    def grown():
        (found,) = [each for each in scene.pods() if each["metadata"]["uid"] not in others] or [pod]
        reports = {each["name"]: each for each in found["status"]["containerStatuses"]}
        has_it = reports[container]["resources"]["limits"] == requests_of(found, container, "limits")
        return has_it and limit(found, container) > limit(pod, container) and found

    return wait_for(grown, "more memory")


def test_a_killed_pod_is_not_evicted_until_the_watch_shows_its_new_plan(scene, updater):
    updater.kill()
    proxy = scene.lab.proxy()
    updater = scene.lab.start_service("updater", *UPDATER, kubeconfig=proxy.kubeconfig)
    template = {"memory": "256Mi"}, {"memory": "1Gi"}
    pod, _ = scene.workload(containers=[main(*template)])
    scene.vpa_at(entry(template[0]), mode="Recreate")
    wait_passes(updater, 1)
    proxy.go_silent(method="WATCH", path="/sizingrecords")
    scene.lab.kubelets.oom_kill(scene.namespace, name_of(pod), "main", crash_loop=True)
    wait_for(lambda: updater.metric("vpa_updater_held_pods", reason="PlanPending"), "the eviction to be held")
    assert pod["metadata"]["uid"] in scene.uids()
    proxy.normal()
    wait_for(lambda: 1229 in map(limit, scene.pods()), "a larger replacement")
    assert pod["metadata"]["uid"] not in scene.uids()


def test_one_pod_of_six_that_needs_three_times_its_limit_runs_again(scene, updater):
    """Its siblings keep the percentile where it was, and no window is open."""
    template = {"memory": "256Mi"}, {"memory": "1Gi"}
    pod, *_ = scene.workload(containers=[main(*template)], replicas=6)
    never = [{"schedule": "0 0 29 2 *", "duration": "1m"}]
    scene.vpa_at(entry(template[0]), mode=IN_PLACE, updatePolicy={"minReplicas": 10, "windows": never})
    limits = [limit(pod)]
    while limits[-1] < 3 * 1024:
        limits.append(limit(pod := kill_until_grown(scene, pod)))
    assert limits == [1024, 1229, 1844, 3688]
    assert "3688Mi" in wait_for(lambda: "3688" in (text := scene.says("OomRecovery")) and text, "a condition")
    assert updater.metric("vpa_updater_oom_recoveries_total", vpa_namespace=scene.namespace) == 3

    updater.kill()
    assert limit(scene.admitted(pod | {"containers": [main(*template)]})) == 3688
    wait_passes(scene.lab.start_service("updater", *UPDATER))
    assert max(map(limit, scene.pods())) == 3688


def test_kills_do_not_feed_on_the_recommendation_and_a_leak_stops_at_a_ceiling(scene):
    scene.use(("10m", "200Mi"))
    (pod,) = scene.workload(containers=[main({"memory": "256Mi"}, {"memory": "1Gi"})], replicas=1)
    scene.vpa(mode=IN_PLACE, updatePolicy={"learningPeriod": "0s", "minReplicas": 1})
    recommender = scene.lab.start_service("recommender", "--recommender-interval=200ms")
    wait_for(scene.target, "a recommendation")
    while (before := limit(pod := scene.pods()[0])) < 8 * 1024:
        kill_until_grown(scene, pod)
        wait_passes(recommender, 2)
        assert limit(scene.pods()[0]) <= 2 * before
    scene.lab.kubelets.oom_kill(scene.namespace, name_of(pod), "main")
    assert "ceiling" in scene.says("OomCeilingReached")
    wait_passes(recommender)
    assert limit(scene.pods()[0]) == 8 * 1024


def test_a_small_sidecar_is_replaced_with_more_memory_where_the_mode_cannot_resize(scene):
    sidecar = objects.container("proxy", {"memory": "100Mi"}, {"memory": "100Mi"})
    (pod,) = scene.workload(containers=[main({"memory": "8Gi"}), sidecar], replicas=1)
    within_wide_bounds = entry({"memory": "100Mi"}, "proxy", {"memory": "10Mi"}, {"memory": "1Gi"})
    scene.vpa_at(entry({"memory": "8Gi"}), within_wide_bounds)
    assert limit(kill_until_grown(scene, pod, "proxy", crash_loop=True), "proxy") == 200
    scene.wait_for_evictions(1)


@pytest.mark.parametrize("mode", [IN_PLACE, "Recreate"])
def test_a_program_that_exits_with_too_little_gets_its_last_good_size_back(scene, updater, mode):
    scene.workload(containers=[main(LARGE)], replicas=1)
    scene.vpa_at(entry(SMALL), mode=mode, updatePolicy={"minReplicas": 1})
    (pod,) = scene.sized(1, **SMALL)
    for _ in range(2):
        scene.lab.kubelets.crash(scene.namespace, name_of(pod), "main", crash_loop=True)
    (larger,) = scene.sized(1, **LARGE)
    if mode == IN_PLACE:
        scene.lab.kubelets.restart(scene.namespace, name_of(larger), "main")
    assert "restarted 2 times" in scene.says("RolledBack")
    wait_for(lambda: scene.events("RolledBack"), "the Event")
    wait_for(lambda: scene.conditions()["RolledBack"]["status"] == "True", "the condition")

    updater.kill()
    wait_passes(scene.lab.start_service("updater", *UPDATER))
    scene.sized(1, **LARGE)
    assert requests_of(scene.admitted(pod | {"containers": [main(LARGE)]})) == LARGE


def test_a_program_that_is_too_slow_to_start_ends_ready(scene):
    scene.lab.kubelets.set_readiness(scene.namespace, lambda pod: requests_of(pod)["cpu"] == "1")
    scene.workload(containers=[main({"cpu": "1"}, {"cpu": "2"})])
    scene.create("PodDisruptionBudget", "web", {"minAvailable": 1, "selector": {}}, "policy/v1")
    scene.vpa_at(entry({"cpu": "25m"}))
    assert "did not become Ready" in scene.says("RolledBack")
    scene.running(2, where=lambda pod: is_ready(pod) and requests_of(pod, side="limits") == {"cpu": "2"})


def test_replicas_that_are_all_killed_under_a_budget_all_recover(scene):
    pods = scene.workload(containers=[main({"memory": "512Mi"}, {"memory": "512Mi"})], replicas=3)
    scene.create("PodDisruptionBudget", "web", {"maxUnavailable": 1, "selector": {}}, "policy/v1")
    scene.vpa_at(entry({"memory": "512Mi"}), mode="Off")
    for pod in pods:
        scene.lab.kubelets.crash(scene.namespace, name_of(pod), "main", crash_loop=True)
    budget = partial(scene.api.get, "PodDisruptionBudget", "web", scene.namespace)
    wait_for(
        lambda: budget()["status"]["desiredHealthy"] > budget()["status"]["currentHealthy"] == 0, "no pod"
    )
    scene.edit_vpa(updatePolicy={"updateMode": "Recreate"})
    wait_for(lambda: scene.status()["phase"] == "Settled", "the updater to act")
    for pod in pods:
        scene.lab.kubelets.oom_kill(scene.namespace, name_of(pod), "main", crash_loop=True)
    scene.running(3, where=lambda pod: limit(pod) == 615)
    assert scene.uids() == {pod["metadata"]["uid"] for pod in pods}
    assert "ran out of memory" in scene.says("PodsFailing")


def test_a_recovery_and_a_pause_outlive_their_vpa_while_the_updater_is_down(scene, updater):
    template = {"memory": "256Mi"}, {"memory": "1Gi"}
    pod, _ = scene.workload(containers=[main(*template)])
    scene.vpa_at(entry(template[0]), mode=IN_PLACE)
    kill_until_grown(scene, pod)
    run = partial(vpa, kubeconfig=scene.lab.kubeconfig)
    run("pause", "web", "-n", scene.namespace)
    wait_for(lambda: scene.status()["phase"] == "Paused", "the pause")
    updater.kill()
    scene.api.delete(VPA, "web", scene.namespace)
    wait_for(lambda: limit(scene.admitted(pod)) == 1024, "the webhook to lose the VPA")
    scene.vpa_at(entry(template[0]), mode=IN_PLACE)
    wait_for(lambda: limit(scene.admitted(pod)) == 1229, "the recovery to bind again")
    scene.lab.start_service("updater", *UPDATER)
    wait_for(lambda: scene.status()["phase"] == "Paused", "the pause to be inherited")
    assert "Resumed" in run("resume", "deployment/web", "-n", scene.namespace).out
    wait_for(lambda: scene.status()["phase"] == "Recovering", "the recovery to go on")
    changes = run("history", f"pod/{name_of(pod)}", "-n", scene.namespace, "-o", "json").json["changes"]
    (resize,) = (each for each in changes if each["action"] == "resize")
    assert resize["causes"][0]["reason"] == "OomRecovery" and resize["pods"] == [name_of(pod)]
    assert [resize[side][0]["limits"]["memory"] // MI for side in ("before", "after")] == [1024, 1229]


def test_each_way_out_warns_of_a_template_that_is_too_small(scene):
    pod, _ = scene.workload(containers=[main({"memory": "256Mi"}, {"memory": "1Gi"})])
    scene.vpa_at(entry({"memory": "256Mi"}), mode=IN_PLACE)
    kill_until_grown(scene, pod)
    patch = f"kubectl set resources deployment/web -n {scene.namespace} -c main --limits=memory=1229Mi"
    assert patch in scene.says("TemplateTooSmall")

    def warning(*words):
        try:
            scene.lab.kubectl(*words, "-n", scene.namespace, "--dry-run=server", "--warnings-as-errors")
        except LabError as error:
            return patch in str(error)

    off = json.dumps({"spec": {"updatePolicy": {"updateMode": "Off"}}})
    wait_for(lambda: warning("patch", "vpa", "web", "--type=merge", "-p", off), "a warning for Off")
    assert warning("delete", "vpa", "web")
    restore = partial(vpa, "restore", "-n", scene.namespace, kubeconfig=scene.lab.kubeconfig)
    assert (refused := restore("web")).code == 1 and patch in refused.err
    assert "skipped 1" in restore("--all").out
    assert (
        "dry run" in restore("--all", "--force", "--dry-run").out and scene.status()["phase"] == "Recovering"
    )
    restore("web", "--force")
    scene.running(2, where=lambda pod: limit(pod) == 1024)


@pytest.fixture
def memory_policy(scene):
    """Refuses memory requests over 1Gi in the test's namespace."""
    small = "!quantity(c.resources.requests.memory).isGreaterThan(quantity('1Gi'))"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    here = {"matchLabels": {"kubernetes.io/metadata.name": scene.namespace}}
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
            "validations": [{"expression": f"object.spec.containers.all(c, {small})", "message": "too big"}],
        },
        "ValidatingAdmissionPolicyBinding": {"policyName": scene.namespace, "validationActions": ["Deny"]},
    }
    for kind, spec in specs.items():
        scene.api.create({"kind": kind, "metadata": {"name": scene.namespace}, "spec": spec})
    yield
    for kind in specs:
        scene.api.delete(kind, scene.namespace)


def test_a_refused_replacement_is_quoted_and_made_with_the_old_size(scene, updater, memory_policy):
    pod, *_ = scene.workload(containers=[main({"memory": "300Mi"})], replicas=4)

    def is_enforced():
        try:
            scene.admitted(pod | {"containers": [main({"memory": "2Gi"})]})
        except ApiError as error:
            return "too big" in str(error)

    wait_for(is_enforced, "the policy")
    before = scene.uids()
    scene.vpa_at(entry({"memory": "1500Mi"}))
    assert "too big" in scene.says("RolledBack")
    scene.sized(4, memory="300Mi")
    wait_passes(updater)
    # The tolerance allows two. The second is called off if the first refusal is seen in time.
    evicted = len(before - scene.uids())
    assert evicted in (1, 2)
    scene.wait_for_evictions(evicted)


@pytest.mark.parametrize("fixture", sorted(STORED_RECORDS.glob("*.json")), ids=lambda path: path.stem)
def test_a_stored_record_of_each_released_format_still_binds_new_pods(scene, updater, fixture):
    """Each holds a rollback of CPU and an OOM kill with 1Gi. Its times were moved ahead."""
    updater.stop()
    template = {"cpu": "1", "memory": "256Mi"}, {"memory": "1Gi"}
    pod, _ = scene.workload(containers=[main(*template)])
    scene.vpa_at(entry({"cpu": "25m", "memory": "256Mi"}), mode=IN_PLACE)
    vpa = decode_vpa(json.dumps(scene.api.get(VPA, "web", scene.namespace)).encode())
    stored = json.loads(fixture.read_text())
    name = (version_1_name if stored["version"] == 1 else shard_name)(vpa, 0)
    scene.api.create(stored | {"metadata": {"name": name, "namespace": scene.namespace}})
    like = pod | {"containers": [main(*template)]}
    wait_for(lambda: limit(scene.admitted(like)) == 1229, "the recovery to bind")
    assert requests_of(scene.admitted(like))["cpu"] == "1"
    updater = scene.lab.start_service("updater", *UPDATER)
    records = partial(scene.api.list, "SizingRecord", scene.namespace)
    wait_for(lambda: {each["version"] for each in records()} == {2}, "the migration")
    wait_passes(updater)
    record = scene.api.get("SizingRecord", shard_name(vpa, 0), scene.namespace)
    assert "ownerReferences" not in record["metadata"]
    assert record["summary"]["rollback"] == stored["summary"]["rollback"]
    assert (limit(scene.admitted(like)), requests_of(scene.admitted(like))["cpu"]) == (1229, "1")
    assert {"RolledBack", "OomRecovery"} <= scene.conditions().keys()
