import os
from contextlib import closing

import pytest

from tests.e2e.cluster import Cluster
from vpa_lab.errors import LabError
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
        try:
            report.sections.append(("the cluster", cluster.describe()))
        except (AssertionError, LabError) as error:  # Raising it would hide the test's own failure.
            report.sections.append(("the cluster does not answer", str(error)))
    return report
