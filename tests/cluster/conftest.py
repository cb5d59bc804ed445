"""One lab for each pytest worker, and a clean namespace in it for each test."""

import os
import re
import secrets
from types import SimpleNamespace

import pytest

from tests.cluster.scene import ALL_GATES, FAST_RECOMMENDER, FAST_UPDATER, Scene, start_webhook
from vpa_lab.lab import Lab

# The control plane is small here, so it can trade memory for less garbage collection.
os.environ.setdefault("GOGC", "400")


@pytest.fixture(scope="session")
def lab(pytestconfig):
    with Lab(version=pytestconfig.getoption("kubernetes"), fork_services=True) as lab:
        lab.install_crds()
        yield lab


@pytest.fixture(autouse=True)
def sandbox(request):
    """Takes away the namespaces, nodes, services and proxies that a test adds to the shared lab."""
    if "lab" not in request.fixturenames:
        yield
        return
    lab = request.getfixturevalue("lab")
    with lab.sandbox():
        yield
        # pytest shows this only if the test failed.
        for service in lab.services:
            print(f"--- {service.name} ---", *service.log().splitlines()[-60:], sep="\n")


@pytest.fixture
def namespace(lab, request):
    words = re.sub("[^a-z0-9]+", "-", request.node.name.lower().removeprefix("test_"))
    name = f"{words[:30].strip('-')}-{secrets.token_hex(3)}"
    lab.create_namespace(name, used_once=True)
    return name


@pytest.fixture
def scene(lab, namespace):
    return Scene(lab, namespace)


@pytest.fixture(scope="module")
def services(lab):
    """All three, shared by a module's tests."""
    with lab.sandbox():
        recommender = lab.start_service("recommender", *FAST_RECOMMENDER, ALL_GATES, wait=False)
        updater = lab.start_service("updater", *FAST_UPDATER, ALL_GATES, "--rescue-wait=2s", wait=False)
        webhook = start_webhook(lab, ALL_GATES)
        recommender.wait_ready()
        updater.wait_ready()
        yield SimpleNamespace(recommender=recommender, updater=updater, webhook=webhook)
        for service in (recommender, updater, webhook):
            assert "level=error" not in service.log()
