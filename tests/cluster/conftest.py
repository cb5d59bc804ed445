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


@pytest.fixture
def namespace(lab, request):
    """A namespace of the test's own. The nodes, services and proxies that the test adds go with it."""
    words = re.sub("[^a-z0-9]+", "-", request.node.name.lower().removeprefix("test_"))
    name = f"{words[:30].strip('-')}-{secrets.token_hex(3)}"
    with lab.sandbox():
        lab.create_namespace(name)
        yield name
        # pytest shows this only if the test failed.
        for service in lab.services:
            print(f"--- {service.name} ---", *service.log().splitlines()[-60:], sep="\n")
