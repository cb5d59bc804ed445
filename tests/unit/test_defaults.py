"""A VPA that sets only its mode is safe."""

import json

import pytest

from tests.unit import builders
from tests.unit.workload import DAY, HOUR, LARGE, MODES, SCALED_LIMITS, SMALL, Workload
from vpa_common.api.annotations import DO_NOT_DISRUPT, SAFE_TO_EVICT
from vpa_common.api.meta import WorkloadId
from vpa_common.sizing.daemons import Daemon, node_share
from vpa_updater.decisions import Action

FLOOR = {"cpu": "25m", "memory": "250Mi"}


def all_sizes(app, side="requests", resource="memory"):
    return {*app.sizes(side, resource), app.new_size(side, resource)}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("request_", "limit", "target", "expected"),
    [("1Gi", "2Gi", "250Mi", "2Gi"), ("64Mi", "1400Mi", "1500Mi", "3000Mi"), ("1Gi", "1536Mi", "2Gi", "3Gi")],
    ids=["not lowered", "twice the request", "the template's ratio"],
)
def test_no_limit_is_lowered_and_none_grows_past_twice_its_request(mode, request_, limit, target, expected):
    app = Workload({"memory": request_}, {"memory": limit})
    app.recommend({"memory": target}, mode)
    app.run()
    assert (all_sizes(app), all_sizes(app, "limits")) == ({target}, {expected})


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("policy", [None, {"keepLimits": ["cpu", "memory"]}])
def test_a_guaranteed_pod_does_not_shrink(mode, policy):
    app = Workload(LARGE, LARGE)
    app.recommend(SMALL, mode, policy=policy)
    assert app.run() == [] and all_sizes(app) == {"1Gi"} and "StaysGuaranteed" in app.whys


@pytest.mark.parametrize(
    ("settings", "limit"),
    [
        ({"policy": SCALED_LIMITS}, "256Mi"),
        ({"updatePolicy": {"allowQosChange": True}}, "1Gi"),
        ({"policy": {"controlledValues": "RequestsOnly"}}, "1Gi"),
    ],
)
def test_each_way_out_lets_a_guaranteed_pod_shrink(settings, limit):
    app = Workload(LARGE, LARGE)
    app.recommend(SMALL, **settings)
    app.run()
    assert (all_sizes(app), all_sizes(app, "limits")) == ({"256Mi"}, {limit})


@pytest.mark.parametrize(("mode", "actions"), [("InPlaceOrRecreate", []), ("Recreate", [Action.EVICT] * 2)])
def test_a_ready_stateful_pod_is_not_evicted_in_an_in_place_mode(mode, actions):
    app = Workload(LARGE, LARGE)
    for pod in app.pods.values():
        pod["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
        app._store(pod)
    app.recommend(SMALL, mode, updatePolicy={"allowQosChange": True})
    assert app.run() == actions and ("StatefulPod" in app.whys) != bool(actions)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_single_replica_is_resized_if_that_restarts_nothing(restarts):
    policy = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}] * restarts
    app = Workload(LARGE, replicas=1, container={"resizePolicy": policy})
    app.recommend(SMALL)
    assert app.run() == [Action.RESIZE] * (not restarts) and ("TooFewReplicas" in app.whys) == restarts


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("template", "expected"), [("32Mi", "32Mi"), ("1Gi", "250Mi"), ("16Mi", "21Mi")])
def test_the_default_floor_stops_a_shrink_and_raises_nothing(mode, template, expected):
    app = Workload({"cpu": "25m", "memory": template})
    app.recommend(FLOOR, mode, used={"memory": "21Mi"})
    app.run()
    assert all_sizes(app) == {expected}


@pytest.mark.parametrize(("wanted", "shares"), [((1500,) * 3, [333] * 3), ((50, 300, 1500), [100, 193, 756])])
def test_daemon_sets_share_half_of_a_node_by_their_plans(wanted, shares):
    node = builders.node("small", cpu="2")
    daemons = [
        Daemon(
            WorkloadId("", "apps", "DaemonSet", str(each)),
            {"cpu": 100, "memory": 0},
            {"cpu": cpu, "memory": 0},
        )
        for each, cpu in enumerate(wanted)
    ]
    assert [node_share(each.workload, node, daemons, 0.5)[0].amount for each in daemons] == shares


