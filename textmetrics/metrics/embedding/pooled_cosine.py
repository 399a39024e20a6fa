"""Enc-ref and Enc-doc (Sun and Nenkova, 2019): the cosine of two pooled texts."""

from __future__ import annotations

import numpy as np

from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged
from textmetrics.embedders.reader import Embedded, Reader
from textmetrics.embedders.sentence_vectors import LONGEST_TEXT, Pooler
from textmetrics.encoders import pinned
from textmetrics.metrics.embedding.base import EmbeddingMetric, Items
from textmetrics.ngrams.aggregate import aggregate
from textmetrics.ngrams.matching import greedy_match
from textmetrics.ngrams.spans import WHOLE_TEXT, ngram_spans
from textmetrics.text.segments import has_words


class EncRef(EmbeddingMetric):
    """The cosine of the candidate's pooled token vectors and the reference's."""

    kind = "enc_ref"
    range = (-1.0, 1.0)
    _pooling = "max"

    def configure(self, options: Options) -> None:
        options.defaults.update(pinned.MINILM)
        self.reader = Reader(
            options,
            lambda _, depth: [depth],
            unit=False,
            longest=LONGEST_TEXT,
            takes_tensors=True,
            pools=True,
        )
        self._pool = Pooler(options, self.reader, ("max", "mean"), self._pooling)
        self._finish_configuring(options, multi_reference="mean")

    def _items(self, embedded: Embedded, side: int) -> Items:
        tokenizer, ids = self.reader.tokenizer, embedded.ids
        kept = ~(
            tokenizer.is_frame(ids) & (self._pool.modules is None) | tokenizer.lacks_vector(ids)
        )
        rows = Ragged(embedded.rows, ids.offsets).select(kept)
        spans = ngram_spans(rows.offsets, WHOLE_TEXT)
        pooled = self._pool(embedded.vectors, rows)
        texts = Ragged(np.flatnonzero(rows.lengths), spans.offsets)
        masses = np.ones(len(texts.values))
        units, weights = aggregate(pooled, texts, masses, ngram_spans(texts.offsets, 1), "unit")
        worded = (spans.lengths > 0) & np.fromiter(map(has_words, embedded.texts), bool, len(ids))
        return Items(units, weights, worded, np.flatnonzero(kept), spans.values)

    def _compare(self, left: Items, right: Items, pairs: Ints) -> Doubles:
        cosines = greedy_match(left.vectors, right.vectors, left.weights, right.weights, pairs, 1)
        return cosines[:, :1].clip(-1, 1)


class EncDoc(EncRef):
    """The cosine of the candidate's pooled token vectors and the source's; no reference."""

    kind = "enc_doc"
    needs = ("sources",)
    _pooling = "mean"
