"""The interface between a source of usage and the recommender."""

import math
from collections.abc import AsyncIterator
from typing import NamedTuple, Protocol

from vpa_common.api.meta import Key
from vpa_common.api.quantity import CPU, MEMORY, Quantity

NO_SAMPLE = math.nan
# No machine is this large, so a greater value is a fault of the source.
_GREATEST = {CPU: 10_000 * 1000, MEMORY: 64 * 2**40}


class PodUsage(NamedTuple):
    pod: Key
    time: float
    containers: list[tuple[str, float, float]]  # Name, millicores and bytes.


class UsageSource(Protocol):
    def read(self) -> AsyncIterator[PodUsage]:
        """The latest usage. A row that can't be read is skipped; a failure of the whole raises ApiError."""
        ...


def usage_amount(resource: str, text: str | float | None) -> float:
    """Rounded up. NO_SAMPLE for a value that is missing, malformed, negative or absurd."""
    try:
        # Nearly every value comes in one of two forms, and the general parser is ten times slower.
        if isinstance(text, str) and resource == CPU and text.endswith("n") and text[:-1].isdecimal():
            amount = -(-int(text[:-1]) // 1_000_000)
        elif isinstance(text, str) and resource == MEMORY and text.endswith("Ki") and text[:-2].isdecimal():
            amount = int(text[:-2]) * 1024
        else:
            amount = Quantity.parse(text).amount(resource)
    except ValueError:
        return NO_SAMPLE
    return amount if 0 <= amount <= _GREATEST[resource] else NO_SAMPLE
