"""History that comes from elsewhere: from a backup, from upstream, or with a date that can't be true."""

import json
import time

import pytest

from tests.cluster.scene import FAST_RECOMMENDER, HOSTNAME, MI, VPA, wait_passes
from tests.cluster.test_faults_objects import HISTOGRAM, HISTORY, workload_checkpoint
from tests.cluster.test_recovery import STORED_RECORDS
from vpa_common.api.codec import format_time
from vpa_lab.errors import ApiError
from vpa_lab.waiting import wait_for

KINDS = ("VerticalPodAutoscalerCheckpoint", "GroupCheckpoint")
NAMES = {"plain": {}, "scoped": {"scope": HOSTNAME}}
DAY = 86400


def start(scene, *flags):
    return scene.lab.start_service("recommender", *FAST_RECOMMENDER, *flags)


def restore_as_velero_does(scene, backup):
    """It drops each status, and leaves an object alone whose name is taken."""
    for each in backup:
        kept = {key: each["metadata"].get(key) for key in ("name", "namespace", "labels", "annotations")}
        try:
            scene.api.create(
                {key: part for key, part in each.items() if key != "status"} | {"metadata": kept}
            )
        except ApiError as error:
            if error.status != 409:
                raise


@pytest.mark.parametrize("vpas_first", [True, False])
def test_a_restore_without_statuses_beside_a_running_recommender_brings_history_back(scene, vpas_first):
    def remembers_the_peak():
        sizes = [scene.target("plain"), scene.target("scoped"), scene.groups("scoped")["a"]]
        return all(each["memory"] > 3000 * MI for each in sizes)

    scene.add_nodes("a")
    scene.use(("100m", "3000Mi"))
    for name, details in NAMES.items():
        scene.workload("DaemonSet", name, pods=1)
        scene.vpa("DaemonSet", name, mode="Off", **details)
    recommender = start(scene)
    wait_for(remembers_the_peak, "the peak to be seen")
    scene.use(("100m", "100Mi"))
    assert recommender.stop() == 0
    vpas = scene.api.list(VPA, scene.namespace)
    checkpoints = [each for kind in KINDS for each in scene.api.list(kind, scene.namespace)]
    for each in vpas + checkpoints:
        scene.api.delete(each["kind"], each["metadata"]["name"], scene.namespace)
    stopped_at = int(time.time())
    wait_for(lambda: time.time() > stopped_at + 1.3, "a later second, as a checkpoint counts them")

    recommender = start(scene)
    if vpas_first:
        restore_as_velero_does(scene, vpas)
        wait_for(lambda: len(scene.api.list(KINDS[1], scene.namespace)) == 2, "the names to be taken")
        assert recommender.stop() == 0  # So that the old history must join some that was restored already.
        wait_passes(start(scene), 0)
        assert not remembers_the_peak()
    restore_as_velero_does(scene, checkpoints + vpas)
    wait_for(remembers_the_peak, "the history to come back")


def test_history_that_would_drown_live_usage_is_not_loaded_and_upstreams_open_peak_is(scene):
    def small(**changes):
        return HISTORY | {"memoryHistogram": HISTOGRAM | {"bucketWeights": {"4": 10000}} | changes}

    histories = {
        "dated": small(referenceTimestamp=format_time(time.time() + 60 * DAY)),
        "heavy": small(totalWeight=1e18),
        "peak": small(totalWeight=1) | {"currentMemoryPeak": {"peak": "100Mi", "oomPeak": "2000Mi"}},
    }
    scene.add_nodes("a")
    scene.use(("100m", "500Mi"))
    for name, history in histories.items():
        scene.workload(name=name, replicas=1)
        scene.vpa(name=name, mode="Off")
        workload_checkpoint(scene, name, "main", history)
    start(scene)
    for name, cause in (("dated", "in the future"), ("heavy", "totalWeight")):
        assert cause in scene.says("CheckpointUnreadable", name)
        assert 500 * MI < wait_for(lambda name=name: scene.target(name), "a target")["memory"] < 700 * MI
    assert wait_for(lambda: scene.target("peak"), "a target")["memory"] > 2000 * MI


def test_checkpoints_outlive_any_vpa_by_eight_days_even_beside_another_on_its_target(scene):
    def stored():
        return {each["spec"]["vpaObjectName"] for each in scene.api.list(KINDS[0], scene.namespace)}

    scene.add_nodes("a")
    scene.use(("100m", "500Mi"))
    scene.workload(replicas=1)
    for name in ("web", "other"):
        scene.vpa(name=name, target="web", mode="Off")
    for name, days in (("recent", 7), ("expired", 9)):
        saved = {"lastUpdateTime": format_time(time.time() - days * DAY)}
        workload_checkpoint(scene, name, "main", HISTORY | saved)
    recommender = start(scene, "--checkpoints-gc-interval=0")
    wait_for(lambda: stored() == {"web", "other", "recent"}, "the expired one alone to go")
    scene.api.delete(VPA, "web", scene.namespace)
    wait_passes(recommender)
    assert stored() == {"web", "other", "recent"}


def test_what_the_updater_ends_is_gone_from_a_restored_record(scene):
    """It saves by server-side apply, and whoever restored the record owns its fields too."""
    stored = json.loads((STORED_RECORDS / "sizing-record-2.json").read_text())
    stored["metadata"] = {"name": "restored", "namespace": scene.namespace}
    assert "rollback" in scene.api.create(stored)["summary"]
    del stored["summary"]["rollback"]
    assert scene.api.apply(stored)["summary"] == stored["summary"]
