"""A copy of one kind of object, kept current by a watch, for the played parts to read."""

import asyncio
from collections.abc import AsyncIterator, Callable
from urllib.parse import quote

import aiohttp
import msgspec

from vpa_lab.background import CONNECTION_ERRORS, Background
from vpa_lab.client import Object
from vpa_lab.errors import ApiError

Key = tuple[str, str]  # Namespace and name.
# Called with the object before and after a change. One of them is None if it came or went.
Listener = Callable[[Object | None, Object | None], None]


def key_of(obj: Object) -> Key:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


async def lines_of(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """The events of a watch. aiohttp's own line reader refuses lines as long as a large object."""
    rest = b""
    async for chunk in response.content.iter_any():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield line


class Mirror:
    """Apart from `start`, for use on the background thread only."""

    def __init__(self, background: Background, path: str) -> None:
        self._background = background
        self._path = path
        self._started = False
        self.objects: dict[Key, Object] = {}
        self.listeners: list[Listener] = []

    def start(self) -> None:
        if not self._started:
            self._started = True
            self._background.keep_running(self._follow(self._background.run(self._list())))

    def refresh(self, obj: Object) -> None:
        """Takes in the answer to a write, which can arrive before the watch's word of it."""
        known = self.objects.get(key_of(obj))
        if known and known["metadata"]["uid"] == obj["metadata"]["uid"]:
            self._store(obj)

    async def _follow(self, version: str | None) -> None:
        while True:
            try:
                version = await self._watch(version or await self._list())
            except (ApiError, *CONNECTION_ERRORS):
                version = None
            await asyncio.sleep(0.2)

    async def _list(self) -> str:
        gone = set(self.objects)
        token = ""
        while True:
            page = await self._background.request("GET", f"{self._path}?limit=1000&continue={quote(token)}")
            for obj in page["items"]:
                gone.discard(key_of(obj))
                self._store(obj)
            if not (token := page["metadata"].get("continue", "")):
                break
        for key in gone:
            self._drop(key)
        return str(page["metadata"]["resourceVersion"])

    async def _watch(self, version: str) -> str | None:
        """Returns the version to resume from, or None if it takes a new list."""
        path = f"{self._path}?watch=true&allowWatchBookmarks=true&resourceVersion={version}"
        async with self._background.session.get(path, headers=self._background.credentials) as response:
            response.raise_for_status()
            async for line in lines_of(response):
                event = msgspec.json.decode(line)
                if event["type"] == "ERROR":
                    return None
                version = event["object"]["metadata"]["resourceVersion"]
                if event["type"] == "DELETED":
                    self._drop(key_of(event["object"]))
                elif event["type"] != "BOOKMARK":
                    self._store(event["object"])
        return version

    def _store(self, obj: Object) -> None:
        before = self.objects.get(key_of(obj))
        # These versions are etcd's revisions, so they can be compared.
        if before and int(before["metadata"]["resourceVersion"]) >= int(obj["metadata"]["resourceVersion"]):
            return
        obj["metadata"].pop("managedFields", None)
        self.objects[key_of(obj)] = obj
        for listener in self.listeners:
            listener(before, obj)

    def _drop(self, key: Key) -> None:
        if before := self.objects.pop(key, None):
            for listener in self.listeners:
                listener(before, None)
