"""Amounts and durations, rounded for people to read."""

from vpa_common.api.quantity import CPU, MEBIBYTE

_GIBIBYTE = 2**30
_DURATION_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


def short_amount(resource: str, amount: float) -> str:
    """`amount` is in millicores or bytes."""
    if not amount:
        return "0"
    if resource == CPU:
        return f"{amount:.0f}m" if abs(amount) < 10_000 else f"{amount / 1000:.1f}"
    if abs(amount) < 10 * _GIBIBYTE:
        return f"{amount / MEBIBYTE:.0f}Mi"
    return f"{amount / _GIBIBYTE:.1f}Gi"


def column_amount(resource: str, amount: float) -> str:
    """Always cores or Gi, for totals that are compared down a column."""
    return f"{amount / 1000:,.2f}" if resource == CPU else f"{amount / _GIBIBYTE:,.2f}Gi"


def short_range(resource: str, least: float, most: float) -> str:
    first, last = short_amount(resource, least), short_amount(resource, most)
    return first if first == last else f"{first}-{last}"


def short_duration(seconds: float) -> str:
    unit, size = next((each for each in _DURATION_UNITS if seconds >= 2 * each[1]), ("s", 1))
    return f"{seconds // size:.0f}{unit}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
