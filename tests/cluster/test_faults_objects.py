"""Stored objects that can't be read, or that hold more than we know, harm no others and are not lost."""

import copy
from datetime import UTC, datetime, timedelta

import pytest

from tests.cluster.scene import FAST_RECOMMENDER, FAST_UPDATER, HOSTNAME, VPA, start_webhook, wait_passes
from vpa_lab import objects
from vpa_lab.errors import ApiError
from vpa_lab.waiting import wait_for

CHECKPOINT = "VerticalPodAutoscalerCheckpoint"
VPA_CRD = "verticalpodautoscalers.autoscaling.k8s.io"
AN_HOUR_AGO = (datetime.now(UTC) - timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
HISTOGRAM = {"referenceTimestamp": AN_HOUR_AGO, "bucketWeights": {"60": 10000}, "totalWeight": 1000}
HISTORY = {
    "version": "v3",
    "lastUpdateTime": AN_HOUR_AGO,
    "firstSampleStart": AN_HOUR_AGO,
    "lastSampleStart": AN_HOUR_AGO,
    "totalSamplesCount": 10000,
    "cpuHistogram": HISTOGRAM,
    "memoryHistogram": HISTOGRAM,
}
DAMAGE = {
    "version": {"version": "v9"},
    "bucket": {"cpuHistogram": HISTOGRAM | {"bucketWeights": {"9999": 1}}},
    "weight": {"memoryHistogram": HISTOGRAM | {"bucketWeights": {"3": "heavy"}}},
    "total": {"cpuHistogram": HISTOGRAM | {"totalWeight": -1}},
    "count": {"totalSamplesCount": -1},
    "future": {"cpuHistogram": HISTOGRAM | {"referenceTimestamp": "9999-01-01T00:00:00Z"}},
}
MALFORMED = {
    "mode": {"updatePolicy": {"updateMode": "Sometimes"}},
    "quantity": {"resourcePolicy": {"containerPolicies": [{"minAllowed": {"cpu": "lots"}}]}},
    "target": {"targetRef": "web"},
    "scope": {"scope": ["a", "b"]},
}


@pytest.fixture(scope="module")
def loose_crd(lab):
    """As under a later release's CRD, which may hold anything."""
    versions = lab.api.get("CustomResourceDefinition", VPA_CRD)["spec"]["versions"]
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}

    def keeps_unknown_fields():
        path = "/apis/autoscaling.k8s.io/v1/namespaces/default/verticalpodautoscalers?dryRun=All"
        trial = objects.vpa("trial", "default", "Deployment", novel=1)
        return "novel" in lab.api.request("POST", path, trial)["spec"]

    def install(versions):
        lab.api.patch("CustomResourceDefinition", VPA_CRD, {"spec": {"versions": versions}})

    install([each | {"schema": anything} for each in versions])
    try:
        wait_for(keeps_unknown_fields, "the loose CRD")
        yield
    finally:
        install(versions)
        wait_for(lambda: not keeps_unknown_fields(), "the strict CRD")


def workload_checkpoint(scene, name, container, history):
    metadata = {"name": f"{name}-{container}", "namespace": scene.namespace}
    spec = {"vpaObjectName": name, "containerName": container}
    return scene.api.create({"kind": CHECKPOINT, "metadata": metadata, "spec": spec, "status": history})


def group_checkpoint(scene, name, node, history, version=1):
    group = {"scope": HOSTNAME, "scopeValue": node, "containers": [{"name": "main", "history": history}]}
    metadata = {"name": f"{name}-{node}", "namespace": scene.namespace}
    fields = {"version": version, "vpaName": name, "lastUpdateTime": AN_HOUR_AGO, "groups": [group]}
    return scene.api.create({"kind": "GroupCheckpoint", "metadata": metadata, **fields})


