"""The thread on which the played parts run, and their connection to the API server."""

import asyncio
import ssl
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

import aiohttp
import msgspec

from vpa_lab.client import MERGE_PATCH, Object, api_error

T = TypeVar("T")

# What a request raises while the API server is away.
CONNECTION_ERRORS = (aiohttp.ClientError, OSError)


class Background:
    def __init__(self, url: str, token: str, tls: ssl.SSLContext) -> None:
        self._loop = asyncio.new_event_loop()
        self._tasks: list[asyncio.Task[None]] = []
        self._thread = threading.Thread(target=self._loop.run_forever, name="vpa-lab", daemon=True)
        self._thread.start()

        async def connect() -> aiohttp.ClientSession:
            return aiohttp.ClientSession(
                url,
                connector=aiohttp.TCPConnector(ssl=tls, limit=0),
                headers={"User-Agent": "vpa-lab-kubelet", "Accept-Encoding": "identity"},
                timeout=aiohttp.ClientTimeout(total=None),
            )

        self.session = self.run(connect())
        self.credentials = {"Authorization": f"Bearer {token}"}

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Runs a coroutine on the thread and waits for its result."""
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def keep_running(self, work: Coroutine[Any, Any, None]) -> None:
        self._loop.call_soon_threadsafe(lambda: self._tasks.append(self._loop.create_task(work)))

    async def request(self, method: str, path: str, body: Object | None = None) -> Object:
        headers = {
            **self.credentials,
            "Content-Type": MERGE_PATCH if method == "PATCH" else "application/json",
        }
        data = None if body is None else msgspec.json.encode(body)
        async with self.session.request(method, path, data=data, headers=headers) as response:
            answer = await response.read()
        if response.status >= 400:
            raise api_error(response.status, answer, f"{method} {path}")
        return dict(msgspec.json.decode(answer))

    def close(self) -> None:
        async def wind_down() -> None:
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)
            await self.session.close()

        self.run(wind_down())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
