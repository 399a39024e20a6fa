"""chrF and chrF++ (Popović, 2015 and 2017), with the numbers of sacreBLEU."""

from __future__ import annotations

import numpy as np

from textmetrics._native import ngrams
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles
from textmetrics.core.options import Options
from textmetrics.core.threads import resolve_threads
from textmetrics.metrics.counting.bleu import MAX_ORDER
from textmetrics.metrics.counting.overlap import OverlapMetric, empty_rows
from textmetrics.ngrams.tokens import IdPairs, Tokens, match_ngrams
from textmetrics.text.tokenizers.splitters import CHARACTERS_AND_SPACES, CHRF_WORDS, SACREBLEU

_MAX_BETA = 1e6


class Chrf(OverlapMetric):
    """The F-score of character n-grams, as sacreBLEU computes it; word_order=2 is chrF++.

    A row's statistics are, for each order, its matches with its best reference and the n-grams
    of both. Corpus chrF is the same formula on their sums.
    """

    kind = "chrf"
    range = (0.0, 100.0)

    def configure(self, options: Options) -> None:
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
        self._orders = characters + words

    def _totals(self, texts: list[str], pairs: IdPairs) -> tuple[Doubles, Tokens]:
        """For each pair; and the texts' first kind of tokens."""
        threads = resolve_threads(self.threads)
        texts = list(map(str.lower, texts)) if self._lowercase else texts
        levels = []
        for splitter, order in self._levels:
            tokens = splitter.tokens(texts, threads)
            matches = match_ngrams(tokens, pairs, order, threads)
            levels.append((ngrams.chrf_totals(tokens, pairs, matches, order), tokens))
        totals, tokens = levels[0]
        if len(levels) > 1:
            totals = np.concatenate([totals, levels[1][0]], axis=2)
        return totals.reshape(-1, 3 * self._orders), tokens

    def _compare(self, texts: list[str], pairs: IdPairs) -> Measured:
        totals, tokens = self._totals(texts, pairs)
        values = self.corpus_of_each(totals)
        best = pairs.best(values)
        return Measured(values[best], flags=empty_rows(tokens, pairs), row_totals=totals[best])

    def _each_pair(self, texts: list[str], pairs: IdPairs) -> Doubles:
        return self.corpus_of_each(self._totals(texts, pairs)[0])

    def corpus_from(self, totals: Doubles) -> float:
        return self.corpus_of_each(totals).item()

    def corpus_of_each(self, totals: Doubles) -> Doubles:
        return ngrams.chrf_scores(totals, self._orders, self._beta, self._eps_smoothing)
