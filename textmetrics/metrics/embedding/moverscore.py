"""MoverScore (Zhao et al., 2019), Sentence Mover Distance and Word Mover's Distance."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from textmetrics._native import ragged, text
from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.caching import cached_property
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged
from textmetrics.core.threads import resolve_threads
from textmetrics.embedders.reader import Embedded, Reader
from textmetrics.embedders.weighting import read_weighting
from textmetrics.metrics.embedding.base import Items
from textmetrics.metrics.embedding.mover import LONGEST_TEXT, MoverMetric
from textmetrics.metrics.embedding.presets import PRESETS, USUAL_LENGTH
from textmetrics.metrics.embedding.tuned import TunedMoverScore
from textmetrics.ngrams.spans import WHOLE_TEXT, ngram_spans
from textmetrics.text.segments import has_words
from textmetrics.text.stop_words import STOP_LISTS

_HEAVIEST_IDF, _USUAL_WINDOW = 16, 512


class MoverScore(MoverMetric):
    """How little it costs to move the candidate's weighted n-grams onto the reference's."""

    kind = "moverscore"
    range = PRESETS["default"].range
    sides_alike = True
    _presets: tuple[str, ...] = (*PRESETS, "tuned")

    def __new__(cls, hashes: Mapping[str, str] | None = None, /, **given: Any) -> Any:
        trained = given.get("checkpoint") is not None and "preset" not in given
        if cls is MoverScore and (trained or given.get("preset") == "tuned"):
            return TunedMoverScore(hashes, **given)
        return super().__new__(cls)

    def configure(self, options: Options) -> None:
        preset = self._preset = PRESETS[options.choice("preset", self._presets, self._presets[0])]
        options.defaults.update(
            preset.defaults, **{"stop_words": "none"} if options.is_foreign else {}
        )
        self.range, self.higher_is_better = preset.range, preset.score is not None
        self._distance = preset.distance
        self.reader = Reader(
            options,
            lambda _, depth: preset.layers(depth),
            unit=preset.unit_tokens,
            longest=LONGEST_TEXT,
            takes_tensors=True,
        )
        self.weighting = read_weighting(options, self.reader)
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
        if self.higher_is_better and options.raw("parts") is not None and options.flag("parts"):
            self.parts = ("precision", "recall")
        self._read_solver(options)
        self._finish_configuring(options, multi_reference="mean")
        if not self.higher_is_better:
            self.bottom = self._longest_distance()

    @cached_property
    def _aggregate(self) -> Callable[..., tuple[Ragged, Ragged]]:
        from textmetrics.ngrams.aggregate import aggregate  # which loads Numba

        return aggregate

    def _longest_distance(self) -> float:
        """What no two texts exceed that fit the encoder: twice the longest item's length."""
        longest = self.reader.longest_vector()
        if self._preset.scale == "sum":
            heaviest = 1.0 if self.weighting.origin == "uniform" else _HEAVIEST_IDF
            longest *= heaviest * min(self._ngram, _USUAL_WINDOW)
        else:
            longest *= 1 + 3 * self._neighbors
        # Rounded up to a power of two, so that every machine has the same.
        return 2.0 ** math.ceil(math.log2(2 * longest or 1))

    def _items(self, embedded: Embedded, side: int) -> Items:
        tokenizer, ids = self.reader.tokenizer, embedded.ids
        frame = tokenizer.is_frame(ids)
        dropped = frame | tokenizer.lacks_vector(ids)
        if self._drop_punctuation:
            dropped |= tokenizer.is_punctuation(ids)
        if self._first_pieces:
            dropped |= tokenizer.continues_word(ids)
        if self._stop_words:
            stopped = dropped | tokenizer.is_among(ids, self._stop_words)
            spared = (ids.select(~stopped).lengths == 0) & self.reader.keeps_last_words
            dropped = np.where(spared.repeat(ids.lengths), dropped, stopped)
        tokens, offsets = ragged.select(~dropped, ids.offsets)
        worded = (offsets[1:] > offsets[:-1]) & text.have_words(list(embedded.texts), has_words)
        if self._preset.weighs_frame and not self.reader.static:
            tokens, offsets = ragged.select(frame | ~dropped, ids.offsets)
        rows = Ragged(embedded.rows[tokens], offsets)
        spans = ngram_spans(rows.offsets, self._ngram)
        vectors, masses = self._aggregate(
            embedded.vectors,
            rows,
            np.minimum(self.weighting.weights(ids.values[tokens], side), self._preset.heaviest),
            spans,
            self._preset.scale,
            neighbors=self._neighbors,
            threads=resolve_threads(self.threads),
        )
        return Items(vectors, masses, worded, tokens, spans.values)

    def _compare(self, left: Items, right: Items, pairs: Ints) -> Doubles:
        values = self.moving_cost(left, right, pairs)
        if self._preset.score is not None:
            low, high = self.range
            values = np.minimum(np.maximum(self._preset.score(values), low), high)
        own, other = pairs[:, 0], pairs[:, 1]
        if self._brevity:
            ratio = left.totals[own] / right.totals[other]
            values *= np.minimum(ratio, 1) ** self._brevity
        if self._preset.strictness:
            values **= (right.weights.lengths[other] / USUAL_LENGTH) ** self._preset.strictness
        if not self.parts or self._preset.score is None:
            return values[:, None]
        cost, shares = self.matched(left, right, pairs)
        return np.c_[values, np.clip(self._preset.score(cost), 0, 1)[:, None] * shares]

    def _empty_result(self) -> list[float]:
        return [self.worst] + [0.0] * len(self.parts)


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
