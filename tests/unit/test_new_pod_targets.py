"""The target that the recommender publishes for a VPA that acts."""

import pytest

from tests.unit import builders
from tests.unit.planning import READY
from tests.unit.workload import LARGE, SMALL, Workload
from vpa_common.api.codec import format_time, to_plain
from vpa_common.api.quantity import to_amounts
from vpa_common.api.status import Recommendation, VpaStatus
from vpa_common.sizing.groups import GroupIndex
from vpa_recommender.publishing.new_pods import NewPodTargets

ORDINAL = "apps.kubernetes.io/pod-index"
MI = 2**20


def published(web, targets=None, pods=None):
    vpa, targets = web.context().vpa, targets or NewPodTargets(web.view)
    pods = list(web.view.pods.objects.values()) if pods is None else pods
    (entry,) = targets.entries(vpa, vpa.status, web.view.groups(vpa).entries, pods, web.now)
    return entry


def test_a_guaranteed_pod_is_published_at_the_size_that_it_keeps():
    web = Workload(LARGE, LARGE)
    web.recommend(SMALL)
    entry = published(web)
    assert to_amounts(entry.target) == to_amounts(entry.upper_bound) == {"cpu": 1000, "memory": 1024 * MI}
    assert to_amounts(entry.lower_bound) == {"cpu": 100, "memory": 256 * MI}
    read = GroupIndex(VpaStatus(Recommendation([entry])), "", ())
    assert read.entries == web.view.groups(web.context().vpa).entries


@pytest.mark.parametrize(("limits", "mode"), [(LARGE, "Off"), (None, "Recreate")])
def test_the_recommendation_stands_in_mode_off_and_where_the_plan_follows_it(limits, mode):
    web = Workload(LARGE, limits)
    web.recommend(SMALL, mode)
    entry = published(web)
    assert (entry.before_plan, to_amounts(entry.target)) == (None, {"cpu": 100, "memory": 256 * MI})


def test_the_default_floor_is_not_published_as_the_size_of_a_smaller_pod():
    web = Workload({"cpu": "10m", "memory": "32Mi"})
    web.recommend({"cpu": "25m", "memory": "250Mi"}, used={"cpu": "5m", "memory": "20Mi"})
    entry = published(web)
    assert to_amounts(entry.target) == to_amounts(entry.lower_bound) == {"cpu": 10, "memory": 32 * MI}


def test_the_target_follows_a_limit_range_and_outlasts_the_last_pod_and_a_restart():
    web = Workload(LARGE)
    web.recommend(SMALL)
    targets = NewPodTargets(web.view)
    assert published(web, targets).target["cpu"].milli == 100
    web.put_limit_range(min={"cpu": "300m"})
    entry = published(web, targets)
    assert entry.target["cpu"].milli == 300
    web.put_vpa(to_plain(entry), mode="Recreate")
    assert published(web, pods=[]) == entry


def test_with_no_pod_the_target_still_rises_with_the_recommendation():
    web = Workload(LARGE, LARGE)
    web.recommend(SMALL)
    web.put_vpa(to_plain(published(web)), mode="Recreate")
    vpa = web.context().vpa
    web.recommend({"cpu": "50m", "memory": "3Gi"})
    risen = web.view.groups(web.context().vpa).entries
    (entry,) = NewPodTargets(web.view).entries(vpa, vpa.status, risen, [], web.now)
    assert to_amounts(entry.target) == {"cpu": 1000, "memory": 3072 * MI}


def test_a_terminating_pod_of_an_old_template_does_not_count():
    web = Workload(SMALL, SMALL)
    web.recommend(SMALL)
    leaving = {"deletionTimestamp": format_time(web.now)}
    web.put_sized("old", LARGE, LARGE, owner=("ReplicaSet", "old"), metadata=leaving)
    assert published(web).target["cpu"].milli == 100


def test_during_a_canary_the_target_holds_the_larger_template():
    web = Workload(LARGE, LARGE)
    web.recommend(SMALL)
    started = READY | {"startTime": format_time(web.now)}
    web.put_sized("canary", SMALL, SMALL, started, owner=("ReplicaSet", "canary"))
    assert published(web).target["cpu"].milli == 1000


def test_one_target_holds_the_largest_ordinal():
    web = Workload(LARGE)
    for index, pod in enumerate(web.pods.values()):
        pod["metadata"]["labels"] = {ORDINAL: str(index)}
        web._store(pod)
    groups = [
        {"scopeValue": index, "containerRecommendations": [builders.entry(target)]}
        for index, target in {"0": SMALL | {"cpu": "2"}, "1": SMALL | {"memory": "3Gi"}}.items()
    ]
    web.recommend(SMALL, scope=ORDINAL, status={"scope": ORDINAL, "recommendationGroups": groups})
    assert to_amounts(published(web).target) == {"cpu": 2000, "memory": 3072 * MI}
