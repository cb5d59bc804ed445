"""Groups, fallbacks and precedence, with all three services running."""

import pytest

from tests.cluster.scene import HOSTNAME, INSTANCE_TYPE, MI, amounts, entry, requests_of, wait_passes
from vpa_lab.waiting import wait_for

pytestmark = pytest.mark.usefixtures("services")

QUIET, BUSY = ("50m", "100Mi"), ("2", "1500Mi")
SIZED_BY = "scoped-vpa.io/sized-by"


def cpu_of(pod):
    return amounts(requests_of(pod))["cpu"]


def test_each_node_gets_its_own_size_and_then_nothing_is_evicted(scene, services):
    """One busy pod in twelve is above the workload's 90th percentile."""
    for number in range(12):
        scene.lab.add_node(f"n{number}", hostname=f"host-{number}")
    scene.use(QUIET, n0=BUSY)
    scene.workload("DaemonSet", pods=12)
    scene.vpa("DaemonSet", scope=HOSTNAME)

    def is_right(pod):
        size = amounts(requests_of(pod))
        if pod["spec"]["nodeName"] == "n0":
            return size["cpu"] >= 2000 and size["memory"] >= 1500 * MI
        return size["cpu"] < 100

    pods = scene.running(12, where=is_right)
    for pod in pods:
        assert (
            pod["metadata"]["annotations"][SIZED_BY] == f"group {HOSTNAME}=host-{pod['spec']['nodeName'][1:]}"
        )
    assert scene.groups().keys() == {f"host-{number}" for number in range(12)}
    wait_passes(services.updater, 5)
    assert scene.uids() == {pod["metadata"]["uid"] for pod in pods}
    assert scene.evictions() == 12
    target = services.recommender.metric(
        "vpa_recommender_target", vpa_namespace=scene.namespace, scope_value="host-0", resource="cpu"
    )
    assert target * 1000 == scene.groups()["host-0"]["cpu"]


def test_a_value_an_empty_value_and_no_label_are_three_groups(scene):
    scene.add_nodes("gpu", labels={"example.com/gpu": "true"})
    scene.add_nodes("empty", labels={"example.com/gpu": ""})
    scene.add_nodes("plain")
    scene.use(QUIET, gpu=("2", "100Mi"), empty=("500m", "100Mi"))
    scene.workload("DaemonSet", pods=3)
    scene.vpa("DaemonSet", scope="example.com/gpu")
    expected = {"gpu": "2406m", "empty": "587m", "plain": "63m"}
    scene.running(3, where=lambda pod: requests_of(pod)["cpu"] == expected[pod["spec"]["nodeName"]])
    assert {value: size["cpu"] for value, size in scene.groups().items()} == {
        "true": 2406,
        "": 587,
        "__absent__": 63,
    }


def test_a_new_node_starts_at_its_groups_size_or_else_the_workloads(scene, services):
    scene.add_nodes("large-1", labels={INSTANCE_TYPE: "large"})
    scene.add_nodes("huge-1", labels={INSTANCE_TYPE: "huge"})
    scene.use(("1", "100Mi"), huge_1=("2", "100Mi"), novel_1=("2", "100Mi"))
    scene.workload("DaemonSet")
    scene.vpa("DaemonSet", scope=INSTANCE_TYPE)
    scene.running(2, where=lambda pod: cpu_of(pod) > 1000)
    evictions = scene.evictions

    scene.add_nodes("large-2", labels={INSTANCE_TYPE: "large"})
    scene.add_nodes("novel-1", labels={INSTANCE_TYPE: "novel"})
    pods = {pod["spec"]["nodeName"]: pod for pod in scene.running(4)}
    assert (cpu_of(pods["large-2"]), cpu_of(pods["novel-1"])) == (1168, 2406)
    assert pods["novel-1"]["metadata"]["annotations"][SIZED_BY] == "workload"
    wait_passes(services.updater, 5)
    assert evictions() == 2


