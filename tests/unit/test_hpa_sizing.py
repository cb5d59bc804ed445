"""What the recommender publishes beside an HPA."""

import json

import pytest

from tests.unit import builders
from vpa_common.aggregation.demand import Demand, with_whole_pod
from vpa_common.aggregation.settings import RecommendationSettings
from vpa_common.api.annotations import ORIGINAL_RESOURCES, record_originals
from vpa_common.api.codec import convert
from vpa_common.api.hpa import decode_hpa
from vpa_common.api.hpa_status import HpaCase
from vpa_common.api.quantity import to_amounts
from vpa_common.api.status import ContainerRecommendation
from vpa_common.sizing.groups import Scope
from vpa_lab.objects import hpa, utilisation
from vpa_recommender.hpa.planning import Planner
from vpa_recommender.hpa.pods import ScaledPods
from vpa_recommender.hpa.rules import CaseTracker

HOUR = 3600
BY_CPU = utilisation(60)
BY_QUEUE = {"type": "External", "external": {"target": {"type": "AverageValue", "averageValue": "5"}}}
BY_VALUE = {"resource": {"name": "cpu", "target": {"type": "AverageValue", "averageValue": "1"}}}
PER_POD = {"cpu": "77m", "memory": "300Mi"}


def an_hpa(replicas=(3, 20), *metrics):
    return decode_hpa(json.dumps(hpa("web", "default", replicas, metrics or [BY_CPU])).encode())


def pods(count, main, proxy=None, **details):
    """`proxy` is a native sidecar. A request of "0" is left out."""

    def container(name, cpu, **extra):
        return builders.container(name, {"memory": "1Gi"} | ({} if cpu == "0" else {"cpu": cpu}), **extra)

    sidecars = [container("proxy", proxy, restartPolicy="Always")] if proxy else []
    return [
        builders.pod(container("main", main), name=f"web-{main}-{number}", initContainers=sidecars, **details)
        for number in range(count)
    ]


def moved(requests, template):
    """A pod that we have given other requests than its template's."""
    originals = record_originals(builders.pod(builders.container(requests=template)).spec.containers)
    metadata = {"annotations": {ORIGINAL_RESOURCES: originals}}
    return builders.pod(builders.container(requests=requests), name="web-moved", metadata=metadata)


def plan(live, demand, *hpas, history=(), hours=24, replicas=None, earlier=None, has_others=False, **spec):
    """`demand` is that of now, and of all the past but the (hours, demand) pairs in `history`."""
    past = Demand(1e9)
    for length, each in ((hours, demand), *history):
        past.add(each if isinstance(each, dict) else {"main": each}, 1000, length * HOUR)
    current = {} if demand == 0 else with_whole_pod(demand if isinstance(demand, dict) else {"main": demand})
    scaled = ScaledPods(live, replicas, has_others=has_others)
    planner = Planner(
        builders.vpa(**spec),
        hpas or [an_hpa()],
        scaled,
        past,
        current,
        earlier,
        RecommendationSettings(),
        0.15,
    )
    return planner, planner.status(planner.case_now(), "default")


def published(planned, scope=None):
    planner, status = planned
    per_pod = [convert(builders.entry(PER_POD, name), ContainerRecommendation) for name in ("main", "proxy")]
    entries = planner.overridden({None: per_pod, Scope("pool", "a"): per_pod}, status)
    return {each.container_name: each for each in entries[scope]}


def cpu(planned, container="main", field="target"):
    return to_amounts(getattr(published(planned)[container], field)).get("cpu")


def about(millicores):
    """Demand is known to the end of its bucket."""
    return pytest.approx(millicores * 1.013, rel=0.016)


@pytest.mark.parametrize(
    ("live", "replicas", "demand", "case", "request_"),
    [
        ((3, "2"), (3, 20), 900, HpaCase.AT_MINIMUM, about(900 * 1.15 / (0.6 * 3))),
        ((4, "100m"), (2, 4), 2000, HpaCase.AT_MAXIMUM, about(2000 / (0.8 * 0.6 * 4))),
        ((8, "500m"), (2, 20), 2350, HpaCase.WITHIN_RANGE, 500),
        ((3, "600m"), (3, 20), 900, HpaCase.AT_MINIMUM, 600),
        ((4, "800m"), (2, 4), 2000, HpaCase.WITHIN_RANGE, 800),
        ((2, "100m"), (2, 4), 2000, HpaCase.WITHIN_RANGE, 100),
        ((3, "2"), (3, 3), 900, HpaCase.AT_MINIMUM, about(900 / (0.8 * 0.6 * 3))),
        ((3, "2"), (6, 20), 900, HpaCase.WITHIN_RANGE, 2000),
    ],
    ids=["idle", "capped", "scaling", "near", "full", "about to scale", "no range", "range just raised"],
)
def test_the_three_cases(live, replicas, demand, case, request_):
    planned = plan(pods(*live), demand, an_hpa(replicas))
    assert (planned[1].case, cpu(planned)) == (case, request_)
    assert to_amounts(published(planned)["main"].target)["memory"] == 300 * 2**20


