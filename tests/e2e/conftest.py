import os
from contextlib import closing

import pytest

from tests.e2e.cluster import Cluster
from vpa_lab.processes import ProcessGroup


@pytest.fixture(scope="session")
def cluster():
    if "VPA_E2E_SANDBOX" not in os.environ:
        pytest.fail("These tests start real kubelets, which is safe only under `make e2e`.", pytrace=False)
    # Not closed here: the containers outlive their kubelets, and sandbox.sh ends and removes everything.
    started = Cluster(ProcessGroup())
    with closing(started.metrics):
        yield started


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (cluster := getattr(item, "funcargs", {}).get("cluster")):
        report.sections.append(("the cluster", cluster.describe()))
    return report
