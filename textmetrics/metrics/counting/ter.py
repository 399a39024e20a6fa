"""TER (Snover et al., 2006), with the numbers of sacreBLEU."""

from __future__ import annotations

import math

import numpy as np

from textmetrics._native import text as native
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles
from textmetrics.core.errors import InputError, RowError
from textmetrics.core.options import Options
from textmetrics.core.threads import resolve_threads
from textmetrics.metrics.counting.overlap import (
    OverlapMetric,
    empty_rows,
    ratio,
    read_tokenizer,
    tokens_by_script,
)
from textmetrics.ngrams.tokens import IdPairs, Tokens, count_edits
from textmetrics.text.tokenizers.splitters import ANY_SCRIPT, SACREBLEU
from textmetrics.text.tokenizers.tercom import normalised, without_punctuation

MAX_TOKENS = 20_000
# Paragraphs keep the numbers that are published for them. On documents those are far too high.
_LONG_FROM = 512
_BOTTOM = 500.0


class Ter(OverlapMetric):
    """The edits and shifts that turn the candidate into a reference, per 100 of its words.

    A row's statistics are the fewest edits for any reference, and the references' mean length.
    Corpus TER is the ratio of their sums. A wordy answer can pass 100, so under ``auto`` a blank
    one gets ``bottom``, and no row counts for more.
    """

    kind = "ter"
    range = (0.0, math.inf)
    higher_is_better = False
    parts = ("edits", "reference_length")

    def configure(self, options: Options) -> None:
        self._normalized, self._no_punct, self._asian, self._cased = map(
            options.flag, ("normalized", "no_punct", "asian_support", "case_sensitive")
        )
        if self._asian and not (self._normalized or self._no_punct):
            raise InputError(
                "ter: asian_support=true changes only what normalized and no_punct do; add "
                "normalized=true, or leave it out, since the default reads any script"
            )
        usual = "tercom" if self._asian else "auto"
        self._auto = read_tokenizer(options, ["tercom"], usual) == "auto"
        self.bottom = _BOTTOM if self._auto else math.nan

    def _prepared(self, texts: list[str], threads: int) -> list[str]:
        texts = normalised(texts, self._asian, threads) if self._normalized else texts
        return without_punctuation(texts, self._asian) if self._no_punct else texts

    def _tokens(self, texts: list[str], pairs: IdPairs, threads: int) -> tuple[Tokens, IdPairs]:
        marks = native.lack_spaces(texts) & self._auto
        texts = self._prepared(texts if self._cased else list(map(str.lower, texts)), threads)
        if self._normalized:
            # sacreBLEU prepares references twice, which splits "it's." further than once does.
            pairs = IdPairs(pairs.candidates, pairs.references + len(texts), pairs.offsets)
            texts, marks = texts + self._prepared(texts, threads), np.tile(marks, 2)

        def unspaced(texts: list[str], threads: int) -> Tokens:
            texts = without_punctuation(texts, asian=True) if self._no_punct else texts
            return ANY_SCRIPT.tokens(texts, threads)

        return tokens_by_script(texts, pairs, marks, SACREBLEU["none"].tokens, unspaced, threads)

    def _compare(self, texts: list[str], pairs: IdPairs) -> Measured:
        threads = resolve_threads(self.threads)
        tokens, pairs = self._tokens(texts, pairs, threads)
        own, theirs = tokens.lengths[pairs.candidates], tokens.lengths[pairs.references]
        longest = np.maximum(own, pairs.reduce(np.maximum, theirs))
        for row in np.flatnonzero(longest > MAX_TOKENS).tolist():
            raise RowError(
                row,
                f"a text has {longest[row]:,} tokens, and ter reads at most {MAX_TOKENS:,}; "
                "split the row, or use chrf",
            )
        found = count_edits(tokens, pairs, _LONG_FROM if self._auto else MAX_TOKENS, threads)
        edits = pairs.reduce(np.minimum, found).astype(np.float64)
        length = pairs.reduce(np.add, theirs) / np.diff(pairs.offsets)
        flags, counted = empty_rows(tokens, pairs), edits
        if self._auto:
            most = _BOTTOM / 100 * length
            counted = np.where(flags["empty"], most, np.minimum(edits, most))
        totals = np.column_stack((counted, length))
        parts = dict(zip(self.parts, (edits, length), strict=True))
        return Measured(self.corpus_of_each(totals), parts, flags, row_totals=totals)

    def _each_pair(self, texts: list[str], pairs: IdPairs) -> Doubles:
        try:
            values = self._compare(texts, pairs.one_by_one()).values
        except RowError as error:
            row = int(np.searchsorted(pairs.offsets, error.row, "right")) - 1
            raise RowError(row, error.reason) from None
        assert values is not None
        return values

    def corpus_from(self, totals: Doubles) -> float:
        return float(self.corpus_of_each(totals[None])[0])

    def corpus_of_each(self, totals: Doubles) -> Doubles:
        edits, length = totals.T
        without_words = _BOTTOM if self._auto else 100.0 * (edits > 0)
        return np.where(length > 0, 100 * ratio(edits, length), without_words)
