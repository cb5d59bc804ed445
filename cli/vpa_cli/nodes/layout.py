"""A cluster as arrays with one place for each node, which is the form that a trial drain works on."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vpa_cli.nodes.placement_rules import PODS, NodeRules, PodRules, PodTerm, Spread
from vpa_cli.nodes.volumes import Attachments, Volumes
from vpa_common.api.meta import Key
from vpa_common.api.node import Node
from vpa_common.api.pod import NodeSelectorTerm, Pod, PodSpec
from vpa_common.api.quantity import SIZED_RESOURCES, Amounts

Mask = NDArray[np.bool_]
Ints = NDArray[np.int64]

UNPLACED = -1


class Residents(NamedTuple):
    """Alike pods that have a node or will need one."""

    pods: list[Pod]
    rules: PodRules
    holds: Amounts  # The CPU and memory of each, if it stays.
    needs: Amounts  # The same for its replacement.
    moves: bool  # False for those that go with their node.
    added_by: str = ""  # The HPA that will add these pods, which are then copies of one that runs.


@dataclass(eq=False)
class Batch:
    """Pods that the scheduler can't tell apart."""

    pods: list[Pod]
    places: list[int]  # Of each pod's node, or UNPLACED.
    rules: PodRules
    added_by: str
    needs: dict[str, int]
    size: float  # Its greater share of a mean node's CPU and memory.
    allowed: Mask  # By selectors, taints and volumes.
    matches: tuple[PodTerm, ...]  # Every term in the cluster that counts these pods.

    @cached_property
    def difficulty(self) -> float:
        """Its share of the nodes that it may use. A rule about other pods makes it harder than any size."""
        rules = self.rules
        has_ties = bool(rules.anti_affinities or rules.affinities or rules.spreads or rules.host_ports)
        return self.size / max(int(np.count_nonzero(self.allowed)), 1) + has_ties


class Counted(NamedTuple):
    """The nodes whose pods count towards a skew, and their domains."""

    nodes: Mask
    domains: Ints


class Topology:
    """What does not depend on sizes. It is worked out once for each distinct rule."""

    def __init__(
        self,
        nodes: Sequence[Node],
        rules: Mapping[Key, NodeRules],
        volumes: Volumes,
        pods: Collection[PodRules],
    ) -> None:
        self.nodes = nodes
        self.places = {node.name: place for place, node in enumerate(nodes)}
        self.volumes = volumes
        self._rules = [rules[node.key] for node in nodes]
        self._ready = np.array([each.is_ready for each in self._rules], bool)
        self._labels: dict[str, tuple[Ints, list[str | None]]] = {}
        self._masks: dict[Hashable, Mask] = {}
        self._counted: dict[Hashable, Counted] = {}
        self._matches: dict[tuple[str, int], tuple[PodTerm, ...]] = {}
        # A term is filed under a label that it requires, so that a pod is tried against few of them.
        self._terms: dict[Hashable, list[PodTerm]] = defaultdict(list)
        spread = (each.term for pod in pods for each in pod.spreads)
        for term in dict.fromkeys(
            (*(each for pod in pods for each in pod.anti_affinities + pod.affinities), *spread)
        ):
            required = next((each for each in term.selector.requirements if each.operator == "In"), None)
            labels = [(required.key, value) for value in required.values or ()] if required else [None]
            for namespace in (None,) if term.namespaces is None else term.namespaces:
                for label in labels:
                    self._terms[namespace, label].append(term)

    def room(self, resource: str) -> Ints:
        """What each node has of it when it is empty."""
        if resource.startswith("host port "):
            return np.ones(len(self.nodes), np.int64)
        if resource == PODS:
            amounts = [each.most_pods for each in self._rules]
        elif (slots := self.volumes.slots(resource)) is not None:
            amounts = [slots.get(node.name, 0) for node in self.nodes]
        else:
            amounts = [each.allocatable.get(resource, 0) for each in self._rules]
        return np.array(amounts, np.float64).clip(max=2**60).astype(np.int64)

    def domains(self, key: str) -> Ints:
        """A number for each node's value of the label. It is 0 for a node without the label."""
        if key not in self._labels:
            numbers: dict[str | None, int] = {None: 0}
            found = [numbers.setdefault(node.labels.get(key), len(numbers)) for node in self.nodes]
            self._labels[key] = np.array(found, np.int64), list(numbers)
        return self._labels[key][0]

    def terms_matching(self, pod: Pod) -> tuple[PodTerm, ...]:
        key = pod.namespace, id(pod.labels)  # Siblings share their labels.
        if key not in self._matches:
            self._matches[key] = tuple(
                dict.fromkeys(
                    term
                    for namespace in (pod.namespace, None)
                    for label in (None, *pod.labels.items())
                    for term in self._terms.get((namespace, label), ())
                    if term.matches(pod.namespace, pod.labels)
                )
            )
        return self._matches[key]

    def allowed(self, pod: Pod, attachments: Attachments) -> Mask:
        spec = pod.spec
        key = _selection(spec), spec.tolerations, attachments.node_affinities
        if key not in self._masks:
            mask = self._ready & self._selected(spec) & self._tolerated(spec)
            for terms in attachments.node_affinities:
                mask &= self._meeting(terms)
            self._masks[key] = mask
        return self._masks[key]

    def counted_by(self, spread: Spread, batch: Batch) -> Counted:
        spec, labels = batch.pods[0].spec, tuple(each.term.topology for each in batch.rules.spreads)
        selection = None if spread.counts_unselected_nodes else _selection(spec)
        tolerations = None if spread.counts_tainted_nodes else spec.tolerations
        if (key := (spread.term.topology, labels, selection, tolerations)) not in self._counted:
            mask: Mask = np.logical_and.reduce([self.domains(each) > 0 for each in labels])
            if selection is not None:
                mask &= self._selected(spec)
            if tolerations is not None:
                mask &= self._tolerated(spec)
            self._counted[key] = Counted(mask, np.unique(self.domains(spread.term.topology)[mask]))
        return self._counted[key]

    def _selected(self, spec: PodSpec) -> Mask:
        key = _selection(spec)
        if key not in self._masks:
            mask = self._meeting(spec.node_affinity) if spec.node_affinity else np.ones(len(self.nodes), bool)
            for label, wanted in spec.node_selector.items():
                mask &= np.array([value == wanted for value in self._values(label)])[self.domains(label)]
            self._masks[key] = mask
        return self._masks[key]

    def _meeting(self, terms: Sequence[NodeSelectorTerm]) -> Mask:
        found = np.zeros(len(self.nodes), bool)
        for term in terms:
            mask = np.full(len(self.nodes), bool(term.match_expressions or term.match_fields))
            for rule in term.match_expressions:
                mask &= np.array([*map(rule.accepts, self._values(rule.key))])[self.domains(rule.key)]
            for rule in term.match_fields:
                mask &= np.array([*map(rule.accepts, self.places)], bool)
            found |= mask
        return found

    def _tolerated(self, spec: PodSpec) -> Mask:
        key = "tolerations", spec.tolerations
        if key not in self._masks:
            self._masks[key] = np.array(
                [
                    all(any(map(taint.is_tolerated_by, spec.tolerations)) for taint in node.taints)
                    for node in self.nodes
                ],
                bool,
            )
        return self._masks[key]

    def _values(self, key: str) -> list[str | None]:
        self.domains(key)
        return self._labels[key][1]


