"""With steady usage, the webhook and the updater settle, and no step on the way costs the pod."""

import copy
import json
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from tests.unit import builders
from tests.unit.strategies import (
    RESOURCES,
    SIDES,
    World,
    amount,
    containers_of,
    pod_size,
    qos_class,
    refusals,
    size_of,
    worlds,
    written,
)
from tests.unit.test_properties_admission import admit, new_pod, policy_of, vpa_of
from vpa_common.api import annotations
from vpa_common.api.codec import encode, format_time
from vpa_common.api.gates import Gates
from vpa_updater.decisions import Action
from vpa_updater.driver import Driver
from vpa_updater.settings import UpdaterSettings
from vpa_updater.state.cluster import ClusterView
from vpa_updater.state.context import Clock, State, VpaContext

NOW = 2_000_000_000
LONG_AGO = format_time(NOW - 10 * 86400)
READY = {"type": "Ready", "status": "True", "lastTransitionTime": LONG_AGO}
UNSCHEDULABLE = {
    "type": "PodScheduled",
    "status": "False",
    "reason": "Unschedulable",
    "lastTransitionTime": LONG_AGO,
}

ROOMY = {"cpu": "64", "memory": "256Gi"}
BOOST_UNDER_A_POD_MINIMUM = World(
    {
        "containers": [
            builders.container("a", {"cpu": "2021m", "memory": "1Gi"}, {"cpu": "2224m", "memory": "1Gi"}),
            builders.container("b", {"cpu": "10m", "memory": "1Gi"}, {"cpu": "11m", "memory": "2Gi"}),
        ]
    },
    [{"containerName": "*", "maxAllowed": {"cpu": "774m"}, "dropLimits": ["memory"]}],
    {"a": {"cpu": "29m", "memory": "1Gi"}, "b": {"cpu": "29m", "memory": "4Gi"}},
    [{"type": "Pod", "min": {"cpu": "1847m"}}],
    {},
    ROOMY,
    True,
    {"type": "Factor", "factor": 3},
)
ROOM_FOR_ONLY_ONE_CONTAINER = World(
    {
        "containers": [builders.container("a", {"memory": "100Mi"})],
        "initContainers": [
            builders.container("b", {"memory": "10Mi"}, restartPolicy="Always"),
            builders.container("init", {"memory": "3990Mi"}),
        ],
    },
    [],
    {"a": {"memory": "3500Mi"}, "b": {"memory": "110Mi"}},
    [],
    {},
    ROOMY | {"memory": "8000Mi"},
    True,
    None,
)
BETWEEN_A_FLOOR_AND_A_CEILING = World(
    {
        "containers": [
            builders.container("a"),
            builders.container("b", {"cpu": "1"}),
            builders.container("c", {"cpu": "350m"}),
        ]
    },
    [{"containerName": "b", "maxAllowed": {"cpu": "250m"}}],
    {"a": {"cpu": "2263m"}, "b": {"cpu": "1917m"}},
    [{"type": "Pod", "min": {"cpu": "1228m"}}],
    {},
    ROOMY | {"cpu": "2"},
    True,
    None,
)
BOOST_WITHOUT_A_LIMIT = World(
    {"containers": [builders.container(name, {"cpu": "500m"}, {"cpu": "1"}) for name in "ab"]},
    [{"containerName": "*", "dropLimits": ["cpu"]}],
    {"a": {"cpu": "250m"}},
    [],
    {},
    ROOMY,
    False,
    {"type": "Factor", "factor": 3},
)


def running(document):
    status = {"phase": "Running", "startTime": LONG_AGO, "conditions": [READY]}
    return document | {"spec": document["spec"] | {"nodeName": "node"}, "status": status}


def driver_for(world, mode, *pods, vpa=None):
    """A new one each time, so that it is the decisions that settle, and not a backoff that hides a loop."""
    view, metadata = ClusterView(client=None), {"name": "web", "namespace": "default"}
    used = {}
    for name in world.quota:
        side, resource = name.split(".")
        used[name] = written(pod_size(pods[0]["spec"], side, resource), resource)
    for cache, document in [
        (view.nodes, {"metadata": {"name": "node"}, "status": {"allocatable": world.node}}),
        (view.workloads["ReplicaSet"], {"metadata": metadata, "spec": {"replicas": 1}}),
        (cache_of(view, "LimitRange"), {"metadata": metadata, "spec": {"limits": world.limit_ranges}}),
        (
            cache_of(view, "ResourceQuota"),
            {"metadata": metadata, "spec": {"hard": world.quota}, "status": {"used": used}},
        ),
        *((view.pods, pod) for pod in pods),
    ]:
        cache._store(json.dumps(document).encode())
    view.vpas._store(encode(vpa or vpa_of(world, mode)))
    clock = Clock(lambda: NOW, lambda: NOW)
    state = State(view, clock, UpdaterSettings(min_replicas=1), gates=Gates(True, True, True))
    ((key, controllers),) = view.controllers_by_vpa().items()
    driver = Driver(state)
    driver.begin_pass()
    context = VpaContext(state, view.vpas.objects[key], controllers)
    driver.observe(context)
    return driver, context


def cache_of(view, kind):
    return next(cache for cache in view.caches if cache.resource.kind == kind)


def next_step(world, mode, document):
    driver, context = driver_for(world, mode, document)
    return next((each for each in driver.decisions(context) if each.acts), None)


