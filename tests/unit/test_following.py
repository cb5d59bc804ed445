"""The updater under Responsive: CPU follows load in place, and a memory limit rises before the kill."""

import json

import pytest

from tests.unit import builders
from tests.unit.planning import Planning
from tests.unit.workload import DAY, HOUR, SCALED_LIMITS, Workload
from vpa_common.api.codec import format_time
from vpa_updater.decisions import Action

MEMORY = "256Mi"
USUAL = {"cpu": "200m", "memory": MEMORY}
KEEP_LIMITS = {"keepLimits": ["cpu", "memory"]}
NEVER = [{"schedule": "0 0 29 2 *", "duration": "1m"}]
RESIZE_BOTH = [Action.RESIZE] * 2


def following(millicores, memory=MEMORY, startup="200m", name="main"):
    """An entry as the Responsive estimator makes it."""
    target, lower, upper = (
        {"cpu": f"{round(millicores * share)}m", "memory": memory} for share in (1, 0.95, 1.05)
    )
    return builders.entry(target, name, lower, upper) | {"startupCpu": startup}


def load(app, millicores, mode="InPlaceOrRecreate", policy=None, rules=None, status=None, **entry):
    app.put_vpa(
        following(millicores, **entry),
        strategy="Responsive",
        policies=[{"containerName": "main", **policy}] if policy else [],
        updatePolicy={"updateMode": mode, **(rules or {})},
        status=status,
    )


def cpu(app, side="requests"):
    return app.sizes(side, "cpu")


def restarts_for(resource):
    return {"resizePolicy": [{"resourceName": resource, "restartPolicy": "RestartContainer"}]}


def hold_back(app, millicores, reason):
    """The kubelet answers that it has not given the first pod this much CPU."""
    pod = next(iter(app.pods.values()))
    resources = pod["spec"]["containers"][0]["resources"]
    pod["status"]["containerStatuses"][0]["resources"] = json.loads(json.dumps(resources))
    resources["requests"]["cpu"] = f"{millicores}m"
    pending = {"type": "PodResizePending", "status": "True", "reason": reason}
    pod["status"]["conditions"].append(pending | {"lastTransitionTime": format_time(app.now)})
    app._store(pod)


def settle(app):
    pod = next(iter(app.pods.values()))
    del pod["status"]["containerStatuses"][0]["resources"], pod["status"]["conditions"][1:]
    app._store(pod)


@pytest.mark.parametrize("mode", ["InPlaceOrRecreate", "InPlace"])
@pytest.mark.parametrize("replicas", [1, 6])
def test_every_pod_follows_in_one_pass_whatever_the_replicas_and_the_pdb(mode, replicas):
    app = Workload(USUAL, replicas=replicas)
    pdb = {
        "metadata": {"name": "web", "namespace": "default"},
        "spec": {"selector": {}, "maxUnavailable": 0},
        "status": {"disruptionsAllowed": 0},
    }
    app.view.pdbs._store(json.dumps(pdb).encode())
    for millicores in (1600, 100):
        load(app, millicores, mode)
        assert app.run(1) == [Action.RESIZE] * replicas
        assert cpu(app) == [f"{millicores}m"] * replicas
    load(app, 104, mode)
    assert app.run(after=DAY) == []


def test_memory_does_not_move_with_cpu():
    app = Workload(USUAL)
    entry = following(800, "270Mi")
    entry["lowerBound"]["memory"] = "200Mi"
    app.put_vpa(entry, strategy="Responsive", mode="InPlaceOrRecreate")
    assert app.run() == RESIZE_BOTH
    assert (cpu(app), app.sizes()) == (["800m"] * 2, [MEMORY] * 2)
    load(app, 400, memory="1Gi")
    app.run()
    assert (cpu(app), app.sizes()) == (["400m"] * 2, ["1Gi"] * 2)


def test_no_container_is_restarted_and_no_pod_evicted_to_follow_load():
    app = Workload(USUAL, container=restarts_for("cpu"))
    load(app, 1600)
    assert app.run() == [] and "would restart main" in app.whys["ResizeNotPossible"]

    app = Workload(USUAL)
    load(app, 1600, "Recreate")  # The recommender has yet to see this mode.
    assert app.run() == []

    app.view.resize_support = app.view.resize_support._replace(is_served=False)
    load(app, 1600)
    assert app.run() == [] and "1.33" in app.whys["ResizeNotPossible"]


