"""Each incident gets a process of its own, since the virtual clock must be there when the services load."""

import subprocess
import sys

import pytest

from tests.simulation.incidents import INCIDENTS


@pytest.mark.parametrize("name", INCIDENTS)
def test_incident(name):
    played = subprocess.run([sys.executable, "-m", "tests.simulation.incidents", name], capture_output=True)
    assert played.returncode == 0, played.stderr.decode()
