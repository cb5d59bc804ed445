"""The three services at work, each under its own ServiceAccount."""

import re

from kubernetes.utils import parse_quantity

from tests.cluster.scene import Scene, wait_passes
from tests.shipping import monitoring
from tests.shipping.installing import (
    NO_CERTIFICATE_FILES,
    installed,
    shipped_flags,
    shipped_without_pods,
    start_as_its_account,
)
from tests.shipping.upstream_roles import upstream_roles
from vpa_lab import objects
from vpa_lab.waiting import wait_for

QUICK = {
    "recommender": ["--recommender-interval=200ms", "--scope-warmup-cpu=0s", "--scope-warmup-memory=0s"],
    "updater": ["--updater-interval=300ms", "--in-recommendation-bounds-eviction-lifetime-threshold=0s"],
    "admission": [],
}
USAGE = {"big": ("2", "2Gi"), "small": ("500m", "500Mi")}


def refused_requests(lab):
    page = lab.api.request("GET", "/metrics", accept="text/plain")
    return sum(
        map(float, re.findall(r'authorization_attempts_total{result="(?:no-opinion|denied)"} (\S+)', page))
    )


def add_workloads(lab, namespace):
    """One to evict, one to resize, one that must wait, and a VPA with no target. All under a quota."""
    for node in USAGE:
        lab.add_node(node, cpu="16")
    lab.metrics.set_usage(namespace, lambda pod, _: USAGE[pod["spec"]["nodeName"]])
    quota = {"hard": {"requests.cpu": "100"}}
    lab.api.create(
        {"kind": "ResourceQuota", "metadata": {"name": "cpu", "namespace": namespace}, "spec": quota}
    )
    wait_for(lambda: lab.api.get("ResourceQuota", "cpu", namespace)["status"]["used"], "the quota to count")
    for name, mode in (("evicted", "Recreate"), ("resized", "InPlaceOrRecreate")):
        lab.api.create(objects.workload("DaemonSet", name, namespace))
        lab.api.create(objects.vpa(name, namespace, "DaemonSet", mode=mode, scope="kubernetes.io/hostname"))
    lab.api.create(objects.workload("Deployment", "alone", namespace, replicas=1))
    for name in ("alone", "absent"):
        lab.api.create(objects.vpa(name, namespace, "Deployment"))
    lab.kubectl("-n", namespace, "annotate", "vpa", "absent", "scoped-vpa.io/paused=true")


def start_all(lab, flags):
    services = {name: start_as_its_account(lab, name, *flags[name], *QUICK[name]) for name in QUICK}
    for service in services.values():
        service.wait_ready()
    return services


def run_until_sized(lab, namespace, flags):
    services = start_all(lab, flags)

    def sized_for_their_nodes():
        for app in ("evicted", "resized"):
            pods = lab.api.list("Pod", namespace, {"app": app})
            cpu = {
                pod["spec"].get("nodeName"): parse_quantity(
                    pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]
                )
                for pod in pods
            }
            assert cpu["big"] > 2 > cpu["small"] > 0.5
        reasons = {event["reason"] for event in lab.api.list("Event", namespace)}
        assert {"EvictedByVPA", "InPlaceResizedByVPA", "TooFewReplicas"} <= reasons
        return lab.api.list("VerticalPodAutoscalerCheckpoint", namespace)

    wait_for(sized_for_their_nodes, "evictions, resizes, their Events and a checkpoint")
    return services


def assert_stop_cleanly(services):
    for service in services.values():
        assert service.stop() == 0 and "Traceback" not in service.log()


def test_the_shipped_roles_refuse_nothing_and_the_dashboard_shows_the_result(lab, namespace):
    add_workloads(lab, namespace)
    flags = {name: shipped_flags(name) for name in QUICK}
    flags["admission"] += NO_CERTIFICATE_FILES
    with installed(lab, shipped_without_pods()):
        refused = refused_requests(lab)
        services = run_until_sized(lab, namespace, flags)
        assert wait_for(lambda: lab.api.list("GroupCheckpoint", namespace), "group history")
        series = monitoring.scrape(services)
        assert_stop_cleanly(services)
        assert refused_requests(lab) == refused
    monitoring.assert_dashboard_shows_data(series)
    monitoring.assert_alerts_name_real_series(series)


def test_under_upstreams_roles_no_pod_is_changed_blind_and_the_vpa_says_why(lab, namespace):
    add_workloads(lab, namespace)
    flags = {"recommender": ["--leader-elect"], "updater": ["--leader-elect"], "admission": ["--reload-cert"]}
    with installed(lab, upstream_roles()):
        refused = refused_requests(lab)
        services, scene = start_all(lab, flags), Scene(lab, namespace)
        before = wait_for(lambda: len(scene.pods("resized")) == 2 and scene.by_node("resized"), "the pods")
        wait_for(lambda: scene.target("resized"), "a recommendation")
        for reason in ("CannotReadQuotas", "CannotReadRecords"):
            assert "may not list" in scene.says(reason, "resized")
        wait_passes(services["updater"])
        assert list(scene.by_node("resized").values()) == list(before.values()) and not scene.evictions(
            "evicted"
        )
        assert wait_for(lambda: lab.api.list("VerticalPodAutoscalerCheckpoint", namespace), "a checkpoint")
        assert refused_requests(lab) > refused
        assert re.search("level=warning.*groupcheckpoints", services["recommender"].log())
        assert re.search("level=warning.*resourcequotas", services["admission"].log())
        assert_stop_cleanly(services)


def test_the_recommender_runs_without_the_right_to_list_limit_ranges(scene):
    proxy = scene.lab.proxy()
    proxy.answer(403, path="limitranges")
    recommender = scene.lab.start_service("recommender", *QUICK["recommender"], kubeconfig=proxy.kubeconfig)
    assert re.search("level=warning.*Running without LimitRanges", recommender.log())
