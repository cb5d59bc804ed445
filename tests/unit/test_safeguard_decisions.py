"""The safeguards' decisions. Each mechanism is also tried once on a cluster."""

from datetime import datetime

import pytest
from msgspec import Raw

from tests.unit import builders
from tests.unit.workload import DAY, HOUR, LARGE, MODES, SCALED_LIMITS, SMALL, Workload
from vpa_common.api.codec import encode
from vpa_common.api.record_decoding import UnreadGroup
from vpa_common.api.vpa import Window
from vpa_common.api.windows import opening_of
from vpa_common.sizing.record import shard_name
from vpa_updater.decisions import Action
from vpa_updater.execution.plan_wait import PlanWait
from vpa_updater.execution.record_writer import record_object
from vpa_updater.explaining import explain
from vpa_updater.settings import UpdaterSettings, pod_budget

MI = 2**20


def env(**values):
    return {"env": [{"name": name, "value": value} for name, value in values.items()]}


def learning(**until):
    status = {"recommender": "default", "containers": [{"containerName": "main", **until}]}
    return {"learning": status | {"cpuPeriodSeconds": HOUR, "memoryPeriodSeconds": DAY}}


@pytest.mark.parametrize("mode", MODES)
def test_cpu_is_lowered_after_its_hour_but_no_limit_is_before_the_day_is_over(mode):
    app = Workload(LARGE, {"cpu": "2", "memory": "2Gi"})
    app.recommend(SMALL, mode, status=learning(memoryUntil="2040-01-01T00:00:00Z"))
    app.run()
    assert app.sizes("requests", "cpu") == ["100m"] * 2
    assert app.sizes("limits", "cpu") == ["2"] * 2
    assert (app.sizes(), app.sizes("limits")) == (["1Gi"] * 2, ["2Gi"] * 2)
    assert app.run() == [] and "2040" in app.whys["LowConfidence"]


def test_a_held_pod_within_wide_bounds_is_not_said_to_be_on_target():
    app = Workload(LARGE)
    wide = builders.entry({"cpu": "100m"}) | {"upperBound": {"cpu": "100"}}
    app.put_vpa(wide, status=learning(cpuUntil="2040-01-01T00:00:00Z"))
    app.roll_out()
    kept = explain(app.driver, app.context(), app.context().pods)
    assert [each.cause.reason for each in kept] == ["LowConfidence"] * 2


def test_another_recommenders_status_is_acted_on_at_once():
    app = Workload(LARGE)
    status = learning(cpuUntil="2040-01-01T00:00:00Z", memoryUntil="2040-01-01T00:00:00Z")
    app.recommend(SMALL, status=status, recommenders=[{"name": "other"}])
    app.run()
    assert app.sizes() == ["256Mi"] * 2


@pytest.mark.parametrize(
    ("container", "mebibytes"),
    [
        ({"args": ["-Xmx3g"]}, 3072),
        ({"command": ["sh", "-c", "exec java -Xms128m -Xmx512M -jar app.jar"]}, 512),
        (env(JAVA_TOOL_OPTIONS="-XX:MaxHeapSize=1073741824 -XX:MaxDirectMemorySize=256m"), 1280),
        ({"args": ["-Xmx$(HEAP)"], **env(HEAP="2g")}, 2048),
        ({"args": ["-Xmx${HEAP:-3g}"]}, 3072),
        ({"args": ["-Xmx${HEAP:-512}m"], **env(HEAP="2048")}, 2048),
        (env(NODE_OPTIONS="--max-old-space-size=1536"), 1536),
        ({"args": ['node --max_old_space_size="1536" app.js']}, 1536),
        (env(DOTNET_GCHeapHardLimit="0000000040000000"), 1024),
        (env(GOMEMLIMIT="1800MiB"), 1800),
        (env(DOTNET_GCHeapHardLimit="0x40000000"), 1024),
        (env(GOMEMLIMIT="off", NOTE="-Xmxlots"), 0),
    ],
)
def test_a_declared_heap_is_read(container, mebibytes):
    pod = builders.pod(builders.container(**container))
    assert pod.spec.containers[0].declared.heap == mebibytes * MI


