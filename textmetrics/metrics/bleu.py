"""BLEU (Papineni et al., 2002), with the numbers of sacreBLEU (Post, 2018)."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.threads import resolve_threads
from textmetrics.metrics.options import Options
from textmetrics.metrics.overlap import OverlapMetric, empty_rows, ratio
from textmetrics.metrics.scores import Measured
from textmetrics.ngrams.tokens import Ints, Pairs, Tokens, match_ngrams, ngram_counts
from textmetrics.text.splitters import SACREBLEU

Floats = NDArray[np.float64]
MAX_ORDER = 32
_SMOOTH_VALUES = {"floor": 0.1, "add-k": 1.0}


class Bleu(OverlapMetric):
    """Clipped n-gram precision with a brevity penalty, as sacreBLEU computes it.

    A row's statistics are its matches and its n-grams of each order, and the length of the
    reference nearest to its own. Corpus BLEU is the same formula on their sums.
    """

    kind = "bleu"
    range = (0.0, 100.0)

    def _configure(self, options: Options) -> None:
        self._splitter = SACREBLEU[options.choice("tokenize", SACREBLEU, "13a")]
        self._lowercase = options.flag("lowercase")
        self._order = options.integer("max_ngram_order", 4, 1, MAX_ORDER)
        self._smoothing = options.choice("smooth_method", ("exp", "floor", "add-k", "none"), "exp")
        if self._smoothing in _SMOOTH_VALUES:
            default = _SMOOTH_VALUES[self._smoothing]
            self._smooth_value = options.number("smooth_value", default, zero_allowed=True)
            if self._smoothing == "floor" and self._smooth_value > 1:
                raise options.refuse("smooth_value", self._smooth_value, "a floor from 0 to 1")
        # By default, as sacreBLEU's sentence_bleu and corpus_bleu have it.
        effective = options.raw("effective_order", "sentences")
        if effective == "sentences":
            options.sign("effective_order", effective)
            self._effective_rows, self._effective_corpus = True, False
        elif str(effective).lower() in ("true", "false"):
            self._effective_rows = self._effective_corpus = options.flag("effective_order")
        else:
            raise options.refuse("effective_order", effective, "sentences, true or false")
        self.parts = (*(f"precision{n + 1}" for n in range(self._order)), "brevity_penalty")

    def _matches(self, texts: list[str], pairs: Pairs, pooled: bool) -> tuple[Tokens, Ints]:
        threads = resolve_threads(self._threads)
        tokens = self._splitter.tokens(map(str.lower, texts) if self._lowercase else texts, threads)
        return tokens, match_ngrams(tokens, pairs, self._order, threads, pooled=pooled)

    def _compare(self, texts: list[str], pairs: Pairs) -> Measured:
        tokens, matches = self._matches(texts, pairs, pooled=True)
        lengths = tokens.lengths
        own, theirs = lengths[pairs.candidates], lengths[pairs.references]
        excess = theirs - pairs.spread(own)
        nearest = theirs[pairs.best(-2 * np.abs(excess) - (excess > 0))]  # of two, the shorter
        matches, counts = pairs.reduce(np.add, matches), ngram_counts(own, self._order)
        values, precisions, penalty = self._formula(matches, counts, nearest, self._effective_rows)
        parts = dict(zip(self.parts, (*precisions.T.copy(), penalty), strict=True))
        totals = np.concatenate((matches.sum(0), counts.sum(0), [nearest.sum()]), dtype=np.float64)
        return Measured(values, parts, empty_rows(lengths, pairs), totals=totals)

    def _each_pair(self, texts: list[str], pairs: Pairs) -> Floats:
        tokens, matches = self._matches(texts, pairs, pooled=False)
        counts = ngram_counts(pairs.spread(tokens.lengths[pairs.candidates]), self._order)
        theirs = tokens.lengths[pairs.references]
        return self._formula(matches, counts, theirs, self._effective_rows)[0]

    def corpus_from(self, totals: Floats) -> float:
        return float(self._corpus_of_each(totals[None])[0])

    def _corpus_of_each(self, totals: Floats) -> Floats:
        matches, counts = totals[:, : self._order], totals[:, self._order : -1]
        return self._formula(matches, counts, totals[:, -1], self._effective_corpus)[0]

    def _formula(
        self, matches: NDArray, counts: NDArray, reference_length: NDArray, effective: bool
    ) -> tuple[Floats, Floats, Floats]:
        """The scores, the precisions by order, and the brevity penalties."""
        length, matched = counts[:, 0], matches[:, :1] > 0
        shortfall = np.exp(1 - ratio(reference_length, length, math.inf))
        penalty = np.where(length < reference_length, shortfall, 1.0)

        if self._smoothing == "add-k":
            added = self._smooth_value * (np.arange(self._order) > 0)
            matches, counts = matches + added, counts + added
        elif self._smoothing == "floor":
            matches = np.where(matches > 0, matches, self._smooth_value)
        elif self._smoothing == "exp":
            matches = np.where(matches > 0, matches, np.ldexp(1.0, -(matches == 0).cumsum(1)))
        precisions = ratio(matches * matched, counts)

        # An order that the candidate is too short for is left out if `effective`, and else is 0.
        used = counts > 0 if effective else np.ones(counts.shape, bool)
        positive = precisions > 0
        logs = np.log(np.where(positive, precisions, 1.0)).sum(1)
        scored = matched[:, 0] & (positive == used).all(1)
        return 100 * penalty * np.exp(ratio(logs, used.sum(1))) * scored, 100 * precisions, penalty
