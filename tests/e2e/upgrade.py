"""Upgrades an earlier release under pods that it has shrunk. `make e2e-upgrade` runs this."""

import yaml

from tests.e2e.agents import (
    HURRY,
    MANIFESTS,
    MIB,
    agents,
    applied_requests,
    condition,
    container_status,
    idle,
    ready_with_memory,
    shell,
    start_agents,
    wait_until_running,
)
from tests.e2e.programs import CACHE
from vpa_lab.waiting import wait_for

LARGE = {"cpu": "200m", "memory": "200Mi"}
SHRUNK = {
    "guaranteed": ("Recreate", LARGE),
    "burstable": ("InPlaceOrRecreate", {"memory": "400Mi"}),
    "evicted": ("Recreate", {"memory": "400Mi"}),
}


def install(cluster, manifests, folder):
    """With the flags from the start. A recommender without them would begin a day of learning."""
    documents = list(yaml.safe_load_all(cluster.kubectl("kustomize", manifests)))
    for each in documents:
        if each["kind"] == "Deployment":
            each["spec"]["template"]["spec"]["containers"][0]["args"] += HURRY.get(
                each["metadata"]["name"], []
            )
    (path := folder / "install.yaml").write_text(yaml.safe_dump_all(documents))
    cluster.kubectl("apply", "--server-side", "--force-conflicts", "--filename", path)
    for name in (*HURRY, "vpa-admission-controller"):
        cluster.kubectl("rollout", "status", "-n", "kube-system", f"deployment/{name}", "--timeout=180s")
    wait_until_running(cluster, "kube-system")


def test_an_upgrade_evicts_nothing_raises_no_request_and_keeps_a_recovery(cluster, tmp_path):
    install(cluster, CACHE / "previous" / "manifests", tmp_path)
    # A floor far above what they use, so that no target moves while the test runs.
    steady = {"containerPolicies": [{"containerName": "*", "minAllowed": {"cpu": "100m", "memory": "64Mi"}}]}
    for name, (mode, limits) in SHRUNK.items():
        start_agents(cluster, name, mode, LARGE, limits, idle(), scope=None, resourcePolicy=steady)
    small = {"memory": "64Mi"}
    by_hand = {"recommenders": [{"name": "none"}], "scope": None}
    killed = start_agents(
        cluster, "killed", "InPlaceOrRecreate", small | {"cpu": "50m"}, small, idle(), **by_hand
    )
    shell(cluster, killed["busy"], "kill -USR1 1")
    wait_for(lambda: condition(cluster, "killed", "OomRecovery"), "a recovery")

    def state():
        pods = [pod for name in SHRUNK for pod in ready_with_memory(cluster, name, 0).values()]
        return {container_status(pod)["containerID"]: applied_requests(pod) for pod in pods}

    wait_for(lambda: {memory for _, memory in state().values()} == {64 * MIB}, "the pods to shrink", 240)
    before = state()

    install(cluster, MANIFESTS, tmp_path)
    wait_for(lambda: ready_with_memory(cluster, "burstable", 400 * MIB), "the limit to go back", 120)
    wait_for(lambda: {each["version"] for each in cluster.api.list("SizingRecord")} == {2}, "the migration")
    assert state() == before
    assert cluster.api.get("VerticalPodAutoscaler", "killed")["status"]["phase"] == "Recovering"
    for name, memory in (("guaranteed", 64), ("killed", 128)):
        old = agents(cluster, name)["quiet"]["metadata"]
        cluster.api.delete("Pod", old["name"])
        new = wait_for(
            lambda name=name, old=old: (
                (pod := agents(cluster, name)["quiet"])["metadata"]["uid"] != old["uid"] and pod
            ),
            "a new pod",
        )
        assert applied_requests(new)[1] == memory * MIB
        assert (new["status"]["qosClass"] == "Guaranteed") == (name == "guaranteed")
