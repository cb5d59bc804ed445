"""Runs the services in the lab as the manifests would: with their flags, ServiceAccounts and roles."""

from contextlib import contextmanager
from functools import cache

from tests.shipping.rendering import named, render
from vpa_admission.tls.settings import DEFAULT_CERTIFICATE_FILE, DEFAULT_KEY_FILE

ACCOUNTS = {
    "recommender": "vpa-recommender",
    "updater": "vpa-updater",
    "admission": "vpa-admission-controller",
}

# The lab gives the webhook files, and these flags take them away again.
NO_CERTIFICATE_FILES = (
    f"--tls-cert-file={DEFAULT_CERTIFICATE_FILE}",
    f"--tls-private-key={DEFAULT_KEY_FILE}",
)

shipped = cache(render)


def shipped_flags(service):
    container = named(shipped(), "Deployment")[ACCOUNTS[service]]["spec"]["template"]["spec"]["containers"][0]
    return [flag for flag in container["args"] if not flag.startswith("--port=")]


def shipped_without_pods():
    return [
        each for each in shipped() if each["kind"] not in ("Deployment", "Service", "PodDisruptionBudget")
    ]


@contextmanager
def installed(lab, objects):
    """The services that were started inside end before their roles are removed."""
    for each in objects:
        lab.api.apply(each)
    try:
        with lab.sandbox():
            try:
                yield
            finally:
                for service in lab.services:
                    print(f"--- {service.name} ---", *service.log().splitlines()[-60:], sep="\n")
    finally:
        for each in objects:
            metadata = each["metadata"]
            lab.api.delete(each["kind"], metadata["name"], metadata.get("namespace"), missing_ok=True)
        for lease in ("vpa-recommender-lease", "vpa-updater"):
            lab.api.delete("Lease", lease, "kube-system", missing_ok=True)


def start_as_its_account(lab, service, *flags):
    kubeconfig = lab.kubeconfig_for("kube-system", ACCOUNTS[service])
    return lab.start_service(service, *flags, kubeconfig=kubeconfig, wait=False)
