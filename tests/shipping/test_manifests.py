import json
import runpy
import shutil
import tomllib

import pytest
import yaml

from tests.shipping.rendering import CHART, ROOT, documents, helm_template, named, render, run

EVERYTHING_ON = {
    "featureGates": {"InPlace": True, "PerVPAConfig": False},
    "ignoredNamespaces": ["one", "two"],
    "recommender": {"externalMetrics": True, "flags": {"oom-min-bump-up-bytes": 52428800}},
    "admissionController": {
        "failurePolicy": "Fail",
        "hostNetwork": True,
        "certificate": {"source": "cert-manager"},
        "volumes": [{"name": "extra", "emptyDir": {}}],
        "volumeMounts": [{"name": "extra", "mountPath": "/extra"}],
        "tolerations": [{"operator": "Exists"}],
    },
    "monitoring": {part: {"enabled": True} for part in ("serviceMonitor", "alerts", "dashboard")},
}


def pod_specs(objects):
    return {name: each["spec"]["template"]["spec"] for name, each in named(objects, "Deployment").items()}


def test_generated_manifests_are_current():
    generator = runpy.run_path(ROOT / "manifests/generate.py")
    paths = [path for folder in generator["GENERATED_FOLDERS"] for path in folder.iterdir()]
    on_disk = {path: path.read_text() for path in (*paths, ROOT / "manifests/kustomization.yaml")}
    assert on_disk == generator["generated_files"](), "Run `make generate`."


def test_image_lock_files_are_current():
    for path, text in runpy.run_path(ROOT / "requirements/lock_images.py")["lock_files"]().items():
        assert path.read_text() == text, "Run `make generate`."


def test_kustomize_and_helm_install_the_same_objects():
    def by_name(objects):
        return {(each["kind"], each["metadata"]["name"]): each for each in objects}

    from_helm = by_name(documents(helm_template()))
    guard = by_name(yaml.safe_load_all((ROOT / "manifests/keep-crds.yaml").read_text()))
    assert from_helm | guard == by_name(documents(run("kubectl", "kustomize", "manifests")))
    assert ("CustomResourceDefinition", "verticalpodautoscalers.autoscaling.k8s.io") in from_helm


@pytest.mark.parametrize("values", [{}, EVERYTHING_ON], ids=["defaults", "everything on"])
def test_two_renders_are_identical_and_hold_no_key(values):
    first, second = helm_template(values), helm_template(values)
    assert first.stdout == second.stdout
    assert not any(each.get("data") for each in named(documents(first), "Secret").values())


def test_the_packaged_chart_holds_the_crds_that_the_checkout_links_to(tmp_path):
    assert run("helm", "package", CHART, f"--destination={tmp_path}").returncode == 0
    packaged = documents(run("helm", "template", *tmp_path.glob("*.tgz")))
    assert len(named(packaged, "CustomResourceDefinition")) == len([*ROOT.glob("manifests/crds/*.yaml")]) > 0


def test_a_chart_that_has_lost_its_link_to_the_crds_says_so(tmp_path):
    done = run("helm", "template", shutil.copytree(CHART, tmp_path / "chart", ignore=lambda *_: ["crds"]))
    assert done.returncode != 0 and "symbolic link" in done.stderr


def test_helm_argo_cd_and_flux_are_each_told_to_keep_every_crd():
    crds = named(documents(helm_template()), "CustomResourceDefinition")
    assert crds
    for crd in crds.values():
        marks = crd["metadata"]["annotations"]
        assert marks["helm.sh/resource-policy"] == "keep"
        assert set(marks["argocd.argoproj.io/sync-options"].split(",")) >= {"Prune=false", "Delete=false"}
        assert marks["kustomize.toolkit.fluxcd.io/prune"] == "disabled"


def test_a_render_with_no_cluster_has_no_hooks():
    done = helm_template({"policies": {"all": {"namespaceSelector": {}}}})
    assert "all" in named(documents(done), "VpaPolicy") and "helm.sh/hook" not in done.stdout


def test_the_charts_policies_take_every_field_of_the_crd():
    crd = yaml.safe_load((ROOT / "manifests/crds/vpapolicies.yaml").read_text())
    fields = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
    schema = json.loads((CHART / "values.schema.json").read_text())
    assert schema["definitions"]["policy"]["properties"].keys() >= fields.keys()


def test_the_chart_the_image_tags_and_the_changelog_have_the_packages_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert (chart["version"], chart["appVersion"]) == (version, version), "Run `make generate`."
    deployed = {pod["containers"][0]["image"] for pod in pod_specs(render()).values()}
    assert {image.rpartition(":")[2] for image in deployed} == {version}
    assert f"\n## {version}" in (ROOT / "CHANGELOG.md").read_text()


