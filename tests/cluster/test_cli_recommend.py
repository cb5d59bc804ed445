"""`vpa recommend` against a real Prometheus, and a cluster of its own that starts with none of our CRDs."""

import csv
import io
import json
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import yaml

from tests.cluster import operators
from tests.history.layouts import HOUR, MI, Pod, Usage, deployment, series_for
from vpa_cli.main import main
from vpa_common.api.quantity import Quantity
from vpa_lab import objects
from vpa_lab.certificates import Certificates
from vpa_lab.lab import Lab
from vpa_lab.processes import free_port
from vpa_lab.prometheus import Prometheus
from vpa_lab.waiting import wait_for

HOSTNAME = "kubernetes.io/hostname"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
ORDINAL = "statefulset.kubernetes.io/pod-name"
VPA = "VerticalPodAutoscaler"
PASSWORD = "open sesame@"
PASSWORD_HASH = "$2b$04$9P6sUPYQK.cqOUnKcbPbB.Ky14KdAp/II.iHgLFrkXU/r1r/Es/mG"  # bcrypt, at its lowest cost

# One node in twelve is beyond the 90th percentile, so a shared size leaves it short.
NODES = {f"node-{number:02}": "large" if number >= 9 else "small" for number in range(12)}
HOT_NODE = "node-11"
QUIET, BUSY, HOT = Usage(0.1, 300 * MI), Usage(1, 1000 * MI), Usage(3, 1000 * MI)
# The end of the usage's bucket, plus 15%.
QUIET_CPU, BUSY_CPU, HOT_CPU = 126, 1168, 3481
REQUESTS = {"cpu": "500m", "memory": "1Gi"}


def history(now):
    def pod(name, owners, usage, node="node-00"):
        # Steps end on the hour, so the span read varies by an hour or two. This is "2d" at any minute.
        return Pod("shop", name, now - 54 * HOUR, now, owners, node, containers={"main": usage})

    for node, size in NODES.items():
        by_size = BUSY if size == "large" else QUIET
        yield pod(f"logs-{node}", (("DaemonSet", "logs"),), HOT if node == HOT_NODE else by_size, node)
        yield pod(f"proxy-{node}", (("DaemonSet", "proxy"),), by_size, node)
    for ordinal, usage in enumerate((BUSY, QUIET)):
        yield pod(f"db-{ordinal}", (("StatefulSet", "db"),), usage)
        yield pod(f"cache-{ordinal}", (("StatefulSet", "cache"),), QUIET)
    yield pod("web-5d8f7c6b9-x2x4z", deployment("web"), QUIET)
    yield pod("db-5d8f7c6b9-x2x4z", deployment("db"), QUIET)


def make_workloads(lab):
    lab.create_namespace("shop")
    for node, size in NODES.items():
        lab.add_node(node, cpu="16", labels={INSTANCE_TYPE: size, "pool": size})
    for kind, name, replicas in (
        ("DaemonSet", "logs", 0),
        ("DaemonSet", "proxy", 0),
        ("StatefulSet", "db", 2),
        ("StatefulSet", "cache", 2),
        ("Deployment", "web", 2),
        ("Deployment", "db", 0),
        ("Deployment", "new", 1),
    ):
        containers = [objects.container("main", REQUESTS, {"cpu": "2"})]
        lab.api.create(objects.workload(kind, name, "shop", containers, replicas, {kind: name}))
    by_cpu = {
        "type": "Resource",
        "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 70}},
    }
    scaled = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": scaled, "minReplicas": 2, "maxReplicas": 2, "metrics": [by_cpu]}
    hpas = "/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers"
    lab.api.request("POST", hpas, {"metadata": {"name": "web"}, "spec": spec})


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    tls = Certificates(folder)
    served = {"cert_file": str(tls.certificate), "key_file": str(tls.key)}
    (folder / "web.yml").write_text(
        json.dumps({"tls_server_config": served, "basic_auth_users": {"vpa": PASSWORD_HASH}})
    )
    now = int(time.time())
    elsewhere = [Pod("shop", "db-1", now - HOUR, now, (("StatefulSet", "db"),), containers={"main": HOT})]
    series = [
        each
        for cluster, pods in (("prod", history(now)), ("test", elsewhere))
        for each in series_for(
            "kube-prometheus-stack", pods, duplicates=False, interval=600, extra={"cluster": cluster}
        )
    ]
    with Lab(fork_services=True) as lab:
        make_workloads(lab)
        with Prometheus(series, flags=[f"--web.config.file={folder / 'web.yml'}"]) as server:
            wait_for(
                lambda: sum("nodeName" in pod["spec"] for pod in lab.api.list("Pod", "shop")) == 31,
                "the pods",
            )
            flags = {
                "prometheus": f"https://127.0.0.1:{server.port}",
                "prometheus-ca-file": tls.ca,
                "prometheus-username": "vpa",
                "prometheus-password": PASSWORD,
                "prometheus-cluster-filter": "cluster=prod",
                "kubeconfig": lab.kubeconfig,
                "namespace": "shop",
            }
            made = SimpleNamespace(lab=lab, flags=flags)
            assert not lab.api.list("CustomResourceDefinition")
            made.report = json.loads(recommend(made, "-o", "json", "--scope=pool").out)
            made.manifests = recommend(made, "--manifests").out
            yield made