def resized(world, document, decision):
    """The pod after the updater's requests, which the resize subresource must accept."""
    pod, result = decision.pod, copy.deepcopy(document)
    for old, new in zip(containers_of(result["spec"]), decision.containers, strict=True):
        for name in policy_of(world, new.name).get("dropLimits", ()):
            assert name not in new.resources.limits or size_of(old, "limits", name), "a dropped limit is back"
        for side, sizes in zip(SIDES, new.resources, strict=True):
            assert old["resources"].get(side, {}).keys() <= sizes.keys(), "a resize can't remove anything"
            old["resources"][side] = {name: written(size, name) for name, size in sizes.items()}
    notes = result["metadata"].setdefault("annotations", {})
    originals = annotations.original_containers(pod.spec.containers, pod.annotations)
    notes[annotations.ORIGINAL_RESOURCES] = annotations.record_originals(originals)
    for name in decision.unboosted:
        del notes[annotations.BOOST_PREFIX + name]
    assert qos_class(result["spec"]) == qos_class(document["spec"])
    assert "resources" not in result["spec"], "a pod with resources of its own can't be resized"
    assert refusals(result["spec"], world.limit_ranges, world.quota) == []
    return result


def settle(world, mode, document):
    """The actions that it takes to reach a pod that is left alone."""
    actions = []
    while decision := next_step(world, mode, document):
        actions.append(decision.action)
        assert len(actions) <= 4, actions
        if decision.action is Action.EVICT:
            document = running(admit(world, new_pod(world, f"web-{len(actions)}"))[0])
            assert refusals(document["spec"], world.limit_ranges, world.quota) == []
        else:
            document = resized(world, document, decision)
        for resource in RESOURCES:
            assert pod_size(document["spec"], "requests", resource) <= amount(world.node[resource], resource)
    return actions


@pytest.mark.parametrize("mode", ["Recreate", "InPlaceOrRecreate", "InPlace"])
def test_a_pod_settles_after_at_most_one_eviction_and_a_newly_sized_one_needs_none(mode):
    taken = Counter()

    @settings(max_examples=120)
    @example(world=BOOST_UNDER_A_POD_MINIMUM)
    @example(world=BOOST_WITHOUT_A_LIMIT)
    @example(world=BETWEEN_A_FLOOR_AND_A_CEILING)
    @example(world=ROOM_FOR_ONLY_ONE_CONTAINER)
    @given(worlds())
    def check(world):
        actions = settle(world, mode, running(new_pod(world)))
        taken.update(actions)
        assert actions.count(Action.EVICT) <= (mode != "InPlace")
        assert Action.EVICT not in settle(world, mode, running(admit(world, new_pod(world))[0]))

    check()
    # An updater that did nothing would settle too.
    assert taken[Action.EVICT if mode == "Recreate" else Action.RESIZE] >= 10


def test_following_load_settles_in_place_and_leaves_memory_alone():
    counts = []

    @settings(max_examples=120)
    @given(worlds())
    def check(world):
        entries = [
            builders.entry({"cpu": target["cpu"]}, name) | {"startupCpu": "250m"}
            for name, target in world.targets.items()
            if "cpu" in target
        ]
        vpa = builders.vpa(*entries, mode="InPlaceOrRecreate", policies=world.policies, strategy="Responsive")
        document = running(new_pod(world))
        assume(all(size_of(each, "requests", "cpu") for each in containers_of(document["spec"])))
        memory = [pod_size(document["spec"], side, "memory") for side in SIDES]
        for count in range(4):
            driver, context = driver_for(world, None, document, vpa=vpa)
            if (decision := next((each for each in driver.decisions(context) if each.acts), None)) is None:
                counts.append(count)
                return
            assert decision.action is Action.RESIZE and decision.follows_load
            document = resized(world, document, decision)
            assert [pod_size(document["spec"], side, "memory") for side in SIDES] == memory
            assert pod_size(document["spec"], "requests", "cpu") <= amount(world.node["cpu"], "cpu")
        raise AssertionError("the pod is resized again and again")

    check()
    assert sum(counts) >= 10


def rescues(world, taken):
    """How often an unschedulable pod is shrunk while a neighbour has `taken` that share of its node."""
    document = admit(world, new_pod(world))[0] | {"status": {"conditions": [UNSCHEDULABLE]}}
    planned = admit(replace(world, boost=None), new_pod(world))[0]
    held = {name: written(int(amount(text, name) * taken), name) for name, text in world.node.items()}
    neighbour = running(builders.pod_json(builders.container(requests=held), name="neighbour"))
    for count in range(3):
        driver, context = driver_for(world, "Recreate", document, neighbour)
        (decision,) = driver.emergencies(context)
        if decision.action is Action.HOLD:
            return count
        present, document = document, resized(world, document, decision)
        assert document["spec"] != present["spec"]
        specs = world.spec, planned["spec"], present["spec"], document["spec"]
        for containers in zip(*map(containers_of, specs), strict=True):
            for resource in RESOURCES:
                *floors, before, after = (size_of(each, "requests", resource) or 0 for each in containers)
                assert min(*floors, before) <= after <= before
    raise AssertionError("a pod that stays unschedulable is shrunk again and again")


def test_a_rescue_goes_no_lower_than_the_template_or_the_plan_and_keeps_the_qos_class():
    counts = []

    @settings(max_examples=250)
    @given(worlds(), st.sampled_from([0, 0.25, 0.5, 0.9, 0.99, 1]))
    def check(world, taken):
        counts.append(rescues(world, taken))

    check()
    # A rescue that never came would stay within any bounds.
    assert sum(counts) >= 10
