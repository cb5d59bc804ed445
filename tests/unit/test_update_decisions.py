"""Tables of the updater's decisions. One row of each is also tried on a cluster, in tests/cluster."""

import json

import pytest

from tests.unit import builders
from tests.unit.planning import READY, Planning, reasons, resources
from tests.unit.strategies import MI, World
from tests.unit.test_properties_admission import admit
from tests.unit.workload import Workload
from vpa_common.api.annotations import BOOST_PREFIX, DO_NOT_DISRUPT, ORIGINAL_RESOURCES
from vpa_common.api.codec import format_time
from vpa_common.api.gates import Gates
from vpa_common.sizing.reasons import Reason
from vpa_updater.decisions import Action

SMALL, LARGE = {"memory": "100Mi"}, {"memory": "600Mi"}
UNREADY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}
WITHIN_BOUNDS = builders.entry(LARGE, lower={"memory": "50Mi"}, upper={"memory": "2Gi"})
BOOST = {"cpu": {"type": "Factor", "factor": 3, "durationSeconds": 3600}}
UNBOOSTED = {"cpu": "100m", "memory": "100Mi"}
BOOSTED = UNBOOSTED | {"cpu": "300m"}
BOOST_NOTES = {
    "annotations": {
        BOOST_PREFIX + "main": json.dumps({"requests": UNBOOSTED}),
        ORIGINAL_RESOURCES: json.dumps({"main": {"requests": UNBOOSTED}}),
    }
}


class TwoPods(Planning):
    def __init__(self):
        super().__init__(gates=Gates(in_place=True, per_vpa_config=True))
        self.put_node("a")
        self.put_workload("ReplicaSet", replicas=2)

    def put_both(self, *sizes, **details):
        for name in ("web-0", "web-1"):
            self.put_sized(name, *sizes, **details)

    def put_resizing(self, name, outcome, seconds=0, has=SMALL, asked=LARGE, **details):
        """A small pod that was asked to be large, with the kubelet's answer."""
        condition = {
            "type": "PodResizePending" if outcome in ("Deferred", "Infeasible") else "PodResizeInProgress",
            "status": "True",
            "reason": "" if outcome == "InProgress" else outcome,
            "lastTransitionTime": format_time(self.now - seconds),
        }
        status = READY | {
            "conditions": [*READY["conditions"], condition],
            "containerStatuses": [builders.container(requests=has)],
        }
        self.put_sized(name, asked, status=status, **details)


@pytest.mark.parametrize(
    ("outcome", "seconds"), [("Infeasible", 0), ("Error", 0), ("Deferred", 301), ("InProgress", 3601)]
)
def test_a_stuck_resize_falls_back_to_one_eviction(outcome, seconds):
    cluster = TwoPods()
    cluster.put_resizing("web-0", outcome, seconds)
    cluster.put_sized("web-1", LARGE)
    cluster.put_vpa(builders.entry(LARGE), mode="InPlaceOrRecreate")
    eviction = cluster.decisions()["web-0"]
    assert (eviction.action, resources(eviction).requests) == (Action.EVICT, {"memory": 600 * MI})
    cluster.put_sized("web-0", LARGE, metadata={"uid": "replacement"})
    assert cluster.evicted() == []


@pytest.mark.parametrize(
    ("outcome", "seconds", "for_the_sibling"),
    [("Deferred", 300, Action.RESIZE), ("InProgress", 3600, Action.HOLD)],
)
def test_a_resize_that_is_not_overdue_is_waited_for_and_uses_the_budget_only_in_progress(
    outcome, seconds, for_the_sibling
):
    cluster = TwoPods()
    cluster.put_resizing("web-0", outcome, seconds)
    cluster.put_sized("web-1", SMALL)
    cluster.put_vpa(builders.entry(LARGE), mode="InPlaceOrRecreate")
    decisions = cluster.decisions()
    assert (decisions["web-0"].action, reasons(decisions["web-0"])) == (Action.HOLD, [Reason.ResizePending])
    assert decisions["web-1"].action is for_the_sibling


@pytest.mark.parametrize("outcome", ["Deferred", "Infeasible"])
@pytest.mark.parametrize("mode", ["InPlaceOrRecreate", "InPlace"])
def test_a_resize_that_is_no_longer_wanted_is_withdrawn(mode, outcome):
    cluster = TwoPods()
    cluster.put_resizing("web-0", outcome)
    cluster.put_sized("web-1", SMALL)
    cluster.put_vpa(builders.entry(SMALL), mode=mode)
    (decision,) = cluster.one_pass()
    assert (decision.action, resources(decision).requests) == (Action.RESIZE, {"memory": 100 * MI})