def recommend(world, *arguments, code=0):
    words = ["vpa", "recommend", *(f"--{name}={value}" for name, value in world.flags.items()), *arguments]
    out, err = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", words),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    assert ended.value.code == code, err.getvalue()
    return SimpleNamespace(out=out.getvalue(), err=err.getvalue())


def workload(world, kind, name):
    found = next(each for each in world.report["workloads"] if (each["kind"], each["name"]) == (kind, name))
    return found, {each["scope"]: each for each in found["candidates"]}


def test_says_what_each_scope_saves_and_which_pods_it_leaves_short(world):
    logs, scopes = workload(world, "DaemonSet", "logs")
    assert {scope: (each["cpu_millicores"], each["short_pods"]) for scope, each in scopes.items()} == {
        "": (12 * BUSY_CPU, 1),
        INSTANCE_TYPE: (9 * QUIET_CPU + 3 * HOT_CPU, 0),
        "pool": (9 * QUIET_CPU + 3 * HOT_CPU, 0),
        HOSTNAME: (9 * QUIET_CPU + 2 * BUSY_CPU + HOT_CPU, 0),
    }
    assert logs["today"] == {"cpu_millicores": 6000, "memory_bytes": 12 * 2**30, "short_pods": 3}
    assert scopes[""]["cpu_saved_millicores"] == 6000 - 12 * BUSY_CPU
    assert [(each["node"], each["resource"], each["gets"]) for each in scopes[""]["shortfalls"]] == [
        (HOT_NODE, "cpu", BUSY_CPU)
    ]


def test_suggests_the_coarsest_scope_that_does_as_well(world):
    assert {(each["kind"], each["name"]): each["suggested_scope"] for each in world.report["workloads"]} == {
        ("DaemonSet", "logs"): HOSTNAME,
        ("DaemonSet", "proxy"): INSTANCE_TYPE,
        ("StatefulSet", "db"): "",  # Its one busy pod looks like a primary.
        ("StatefulSet", "cache"): "",
        ("Deployment", "web"): "",
        ("Deployment", "db"): "",
    }
    assert [each["name"] for each in world.report["skipped"]] == ["new"]


def test_beside_an_hpa_cpu_is_sized_from_total_demand(world):
    web, scopes = workload(world, "Deployment", "web")
    assert (web["hpa"]["case"], web["left_to_hpa"]) == ("AtMinReplicas", [])
    assert web["hpa"]["metrics"][0]["typical_demand"] == 101
    assert scopes[""]["cpu_millicores"] == 2 * 91  # So that 101m fills 0.8 of two pods at 70%.
    assert "Deployment shop/web has HPA web, 2 to 2 replicas" in recommend(world, "web").out


