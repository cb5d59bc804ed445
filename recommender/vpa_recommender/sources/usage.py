"""The interface between a source of usage and the recommender."""

import math
from collections.abc import AsyncIterator, Iterable
from typing import Protocol

from vpa_common.api.meta import Key
from vpa_common.api.quantity import CPU, MEMORY, Quantity

NO_SAMPLE = math.nan
# No machine is this large, so a greater value is a fault of the source.
_GREATEST = {CPU: 10_000 * 1000, MEMORY: 64 * 2**40}


# The pod, the time, and each container's name, millicores and bytes. A named tuple is slower to make.
PodUsage = tuple[Key, float, list[tuple[str, float, float]]]


class UsageSource(Protocol):
    def read(self) -> AsyncIterator[Iterable[PodUsage]]:
        """The latest usage, some pods at a time. An unreadable row is skipped; a failure raises ApiError."""
        ...


def usage_amount(resource: str, text: str | float | None) -> float:
    """Rounded up. NO_SAMPLE for a value that is missing, malformed, negative or absurd."""
    try:
        amount = Quantity.parse(text).amount(resource)
    except ValueError:
        return NO_SAMPLE
    return amount if 0 <= amount <= _GREATEST[resource] else NO_SAMPLE


# Nearly every value comes in one of these two forms, and the general parser is ten times slower.
# Their lengths keep them below the greatest amounts.


def cpu_usage(text: str | float | None) -> float:
    if isinstance(text, str) and len(text) < 14 and text[-1:] == "n" and (digits := text[:-1]).isdecimal():
        return -(-int(digits) // 1_000_000)
    return usage_amount(CPU, text)


def memory_usage(text: str | float | None) -> float:
    if isinstance(text, str) and len(text) < 13 and text[-2:] == "Ki" and (digits := text[:-2]).isdecimal():
        return int(digits) * 1024
    return usage_amount(MEMORY, text)
