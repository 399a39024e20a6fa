"""ROUGE (Lin, 2004), with the numbers of Google's rouge-score."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from textmetrics._native import text as native
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles, Ints, Mask
from textmetrics.core.errors import RowError, warn
from textmetrics.core.options import Options
from textmetrics.core.ragged import offsets_of
from textmetrics.core.threads import resolve_threads
from textmetrics.metrics.counting.overlap import (
    OverlapMetric,
    empty_rows,
    pair_up,
    ratio,
    read_tokenizer,
)
from textmetrics.ngrams.tokens import IdPairs, Tokens, lcs_lengths, match_ngrams, union_lcs_lengths
from textmetrics.text.segments import split_sentences
from textmetrics.text.stemming import read_stem_language, sign_snowball
from textmetrics.text.stems import porter_stems, snowball_stems
from textmetrics.text.tokenizers.splitters import ROUGE

_SHORTEST_STEMMED = 4


@dataclass(frozen=True, eq=False)
class Split:
    """Text k is the sentences from ``first_sentence[k]`` on. ``lost``: it kept no letter of its."""

    whole: Tokens
    sentences: Tokens
    first_sentence: Ints
    lost: Mask


class Rouge(OverlapMetric):
    """Precision, recall and F1 of what a subclass counts. Its kinds share one tokenisation."""

    range = (0.0, 1.0)
    parts = ("precision", "recall", "f1")
    _order = 1
    sentences: str | None = None

    def configure(self, options: Options) -> None:
        self._tokenize = read_tokenizer(options, ROUGE, "auto")
        self._stem = read_stem_language(options) if options.flag("use_stemmer") else None
        if self._stem not in (None, "en"):
            sign_snowball(options)
        self._value = options.choice("measure", self.parts, "f1")
        self._best_only = options.choice("multi_reference", ("max", "mean"), "max") == "max"

    @abstractmethod
    def _hits(self, split: Split, pairs: IdPairs, threads: int) -> Ints:
        """What each pair has in common."""

    def split(self, texts: list[str], sentences: str | None) -> Split:
        pieces, first = texts, np.arange(len(texts) + 1)
        if sentences == "auto":
            pieces, first = native.split_lines_or_sentences(texts)
        elif sentences:
            cut = [split_sentences(t) if sentences == "rule" else t.split("\n") for t in texts]
            pieces, first = list(chain.from_iterable(cut)), offsets_of(list(map(len, cut)))
        splitter, threads = ROUGE[self._tokenize], resolve_threads(self.threads)
        if self._stem == "en":
            tokens, words = splitter.words(pieces, threads)
            tokens, _ = tokens.renamed(porter_stems(words, _SHORTEST_STEMMED))
        elif self._stem:
            tokens, words = splitter.words(pieces, threads)
            tokens, _ = tokens.renamed(snowball_stems(words, self._stem))
        else:
            tokens = splitter.tokens(pieces, threads)
        whole = Tokens(tokens.ids, tokens.offsets[first], tokens.vocabulary)
        lost = whole.lengths == 0
        lost[lost] = [any(map(str.isalnum, texts[k])) for k in lost.nonzero()[0]]
        return Split(whole, tokens, first, lost)

    def _figures(self, split: Split, pairs: IdPairs) -> Doubles:
        """[3, pairs]: precision, recall and F1."""
        hits = self._hits(split, pairs, resolve_threads(self.threads))
        units = np.maximum(split.whole.lengths - (self._order - 1), 1)
        precision = hits / pairs.spread(units[pairs.candidates])
        recall = hits / units[pairs.references]
        return np.array((precision, recall, ratio(2 * precision * recall, precision + recall)))

    def score_split(self, split: Split, pairs: IdPairs) -> Measured:
        figures = self._figures(split, pairs)
        if self._best_only:
            figures = figures[:, pairs.best(figures[2])]
        else:
            figures = pairs.reduce(np.add, figures.T).T / np.diff(pairs.offsets)
        parts = dict(zip(self.parts, np.ascontiguousarray(figures), strict=True))
        flags = empty_rows(split.whole, pairs)
        lost_reference = pairs.reduce(np.logical_or, split.lost[pairs.references])
        flags["non_latin"] = split.lost[pairs.candidates] | lost_reference
        return Measured(parts[self._value].copy(), parts, flags)

    def _compare(self, texts: list[str], pairs: IdPairs) -> Measured:
        return self.score_split(self.split(texts, self.sentences), pairs)

    def _each_pair(self, texts: list[str], pairs: IdPairs) -> Doubles:
        split = self.split(texts, self.sentences)
        self._warn_of_lost(split.lost, "texts")
        return self._figures(split, pairs)[self.parts.index(self._value)]

    @property
    def shared_work(self) -> Hashable:
        return Rouge, self._tokenize, self._stem, self.threads, self.sentences or "auto"

    @classmethod
    def measure_together(cls, metrics: Sequence[Self], rows: Rows) -> list[Measured]:
        texts, pairs = pair_up(rows)
        sentences = next((metric.sentences for metric in metrics if metric.sentences), None)
        split = metrics[0].split(texts, sentences)
        return [metric.score_split(split, pairs) for metric in metrics]

    def warn_of(self, flags: Mapping[str, Mask]) -> None:
        self._warn_of_lost(flags["non_latin"], "rows (flag 'non_latin')")
        super().warn_of({**flags, "empty": flags["empty"] & ~flags["non_latin"]})

    def _warn_of_lost(self, lost: Mask, what: str) -> None:
        if count := np.count_nonzero(lost):
            warn(
                f"{self.name}: the tokenizer keeps only a-z and 0-9, which emptied a text in "
                f"{count} of {len(lost)} {what}; give tokenize=auto"
            )

    def _check_size(self, tokens: Tokens, pairs: IdPairs, most_cells: int) -> None:
        lengths = tokens.lengths
        own, theirs = lengths[pairs.candidates], pairs.reduce(np.maximum, lengths[pairs.references])
        for row in (own * theirs > most_cells).nonzero()[0][:1]:
            raise RowError(
                int(row),
                f"{self.name} cannot compare {own[row]:,} words with {theirs[row]:,}: the product "
                f"may be at most {most_cells:,}; score shorter texts",
            )


class Rouge1(Rouge):
    """The F1 of shared words, as rouge-score computes it."""

    kind = "rouge1"

    def _hits(self, split: Split, pairs: IdPairs, threads: int) -> Ints:
        return match_ngrams(split.whole, pairs, self._order, threads)[:, -1]


class Rouge2(Rouge1):
    """The F1 of shared word bigrams, as rouge-score computes it."""

    kind = "rouge2"

    def configure(self, options: Options) -> None:
        super().configure(options)
        self._order = options.integer("ngram", 2, 2, 9, signed="ngram" in options.given)


class RougeL(Rouge):
    """The F1 of the longest common subsequence of words, as rouge-score computes it."""

    kind = "rougeL"

    def _hits(self, split: Split, pairs: IdPairs, threads: int) -> Ints:
        self._check_size(split.whole, pairs, 2**38)
        return lcs_lengths(split.whole, pairs, threads)


class RougeLsum(Rouge):
    """ROUGE-L sentence by sentence, as rouge-score computes it."""

    kind = "rougeLsum"

    def configure(self, options: Options) -> None:
        super().configure(options)
        usual = "lines" if self._tokenize == "ascii" else "auto"
        self.sentences = options.choice("sentences", ("auto", "lines", "rule"), usual)

    def _hits(self, split: Split, pairs: IdPairs, threads: int) -> Ints:
        self._check_size(split.whole, pairs, 2**31)
        # Blank lines would each cost a pass over the other text.
        worded = split.sentences.lengths > 0
        ids, offsets, vocabulary = split.sentences
        sentences = Tokens(ids, np.append(0, offsets[1:][worded]), vocabulary)
        first = offsets_of(worded)[split.first_sentence]
        return union_lcs_lengths(sentences, first, pairs, threads)