def test_it_takes_three_samples_in_a_row_to_be_at_an_end():
    tracker, seen = CaseTracker(), []
    for case in [HpaCase.AT_MINIMUM] * 2 + [HpaCase.AT_MAXIMUM] * 3 + [HpaCase.WITHIN_RANGE]:
        tracker.observe(case)
        seen.append(tracker.case)
    assert seen == [HpaCase.WITHIN_RANGE] * 4 + [HpaCase.AT_MAXIMUM, HpaCase.WITHIN_RANGE]


def test_a_quiet_night_shrinks_no_further_than_the_typical_day_and_the_peak_allow():
    assert cpu(plan(pods(3, "2"), 200, hours=8, history=[(16, 1800)])) == about(1150)
    assert cpu(plan(pods(3, "2"), 200, history=[(1, 9600)])) == about(1000)
    assert cpu(plan(pods(3, "500m"), 200, history=[(1, 9600)])) == 500, "only the maximum grows it"


def test_a_burst_that_is_rarer_than_the_peak_grows_nothing():
    assert cpu(plan(pods(20, "500m"), 50_000, hours=0.1, history=[(24, 2000)])) == 500


def test_a_rollouts_extra_pods_do_not_hide_the_minimum():
    assert cpu(plan(pods(5, "2"), 900, replicas=3)) == about(575)


def test_a_resource_metric_counts_the_sidecar_and_each_container_gets_its_share():
    planned = plan(pods(3, "2", "1"), {"main": 900, "proxy": 180})
    assert (cpu(planned), cpu(planned, "proxy")) == (about(575), about(115))


def test_a_sidecar_that_is_off_keeps_its_request_and_the_pod_as_a_whole_is_sized():
    off = [{"containerName": "proxy", "mode": "Off"}]
    _, status = plan(pods(4, "100m", "200m"), {"main": 1800, "proxy": 200}, an_hpa((2, 4)), policies=off)
    assert [(each.container_name, each.request.milli + 200) for each in status.requests] == [
        ("main", about(1042))
    ]


def test_a_container_resource_metric_leaves_the_other_containers_to_be_sized_as_usual():
    by_main = an_hpa((3, 20), utilisation(60, container="main"))
    planned = plan(pods(3, "2", "0"), {"main": 900, "proxy": 5000}, by_main)
    assert (cpu(planned), cpu(planned, "proxy")) == (about(575), 77)


def test_of_several_metrics_the_one_that_needs_most_decides():
    both = an_hpa((3, 20), BY_CPU, utilisation(30, container="main"), BY_QUEUE)
    assert cpu(plan(pods(3, "2"), 900, both)) == about(1150)


def test_replicas_that_another_metric_asks_for_change_no_request():
    for count in (10, 20):
        assert cpu(plan(pods(count, "2"), 900, an_hpa((3, 20), BY_CPU, BY_QUEUE))) == 2000


def test_only_a_utilisation_target_depends_on_requests():
    assert an_hpa((0, 5), BY_QUEUE, BY_VALUE).targets == ()


def test_memory_is_left_alone_under_a_memory_metric_and_cpu_is_sized_as_usual():
    planned = plan(pods(3, "2"), 900, an_hpa((3, 20), utilisation(70, "memory")))
    assert to_amounts(published(planned)["main"].target) == {"cpu": 77, "memory": 2**30}
    (why,) = planned[0].whys()
    assert why.reason.name == "LeftToHpa" and "Memory does not spread" in why.message


@pytest.mark.parametrize("memory", ["256Mi", "4Gi"])
def test_under_a_memory_metric_a_new_template_replaces_what_we_gave_before_the_hpa_came(memory):
    by_memory = an_hpa((3, 20), utilisation(70, "memory"))
    _, before = plan([moved({"memory": "512Mi"}, {"memory": "1Gi"})], 900, by_memory)
    assert str(before.requests[0].request) == "512Mi"
    _, after = plan([moved({"memory": "512Mi"}, {"memory": memory})], 900, by_memory, earlier=before)
    assert str(after.requests[0].request) == memory


