"""The interface between a source of usage and the recommender."""

import math
from collections.abc import AsyncIterator
from typing import Protocol

from vpa_common.api.meta import Key
from vpa_common.api.quantity import CPU, MEMORY, Quantity

NO_SAMPLE = math.nan
# No machine is this large, so a greater value is a fault of the source.
_GREATEST = {CPU: 10_000 * 1000, MEMORY: 64 * 2**40}
_USUAL_SUFFIX = {CPU: "n", MEMORY: "Ki"}


# The pod, the time, and each container's name, millicores and bytes. A named tuple is slower to make.
PodUsage = tuple[Key, float, list[tuple[str, float, float]]]


class UsageSource(Protocol):
    def read(self) -> AsyncIterator[PodUsage]:
        """The latest usage. A row that can't be read is skipped; a failure of the whole raises ApiError."""
        ...


def usage_amount(resource: str, text: str | float | None) -> float:
    """Rounded up. NO_SAMPLE for a value that is missing, malformed, negative or absurd."""
    try:
        # Nearly every value comes in one of two forms, and the general parser is ten times slower.
        suffix = _USUAL_SUFFIX[resource]
        digits = text.removesuffix(suffix) if isinstance(text, str) else ""
        if digits != text and digits.isdecimal():
            amount = -(-int(digits) // 1_000_000) if resource == CPU else int(digits) * 1024
        else:
            amount = Quantity.parse(text).amount(resource)
    except ValueError:
        return NO_SAMPLE
    return amount if 0 <= amount <= _GREATEST[resource] else NO_SAMPLE
