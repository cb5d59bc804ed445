"""One lab for the whole run, and a clean namespace in it for each test."""

import re
import secrets

import pytest

from vpa_lab.lab import CRD_FOLDER, Lab


@pytest.fixture(scope="session")
def lab():
    with Lab() as lab:
        if any(CRD_FOLDER.glob("*.yaml")):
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
    lab.create_namespace(name)
    return name
