"""What happens when a pod fails: experiments, rollbacks, OOM recovery and the ways out."""

import json

import pytest

from tests.unit import builders
from tests.unit.workload import DAY, HOUR, LARGE, MODES, NEVER_OPEN, SCALED_LIMITS, SMALL, Workload
from vpa_common.api.annotations import DO_NOT_DISRUPT
from vpa_common.api.codec import format_time
from vpa_common.api.record import Experiment
from vpa_common.sizing.resizing import ResizeSupport
from vpa_updater.decisions import Action

DEFERRED = {"type": "PodResizePending", "reason": "Deferred"}
NO_SWAP = {"type": "PodResizePending", "reason": "Infeasible", "message": "not supported with swap"}


def shrunk(*memories, mode="InPlaceOrRecreate", limits=None, policy=None, replicas=2):
    app = Workload(LARGE, limits, replicas=replicas)
    for memory in memories:
        app.recommend({"memory": memory}, mode, policy=policy)
        app.run(6)
    return app


def paused(value):
    return {"annotations": {"scoped-vpa.io/paused": value}}


def test_one_pod_gets_the_larger_size_and_the_others_follow_only_if_that_helps():
    app = shrunk("256Mi", replicas=4)
    app.crash_loop()
    assert app.run(1) == [Action.RESIZE] and app.sizes() == ["1Gi", *["256Mi"] * 3]
    assert app.phase == "Experiment" and {"Experiment", "PodsFailing"} <= app.whys.keys()
    app.set_ready(True)
    app.run()
    assert {*app.sizes(), app.new_size()} == {"1Gi"} and app.phase == "RolledBack"
    assert app.whys.keys() == {"RolledBack"}


@pytest.mark.parametrize("mode", MODES)
def test_a_pod_that_fails_at_any_size_leaves_its_siblings_alone_and_nothing_is_remembered(mode):
    app = shrunk("256Mi", mode=mode, replicas=6)
    siblings = dict(zip(list(app.pods)[1:], app.sizes()[1:], strict=True))
    app.crash_loop()
    assert len(app.run(1)) == 1
    for _ in range(30):
        app.crash_loop(index=app.sizes().index("1Gi"))
        assert app.run(1) == []
    assert siblings.items() < dict(zip(app.pods, app.sizes(), strict=True)).items()
    assert app.new_size() == "256Mi" and app.context().record.summary.rollback is None
    assert not {"Experiment", "RolledBack"} & app.whys.keys()


def failing_with_its_templates_cpu(app):
    first = next(iter(app.pods.values()))
    first["spec"]["containers"][0]["resources"]["requests"] = {"cpu": "1", "memory": "256Mi"}
    app.crash_loop()


@pytest.mark.parametrize("is_scoped", [False, True])
def test_an_experiment_takes_nothing_away_from_the_failing_pod(is_scoped):
    app = Workload(LARGE)
    app.recommend(SMALL, "Recreate")
    app.run(6)
    if is_scoped:  # A replacement has no node yet, so it does not get its group's size.
        scope = {"scope": "kubernetes.io/hostname"}
        groups = [{"scopeValue": "a", "containerRecommendations": [builders.entry(LARGE)]}]
        app.view.resize_support = ResizeSupport(is_served=False)
        app.recommend(SMALL, status={**scope, "recommendationGroups": groups}, **scope)
        app.run(6)
    failing_with_its_templates_cpu(app)
    assert app.run(1) == [Action.EVICT]
    assert (app.sizes(resource="cpu")[-1], app.sizes()[-1]) == ("1", "1Gi")


def test_only_what_the_experiment_raised_is_rolled_back():
    app = Workload(LARGE)
    app.recommend(SMALL)
    app.run(6)
    failing_with_its_templates_cpu(app)
    app.run(1)
    app.set_ready(True)
    app.run(10)
    assert {*app.sizes(), app.new_size()} == {"1Gi"}
    assert app.sizes(resource="cpu")[1] == app.new_size(resource="cpu") == SMALL["cpu"]


