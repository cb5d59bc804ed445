"""A trial drain: it empties some nodes at once, and places their pods as kube-scheduler would.

The scheduler does not pack. It takes pods in the order in which they arrive and spreads each onto an empty
node, so small pods can use up the gaps that a large one needed. That a packing exists therefore proves
nothing. A trial applies the scheduler's filters and the main parts of its score, and different trials take
the pods in different orders. The first order is the worst one: the pods with the fewest options come last.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from vpa_cli.nodes.layout import UNPLACED, Batch, Ints, Layout, Mask
from vpa_cli.nodes.placement_rules import PodTerm, Spread
from vpa_cli.nodes.reasons import Obstacle
from vpa_common.api.pod import Pod
from vpa_common.api.quantity import SIZED_RESOURCES

_SCORED_NODES = 250  # In a large cluster the scheduler too scores only some of the nodes that fit.
_NODES_FOR_EACH_POD = 10  # With this many to choose from for each, alike pods are placed in one step.
# On a scale where an empty node scores 1 and a full one 0. The noise stands for the scores that we leave out.
_SIBLING_PENALTY = 0.5
_NOISE = 0.3


class Stuck(NamedTuple):
    """A pod that found no node."""

    batch: Batch
    pod: Pod
    obstacle: Obstacle
    detail: str
    kept: int  # The place of the node that stayed for its sake, or UNPLACED if none could help.


class _Limit:
    """A rule that lets a pod into a domain only while that has few enough of some other pods."""

    def __init__(self, obstacle: Obstacle, term: PodTerm, domains: Ints, counts: Ints, step: int) -> None:
        self.obstacle, self.term = obstacle, term
        self._domains, self._counts, self._step = domains, counts, step
        self._most = 0

    def mask(self) -> Mask:
        return (self._counts <= self._most).take(self._domains)

    def allows(self, place: int) -> bool:
        return self._counts.item(self._domains.item(place)) <= self._most

    def add(self, place: int) -> None:
        if domain := self._domains.item(place):
            self._counts[domain] += self._step


class _Skew(_Limit):
    """A drained node is a domain until it is deleted, so it can hold the minimum at zero."""

    def __init__(self, spread: Spread, domains: Ints, counts: Ints, step: int, present: Ints) -> None:
        super().__init__(Obstacle.TopologySpread, spread.term, domains, counts, step)
        self._spread, self._present = spread, present
        counts[0] = 2**60  # A node without the label takes no such pod.
        self._find_most()

    def add(self, place: int) -> None:
        super().add(place)
        if self._domains.item(place) == self._emptiest:  # No other domain can raise the minimum.
            self._find_most()

    def _find_most(self) -> None:
        self._emptiest = least = 0
        if len(self._present) >= self._spread.min_domains:
            self._emptiest = self._present.item(self._counts.take(self._present).argmin())
            least = self._counts.item(self._emptiest)
        self._most = least + self._spread.max_skew - self._step


class Drain:
    """One trial. A pod that is stuck keeps its node open, and the trial goes on to find any others."""

    def __init__(
        self, layout: Layout, batches: Sequence[Batch], closed: Mask, full: Mask, trial: int
    ) -> None:
        """`full` nodes stay, but take no more pods."""
        self.steps = 0  # A measure of the work done.
        self.placed: dict[Batch, list[int]] = defaultdict(list)  # The new place of each pod that has moved.
        self._layout, self._batches, self._trial = layout, batches, trial
        self._open, self._has_space = ~closed, ~full
        # Whether a pod in each place must move. UNPLACED indexes the extra item.
        self._leaves = [*closed.tolist(), True]
        self._free = {name: room.copy() for name, room in layout.free.items()}
        self._random = Random(trial)
        self._noise = np.random.default_rng(trial).random(len(closed) + _SCORED_NODES) * _NOISE
        self._matched: dict[PodTerm, list[int]] = defaultdict(list)
        self._repelling: dict[PodTerm, list[int]] = defaultdict(list)

    def run(self) -> Iterator[Stuck]:
        leaves = self._leaves
        moving = [
            (batch, pods)
            for batch in self._batches
            if (pods := [index for index, place in enumerate(batch.places) if leaves[place]])
        ]
        if self._trial == 0:
            moving.sort(key=lambda each: each[0].difficulty)
        else:
            if len(self._open) < _SCORED_NODES:
                moving = [(batch, [index]) for batch, pods in moving for index in pods]
            self._random.shuffle(moving)
        for batch, pods in moving:
            while pods := [index for index in pods if leaves[batch.places[index]]]:
                if count := self._place(batch, len(pods)):
                    del pods[:count]
                    continue
                yield (stuck := self._stuck(batch, pods.pop()))
                if stuck.kept == UNPLACED:
                    break

    def _place(self, batch: Batch, count: int) -> int:
        """Places up to `count` pods, each on another node, and returns how many."""
        limits = list(self._limits(batch))
        self.steps += 1 + len(limits)
        fits = self._open & self._has_space
        for _, _, mask in self._filters(batch, limits):
            fits &= mask
        places = fits.nonzero()[0]
        if len(places) > _SCORED_NODES:
            start = self._random.randrange(len(places) - _SCORED_NODES)
            places = places[start : start + _SCORED_NODES]
        count = min(count, len(places) // _NODES_FOR_EACH_POD or 1)
        best_first = places[(-self._scores(batch, places)).argsort()]
        chosen = _admitted(best_first, limits, count) if limits else best_first[:count]
        for name, amount in batch.needs.items():
            self._free[name][chosen] -= amount
        taken = chosen.tolist()
        self.placed[batch] += taken
        for term in batch.matches:
            self._matched[term] += taken
        for term in batch.rules.anti_affinities:
            self._repelling[term] += taken
        return len(taken)

    def _scores(self, batch: Batch, places: Ints) -> np.ndarray:
        start = self._random.randrange(len(self._open))
        scores = self._noise[start : start + len(places)].copy()
        for name in SIZED_RESOURCES:
            left = self._free[name][places] - batch.needs.get(name, 0)
            scores += left * self._layout.half_share[name][places]
        if len(self._open) < _SCORED_NODES:  # In a larger cluster few nodes have a sibling.
            siblings = [place for place in batch.places if place != UNPLACED] + self.placed[batch]
            scores -= (
                _SIBLING_PENALTY * np.bincount(np.array(siblings, int), minlength=len(self._open))[places]
            )
        return scores

    def _filters(self, batch: Batch, limits: Sequence[_Limit]) -> Iterator[tuple[Obstacle, str, Mask]]:
        yield Obstacle.NoMatchingNode, "", batch.allowed
        for term in batch.rules.affinities:
            yield Obstacle.PodAffinity, term.topology, self._beside(batch, term)
        for limit in limits:
            yield limit.obstacle, limit.term.topology, limit.mask()
        for name, amount in batch.needs.items():
            yield Obstacle.NoRoom, name, self._free[name] >= amount

    def _beside(self, batch: Batch, term: PodTerm) -> Mask:
        """Only a pod that stays can be counted on. One that moves may go where this one has no room."""
        domains = self._layout.topology.domains(term.topology)
        places = self._layout.companions(batch)
        if places is None:
            return domains > 0
        return np.isin(domains, domains[places[self._open[places]]]) & (domains > 0)

    def _limits(self, batch: Batch) -> Iterator[_Limit]:
        """Anti-affinity works both ways: this pod's terms, and those of the pods that are there."""
        layout, rules = self._layout, batch.rules
        for term in rules.anti_affinities:
            domains, counts = self._count(term, layout.matched_on, self._matched, self._open)
            yield _Limit(Obstacle.PodAntiAffinity, term, domains, counts, term in batch.matches)
        for term in batch.matches:
            if term in layout.repelled_on:
                domains, counts = self._count(term, layout.repelled_on, self._repelling, self._open)
                yield _Limit(Obstacle.PodAntiAffinity, term, domains, counts, 0)
        for spread in rules.spreads:
            counted, present = layout.topology.counted_by(spread, batch)
            domains, counts = self._count(spread.term, layout.matched_on, self._matched, self._open & counted)
            yield _Skew(spread, domains, counts, spread.term in batch.matches, present)

    def _count(
        self, term: PodTerm, before: Mapping[PodTerm, list[int]], since: Mapping[PodTerm, list[int]], on: Mask
    ) -> tuple[Ints, Ints]:
        domains = self._layout.topology.domains(term.topology)
        places = np.array(before.get(term, []) + since.get(term, []), np.int64)
        counts = np.bincount(domains[places[on[places]]], minlength=len(domains) + 1)
        counts[0] = 0
        return domains, counts

    def _stuck(self, batch: Batch, index: int) -> Stuck:
        source = batch.places[index]
        fits = self._open & self._has_space
        for obstacle, detail, mask in self._filters(batch, list(self._limits(batch))):  # noqa: B007
            if not (fits := fits & mask).any():
                break
        if source == UNPLACED:  # Any node that could take it will do.
            useful = ~self._open & batch.allowed
            for name, amount in batch.needs.items():
                useful &= self._free[name] >= amount
            source = int(useful.argmax()) if useful.any() else UNPLACED
        if source != UNPLACED:
            self._open[source], self._leaves[source] = True, False
        return Stuck(batch, batch.pods[index], obstacle, detail, source)


def _admitted(places: Ints, limits: Sequence[_Limit], most: int) -> Ints:
    """The first places that the limits allow. Each is counted in the limits as it is taken."""
    found = []
    for place in places.data:
        for limit in limits:
            if not limit.allows(place):
                break
        else:
            for limit in limits:
                limit.add(place)
            found.append(place)
            if len(found) == most:
                break
    return np.array(found, np.int64)
