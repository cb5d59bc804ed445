"""Upstream's two metrics about requests to Prometheus."""

from prometheus_client import Histogram

from vpa_common.runtime.metrics import ExactCounter

_BUCKETS = (0.01, 0.02, 0.05, *(tenths / 10 for tenths in range(1, 11)), 2, 5, 10, 20, 30, 60, 120, 300)
_LABELS = ("code", "method")

_REQUESTS = ExactCounter("prometheus_client_api_requests_count", "Requests sent to Prometheus.", _LABELS)
_DURATION = Histogram(
    "prometheus_client_api_requests_duration_seconds",
    "How long Prometheus took to answer.",
    _LABELS,
    buckets=_BUCKETS,
)


def record_request(status: int, method: str, seconds: float) -> None:
    labels = str(status), method.lower()
    _REQUESTS.labels(*labels).inc()
    _DURATION.labels(*labels).observe(seconds)
