"""MoverScore (Zhao et al., 2019), Sentence Mover Distance and Word Mover's Distance."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.ragged import Ragged
from textmetrics.core.threads import resolve_threads
from textmetrics.metrics.embedding import Items
from textmetrics.metrics.mover import LONGEST_TEXT, MoverMetric
from textmetrics.metrics.moverscore_presets import PRESETS, USUAL_LENGTH
from textmetrics.metrics.options import Options
from textmetrics.metrics.reader import Embedded, Reader
from textmetrics.metrics.weighting import read_weighting
from textmetrics.ngrams.aggregate import WHOLE_TEXT, Ints, aggregate, ngram_spans
from textmetrics.text.segments import has_words
from textmetrics.text.stop_words import STOP_LISTS


class MoverScore(MoverMetric):
    """How little it costs to move the candidate's weighted n-grams onto the reference's."""

    kind = "moverscore"
    range = PRESETS["default"].range
    _presets: tuple[str, ...] = tuple(PRESETS)

    def _configure(self, options: Options) -> None:
        preset = self._preset = PRESETS[options.choice("preset", self._presets, self._presets[0])]
        options.defaults.update(preset.defaults)
        self.range, self.higher_is_better = preset.range, preset.score is not None
        self._distance = preset.distance
        self._reader = Reader(
            options,
            lambda _, depth: preset.layers(depth),
            unit=preset.unit_tokens,
            longest=LONGEST_TEXT,
            takes_tensors=True,
        )
        self._weighting = read_weighting(options, self._reader)
        if options.raw("ngram") == "all":
            options.sign("ngram", "all")
            self._ngram = WHOLE_TEXT
        else:
            self._ngram = options.integer("ngram", 1, 1, LONGEST_TEXT)
        self._stop_words = options.words("stop_words", STOP_LISTS, "none")
        self._first_pieces = options.choice("subwords", ("all", "first"), "all") == "first"
        self._drop_punctuation = options.choice("punctuation", ("keep", "drop"), "keep") == "drop"
        self._neighbors = options.number("neighbors", 0, zero_allowed=True)
        # Shrinking a score toward 0 is a penalty only where 0 is the worst.
        penalises = self.higher_is_better and self.range[0] == 0
        self._brevity = options.number("brevity", 0, zero_allowed=True) if penalises else 0
        self._read_solver(options)
        self._finish_configuring(options, multi_reference="mean")

    def _items(self, embedded: Embedded, side: int) -> Items:
        tokenizer, ids = self._reader.tokenizer, embedded.ids
        frame = tokenizer.is_frame(ids)
        dropped = frame | tokenizer.lacks_vector(ids)
        if self._drop_punctuation:
            dropped |= tokenizer.is_punctuation(ids)
        if self._first_pieces:
            dropped |= tokenizer.continues_word(ids)
        if self._stop_words:
            dropped |= tokenizer.is_among(ids, self._stop_words)
        worded = ids.select(~dropped).lengths > 0
        worded &= np.fromiter(map(has_words, embedded.texts), bool, len(ids))

        kept = (
            ~dropped | frame if self._preset.weighs_frame and not self._reader.static else ~dropped
        )
        rows = Ragged(embedded.rows, ids.offsets).select(kept)
        spans = ngram_spans(rows.offsets, self._ngram)
        vectors, masses = aggregate(
            embedded.vectors,
            rows,
            self._weighting.weights(ids.values[kept], side).clip(max=self._preset.heaviest),
            spans,
            self._preset.scale,
            neighbors=self._neighbors,
            threads=resolve_threads(self._threads),
        )
        return Items(vectors, masses, worded, np.flatnonzero(kept), spans.values)

    def _compare(self, left: Items, right: Items, pairs: Ints) -> NDArray[np.float64]:
        values = self._moving_cost(left, right, pairs)
        if self._preset.score is not None:
            values = np.clip(self._preset.score(values), *self.range)
        if self._brevity:
            ratio = left.weights.sums()[pairs[:, 0]] / right.weights.sums()[pairs[:, 1]]
            values *= np.minimum(ratio, 1) ** self._brevity
        if self._preset.strictness:
            values **= (
                right.weights.lengths[pairs[:, 1]] / USUAL_LENGTH
            ) ** self._preset.strictness
        return values[:, None]


class SentenceMoverDistance(MoverScore):
    """The distance between the IDF-weighted sums of two texts' token vectors."""

    kind = "smd"
    range = PRESETS[kind].range
    higher_is_better = False
    _presets = (kind,)


class WordMoverDistance(MoverScore):
    """The cost of moving one text's static word vectors onto another's (Kusner et al., 2015)."""

    kind = "wmd"
    range = PRESETS[kind].range
    higher_is_better = False
    _presets = (kind,)
