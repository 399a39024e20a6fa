"""What a run has counted so far. Tallies add up, so no row has to be kept."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import numpy as np

from textmetrics.metrics.scores import Scores


@dataclass
class MetricTally:
    totals: list[float] = field(default_factory=list)
    flags: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, scores: Scores) -> MetricTally:
        flags = {flag: int(np.count_nonzero(raised)) for flag, raised in scores.flags.items()}
        return cls(scores.totals.tolist(), flags)


@dataclass
class Tally:
    rows: int = 0
    skipped: int = 0
    first_skipped: str = ""
    metrics: dict[str, MetricTally] = field(default_factory=dict)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Tally:
        metrics = {name: MetricTally(**tally) for name, tally in stored["metrics"].items()}
        return cls(stored["rows"], stored["skipped"], stored["first_skipped"], metrics)

    def add_metric(self, name: str, more: MetricTally) -> None:
        tally = self.metrics.get(name, MetricTally())
        flags = Counter(tally.flags)
        flags.update(more.flags)
        totals = [a + b for a, b in zip_longest(tally.totals, more.totals, fillvalue=0.0)]
        self.metrics[name] = MetricTally(totals, dict(flags))

    def add(self, more: Tally) -> None:
        self.rows += more.rows
        self.skipped += more.skipped
        self.first_skipped = self.first_skipped or more.first_skipped
        for name, tally in more.metrics.items():
            self.add_metric(name, tally)