@pytest.mark.parametrize(
    ("live", "details", "hpas", "words"),
    [
        (pods(3, "2"), {}, 2, "Several HPAs"),
        (pods(3, "2"), {"has_others": True}, 1, "only some"),
        (pods(3, "2", "0"), {}, 1, "container proxy has no CPU request"),
        (pods(3, "2", resources={"requests": {"cpu": "3"}}), {}, 1, "spec.resources"),
    ],
)
def test_what_cannot_be_sized_from_demand_is_left_alone_with_the_cause(live, details, hpas, words):
    planned = plan(live, {"main": 900, "proxy": 10}, *[an_hpa()] * hpas, **details)
    assert (planned[1].case, cpu(planned)) == (HpaCase.LEFT_ALONE, 2000)
    assert words in next(planned[0].whys()).message


def test_every_group_of_a_scope_gets_the_same_cpu():
    planned = plan(pods(3, "2"), 900, scope="pool")
    assert published(planned, Scope("pool", "a"))["main"].target == published(planned)["main"].target


def test_pods_of_mixed_sizes_are_all_within_bounds_while_the_hpa_scales():
    planned = plan([moved({"cpu": each}, {"cpu": "1"}) for each in ("400m", "600m")] * 4, 2350)
    assert cpu(planned, field="lower_bound") <= 400 and cpu(planned, field="upper_bound") >= 600


def test_the_status_says_while_a_peak_may_be_yet_to_come():
    assert [plan(pods(3, "2"), 900, hours=hours)[1].is_learning for hours in (0.5, 25)] == [True, False]


def test_learning_holds_a_shrink_but_not_growth():
    planner, status = plan(pods(3, "2"), 900, hours=0.5)
    assert status.requests[0].at_least.milli == 2000
    assert [why.reason.name for why in planner.whys()] == ["LowConfidence"]
    assert (
        not plan(pods(3, "2"), 900, hours=0.5, updatePolicy={"learningPeriod": "0s"})[1].requests[0].at_least
    )
    assert cpu(plan(pods(4, "100m"), 2000, an_hpa((2, 4)), hours=0.1)) == about(1042)


def test_a_shrink_waits_while_it_would_make_the_hpa_add_pods():
    _, status = plan(pods(3, "2"), 3000, hours=0.1, history=[(24, 900)])
    assert (status.requests[0].request.milli, status.requests[0].at_least.milli) == (about(575), 2000)
    assert "add pods" in status.message


def test_a_change_that_has_begun_is_finished_and_then_holds():
    _, begun = plan(pods(3, "2"), 900)
    size = str(begun.requests[0].request)
    halfway = plan(pods(2, size) + pods(1, "650m"), 900, earlier=begun)
    assert cpu(halfway) == about(575) and cpu(halfway, field="upper_bound") < 650
    done = plan(pods(3, size), 960, earlier=halfway[1])
    assert cpu(done) == cpu(halfway) and not done[1].requests[0].is_changing


def test_a_rollout_to_a_lower_template_is_not_held_at_the_old_one():
    _, before = plan(pods(8, "500m"), 2350)
    first = builders.pod(builders.container(requests={"cpu": "300m"}), name="web-new")
    (request,) = plan([*pods(7, "500m"), first], 2350, earlier=before)[1].requests
    assert (request.request.milli, request.at_least) == (300, None)


def test_pods_that_we_have_grown_keep_their_size_when_an_hpa_appears():
    live = [*pods(1, "500m"), *[moved({"cpu": "1"}, {"cpu": "500m"})] * 7]
    (request,) = plan(live, 4400)[1].requests
    assert (request.request.milli, request.at_least) == (1000, None)


def test_an_hpa_that_appears_during_a_rollout_does_not_pin_the_old_template():
    first = builders.pod(builders.container(requests={"cpu": "300m"}), name="web-new")
    assert cpu(plan([*pods(7, "500m"), first], 2350)) == 300


def test_a_change_that_has_reached_a_pod_does_not_turn_round_when_demand_rises():
    _, begun = plan(pods(3, "2"), 900)
    live = [moved({"cpu": str(begun.requests[0].request)}, {"cpu": "2"}), *pods(2, "2")]
    assert cpu(plan(live, 1500, earlier=begun)) == about(575)
    assert cpu(plan(pods(3, "2"), 1500, earlier=begun)) == about(958), "until then it follows demand"


def test_the_floor_stops_a_shrink_but_raises_no_sidecar():
    planned = plan(pods(3, "2", "5m"), {"main": 3, "proxy": 1})
    assert (cpu(planned), cpu(planned, "proxy")) == (12, 5)


def test_the_hpas_behavior_sets_its_tolerance_and_its_window():
    wire = hpa("web", "default", (2, 4), [BY_CPU, BY_VALUE])
    wire["spec"]["behavior"] = {
        "scaleUp": {"tolerance": "650m"},
        "scaleDown": {"stabilizationWindowSeconds": 20},
    }
    tolerant = decode_hpa(json.dumps(wire).encode())
    assert plan(pods(4, "500m"), 1800, an_hpa((2, 4)))[1].case is HpaCase.AT_MAXIMUM
    _, status = plan(pods(4, "500m"), 1800, tolerant)
    assert (status.case, status.scale_down_seconds) == (HpaCase.WITHIN_RANGE, 20)
    by_share, by_value = tolerant.scale_up_points()
    assert (by_share.utilization, by_value.value.milli) == (90, 1500)