def test_unreadable_checkpoints_are_reported_and_kept_and_the_others_load(scene):
    scene.add_nodes("a", "b")
    scene.use(("50m", "100Mi"))
    spoiled = {}
    for name, damage in DAMAGE.items():
        scene.workload("DaemonSet", name)
        scene.vpa("DaemonSet", name, mode="Off", scope=HOSTNAME)
        group = (HISTORY, 2) if name == "version" else (HISTORY | damage,)
        spoiled[name] = [
            workload_checkpoint(scene, name, "main", HISTORY | damage),
            group_checkpoint(scene, name, "a", *group),
        ]
        group_checkpoint(scene, name, "b", HISTORY)
    scene.workload()
    scene.vpa(mode="Off")
    workload_checkpoint(scene, "web", "main", HISTORY)

    flags = ("--checkpoint-interval=0", "--checkpoints-gc-interval=0")
    recommender = scene.lab.start_service("recommender", *FAST_RECOMMENDER, *flags)
    remembered = wait_for(scene.target, "a recommendation")
    assert remembered["cpu"] > 4000 and "CheckpointUnreadable" not in scene.conditions()
    wait_passes(recommender, 1)
    assert recommender.stop() == 0
    for name, files in spoiled.items():
        message = scene.conditions(name)["CheckpointUnreadable"]["message"]
        for file in files:
            assert f"{file['metadata']['name']} was not loaded" in message
            assert scene.api.get(file["kind"], file["metadata"]["name"], scene.namespace) == file
        groups = scene.groups(name)
        assert (scene.target(name)["cpu"], groups["a"]["cpu"], groups["b"]) == (63, 63, remembered)
    # New history is saved beside them.
    assert len(scene.api.list(CHECKPOINT, scene.namespace)) == 2 * len(DAMAGE) + 1
    assert "level=error" not in recommender.log()


@pytest.mark.usefixtures("loose_crd")
def test_malformed_vpas_stop_no_others_and_unknown_fields_survive(scene):
    lab = scene.lab
    scene.add_nodes("a")
    scene.use(("1", "100Mi"))
    scene.workload()
    malformed = {name: objects.vpa(name, scene.namespace, "Deployment", "web") for name in MALFORMED}
    for name, vpa in malformed.items():
        vpa["spec"] |= MALFORMED[name]
    for name, spec in {"no-spec": None, "text": "web", "audience": {"recommenders": 7}}.items():
        malformed[name] = objects.vpa(name, scene.namespace, "Deployment") | {"spec": spec}
    stored = {name: scene.api.create(vpa) for name, vpa in malformed.items()}
    services = [
        lab.start_service("recommender", *FAST_RECOMMENDER, wait=False),
        lab.start_service("updater", *FAST_UPDATER, wait=False),
        start_webhook(lab),
    ]

    # Without a mode, the webhook has a patch to make.
    policy = {"containerPolicies": [{"containerName": "*", "novel": {"a/b": [1]}}]}
    novel = objects.vpa("web", scene.namespace, "Deployment", mode=None, novel=1.5, resourcePolicy=policy)
    spec = copy.deepcopy(novel["spec"]) | {"updatePolicy": {"updateMode": "Recreate"}}
    scene.api.create(novel | {"novel": "top"})
    condition = {"type": "Audited", "status": "True", "novel": "kept"}
    status = {"novel": [1], "recommendation": {"novel": 2}, "conditions": [condition]}
    scene.api.patch(VPA, "web", {"status": status}, scene.namespace, "status")
    wait_for(lambda: "RecommendationProvided" in scene.conditions(), "the status to be written again")
    scene.sized(2, cpu="1168m")

    after = scene.api.get(VPA, "web", scene.namespace)
    assert (after["spec"], after["novel"]) == (spec, "top")
    assert (after["status"]["novel"], after["status"]["recommendation"]["novel"]) == ([1], 2)
    for name, vpa in stored.items():
        assert scene.api.get(VPA, name, scene.namespace).get("spec") == vpa.get("spec")
        assert "can't be read" in scene.says("ConfigUnsupported", name)
        # Its owner must be able to finish with it.
        scene.api.patch(VPA, name, {"metadata": {"labels": {"edited": "yes"}}}, scene.namespace)
    with pytest.raises(ApiError, match="Sometimes"):
        scene.api.create(malformed["mode"] | {"metadata": {"name": "another", "namespace": scene.namespace}})
    assert condition in after["status"]["conditions"]
    for service in services:
        assert service.running and "level=error" not in service.log()
