import csv
import io
from functools import partial

import yaml

from tests.cli.invoking import vpa
from tests.cluster.scene import (
    FAST_UPDATER,
    HOSTNAME,
    INSTANCE_TYPE,
    MI,
    entry,
    is_ready,
    main,
    start_webhook,
)
from vpa_lab import objects
from vpa_lab.waiting import wait_for


def tenant_of(scene):
    """The kubeconfig of a user who may read this namespace and nothing else."""
    kubeconfig = scene.lab.kubeconfig_for(scene.namespace, "tenant")
    here = "--namespace", scene.namespace
    scene.lab.kubectl(*here, "create", "role", "reader", "--verb=get,list", "--resource=*.*")
    account = f"--serviceaccount={scene.namespace}:tenant"
    scene.lab.kubectl(*here, "create", "rolebinding", "reader", "--role=reader", account)
    return kubeconfig


def test_over_and_under_are_summed_apart_and_priced(scene, tmp_path):
    scene.add_nodes("a", "b")
    scene.workload("DaemonSet", containers=[main({"cpu": "1", "memory": "1Gi"})])
    scene.workload(name="forgotten", replicas=3)
    groups = {"a": entry({"cpu": "200m", "memory": "512Mi"}), "b": entry({"cpu": "1300m", "memory": "512Mi"})}
    scene.vpa_at(
        entry({"cpu": "5", "memory": "5Gi"}), kind="DaemonSet", mode="Off", scope=HOSTNAME, groups=groups
    )

    def report(*arguments):
        prices = "--cpu-price=0.04", "--memory-price=0.005"
        return vpa("report", "-n", scene.namespace, *prices, *arguments, kubeconfig=scene.lab.kubeconfig)

    found = report("-o", "json").json
    assert found["workloads"][0]["balance"] == found["total"]
    assert found["total"] == {
        "pods": 2,
        "requested": {"cpu": 2000, "memory": 2048 * MI},
        "recommended": {"cpu": 1500, "memory": 1024 * MI},
        "over": {"cpu": 800, "memory": 1024 * MI},
        "under": {"cpu": 300, "memory": 0},
        "monthlySaving": 18.25,
        "original": {"cpu": 2000, "memory": 2048 * MI},
        "monthlySaved": 0,
        "applicable": {"cpu": 1500, "memory": 1024 * MI},
        "monthlySavingApplicable": 18.25,
    }
    assert yaml.safe_load(report("-o", "yaml").out)["workloads"] == found["workloads"]
    rows = csv.DictReader(io.StringIO(report("-o", "csv").out))
    assert [(row["name"], row["vpa"], row["requestedCpu"], row["underCpu"]) for row in rows] == [
        ("web", "web", "2000", "300"),
        ("forgotten", "", "300", ""),
    ]
    text = report("--html", tmp_path / "report.html")
    assert text.line_with("Total") == "Total 2 2.00 1.50 0.80 0.30 40% 2.00Gi 1.00Gi 1.00Gi 0.00Gi 50% 18.25"
    assert text.line_with("forgotten").startswith(
        f"{scene.namespace} Deployment/forgotten 3 0.30 0.29Gi namespaceSel"
    )
    assert [(each["name"], each["finding"]) for each in found["actions"]] == [
        ("web", "It requests 800m CPU and 1024Mi memory too much, worth 18.25 a month."),
        ("forgotten", "It requests 300m CPU and 300Mi memory, and has no VPA."),
    ]
    assert "b: target 1300m, request 1000m" in (tmp_path / "report.html").read_text()
    unwritable = report("--html", tmp_path / "missing" / "report.html")
    assert unwritable.code == 1 and "cannot write" in unwritable.err


def test_the_node_estimate_counts_agents_and_anti_affinity(scene):
    scene.add_nodes("g1", "g2", "g3", "g4", cpu="4", labels={INSTANCE_TYPE: "general"})
    scene.add_nodes("d1", "d2", "d3", cpu="8", labels={INSTANCE_TYPE: "database"})
    scene.add_nodes("idle", labels={INSTANCE_TYPE: "spare"})
    scene.workload("DaemonSet", "agent", pods=8, containers=[main({"cpu": "1"})])
    general = {"nodeSelector": {INSTANCE_TYPE: "general"}}
    scene.workload(replicas=4, containers=[main({"cpu": "2"})], pod_spec=general)
    scene.vpa_at(entry({"cpu": "1"}), mode="Off")
    apart = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "db"}}}
    database = {
        "nodeSelector": {INSTANCE_TYPE: "database"},
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
    }
    scene.workload(name="db", replicas=2, pod_spec=database)

    pools = vpa("report", "--nodes", "-o", "json", kubeconfig=scene.lab.kubeconfig).json["nodeEstimate"][
        "pools"
    ]
    figures = [(pool["value"], pool["nodes"], pool["neededNow"], pool["neededAfter"]) for pool in pools]
    # Without the agent's core the general pool would need 2 and 1.
    assert figures == [("database", 3, 2, 2), ("general", 4, 4, 2), ("spare", 1, 0, 0)]
    text = vpa("report", "--nodes", kubeconfig=scene.lab.kubeconfig)
    assert text.line_with("general") == "general 4.00 32.00Gi 4 4 2 0 2"
    assert "An estimate" in text.out and "ignores" in text.out
    assert "only DaemonSets and static pods, which come and go with a node: spare." in " ".join(
        text.out.split()
    )


