"""Serves the app over TLS with uvicorn, inside the service's own event loop and signal handling."""

import asyncio
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from vpa_common.kube.credentials import ConfigurationError

REQUEST_SECONDS = 10
# Longer than the API server's 90 s, so that it never sends a review into a connection that we are closing.
_IDLE_SECONDS = 120
_TIMED_OUT = b"HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"


class _JoiningTransport:
    """uvicorn sends an answer's headers and body apart, which costs both ends a TLS record and a wake-up."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._headers = transport, b""

    def write(self, data: bytes) -> None:
        if data.startswith(b"HTTP/1.1 200 "):  # A body always follows.
            self._headers = data
        else:
            self._transport.write(self._headers + data)
            self._headers = b""

    def __getattr__(self, name: str) -> object:
        return getattr(self._transport, name)


class _DeadlineProtocol(HttpToolsProtocol):
    """uvicorn waits for ever for a request's headers and body."""

    _deadline: asyncio.TimerHandle | None = None
    _is_mid_request = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _JoiningTransport(transport)))
        self._set_deadline(REQUEST_SECONDS)

    def data_received(self, data: bytes) -> None:
        """Most requests come in one piece, and so need no timer."""
        super().data_received(data)
        if self._is_mid_request and not self._deadline:
            self._set_deadline(REQUEST_SECONDS)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._is_mid_request = True
        self._set_deadline(None)

    def on_message_complete(self) -> None:
        self._is_mid_request = False
        self._set_deadline(None)
        super().on_message_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._set_deadline(None)
        super().connection_lost(exc)

    def _set_deadline(self, seconds: float | None) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(seconds, self._time_out) if seconds else None

    def _time_out(self) -> None:
        if not self.transport.is_closing():
            self.transport.write(_TIMED_OUT)
            self.transport.close()


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI, context: ssl.SSLContext) -> None:
        config = uvicorn.Config(
            app,
            http=_DeadlineProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=5,
            ssl_context_factory=lambda *_: context,
        )
        super().__init__(config)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def listen(host: str, port: int) -> socket.socket:
    is_dual = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if is_dual or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=is_dual, backlog=2048)
    except OSError as error:
        raise ConfigurationError(f"cannot listen on --port {port}: {error}") from None