def test_a_refusal_of_cpu_does_not_get_the_pod_evicted_for_its_memory():
    app = Workload(USUAL)
    load(app, 1600, memory="1Gi")
    for pod in app.context().pods:
        app.state.expectations.note_refused_resize(pod, "refused", app.now, follows_load=True)
    assert app.run(3) == RESIZE_BOTH
    assert (cpu(app), app.sizes()) == (["200m"] * 2, ["1Gi"] * 2)


@pytest.mark.parametrize(("reason", "passes_waited"), [("Infeasible", 0), ("Deferred", 5)])
def test_what_the_kubelet_turns_down_is_withdrawn_and_tried_again_later(reason, passes_waited):
    app = Workload(USUAL, replicas=1)
    load(app, 1600, rules={"minReplicas": 1})
    hold_back(app, 1000, reason)
    assert app.run(passes_waited) == []
    assert app.run(1) == [Action.RESIZE] and cpu(app) == ["200m"]
    settle(app)
    assert app.run(3) == [] and "withdrawn" in app.whys["ResizeNotPossible"]
    assert app.run(3) == [Action.RESIZE] and cpu(app) == ["1600m"]


def test_a_deferred_resize_is_withdrawn_once_the_load_has_gone():
    app = Workload(USUAL, replicas=1)
    load(app, 200)
    hold_back(app, 1600, "Deferred")
    assert app.run(1) == [Action.RESIZE] and cpu(app) == ["200m"]


@pytest.mark.parametrize(
    ("details", "reason"),
    [
        ({"rules": {"windows": NEVER}}, "OutsideWindow"),
        (
            {
                "status": {
                    "learning": {
                        "recommender": "default",
                        "containers": [{"containerName": "main", "cpuUntil": "2040-01-01T00:00:00Z"}],
                        "cpuPeriodSeconds": HOUR,
                        "memoryPeriodSeconds": DAY,
                    }
                }
            },
            "LowConfidence",
        ),
    ],
    ids=["outside a window", "while learning"],
)
def test_cpu_may_grow_when_it_may_not_shrink(details, reason):
    app = Workload(USUAL)
    load(app, 50, **details)
    assert app.run() == [] and reason in app.whys
    load(app, 900, **details)
    assert app.run() == RESIZE_BOTH and cpu(app) == ["900m"] * 2


def test_cpu_falls_by_the_allowed_steps():
    app = Workload({"cpu": "1", "memory": MEMORY})
    load(app, 100, rules={"maxDecrease": {"percent": 50, "every": "1h"}})
    seen = []
    for _ in range(5):
        app.run(after=HOUR)
        seen += set(cpu(app))
    assert seen == ["500m", "250m", "125m", "100m", "100m"]


def test_a_paused_vpa_neither_follows_load_nor_raises_a_limit():
    app = Workload(USUAL, {"memory": "1Gi"})
    paused = {"annotations": {"scoped-vpa.io/paused": "true"}}
    app.put_vpa(
        following(900), strategy="Responsive", mode="InPlaceOrRecreate", metadata=paused, status=near(app)
    )
    assert app.run() == [] and "Paused" in app.whys


def test_a_new_pod_starts_with_steadys_cpu_and_keeps_it_until_it_has_warmed_up():
    app = Workload(USUAL, replicas=1)
    load(app, 1600, startup="500m")
    assert app.new_size(resource="cpu") == "1600m"
    load(app, 30, startup="500m")
    app.replace("web-0")
    app.set_ready(False)
    assert app.run() == [] and cpu(app) == ["500m"]
    app.set_ready(True)
    assert app.run(4) == []
    assert app.run(1) == [Action.RESIZE] and cpu(app) == ["30m"]


