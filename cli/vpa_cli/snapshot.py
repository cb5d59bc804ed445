"""Connecting to a cluster, and filling the services' caches once, with no watch."""

import asyncio
import gc
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from msgspec import Raw

from vpa_cli.errors import CliError
from vpa_cli.kubeconfig import sign_in
from vpa_cli.options import Where
from vpa_cli.output import progress, warn
from vpa_common.api.meta import Key
from vpa_common.kube.cache import Cache
from vpa_common.kube.client import ApiError, Client

T = TypeVar("T")


@asynccontextmanager
async def connect(where: Where) -> AsyncIterator[tuple[Client, str]]:
    """Gives a client and the namespace to look in, which is empty for all of them."""
    # As in the services: the caches are large and hold no cycles, so full collections would be all cost.
    gc.set_threshold(50_000, 20, 100)
    credentials = await sign_in(where.kubeconfig, where.context)
    async with Client(credentials, "vpa") as client:
        try:
            yield client, where.namespace_or(credentials.namespace)
        except ApiError as error:
            raise CliError(str(error)) from None


async def read_once(caches: Iterable[Cache[Any]], required: Collection[Cache[Any]] = ()) -> None:
    """List each cache. One that is forbidden or not installed stays empty, unless it is required.

    Such a cache has `is_available` off and the cause in `problem`. Any other failure is a CliError.
    """
    with progress("Reading the cluster"):
        failures = await asyncio.gather(*(_read(cache, cache in required) for cache in caches))
    if failure := next(filter(None, failures), None):
        raise CliError(failure)


def also_decode(cache: Cache[Any], decode: Callable[[Raw], T]) -> dict[Key, T]:
    """Another reading of the cache's objects, without a second list. It fills when the cache is listed."""
    found: dict[Key, T] = {}

    def read(key: Key, data: Raw) -> None:
        try:
            if key in cache.objects:
                found[key] = decode(data)
        except (ValueError, RecursionError) as error:
            warn(f"part of {cache.resource.kind} {'/'.join(filter(None, key))} can't be read: {error}")

    cache.on_listed.append(read)
    return found


async def _read(cache: Cache[Any], is_required: bool) -> str | None:
    try:
        await cache.list()
    except ApiError as error:
        if error.status == 0:
            return str(error)
        cause = "its CRD is not installed" if error.status == 404 else error
        cache.is_available = False
        cache.problem = f"cannot read {cache.resource.plural}: {cause}"
        if is_required or not error.is_denied_or_missing:
            return cache.problem
    except ValueError:
        return f"cannot read {cache.resource.plural}: the answer is not from a Kubernetes API server"
    return None
