"""Finds a large set of nodes that can all be drained together. It does no I/O.

A set is accepted only when every trial drain of it places every pod. The search adds one node at a time, the
cheapest to lose first. In a large cluster that would take too long, so it adds as many as the totals allow,
and then gives back those whose pods got stuck. Its work is counted and bounded, so one cluster always gets
one answer.
"""

from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np

from vpa_cli.nodes.drain import Drain, Stuck
from vpa_cli.nodes.layout import UNPLACED, Batch, Layout
from vpa_cli.nodes.reasons import Obstacle
from vpa_cli.report.model import Blocker
from vpa_common.api.pod import Pod
from vpa_common.api.quantity import SIZED_RESOURCES

_MOST_STEPS = 60_000  # A step takes about 40 microseconds.
_MOST_TRIALS = 12
_STEPS_IN_ALL_TRIALS = 2400
_FIRST_MARGIN = 0.01  # The share of a failed set that is given back beyond its stuck nodes. It triples.
_GIVEN_BACK_AT_LEAST = 0.8  # Nodes for each stuck one, once the steps are spent.


class Removal:
    """`removable` and `blockers` know nodes by their place in the layout."""

    def __init__(self, layout: Layout, blocked: Sequence[int], pools: Sequence[str]) -> None:
        """`blocked` nodes stay whatever happens. `pools` has each node's."""
        self.removable: list[int] = []
        self.blockers: dict[int, Blocker] = {}
        self._layout, self._pools = layout, pools
        self._batches = layout.batches
        self._full = np.zeros(len(pools), bool)
        self._steps = 0
        self._pods = sum(len(batch.pods) for batch in layout.batches)
        self._trials = min(max(_STEPS_IN_ALL_TRIALS // (self._pods or 1), 1), _MOST_TRIALS)
        self._load = {name: np.zeros(len(pools)) for name in layout.allocatable}
        self._largest: dict[int, tuple[Batch, Pod]] = {}
        self._weigh_pods()
        self._set_aside_overflow()
        staying = {*blocked, *self.blockers}
        self._search([place for place in self._cheapest_first() if place not in staying])

    def _weigh_pods(self) -> None:
        for batch in self._batches:
            places = np.array([place for place in batch.places if place != UNPLACED], np.int64)
            for name, load in self._load.items():
                np.add.at(load, places, batch.needs.get(name, 0))
            for place, pod in zip(batch.places, batch.pods, strict=True):
                if place not in self._largest or batch.size > self._largest[place][0].size:
                    self._largest[place] = batch, pod

    def _cheapest_first(self) -> list[int]:
        """The smallest nodes, and of those the emptiest."""
        means = self._layout.mean_allocatable
        size = sum(self._layout.allocatable[name] / means[name] for name in SIZED_RESOURCES)
        load = sum(self._load[name] / means[name] for name in SIZED_RESOURCES)
        return [int(place) for place in np.lexsort(np.array([load, np.round(size, 1)]))]

    def _set_aside_overflow(self) -> None:
        """Pods to come that don't fit even with every node will fill all the nodes that they may use."""
        while overflowing := {each.batch: each for each in self._stuck([])}:
            self._batches = [batch for batch in self._batches if batch not in overflowing]
            for batch, stuck in overflowing.items():
                self._full |= batch.allowed
                self.blockers = (
                    dict.fromkeys(np.flatnonzero(batch.allowed).tolist(), _blocker(stuck)) | self.blockers
                )

    def _search(self, candidates: list[int]) -> None:
        share = 1.0
        while candidates and self._steps < _MOST_STEPS:
            cost_of_all = len(candidates) * self._trials * self._pods / 4
            if cost_of_all < _MOST_STEPS - self._steps or not (
                many := self._within_totals(candidates, share)
            ):
                self._add_one(candidates.pop(0))
                continue
            self._add_many(many)
            gone = set(self.removable)
            candidates = sorted(
                (each for each in candidates if each not in gone), key=self.blockers.__contains__
            )
            share /= 2

    def blocker_of(self, place: int) -> Blocker | None:
        """For a node that is not removable. One that was never tried stays because the others are full."""
        if place in self.blockers:
            return self.blockers[place]
        if found := self._largest.get(place) or self._largest.get(UNPLACED):
            return _blocker(Stuck(*found, Obstacle.NoRoom, "cpu or memory", place))
        return None

    def _add_one(self, place: int) -> None:
        if stuck := self._stuck([*self.removable, place], is_one_enough=True):
            self.blockers[place] = _blocker(stuck[0])
        else:
            self.removable.append(place)

    def _add_many(self, places: list[int]) -> None:
        margin = 0.0
        while places and (stuck := self._stuck([*self.removable, *places])):
            kept: Mapping[int, Stuck] = {each.kept: each for each in stuck}
            self.blockers |= {place: _blocker(kept[place]) for place in places if place in kept}
            others = [place for place in places if place not in kept]
            count = int(len(others) * (1 - margin))
            if self._steps >= _MOST_STEPS:
                # Most stuck nodes may be among those accepted before, and the margin alone is slow.
                count = min(count, max(len(places) - round(len(kept) * _GIVEN_BACK_AT_LEAST), 0))
            places = others[:count]
            margin = min(margin * 3 or _FIRST_MARGIN, 1)
        self.removable += places

    def _within_totals(self, candidates: Sequence[int], share: float) -> list[int]:
        """The first candidates of each pool, for as long as they take only this share of its free room."""
        free = np.array([self._layout.free[name].clip(min=0) for name in self._load], float).T
        cost = free + np.array(list(self._load.values())).T
        left: dict[str, np.ndarray] = {}
        for pool, room in zip(self._pools, free, strict=True):
            left[pool] = left.get(pool, 0) + room
        for place in self.removable:
            left[self._pools[place]] -= cost[place]
        left = {pool: room * share for pool, room in left.items()}
        found = []
        for place in candidates:
            if (left[self._pools[place]] >= cost[place]).all():
                left[self._pools[place]] -= cost[place]
                found.append(place)
        return found

    def _stuck(self, places: Sequence[int], *, is_one_enough: bool = False) -> list[Stuck]:
        """The pods that got stuck in the first trial that failed."""
        closed = np.zeros(len(self._pools), bool)
        closed[list(places)] = True
        for trial in range(self._trials):
            drain = Drain(self._layout, self._batches, closed, self._full, trial)
            stuck = list(islice(drain.run(), 1 if is_one_enough else None))
            self._steps += drain.steps + 1 + self._pods // 50
            if stuck:
                return stuck
        return []


def _blocker(stuck: Stuck) -> Blocker:
    if hpa := stuck.batch.added_by:
        return Obstacle.HpaPeak.of(stuck.pod, hpa)
    return stuck.obstacle.of(stuck.pod, stuck.detail)
