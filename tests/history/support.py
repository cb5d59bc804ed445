import time
from contextlib import closing

from tests.history.layouts import HOUR
from vpa_recommender.history.reader import PrometheusHistory
from vpa_recommender.history.settings import HistorySettings

# Part of the way through an hour, and off the minute, as a real start would be.
ON_THE_HOUR = int(time.time()) // HOUR * HOUR - HOUR
NOW = ON_THE_HOUR + 1507


def reader(address, **flags):
    return closing(PrometheusHistory(HistorySettings(prometheus_address=address, **flags)))


def read(address, namespace, **flags):
    with reader(address, **flags) as history:
        return history.read(namespace, NOW)


def selects_nothing(look_up):
    return False