@pytest.mark.parametrize(
    "annotations",
    [{"karpenter.sh/do-not-disrupt": "true"}, {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}],
    ids=["do-not-disrupt", "not safe to evict"],
)
def test_a_protected_pod_is_not_evicted_but_a_later_one_is_sized(annotations):
    cluster, metadata = TwoPods(), {"annotations": annotations}
    for name in ("web-0", "web-1"):
        cluster.put_sized(name, SMALL, metadata=metadata)
    cluster.put_vpa(builders.entry(LARGE))
    held = [(decision.action, reasons(decision)) for decision in cluster.one_pass()]
    assert held == [(Action.HOLD, [Reason.DoNotDisrupt])] * 2

    later = builders.pod_json(builders.container(requests=SMALL), metadata=metadata)
    world = World(later["spec"], [], {"main": LARGE}, [], {}, {}, is_pinned=False, boost=None)
    assert admit(world, later)[0]["spec"]["containers"][0]["resources"]["requests"] == LARGE


@pytest.mark.parametrize(
    ("policy", "limits"),
    [
        ({}, {"memory": 3072 * MI}),
        ({"controlledValues": "RequestsAndLimits"}, {"memory": 24 * 1024 * MI}),
        ({"maxLimits": {"memory": "2Gi"}}, {"memory": 2048 * MI}),
        ({"dropLimits": ["memory"]}, {}),
    ],
    ids=["twice the request", "ratio kept", "bounded", "dropped"],
)
def test_a_limit_grows_with_its_request_unless_it_is_bounded_or_dropped(policy, limits):
    cluster = TwoPods()
    for name in ("web-0", "web-1"):
        cluster.put_sized(name, {"memory": "64Mi"}, {"memory": "1Gi"})
    policies = [{"containerName": "main", "maxAllowed": {"memory": "1536Mi"}, **policy}]
    cluster.put_vpa(builders.entry({"memory": "3Gi"}), policies=policies)
    eviction = cluster.decisions()["web-0"]
    assert (eviction.action, *resources(eviction)) == (Action.EVICT, {"memory": 1536 * MI}, limits)


@pytest.mark.parametrize(("mode", "new_pods_get"), [("Off", "100Mi"), ("Initial", "600Mi")])
def test_off_and_initial_change_no_running_pod(mode, new_pods_get):
    app = Workload(SMALL)
    app.recommend(LARGE, mode)
    assert (app.run(), app.new_size()) == ([], new_pods_get)


def test_a_daemonset_that_is_wholly_unready_is_still_replaced():
    cluster = Planning()
    for node in "abc":
        cluster.put_node(node)
    cluster.put_agents(SMALL, *"abc", status=UNREADY)
    cluster.put_vpa(builders.entry(LARGE), kind="DaemonSet")
    assert cluster.evicted()


def test_disruption_limits_count_the_whole_workload_and_not_each_group():
    cluster = Planning()
    for node in "abcd":
        cluster.put_node(node, labels={"pool": node})
    cluster.put_agents(SMALL, *"abcd")
    cluster.put_vpa(kind="DaemonSet", scope="pool", status=groups(**dict.fromkeys("abcd", LARGE)))
    assert [reasons(each) for each in cluster.one_pass()] == [[]] * 2 + [[Reason.EvictionTolerance]] * 2


def groups(**targets):
    found = [
        {"scopeValue": value, "containerRecommendations": [builders.entry(target)]}
        for value, target in targets.items()
    ]
    return {"scope": "pool", "recommendationGroups": found}


def test_a_failed_resize_to_a_groups_size_never_leads_to_an_eviction():
    cluster = TwoPods()
    cluster.put_node("a", labels={"pool": "large"})
    for name in ("web-0", "web-1"):
        cluster.put_resizing(name, "Infeasible")
    whole = builders.entry({"memory": "500Mi"})
    cluster.put_vpa(whole, mode="InPlaceOrRecreate", scope="pool", status=groups(large=LARGE))
    assert [(each.acts, reasons(each)) for each in cluster.one_pass()] == [
        (False, [Reason.ResizeNotPossible])
    ] * 2


def test_a_vpa_is_left_alone_while_a_slice_that_it_names_is_missing():
    cluster = TwoPods()
    cluster.put_both(SMALL)
    cluster.put_vpa(builders.entry(LARGE), scope="pool", status={"recommendationSlices": ["gone"]})
    assert {(each.acts, *reasons(each)) for each in cluster.one_pass()} == {(False, Reason.SliceMissing)}


@pytest.mark.parametrize(("target", "whys"), [("100Mi", [Reason.EvictionRequirements]), ("2Gi", [])])
def test_eviction_requirements_allow_growth_only(target, whys):
    cluster = TwoPods()
    cluster.put_both(LARGE)
    only_up = [{"resources": ["memory"], "changeRequirement": "TargetHigherThanRequests"}]
    cluster.put_vpa(builders.entry({"memory": target}), updatePolicy={"evictionRequirements": only_up})
    first = cluster.one_pass()[0]
    assert (first.acts, reasons(first)) == (not whys, whys)


