import csv
import io

import yaml

from tests.cli.invoking import vpa
from tests.cluster.scene import HOSTNAME, INSTANCE_TYPE, MI, entry, main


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
    }
    assert yaml.safe_load(report("-o", "yaml").out)["workloads"] == found["workloads"]
    rows = csv.DictReader(io.StringIO(report("-o", "csv").out))
    assert [(row["name"], row["vpa"], row["requestedCpu"], row["underCpu"]) for row in rows] == [
        ("web", "web", "2000", "300"),
        ("forgotten", "", "300", ""),
    ]
    text = report("--html", tmp_path / "report.html")
    assert text.line_with("Total") == "Total 2 2.00 1.50 0.80 0.30 2.00Gi 1.00Gi 1.00Gi 0.00Gi 18.25"
    assert text.line_with("forgotten") == f"{scene.namespace} Deployment/forgotten 3 0.30 0.29Gi"
    assert "b: target 1300m, request 1000m" in (tmp_path / "report.html").read_text()
    unwritable = report("--html", tmp_path / "missing" / "report.html")
    assert unwritable.code == 1 and "cannot write" in unwritable.err


def test_the_node_estimate_counts_agents_and_anti_affinity(scene):
    scene.add_nodes("g1", "g2", "g3", "g4", cpu="4", labels={INSTANCE_TYPE: "general"})
    scene.add_nodes("d1", "d2", "d3", cpu="8", labels={INSTANCE_TYPE: "database"})
    scene.workload("DaemonSet", "agent", pods=7, containers=[main({"cpu": "1"})])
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
    assert figures == [("database", 3, 2, 2), ("general", 4, 4, 2)]
    text = vpa("report", "--nodes", kubeconfig=scene.lab.kubeconfig)
    assert text.line_with("general") == "general 4.00 32.00Gi 4 4 2"
    assert "An estimate" in text.out and "ignores" in text.out