@pytest.mark.parametrize(
    ("limits", "policy", "millicores", "expected"),
    [
        ({"cpu": "400m"}, None, 1000, ("1", "2")),
        ({"cpu": "400m"}, None, 30, ("30m", "400m")),
        ({"cpu": "400m"}, SCALED_LIMITS, 30, ("30m", "300m")),
        ({"cpu": "400m"}, KEEP_LIMITS, 1000, ("400m", "400m")),
        ({"cpu": "400m", "memory": MEMORY}, KEEP_LIMITS, 1000, ("399m", "400m")),
        (USUAL, None, 1000, ("1", "1")),
        (USUAL, SCALED_LIMITS, 30, ("150m", "150m")),
    ],
    ids=[
        "up",
        "not down",
        "down to Steady's",
        "kept",
        "kept, and Burstable",
        "Guaranteed up",
        "Guaranteed down",
    ],
)
def test_the_cpu_limit(limits, policy, millicores, expected):
    app = Workload(USUAL, limits)
    load(app, millicores, policy=policy, startup="150m")
    assert app.run() == RESIZE_BOTH
    assert set(zip(cpu(app), cpu(app, "limits"), strict=True)) == {expected}


def test_following_load_does_not_pass_less_memory_as_good():
    app = Workload({"cpu": "1", "memory": "1Gi"})
    for millicores, memory in ((1000, "1Gi"), (1000, "512Mi"), (1000, MEMORY), (500, MEMORY), (300, MEMORY)):
        load(app, millicores, memory=memory)
        app.run(after=HOUR)
    app.crash()
    app.crash()
    app.run()
    assert "RolledBack" in app.whys and app.sizes() == ["1Gi"] * 2


def test_a_pod_that_burns_cpu_and_never_gets_ready_is_still_rolled_back():
    app = Workload({"cpu": "200m", "memory": "1Gi"})
    for memory in ("1Gi", MEMORY):
        load(app, 200, memory=memory)
        app.run()
    app.set_ready(False)
    load(app, 900)
    app.run(1)
    assert cpu(app) == ["900m"] * 2
    app.run(1, after=HOUR)
    app.set_ready(True)
    app.run()
    assert "RolledBack" in app.whys and app.sizes() == ["1Gi"] * 2


def test_pods_of_several_workloads_share_what_a_full_node_has_left():
    cluster = Planning()
    cluster.put_node("a", cpu="1300m")
    for name, millicores in (("web", 2100), ("api", 1100), ("db", 1100)):
        cluster.put_workload("ReplicaSet", name, replicas=1)
        cluster.put_pod(name, "a", owner=("ReplicaSet", name))
        target = {"kind": "ReplicaSet", "name": name}
        entry = following(millicores)
        for part in ("target", "lowerBound", "upperBound"):
            del entry[part]["memory"]
        cluster.put_vpa(entry, name=name, targetRef=target, strategy="Responsive", mode="InPlaceOrRecreate")
    decisions = cluster.one_pass()
    assert {each.pod.name: each.containers[0].resources.requests["cpu"] for each in decisions} == {
        "web": 600,
        "api": 350,
        "db": 350,
    }
    assert all(each.action is Action.RESIZE and each.whys[0].reason.name == "NoRoom" for each in decisions)


def near(app):
    """A status which says that the first pod is near the limit that it has now."""
    found = {"podName": next(iter(app.pods)), "containerName": "main", "limit": app.sizes("limits")[0]}
    return {"nearMemoryLimit": [found]}


def fill_every_limit(app, **details):
    limits = []
    for _ in range(10):
        load(app, 200, status=near(app), **details)
        if actions := app.run():
            assert actions == [Action.RESIZE]
            limits.append(app.sizes("limits")[0])
    return limits


@pytest.mark.parametrize(
    ("request_", "details", "limits"),
    [
        (MEMORY, {}, ["1280Mi", "1600Mi", "2Gi"]),
        (MEMORY, {"policy": KEEP_LIMITS, "rules": {"windows": NEVER}}, ["1280Mi", "1600Mi", "2Gi"]),
        (MEMORY, {"policy": {"maxLimits": {"memory": "1500Mi"}}}, ["1280Mi", "1500Mi"]),
        ("1Gi", {"memory": "1Gi"}, ["1280Mi", "1600Mi", "2Gi"]),
    ],
    ids=["by default", "kept limits and no window", "maxLimits", "Guaranteed"],
)
def test_a_memory_limit_that_is_neared_rises_in_place_up_to_a_ceiling(request_, details, limits):
    app = Workload({"cpu": "200m", "memory": request_}, {"cpu": "200m", "memory": "1Gi"})
    assert fill_every_limit(app, **details) == limits
    assert "that is its ceiling" in app.whys["NearMemoryLimit"]
    assert app.sizes("limits")[1] == "1Gi"
    assert app.sizes()[0] == (limits[-1] if request_ == "1Gi" else request_)


