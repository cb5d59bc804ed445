"""Runs a query over the whole history, in pieces that both the server and our memory can bear."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from vpa_recommender.history.client import PrometheusClient, QueryTooLargeError
from vpa_recommender.history.series import Series, join

# Builds the expression that sums up the given number of seconds before the time at which it is evaluated.
Expression = Callable[[int], str]

_FIRST_PIECE_STEPS = 48
_MOST_STEPS = 10_000  # Prometheus refuses more than 11,000.
_POINTS_PER_REPLY = 250_000  # Decoded JSON takes ten times the room of the arrays that we keep.
_COARSE_STEPS = 192


@dataclass(frozen=True)
class Window:
    client: PrometheusClient
    end: int
    length: float
    step: int

    def coarse(self) -> "Window":
        """The same time in fewer steps, for facts that seldom change."""
        return Window(self.client, self.end, self.length, max(self.step, int(self.length / _COARSE_STEPS)))

    def sweep(self, expression: Expression) -> list[Series]:
        # Thanos and Mimir move a range onto multiples of its step, which would lose the newest usage. So ask
        # for such a range to begin with, and for what is left over separately.
        last = self.end // self.step * self.step
        first = max(0, math.floor((self.end - self.length) / self.step) + 1) * self.step
        pieces = self._whole_steps(expression(self.step), first, last)
        if self.end > last:
            pieces += self.client.query(expression(self.end - last), self.end)
        return join(pieces)

    def _whole_steps(self, expression: str, first: int, last: int) -> list[Series]:
        pieces: list[Series] = []
        steps, most_steps = _FIRST_PIECE_STEPS, _MOST_STEPS
        while last >= first:
            steps = min(steps, most_steps, (last - first) // self.step + 1)
            start = last - (steps - 1) * self.step
            try:
                reply = self.client.query_range(expression, start, last, self.step)
            except QueryTooLargeError:
                if steps == 1:
                    raise
                most_steps = steps // 2
                continue
            pieces += reply
            last = start - self.step
            points = sum(len(series.times) for series in reply)
            steps = max(1, min(steps * 16, steps * _POINTS_PER_REPLY // max(1, points)))
        return pieces
