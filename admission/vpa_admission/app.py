"""The HTTP route for reviews, with its limits."""

import asyncio
import time

from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import Counter, Histogram
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from vpa_admission.review import Answer, Reviewer
from vpa_common.runtime.metrics import REQUEST_BUCKETS, StepTimer, boolean_label

LARGEST_BODY = 5 * 2**20
# Larger bodies are read a few at a time, which bounds the memory of a flood. Real pods are far smaller.
_LARGE_BODY = 256 * 2**10
_LARGE_BODIES_AT_ONCE = 4
_TOO_LARGE = f"a review may be at most {LARGEST_BODY} bytes"

_PODS = Counter("vpa_admission_controller_admission_pods_total", "Pods reviewed.", ["applied"])
_LATENCY = Histogram(
    "vpa_admission_controller_admission_latency_seconds",
    "Time for a review.",
    ["status", "resource"],
    buckets=REQUEST_BUCKETS,
)
_STEP_NAMES = ("read_request", "admit", "build_response", "write_response", "total")
_STEP_TIMER = StepTimer("vpa_admission_controller")
_STEPS = [_STEP_TIMER.histogram.labels(step) for step in _STEP_NAMES]


class _RefusedError(Exception):
    """Holds the HTTP status and its reason."""


class _ReviewRoute:
    """A plain ASGI route, so that it can observe its steps after the caller has the answer."""

    def __init__(self, reviewer: Reviewer) -> None:
        self._reviewer = reviewer
        self._large_bodies = asyncio.Semaphore(_LARGE_BODIES_AT_ONCE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        marks = [time.perf_counter()]
        try:
            _check_headers(dict(scope["headers"]))
            answer = await self._read_and_answer(receive, marks)
        except _RefusedError as refusal:
            status, reason = refusal.args
            await PlainTextResponse(f"{reason}\n", status)(scope, receive, send)
            return
        marks.append(time.perf_counter())
        response = Response(answer.encode(), media_type="application/json")
        marks.append(time.perf_counter())
        await response(scope, receive, send)
        _observe(answer, [*marks, time.perf_counter()])

    async def _read_and_answer(self, receive: Receive, marks: list[float]) -> Answer:
        chunks, size, has_more, has_turn = [], 0, True, False
        try:
            while has_more:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise _RefusedError(400, "the body was cut short")
                chunks.append(message["body"])
                size, has_more = size + len(chunks[-1]), message["more_body"]
                if size > LARGEST_BODY:
                    raise _RefusedError(413, _TOO_LARGE)
                if size > _LARGE_BODY and not has_turn:
                    has_turn = await self._large_bodies.acquire()
            marks.append(time.perf_counter())
            return await self._reviewer.answer(b"".join(chunks))
        finally:
            if has_turn:
                self._large_bodies.release()


def _check_headers(headers: dict[bytes, bytes]) -> None:
    if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != b"application/json":
        raise _RefusedError(415, "the Content-Type must be application/json")
    if int(headers.get(b"content-length", 0)) > LARGEST_BODY:
        raise _RefusedError(413, _TOO_LARGE)


def _observe(answer: Answer, marks: list[float]) -> None:
    for step, began, ended in zip(_STEPS, [*marks[:-1], marks[0]], [*marks[1:], marks[-1]], strict=True):
        step.observe(ended - began)
    _LATENCY.labels(answer.status, answer.resource).observe(marks[-1] - marks[0])
    if answer.resource == "Pod":
        _PODS.labels(boolean_label(answer.status == "applied")).inc()


def make_app(reviewer: Reviewer) -> FastAPI:
    # FastAPI would otherwise look for an OpenTelemetry provider on every request.
    app = FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})
    app.routes.append(Route("/{path:path}", _ReviewRoute(reviewer), methods=["POST"]))
    return app
