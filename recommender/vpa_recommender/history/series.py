"""Time series as compact arrays, and the little arithmetic that the reader does on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vpa_recommender.history.model import Floats

Labels = dict[str, str]

_ABSURD = 1e15  # A cgroup counter that underflows reads as about 2**64.


@dataclass(frozen=True, slots=True, eq=False)
class Series:
    """Never empty, and in time order."""

    labels: Labels
    times: Floats
    values: Floats

    @property
    def identity(self) -> frozenset[tuple[str, str]]:
        return frozenset(self.labels.items())


def parse_result(result: Any) -> list[Series]:
    """Decode a vector or a matrix, leaving out malformed series and values that can't be usage."""
    if not isinstance(result, list):
        raise TypeError("the result is not a list")
    parsed = []
    for entry in result:
        try:
            labels = {name: value for name, value in entry["metric"].items() if isinstance(value, str)}
            times, values = np.array(entry.get("values") or [entry["value"]], dtype=np.float64).T
        except (AttributeError, KeyError, TypeError, ValueError):
            continue
        usable = np.isfinite(times) & (values >= 0) & (values < _ABSURD)
        if usable.any():
            parsed.append(Series(labels, times[usable], values[usable]))
    return parsed


def highest(overlapping: Sequence[Series]) -> tuple[Floats, Floats]:
    """Every time that any of the series has, in order, with the greatest value at that time."""
    if not overlapping:
        return np.empty(0), np.empty(0)
    times, slots = np.unique(np.concatenate([each.times for each in overlapping]), return_inverse=True)
    values = np.zeros(len(times))
    np.maximum.at(values, slots, np.concatenate([each.values for each in overlapping]))
    return times, values


def join(pieces: Iterable[Series]) -> list[Series]:
    """One series for each label set."""
    by_identity: dict[frozenset[tuple[str, str]], list[Series]] = {}
    for piece in pieces:
        by_identity.setdefault(piece.identity, []).append(piece)
    return [
        same[0] if len(same) == 1 else Series(same[0].labels, *highest(same)) for same in by_identity.values()
    ]