def test_a_failure_that_comes_with_a_new_image_is_tried_too():
    app = shrunk("256Mi")
    app.run(after=3 * DAY)
    app.roll_out(image="v2")
    app.crash_loop()
    app.run(1)
    app.set_ready(True)
    app.run()
    assert app.sizes() == ["1Gi"] * 2


def test_the_last_good_size_is_tried_first_and_then_the_template():
    app = shrunk("512Mi")
    app.roll_out()
    app.run(after=DAY)
    app.recommend({"memory": "256Mi"})
    app.run()
    for expected in ("512Mi", "1Gi"):
        app.crash_loop()
        app.run(2)
        assert app.sizes() == [expected, "256Mi"]


def test_a_pod_that_never_becomes_ready_is_tried_and_is_not_made_smaller_again():
    app = shrunk("256Mi")
    app.set_ready(False)
    assert app.run(10) == []
    assert app.run(10) == [Action.RESIZE]
    assert app.run(60) == [] and app.sizes() == ["1Gi", "256Mi"]


def test_after_a_rollback_ready_pods_wait_for_their_window():
    app = shrunk("256Mi", mode="Recreate", replicas=4)
    app.recommend({"memory": "256Mi"}, "Recreate", updatePolicy=NEVER_OPEN)
    app.crash_loop()
    assert app.run(6) == [Action.EVICT] and sorted(app.sizes()) == ["1Gi", *["256Mi"] * 3]
    assert app.whys["RolledBack"].endswith("lack the earlier size: 3") and "OutsideWindow" in app.whys


def test_a_size_that_the_kubelet_has_not_applied_is_not_blamed():
    app = Workload(LARGE, replicas=1)
    app.recommend(SMALL)
    assert app.run(1) == [Action.RESIZE]
    app.report_applied(LARGE, DEFERRED)
    app.crash_loop()
    app.run(1)
    assert "Experiment" not in app.whys


def test_old_restarts_move_no_pod():
    app = shrunk("256Mi")
    app.crash()
    app.crash()
    assert app.run(after=HOUR) == [] and not app.whys


@pytest.mark.parametrize("mode", MODES)
def test_a_kill_under_a_limit_that_we_lowered_takes_a_step_and_a_second_brings_the_limit_back(mode):
    app = shrunk("128Mi", limits={"memory": "2Gi"}, policy=SCALED_LIMITS)
    for limit in ("356Mi", "2Gi"):
        app.set_ready(False)
        app.crash("OOMKilled")
        app.run(2)
        assert app.sizes("limits")[0] == app.new_size("limits") == limit


@pytest.mark.parametrize("obstacle", ["annotation", "two budgets"])
def test_a_pod_that_is_down_and_may_not_be_evicted_is_resized(obstacle):
    app = shrunk("256Mi", mode="Recreate")
    for name, pod in app.pods.items():
        if obstacle == "annotation":
            pod["metadata"]["annotations"][DO_NOT_DISRUPT] = "true"
        else:
            budget = {"metadata": {"name": name, "namespace": "default"}, "spec": {"selector": {}}}
            app.view.pdbs._store(json.dumps(budget).encode())
    app.crash_loop()
    assert app.run(1) == [Action.RESIZE] and app.sizes() == ["1Gi", "256Mi"]


def test_two_budgets_do_not_keep_a_pending_pod():
    app = Workload(LARGE, replicas=3)
    for name in "ab":
        budget = {"metadata": {"name": name, "namespace": "default"}, "spec": {"selector": {}}}
        app.view.pdbs._store(json.dumps(budget).encode())
    app.pods["web-0"]["status"]["phase"] = "Pending"
    app.set_ready(False)
    app.recommend(SMALL, "Recreate")
    assert app.evicted() == ["web-0"]


def test_a_kill_that_a_nodes_clock_puts_in_the_future_counts_from_now():
    app = Workload(LARGE, {"memory": "2Gi"})
    app.recommend(LARGE)
    app.run()
    app.crash("OOMKilled", seconds_ago=-60 * DAY)
    app.run()
    assert app.phase == "Recovering" and app.sizes("limits")[0] == "2458Mi"
    app.run(after=DAY)
    assert app.phase != "Recovering"