def test_a_leak_stops_at_eight_times_what_was_first_needed_until_a_new_image():
    app = Workload({"memory": "256Mi"}, {"memory": "512Mi"})
    for memory in ("300Mi", "1Gi", "2Gi", "4Gi"):
        app.recommend({"memory": memory})
        app.run(after=DAY)
    assert all_sizes(app) == {"2400Mi"} and "leak" in app.whys["MemoryCeilingReached"]
    app.roll_out(image="v2")
    app.run()
    assert all_sizes(app) == {"4Gi"} and not app.whys


def test_a_request_stops_where_its_limit_would_blind_the_hpa():
    app = Workload({"cpu": "250m"}, {"cpu": "1"})
    points = {"scaleUpPoints": [{"hpa": "web", "resource": "cpu", "utilization": 150}]}
    app.recommend({"cpu": "853m"}, policy={"keepLimits": ["cpu"]}, status=points)
    app.run()
    assert all_sizes(app, resource="cpu") == {"533m"} and "HpaNeedsHeadroom" in app.whys


@pytest.mark.parametrize(
    ("cache", "reason", "target"),
    [("quotas", "CannotReadQuotas", "2Gi"), ("records", "CannotReadRecords", "256Mi")],
)
def test_without_a_right_the_vpa_keeps_what_that_would_have_checked(cache, reason, target):
    app = Workload(LARGE)
    getattr(app.view, cache).is_available = False
    app.recommend({"memory": target})
    assert app.run() == [] and all_sizes(app) == {"1Gi"} and reason in app.whys


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("limits", [LARGE, {"cpu": "2", "memory": "2Gi"}], ids=["Guaranteed", "Burstable"])
def test_pods_that_were_shrunk_with_their_limits_are_not_evicted_or_enlarged(mode, limits):
    app = Workload(LARGE, limits)
    app.recommend(SMALL, mode, policy=SCALED_LIMITS)
    app.run()
    app.recommend(SMALL, mode)
    goes_back = limits != LARGE and mode != "Recreate"
    assert app.run(after=HOUR) == [Action.RESIZE] * 2 * goes_back and all_sizes(app) == {"256Mi"}
    assert app.new_size("limits") == ("256Mi" if limits == LARGE else "2Gi")


@pytest.mark.parametrize(
    ("mark", "is_evicted"),
    [
        ({DO_NOT_DISRUPT: "30m"}, True),
        ({DO_NOT_DISRUPT: "48h"}, False),
        ({DO_NOT_DISRUPT: "true"}, False),
        ({SAFE_TO_EVICT: "on-completion"}, False),
    ],
)
def test_a_node_autoscalers_mark_protects_a_pod_for_as_long_as_it_says(mark, is_evicted):
    app = Workload(LARGE)
    for pod in app.pods.values():
        pod["metadata"]["annotations"] = mark
        app._store(pod)
    app.recommend(SMALL, "Recreate")
    assert bool(app.run()) == is_evicted


@pytest.mark.parametrize(("is_allowed", "action"), [(True, Action.RESIZE), (False, Action.EVICT)])
def test_a_pod_with_its_own_resources_is_resized_where_the_cluster_allows_it(is_allowed, action):
    app = Workload(LARGE)
    app.view.resize_support = app.view.resize_support._replace(allows_pod_resources=is_allowed)
    for pod in app.pods.values():
        pod["spec"]["resources"] = {"limits": {"memory": "2Gi"}}
        app._store(pod)
    app.recommend(SMALL)
    assert app.run(1) == [action]


def test_a_pod_whose_operator_takes_a_resize_back_is_left_alone():
    app = Workload(SMALL, replicas=1)
    owner = {"apiVersion": "example.com/v1", "kind": "Database", "name": "db", "controller": True}
    workload = {"metadata": {"name": "web", "namespace": "default", "ownerReferences": [owner]}}
    app.view.workloads["ReplicaSet"]._store(json.dumps(workload | {"spec": {"replicas": 1}}).encode())
    app.recommend(LARGE)
    assert app.run() == [Action.RESIZE]
    (pod,) = app.pods.values()
    pod["spec"]["containers"][0]["resources"] = {"requests": SMALL}
    fields = {
        "f:spec": {"f:containers": {'k:{"name":"main"}': {"f:resources": {"f:requests": {"f:cpu": {}}}}}}
    }
    pod["metadata"]["managedFields"][0] |= {"manager": "operator", "fieldsV1": fields}
    pod["metadata"]["annotations"]["vpaInPlaceUpdated"] = "true"
    app._store(pod)
    assert app.run() == [] and "Database db" in app.whys["ResizeUndone"]