def test_a_limit_that_the_recommendation_has_already_doubled_still_rises():
    app = Workload({"cpu": "200m", "memory": "64Mi"}, {"memory": "128Mi"})
    load(app, 200)
    app.run()
    assert fill_every_limit(app) == ["640Mi", "800Mi", "1Gi"]


@pytest.mark.parametrize("strategy", ["Responsive", "Steady"])
@pytest.mark.parametrize(("target", "others"), [("3", {"web": 3000}), ("100m", {})], ids=["busy", "idle"])
def test_a_min_allowed_that_no_node_can_meet_takes_no_room_from_a_neighbour(strategy, target, others):
    cluster = Planning()
    cluster.put_node("a", cpu="4")
    for name, least, wanted, used in (("greedy", "64", "64", "500m"), ("web", "1m", target, target)):
        cluster.put_workload("ReplicaSet", name, replicas=1)
        cluster.put_pod(name, "a", owner=("ReplicaSet", name))
        follows = {"startupCpu": "100m"} if strategy == "Responsive" else {}
        cluster.put_vpa(
            builders.entry({"cpu": wanted}) | {"uncappedTarget": {"cpu": used}} | follows,
            name=name,
            targetRef={"kind": "ReplicaSet", "name": name},
            strategy=strategy,
            mode="InPlaceOrRecreate",
            policies=[{"containerName": "*", "minAllowed": {"cpu": least}}],
        )
    resized = {each.pod.name: each.containers[0].resources.requests["cpu"] for each in cluster.one_pass()}
    assert resized == {"greedy": 500} | others


def test_a_raised_limit_lasts_a_day_and_a_replacement_gets_it():
    app = Workload(USUAL, {"memory": "1Gi"})
    load(app, 200, status=near(app))
    assert app.view.troubled_controllers_by_vpa()
    app.run()
    load(app, 200, memory="128Mi")
    app.run()
    assert (app.sizes()[0], app.sizes("limits")[0], app.new_size("limits")) == ("128Mi", "1280Mi", "1280Mi")
    app.run(after=DAY + HOUR)
    assert app.new_size("limits") == "1Gi"


def test_a_limit_is_left_alone_if_raising_it_would_restart_the_container_or_is_not_ours_to_do():
    app = Workload(USUAL, {"memory": "1Gi"}, container=restarts_for("memory"))
    assert fill_every_limit(app) == [] and "would restart" in app.whys["NearMemoryLimit"]
    app = Workload(USUAL, {"memory": "1Gi"})
    assert fill_every_limit(app, policy={"controlledValues": "RequestsOnly"}) == []
    assert fill_every_limit(app, mode="Recreate") == []


@pytest.mark.parametrize(
    ("cpu_limit", "is_raised"), [("200m", False), ("1", True)], ids=["Guaranteed", "not"]
)
def test_under_an_hpa_on_memory_a_limit_rises_only_if_the_request_can_stay(cpu_limit, is_raised):
    app = Workload(USUAL, {"cpu": cpu_limit, "memory": MEMORY})
    request = {"containerName": "main", "resource": "memory", "request": MEMORY, "template": MEMORY}
    hpa = {"name": "web", "recommender": "default", "minReplicas": 2, "maxReplicas": 9, "case": "LeftAlone"}
    load(app, 200, status=near(app) | {"hpa": hpa | {"requests": [request]}})
    app.run()
    assert (app.sizes()[0], app.sizes("limits")[0]) == (MEMORY, "320Mi" if is_raised else MEMORY)
    assert is_raised or "HPA web" in app.whys["NearMemoryLimit"]