def test_the_fallback_chain_ends_at_the_workload_and_never_uses_absent(scene):
    scene.add_nodes("known")
    (like,) = scene.workload("DaemonSet", pods=1)
    fallbacks = {"large": entry({"cpu": "300m"}), "__absent__": entry({"cpu": "900m"})}
    groups = {"known": entry({"cpu": "200m"})}
    scene.vpa_at(
        entry({"cpu": "400m"}),
        kind="DaemonSet",
        mode="Initial",
        scope=HOSTNAME,
        groups=groups,
        fallbacks=fallbacks,
    )
    scene.wait_for_webhook(like, cpu="400m")
    scene.add_nodes("typed", labels={INSTANCE_TYPE: "large"})
    scene.add_nodes("untyped")
    pods = {pod["spec"]["nodeName"]: pod for pod in scene.running(3)}
    assert (cpu_of(pods["typed"]), cpu_of(pods["untyped"]), cpu_of(scene.admitted(like, "known"))) == (
        300,
        400,
        200,
    )
    assert pods["typed"]["metadata"]["annotations"][SIZED_BY] == f"fallback {INSTANCE_TYPE}=large"

    scene.edit_vpa(scopeFallbacks=[])
    wait_for(lambda: cpu_of(scene.admitted(like, "typed")) == 400, "the fallback to be off")


def test_hostname_scope_publishes_instance_types_as_fallbacks(scene):
    scene.add_nodes("a", "b", labels={INSTANCE_TYPE: "large"})
    scene.add_nodes("c")
    scene.use(QUIET, b=BUSY)
    scene.workload("DaemonSet", pods=3)
    scene.vpa("DaemonSet", mode="Off", scope=HOSTNAME)
    wait_for(lambda: len(scene.groups()) == 3, "three groups")
    assert {value: size["cpu"] for value, size in scene.groups(field="fallbackGroups").items()} == {
        "large": 2406
    }


def test_a_relabelled_node_changes_group_and_leaves_its_history_behind(scene):
    scene.add_nodes("a", labels={"pool": "old"})
    scene.use(BUSY)
    scene.workload("DaemonSet", pods=1)
    scene.vpa("DaemonSet", mode="Off", scope="pool")
    before = wait_for(lambda: scene.groups()["old"], "the first group")
    scene.use(QUIET)
    scene.api.patch("Node", "a", {"metadata": {"labels": {"pool": "new"}}})
    assert wait_for(lambda: scene.groups()["new"], "the second group") == {"cpu": 63, "memory": 250 * MI}
    assert scene.groups()["old"] == before


def test_changing_or_removing_the_scope_keeps_the_workloads_history(scene):
    scene.add_nodes("a", labels={"pool": "p"})
    scene.use(BUSY)
    scene.workload("DaemonSet", pods=1)
    scene.vpa("DaemonSet", mode="Off", scope=HOSTNAME)
    memory = wait_for(lambda: scene.target()["memory"], "a target")
    scene.use(QUIET)
    for scope, groups in (("pool", {"p"}), (None, set())):
        scene.edit_vpa(scope=scope)
        wait_for(lambda groups=groups: scene.groups().keys() == groups, f"the groups of {scope}")
        assert scene.target()["memory"] == memory > 1500 * MI


@pytest.mark.parametrize("scope", ["statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"])
def test_only_the_busy_ordinal_is_large_even_on_another_node(scene, scope):
    scene.add_nodes("a", "b")
    scene.use(("200m", "500Mi"), web_0=("2", "6000Mi"))
    scene.workload("StatefulSet", replicas=4, podManagementPolicy="Parallel")
    scene.vpa("StatefulSet", scope=scope)

    def is_right(pod):
        size = amounts(requests_of(pod))
        if pod["metadata"]["name"] == "web-0":
            return size["cpu"] >= 2000 and size["memory"] >= 6000 * MI
        return 200 <= size["cpu"] < 300 and 500 * MI <= size["memory"] < 700 * MI

    first_node = scene.running(4, where=is_right)[0]["spec"]["nodeName"]
    scene.lab.remove_node(first_node)
    scene.running(4, where=lambda pod: is_right(pod) and pod["spec"]["nodeName"] != first_node)


