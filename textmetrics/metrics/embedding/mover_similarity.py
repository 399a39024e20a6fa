"""Word, Sentence, and Sentence and Word Mover's Similarity (Clark et al., 2019)."""

from __future__ import annotations

import numpy as np

from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged
from textmetrics.core.threads import resolve_threads
from textmetrics.embedders.reader import Embedded, Reader
from textmetrics.encoders import pinned
from textmetrics.metrics.embedding.base import Items
from textmetrics.metrics.embedding.mover import LONGEST_TEXT, MoverMetric
from textmetrics.ngrams.aggregate import aggregate
from textmetrics.ngrams.spans import run_spans
from textmetrics.text.segments import locate_pieces
from textmetrics.text.stop_words import STOP_LISTS

_WORD, _SENTENCE = 0, 1


class WordMoverSimilarity(MoverMetric):
    """exp(-cost) of moving the candidate's content words onto the reference's."""

    kind = "wms"
    range = (0.0, 1.0)
    _units: tuple[int, ...] = (_WORD,)

    def configure(self, options: Options) -> None:
        options.defaults.update(pinned.MINILM)
        self.reader = Reader(
            options, lambda _, depth: [depth], unit=False, longest=LONGEST_TEXT, takes_tensors=True
        )
        self._stop_words = options.words(
            "stop_words", STOP_LISTS, "english" if not options.is_foreign else "none"
        )
        self._read_solver(options)
        self._finish_configuring(options, multi_reference="mean")

    def _items(self, embedded: Embedded, side: int) -> Items:
        tokenizer, ids = self.reader.tokenizer, embedded.ids
        own = Ragged(np.arange(len(ids.values)), ids.offsets).select(~tokenizer.is_frame(ids))
        places = np.concatenate(
            [
                locate_pieces(
                    text,
                    tokenizer.spans(text, count),
                    self._stop_words,
                    self.reader.keeps_last_words,
                )
                for text, count in zip(embedded.texts, own.lengths, strict=True)
            ],
            axis=1,
        )
        kept = places[_WORD] >= 0
        tokens = own.select(kept)
        runs = [run_spans(labels[kept], tokens.offsets) for labels in places]
        # A word's pieces share a weight of 1, so a sentence is the mean of its words and weighs
        # their number. Together, words and sentences then have half the mass each.
        pieces = np.diff(runs[_WORD].values).ravel()
        spans = Ragged.pack(
            [np.concatenate([runs[u][t] for u in self._units]) for t in range(len(ids))]
        )
        vectors, masses = aggregate(
            embedded.vectors,
            Ragged(embedded.rows[tokens.values], tokens.offsets),
            np.repeat(1 / pieces, pieces),
            spans,
            "mean",
            threads=resolve_threads(self.threads),
        )
        return Items(vectors, masses, tokens.lengths > 0, tokens.values, spans.values)

    def _compare(self, left: Items, right: Items, pairs: Ints) -> Doubles:
        return np.exp(-self.moving_cost(left, right, pairs))[:, None]


class SentenceMoverSimilarity(WordMoverSimilarity):
    """exp(-cost) of moving the candidate's sentences onto the reference's."""

    kind = "sms"
    _units = (_SENTENCE,)


class SentenceAndWordMoverSimilarity(WordMoverSimilarity):
    """exp(-cost) of moving words and sentences together, in one problem."""

    kind = "swms"
    _units = (_WORD, _SENTENCE)
