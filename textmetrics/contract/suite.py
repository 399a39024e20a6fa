"""Several metrics scored together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from textmetrics.contract.metric import Metric, score_rows
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Scores
from textmetrics.core.errors import InputError


class Suite(Mapping[str, Metric]):
    """Metrics by name. Those over one encoder share one pass through it.

    With ``details``, a run over a file also writes each row's details.
    """

    def __init__(self, metrics: Iterable[Metric], details: bool = False) -> None:
        self.details = details
        self._metrics: dict[str, Metric] = {}
        for metric in metrics:
            if metric.name in self._metrics:
                raise InputError(
                    f"two metrics are named {metric.name!r}; give one another name, "
                    f"as in {metric.kind}:name=other"
                )
            self._metrics[metric.name] = metric
        if not self._metrics:
            raise InputError("the list of metrics is empty; name at least one")
        self.needs = tuple(dict.fromkeys(f for metric in self.values() for f in metric.needs))
        self.optional = tuple(dict.fromkeys(f for metric in self.values() for f in metric.optional))

    def score(self, candidates: Iterable[str], **fields: Any) -> dict[str, Scores]:
        """As :meth:`Metric.score`, with the results by metric name."""
        return self._score(candidates, fields, whole=True)

    def score_piece(self, candidates: Iterable[str], **fields: Any) -> dict[str, Scores]:
        """For one piece of a corpus, of which a set-level metric gives only totals and flags."""
        return self._score(candidates, fields, whole=False)

    def _score(self, candidates: Any, fields: Mapping[str, Any], whole: bool) -> dict[str, Scores]:
        rows = Rows.check(" + ".join(self), candidates, fields, self.needs, self.optional)
        results = score_rows(list(self.values()), replace(rows, whole=whole))
        return dict(zip(self, results, strict=True))

    def __getitem__(self, name: str) -> Metric:
        return self._metrics[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._metrics)

    def __len__(self) -> int:
        return len(self._metrics)

    def __repr__(self) -> str:
        return f"Suite({list(self)})"