def spread_over_two_types(scene):
    scene.add_nodes("small", labels={INSTANCE_TYPE: "small"})
    scene.add_nodes("large", labels={INSTANCE_TYPE: "large"})
    apart = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": HOSTNAME}
    return scene.workload(
        pod_spec={
            "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
        }
    )


def wide(cpu):
    return entry({"cpu": cpu}, lower={"cpu": "10m"}, upper={"cpu": "4"})


def test_a_deployments_pods_start_workload_wide_and_are_resized_once_bound_whatever_the_bounds(scene):
    like, _ = spread_over_two_types(scene)
    before = scene.uids()
    groups = {"small": wide("200m"), "large": wide("800m")}
    scene.vpa_at(wide("500m"), mode="InPlaceOrRecreate", scope=INSTANCE_TYPE, groups=groups)
    wait_for(
        lambda: (
            {node: size["cpu"] for node, size in scene.by_node().items()}
            == {"small": "200m", "large": "800m"}
        ),
        "resizes",
    )
    assert scene.uids() == before
    assert cpu_of(scene.admitted(like)) == 500
    like["spec"]["nodeSelector"] = {INSTANCE_TYPE: "large"}
    assert cpu_of(scene.admitted(like)) == 800


def test_a_mode_that_cannot_resize_says_so_and_applies_the_workload_wide_size(scene, services):
    scene.use(("500m", "100Mi"), large=("1", "100Mi"))
    spread_over_two_types(scene)
    scene.vpa(scope=INSTANCE_TYPE)
    assert "InPlaceOrRecreate" in scene.says("GroupsNotApplied")
    scene.sized(2, cpu="1168m")
    wait_passes(services.updater)
    assert scene.evictions() == 2


def fixed_at(memory):
    return {
        "containerPolicies": [
            {"containerName": "*", "minAllowed": {"memory": memory}, "maxAllowed": {"memory": memory}}
        ]
    }


def test_the_oldest_vpa_that_acts_wins_and_the_others_say_so(scene, services):
    scene.add_nodes("a")
    scene.use(("80m", "100Mi"))
    scene.workload()
    # Names break a tie in age, which is kept in whole seconds.
    scene.vpa(name="a-watching", target="web", mode="Off")
    scene.vpa(name="b-first", target="web", resourcePolicy=fixed_at("600Mi"))
    scene.vpa(name="c-second", target="web", resourcePolicy=fixed_at("900Mi"))
    scene.sized(2, memory="600Mi")
    assert "b-first" in scene.says("Superseded", "c-second")
    assert "b-first" in scene.says("Superseded", "a-watching")
    wait_passes(services.updater)
    assert (scene.evictions("b-first"), scene.evictions("c-second")) == (2, 0)
    assert "Superseded" not in scene.conditions("b-first")


def test_a_scoped_vpa_wins_over_an_older_plain_one(scene):
    scene.add_nodes("a", "b")
    scene.use(QUIET)
    scene.workload("DaemonSet")
    scene.vpa("DaemonSet", "older", target="web", resourcePolicy=fixed_at("600Mi"))
    scene.vpa("DaemonSet", "scoped", target="web", scope=HOSTNAME, resourcePolicy=fixed_at("900Mi"))
    scene.sized(2, memory="900Mi")
    assert "scoped" in scene.says("Superseded", "older")


def test_a_scope_label_that_no_node_has_gets_a_condition(scene):
    scene.add_nodes("a")
    scene.workload("DaemonSet", pods=1)
    scene.vpa("DaemonSet", mode="Off", scope="example.com/typo")
    assert "example.com/typo" in scene.says("ScopeLabelMissing")
    scene.api.patch("Node", "a", {"metadata": {"labels": {"example.com/typo": "yes"}}})
    wait_for(lambda: "ScopeLabelMissing" not in scene.conditions(), "the condition to go")
