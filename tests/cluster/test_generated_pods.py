"""The API server's own verdict on generated pods: what it accepts as written, it accepts once sized."""

import copy
import dataclasses
import itertools

import pytest
from hypothesis import Phase, given, settings

from tests.unit.strategies import RESOURCES, SIDES, containers_of, refusals, size_of, worlds, written
from tests.unit.test_properties_admission import admit
from vpa_lab.errors import ApiError
from vpa_lab.waiting import wait_for

PODS = 60


def dry_run(lab, namespace, pod):
    return lab.api.request("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", pod)


def is_accepted(lab, namespace, pod):
    try:
        dry_run(lab, namespace, pod)
    except ApiError as error:
        if error.status not in (403, 422):
            raise
        return False
    return True


def set_up(lab, namespace, world):
    """Returns the LimitRanges with the defaults that the API server gave them."""
    # It is left for the end of the lab: it gets no pod, and deleting so many would slow the next tests.
    lab.api.create({"kind": "Namespace", "metadata": {"name": namespace}})
    stored = []
    for number, item in enumerate(world.limit_ranges):
        metadata = {"name": f"range-{number}", "namespace": namespace}
        made = lab.api.create({"kind": "LimitRange", "metadata": metadata, "spec": {"limits": [item]}})
        stored += made["spec"]["limits"]
    if world.quota:
        metadata = {"name": "team", "namespace": namespace}
        lab.api.create({"kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": world.quota}})
        wait_for(lambda: lab.api.get("ResourceQuota", "team", namespace)["status"]["used"], "the quota")
    wait_for(lambda: lab.api.get("ServiceAccount", "default", namespace), "the service account")
    return stored


def enlarged(pod):
    """Four times the size, with no regard for any rule."""
    result = copy.deepcopy(pod)
    for container, side, resource in itertools.product(containers_of(result["spec"]), SIDES, RESOURCES):
        if size := size_of(container, side, resource):
            container["resources"][side][resource] = written(4 * size, resource)
    return result


@pytest.fixture
def sample():
    """Only pods under some rule."""
    found = []

    @settings(max_examples=PODS, phases=[Phase.generate])
    @given(
        worlds().filter(
            lambda world: (
                world.quota or "resources" in world.spec or any(len(item) > 1 for item in world.limit_ranges)
            )
        )
    )
    def collect(world):
        found.append(world)

    collect()
    return found


def test_sized_pods_are_accepted_and_the_property_tests_judge_as_the_api_server_does(lab, namespace, sample):
    changed = refused_if_enlarged = 0
    for number, world in enumerate(sample):
        own = f"{namespace}-{number}"
        world = dataclasses.replace(world, limit_ranges=set_up(lab, own, world))
        pod = dry_run(lab, own, {"kind": "Pod", "metadata": {"name": "web"}, "spec": world.spec})
        pod = {"kind": "Pod", "metadata": {"name": "web"}, "spec": pod["spec"]}
        sized, _ = admit(world, pod)
        assert is_accepted(lab, own, sized), (world, sized)
        changed += dry_run(lab, own, sized)["spec"] != pod["spec"]

        objections = refusals(enlarged(pod)["spec"], world.limit_ranges, world.quota)
        assert is_accepted(lab, own, enlarged(pod)) == (not objections), (world, objections)
        refused_if_enlarged += bool(objections)
    # Otherwise the sample would prove little.
    assert changed > PODS / 2 and refused_if_enlarged > PODS / 3
