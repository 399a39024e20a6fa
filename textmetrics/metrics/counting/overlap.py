"""What BLEU, chrF, TER, ROUGE and METEOR share: rows become pairs of distinct texts."""

from __future__ import annotations

import operator
from abc import abstractmethod
from collections.abc import Callable, Collection
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from textmetrics._native import ngrams
from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles, Mask
from textmetrics.core.errors import RowError
from textmetrics.core.options import Options
from textmetrics.core.ragged import offsets_of, runs_within
from textmetrics.ngrams.tokens import IdPairs, Tokens, distinct

_PAIRS_AT_ONCE = 1 << 16
Cut = Callable[[list[str], int], Tokens]


def pair_up(rows: Rows) -> tuple[list[str], IdPairs]:
    """The distinct texts of the rows, and which are compared."""
    references, count = rows.fields["references"], len(rows.candidates)
    texts, places = distinct(chain(rows.candidates, chain.from_iterable(references)))
    single = len(places) == 2 * count
    offsets = np.arange(count + 1) if single else offsets_of(list(map(len, references)))
    return texts, IdPairs(places[:count], places[count:], offsets)


def read_tokenizer(options: Options, known: Collection[str], default: str) -> str:
    """A tokenizer that is asked for by name gives its peer's numbers, so it reads texts raw."""
    if options.given.get("tokenize", "auto") != "auto":
        options.defaults["unicode"] = "raw"
    return options.choice("tokenize", dict.fromkeys(["auto", *known]), default)


def tokens_by_script(
    texts: list[str], pairs: IdPairs, marks: Mask, spaced: Cut, unspaced: Cut, threads: int
) -> tuple[Tokens, IdPairs]:
    """A row with a reference that ``marks`` as unspaced gets its texts anew, cut another way."""
    if True not in marks.tobytes():
        return spaced(texts, threads), pairs
    shift = len(texts) * pairs.reduce(np.logical_or, marks[pairs.references])
    pairs = IdPairs(pairs.candidates + shift, pairs.references + pairs.spread(shift), pairs.offsets)
    used = np.zeros(2 * len(texts), bool)
    used[pairs.candidates] = used[pairs.references] = True
    first, second = (
        cut(list(map(operator.mul, texts, own.tolist())), threads)
        for cut, own in zip((spaced, unspaced), used.reshape(2, -1), strict=True)
    )
    return first.followed_by(second), pairs


def empty_rows(tokens: Tokens, pairs: IdPairs) -> dict[str, Mask]:
    """The flag of rows whose candidate, or every reference, has no token."""
    return {"empty": ngrams.empty_rows(tokens.offsets, pairs)}


def ratio(above: NDArray, below: NDArray, otherwise: float = 0.0) -> Doubles:
    """``above / below`` where ``below`` is positive."""
    return np.divide(above, below, out=np.full(above.shape, otherwise), where=below > 0)


class OverlapMetric(Metric):
    """A metric that counts what a candidate and its references have in common."""

    is_quick = True

    @abstractmethod
    def _compare(self, texts: list[str], pairs: IdPairs) -> Measured:
        """Score each row of ``pairs``."""

    @abstractmethod
    def _each_pair(self, texts: list[str], pairs: IdPairs) -> Doubles:
        """Score each pair as if it were a row of its own."""

    def measure(self, rows: Rows) -> Measured:
        return self._compare(*pair_up(rows))

    def measure_pairs(self, candidates: list[str], references: list[str]) -> Doubles:
        width = len(references)
        matrix = np.empty((len(candidates), width))
        for run in runs_within([width] * len(candidates), _PAIRS_AT_ONCE):
            count = run.stop - run.start
            texts, places = distinct(chain(candidates[run], references))
            offsets = np.arange(count + 1) * width
            pairs = IdPairs(places[:count], np.tile(places[count:], count), offsets)
            try:
                matrix[run] = self._each_pair(texts, pairs).reshape(count, width)
            except RowError as error:
                raise RowError(run.start + error.row, error.reason) from None
        return matrix
