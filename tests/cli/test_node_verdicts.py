"""What keeps a node that would otherwise be named, on a cluster of two nodes."""

import pytest

from tests.unit import builders
from tests.unit.planning import READY, Planning
from vpa_cli.nodes.estimate import Estimator, Scheduling, _unsized
from vpa_cli.nodes.placement_rules import PodRulesDecoder, decode_node_rules
from vpa_cli.nodes.volumes import CsiNode, PersistentVolume, Volumes
from vpa_common.api.annotations import DO_NOT_DISRUPT
from vpa_common.api.codec import decoder, encode

EBS = "ebs.csi.aws.com"
LEAVING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}
TURNED_DOWN = {
    "phase": "Pending",
    "conditions": [
        {
            "type": "PodScheduled",
            "status": "False",
            "reason": "Unschedulable",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        }
    ],
}


def pod(name, cpu, status=READY, kind="ReplicaSet", **details):
    container = builders.container(requests={"cpu": cpu})
    return builders.pod_json(container, name=name, status=status, owner=(kind, name), **details)


def volume(claim, labels=None, **source):
    spec = {"claimRef": {"namespace": "default", "name": claim}, **source}
    return {"metadata": {"name": claim, "labels": labels or {}}, "spec": spec, "status": {"phase": "Bound"}}


def claiming(name):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}


def blockers_of_a(*others, moving=None, staying=None, volumes=()):
    """Each node has 4 cores, a zone of its own and room for one disk. The pod on `b` may not be moved."""
    view, decode = Planning().view, PodRulesDecoder({"default": {}})
    nodes, pods = {}, {}
    for name in "ab":
        metadata = {"name": name, "labels": {"topology.kubernetes.io/zone": name}}
        data = encode(
            {"metadata": metadata, "status": {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "9"}}}
        )
        nodes[view.nodes._store(data)] = decode_node_rules(data)
    marked = {"annotations": {DO_NOT_DISRUPT: "true"}}
    own = (
        pod("moving", "2", nodeName="a", **moving or {}),
        pod("staying", "1", nodeName="b", metadata=marked, **staying or {}),
    )
    for data in map(encode, (*own, *others)):
        pods[view.pods._store(data)] = decode(data)
    drivers = {"drivers": [{"name": EBS, "allocatable": {"count": 1}}]}
    attached = Volumes(
        (decoder(PersistentVolume)(encode(each)) for each in volumes),
        (decoder(CsiNode)(encode({"metadata": {"name": name}, "spec": drivers})) for name in "ab"),
        pods.values(),
    )
    placed = [_unsized(each) for each in view.pods.objects.values() if each.node_name and not each.is_deleted]
    verdict = (
        Estimator(view, None, Scheduling(pods, nodes, attached, [], {}), "pool").estimate(placed).nodes[0]
    )
    assert verdict.removable != bool(verdict.blockers)
    return [each.reason for each in verdict.blockers]


@pytest.mark.parametrize(
    ("other", "blockers"),
    [
        (pod("other", "3", TURNED_DOWN), []),
        (pod("other", "3", nodeName="b", metadata=LEAVING), []),
        (pod("other", "3", {"phase": "Pending"}), ["NoRoom"]),
        (pod("other", "3", TURNED_DOWN | {"nominatedNodeName": "b"}), ["NoRoom"]),
        (pod("other", "3", kind="StatefulSet", nodeName="b", metadata=LEAVING), ["NoRoom"]),
        (pod("other", "3", {"phase": "Pending"}, "DaemonSet", affinity=builders.pinned_to("b")), ["NoRoom"]),
    ],
    ids=["turned down", "terminating", "new", "nominated", "terminating and stateful", "a new agent"],
)
def test_a_pod_that_is_about_to_take_room_counts(other, blockers):
    assert blockers_of_a(other) == blockers


@pytest.mark.parametrize(
    "details",
    [{"status": {"phase": "Pending"}}, {"kind": "StatefulSet", "nodeName": "a", "metadata": LEAVING}],
)
def test_a_pod_that_can_start_on_only_one_node_keeps_it(details):
    assert blockers_of_a(pod("other", "1", affinity=builders.pinned_to("a"), **details)) == ["PinnedToNode"]


@pytest.mark.parametrize("source", [{"csi": {"driver": EBS}}, {"awsElasticBlockStore": {"volumeID": "1"}}])
@pytest.mark.parametrize(
    "staying",
    [
        claiming("staying-data"),
        {"volumes": [{"name": "data", "ephemeral": {}}]},
        {"volumes": [{"name": "data", "awsElasticBlockStore": {"volumeID": "2"}}]},
    ],
)
def test_every_kind_of_disk_takes_an_attachment(source, staying):
    details = {
        "moving": claiming("own"),
        "volumes": [volume("own", **source), volume("staying-data", **source)],
    }
    assert blockers_of_a(**details) == []
    assert blockers_of_a(staying=staying, **details) == ["NoRoom"]


@pytest.mark.parametrize("label", ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"])
def test_a_volume_stays_in_the_zone_of_its_label(label):
    assert blockers_of_a(moving=claiming("own"), volumes=[volume("own", {label: "a"})]) == ["NoMatchingNode"]


def test_a_disk_with_no_volume_cannot_be_judged():
    inline = {"volumes": [{"name": "data", "gcePersistentDisk": {"pdName": "data"}}]}
    assert blockers_of_a(moving=inline) == ["CannotJudge"]


def test_huge_pages_count_at_the_level_of_the_pod():
    assert blockers_of_a(moving={"resources": {"requests": {"hugepages-2Mi": "1Gi"}}}) == ["NoRoom"]
