"""Kubernetes quantities: exact, and printed as the API server prints them."""

import re
from collections.abc import Mapping
from enum import Enum
from functools import lru_cache

CPU = "cpu"
MEMORY = "memory"
SIZED_RESOURCES = (CPU, MEMORY)
MEBIBYTE = 2**20

# Resource name to amount. An amount is a whole number: millicores for CPU, units (bytes) for the rest.
Amounts = Mapping[str, int]

_NANO = 10**9
_LARGEST_BINARY = (2**63 - 1) * _NANO
_LONGEST_TEXT = 64
_LARGEST_EXPONENT = 100
_BINARY_SUFFIXES = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_DECIMAL_SUFFIXES = dict(
    zip(range(-9, 19, 3), ("n", "u", "m", "", "k", "M", "G", "T", "P", "E"), strict=True)
)
_DECIMAL_EXPONENTS = {suffix: exponent for exponent, suffix in _DECIMAL_SUFFIXES.items()}
_SYNTAX = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?([KMGTPE]i|[eE][+-]?[0-9]+|[numkMGTPE]?)")


class Notation(Enum):
    BINARY = "binary"
    DECIMAL = "decimal"
    EXPONENT = "exponent"


class Quantity:
    """Immutable. Two quantities are equal when their values are, however they are written."""

    __slots__ = ("_text", "milli", "nano", "notation", "value")

    def __init__(self, nano: int, notation: Notation = Notation.DECIMAL) -> None:
        self._text = ""
        self.nano = nano
        self.notation = notation
        self.milli = _divide_away_from_zero(nano, 10**6)
        self.value = _divide_away_from_zero(nano, _NANO)

    @staticmethod
    def parse(text: object) -> "Quantity":
        """Read a string or a JSON number. Raises ValueError."""
        if isinstance(text, str):
            return _parse(text)
        if isinstance(text, bool) or not isinstance(text, int | float):
            raise ValueError(f"{text!r:.40} is not a quantity")
        return _parse(str(text))

    @staticmethod
    def of(resource: str, amount: int) -> "Quantity":
        return _of(resource == CPU, amount)

    def amount(self, resource: str) -> int:
        return self.milli if resource == CPU else self.value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quantity) and self.nano == other.nano

    def __hash__(self) -> int:
        return hash(self.nano)

    def __repr__(self) -> str:
        return f"Quantity({str(self)!r})"

    def __str__(self) -> str:
        self._text = self._text or self._canonical_text()
        return self._text

    def _canonical_text(self) -> str:
        if self.nano == 0:
            return "0"
        if self.notation is Notation.BINARY and self.nano % _NANO == 0 and abs(self.value) >= 1024:
            number, power = self.value, 0
            while number % 1024 == 0 and power < len(_BINARY_SUFFIXES) - 1:
                number, power = number // 1024, power + 1
            return f"{number}{_BINARY_SUFFIXES[power]}"
        as_exponent = self.notation is Notation.EXPONENT
        number, exponent = self.nano, -9
        while number % 1000 == 0 and (as_exponent or exponent + 3 in _DECIMAL_SUFFIXES):
            number, exponent = number // 1000, exponent + 3
        if as_exponent:
            return f"{number}e{exponent}" if exponent else str(number)
        return f"{number}{_DECIMAL_SUFFIXES[exponent]}"


def to_amounts(quantities: Mapping[str, Quantity]) -> dict[str, int]:
    return {resource: quantity.amount(resource) for resource, quantity in quantities.items()}


@lru_cache(maxsize=4096)
def format_amount(resource: str, amount: int) -> str:
    """Text for a pod or a message. Memory that was given in decimal units, such as 3G, stays in them."""
    if resource != CPU and amount % MEBIBYTE and amount % 10**6 == 0:
        return str(Quantity(amount * _NANO))
    return str(Quantity.of(resource, amount))


def format_amounts(amounts: Amounts) -> dict[str, str]:
    return {resource: format_amount(resource, amount) for resource, amount in amounts.items()}


def rounded_up(amount: float, unit: int) -> int:
    return int(-(-amount // unit)) * unit


def _divide_away_from_zero(number: int, divisor: int) -> int:
    return -(-number // divisor) if number > 0 else number // divisor


@lru_cache(maxsize=8192)
def _of(is_cpu: bool, amount: int) -> Quantity:
    return Quantity(amount * 10**6) if is_cpu else Quantity(amount * _NANO, Notation.BINARY)


@lru_cache(maxsize=8192)
def _parse(text: str) -> Quantity:
    found = _SYNTAX.fullmatch(text) if len(text) <= _LONGEST_TEXT else None
    if not found or not (found[2] or found[3]):
        raise ValueError(f"{text!r:.70} is not a quantity: write it as in 250m, 2, 512Mi or 1G")
    sign, whole, fraction, suffix = found.groups("")
    number, exponent, notation = int(whole + fraction), 9 - len(fraction), Notation.DECIMAL
    if suffix in _DECIMAL_EXPONENTS:
        exponent += _DECIMAL_EXPONENTS[suffix]
    elif suffix in _BINARY_SUFFIXES:
        number, notation = number * 1024 ** _BINARY_SUFFIXES.index(suffix), Notation.BINARY
    elif abs(int(suffix[1:])) <= _LARGEST_EXPONENT:
        exponent, notation = exponent + int(suffix[1:]), Notation.EXPONENT
    else:
        raise ValueError(f"{text!r} has an exponent beyond {_LARGEST_EXPONENT}")
    nano = number * 10**exponent if exponent >= 0 else _divide_away_from_zero(number, 10**-exponent)
    if notation is Notation.BINARY:
        nano = min(nano, _LARGEST_BINARY)
    return Quantity(-nano if sign == "-" else nano, notation)