def test_an_experiment_that_is_dated_in_the_future_still_ends():
    app = shrunk("256Mi")
    app.context().record.update(experiment=Experiment("it failed", app.now + 60 * DAY, pod="gone"))
    app.run()
    assert app.phase == "Experiment"
    app.run(after=HOUR)
    assert app.phase != "Experiment"


def test_a_pod_that_is_down_on_a_full_node_is_evicted_to_wait_for_room():
    app = Workload(SMALL, SMALL, replicas=1)
    app.recommend(SMALL)
    for node in "ab":
        app.put_node(node)
        filler = app._from_template() | {"status": {"phase": "Running"}}
        filler["metadata"]["ownerReferences"] = []
        filler["spec"] |= {
            "nodeName": node,
            "containers": [{"resources": {"requests": {"memory": "7936Mi"}}}],
        }
        app.view.pods._store(json.dumps(filler).encode())
    app.set_ready(False)
    app.crash("OOMKilled")
    assert app.run(1) == [Action.EVICT] and app.sizes() == ["356Mi"]


@pytest.mark.parametrize(("peak", "limit"), [("1000Mi", "1229Mi"), ("300Mi", "1Gi")])
def test_exit_code_137_is_a_kill_only_near_the_limit(peak, limit):
    app = Workload(SMALL, LARGE)
    app.recommend(SMALL, peak=peak)
    app.crash(code=137)
    app.run()
    assert app.sizes("limits")[0] == limit


def test_a_kill_far_under_the_limit_on_a_node_that_is_short_is_the_nodes():
    app = Workload(SMALL, LARGE)
    app.recommend(SMALL, peak="300Mi", status={"nodesShortOfMemory": ["a"]})
    app.crash("OOMKilled")
    assert app.run() == [] and "OomRecovery" not in app.whys


@pytest.mark.parametrize(("peak", "request_"), [("400Mi", "460Mi"), ("200Mi", "256Mi")])
def test_a_pod_that_its_node_keeps_killing_gets_the_request_that_it_uses(peak, request_):
    app = Workload({"memory": "256Mi"}, {"memory": "1Gi"}, replicas=3)
    target = {"memory": request_}
    app.recommend(
        target, peak=peak, status={"nodesShortOfMemory": ["a"]}, mode="Recreate", updatePolicy=NEVER_OPEN
    )
    app.crash_loop("OOMKilled")
    app.run()
    assert sorted(app.sizes()) == ["256Mi", "256Mi", request_] and set(app.sizes("limits")) == {"1Gi"}


def test_a_recovery_outlasts_a_recommender_that_never_saw_the_kill():
    app = Workload({"memory": "256Mi"}, {"memory": "1Gi"})
    app.recommend({"memory": "256Mi"}, peak="300Mi")
    app.crash("OOMKilled")
    app.run()
    app.run(after=2 * HOUR)
    assert app.new_size("limits") == "1229Mi"
    app.run(after=DAY)
    assert app.new_size("limits") == "1Gi"


def test_a_pod_that_the_webhook_missed_sets_no_ceiling_for_its_group():
    app = Workload({"memory": "100Mi"}, {"memory": "200Mi"})
    app.recommend({"memory": "1000Mi"})
    app.run()
    app._start(app._from_template(), app.now)
    app.crash("OOMKilled", -1)
    app.run()
    assert {*app.sizes("limits"), app.new_size("limits")} == {
        "2000Mi"
    } and "OomCeilingReached" not in app.whys


@pytest.mark.parametrize("mode", MODES)
def test_min_allowed_lifts_a_container_over_the_ceiling_of_its_recovery(mode):
    size = {"cpu": "1", "memory": "64Mi"}
    app = Workload(size, size)
    app.recommend(size, mode)
    app.crash("OOMKilled")
    app.run()
    app.recommend(size, mode, policy={"minAllowed": {"memory": "2Gi"}})
    app.run()
    assert {*app.sizes(), *app.sizes("limits"), app.new_size()} == {"2Gi"}


def test_pods_failing_holds_while_paused():
    app = Workload(SMALL, LARGE)
    app.recommend(SMALL, metadata=paused("true"))
    app.crash_loop("OOMKilled")
    assert app.run() == [] and "ran out of memory" in app.whys["PodsFailing"]


