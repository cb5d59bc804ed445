from tests.cli.invoking import vpa
from tests.cluster.scene import entry, start_webhook
from tests.shipping.installing import installed, shipped, shipped_flags, start_as_its_account
from vpa_lab import objects
from vpa_lab.waiting import wait_for

WEBHOOKS = "MutatingWebhookConfiguration", "vpa-webhook-config"


def examine(lab, *arguments, kubeconfig=None):
    ran = vpa("doctor", "-o", "json", *arguments, kubeconfig=kubeconfig or lab.kubeconfig)
    findings = ran.json["findings"]
    failures = [each for each in findings if each["status"] == "fail"]
    assert ran.code == bool(failures) and ran.json["healthy"] == (not failures)
    assert all(each["cure"] for each in findings if each["status"] in ("fail", "warn"))
    return findings


def said(findings, status="fail"):
    """The messages of each check."""
    found = {}
    for each in findings:
        if each["status"] == status:
            found[each["check"]] = f"{found.get(each['check'], '')} {each['message']}"
    return found


def test_a_sound_installation_passes_and_each_fault_is_named(scene):
    lab = scene.lab
    scene.add_nodes("a")
    with installed(lab, shipped()):
        for name in ("recommender", "updater"):
            start_as_its_account(lab, name, *shipped_flags(name))
        webhook = start_webhook(lab)

        def is_all_well():
            assert [each for each in examine(lab) if each["status"] != "ok"] == []
            return True

        wait_for(is_all_well, "every check to pass")

        lab.metrics.set_failing(True)
        lab.api.delete("ClusterRoleBinding", "scoped-vpa:updater")
        lab.api.patch("Deployment", "vpa-recommender", {"spec": {"replicas": 0}}, "kube-system")
        elsewhere = ["--leader-elect", "--leader-elect-resource-name=unheld"]
        arguments = [{"op": "replace", "path": "/spec/template/spec/containers/0/args", "value": elsewhere}]
        lab.api.patch("Deployment", "vpa-updater", arguments, "kube-system")
        no_tls = webhook.url.replace("http", "https")
        lab.api.patch(*WEBHOOKS, [{"op": "replace", "path": "/webhooks/0/clientConfig/url", "value": no_tls}])

        def faults():
            found = said(examine(lab))
            assert set(found) == {"metrics", "permissions", "services", "leaders", "webhook"}, found
            return found

        found = wait_for(faults, "the faults to show")
        assert (
            "vpa-updater may not" in found["permissions"] and "create pods/eviction" in found["permissions"]
        )
        assert "kube-system/unheld does not exist" in found["leaders"]
        assert not lab.api.list("VerticalPodAutoscaler")


def test_a_node_autoscaler_is_seen_and_the_vpas_that_new_defaults_affect_are_listed(scene):
    scene.add_nodes("a", cpu="10", memory="10Gi", labels={"karpenter.sh/nodepool": "default"})
    size = {"cpu": "1", "memory": "1Gi"}
    scene.workload("StatefulSet", containers=[objects.container("main", size, size)])
    planned = entry(size) | {"beforePlan": {"target": {"cpu": "500m"}}}
    policy = {"containerPolicies": [{"containerName": "*", "maxAllowed": {"cpu": "500m"}}]}
    scene.vpa_at(planned, kind="StatefulSet", mode="InPlaceOrRecreate", resourcePolicy=policy)
    findings = examine(scene.lab, "-n", scene.namespace)
    capped, autoscaler = (each for each in findings if each["check"] == "autoscaler")
    assert f"maxAllowed under {scene.namespace}/web," in capped["message"]
    assert "--provisionable-node=cpu=9,memory=9Gi" in autoscaler["cure"]
    listed = [
        each["message"].split()[0] for each in findings if f": {scene.namespace}/web." in each["message"]
    ]
    assert listed == ["No", "Guaranteed", "Stateful"]


def test_conflicts_are_found_with_no_service_running(scene):
    scene.add_nodes("a")
    scene.workload()
    scene.vpa(hpaPolicy="Ignore")
    scene.vpa(name="web-again", target="web")
    scene.vpa(name="web-trial", target="web", mode="Off")
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    scene.create(
        "HorizontalPodAutoscaler", "busy", {"scaleTargetRef": target, "maxReplicas": 2}, "autoscaling/v2"
    )

    found = said(examine(scene.lab, "-n", scene.namespace))
    assert set(found) == {"registration", "lease", "vpas"}
    assert "web-again: VPA web governs" in found["vpas"]
    assert "/web: HPA busy scales by cpu" in found["vpas"]
    assert "web-again: HPA" not in found["vpas"]
    assert "web-trial" not in found["vpas"]
    assert "Cure: " in vpa("doctor", kubeconfig=scene.lab.kubeconfig).out


def test_an_hpa_on_another_owner_is_found_and_idle_workloads_are_no_fault(scene):
    scene.add_nodes("a")
    owner = scene.workload()[0]["metadata"]["ownerReferences"][0]
    scene.vpa(hpaPolicy="Ignore")
    target = {key: owner[key] for key in ("apiVersion", "kind", "name")}
    scene.create(
        "HorizontalPodAutoscaler", "below", {"scaleTargetRef": target, "maxReplicas": 2}, "autoscaling/v2"
    )
    scene.workload("CronJob", "nightly", pods=0)
    scene.workload(name="parked", replicas=0)
    for kind, name in (("CronJob", "nightly"), ("Deployment", "parked"), ("CronJob", "mistyped")):
        scene.vpa(kind, name)

    findings = examine(scene.lab, "-n", scene.namespace)
    assert "/web: HPA below scales by cpu" in said(findings)["vpas"]
    assert said(findings, "warn")["vpas"].split()[0] == f"{scene.namespace}/mistyped:"
    assert not any(name in each["message"] for each in findings for name in ("nightly", "parked"))


def test_what_the_user_may_not_see_is_skipped_and_a_run_that_saw_nothing_is_not_healthy(scene):
    findings = examine(scene.lab, kubeconfig=scene.lab.kubeconfig_for(scene.namespace, "nobody"))
    made = {each["check"]: each["status"] for each in findings if each["status"] != "skip"}
    assert made == {"crds": "ok", "resizes": "ok", "coverage": "fail"}
