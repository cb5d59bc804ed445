"""Running the services: flags, leadership, namespaces, sources of usage, and upstream's metrics."""

import os
import signal
import time

from tests.cluster.scene import (
    FAST_RECOMMENDER,
    FAST_UPDATER,
    Scene,
    entry,
    passes_of,
    start_webhook,
    wait_passes,
)
from tests.upstream_flags import BY_SERVICE
from vpa_common.api.codec import parse_time
from vpa_lab.waiting import wait_for

LEASE_SECONDS = 4
ELECTION = (
    "--leader-elect",
    f"--leader-elect-lease-duration={LEASE_SECONDS}s",
    "--leader-elect-renew-deadline=2500ms",
    "--leader-elect-retry-period=1s",
)
NO_WEBHOOK = "--use-admission-controller-status=false"
UPSTREAM_METRICS = {
    "recommender": [
        "vpa_recommender_vpa_objects_count",
        "vpa_recommender_recommendation_latency_seconds_count",
        "vpa_recommender_aggregate_container_states_count",
        "vpa_recommender_metric_server_responses",
        "vpa_quality_usage_recommendation_relative_diffs_count",
        "vpa_quality_cpu_recommendation_over_usage_diffs_cores_count",
        "vpa_quality_mem_recommendation_over_usage_diffs_bytes_count",
        "vpa_quality_cpu_recommendations_cores_count",
        "vpa_quality_mem_recommendations_bytes_count",
        "vpa_quality_relative_recommendation_changes_count",
    ],
    "updater": ["vpa_updater_controlled_pods_total", "vpa_updater_evicted_pods_total"],
    "admission": [
        "vpa_admission_controller_admission_pods_total",
        "vpa_admission_controller_admission_latency_seconds_count",
        "vpa_admission_controller_execution_latency_seconds_count",
    ],
}


def test_each_service_works_with_every_upstream_flag_and_exports_upstreams_metrics(scene):
    scene.add_nodes("a")
    scene.use(("500m", "100Mi"))
    scene.workload()
    scene.vpa()
    services = [
        scene.lab.start_service("recommender", *BY_SERVICE["recommender"], *FAST_RECOMMENDER, wait=False),
        scene.lab.start_service("updater", *BY_SERVICE["updater"], *FAST_UPDATER, wait=False),
        start_webhook(scene.lab, *BY_SERVICE["admission"]),
    ]
    scene.sized(2, cpu="587m")
    for service in services:
        for name in UPSTREAM_METRICS[service.name]:
            wait_for(lambda service=service, name=name: service.metric(name) > 0, name)
        assert service.get("/health-check") == (200, "OK")
        assert service.stop() == 0


def lease(scene, name):
    return scene.api.get("Lease", name, "kube-system")["spec"]


def test_a_standby_takes_over_within_the_lease_and_restores_before_it_publishes(scene):
    scene.add_nodes("a")
    scene.use(("1", "2000Mi"))
    scene.workload()
    scene.vpa(mode="Off")
    flags = (*FAST_RECOMMENDER, *ELECTION, f"--leader-elect-resource-name={scene.namespace}")
    leader = scene.lab.start_service("recommender", *flags)
    wait_for(lambda: scene.api.list("VerticalPodAutoscalerCheckpoint", scene.namespace), "a checkpoint")
    standby = scene.lab.start_service("recommender", *flags)
    target, first = scene.target(), lease(scene, scene.namespace)
    scene.use(("1", "100Mi"))
    wait_for(lambda: lease(scene, scene.namespace)["renewTime"] > first["renewTime"], "a renewal")
    assert (passes_of(standby), standby.get("/health-check")) == (0, (200, "OK"))

    leader.kill()
    killed_at = time.time()
    wait_passes(standby, 1)
    second = lease(scene, scene.namespace)
    assert second["holderIdentity"] != first["holderIdentity"]
    assert parse_time(second["acquireTime"]) - killed_at <= LEASE_SECONDS
    assert scene.target() == target
    assert standby.stop() == 0
    assert not lease(scene, scene.namespace).get("holderIdentity")