def test_chart_passes_lint():
    done = run("helm", "lint", "--strict", CHART)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("values", "named_cause"),
    [
        ({"recomender": {"replicas": 2}}, "recomender"),
        ({"admissionController": {"failurePolicy": "fail"}}, "failurePolicy"),
        ({"admissionController": {"timeoutSeconds": 31}}, "timeoutSeconds"),
        ({"updater": {"flags": {"--min-replicas": 1}}}, "--min-replicas"),
    ],
)
def test_schema_refuses_a_mistake_by_name(values, named_cause):
    done = helm_template(values)
    assert done.returncode != 0 and named_cause in done.stderr


def test_one_value_moves_every_image():
    pods = pod_specs(render({"image": {"registry": "registry.example.com/team/", "tag": "7"}}))
    assert len(pods) == 3
    for name, pod in pods.items():
        assert pod["containers"][0]["image"] == f"registry.example.com/team/{name}:7"


def test_values_become_flags_and_a_users_flag_wins():
    values = {**EVERYTHING_ON, "updater": {"flags": {"leader-elect": False, "eviction-tolerance": 0.25}}}
    flags = {name: pod["containers"][0]["args"] for name, pod in pod_specs(render(values, "vpa")).items()}
    assert "--oom-min-bump-up-bytes=52428800" in flags["vpa-recommender"]
    assert flags["vpa-updater"] == [
        "--eviction-tolerance=0.25",
        "--feature-gates=InPlace=true,PerVPAConfig=false",
        "--ignored-vpa-object-namespaces=one,two",
        "--leader-elect=false",
        "--leader-elect-resource-namespace=vpa",
    ]


def test_roles_have_no_wildcard_verb_and_reach_one_secret():
    objects = render({"recommender": {"externalMetrics": True}})
    rules = [(each["kind"], rule) for each in objects for rule in each.get("rules", ())]
    assert not any("*" in rule["verbs"] for _, rule in rules)
    everything = [rule["apiGroups"] for _, rule in rules if "*" in rule["resources"]]
    assert everything == [["external.metrics.k8s.io"]]
    secrets = [(kind, rule.get("resourceNames")) for kind, rule in rules if "secrets" in rule["resources"]]
    assert secrets == [("Role", ["vpa-webhook-certs"])]


def test_cert_managers_secret_is_mounted_and_followed():
    objects = render(EVERYTHING_ON, "vpa")
    certificate = named(objects, "Certificate")["vpa-webhook"]["spec"]
    pod = pod_specs(objects)["vpa-admission-controller"]
    assert certificate["dnsNames"] == ["vpa-webhook.vpa.svc"]
    assert certificate["issuerRef"]["name"] in named(objects, "Issuer")
    assert {"name": "tls-certs", "secret": {"secretName": certificate["secretName"]}} in pod["volumes"]
    assert [each["mountPath"] for each in pod["containers"][0]["volumeMounts"]] == [
        "/extra",
        "/etc/tls-certs",
    ]
    assert {"--reload-cert=true", "--tls-cert-file=/etc/tls-certs/tls.crt"} <= {*pod["containers"][0]["args"]}
    assert not named(objects, "Secret")


def test_service_monitor_reaches_each_services_metrics_port():
    objects = render(EVERYTHING_ON)
    monitor = named(objects, "ServiceMonitor")["scoped-vpa"]["spec"]
    wanted = monitor["selector"]["matchLabels"].items()
    services = [s for s in named(objects, "Service").values() if wanted <= s["metadata"]["labels"].items()]
    jobs = {each["metadata"]["labels"][monitor["jobLabel"]]: each["spec"] for each in services}
    for name, pod in pod_specs(objects).items():
        (port,) = jobs[name]["ports"]
        assert jobs[name]["selector"] == {"app": name} and port["name"] == monitor["endpoints"][0]["port"]
        assert {"name": port["targetPort"], "containerPort": port["port"]} in pod["containers"][0]["ports"]


def test_an_upgrade_stops_every_old_updater_at_once():
    updater = named(render({"updater": {"replicas": 2}}), "Deployment")["vpa-updater"]
    assert updater["spec"]["strategy"] == {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": "100%"}}


def test_turning_the_updater_off_removes_all_of_it():
    done = helm_template({**EVERYTHING_ON, "crds": {"install": False}, "updater": {"enabled": False}})
    objects = [each for each in documents(done) if each["kind"] != "ConfigMap"]
    assert "vpa-updater" not in str(objects) and "vpa-recommender" in str(objects)


def test_workflow_passes_actionlint():
    done = run("actionlint", "-shellcheck=", "-pyflakes=", *(ROOT / ".github/workflows").iterdir())
    assert done.returncode == 0, done.stdout + done.stderr
