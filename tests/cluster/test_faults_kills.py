"""Services that are killed at random moments lose little, count nothing twice and cost no replica."""

import random
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.cluster.scene import (
    BY_HAND,
    FAST_RECOMMENDER,
    FAST_UPDATER,
    HOSTNAME,
    entry,
    is_ready,
    requests_of,
    start_webhook,
    wait_passes,
)
from vpa_lab.waiting import wait_for

PASSES_IN_AN_INTERVAL = 3


class Sampled:
    """A scoped DaemonSet on two nodes, whose metrics move on only when the test says so."""

    def __init__(self, scene, first_sample):
        self.scene, self.samples, self._first_sample = scene, 0, first_sample
        scene.add_nodes("a", "b")
        scene.lab.kubelets.set_start_time(scene.namespace, 7200)
        scene.workload("DaemonSet")
        scene.vpa("DaemonSet", mode="Off", scope=HOSTNAME)
        self.next_sample()

    def next_sample(self):
        """Memory rises each time, so the open peak is replaced again and again."""
        scene = self.scene
        scene.use(("200m", f"{500 + 100 * self.samples}Mi"))
        scene.lab.metrics.set_timestamp(scene.namespace, self._first_sample + timedelta(seconds=self.samples))
        self.samples += 1

    def start(self, checkpoint_interval, **options):
        flags = (*FAST_RECOMMENDER, f"--checkpoint-interval={checkpoint_interval}")
        return self.scene.lab.start_service("recommender", *flags, **options)

    def stored(self):
        api, namespace = self.scene.api, self.scene.namespace
        (workload,) = api.list("VerticalPodAutoscalerCheckpoint", namespace)
        groups = [group for each in api.list("GroupCheckpoint", namespace) for group in each["groups"]]
        return {"workload": workload["status"]} | {
            group["scopeValue"]: group["containers"][0]["history"] for group in groups
        }

    def assert_each_sample_is_stored_once(self):
        stored = self.stored()
        assert stored.keys() == {"workload", "a", "b"}
        for name, history in stored.items():
            pods, memory = 2 if name == "workload" else 1, history["memoryHistogram"]
            assert history["totalSamplesCount"] == pods * self.samples, name
            # Each pod has one peak, dated at the end of its day. Weights double in a day.
            age = self._first_sample - datetime.fromisoformat(memory["referenceTimestamp"])
            assert memory["totalWeight"] == pytest.approx(pods * 2 ** (1 + age / timedelta(days=1)), 1e-3)
            assert len(memory["bucketWeights"]) == 1


def test_kills_lose_at_most_an_interval_and_count_nothing_twice(scene):
    chance, interval = random.Random(1), 0.2 * PASSES_IN_AN_INTERVAL
    history = Sampled(scene, datetime.now(UTC) - timedelta(hours=1))
    for _ in range(3):
        # It may die before, during or after saving the sample, which the metrics API goes on serving.
        recommender = history.start(f"{interval:.1f}s")
        time.sleep(chance.uniform(0, interval))
        recommender.kill()

        recommender = history.start(f"{interval:.1f}s")
        wait_passes(recommender, PASSES_IN_AN_INTERVAL + 1)
        recommender.kill()
        history.assert_each_sample_is_stored_once()
        history.next_sample()


def test_sigterm_loses_nothing_and_a_node_whose_clock_is_ahead_is_not_counted_twice(scene):
    history = Sampled(scene, datetime.now(UTC) + timedelta(seconds=40))
    for _ in range(2):
        recommender = history.start("1000h")
        wait_passes(recommender, 0)
        history.next_sample()
        wait_passes(recommender, 1)
        assert recommender.stop() == 0
        history.assert_each_sample_is_stored_once()


def test_sigterm_loses_nothing_when_the_watch_has_yet_to_show_the_first_checkpoint(scene):
    history, proxy = Sampled(scene, datetime.now(UTC) - timedelta(hours=1)), scene.lab.proxy()
    proxy.go_silent(method="WATCH", path="checkpoints")
    recommender = history.start("1000h", kubeconfig=proxy.kubeconfig)
    wait_passes(recommender, 0)
    history.next_sample()
    wait_passes(recommender, 1)
    assert recommender.stop() == 0
    history.assert_each_sample_is_stored_once()


def test_a_vpa_that_goes_to_another_recommender_and_back_counts_nothing_twice(scene):
    history = Sampled(scene, datetime.now(UTC) - timedelta(hours=1))
    recommender = history.start("0")
    wait_passes(recommender, 1)
    for recommenders in (BY_HAND, None):
        scene.edit_vpa(recommenders=recommenders)
        wait_passes(recommender, 2)
    history.next_sample()
    wait_passes(recommender, 1)
    assert recommender.stop() == 0
    history.assert_each_sample_is_stored_once()


def test_a_killed_updater_keeps_to_the_tolerance_and_a_killed_webhook_blocks_no_pod(scene):
    chance, lab = random.Random(2), scene.lab
    scene.add_nodes("a")
    webhook = start_webhook(lab)
    like, *_ = scene.workload(replicas=8)
    before = scene.uids()
    lab.kubelets.set_readiness(scene.namespace, lambda pod: pod["metadata"]["uid"] in before)
    scene.vpa_at(entry({"cpu": "300m"}))
    scene.wait_for_webhook(like, cpu="300m")
    for _ in range(2):
        updater = lab.start_service("updater", *FAST_UPDATER, "--eviction-rate-limit=10")
        time.sleep(chance.uniform(0, 0.3))
        updater.kill()
    updater = lab.start_service("updater", *FAST_UPDATER)
    wait_for(lambda: len(before - scene.uids()) >= 4, "half the pods to be evicted")
    wait_passes(updater, 2)
    assert sum(map(is_ready, scene.running(8))) == 4
    lab.kubelets.set_readiness(scene.namespace, None)
    scene.sized(8, cpu="300m")

    scene.edit_vpa(updatePolicy={"updateMode": "Initial"})
    scene.api.patch("Deployment", "web", {"spec": {"replicas": 24}}, scene.namespace)
    time.sleep(chance.uniform(0, 0.1))
    webhook.kill()
    assert {requests_of(pod)["cpu"] for pod in scene.running(24)} <= {"100m", "300m"}
    assert requests_of(scene.admitted(like))["cpu"] == "100m"