def test_the_node_estimate_keeps_room_for_a_workload_that_keda_can_wake(scene):
    def removable(verdict="removable"):
        report = vpa("report", "--nodes", "-o", "json", kubeconfig=scene.lab.kubeconfig).json
        return sum(node[verdict] for node in report["nodeEstimate"]["nodes"])

    scene.add_nodes("a", "b", "c", "d", cpu="4")
    scene.api.create(objects.workload("Deployment", "web", scene.namespace, [main({}, {"cpu": "1"})], 0))
    scene.api.create(objects.hpa("web", scene.namespace, (1, 3), []))
    assert removable() == 4  # An HPA by itself is off while its workload has no replicas.
    owner = {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "name": "web", "uid": "1"}
    scene.api.patch(
        "HorizontalPodAutoscaler", "web", {"metadata": {"ownerReferences": [owner]}}, scene.namespace
    )
    assert removable() == 3
    scene.create("LimitRange", "team", {"limits": [{"type": "Container", "default": {"memory": "12Gi"}}]})
    assert removable() == 2
    scene.vpa_at(entry({"cpu": "3"}), mode="Initial")
    assert removable() == 1
    # Its pods are Guaranteed, so the webhook will not shrink them.
    scene.edit_vpa(
        resourcePolicy={"containerPolicies": [{"containerName": "*", "maxAllowed": {"cpu": "100m"}}]}
    )
    assert removable("removableAfter") == 2


def test_the_cheapest_types_leave_room_for_the_kubelet_and_each_types_own_agent(scene, tmp_path):
    scene.add_nodes("a", "b", cpu="8", labels={INSTANCE_TYPE: "large"})
    scene.workload("DaemonSet", "agent")
    by_type = {"large": entry({"cpu": "5"})}
    scene.vpa_at(
        entry({"cpu": "100m"}), kind="DaemonSet", name="agent", mode="Off", scope=HOSTNAME, fallbacks=by_type
    )
    scene.workload(replicas=4, containers=[main({"cpu": "3"})])
    scene.vpa_at(entry({"cpu": "1890m"}), mode="Off")
    prices = tmp_path / "prices.csv"
    prices.write_text(
        "Type;vCPUs;Memory (GiB);Hourly price\nsmall;2;8;0,01\nmid;4;16;0,25\nlarge;8;32;0,30\n"
    )

    def report(*arguments):
        return vpa("report", "--instance-types", prices, *arguments, kubeconfig=scene.lab.kubeconfig)

    # A small node would hold a pod and its agent, and a large one four, but for the reserve and the agent.
    [pool] = report("-o", "json").json["nodeEstimate"]["pools"]
    assert pool["monthlyCostNow"] == 438
    assert pool["cheapest"][0] == {
        "nodes": [{"instanceType": "mid", "count": 2}],
        "hourlyPrice": 0.5,
        "monthlyCost": 365,
        "podsTooLarge": 0,
    }
    assert report().line_with("x mid") == "large 1 2 x mid 365.00 438.00"
    [row] = csv.DictReader(io.StringIO(report("-o", "csv").out))
    assert (row["cheapestNodes"], row["cheapestMonthlyCost"]) == ("2 x mid", "365.0")


def test_subtotals_follow_a_team_label_and_an_absurd_target_stays_out_of_them(scene):
    scene.add_nodes("a")
    scene.api.patch("Namespace", scene.namespace, {"metadata": {"labels": {"team": "08"}}})
    scene.workload(labels={"app": "web", "team": "front"}, replicas=1)
    for name in ("api", "absurd"):
        scene.workload(name=name, replicas=1)
    scene.api.patch("Deployment", "api", {"metadata": {"labels": {"team": "back"}}}, scene.namespace)
    for name in ("web", "api"):
        scene.vpa_at(entry({"cpu": "50m"}), name=name, mode="Off")
    floor = {"containerPolicies": [{"containerName": "*", "minAllowed": {"cpu": "90"}}]}
    scene.vpa_at(entry({"cpu": "50m"}), name="absurd", mode="Off", resourcePolicy=floor)

    ran = vpa(
        "report", "-n", scene.namespace, "--group-by=team", "-o", "json", kubeconfig=scene.lab.kubeconfig
    )
    targets = {each["group"]: each["balance"]["recommended"]["cpu"] for each in ran.json["subtotals"]}
    assert targets == {"front": 50, "back": 50, "08": 100}
    assert ran.json["total"]["under"]["cpu"] == 0 and "/absurd fits no node" in ran.err
    assert ran.json["workloads"][0]["balance"]["recommended"]["cpu"] == 90_000
    assert ran.json["actions"][0]["finding"] == "Its target fits no node."


