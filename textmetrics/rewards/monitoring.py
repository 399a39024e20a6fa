"""The server's own counts, in Prometheus's text format. Only the event loop touches them."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import accumulate

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, math.inf)


class Monitor:
    def __init__(self) -> None:
        self.rows = 0
        self._requests: Counter[tuple[str, int]] = Counter()
        self._buckets: dict[str, list[int]] = defaultdict(lambda: [0] * len(_SECONDS))
        self._seconds: dict[str, float] = defaultdict(float)

    def record(self, route: str, status: int, seconds: float) -> None:
        self._requests[route, status] += 1
        self._buckets[route][bisect_left(_SECONDS, seconds)] += 1
        self._seconds[route] += seconds

    def render(self, queued_rows: int, batches: int) -> str:
        requests = [
            f'{{route="{route}",status="{status}"}} {count}'
            for (route, status), count in sorted(self._requests.items())
        ]
        seconds = []
        for route, counts in sorted(self._buckets.items()):
            for bound, count in zip(_SECONDS, accumulate(counts), strict=True):
                label = "+Inf" if bound == math.inf else float(bound)
                seconds.append(f'_bucket{{route="{route}",le="{label}"}} {count}')
            seconds.append(f'_sum{{route="{route}"}} {self._seconds[route]}')
            seconds.append(f'_count{{route="{route}"}} {sum(counts)}')
        families = [
            ("requests_total", "counter", "Requests answered.", requests),
            (
                "request_seconds",
                "histogram",
                "Time from a request's headers to its answer.",
                seconds,
            ),
            ("rows_total", "counter", "Rows scored.", [f" {self.rows}"]),
            ("batches_total", "counter", "Batches run.", [f" {batches}"]),
            ("queued_rows", "gauge", "Rows accepted and not yet answered.", [f" {queued_rows}"]),
        ]
        lines = []
        for name, kind, meaning, samples in families:
            lines += [f"# HELP textmetrics_{name} {meaning}", f"# TYPE textmetrics_{name} {kind}"]
            lines += [f"textmetrics_{name}{sample}" for sample in samples]
        return "\n".join(lines) + "\n"