def _selection(spec: PodSpec) -> Hashable:
    return tuple(spec.node_selector.items()), spec.node_affinity


class Layout:
    """Where the pods are, and what they leave free."""

    def __init__(self, topology: Topology, residents: Iterable[Residents]) -> None:
        self.topology = topology
        self.allocatable = {name: topology.room(name) for name in (*SIZED_RESOURCES, PODS)}
        self.free = {name: room.copy() for name, room in self.allocatable.items()}
        self.mean_allocatable = {name: max(float(room.mean()), 1) for name, room in self.allocatable.items()}
        self.half_share = {name: 0.5 / room.clip(min=1) for name, room in self.allocatable.items()}
        self.batches: list[Batch] = []
        self._pods_matching: dict[PodTerm, list[tuple[tuple[PodTerm, ...], list[int]]]] = defaultdict(list)
        self.matched_on: dict[PodTerm, list[int]] = defaultdict(list)  # A node's place for each pod.
        self.repelled_on: dict[PodTerm, list[int]] = defaultdict(list)  # Of the pods that have the term.
        alike: dict[Hashable, list[Residents]] = defaultdict(list)
        for each in residents:
            pod, rules = each.pods[0], each.rules
            sizes = *each.holds.values(), *each.needs.values()
            terms = topology.terms_matching(pod), rules.anti_affinities, rules.affinities, rules.spreads
            volumes = topology.volumes.of(rules)
            alike[
                pod.controller, id(pod.spec), sizes, terms, rules.host_ports, volumes, each.added_by
            ].append(each)
        for members in alike.values():
            self._add(members[0], [pod for each in members for pod in each.pods])

    def companions(self, batch: Batch) -> Ints | None:
        """The places of the pods that meet all its affinity's terms. None if it is the only one that does."""
        terms = set(batch.rules.affinities)
        matching = self._pods_matching[batch.rules.affinities[0]]
        found = [place for matches, places in matching if terms.issubset(matches) for place in places]
        is_alone = terms.issubset(batch.matches) and len(found) == len(batch.pods) == 1
        return None if is_alone and not batch.added_by else np.array(found, np.int64)

    def _add(self, first: Residents, pods: list[Pod]) -> None:
        topology, rules = self.topology, first.rules
        attachments = topology.volumes.of(rules)
        others = _other_needs(pods[0].spec, rules, attachments)
        for name in others.keys() - self.free.keys():
            self.free[name] = topology.room(name)
        places = [
            UNPLACED if first.added_by else topology.places.get(pod.node_name, UNPLACED) for pod in pods
        ]
        taken = [place for place in places if place != UNPLACED]
        for name, amount in (others | dict(first.holds)).items():
            np.subtract.at(self.free[name], taken, amount)
        matches = topology.terms_matching(pods[0])
        for term in matches:
            self.matched_on[term] += taken
            self._pods_matching[term].append((matches, taken))
        for term in rules.anti_affinities:
            self.repelled_on[term] += taken
        if first.moves:
            needs = {name: amount for name, amount in (dict(first.needs) | others).items() if amount}
            size = max(first.needs[name] / self.mean_allocatable[name] for name in SIZED_RESOURCES)
            allowed = topology.allowed(pods[0], attachments)
            self.batches.append(Batch(pods, places, rules, first.added_by, needs, size, allowed, matches))


def _other_needs(spec: PodSpec, rules: PodRules, attachments: Attachments) -> dict[str, int]:
    """All but CPU and memory. A host port and a volume's attachment count as resources."""
    parts = filter(None, (spec.pod_resources, *(each.resources for each in spec.containers)))
    names = {name for each in parts for name in each.requests}.union(spec.overhead).difference(
        SIZED_RESOURCES
    )
    return {
        PODS: 1,
        **{name: min(spec.total(spec.containers, "requests", name), 2**50) for name in sorted(names)},
        **dict.fromkeys(rules.host_ports, 1),
        **Counter(attachments.slots),
    }