def test_failing_pods_come_first_and_a_guaranteed_workload_is_told_its_ways_out(scene):
    scene.add_nodes("a")
    size = {"cpu": "1", "memory": "1Gi"}
    for name, limits in (("db", size), ("web", None)):
        scene.workload(name=name, containers=[main(size, limits)])
        scene.vpa_at(entry({"cpu": "250m", "memory": "512Mi"}), name=name)
    failing = {"type": "PodsFailing", "status": "True", "message": "2 pods are down"}
    scene.api.patch(
        "VerticalPodAutoscaler", "web", {"status": {"conditions": [failing]}}, scene.namespace, "status"
    )
    report = partial(vpa, "report", "-n", scene.namespace, kubeconfig=scene.lab.kubeconfig)
    web, db = report("-o", "json").json["workloads"]
    assert web["balance"]["over"] == {"cpu": 0, "memory": 0} and report().out.startswith("Pods are failing")
    assert [each["saves"] for each in db["waysOut"]] == [{"cpu": 1500, "memory": 1024 * MI}] * 2


def test_a_tenant_sees_what_switching_on_would_resize_restart_and_hold(scene, tmp_path):
    scene.add_nodes("a")
    restarts = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
    scene.workload()
    scene.workload(name="jvm", containers=[main({"memory": "100Mi"}, resizePolicy=restarts)])
    scene.workload(name="single", replicas=1)
    for name in ("web", "jvm", "single"):
        scene.vpa_at(entry({"memory": "200Mi"}), name=name, mode="Off")
        scene.running(1 if name == "single" else 2, name, is_ready)
    kubeconfig = tenant_of(scene)

    def report(mode, *arguments):
        return vpa("report", "-n", scene.namespace, "--as-mode", mode, *arguments, kubeconfig=kubeconfig)

    def outcomes(mode):
        found = report(mode, "-o", "json").json
        assert {each["mode"] for each in found["workloads"]} == {"Off"}
        return {
            each["name"]: {key: value for key, value in each["dryRun"].items() if value and key != "reasons"}
            for each in found["workloads"]
        }

    in_place = outcomes("InPlaceOrRecreate")
    assert in_place == {"web": {"resized": 2}, "jvm": {"restarted": 2}, "single": {"resized": 1}}
    assert outcomes("recreate") == {"web": {"evicted": 2}, "jvm": {"evicted": 2}, "single": {"held": 1}}
    text = report("Recreate", "--group-by=team", "--html", tmp_path / "report.html")
    assert "TooFewReplicas" in text.out and "taken to be fresh" in text.err
    assert "If every VPA were in mode Recreate" in (tmp_path / "report.html").read_text()


def test_what_was_saved_stands_beside_what_went_wrong_and_what_is_held(scene, tmp_path):
    scene.add_nodes("a")
    scene.workload(containers=[main({"cpu": "1", "memory": "1Gi"})])
    steps = {"updateMode": "Recreate", "maxDecrease": {"percent": 50, "every": "1h"}}
    scene.vpa_at(entry({"cpu": "100m"}), updatePolicy=steps)
    scene.workload(name="leaky", containers=[main({"memory": "100Mi"}, {"memory": "200Mi"})])
    scene.vpa_at(entry({"memory": "100Mi"}), name="leaky", mode="InPlaceOrRecreate")
    updater = scene.lab.start_service("updater", *FAST_UPDATER, wait=False)
    start_webhook(scene.lab)
    scene.sized(2, cpu="500m")
    scene.lab.kubelets.oom_kill(scene.namespace, scene.pods("leaky")[0]["metadata"]["name"], "main")
    tenant = tenant_of(scene)

    def report(*arguments):
        return vpa("report", "-n", scene.namespace, "--cpu-price=0.1", *arguments, kubeconfig=tenant)

    safety = {"oomKills": 1, "recoveries": 1, "rollbacks": 0, "restartsCaused": 2}
    wait_for(lambda: report("-o", "json").json["safety"] == safety, "the counts")
    found = report("-o", "json").json
    assert found["subtotals"][0]["safety"] == safety and found["total"]["monthlySaved"] == 73
    text = report("--html", tmp_path / "report.html")
    assert (
        text.line_with("MaxDecrease")
        == f"{scene.namespace} Deployment/web 0.20 1.00 2.00Gi 2.00Gi 0.00 MaxDecrease"
    )
    assert "Total 1 1 0 2" in " ".join(text.out.split())
    assert "1 OOM kill, 0 rollbacks" in " ".join((tmp_path / "report.html").read_text().split())
    rows = {row["name"]: row for row in csv.DictReader(io.StringIO(report("-o", "csv").out))}
    assert (rows["web"]["safetyRestartsCaused"], rows["leaky"]["safetyOomKills"]) == ("2", "1")

    def cores(name):
        return updater.metric(f"vpa_updater_{name}", vpa_namespace=scene.namespace, resource="cpu")

    wait_for(lambda: (cores("original_requests"), cores("requests")) == (2, 1), "the metrics")
