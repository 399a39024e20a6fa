"""chrF and chrF++ (Popović, 2015 and 2017), with the numbers of sacreBLEU."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.threads import resolve_threads
from textmetrics.metrics.bleu import MAX_ORDER, Floats
from textmetrics.metrics.options import Options
from textmetrics.metrics.overlap import OverlapMetric, empty_rows, ratio
from textmetrics.metrics.scores import Measured
from textmetrics.ngrams.tokens import Ints, Pairs, match_ngrams, ngram_counts
from textmetrics.text.splitters import CHARACTERS_AND_SPACES, CHRF_WORDS, SACREBLEU

_EPSILON = 1e-16
_MAX_BETA = 1e6


class Chrf(OverlapMetric):
    """The F-score of character n-grams, as sacreBLEU computes it; word_order=2 is chrF++.

    A row's statistics are, for each order, its matches with its best reference and the n-grams
    of both. Corpus chrF is the same formula on their sums.
    """

    kind = "chrf"
    range = (0.0, 100.0)

    def _configure(self, options: Options) -> None:
        characters = options.integer("char_order", 6, 0, MAX_ORDER)
        words = options.integer("word_order", 0, 0, MAX_ORDER)
        if not characters + words:
            raise options.refuse("char_order", 0, "1 or more, or a word_order")
        self._beta = options.number("beta", 2.0, zero_allowed=True)
        if self._beta > _MAX_BETA:
            raise options.refuse("beta", self._beta, f"a number up to {_MAX_BETA:g}")
        self._lowercase = options.flag("lowercase")
        spaces = characters and options.flag("whitespace")
        self._eps_smoothing = options.flag("eps_smoothing")
        levels = (
            (CHARACTERS_AND_SPACES if spaces else SACREBLEU["char"], characters),
            (CHRF_WORDS, words),
        )
        self._levels = [(splitter, order) for splitter, order in levels if order]

    def _statistics(self, texts: list[str], pairs: Pairs) -> tuple[Ints, Ints]:
        """[3, pairs, orders]: matches, the candidate's n-grams, the reference's; and lengths."""
        threads = resolve_threads(self._threads)
        texts = list(map(str.lower, texts)) if self._lowercase else texts
        statistics, lengths = [], []
        for splitter, order in self._levels:
            tokens = splitter.tokens(texts, threads)
            lengths.append(tokens.lengths)
            theirs = ngram_counts(lengths[-1][pairs.references], order)
            # An order that the reference is too short for does not count against the candidate.
            own = pairs.spread(ngram_counts(lengths[-1][pairs.candidates], order)) * (theirs > 0)
            statistics.append((match_ngrams(tokens, pairs, order, threads), own, theirs))
        return np.concatenate(statistics, axis=2), lengths[0]

    def _compare(self, texts: list[str], pairs: Pairs) -> Measured:
        statistics, lengths = self._statistics(texts, pairs)
        values = self._formula(*statistics)
        best = pairs.best(values)
        totals = statistics[:, best].sum(1, dtype=np.float64).ravel()
        return Measured(values[best], flags=empty_rows(lengths, pairs), totals=totals)

    def _each_pair(self, texts: list[str], pairs: Pairs) -> Floats:
        return self._formula(*self._statistics(texts, pairs)[0])

    def corpus_from(self, totals: Floats) -> float:
        return float(self._corpus_of_each(totals[None])[0])

    def _corpus_of_each(self, totals: Floats) -> Floats:
        return self._formula(*totals.reshape(len(totals), 3, -1).swapaxes(0, 1))

    def _formula(self, matches: NDArray, own: NDArray, theirs: NDArray) -> Floats:
        # Sums run from left to right, as sacreBLEU's do: the last bit may choose the reference.
        if self._eps_smoothing:
            by_order = self._f(ratio(matches, own, _EPSILON), ratio(matches, theirs, _EPSILON))
            return np.minimum(100 * by_order.cumsum(1)[:, -1] / matches.shape[1], 100)
        orders = (own > 0).sum(1)
        precision, recall = (
            ratio(ratio(matches, counts).cumsum(1)[:, -1], orders) for counts in (own, theirs)
        )
        return np.minimum(100 * self._f(precision, recall), 100)

    def _f(self, precision: Floats, recall: Floats) -> Floats:
        weight, floor = self._beta**2, _EPSILON * self._eps_smoothing
        return ratio((1 + weight) * precision * recall, weight * precision + recall, floor)