@pytest.mark.parametrize("mode", MODES)
def test_a_single_replica_that_is_down_is_restored_outside_its_window(mode):
    app = shrunk("256Mi", replicas=1)
    app.set_ready(False)
    app.recommend({"memory": "256Mi"}, mode, metadata=paused("restore"), updatePolicy=NEVER_OPEN)
    assert len(app.run(1)) == 1 and app.sizes() == ["1Gi"] and app.phase == "Restored"


@pytest.mark.parametrize(("value", "limit"), [("restore", "1229Mi"), ("force-restore", "1Gi")])
def test_a_template_that_is_too_small_is_named_and_is_restored_only_by_force(value, limit):
    app = Workload(SMALL, LARGE, replicas=1)
    app.recommend(SMALL)
    app.crash("OOMKilled")
    app.run()
    app.recommend(SMALL, metadata=paused(value))
    app.run()
    assert app.sizes("limits") == [limit] == [app.new_size("limits")] and "TemplateTooSmall" in app.whys
    app.recommend(SMALL, "Off")
    app.run()
    assert app.whys.keys() == {"TemplateTooSmall"}


def test_what_the_kubelet_will_never_resize_is_tried_once_and_the_rest_is_applied():
    app = Workload(SMALL, replicas=1)
    app.recommend(LARGE, "InPlace")
    assert app.run(1) == [Action.RESIZE]
    asked = []
    for _ in range(12):
        is_refused = app.sizes() != ["256Mi"]
        app.report_applied(SMALL, NO_SWAP) if is_refused else app.report_applied(None)
        if app.run(1):
            asked.append((*app.sizes(resource="cpu"), *app.sizes()))
    assert asked == [("100m", "1Gi"), ("1", "256Mi")]
    assert "swap" in app.whys["ResizeNotPossible"]


def refuse(app, message):
    app.now += 3
    subject = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web"}
    event = {"metadata": {"name": "web.1", "namespace": "default"}, "involvedObject": subject}
    event |= {"message": f"pods is forbidden: {message}", "lastTimestamp": format_time(app.now + 59)}
    cache = next(
        each for each in app.view.caches if each._filter.get("fieldSelector") == "reason=FailedCreate"
    )
    cache._store(json.dumps(event).encode())
    app.run(1)


@pytest.mark.parametrize(
    ("message", "is_kept"),
    [("memory over 512Mi is denied", True), ("memory-cache-x7 is denied by a rate limit", False)],
)
def test_a_refusal_is_blamed_on_the_size_only_if_it_names_one_or_comes_twice(message, is_kept):
    app = Workload(SMALL)
    app.recommend(LARGE)
    app.run()
    app.put_workload("ReplicaSet", replicas=3)
    refuse(app, message)
    assert app.new_size() == "256Mi" and message in app.whys["Experiment"]
    app.scale_up("a")
    app.run()
    assert app.new_size() == ("256Mi" if is_kept else "1Gi") and ("RolledBack" in app.whys) == is_kept


def test_a_template_that_is_too_small_is_tried_only_for_a_refusal_that_lasts():
    app = Workload(SMALL, {"memory": "512Mi"})
    app.recommend(LARGE, peak="900Mi")
    app.run()
    app.put_workload("ReplicaSet", replicas=3)
    for expected in ("2Gi", "2Gi", "512Mi"):
        refuse(app, "denied by the policy")
        assert app.new_size("limits") == expected


@pytest.mark.parametrize("mode", MODES)
def test_a_recovery_keeps_a_burstable_pod_burstable(mode):
    app = Workload({"cpu": "1", "memory": "512Mi"}, LARGE, replicas=1)
    app.recommend({"cpu": "1", "memory": "1500Mi"}, mode)
    app.set_ready(False)
    app.crash("OOMKilled")
    assert len(app.run(1)) == 1
    assert (app.sizes(), app.sizes("limits")) == (["1500Mi"], ["1501Mi"])


