"""The Dense strategy: its estimator, and what the plan allows it."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.unit import builders
from tests.unit.workload import SCALED_LIMITS, Workload
from vpa_common.aggregation.checkpoints import pack_strategy_states, unpack_strategy_state
from vpa_common.aggregation.settings import AggregationSettings, EstimatorSettings
from vpa_common.aggregation.store import AggregateKey, AggregateStore
from vpa_common.aggregation.strategies import Estimators
from vpa_common.aggregation.streams import SampleStreams
from vpa_common.api.meta import WorkloadId
from vpa_common.api.record import Phase
from vpa_common.api.unused import unapplied_strategy, unused_settings
from vpa_common.sizing.resizing import ResizeSupport
from vpa_updater.decisions import Action

KEY = AggregateKey(WorkloadId("default", "apps", "Deployment", "web"), "main", ())
MI = 2**20
HOUR = 6  # Samples.


class Usage:
    def __init__(self, *node_gibibytes):
        """One pod on each of these nodes. Zero stands for a pod that may not follow usage."""
        self.store = AggregateStore(AggregationSettings())
        self.streams = SampleStreams(self.store)
        self.pods = np.array([self.streams.open(KEY, pod, 86400) for pod in range(len(node_gibibytes))])
        self.streams.node_memory[self.pods] = np.array(node_gibibytes) * 1024 * MI
        self.now = 3600 * 500_000

    def use(self, mebibytes, samples=1, **spec):
        """Returns the last target, in MiB."""
        for _ in range(samples):
            self.now += 600
            ones = np.ones(len(self.pods))
            self.streams.add_cpu(self.pods, ones * 100, ones * self.now)
            self.streams.add_memory(self.pods, ones * mebibytes * MI, ones * self.now)
            target = self.target(**spec)
        return target

    def target(self, strategy="Dense", mode="InPlaceOrRecreate", **spec):
        spec = builders.vpa(strategy=strategy, mode=mode, **spec).spec
        estimator = Estimators(self.streams, EstimatorSettings()).of(spec)
        return estimator(self.store, [[self.store.find(KEY)]])[0].memory[1] / MI

    def after_a_burst(self, **spec):
        self.use(1000, 12 * HOUR, **spec)
        self.use(3000, **spec)
        return self.use(1000, 7 * HOUR, **spec)


def test_the_target_rises_at_once_and_stays_for_six_clock_hours():
    usage = Usage(1024)
    assert usage.use(1000, 12 * HOUR - 1) == pytest.approx(1100, rel=0.06)
    assert usage.use(3000) == usage.use(1000, 6 * HOUR - 1) == pytest.approx(3300, abs=1)
    assert usage.use(1000) < 1150


def test_a_pod_that_is_large_beside_its_node_keeps_nearly_its_peak():
    assert Usage(1024).after_a_burst() < 1150 < 3000 < Usage(1024, 4).after_a_burst() < 3350


def test_the_busiest_pod_sizes_its_group():
    assert Usage(64, 64).use(np.array([500, 2000]), 7 * HOUR) == pytest.approx(2200, rel=0.06)


@pytest.mark.parametrize(("nodes", "mode"), [((1024, 0), "InPlaceOrRecreate"), ((1024,), "Recreate")])
def test_memory_is_steadys_unless_every_pod_can_follow_in_place(nodes, mode):
    usage = Usage(*nodes)
    assert usage.after_a_burst(mode=mode) == usage.target("Steady") > 3000


def test_with_no_state_it_starts_from_steadys_level():
    usage = Usage(1024)
    usage.after_a_burst(strategy="Steady")
    assert usage.use(1000) > 3000


def test_a_second_call_changes_nothing_and_the_state_survives_a_checkpoint():
    usage = Usage(32)
    target = usage.after_a_burst()
    series = usage.store.series_of([[usage.store.find(KEY)]])
    state = usage.store.strategy_state[series]
    assert usage.target() == target and (usage.store.strategy_state[series] == state).all()
    (text,) = pack_strategy_states(state, usage.now)
    assert unpack_strategy_state(text, usage.now) == pytest.approx(state[0], abs=0.001)


def test_stored_state_still_opens():
    stored = json.loads((Path(__file__).parents[1] / "data/stored/strategies/dense-1.json").read_text())
    usage = Usage(32)
    assert usage.after_a_burst(strategy="Steady") > 3000
    series = usage.store.series_of([[usage.store.find(KEY)]])
    usage.store.strategy_state[series] = unpack_strategy_state(stored["strategyState"], stored["savedAt"])
    assert usage.target() == 2015


@pytest.mark.parametrize("policy", [None, SCALED_LIMITS])
def test_the_request_falls_in_place_but_the_limit_covers_the_peak(policy):
    app = Workload({"memory": "1Gi"}, {"memory": "2Gi"})
    steps = ("1700Mi", "1536Mi", "3400Mi"), ("400Mi", "1536Mi", "3Gi"), ("300Mi", "280Mi", "2Gi")
    for target, peak, new_limit in steps:
        app.recommend({"memory": target}, peak=peak, policy=policy, strategy="Dense")
        assert app.run() == [Action.RESIZE] * 2
        assert {*app.sizes(), app.new_size()} == {target}
        assert (app.sizes("limits"), app.new_size("limits")) == (["3400Mi"] * 2, new_limit)
    assert "DenseNotApplied" not in app.whys


@pytest.mark.parametrize(
    ("restarts", "phase"), [("NotRequired", Phase.SETTLED), ("RestartContainer", Phase.TRIAL)]
)
def test_a_fall_is_on_trial_only_if_it_does_not_follow_usage(restarts, phase):
    policy = {"resizePolicy": [{"resourceName": "memory", "restartPolicy": restarts}]}
    app = Workload({"memory": "1Gi"}, {"memory": "2Gi"}, container=policy)
    for target in ("1Gi", "400Mi"):
        app.recommend({"memory": target}, peak="900Mi", strategy="Dense")
        app.run()
    assert app.phase is phase


@pytest.mark.parametrize(("most", "size"), [("16Gi", ("1500Mi", "6000Mi")), ("4Gi", ("1Gi", "4Gi"))])
def test_a_limit_ranges_ratio_raises_the_request_and_does_not_lower_the_limit(most, size):
    app = Workload({"memory": "1Gi"}, {"memory": "2Gi"})
    app.put_limit_range(maxLimitRequestRatio={"memory": "4"}, max={"memory": most})
    app.recommend({"memory": "400Mi"}, peak="3000Mi", strategy="Dense")
    app.run()
    assert (app.new_size(), app.new_size("limits")) == size


def test_a_raised_limit_takes_what_a_limit_range_leaves_of_the_pods_maximum():
    app = Workload({"memory": "1Gi"}, {"memory": "2Gi"})
    app.put_limit_range(type="Pod", max={"memory": "4Gi"})
    app.recommend({"memory": "400Mi"}, peak="3000Mi", strategy="Dense")
    app.run()
    assert (app.new_size(), app.new_size("limits")) == ("400Mi", "4Gi")


@pytest.mark.parametrize(("most", "size"), [("8Gi", "3000Mi"), ("1Gi", "1Gi")])
def test_a_pod_that_its_node_keeps_killing_gets_its_peak_and_so_does_its_replacement(most, size):
    app = Workload({"memory": "550Mi"}, {"memory": "8Gi"})
    entry = builders.entry({"memory": "550Mi"}) | {"peakMemory": "3000Mi"}
    status = {"nodesShortOfMemory": ["a"], "recommendation": {"containerRecommendations": [entry]}}
    app.recommend(
        {"memory": "550Mi"}, policy={"maxAllowed": {"memory": most}}, strategy="Dense", status=status
    )
    app.crash_loop("OOMKilled")
    app.run(1)
    assert app.sizes() == [size, "550Mi"]
    app.set_ready(True)
    app.run(after=3600)
    assert app.sizes()[0] == app.new_size() == size
    app.recommend(
        {"memory": "550Mi"}, policy={"maxAllowed": {"memory": "800Mi"}}, strategy="Dense", status=status
    )
    app.run()
    assert app.new_size() == "800Mi"
    app.run(after=2 * 86400)
    assert {*app.sizes(), app.new_size()} == {"550Mi"}


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_burst_for_which_a_node_evicted_the_pod_raises_the_target(has_ended):
    usage = Usage(64)
    usage.use(500, 12 * HOUR)
    stream = usage.streams.open(KEY, 1, 86400) if has_ended else usage.pods[0]
    usage.streams.node_memory[stream] = 64 * 1024 * MI
    usage.streams.note_burst(stream, 3000 * MI, usage.now + 10)
    assert usage.target() == usage.use(500, HOUR) == pytest.approx(3300, abs=1)


def test_pods_that_are_never_resized_get_steadys_memory():
    usage, selected = Usage(1024), {"targetRef": None, "podSelector": {"matchLabels": {"app": "web"}}}
    assert usage.after_a_burst(**selected) == usage.target("Steady") > 3000
    assert "podSelector" in unapplied_strategy(
        builders.vpa(strategy="Dense", mode="InPlace", **selected).spec
    )
    app = Workload({"memory": "1Gi"})
    app.view.resize_support = ResizeSupport(is_served=False)
    app.recommend({"memory": "1Gi"}, strategy="Dense")
    app.run()
    assert "can't resize pods" in app.whys["DenseNotApplied"]


@pytest.mark.parametrize("name", ["targetMemoryPercentile", "upperBoundCPUPercentile"])
def test_a_percentile_that_dense_does_not_use_gets_a_warning(name):
    for strategy, warnings in (("Dense", 1), ("Steady", 0)):
        vpa = builders.vpa(strategy=strategy, mode="InPlace", policies=[{"containerName": "*", name: 99}])
        assert len(list(unused_settings(vpa.spec))) == warnings


@pytest.mark.parametrize(
    ("limits", "container", "cause"),
    [
        ({"cpu": "1", "memory": "1Gi"}, {}, "Guaranteed"),
        (
            None,
            {"resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]},
            "restart",
        ),
    ],
)
def test_a_vpa_that_cannot_follow_memory_says_why(limits, container, cause):
    app = Workload({"cpu": "1", "memory": "1Gi"}, limits, container=container)
    app.recommend({"memory": "1Gi"}, strategy="Dense")
    app.run()
    assert cause in app.whys["DenseNotApplied"]
