"""An update never costs a replica: what nodes, quotas, LimitRanges and a pod's own limits allow."""

import json

import pytest

from tests.unit import builders
from tests.unit.planning import Planning, reasons, resources
from tests.unit.workload import LARGE, SCALED_LIMITS, SMALL, Workload
from vpa_common.api.annotations import ORIGINAL_RESOURCES
from vpa_common.sizing.reasons import Reason
from vpa_updater.decisions import Action

MI = 2**20


def memory(amount):
    return {"memory": amount}


def web(replicas, requests, **details):
    cluster = Planning()
    cluster.put_node("a", labels={"pool": "web"})
    cluster.put_workload("ReplicaSet", replicas=replicas)
    for number in range(replicas):
        cluster.put_sized(f"web-{number}", requests, **details)
    return cluster


def fill(cluster, node, amount):
    cluster.put_sized("squatter", memory(amount), node=node, owner=("ReplicaSet", "other"))


def held_for(cluster):
    """The one reason for which every pod is left as it is."""
    decisions = cluster.one_pass()
    assert not any(each.acts for each in decisions)
    (why,) = {each.whys[0] for each in decisions}
    return why


@pytest.mark.parametrize(("size", "gets", "whys"), [("2Gi", 1024, [Reason.NodeShare]), ("8Gi", 3072, [])])
def test_a_daemonset_pod_grows_to_its_share_of_its_node(size, gets, whys):
    cluster = Planning()
    cluster.put_node("a", memory=size)
    cluster.put_agents(memory("100Mi"), "a")
    cluster.put_vpa(builders.entry(memory("3Gi")), kind="DaemonSet", updatePolicy={"minReplicas": 1})
    (eviction,) = cluster.one_pass()
    assert (eviction.action, reasons(eviction)) == (Action.EVICT, whys)
    assert resources(eviction).requests == memory(gets * MI)


@pytest.mark.parametrize("mode", ["Recreate", "InPlaceOrRecreate"])
def test_a_daemonset_pod_on_a_full_node_is_kept_and_grows_only_into_free_room(mode):
    cluster = Planning()
    for node in ("full", "free"):
        cluster.put_node(node)
    fill(cluster, "full", "7Gi")
    cluster.put_agents(memory("100Mi"), "full", "free")
    cluster.put_sized("free", memory("2Gi"), node="free", owner=("DaemonSet", "web"))
    cluster.put_vpa(builders.entry(memory("2Gi")), kind="DaemonSet", mode=mode)
    decision = cluster.decisions()["full"]
    assert Reason.NoRoom in reasons(decision)
    if mode == "Recreate":
        assert not decision.acts
    else:
        assert (decision.action, resources(decision).requests) == (Action.RESIZE, memory(1024 * MI))


def test_no_pod_is_evicted_for_room_that_it_may_not_use():
    cluster = web(4, memory("100Mi"), nodeSelector={"pool": "web"})
    cluster.put_node("tainted", labels={"pool": "web"}, taints=[{"key": "gpu", "effect": "NoSchedule"}])
    cluster.put_node("other-pool")
    fill(cluster, "a", "5Gi")
    cluster.put_vpa(builders.entry(memory("2Gi")))
    first, *others = cluster.one_pass()
    assert first.action is Action.EVICT
    assert [reasons(each) for each in others] == [[Reason.NoRoom]] * 3


def test_a_pod_that_is_tied_to_its_node_is_not_evicted_for_room_elsewhere():
    cluster = web(1, memory("100Mi"), container={"ports": [{"containerPort": 80, "hostPort": 80}]})
    cluster.put_node("empty")
    fill(cluster, "a", "7Gi")
    cluster.put_vpa(builders.entry(memory("2Gi")), updatePolicy={"minReplicas": 1})
    assert held_for(cluster) == (Reason.NoRoom, "node a has no room for 0 cpu and 2Gi memory")


def test_a_quota_that_is_already_overdrawn_stops_evictions():
    cluster = web(3, memory("100Mi"))
    cluster.put_quota({"pods": "2"}, {"pods": "3"})
    cluster.put_vpa(builders.entry(memory("50Mi")))
    why = held_for(cluster)
    assert why.reason is Reason.QuotaExceeded and "pods" in why.message


def test_growth_below_the_template_still_needs_room_in_the_quota():
    template = {ORIGINAL_RESOURCES: json.dumps({"main": {"requests": memory("2Gi")}})}
    cluster = web(4, memory("500Mi"), metadata={"annotations": template})
    cluster.put_quota({"requests.memory": "2900Mi"}, {"requests.memory": "2000Mi"})
    cluster.put_vpa(builders.entry(memory("1500Mi")))
    assert held_for(cluster).reason is Reason.QuotaExceeded


def test_a_default_limit_that_would_make_the_replacement_invalid_stops_evictions():
    cluster = web(2, {"cpu": "100m", "memory": "1Gi"})
    cluster.put_limit_range(default=memory("512Mi"))
    cluster.put_vpa(builders.entry({"cpu": "500m"}))
    why = held_for(cluster)
    assert why.reason is Reason.LimitRange and "default limit of 512Mi" in why.message


def test_requests_only_stops_at_the_limit_after_one_eviction_each():
    app = Workload(memory("100Mi"), memory("512Mi"))
    app.recommend(memory("1Gi"), "Recreate", policy={"controlledValues": "RequestsOnly"})
    assert app.run() == [Action.EVICT] * 2
    assert app.sizes() == ["512Mi"] * 2 and "CappedAtLimit" in app.whys


@pytest.mark.parametrize(
    ("policy", "limit"), [(SCALED_LIMITS, 256), ({"controlledValues": "RequestsOnly"}, 1024)]
)
def test_a_guaranteed_pod_stays_guaranteed_or_the_vpa_says_why_not(policy, limit):
    app = Workload(LARGE, LARGE)
    app.recommend(SMALL, "Recreate", policy=policy)
    (eviction,) = (each for each in app.one_pass() if each.acts)
    assert [side["memory"] // MI for side in resources(eviction)] == [256, limit]
    assert (Reason.QosClassChange in reasons(eviction)) == (limit != 256)
