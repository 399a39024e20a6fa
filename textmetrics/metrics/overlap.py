"""What BLEU, chrF, ROUGE and METEOR share: rows become pairs of distinct texts."""

from __future__ import annotations

from abc import abstractmethod
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.errors import RowError
from textmetrics.core.ragged import offsets_of, runs_within
from textmetrics.metrics.metric import Metric
from textmetrics.metrics.rows import Rows
from textmetrics.metrics.scores import Measured
from textmetrics.ngrams.tokens import Ints, Pairs, distinct

_PAIRS_AT_ONCE = 1 << 16


def pair_up(rows: Rows) -> tuple[list[str], Pairs]:
    """The distinct texts of the rows, and which are compared."""
    references, count = rows.fields["references"], len(rows)
    texts, places = distinct(chain(rows.candidates, chain.from_iterable(references)))
    single = len(places) == 2 * count
    offsets = np.arange(count + 1) if single else offsets_of(list(map(len, references)))
    return texts, Pairs(places[:count], places[count:], offsets)


def empty_rows(lengths: Ints, pairs: Pairs) -> dict[str, NDArray[np.bool_]]:
    """The flag of rows whose candidate, or every reference, has no token."""
    longest = pairs.reduce(np.maximum, lengths[pairs.references])
    return {"empty": (lengths[pairs.candidates] == 0) | (longest == 0)}


def ratio(above: NDArray, below: NDArray, otherwise: float = 0.0) -> NDArray[np.float64]:
    """``above / below`` where ``below`` is positive."""
    return np.divide(above, below, out=np.full(above.shape, otherwise), where=below > 0)


class OverlapMetric(Metric):
    """A metric that counts what a candidate and its references have in common."""

    @abstractmethod
    def _compare(self, texts: list[str], pairs: Pairs) -> Measured:
        """Score each row of ``pairs``."""

    @abstractmethod
    def _each_pair(self, texts: list[str], pairs: Pairs) -> NDArray[np.float64]:
        """Score each pair as if it were a row of its own."""

    def _measure(self, rows: Rows) -> Measured:
        return self._compare(*pair_up(rows))

    def _pairwise(self, candidates: list[str], references: list[str]) -> NDArray[np.float64]:
        width = len(references)
        matrix = np.empty((len(candidates), width))
        for run in runs_within([width] * len(candidates), _PAIRS_AT_ONCE):
            count = run.stop - run.start
            texts, places = distinct(chain(candidates[run], references))
            offsets = np.arange(count + 1) * width
            pairs = Pairs(places[:count], np.tile(places[count:], count), offsets)
            try:
                matrix[run] = self._each_pair(texts, pairs).reshape(count, width)
            except RowError as error:
                raise RowError(run.start + error.row, error.reason) from None
        return matrix
