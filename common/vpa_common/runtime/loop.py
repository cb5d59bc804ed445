"""The periodic loop, and a way for long work inside it to let other tasks run."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import TypeVar

from vpa_common.runtime.health import Health

log = logging.getLogger(__name__)

T = TypeVar("T")

_MISSED_PASSES = 5
_LEAST_PATIENCE_SECONDS = 90
# Ten writers may each take a turn before a probe or a lease gets its next step.
_LONGEST_TURN_SECONDS = 0.01


async def run_periodically(
    interval: float, one_pass: Callable[[], Awaitable[None]], health: Health | None = None
) -> None:
    """The first pass starts at once. A pass that fails is logged, and does not count as a sign of life."""
    patience = max(_MISSED_PASSES * interval, _LEAST_PATIENCE_SECONDS)
    health = health or Health()
    health.alive_until = time.monotonic() + patience
    while True:
        began = time.monotonic()
        try:
            await one_pass()
            health.alive_until = time.monotonic() + patience
        except Exception:
            log.exception("A pass failed")
        await asyncio.sleep(max(began + interval - time.monotonic(), 0.01))


async def in_turns(items: Iterable[T]) -> AsyncIterator[T]:
    """Lets leases and probes be served now and then. Pass a copy of what may change meanwhile."""
    turn_ends = time.monotonic() + _LONGEST_TURN_SECONDS
    for item in items:
        yield item
        if time.monotonic() > turn_ends:
            await asyncio.sleep(0)
            turn_ends = time.monotonic() + _LONGEST_TURN_SECONDS
