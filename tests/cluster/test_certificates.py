"""The webhook's certificate and registration, as the API server meets them."""

import base64
import socket
import ssl

import pytest

from tests.shipping.installing import (
    NO_CERTIFICATE_FILES,
    installed,
    shipped,
    shipped_flags,
    shipped_without_pods,
    start_as_its_account,
)
from tests.shipping.rendering import named
from vpa_lab import objects
from vpa_lab.certificates import Certificates
from vpa_lab.errors import ApiError
from vpa_lab.waiting import wait_for

CONFIGURATION = ("MutatingWebhookConfiguration", "vpa-webhook-config")


def add_recommended_workload(lab, namespace):
    workload = lab.api.create(objects.workload("ReplicaSet", "web", namespace, replicas=0))
    lab.api.create(objects.vpa("web", namespace, "ReplicaSet", mode="Initial"))
    recommendation = {"containerRecommendations": [{"containerName": "main", "target": {"cpu": "700m"}}]}
    lab.api.patch(
        "VerticalPodAutoscaler", "web", {"status": {"recommendation": recommendation}}, namespace, "status"
    )
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "controller": True}
    pod = objects.pod("web-1", namespace, labels={"app": "web"})
    pod["metadata"]["ownerReferences"] = [{**owner, "uid": workload["metadata"]["uid"]}]
    return pod


def admit(lab, pod):
    return lab.api.request("POST", f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods?dryRun=All", pod)


def is_sized(lab, pod):
    return admit(lab, pod)["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "700m"


def ca_bundle(lab):
    return base64.b64decode(lab.api.get(*CONFIGURATION)["webhooks"][0]["clientConfig"]["caBundle"]).decode()


def served_certificate(lab, webhook):
    """From a new connection that trusts only the published bundle. The API server would reuse an old one."""
    context = ssl.create_default_context(cadata=ca_bundle(lab))
    with (
        socket.create_connection(("127.0.0.1", webhook.webhook_port), timeout=10) as connection,
        context.wrap_socket(connection, server_hostname="127.0.0.1") as secured,
    ):
        return ssl.DER_cert_to_PEM_cert(secured.getpeercert(binary_form=True))


def test_files_replaced_on_disk_are_served_with_no_restart(lab, namespace):
    pod = add_recommended_workload(lab, namespace)
    webhook = lab.start_service("admission", "--reload-cert")
    wait_for(lambda: is_sized(lab, pod), "a sized pod")
    first, old_ca = served_certificate(lab, webhook), ca_bundle(lab)
    lab.api.patch(*CONFIGURATION, [{"op": "replace", "path": "/webhooks/0/timeoutSeconds", "value": 7}])

    (webhook.certificate_folder / "serverKey.pem").write_text("half a key")
    wait_for(lambda: "Keeping the current certificate" in webhook.log(), "a warning")
    assert served_certificate(lab, webhook) == first

    new = Certificates(webhook.certificate_folder)
    wait_for(lambda: ca_bundle(lab) == new.ca.read_text() + old_ca, "both CAs to be published")
    wait_for(lambda: served_certificate(lab, webhook) == new.certificate.read_text(), "the new certificate")
    assert is_sized(lab, pod) and webhook.running
    assert lab.api.get(*CONFIGURATION)["webhooks"][0]["timeoutSeconds"] == 7


def test_replicas_that_start_together_share_one_certificate_and_renew_it_with_no_gap(lab, namespace):
    pod = add_recommended_workload(lab, namespace)
    with installed(lab, shipped_without_pods()):
        flags = [*shipped_flags("admission"), *NO_CERTIFICATE_FILES, "--tls-secret-lifetime=18s"]
        replicas = [start_as_its_account(lab, "admission", *flags) for _ in range(2)]
        for each in replicas:
            each.wait_ready()
        wait_for(lambda: is_sized(lab, pod), "a sized pod")
        seen = set()

        def both_serve_a_second_certificate():
            # An untrusted handshake raises, and so fails the test.
            now = {served_certificate(lab, each) for each in replicas}
            seen.update(now)
            return len(now) == 1 < len(seen)

        wait_for(both_serve_a_second_certificate, "the renewal")
        stored = lab.api.get("Secret", "vpa-webhook-certs", "kube-system")["data"]["tls.crt"]
        assert len(seen) == 2 and base64.b64decode(stored).decode() in seen
        assert is_sized(lab, pod)
        assert not any("PRIVATE KEY" in each.log() for each in replicas)


def test_a_configuration_and_secret_that_were_applied_afresh_are_filled_in_again(lab, namespace):
    with installed(lab, shipped_without_pods()):
        webhook = start_as_its_account(lab, "admission", *NO_CERTIFICATE_FILES, "--tls-secret-lifetime=60s")
        webhook.wait_ready()
        first = wait_for(lambda: served_certificate(lab, webhook), "the registration")
        lab.api.patch(*CONFIGURATION, {"webhooks": None})
        lab.api.patch("Secret", "vpa-webhook-certs", {"data": None}, "kube-system")
        wait_for(lambda: served_certificate(lab, webhook) != first, "a new certificate that is trusted")


def test_our_own_pods_are_admitted_while_a_mandatory_webhook_is_down(lab, namespace):
    pod = add_recommended_workload(lab, namespace)
    flags = ("--webhook-failure-policy-fail", f"--vpa-object-namespace={namespace}", "--webhook-labels=a:b")
    webhook = lab.start_service("admission", *flags)
    wait_for(lambda: is_sized(lab, pod), "a sized pod")
    assert lab.api.get(*CONFIGURATION)["metadata"]["labels"] == {"a": "b"}
    webhook.kill()

    with pytest.raises(ApiError, match="failed calling webhook"):
        admit(lab, pod)
    assert admit(lab, objects.pod("elsewhere", "default"))
    for name, deployment in named(shipped(), "Deployment").items():
        assert admit(
            lab, objects.pod(name, namespace, labels=deployment["spec"]["template"]["metadata"]["labels"])
        )


def test_with_no_files_and_no_secret_it_stops_and_says_what_to_do(lab, namespace):
    with installed(lab, [each for each in shipped_without_pods() if each["kind"] != "Secret"]):
        webhook = start_as_its_account(lab, "admission", *NO_CERTIFICATE_FILES)
        assert webhook.wait(60) == 1
        assert "Apply the manifests" in webhook.log() and "Traceback" not in webhook.log()
