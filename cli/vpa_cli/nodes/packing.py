"""How few of a pool's nodes its pods fit on: first fit, largest first. It does no I/O."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vpa_cli.nodes.placement_rules import PodTerm
from vpa_common.api.node import Node
from vpa_common.api.pod import Pod
from vpa_common.api.vpa import HOSTNAME

Room = tuple[int, int, int]  # Millicores, bytes and pods.


_NEXT_BINS = 4


class Item(NamedTuple):
    pod: Pod
    need: Room
    anti_affinities: tuple[PodTerm, ...] = ()


class Bin(NamedTuple):
    node: Node
    room: Room  # What its DaemonSets leave.


class Packed(NamedTuple):
    loads: list[list[Item]]  # The pods on each node that is used.
    too_large: int

    @property
    def nodes(self) -> int:
        return len(self.loads)


def pack(items: Sequence[Item], bins: Sequence[Bin]) -> Packed:
    """Each pod's own node must be among the bins. When no bin will do, a copy of that node is added."""
    largest = [max(max(each.room[axis] for each in bins), 1) for axis in (0, 1)]
    packer = _Packer(sorted(bins, key=lambda each: each.room, reverse=True), items)
    for item in sorted(items, key=lambda each: -max(each.need[0] / largest[0], each.need[1] / largest[1])):
        packer.place(item)
    return Packed(list(packer.loads.values()), packer.too_large)


class _Packer:
    def __init__(self, bins: list[Bin], items: Sequence[Item]) -> None:
        self.loads: dict[int, list[Item]] = defaultdict(list)
        self.too_large = 0
        self._bins = bins
        self._by_name = {each.node.name: each for each in bins}
        self._free = np.zeros((3, len(bins) + len(items)), np.int64)
        self._free[:, : len(bins)] = np.array([each.room for each in bins]).T
        # Bins only fill up, so a pod like an earlier one need not try those that were passed over then.
        self._resume_at: dict[object, int] = {}
        self._rules: dict[str | None, set[PodTerm]] = defaultdict(set)  # By the namespace that they cover.
        for rule in (rule for item in items for rule in item.anti_affinities):
            for namespace in rule.namespaces or (None,):
                self._rules[namespace].add(rule)
        self._matched: dict[tuple[str, int], frozenset[PodTerm]] = {}  # Siblings share their labels.
        self._with_holder: dict[PodTerm, set[str | int]] = defaultdict(set)
        self._with_match: dict[PodTerm, set[str | int]] = defaultdict(set)

    def place(self, item: Item) -> None:
        pod = item.pod
        if (matched := self._matched.get(alike := (pod.namespace, id(pod.labels)))) is None:
            rules = self._rules[pod.namespace] | self._rules[None]
            matched = frozenset(rule for rule in rules if rule.matches(pod.namespace, pod.labels))
            self._matched[alike] = matched
        kind = item.need, id(pod.spec), item.anti_affinities, matched
        candidates = self._with_room(item.need, self._resume_at.get(kind, 0))
        for index in candidates:
            if self._allows(index, item, matched):
                break
        else:
            index = self._add(self._by_name[pod.node_name])
            self.too_large += bool((self._free[:, index] < item.need).any())
        self._resume_at[kind] = index
        for axis, amount in enumerate(item.need):
            self._free[axis, index] -= amount
        self.loads[index].append(item)
        for own_rules, domains in ((item.anti_affinities, self._with_holder), (matched, self._with_match)):
            for rule in own_rules:
                if (domain := self._domain(index, rule)) is not None:
                    domains[rule].add(domain)

    def _with_room(self, need: Room, start: int) -> Iterator[int]:
        """One of the next few bins mostly has room, which saves a search of them all."""
        far = min(start + _NEXT_BINS, len(self._bins))
        free = self._free.item
        for index in range(start, far):
            if free(0, index) >= need[0] and free(1, index) >= need[1] and free(2, index) >= need[2]:
                yield index
        fits = (self._free[:, far : len(self._bins)] >= np.array(need)[:, None]).all(axis=0)
        yield from (far + int(offset) for offset in np.flatnonzero(fits))

    def _allows(self, index: int, item: Item, matched: frozenset[PodTerm]) -> bool:
        """Anti-affinity works both ways: this pod's rules, and those of the pods that are there."""
        node = self._bins[index].node
        return (
            (node.name == item.pod.node_name or node.admits(item.pod.spec))
            and not any(self._domain(index, rule) in self._with_match[rule] for rule in item.anti_affinities)
            and not any(self._domain(index, rule) in self._with_holder[rule] for rule in matched)
        )

    def _domain(self, index: int, rule: PodTerm) -> str | int | None:
        return index if rule.topology == HOSTNAME else self._bins[index].node.labels.get(rule.topology)

    def _add(self, like: Bin) -> int:
        self._free[:, len(self._bins)] = like.room
        self._bins.append(like)
        return len(self._bins) - 1
