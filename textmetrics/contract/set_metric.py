"""What the metrics that compare the candidates with the references as two sets share."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Mask
from textmetrics.core.errors import InputError

Flags = dict[str, Mask]


class SetTooSmall(InputError):
    """The rows so far have no figure, though more rows may give one."""


@dataclass(frozen=True)
class SetFigures:
    corpus: float
    parts: dict[str, float]
    details: list[Any] | None = None


def join_totals(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """The totals of two shards. A vector holds sums; a matrix holds one record for each row."""
    return first + second if first.ndim == 1 else np.concatenate([first, second])


class SetMetric(Metric):
    """A subclass gathers totals from any part of the set, and makes its figures from those of all.

    Attributes:
        most_rows: The size limit of one whose totals keep a record of every row.
    """

    set_level = True
    least_rows: int
    most_rows: int | None = None

    @abstractmethod
    def _gather(self, rows: Rows) -> tuple[NDArray[Any], Flags]:
        """Totals for :func:`join_totals`, and the rows' flags."""

    @abstractmethod
    def _figures(self, totals: NDArray[Any]) -> SetFigures:
        """From the totals of enough rows. Their order must not matter."""

    def _rows_in(self, totals: NDArray[Any]) -> int:
        return len(totals)

    def check_size(self, count: int, *, whole: bool = True) -> None:
        if self.most_rows is not None and count > self.most_rows:
            raise InputError(
                f"{self.name} holds its whole set in memory and takes {self.most_rows:,} rows at "
                "most; score a random sample"
            )
        if whole and 0 < count < self.least_rows:
            raise SetTooSmall(
                f"{self.name} compares two sets of texts and needs at least {self.least_rows} "
                f"rows, not {count}; give it the whole corpus at once"
            )

    def figures_from(self, totals: NDArray[Any]) -> SetFigures:
        self.check_size(count := self._rows_in(totals))
        if not count:
            return SetFigures(math.nan, dict.fromkeys(self.parts, math.nan))
        return self._figures(totals)

    def corpus_from(self, totals: NDArray[Any]) -> float:
        return self.figures_from(totals).corpus

    def measure(self, rows: Rows) -> Measured:
        self.check_size(len(rows), whole=rows.whole)
        totals, flags = self._gather(rows)
        if not rows.whole:
            return Measured(None, flags=flags, totals=totals, corpus=math.nan)
        figures = self.figures_from(totals)
        parts: dict[str, Any] = {name: np.float64(x) for name, x in figures.parts.items()}
        return Measured(None, parts, flags, figures.details, totals, figures.corpus)

    def pairwise(self, candidates: Iterable[str], references: Iterable[str]) -> NoReturn:
        raise InputError(f"{self.name} compares whole sets, so a pair has no value; use score")
