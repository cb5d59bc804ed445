"""Checks the dashboard and the alerts against what running services export."""

import json
import re
import time

import urllib3
import yaml

from tests.shipping.installing import ACCOUNTS
from tests.shipping.rendering import CHART
from vpa_common.sizing.reasons import Reason
from vpa_lab.prometheus import Prometheus, TimeSeries

GRAFANA_VARIABLES = {"$namespace": ".*", "$vpa": ".*", "$__rate_interval": "5m"}


def scrape(services):
    """Each sample twice, a minute apart and rising, so that every counter has a rate."""
    now = time.time()
    return [
        TimeSeries(
            each.name, {**each.labels, "job": ACCOUNTS[name]}, [(now - 60, each.value / 2), (now, each.value)]
        )
        for name, service in services.items()
        for each in service.metrics()
    ]


def assert_dashboard_shows_data(series):
    dashboard = json.loads((CHART / "files/dashboard.json").read_text())
    queries = [
        (each["expr"], each["legendFormat"]) for panel in dashboard["panels"] for each in panel["targets"]
    ]
    for variable in dashboard["templating"]["list"]:
        if found := re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]):
            queries.append((found[1], f"{{{{{found[2]}}}}}"))
    with Prometheus(series) as prometheus:
        for query, legend in queries:
            for variable, value in GRAFANA_VARIABLES.items():
                query = query.replace(variable, value)
            answer = urllib3.request("GET", f"{prometheus.url}/api/v1/query", fields={"query": query}).json()
            rows = answer.get("data", {}).get("result")
            assert rows, f"{query} gave {answer}"
            assert set(re.findall(r"{{(\w+)}}", legend)) <= {label for row in rows for label in row["metric"]}


def assert_alerts_name_real_series(series):
    """Most alerts find nothing in a healthy cluster, so only their names and labels are checked."""
    labels = {"up": {"job"}}
    for each in series:
        labels.setdefault(each.metric, set()).update(each.labels)
    groups = yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"]
    for rule in (rule for group in groups for rule in group["rules"]):
        selectors = re.findall(r"\b(up|vpa_(?:recommender|updater|admission)\w+)(?:{([^}]*)})?", rule["expr"])
        assert selectors
        for metric, matchers in selectors:
            for label, values in re.findall(r'(\w+)=~?"([^"]*)"', matchers):
                assert label in labels[metric], rule["alert"]
                assert label != "reason" or set(values.split("|")) <= Reason.__members__.keys()
            assert metric in labels, rule["alert"]
