"""The server's own counts, for Prometheus."""

from collections.abc import Callable, Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Monitor(Collector):
    def __init__(self, queued_rows: Callable[[], int], batches: Callable[[], int]) -> None:
        self._registry, self._batches = CollectorRegistry(), batches
        self._registry.register(self)
        own: dict = {"namespace": "textmetrics", "registry": self._registry}
        self.rows = Counter("rows", "Rows scored.", **own)
        self._requests = Counter("requests", "Requests answered.", ["route", "status"], **own)
        meaning = "Time from a request's headers to its answer."
        self._seconds = Histogram("request_seconds", meaning, ["route"], buckets=_SECONDS, **own)
        Gauge("queued_rows", "Rows accepted and not yet answered.", **own).set_function(queued_rows)

    def collect(self) -> Iterable[CounterMetricFamily]:
        yield CounterMetricFamily("textmetrics_batches", "Batches run.", self._batches())

    def record(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def render(self) -> bytes:
        return generate_latest(self._registry)