@pytest.mark.parametrize(("peak", "is_too_small"), [("1089Mi", False), ("1200Mi", True)])
def test_a_kill_under_a_limit_that_we_cut_does_not_show_that_the_template_is_too_small(peak, is_too_small):
    app = Workload(LARGE, LARGE)
    app.recommend({"memory": "879Mi"}, policy=SCALED_LIMITS)
    app.run(6)
    app.crash("OOMKilled")
    app.recommend({"memory": "1400Mi"}, peak=peak, policy=SCALED_LIMITS)
    app.run()
    assert ("TemplateTooSmall" in app.whys) == is_too_small


def test_a_rescue_goes_down_to_the_plan_and_keeps_the_limit_that_an_hpa_needs():
    app = Workload(LARGE, {"cpu": "2", "memory": "2Gi"})
    points = [{"hpa": "web", "resource": "cpu", "value": "800m"}]
    app.recommend(SMALL, policy=SCALED_LIMITS, status={"scaleUpPoints": points})
    app.run(6)
    since = {"reason": "Unschedulable", "lastTransitionTime": format_time(app.now - HOUR)}
    status = {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False"} | since]}
    app._store(app._from_template() | {"status": status})
    assert app.run(2) == [Action.RESCUE]
    assert (app.sizes(resource="cpu")[-1], app.sizes("limits", "cpu")[-1]) == ("100m", "1")


def test_a_restore_goes_all_the_way_to_a_template_that_is_large_enough():
    app = Workload(SMALL, {"memory": "900Mi"})
    app.recommend({"memory": "1Gi"}, peak="880Mi")
    app.run()
    app.recommend({"memory": "1Gi"}, peak="880Mi", metadata=paused("restore"))
    app.run()
    assert {*app.sizes("limits"), app.new_size("limits")} == {"900Mi"}


def test_a_new_pause_does_not_wait_for_the_next_pass():
    app = Workload(LARGE)
    app.recommend(SMALL)
    assert not app.view.troubled_controllers_by_vpa()
    app.recommend(SMALL, metadata=paused("true"))
    assert list(app.view.troubled_controllers_by_vpa()) == [("default", "web")]
    assert not app.view.troubled_controllers_by_vpa()


def test_growth_gives_way_when_a_quota_has_no_room_for_a_new_replica():
    app = Workload(SMALL, {"memory": "512Mi"})
    app.recommend(LARGE)
    app.run()
    app.put_workload("ReplicaSet", replicas=3)
    refuse(app, "exceeded quota: team, requested: requests.memory=256Mi, limited: requests.memory=2Gi")
    assert app.run(1) == []
    app.run(5)
    assert (app.sizes(), app.sizes("limits"), app.sizes(resource="cpu")) == (
        ["256Mi"] * 2,
        ["2Gi"] * 2,
        ["1"] * 2,
    )
    app.scale_up("a")
    app.run(after=HOUR)
    assert app.sizes() == ["1Gi"] * 3


def test_a_refusal_at_every_size_is_forgotten():
    app = Workload(SMALL)
    app.recommend(LARGE)
    app.run()
    app.put_workload("ReplicaSet", replicas=3)
    for _ in range(3):
        refuse(app, "memory is denied")
    assert app.new_size() == "1Gi" and not app.whys


@pytest.mark.parametrize("reason", ["OOMKilled", "Error"])
def test_a_run_that_dies_of_our_cut_ends_that_cut(reason):
    app = Workload(LARGE, {"memory": "1Gi"}, replicas=0)
    app.recommend(SMALL, policy=SCALED_LIMITS)
    for dies in (True, False):
        pod = app.admitted()
        pod["spec"]["restartPolicy"] = "Never"
        app._start(pod, app.now)
        app.run(2)
        assert app.sizes("limits") == ["256Mi" if dies else "1Gi"]
        if dies:
            pod["status"]["phase"] = "Failed"
            app.crash(reason)
        else:
            app.view.pods._announce(app.view.pods.objects.pop(("default", pod["metadata"]["name"])), None)
        app.pods.clear()
        app.run(2)
    app.run(after=20 * DAY)
    assert app.new_size("limits") == "1Gi" and "RolledBack" in app.whys
