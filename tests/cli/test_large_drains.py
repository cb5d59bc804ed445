"""In a large cluster alike pods are placed several at a time, and nodes are removed many at a time."""

import json
from collections import Counter
from itertools import cycle, islice
from random import Random

import numpy as np
import pytest

from tests.unit import builders
from vpa_cli.nodes import removal
from vpa_cli.nodes.drain import Drain
from vpa_cli.nodes.layout import Layout, Residents, Topology
from vpa_cli.nodes.placement_rules import NodeRules, PodRulesDecoder
from vpa_cli.nodes.volumes import Volumes
from vpa_common.api.pod_decoding import decode_pod

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
NODES, ZONES, MOST_PODS = 420, 3, 12
ROOM = {"cpu": 4000, "memory": 4000}
RULES = ("plain", "plain", "apart", "spread", "port")


def spec_for(rule, app):
    selector = {"labelSelector": {"matchLabels": {"app": app}}}
    if rule == "apart":
        terms = {"requiredDuringSchedulingIgnoredDuringExecution": [selector | {"topologyKey": HOSTNAME}]}
        return {"affinity": {"podAntiAffinity": terms}}
    if rule == "spread":
        spread = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        return {"topologySpreadConstraints": [selector | spread]}
    return {}


def cluster(seed):
    """Each workload starts on consecutive nodes, so it has a node for each pod and is even over the zones."""
    random, decode_rules = Random(seed), PodRulesDecoder({})
    nodes = [
        builders.node(f"n{each}", labels={HOSTNAME: f"n{each}", ZONE: f"zone-{each % ZONES}"})
        for each in range(NODES)
    ]
    residents, names = [], cycle(node.name for node in nodes)
    for number in range(70):
        rule = RULES[number % len(RULES)]
        app, pods = f"{rule}-{number}", []
        for name in islice(names, ZONES * random.randint(3, 12)):
            metadata = {"labels": {"app": app}}
            pod = builders.pod_json(
                builders.container(), metadata=metadata, nodeName=name, **spec_for(rule, app)
            )
            pods.append(decode_pod(data := json.dumps(pod).encode()))
        rules = decode_rules(data)._replace(host_ports=(f"host port {number}/TCP",) * (rule == "port"))
        size = {name: random.choice((100, 400, 900)) for name in ROOM}
        residents.append(Residents(pods, rules, size, size, True))
    node_rules = {node.key: NodeRules(node.key, MOST_PODS, ROOM, ROOM) for node in nodes}
    topology = Topology(nodes, node_rules, Volumes((), (), ()), [each.rules for each in residents])
    return Layout(topology, residents)


def assert_drains(layout, gone, trial):
    closed = np.isin(np.arange(NODES), gone)
    drain = Drain(layout, layout.batches, closed, np.zeros(NODES, bool), trial)
    assert not list(drain.run())
    used = Counter()
    for batch in layout.batches:
        places = [place for place in batch.places if not closed[place]] + drain.placed[batch]
        assert len(places) == len(batch.pods)
        assert not closed[places].any()
        for place in places:
            used.update({(place, name): amount for name, amount in batch.needs.items()})
        if batch.rules.anti_affinities or batch.rules.host_ports:
            assert len(set(places)) == len(places)
        if batch.rules.spreads:
            assert np.ptp(np.bincount(np.array(places) % ZONES, minlength=ZONES)) <= 1
    room = ROOM | {"pods": MOST_PODS}
    assert all(amount <= room.get(name, 1) for (_, name), amount in used.items())


@pytest.mark.parametrize("seed", range(3))
def test_a_trial_that_passes_overfills_no_node_and_breaks_no_rule(seed):
    assert_drains(cluster(seed), Random(seed).sample(range(NODES), NODES // 4), trial=seed)


@pytest.mark.parametrize("most_steps", [600, 1500, 4000])
def test_a_search_that_runs_out_of_steps_names_nodes_that_drain(monkeypatch, most_steps):
    monkeypatch.setattr(removal, "_MOST_STEPS", most_steps)
    layout = cluster(0)
    first, second = (removal.Removal(layout, [], [""] * NODES).removable for _ in range(2))
    assert first == second
    assert len(first) > NODES // 10
    assert_drains(layout, first, trial=0)