def test_a_size_outlasts_scaling_to_zero_and_a_gap_in_metrics():
    _, begun = plan(pods(3, "2"), 900)
    _, done = plan(pods(3, str(begun.requests[0].request)), 900, earlier=begun)
    assert cpu(plan([], 0, earlier=done)) == about(575)
    assert cpu(plan(pods(1, str(begun.requests[0].request)), 0, earlier=done)) == about(575)
    assert cpu(plan([], 0)) is None, "with no pod to go by, a new one keeps its template's"


def test_a_resize_that_was_never_granted_does_not_count():
    status = {
        "conditions": [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}],
        "containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "100m"}}}],
    }
    assert plan(pods(4, "1", status=status), 2000, an_hpa((2, 4)))[1].case is HpaCase.AT_MAXIMUM


def test_where_a_bound_keeps_requests_from_helping_the_advice_names_the_range():
    floor = [{"containerName": "*", "minAllowed": {"cpu": "1"}}]
    planned = plan(pods(10, "1"), 900, an_hpa((10, 20)), policies=floor)
    assert cpu(planned) == 1000
    assert "minReplicas is 10, and typical demand needs 2" in planned[1].advice
    assert "free 8 CPU" in planned[1].advice
    ceiling = [{"containerName": "*", "maxAllowed": {"cpu": "500m"}}]
    planned = plan(pods(4, "500m"), 2000, an_hpa((2, 4)), policies=ceiling)
    assert cpu(planned) == 500 and "maxReplicas is 4, and peak demand needs 7" in planned[1].advice
    assert not planned[1].requests[0].is_changing


def test_under_responsive_a_request_that_the_hpa_scales_on_does_not_follow_load():
    planner, status = plan(pods(8, "500m"), 2350, strategy="Responsive", mode="InPlaceOrRecreate")
    following = convert(builders.entry(PER_POD) | {"startupCpu": "100m"}, ContainerRecommendation)
    (entry,) = planner.overridden({None: [following]}, status)[None]
    assert (entry.target["cpu"].milli, entry.startup_cpu) == (500, None)


@pytest.mark.parametrize("template", ["3", "50m"])
@pytest.mark.parametrize("demand", [700, 1500])
def test_a_pod_that_the_webhook_missed_is_due_and_moves_no_other(template, demand):
    ours = [moved({"cpu": "400m"}, {"cpu": template})] * 2
    _, settled = plan(ours * 2, 900)
    planned = plan(ours + pods(1, template), demand, earlier=settled)
    assert [cpu(planned, field=each) for each in ("lower_bound", "target", "upper_bound")] == [380, 400, 420]
    assert planned[1].requests[0].at_least is None


def test_a_change_that_is_given_up_does_not_bring_the_templates_size_back():
    mixed = [moved({"cpu": "400m"}, {"cpu": "3"})] * 2 + pods(1, "3")
    _, shrinking = plan(mixed, 300)
    assert shrinking.requests[0].is_changing
    assert cpu(plan(mixed, 900, history=[(48, 2100)], replicas=4, earlier=shrinking)) == 400


@pytest.mark.parametrize("reached", [0, 1, 2])
def test_a_pod_that_the_webhook_missed_in_the_midst_of_a_change_grows_no_other(reached):
    def ours(cpu, count):
        return [moved({"cpu": cpu}, {"cpu": "3"})] * count

    _, settled = plan(ours("600m", 4), 1400, an_hpa((2, 8)))
    _, begun = plan(ours("600m", 2), 400, an_hpa((2, 8)), earlier=settled)
    assert begun.requests[0].is_changing and begun.requests[0].request.milli == about(383)
    live = ours(str(begun.requests[0].request), reached) + ours("600m", 2 - reached) + pods(1, "3")
    planned = plan(live, 900, an_hpa((2, 8)), earlier=begun)
    assert cpu(planned) <= 600 and cpu(planned, field="upper_bound") < 3000
    assert not reached or cpu(planned) == about(383)


def test_a_pod_that_the_first_change_has_yet_to_reach_is_still_held_while_busy():
    _, begun = plan(pods(3, "2"), 900)
    live = [moved({"cpu": str(begun.requests[0].request)}, {"cpu": "2"}), *pods(2, "2")]
    _, status = plan(live, 2500, hours=0.1, history=[(24, 900)], earlier=begun)
    assert status.requests[0].at_least.milli == 2000
