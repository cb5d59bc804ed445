"""How few of a pool's nodes its pods fit on: first fit, largest first. It does no I/O."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from vpa_cli.nodes.placement_rules import PodTerm
from vpa_common.api.node import Node
from vpa_common.api.pod import Pod
from vpa_common.api.vpa import HOSTNAME

Room = tuple[int, int, int]  # Millicores, bytes and pods.


_NEXT_BINS = 4


class Item(msgspec.Struct, frozen=True, gc=False):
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


@dataclass(slots=True)
class _Kind:
    """What is known of pods with one size and the same rules."""

    matched: frozenset[PodTerm]  # The anti-affinities that count them.
    admitted: dict[int, bool]  # By bin. Kinds with the same selectors and tolerations share this.
    # Bins only fill up, so a pod like an earlier one need not try those that were passed over then.
    resume_at: int = 0


class _Packer:
    def __init__(self, bins: list[Bin], items: Sequence[Item]) -> None:
        self.loads: dict[int, list[Item]] = defaultdict(list)
        self.too_large = 0
        self._bins = bins
        self._by_name = {each.node.name: each for each in bins}
        self._free = np.zeros((3, len(bins) + len(items)), np.int64)
        self._free[:, : len(bins)] = np.array([each.room for each in bins]).T
        # The same numbers, in a form that is quicker to use one at a time.
        self._cpu, self._memory, self._slots = (row.data for row in self._free)
        self._kinds: dict[Hashable, _Kind] = {}
        self._admitted: dict[Hashable, dict[int, bool]] = defaultdict(dict)
        self._rules: dict[str | None, set[PodTerm]] = defaultdict(set)  # By the namespace that they cover.
        for rule in (rule for item in items for rule in item.anti_affinities):
            for namespace in rule.namespaces or (None,):
                self._rules[namespace].add(rule)
        self._matched: dict[tuple[str, int], frozenset[PodTerm]] = {}  # Siblings share their labels.
        self._with_holder: dict[PodTerm, set[str | int]] = defaultdict(set)
        self._with_match: dict[PodTerm, set[str | int]] = defaultdict(set)

    def place(self, item: Item) -> None:
        kind = self._kind_of(item)
        for index in self._with_room(item.need, kind.resume_at):
            if self._allows(index, item, kind):
                break
        else:
            index = self._add(self._by_name[item.pod.node_name])
            self.too_large += bool((self._free[:, index] < item.need).any())
        kind.resume_at = index
        cpu, memory, slots = item.need
        self._cpu[index] -= cpu
        self._memory[index] -= memory
        self._slots[index] -= slots
        self.loads[index].append(item)
        for rule in item.anti_affinities:
            self._note(index, rule, self._with_holder)
        for rule in kind.matched:
            self._note(index, rule, self._with_match)

    def _kind_of(self, item: Item) -> _Kind:
        pod, spec = item.pod, item.pod.spec
        if (matched := self._matched.get(alike := (pod.namespace, id(pod.labels)))) is None:
            rules = self._rules[pod.namespace] | self._rules[None]
            matched = frozenset(rule for rule in rules if rule.matches(pod.namespace, pod.labels))
            self._matched[alike] = matched
        if (kind := self._kinds.get(key := (item.need, id(spec), item.anti_affinities, matched))) is None:
            admitted = self._admitted[tuple(spec.node_selector.items()), spec.node_affinity, spec.tolerations]
            kind = self._kinds[key] = _Kind(matched, admitted)
        return kind

    def _with_room(self, need: Room, start: int) -> Iterator[int]:
        """One of the next few bins mostly has room, which saves a search of them all."""
        far = min(start + _NEXT_BINS, len(self._bins))
        cpu, memory, slots = need
        for index in range(start, far):
            if self._cpu[index] >= cpu and self._memory[index] >= memory and self._slots[index] >= slots:
                yield index
        free = self._free[:, far : len(self._bins)]
        fits = (free[0] >= cpu) & (free[1] >= memory) & (free[2] >= slots)
        yield from (far + fits.nonzero()[0]).data

    def _allows(self, index: int, item: Item, kind: _Kind) -> bool:
        """Anti-affinity works both ways: this pod's rules, and those of the pods that are there."""
        if (is_admitted := kind.admitted.get(index)) is None:
            is_admitted = kind.admitted[index] = self._bins[index].node.admits(item.pod.spec)
        if not is_admitted and self._bins[index].node.name != item.pod.node_name:
            return False
        return not (item.anti_affinities or kind.matched) or not (
            any(self._domain(index, rule) in self._with_match[rule] for rule in item.anti_affinities)
            or any(self._domain(index, rule) in self._with_holder[rule] for rule in kind.matched)
        )

    def _note(self, index: int, rule: PodTerm, domains: dict[PodTerm, set[str | int]]) -> None:
        if (domain := self._domain(index, rule)) is not None:
            domains[rule].add(domain)

    def _domain(self, index: int, rule: PodTerm) -> str | int | None:
        return index if rule.topology == HOSTNAME else self._bins[index].node.labels.get(rule.topology)

    def _add(self, like: Bin) -> int:
        self._free[:, len(self._bins)] = like.room
        self._bins.append(like)
        return len(self._bins) - 1