@pytest.mark.parametrize("source", ["limits.memory", "requests.memory"])
def test_a_running_process_keeps_the_memory_that_it_read_at_start(source):
    variable = {"name": "GOMEMLIMIT", "valueFrom": {"resourceFieldRef": {"resource": source}}}
    app = Workload(LARGE, LARGE, container={"env": [variable]})
    app.recommend(SMALL, policy=SCALED_LIMITS)
    app.run()
    assert app.sizes("limits") == ["1Gi"] * 2 and app.new_size("limits") == "256Mi"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("limit", "container", "peak", "expected"),
    [
        ("4Gi", {"args": ["-Xmx512m"]}, None, ("256Mi", "768Mi")),
        ("4Gi", {}, "1000Mi", ("256Mi", "1150Mi")),
        ("4Gi", {}, "4Gi", ("256Mi", "4Gi")),
        ("2Gi", {}, "1000Mi", ("1150Mi", "1150Mi")),
    ],
    ids=["a small heap", "a peak", "never raised", "Guaranteed"],
)
def test_a_limit_stays_above_what_the_worst_pod_needs(mode, limit, container, peak, expected):
    app = Workload({"cpu": "1", "memory": "2Gi"}, {"cpu": "1", "memory": limit}, container=container)
    app.recommend({"memory": "256Mi"}, mode, peak, SCALED_LIMITS)
    app.run()
    assert set(zip(app.sizes(), app.sizes("limits"), strict=True)) == {expected}
    assert app.run() == []


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("resources", "policy", "steps"),
    [
        (({"memory": "256Mi"}, {"memory": "1Gi"}), None, ["1229Mi", "1844Mi", "3688Mi", "7376Mi", "8Gi"]),
        (({"memory": "64Mi"}, {"memory": "64Mi"}), None, ["128Mi", "228Mi", "456Mi", "512Mi"]),
        ((LARGE, LARGE), {"maxAllowed": {"memory": "2Gi"}}, ["1229Mi", "1844Mi", "2Gi"]),
        ((SMALL, LARGE), {"maxLimits": {"memory": "1500Mi"}}, ["1229Mi", "1500Mi"]),
        ((SMALL, LARGE), {"keepLimits": ["memory"], "maxLimits": {"memory": "1500Mi"}}, ["1229Mi", "1500Mi"]),
        ((SMALL, LARGE), {"controlledValues": "RequestsOnly"}, []),
        (({"memory": "32Gi"}, {"memory": "32Gi"}), None, ["39322Mi", "58982Mi"]),
    ],
    ids=["default ceiling", "small", "maxAllowed", "maxLimits", "keepLimits", "RequestsOnly", "the node"],
)
def test_each_kill_takes_a_larger_step_up_to_a_ceiling(mode, resources, policy, steps):
    app = Workload(*resources, replicas=1)
    app.recommend(resources[0], mode, policy=policy)
    app.run(1)
    for limit in steps:
        app.crash("OOMKilled")
        app.run(2)
        assert app.sizes("limits") == [app.new_size("limits")] == [limit]
    app.crash("OOMKilled")
    assert app.run(2) == [] and "OomCeilingReached" in app.whys


def test_the_extra_memory_goes_once_the_peak_has_faded():
    app = Workload({"memory": "256Mi"}, {"memory": "1Gi"})
    app.recommend({"memory": "256Mi"}, peak="1229Mi")
    app.crash("OOMKilled")
    app.run(after=0)
    app.run(after=2 * DAY)
    assert app.sizes("limits") == ["1229Mi", "1Gi"]
    app.recommend({"memory": "256Mi"}, peak="300Mi")
    app.run(after=HOUR)
    assert app.sizes("limits") == ["1Gi"] * 2 and app.new_size("limits") == "1Gi"


def test_an_old_kill_and_one_in_mode_off_change_nothing():
    app = Workload(SMALL, LARGE)
    app.crash("OOMKilled", seconds_ago=54 * DAY)
    app.recommend(SMALL)
    assert app.run() == []
    app.recommend(SMALL, "Off")
    app.crash("OOMKilled")
    assert app.run() == [] and "OomRecovery" not in app.whys


