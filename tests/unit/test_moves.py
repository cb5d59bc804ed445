"""Which pod leaves a node whose pods have no room to grow."""

import json

from tests.unit import builders
from tests.unit.planning import Planning
from vpa_common.api.annotations import DO_NOT_DISRUPT
from vpa_common.sizing.sizer import SizingSettings


class FullNode(Planning):
    """Node a has 4 cores, all requested, and `web` wants 600m more."""

    def __init__(self, spare_node=True, **settings):
        super().__init__(**settings)
        for node in "ab"[: 1 + spare_node]:
            self.put_node(node, cpu="4")
        for name, cpu in (("web", "2"), ("large", "1100m"), ("medium", "700m"), ("small", "200m")):
            self.put_workload("ReplicaSet", name, replicas=1)
            self.put_pod(name, "a", cpu, owner=("ReplicaSet", name))
            self.recommend(name, "2600m" if name == "web" else cpu)

    def recommend(self, name, cpu, min_replicas=1):
        self.put_vpa(
            builders.entry({"cpu": cpu}),
            name=name,
            targetRef={"kind": "ReplicaSet", "name": name},
            updatePolicy={"updateMode": "InPlaceOrRecreate", "minReplicas": min_replicas},
        )

    def let_a_resize_restart_web(self):
        restarts = {"resizePolicy": [{"resourceName": "cpu", "restartPolicy": "RestartContainer"}]}
        self.put_pod("web", "a", "2", container=restarts)

    def evicted_by_minute(self, minutes):
        found = {}
        for minute in range(minutes):
            found |= dict.fromkeys(self.evicted(), minute)
            self.now += 60
        return found


def test_after_the_move_wait_the_smallest_pod_that_makes_enough_room_is_moved():
    assert FullNode().evicted_by_minute(40) == {"medium": 31}


def test_a_pod_that_its_guards_keep_is_passed_over_for_the_one_that_wants_to_grow():
    cluster = FullNode()
    marked = builders.pod_json(builders.container(requests={"cpu": "700m"}), name="medium", nodeName="a")
    marked["metadata"] |= {"annotations": {DO_NOT_DISRUPT: "true"}}
    marked["metadata"]["ownerReferences"][0]["name"] = "medium"
    cluster.view.pods._store(json.dumps(marked).encode())
    assert cluster.evicted_by_minute(40) == {"web": 32}


def test_no_pod_is_moved_if_no_other_node_has_room():
    assert FullNode(spare_node=False).evicted_by_minute(60) == {}


def test_a_move_to_a_new_node_takes_a_pod_that_would_not_come_straight_back():
    sizing = SizingSettings(provisionable_node={"cpu": 4000, "memory": 8 << 30})
    assert FullNode(spare_node=False, sizing=sizing).evicted_by_minute(40) == {"web": 32}


def test_a_neighbour_is_moved_if_the_pod_that_wants_to_grow_is_chosen_but_may_not_go():
    cluster = FullNode()
    cluster.recommend("web", "3200m", min_replicas=2)
    assert cluster.evicted_by_minute(40) == {"large": 32}


def test_no_pod_is_moved_for_a_resize_that_a_guard_would_refuse():
    cluster = FullNode()
    cluster.let_a_resize_restart_web()
    cluster.recommend("web", "2600m", min_replicas=2)
    assert cluster.evicted_by_minute(40) == {}
    cluster.recommend("web", "2600m")
    assert cluster.evicted_by_minute(40) == {"medium": 31}


def test_brief_spikes_do_not_add_up_beside_a_pod_that_a_guard_holds():
    cluster = FullNode()
    cluster.let_a_resize_restart_web()
    cluster.recommend("web", "2600m", min_replicas=2)
    for cpu, minutes in [("400m", 10), ("200m", 5)] * 5:
        cluster.recommend("small", cpu)
        assert cluster.evicted_by_minute(minutes) == {}


def test_a_guard_that_objects_for_a_while_only_pauses_the_wait():
    cluster = FullNode()
    cluster.let_a_resize_restart_web()
    for min_replicas, evicted in ((1, {}), (2, {}), (1, {"medium": 11})):
        cluster.recommend("web", "2600m", min_replicas)
        assert cluster.evicted_by_minute(20) == evicted


def test_no_pod_is_moved_for_a_min_allowed_that_the_node_could_never_meet():
    cluster = FullNode()
    cluster.put_sized("web", {"cpu": "2"}, {"cpu": "3500m"})
    policy = {"containerName": "main", "minAllowed": {"cpu": "6"}, "controlledValues": "RequestsOnly"}
    entry = builders.entry({"cpu": "6"}) | {"uncappedTarget": {"cpu": "500m"}}
    cluster.put_vpa(entry, policies=[policy], mode="InPlaceOrRecreate")
    assert cluster.evicted_by_minute(40) == {}