def test_cpu_is_left_alone_while_keda_is_paused_and_has_no_hpa(world):
    operators.install(world.lab, ["ScaledObject"])
    path = "/apis/keda.sh/v1alpha1/namespaces/shop/scaledobjects"
    spec = {
        "scaleTargetRef": {"kind": "StatefulSet", "name": "cache"},
        "triggers": [{"type": "cpu", "metricType": "Utilization", "metadata": {"value": "70"}}],
    }
    kind = {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject"}
    world.lab.api.request("POST", path, {**kind, "metadata": {"name": "cache"}, "spec": spec})
    try:
        [cache] = json.loads(recommend(world, "sts/cache", "-o", "json").out)["workloads"]
    finally:
        world.lab.api.request("DELETE", f"{path}/cache")
    assert cache["left_to_hpa"] == ["cpu"]
    assert cache["candidates"][0]["cpu_saved_millicores"] == 0


def test_the_nodes_that_could_go_are_named_before_anything_is_installed(world):
    estimate = json.loads(recommend(world, "--nodes", "-o", "json").out)["nodeEstimate"]
    assert len(estimate["nodes"]) == 12 and any(each["removable"] for each in estimate["nodes"])


def test_prints_tables_and_csv(world):
    printed = recommend(world)
    lines = [" ".join(line.split()) for line in printed.out.splitlines()]
    assert "daemonset/logs main 12 2d hostname 500m 126m-3481m 2000m 1024Mi 363Mi-1182Mi -" in " ".join(lines)
    assert lines[0].endswith("PEAK") and "After a failover" in printed.out
    assert f"on {HOT_NODE}, container main: 1168m CPU, but uses 3026m" in printed.out
    assert printed.err.splitlines() == [
        "warning: skipped Deployment shop/new: Prometheus has no usage for its containers",
    ]

    rows = csv.DictReader(recommend(world, "sts/db", "-A", "-o", "csv").out.splitlines())
    suggested = [(row["group"], int(row["cpu_target_millicores"])) for row in rows if row["scope"] == ORDINAL]
    assert suggested == [("db-0", BUSY_CPU), ("db-1", QUIET_CPU)]


def test_a_selector_narrows_and_prices_give_each_scope_a_saving(world):
    arguments = "-l", "StatefulSet in (db)", "--cpu-price=1", "--prometheus-header=X-Scope-OrgID=a"
    [db] = json.loads(recommend(world, *arguments, "-o", "json").out)["workloads"]
    ordinal = db["candidates"][-1]
    assert ordinal["monthly_saving"] == round((1000 - BUSY_CPU - QUIET_CPU) * 0.73, 2)
    assert {row["cpu_limit_millicores"] for row in ordinal["recommendations"]} == {2000}
    assert "That adds 975.28 a month" in recommend(world, *arguments).out


def test_a_floor_goes_into_the_manifest_and_a_flag_that_cannot_is_named(world):
    flags = "--set=pod-recommendation-min-memory-mb=32", "--set=target-cpu-percentile=0.5"
    printed = recommend(world, "sts/cache", "--manifests", *flags)
    assert yaml.safe_load(printed.out)["spec"]["resourcePolicy"]["containerPolicies"] == [
        {"containerName": "*", "minRecommended": {"memory": "32Mi"}}
    ]
    assert "no field for --target-cpu-percentile:" in printed.err


def test_once_its_manifests_are_applied_the_recommender_publishes_the_same_sizes(world):
    lab, flags = world.lab, world.flags
    lab.install_crds()
    lab.kubectl("apply", "--validate=strict", "--filename=-", stdin=world.manifests)
    stored = {vpa["metadata"]["name"]: vpa["spec"] for vpa in lab.api.list(VPA, "shop")}
    assert stored == {each["metadata"]["name"]: each["spec"] for each in yaml.safe_load_all(world.manifests)}
    assert sorted(stored) == ["cache", "db", "db-statefulset", "logs", "proxy", "web"]
    assert "resourcePolicy" not in stored["web"]
    assert {spec["updatePolicy"]["updateMode"] for spec in stored.values()} == {"Off"}

    def published():
        """One read, since web keeps its request until its case is confirmed, a few passes in."""
        vpas = {vpa["metadata"]["name"]: vpa for vpa in lab.api.list(VPA, "shop")}
        assert vpas["web"]["status"]["hpa"]["case"] == "AtMinReplicas"
        return all("recommendation" in vpa["status"] for vpa in vpas.values()) and vpas.values()

    def usage(pod, _):
        """Only web's is needed: its case goes by its present demand."""
        return ("50m", "300Mi") if pod["metadata"]["labels"].get("Deployment") == "web" else None

    lab.metrics.set_usage("shop", usage)
    with lab.sandbox():
        lab.start_service(
            "recommender",
            "--recommender-interval=200ms",
            "--storage=prometheus",
            f"--prometheus-address={flags['prometheus']}",
            f"--prometheus-ca-file={flags['prometheus-ca-file']}",
            "--prometheus-cluster-filter=cluster=prod",
            env={"PROMETHEUS_USERNAME": "vpa", "PROMETHEUS_PASSWORD": PASSWORD},
        )
        vpas = wait_for(published, "the recommendations")
    for vpa in vpas:
        spec, status = vpa["spec"], vpa["status"]
        groups = {each["scopeValue"]: each for each in status.get("recommendationGroups", ())}
        _, scopes = workload(world, spec["targetRef"]["kind"], spec["targetRef"]["name"])
        assert {
            row["group"]: [row["cpu_target_millicores"], row["memory_target_bytes"]]
            for row in scopes[spec.get("scope", "")]["recommendations"]
        } == {
            value: target_of(group) for value, group in (groups or {None: status["recommendation"]}).items()
        }

    lab.api.delete(VPA, "proxy", "shop")
    again = recommend(world, "--manifests", "--mode=InPlaceOrRecreate", "-o", "json")
    (only,) = json.loads(again.out)["items"]
    assert lab.api.create(only)["spec"]["updatePolicy"] == {"updateMode": "InPlaceOrRecreate"}
    assert "there is a VPA already" in again.err
    lab.api.delete_all(VPA, "shop")


def target_of(group):
    target = group["containerRecommendations"][0]["target"]
    return [
        Quantity.parse(target[name]).amount(name) if name in target else None for name in ("cpu", "memory")
    ]


def test_needs_only_the_right_to_view_one_namespace(world):
    kubeconfig = world.lab.kubeconfig_for("shop", "viewer")
    world.lab.kubectl(
        "create", "rolebinding", "viewer", "-n=shop", "--clusterrole=view", "--serviceaccount=shop:viewer"
    )
    printed = recommend(world, "sts/db", f"--kubeconfig={kubeconfig}", "-o", "json")
    (db,) = json.loads(printed.out)["workloads"]
    assert [each["scope"] for each in db["candidates"]] == ["", ORDINAL]
    assert "cannot read nodes" in printed.err


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("--prometheus=prometheus:9090", "--prometheus must look like"),
        ("--prometheus=http://127.0.0.1:{closed}", "cannot be reached"),
        ("--prometheus-ca-file=", "give its CA in --prometheus-ca-file"),
        ("--prometheus-password=wrong sesame", "refused the credentials"),
        ("--prometheus-cluster-filter=", "more than one cluster"),
        ("--prometheus-cluster-filter=cluster=none", "has no usage for"),
        ("--namespace=default", "no workloads in namespace default"),
        ("ds/web", "no workload ds/web"),
        ("--scope=not a key", "not a label key"),
        ("--selector=team=nobody", "matches the selector team=nobody"),
        ("--selector=a b c", "not a label selector"),
        ("--prometheus-header=sesame", "must be NAME=VALUE"),
        ("--prometheus-key-file=key.pem", "needs --prometheus-cert-file"),
        ("--mode=Recreate", "add --manifests"),
    ],
)
def test_a_mistake_gives_one_line_with_its_cause(world, argument, cause):
    printed = recommend(world, argument.format(closed=free_port()), code=1)
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert cause in printed.err and "sesame" not in printed.err


def test_daemonsets_share_half_of_a_small_node_as_they_would_under_vpas(world):
    def set_cores(cores):
        path = f"/api/v1/nodes/{HOT_NODE}/status"
        node = world.lab.api.request("GET", path)
        before, node["status"]["allocatable"]["cpu"] = node["status"]["allocatable"]["cpu"], cores
        world.lab.api.request(
            "PUT", path, node | {"metadata": {"name": HOT_NODE, "labels": node["metadata"]["labels"]}}
        )
        return before

    def agents_cpu(report):
        agents = (each for each in report["workloads"] if each["kind"] == "DaemonSet")
        return sum(each["candidates"][-1]["cpu_millicores"] for each in agents)

    usual = set_cores("4")
    try:
        report = json.loads(recommend(world, "-o", "json").out)
    finally:
        set_cores(usual)
    assert agents_cpu(report) == pytest.approx(18 * QUIET_CPU + 4 * BUSY_CPU + 2000, abs=2)
