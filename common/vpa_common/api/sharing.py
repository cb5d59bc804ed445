"""Ways to decode equal JSON into one object, which saves both time and memory."""

from collections.abc import Callable
from functools import lru_cache
from hashlib import blake2b
from typing import ParamSpec, TypeVar, cast
from weakref import WeakValueDictionary

T = TypeVar("T")
P = ParamSpec("P")

_LARGEST_SHARED_BYTES = 16 * 2**10


def shared(most: int, size_of: Callable[..., int] = len) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Like `lru_cache`, but it keeps nothing large, so that its memory is bounded too."""

    def decorate(read: Callable[P, T]) -> Callable[P, T]:
        remembered = cast(Callable[P, T], lru_cache(maxsize=most)(read))

        def choose(*args: P.args, **kwargs: P.kwargs) -> T:
            return (read if size_of(*args) > _LARGEST_SHARED_BYTES else remembered)(*args, **kwargs)

        return choose

    return decorate


def interned(read: Callable[[bytes], T]) -> Callable[[bytes], T]:
    """Gives the same result for as long as anything else holds it, however many others are read meanwhile."""
    in_use: WeakValueDictionary[bytes, T] = WeakValueDictionary()

    def find(data: bytes) -> T:
        digest = blake2b(data, digest_size=16).digest()
        if (found := in_use.get(digest)) is None:
            found = in_use[digest] = read(data)
        return found

    return find
