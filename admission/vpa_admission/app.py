"""The HTTP route for reviews, with its limits."""

import asyncio
import time
from contextlib import AsyncExitStack

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import Counter, Histogram
from starlette.requests import ClientDisconnect

from vpa_admission.review import Reviewer
from vpa_common.runtime.metrics import REQUEST_BUCKETS, StepTimer, boolean_label

LARGEST_BODY = 5 * 2**20
# Larger bodies are read a few at a time, which bounds the memory of a flood. Real pods are far smaller.
_LARGE_BODY = 256 * 2**10
_LARGE_BODIES_AT_ONCE = 4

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


class _TimedResponse(Response):
    """Observes each step once the answer is on its way, so that the caller does not wait for that."""

    def __init__(self, body: bytes, marks: list[float], resource: str, status: str) -> None:
        super().__init__(body, media_type="application/json", background=self._observe)  # type: ignore[arg-type]
        self._marks, self._resource, self._status = marks, resource, status

    async def _observe(self) -> None:
        marks = [*self._marks, time.perf_counter()]
        for step, began, ended in zip(_STEPS, [*marks[:-1], marks[0]], [*marks[1:], marks[-1]], strict=True):
            step.observe(ended - began)
        _LATENCY.labels(self._status, self._resource).observe(marks[-1] - marks[0])
        if self._resource == "Pod":
            _PODS.labels(boolean_label(self._status == "applied")).inc()


def make_app(reviewer: Reviewer) -> FastAPI:
    large_bodies = asyncio.Semaphore(_LARGE_BODIES_AT_ONCE)
    too_large = f"a review may be at most {LARGEST_BODY} bytes\n"

    async def review(request: Request) -> Response:
        marks = [time.perf_counter()]
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            return PlainTextResponse("the Content-Type must be application/json\n", 415)
        if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
            return PlainTextResponse(too_large, 413)
        async with AsyncExitStack() as turn:
            chunks, size = [], 0
            try:
                async for chunk in request.stream():
                    if size <= _LARGE_BODY < size + len(chunk):
                        await turn.enter_async_context(large_bodies)
                    chunks.append(chunk)
                    if (size := size + len(chunk)) > LARGEST_BODY:
                        return PlainTextResponse(too_large, 413)
            except ClientDisconnect:
                return PlainTextResponse("the body was cut short\n", 400)
            marks.append(time.perf_counter())
            answer = await reviewer.answer(b"".join(chunks))
        marks.append(time.perf_counter())
        body = answer.encode()
        return _TimedResponse(body, [*marks, time.perf_counter()], answer.resource, answer.status)

    # FastAPI would otherwise look for an OpenTelemetry provider on every request.
    app = FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})
    app.add_route("/{path:path}", review, methods=["POST"])
    return app
