"""What a run has counted so far. Tallies add up, so no row has to be kept."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, field
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics.contract.scores import Scores
from textmetrics.contract.set_metric import join_totals


@dataclass
class MetricTally:
    totals: list[float] = field(default_factory=list)
    flags: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, scores: Scores) -> MetricTally:
        flags = {flag: int(np.count_nonzero(raised)) for flag, raised in scores.flags.items()}
        return cls([] if scores.values is None else scores.totals.tolist(), flags)


@dataclass
class Tally:
    """``sets`` has the totals of the set-level metrics, which are large and stay out of JSON."""

    rows: int = 0
    skipped: int = 0
    first_skipped: str = ""
    metrics: dict[str, MetricTally] = field(default_factory=dict)
    sets: dict[str, NDArray[Any]] = field(default_factory=dict)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Tally:
        metrics = {name: MetricTally(**tally) for name, tally in stored["metrics"].items()}
        return cls(stored["rows"], stored["skipped"], stored["first_skipped"], metrics)

    def to_json(self) -> dict[str, Any]:
        counts = {"rows": self.rows, "skipped": self.skipped, "first_skipped": self.first_skipped}
        return counts | {"metrics": {name: asdict(tally) for name, tally in self.metrics.items()}}

    def add_scores(self, name: str, scores: Scores) -> None:
        self._add_metric(name, MetricTally.of(scores))
        if scores.values is None:
            self._add_set(name, scores.totals)

    def _add_set(self, name: str, totals: NDArray[Any]) -> None:
        self.sets[name] = join_totals(self.sets[name], totals) if name in self.sets else totals

    def _add_metric(self, name: str, more: MetricTally) -> None:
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
            self._add_metric(name, tally)
        for name, totals in more.sets.items():
            self._add_set(name, totals)
