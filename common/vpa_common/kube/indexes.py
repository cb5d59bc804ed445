"""Groupings of a cache that are kept up to date change by change."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from vpa_common.kube.cache import Cache, T

K = TypeVar("K", bound=Hashable)


def index_by(cache: Cache[T], group_of: Callable[[T], K | None]) -> dict[K, dict[str, T]]:
    """Group to name to object. Objects whose group is None are left out, and so are empty groups."""
    index: dict[K, dict[str, T]] = {}

    def follow(old: T | None, new: T | None) -> None:
        if old and (group := group_of(old)) is not None:
            del index[group][old.key[1]]
            if not index[group]:
                del index[group]
        if new and new.key in cache.objects and (group := group_of(new)) is not None:
            index.setdefault(group, {})[new.key[1]] = new

    cache.listeners.append(follow)
    return index