@pytest.mark.parametrize(("hours", "evicted"), [(11, []), (13, ["web-0"])])
def test_a_pod_within_its_bounds_is_updated_only_once_it_is_old(hours, evicted):
    cluster = TwoPods()
    cluster.put_both(SMALL, status=READY | {"startTime": format_time(cluster.now - hours * 3600)})
    cluster.put_vpa(WITHIN_BOUNDS)
    assert cluster.evicted() == evicted


def test_only_a_quick_oom_kill_updates_a_pod_within_its_bounds():
    """The kills are too old for OOM recovery, which would replace both pods."""
    cluster = TwoPods()
    for name, ran_for in (("web-0", 60), ("web-1", 5)):
        end = cluster.now - 20 * 60
        kill = {
            "reason": "OOMKilled",
            "startedAt": format_time(end - ran_for),
            "finishedAt": format_time(end),
        }
        report = {"name": "main", "lastState": {"terminated": kill}}
        cluster.put_sized(name, SMALL, status=READY | {"containerStatuses": [report]})
    cluster.put_vpa(WITHIN_BOUNDS, updatePolicy={"evictAfterOOMSeconds": 30})
    assert cluster.evicted() == ["web-1"]


@pytest.mark.parametrize(
    ("outcome", "target", "resizes"),
    [("Error", 900, True), ("Infeasible", 900, False), ("Infeasible", 400, True)],
)
def test_in_place_follows_a_higher_target_after_an_error_and_only_a_lower_one_after_infeasible(
    outcome, target, resizes
):
    cluster = TwoPods()
    for name in ("web-0", "web-1"):
        cluster.put_resizing(name, outcome)
    cluster.put_vpa(builders.entry({"memory": f"{target}Mi"}), mode="InPlace")
    asked = {(each.action, resources(each).requests["memory"]) for each in cluster.one_pass() if each.acts}
    assert asked == ({(Action.RESIZE, target * MI)} if resizes else set())


@pytest.mark.parametrize(("target", "whys"), [({"cpu": "300m"}, []), (LARGE, [Reason.DoNotDisrupt])])
def test_a_protected_pod_is_resized_only_if_nothing_restarts(target, whys):
    cluster = TwoPods()
    restarting = {"resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]}
    cluster.put_both(UNBOOSTED, container=restarting, metadata={"annotations": {DO_NOT_DISRUPT: "true"}})
    cluster.put_vpa(builders.entry(target), mode="InPlaceOrRecreate")
    first = cluster.one_pass()[0]
    assert (first.action, reasons(first)) == (Action.HOLD if whys else Action.RESIZE, whys)


def test_removing_the_boost_from_a_vpa_ends_it_for_its_pods():
    cluster = TwoPods()
    just_ready = [{"type": "Ready", "status": "True", "lastTransitionTime": format_time(cluster.now)}]
    cluster.put_sized("web-0", BOOSTED, status=READY | {"conditions": just_ready}, metadata=BOOST_NOTES)
    cluster.put_sized("web-1", UNBOOSTED)
    cluster.put_vpa(mode="Off", startupBoost=BOOST)
    assert not any(each.acts for each in cluster.one_pass())
    cluster.put_vpa(mode="Off")
    (end,) = cluster.one_pass()
    assert (end.action, resources(end).requests["cpu"]) == (Action.UNBOOST, 100)


def test_a_boosted_pod_that_never_gets_ready_still_gets_its_memory():
    cluster = TwoPods()
    cluster.put_both(BOOSTED, status=UNREADY, metadata=BOOST_NOTES)
    cluster.put_vpa(builders.entry(LARGE), startupBoost=BOOST)
    first = cluster.one_pass()[0]
    assert (first.action, resources(first).requests) == (Action.EVICT, {"cpu": 300, "memory": 600 * MI})


@pytest.mark.parametrize(("memory", "evicted"), [("100Mi", False), ("600Mi", True)])
def test_a_boost_that_cannot_end_is_no_cause_to_evict_but_memory_is(memory, evicted):
    cluster = TwoPods()
    cluster.put_resizing("web-0", "Infeasible", has=BOOSTED, asked=UNBOOSTED)
    cluster.put_sized("web-1", UNBOOSTED | {"memory": memory})
    cluster.put_vpa(
        builders.entry(UNBOOSTED | {"memory": memory}), mode="InPlaceOrRecreate", startupBoost=BOOST
    )
    decision = cluster.decisions()["web-0"]
    assert (decision.action is Action.EVICT) == evicted
    assert evicted or Reason.ReplacementNotNearer in reasons(decision)
