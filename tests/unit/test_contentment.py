"""A pod that was content in one pass is judged again as soon as anything that it rested on changes."""

import json

import pytest

from tests.unit import builders
from vpa_common.api.codec import encode, format_time
from vpa_updater.assessment import Assessor
from vpa_updater.planner import Plan, Planner
from vpa_updater.view import View

STARTED, HOUR = 2_000_000_000, 3600
POOL = "example.com/pool"


def within(lower, upper):
    return builders.entry({"cpu": upper}, lower={"cpu": lower})


class Fleet:
    def __init__(self):
        self.view, self.now = View(client=None), STARTED + HOUR
        self.planner = Planner(self.view)
        self.set_node("calm")
        self.set_pod("100m")
        self.set_vpa(within("50m", "200m"))

    def set_node(self, pool):
        status = {"allocatable": {"cpu": "8", "memory": "8Gi"}}
        node = {"metadata": {"name": "a", "labels": {POOL: pool}}, "status": status}
        self.view.nodes._store(json.dumps(node).encode())

    def set_pod(self, cpu):
        pod = builders.pod_json(
            builders.container(requests={"cpu": cpu}),
            owner=("DaemonSet", "web"),
            status={"phase": "Running", "startTime": format_time(STARTED)},
            nodeName="a",
            affinity=builders.pinned_to("a"),
        )
        self.view.pods._store(json.dumps(pod).encode())

    def set_vpa(self, calm):
        groups = [
            {"scopeValue": "calm", "containerRecommendations": [calm]},
            {"scopeValue": "busy", "containerRecommendations": [within("1", "2")]},
        ]
        vpa = builders.vpa(kind="DaemonSet", scope=POOL, status={"recommendationGroups": groups})
        self.view.vpas._store(encode(vpa))

    def raise_min_allowed(self):
        """The status stays the same object, as the groups in an unchanged slice do."""
        (vpa,) = self.view.vpas.objects.values()
        policies = [{"containerName": "*", "minAllowed": {"cpu": "150m"}}]
        vpa.spec = builders.vpa(kind="DaemonSet", scope=POOL, policies=policies).spec

    def is_due(self):
        ((key, controllers),) = self.view.controllers_by_vpa().items()
        plan = Plan(
            self.planner, self.view.vpas.objects[key], controllers, self.planner.fresh_room(), self.now
        )
        return bool(list(plan.decisions()))


@pytest.mark.parametrize(
    "change",
    [
        lambda fleet: fleet.set_node("busy"),
        lambda fleet: fleet.set_pod("10m"),
        lambda fleet: fleet.set_vpa(within("150m", "200m")),
        lambda fleet: fleet.raise_min_allowed(),
        lambda fleet: setattr(fleet, "now", STARTED + 12 * HOUR),
    ],
    ids=["node's label", "pod's size", "group's bounds", "policy", "age"],
)
def test_a_content_pod_is_not_judged_again_until_a_change(change, monkeypatch):
    fleet = Fleet()
    assert not fleet.is_due()
    with monkeypatch.context() as patch:
        patch.delattr(Assessor, "assess")
        assert not fleet.is_due()
        assert not fleet.is_due()
    change(fleet)
    assert fleet.is_due()