@pytest.mark.parametrize("mode", MODES)
def test_a_size_that_failed_is_not_tried_again_for_a_time_that_doubles(mode):
    app = Workload(LARGE, settings=UpdaterSettings(rollback_wait=HOUR))
    app.recommend(SMALL, mode)
    app.run()
    for hours in (1, 2, 4):
        assert app.sizes() == ["256Mi"] * 2
        app.crash()
        assert app.run(1) == []
        app.crash()
        app.run()
        app.run(after=hours * HOUR - 600)
        assert app.sizes() == ["1Gi"] * 2 and app.new_size() == "1Gi" and "RolledBack" in app.whys
        app.run(after=HOUR)


def without(safeguard):
    return {"updatePolicy": {"disabledSafeguards": [safeguard]}}


@pytest.mark.parametrize("mode", MODES)
def test_a_pod_that_settled_under_a_floor_before_an_upgrade_is_not_moved(mode):
    app = Workload(LARGE, {"memory": "2Gi"}, container={"args": ["-Xmx1g"]})
    app.recommend(SMALL, mode, "1000Mi", SCALED_LIMITS, **without("LimitFloors"))
    app.run()
    assert app.sizes("limits") == ["512Mi"] * 2
    app.recommend(SMALL, mode, "1000Mi", SCALED_LIMITS, status=learning(memoryUntil="2040-01-01T00:00:00Z"))
    assert app.run(after=DAY) == []


@pytest.mark.parametrize(("safeguard", "reason"), [("Rollback", "Error"), ("OomRecovery", "OOMKilled")])
def test_a_disabled_safeguard_lets_go_at_once_and_does_not_act_again(safeguard, reason):
    def fail():
        for _ in range(1 if reason == "OOMKilled" else 2):
            app.crash(reason)
        return app.run()

    app = Workload(LARGE)
    app.recommend(SMALL)
    app.run()
    assert fail() and app.new_size() != "256Mi"
    app.recommend(SMALL, **without(safeguard))
    app.run()
    app.replace(next(iter(app.pods)))  # Or its second restart would be a cause to roll back.
    assert fail() == [] and {*app.sizes(), app.new_size()} == {"256Mi"} and not app.whys


@pytest.mark.parametrize("mode", MODES)
def test_a_raised_template_is_a_floor_for_one_learning_period(mode):
    app = Workload(LARGE)
    app.recommend(SMALL, mode, status=learning() | {"learning": learning()["learning"] | {"containers": []}})
    app.run()
    app.roll_out(resources={"requests": {"cpu": "2", "memory": "2Gi"}})
    app.run(after=HOUR / 2)
    assert (app.sizes("requests", "cpu"), app.sizes()) == (["2"] * 2, ["2Gi"] * 2)
    app.run(after=HOUR)
    assert (app.sizes("requests", "cpu"), app.sizes()) == (["100m"] * 2, ["2Gi"] * 2)
    app.run(after=DAY)
    assert app.sizes() == ["256Mi"] * 2


@pytest.mark.parametrize("mode", MODES)
def test_max_decrease_takes_one_step_in_each_period(mode):
    app = Workload({"memory": "1Gi"}, {"memory": "2Gi"}, replicas=4)
    app.recommend(
        {"memory": "400Mi"},
        mode,
        None,
        SCALED_LIMITS,
        updatePolicy={"maxDecrease": {"percent": 25, "every": "24h"}},
    )
    for request, limit in (("768Mi", "1536Mi"), ("576Mi", "1152Mi"), ("432Mi", "864Mi"), ("400Mi", "800Mi")):
        app.run(6)
        assert app.run(after=DAY / 2) == []
        assert {*app.sizes(), app.new_size()} == {request} and set(app.sizes("limits")) == {limit}
        app.now += DAY / 2


def test_outside_a_window_growth_that_needs_an_eviction_waits_but_recovery_does_not():
    app = Workload(SMALL, LARGE)
    app.recommend(LARGE, "Recreate", updatePolicy={"windows": [{"schedule": "0 0 29 2 *", "duration": "1h"}]})
    assert app.run() == [] and "2036-02-29T00:00:00Z" in app.whys["OutsideWindow"]
    app.set_ready(False)
    app.crash("OOMKilled")
    assert app.run() == [Action.EVICT]


@pytest.mark.parametrize("is_ready", [True, False])
def test_a_plan_that_cannot_be_saved_stops_only_the_evictions_that_need_it(is_ready):
    app = Workload(SMALL, LARGE)
    app.recommend(SMALL | {"cpu": "200m"}, "Recreate")
    app.context().record.problem = "its SizingRecord can't be saved"
    assert app.run() == [Action.EVICT] * 2
    app.set_ready(is_ready)
    app.crash("OOMKilled")
    assert app.run() == [Action.RESIZE] and app.sizes("limits") == ["1229Mi", "1Gi"]