def test_a_leader_that_was_paused_past_its_lease_exits_without_acting(scene):
    scene.add_nodes("a")
    scene.workload()
    flags = (*FAST_UPDATER, *ELECTION, NO_WEBHOOK, f"--leader-elect-resource-name={scene.namespace}")
    proxy = scene.lab.proxy()
    leader = scene.lab.start_service("updater", *flags, kubeconfig=proxy.kubeconfig)
    wait_passes(leader, 1)
    standby = scene.lab.start_service("updater", *flags, "--min-replicas=9")
    os.kill(leader.pid, signal.SIGSTOP)
    scene.vpa_at(entry({"cpu": "500m"}))
    wait_passes(standby, 1)
    writes = proxy.count("POST", "/") + proxy.count("PATCH", "/")
    os.kill(leader.pid, signal.SIGCONT)
    assert leader.wait() == 1
    assert "lost the Lease" in leader.log()
    assert proxy.count("POST", "/") + proxy.count("PATCH", "/") == writes


def test_namespace_flags_and_recommender_names_divide_the_work(scene):
    scene.lab.create_namespace(f"{scene.namespace}-2")
    other = Scene(scene.lab, f"{scene.namespace}-2")
    scene.add_nodes("a")
    for each in (scene, other):
        each.use(("500m", "100Mi"))
        each.workload()
        each.vpa(mode="Off")
        each.vpa(name="named", target="web", mode="Off", recommenders=[{"name": "frugal"}])
    started = [
        scene.lab.start_service(
            "recommender", *FAST_RECOMMENDER, f"--ignored-vpa-object-namespaces=a,{other.namespace}"
        ),
        scene.lab.start_service(
            "recommender",
            *FAST_RECOMMENDER,
            f"--vpa-object-namespace={other.namespace}",
            "--recommender-name=frugal",
            "--recommendation-margin-fraction=0",
            "--memory-saver",
        ),
    ]
    for recommender in started:
        wait_passes(recommender, 2)
    assert (scene.target()["cpu"], other.target("named")["cpu"]) == (587, 511)
    assert scene.status("named") == other.status() == {}


def test_usage_can_come_from_external_metrics_and_a_missing_one_is_not_zero(scene):
    scene.add_nodes("a")
    scene.use(("500m", "1Gi"))
    scene.workload()
    scene.vpa(mode="Off")
    scene.lab.start_service(
        "recommender", *FAST_RECOMMENDER, "--use-external-metrics", "--external-metrics-cpu-metric=cpu_usage"
    )
    assert wait_for(scene.target, "a target") == {"cpu": 587}


def test_the_updater_waits_for_the_webhook_then_keeps_to_its_rate_and_gates(scene):
    scene.add_nodes("a")
    scene.workload(replicas=6)
    scene.workload(name="gated")
    scene.vpa_at(entry({"cpu": "500m"}))
    scene.vpa_at(entry({"cpu": "500m"}), name="gated", mode="InPlace")
    updater = scene.lab.start_service(
        "updater", *FAST_UPDATER, "--eviction-rate-limit=0.001", "--eviction-rate-burst=2"
    )
    scene.says("WebhookUnavailable")
    assert scene.evictions() == 0
    start_webhook(scene.lab)
    scene.says("RateLimited")
    scene.says("FeatureGateOff", "gated")
    wait_passes(updater)
    assert scene.evictions() == 2


def test_an_operator_whose_provisioner_can_add_larger_nodes_can_say_so(scene):
    scene.add_nodes("a")
    scene.workload()
    scene.vpa_at(entry({"memory": "40Gi"}))
    larger = "--provisionable-node=cpu=16,memory=120Gi"
    start_webhook(scene.lab, larger)
    scene.lab.start_service("updater", *FAST_UPDATER, larger)
    wait_for(lambda: None in scene.by_node(), "a pod that waits for a node")
    scene.add_nodes("large", memory="128Gi")
    scene.sized(2, memory="40Gi")
