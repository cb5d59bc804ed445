"""When a DaemonSet's pod is evicted so that Karpenter sees the room beside the others."""

import pytest

from tests.unit import builders
from tests.unit.planning import READY, Planning
from tests.unit.workload import HOUR
from vpa_common.api.annotations import DO_NOT_DISRUPT
from vpa_common.api.codec import format_time
from vpa_common.api.node import KARPENTER_POOL

HOSTNAME = "kubernetes.io/hostname"
SMALL, LARGE = {"cpu": "100m", "memory": "500Mi"}, {"cpu": "2", "memory": "600Mi"}


class Agents(Planning):
    """Each pod is at its node's target, and the last is the newest."""

    def __init__(self, *sizes, pool=KARPENTER_POOL, mode="InPlaceOrRecreate"):
        super().__init__()
        self.sizes = {f"n{number}": size for number, size in enumerate(sizes)}
        for node in self.sizes:
            self.put_node(node, labels={HOSTNAME: node, pool: "default"})
        self.put_agents(SMALL, *self.sizes)
        for node in self.sizes:
            self.now += 1
            self.put_agent(node, format_time(self.now))
        groups = [
            {"scopeValue": node, "containerRecommendations": [builders.entry(size)]}
            for node, size in self.sizes.items()
        ]
        status = {"scope": HOSTNAME, "recommendationGroups": groups}
        self.put_vpa(kind="DaemonSet", mode=mode, scope=HOSTNAME, status=status)

    def put_agent(self, node, started="2020-01-01T00:00:00Z", **metadata):
        details = {"owner": ("DaemonSet", "web"), "affinity": builders.pinned_to(node), "metadata": metadata}
        self.put_sized(node, self.sizes[node], None, READY | {"startTime": started}, node, **details)

    def evicted_after(self, hours):
        assert self.evicted() == []
        self.now += hours * HOUR
        return self.evicted()


def test_one_pod_goes_after_the_wait_and_no_other_until_another_wait_has_passed():
    agents = Agents(*[SMALL] * 12, LARGE)
    assert agents.evicted_after(3) == []
    assert agents.evicted_after(1) == ["n0"]
    agents.put_agent("n0", deletionTimestamp=format_time(agents.now))  # It is slow to stop.
    assert agents.evicted_after(1) == []
    agents.put_agent("n0", uid="replacement")
    assert agents.evicted_after(2) == []
    assert len(agents.evicted_after(1)) == 1


def test_the_pod_that_goes_is_small_in_both_resources_and_not_protected():
    agents = Agents({"cpu": "400m", "memory": "256Mi"}, *[SMALL] * 20, LARGE)
    agents.put_agent("n1", annotations={DO_NOT_DISRUPT: "true"})
    assert agents.evicted_after(4) == ["n2"]


def test_a_pod_that_could_not_come_back_is_passed_over():
    agents = Agents(*[SMALL] * 12, LARGE)
    taints = [{"key": "retiring", "effect": "NoSchedule"}]
    agents.put_node("n0", labels={HOSTNAME: "n0", KARPENTER_POOL: "default"}, taints=taints)
    assert agents.evicted_after(4) == ["n1"]


def test_a_vpa_that_is_made_again_waits_again():
    agents = Agents(*[SMALL] * 12, LARGE)
    assert agents.evicted_after(3) == []
    vpa = agents.view.vpas.objects.popitem()[1]
    agents.view.vpas._announce(vpa, None)
    agents.view.vpas.put(vpa)
    assert agents.evicted_after(3) == []


@pytest.mark.parametrize(
    ("sizes", "details"),
    [
        ([SMALL] * 12 + [LARGE], {"pool": "other"}),
        ([SMALL] * 12 + [LARGE], {"mode": "Initial"}),
        ([LARGE] + [SMALL] * 12, {}),
        ([SMALL, LARGE], {}),
        ([SMALL] * 100 + [SMALL | {"cpu": "200m"}], {}),
    ],
    ids=["no Karpenter", "a mode that evicts nothing", "a small newest pod", "little room", "only slivers"],
)
def test_nothing_is_evicted_in_vain(sizes, details):
    assert Agents(*sizes, **details).evicted_after(5) == []
