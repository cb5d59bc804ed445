"""Sends AdmissionReviews over TLS and times the answers."""

import asyncio
import itertools
import random
import re
import ssl
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.cost import objects
from benchmarks.cost.fleet import Fleet, Pod
from benchmarks.cost.programs import BenchmarkError
from vpa_common.api.codec import encode
from vpa_lab.processes import LOOPBACK

_DIFFERENT_PODS = 3000
_CONNECTIONS = 16
_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
# The base64 of "/resources/requests", at each of the three places where it can start.
_SIZING = re.compile(rb"L3Jlc291cmNlcy9yZXF1ZXN0|cmVzb3VyY2VzL3JlcXVlc3Rz|ZXNvdXJjZXMvcmVxdWVz")


class Connection(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @staticmethod
    async def open(port: int, tls: ssl.SSLContext) -> "Connection":
        return Connection(*await asyncio.open_connection(LOOPBACK, port, ssl=tls))

    async def review(self, request: bytes) -> float:
        """Seconds to the whole answer, which must size the pod."""
        began = time.perf_counter()
        self.writer.write(request)
        if length := _LENGTH.search(await self.reader.readuntil(b"\r\n\r\n")):
            body = await self.reader.readexactly(int(length[1]))
        else:
            body = await self.reader.readuntil(b"\r\n0\r\n\r\n")
        took = time.perf_counter() - began
        if not _SIZING.search(body):
            raise BenchmarkError(f"a pod was not sized: {body[:300]!r}")
        return took


def requests_for(fleet: Fleet) -> list[bytes]:
    pods = fleet.all_pods()
    return [_request(pod) for pod in random.Random(2).sample(pods, min(_DIFFERENT_PODS, len(pods)))]


def percentile_ms(seconds: Sequence[float], percent: float) -> float:
    return float(np.percentile(seconds, percent)) * 1000


async def in_alternation(
    ports: Sequence[int], tls: ssl.SSLContext, requests: Sequence[bytes], count: int
) -> list[list[float]]:
    """One connection to each webhook, and one review at a time. They take turns, so noise hits all alike."""
    connections = [await Connection.open(port, tls) for port in ports]
    times: list[list[float]] = [[] for _ in ports]
    turn, warm_up = 50, 200
    for first in range(0, warm_up + count, turn):
        for connection, own in zip(connections, times, strict=True):
            own += [await connection.review(requests[n % len(requests)]) for n in range(first, first + turn)]
    for connection in connections:
        connection.writer.close()
    return [own[warm_up:] for own in times]


async def at_a_rate(
    port: int, tls: ssl.SSLContext, requests: Sequence[bytes], per_second: int, seconds: float
) -> list[float]:
    """A slow answer does not hold back later reviews, and a wait for a connection counts."""
    free: asyncio.Queue[Connection] = asyncio.Queue()
    for request in requests[:_CONNECTIONS]:
        connection = await Connection.open(port, tls)
        await connection.review(request)
        free.put_nowait(connection)
    times = []

    async def send(request: bytes) -> None:
        began = time.perf_counter()
        connection = await free.get()
        await connection.review(request)
        times.append(time.perf_counter() - began)
        free.put_nowait(connection)

    start = time.monotonic()
    async with asyncio.TaskGroup() as tasks:
        for number, request in zip(range(int(per_second * seconds)), itertools.cycle(requests)):
            await asyncio.sleep(start + number / per_second - time.monotonic())
            tasks.create_task(send(request))
    while not free.empty():
        free.get_nowait().writer.close()
    return times


def _request(pod: Pod) -> bytes:
    request = {
        "uid": pod.uid,
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "namespace": pod.workload.namespace,
        "operation": "CREATE",
        "userInfo": {"username": "system:kube-controller-manager"},
        "object": objects.pod_at_admission(pod),
    }
    body = encode({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
    headers = f"Host: {LOOPBACK}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"POST / HTTP/1.1\r\n{headers}\r\n\r\n".encode() + body