@pytest.mark.parametrize(
    ("schedule", "length", "now", "opening"),
    [
        ("0 23 * * 5", "3h", "2026-01-10T01:59+01:00", "2026-01-09T23:00+01:00"),
        ("0 23 * * 5", "3h", "2026-01-10T02:00+01:00", "2026-01-16T23:00+01:00"),
        ("0 1 * * *", "3h", "2026-03-29T04:59+02:00", "2026-03-29T01:00+01:00"),
        ("30 2 * * *", "1h", "2026-03-29T00:00+01:00", "2026-03-29T03:00+02:00"),
        ("0 1 * * *", "3h", "2026-10-25T03:00+01:00", "2026-10-26T01:00+01:00"),
        ("30 2 * * *", "10m", "2026-10-25T02:35+01:00", "2026-10-26T02:30+01:00"),
    ],
    ids=["past midnight", "just closed", "short night", "skipped hour", "long night", "repeated hour"],
)
def test_a_window_opens_by_the_local_clock_and_lasts_real_time(schedule, length, now, opening):
    found = opening_of(Window(schedule, length, "Europe/Berlin"), datetime.fromisoformat(now).timestamp())
    assert found == datetime.fromisoformat(opening).timestamp()


def test_a_window_that_cannot_be_read_never_opens_and_says_why():
    app = Workload(LARGE)
    window = {"schedule": "* * * * *", "duration": "1h", "timeZone": "Mars/Olympus"}
    app.recommend(SMALL, updatePolicy={"windows": [window]})
    assert app.run() == [] and "windows[0].timeZone" in app.whys["OutsideWindow"]


@pytest.mark.parametrize(
    ("text", "pods", "budget"), [("", 40, 10), ("", 500, 50), ("5%", 10, 1), ("3", 500, 3)]
)
def test_the_cluster_budget_is_a_count_or_a_share(text, pods, budget):
    assert pod_budget(text).of(pods) == budget


def test_a_workload_that_stays_broken_stops_using_the_cluster_budget_and_recovery_never_waits_for_it():
    app = Workload(SMALL, LARGE, replicas=8, settings=UpdaterSettings(max_disrupted_pods=pod_budget("1")))
    app.recommend({"cpu": "200m"}, "Recreate")
    assert app.run(1) == [Action.EVICT]
    app.set_ready(False, -1)
    assert app.run() == [] and "ClusterBudget" in app.whys
    app.set_ready(False)
    app.crash("OOMKilled")
    assert app.run(1) == [Action.EVICT]
    assert app.run(1, after=600) == [Action.EVICT]


def test_a_pod_that_was_down_before_hides_none_of_ours_when_it_comes_back():
    app = Workload(SMALL, LARGE, replicas=8, settings=UpdaterSettings(max_disrupted_pods=pod_budget("1")))
    app.recommend({"cpu": "200m"}, "Recreate")
    app.replace("web-0")
    app.set_ready(False, -1)
    assert app.run(1) == [Action.EVICT]
    app.set_ready(True, -2)
    app.set_ready(False, -1)
    assert app.run(1) == [] and "ClusterBudget" in app.whys


@pytest.mark.parametrize(("is_shown", "seconds"), [(True, 2), (False, 30)])
def test_an_eviction_waits_for_the_webhook_to_see_its_plan_but_never_for_long(is_shown, seconds):
    app = Workload(SMALL, LARGE)
    app.recommend(SMALL, "Recreate")
    app.run()
    app.crash_loop("OOMKilled")
    (eviction,) = [each for each in app.one_pass() if each.acts]
    wait = PlanWait(app.state)
    assert wait.holds(eviction, app.context())
    if is_shown:
        context = app.context()
        stored = [UnreadGroup(plan=Raw(context.record.groups[None]))]
        app.view.records._store(encode(record_object(context.vpa, shard_name(context.vpa, 0), groups=stored)))
    app.now += seconds - 0.5
    assert wait.holds(eviction, app.context())
    app.now += 1
    assert not wait.holds(eviction, app.context())
