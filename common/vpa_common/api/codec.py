"""JSON in and out for the typed objects, and the API's time format."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from vpa_common.api.quantity import Quantity

T = TypeVar("T")


class Wire(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """A part of an API object. It names only the fields that we use; the rest are skipped."""


class FrozenWire(msgspec.Struct, rename="camel", omit_defaults=True, gc=False, frozen=True):
    """The same, but hashable."""


def _decode_custom(kind: type, value: Any) -> Any:
    if kind is Quantity:
        return Quantity.parse(value)
    raise NotImplementedError(kind)


def _encode_custom(value: Any) -> Any:
    if isinstance(value, Quantity):
        return str(value)
    raise NotImplementedError(type(value))


def decoder(kind: type[T]) -> Callable[[bytes | msgspec.Raw], T]:
    """A function that reads JSON as `kind`. It raises ValueError, naming the field."""
    return msgspec.json.Decoder(kind, dec_hook=_decode_custom).decode


def convert(value: Any, kind: type[T]) -> T:
    """Read plain dicts and lists as `kind`. Raises ValueError, naming the field."""
    return msgspec.convert(value, kind, dec_hook=_decode_custom)


def to_plain(value: Any) -> Any:
    return msgspec.to_builtins(value, enc_hook=_encode_custom)


encode: Callable[[Any], bytes] = msgspec.json.Encoder(enc_hook=_encode_custom).encode


@lru_cache(maxsize=4096)
def parse_time(text: str | None) -> float:
    """Unix seconds, or 0 when unset. Raises ValueError."""
    if not text:
        return 0.0
    moment = datetime.fromisoformat(text)
    return max(0.0, (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())


def format_time(seconds: float, *, micro: bool = False) -> str:
    if micro:
        return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return _format_whole_seconds(int(seconds))


@lru_cache(maxsize=256)
def _format_whole_seconds(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
