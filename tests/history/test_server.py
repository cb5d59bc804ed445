"""The lab's Prometheus."""

import socket

import pytest

from vpa_lab.errors import LabError
from vpa_lab.prometheus import Prometheus, TimeSeries


def test_it_takes_the_port_asked_for_and_gives_it_back_after_a_failure():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        with pytest.raises(LabError, match="address already in use"), Prometheus(port=port):
            pass
    with pytest.raises(ZeroDivisionError), Prometheus(port=port):  # noqa: PT012
        socket.create_connection(("127.0.0.1", port)).close()
        raise ZeroDivisionError
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_it_says_why_it_cannot_start_or_load():
    with pytest.raises(LabError, match="no-such-flag"), Prometheus(flags=["--no-such-flag"]):
        pass
    backwards = TimeSeries("up", {}, [(1_700_000_060, 1), (1_700_000_000, 1)])
    with pytest.raises(LabError, match="out of order"), Prometheus([backwards]):
        pass
