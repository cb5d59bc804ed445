"""A local copy of one resource, kept by a paged list and then a watch."""

import asyncio
import logging
import random
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Generic, Protocol, TypeVar, cast

from msgspec import Raw

from vpa_common.api.codec import Wire, decoder
from vpa_common.api.meta import Key
from vpa_common.kube.client import ApiError, Client, error_from_status
from vpa_common.kube.lists import decode_page
from vpa_common.kube.rate import Backoff
from vpa_common.kube.resources import Resource

log = logging.getLogger(__name__)

_PAGE_SIZE = 250
# A watch that outlives its requested length has gone silent, so short watches bound how stale we can be.
_WATCH_SECONDS = (35, 50)
_CATCH_UP_SECONDS = 1
_WATCH_GRACE_SECONDS = 8


class Keyed(Protocol):
    @property
    def key(self) -> Key: ...


T = TypeVar("T", bound=Keyed)


class _Change(Wire):
    type: str
    object: Raw


_decode_change = decoder(_Change)


class Cache(Generic[T]):
    """Listeners get the old and the new object, with None for absent, and must not block.

    An object that `keep` turns down is shown to listeners but not stored. With `needed_for`, the resource is
    optional: a missing permission or CRD leaves the cache empty and turns that feature off, with a warning.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        decode: Callable[[Raw], T],
        namespace: str = "",
        *,
        field_selector: str = "",
        keep: Callable[[T], bool] = lambda _: True,
        needed_for: str = "",
    ) -> None:
        self.resource, self.namespace = resource, namespace
        self.objects: dict[Key, T] = {}
        self.listeners: list[Callable[[T | None, T | None], None]] = []
        self.on_listed: list[Callable[[Key, Raw], None]] = []  # These get the JSON, once it has been stored.
        self.synced = asyncio.Event()
        self.is_available = True
        self.is_fresh = False
        self.problem = "not listed yet"
        self._client, self._decode, self._keep, self._needed_for = client, decode, keep, needed_for
        self._filter = {"fieldSelector": field_selector} if field_selector else {}
        self._version = ""

    async def run(self) -> None:
        backoff, patience = Backoff(0.25, 8), Backoff(2, 60)
        while True:
            try:
                if not self._version:
                    await self.list()
                await self._watch()
                backoff.reset()
            except ApiError as error:
                await (patience if self._note_failure(error) else backoff).wait()
            except ValueError as error:
                self._note_failure(ApiError(0, f"unreadable answer: {error}"))
                await backoff.wait()

    async def list(self) -> None:
        """Bring the copy up to date once. Raises ApiError."""
        query = {"limit": str(_PAGE_SIZE), **self._filter}
        unseen = set(self.objects)
        while True:
            page = decode_page(await self._client.get(self.resource.path(self.namespace), query, timeout=60))
            for item in page.items or ():
                unseen.discard(key := self._store(item))
                for reader in self.on_listed:
                    reader(key, item)
            if not page.metadata.next_page:
                break
            query["continue"] = page.metadata.next_page
        for key in unseen:
            self._announce(self.objects.pop(key), None)
        self._version = page.metadata.resource_version
        self.is_available = self.is_fresh = True
        self.synced.set()

    def put(self, new: T) -> None:
        """Stores an object and tells the listeners, as if the watch had brought it."""
        old = self.objects.get(new.key)
        if old != new:
            if self._keep(new):
                self.objects[new.key] = new
            else:
                self.objects.pop(new.key, None)
            self._announce(old, new)

    async def _watch(self) -> None:
        # After a failure, only a watch that ends on time proves that we have caught up.
        seconds = random.randint(*_WATCH_SECONDS) if self.is_fresh else _CATCH_UP_SECONDS
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "timeoutSeconds": str(seconds),
            **self._filter,
        }
        lines = self._client.stream(self.resource.path(self.namespace), query, seconds + _WATCH_GRACE_SECONDS)
        async with aclosing(cast(AsyncGenerator[bytes, None], lines)):
            async for line in lines:
                self._apply(_decode_change(line))
        self.is_fresh = True
        await asyncio.sleep(0.05)  # A server that ends every watch at once must not make us spin.

    def _apply(self, change: _Change) -> None:
        if change.type == "ERROR":
            raise error_from_status(bytes(change.object))
        position = decode_page(change.object).metadata
        if change.type != "BOOKMARK":
            # A deletion carries the last state, which may hold news such as an OOM kill.
            key = self._store(change.object)
            if change.type == "DELETED" and key in self.objects:
                self._announce(self.objects.pop(key), None)
        self._version = position.resource_version

    def _store(self, data: Raw) -> Key:
        try:
            new = self._decode(data)
        except (ValueError, RecursionError) as error:
            position = decode_page(data).metadata
            key = position.namespace, position.name
            log.warning("Skipping %s %s, which can't be read: %s", self.resource.kind, "/".join(key), error)
            if key in self.objects:
                self._announce(self.objects.pop(key), None)
            return key
        self.put(new)
        return new.key

    def _announce(self, old: T | None, new: T | None) -> None:
        for listener in self.listeners:
            listener(old, new)

    def _note_failure(self, error: ApiError) -> bool:
        """Returns whether the resource is optional and out of reach."""
        self.problem = f"cannot read {self.resource.plural}: {error}"
        # 504 is the answer to a version from the future, as after a restore of etcd.
        if error.status in (403, 404, 410, 504):
            self._version = ""
        if error.is_denied_or_missing and self._needed_for and (not self.synced.is_set() or not self.objects):
            if self.is_available:
                log.warning("Running without %s: %s", self._needed_for, self.problem)
            self.is_available, self.is_fresh = False, True
            self.synced.set()
            return True
        log.log(logging.DEBUG if error.status == 410 else logging.WARNING, "Will retry: %s", self.problem)
        self.is_fresh = False
        return False
