"""Pacing: a token bucket, and a backoff for retries."""

import asyncio
import random
import time


class TokenBucket:
    """A rate of zero or less is unlimited."""

    def __init__(self, per_second: float, burst: float) -> None:
        self._rate, self._burst = per_second, max(burst, 1)
        self._tokens, self._counted_at = self._burst, time.monotonic()

    async def take(self, deadline: float = float("inf")) -> bool:
        """Wait for a token. False, at once, if that would pass the deadline on the monotonic clock."""
        if self._rate <= 0:
            return True
        now = time.monotonic()
        self._tokens = min(self._burst, self._tokens + (now - self._counted_at) * self._rate)
        self._counted_at = now
        wait = (1 - self._tokens) / self._rate
        if wait > 0 and now + wait > deadline:
            return False
        self._tokens -= 1
        if wait > 0:
            await asyncio.sleep(wait)
        return True


class Backoff:
    def __init__(self, first: float, longest: float) -> None:
        self._first, self._longest, self._next = first, longest, first

    async def wait(self) -> None:
        await asyncio.sleep(self._next * random.uniform(0.7, 1))
        self._next = min(self._next * 2, self._longest)

    def reset(self) -> None:
        self._next = self._first
