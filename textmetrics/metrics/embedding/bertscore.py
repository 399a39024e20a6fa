"""BERTScore (Zhang et al., 2020)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from textmetrics.contract.rows import Rows
from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.devices import to_host
from textmetrics.core.errors import InputError
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged
from textmetrics.core.threads import resolve_threads
from textmetrics.embedders.reader import Embedded, Reader
from textmetrics.embedders.weighting import read_weighting
from textmetrics.encoders import pinned
from textmetrics.encoders.source import Model
from textmetrics.metrics.embedding.alignment import Alignment
from textmetrics.metrics.embedding.base import EmbeddingMetric, Items
from textmetrics.metrics.embedding.bertscore_tables import (
    encoder_for,
    english_baseline,
    tuned_layer,
)
from textmetrics.ngrams.aggregate import aggregate
from textmetrics.ngrams.matching import greedy_match
from textmetrics.ngrams.spans import ngram_spans

LONGEST_TEXT = 16_384


def _default_layer(model: Model, depth: int) -> Sequence[int]:
    return [tuned_layer(model.name) or depth]


def _read_baseline(options: Options) -> Doubles:
    """The figures that rescaling maps to 0, for F1, precision, recall and F1."""
    if not options.flag("rescale", "baseline" in options.given):
        return np.zeros(4)
    published = english_baseline(options.signed["encoder"], options.signed.get("layers"))
    given = options.raw("baseline", None if options.is_foreign else published)
    if given is None:
        raise InputError(
            "bertscore: there is no published baseline for this encoder and layer; give "
            "baseline=[precision,recall,f1], the mean scores of unrelated texts"
        )
    try:
        baseline = np.array(given, np.float64)
    except (TypeError, ValueError):
        baseline = np.empty(0)
    if baseline.shape != (3,) or not (abs(baseline) < 1).all():
        raise options.refuse("baseline", given, "[precision,recall,f1], each between -1 and 1")
    options.sign("baseline", baseline.tolist())
    return baseline[[2, 0, 1, 2]]


class BertScore(EmbeddingMetric):
    """F1 of the cosines between each token and its best match in the other text."""

    kind = "bertscore"
    range = (-1.0, 1.0)
    parts = ("precision", "recall", "f1")

    def configure(self, options: Options) -> None:
        name = encoder_for(options.language or "en")
        options.defaults.update(encoder=name, revision=pinned.COMMITS.get(name))
        self.reader = Reader(
            options, _default_layer, unit=True, longest=LONGEST_TEXT, takes_tensors=True
        )
        self.weighting = read_weighting(options, self.reader)
        self._baseline = _read_baseline(options)
        self.range = (float(self._rescale(-1.0)[0]), 1.0)
        self._finish_configuring(options, multi_reference="max")

    def _rescale(self, values: float | Doubles) -> Doubles:
        return (values - self._baseline) / (1 - self._baseline)

    def _empty_result(self) -> list[float]:
        return self._rescale(0.0).tolist()

    def _items(self, embedded: Embedded, side: int) -> Items:
        tokenizer, ids = self.reader.tokenizer, embedded.ids
        frame = tokenizer.is_frame(ids)
        kept = ~(frame | tokenizer.lacks_vector(ids)) if self.reader.static else np.ones_like(frame)
        rows = Ragged(embedded.rows, ids.offsets).select(kept)
        spans, threads = ngram_spans(rows.offsets, 1), resolve_threads(self.threads)
        ones = np.ones(len(rows.values))
        vectors, _ = aggregate(embedded.vectors, rows, ones, spans, "unit", threads=threads)
        weights = self.weighting.weights(ids.values[kept], side)
        # [CLS] and [SEP] weigh nothing but can be matched. As in bert_score, T5's lone end token
        # is neither, and keeps its weight.
        markers = tokenizer.prefix + tokenizer.suffix
        if self.weighting.tables is None and len(markers) > 1:
            weights[np.isin(ids.values[kept], markers)] = 0
        own = kept & ~np.isin(ids.values, markers)
        worded = ids.select(own).lengths > 0
        return Items(
            vectors, Ragged(weights, rows.offsets), worded, np.flatnonzero(kept), spans.values
        )

    def _compare(self, left: Items, right: Items, pairs: Ints) -> Doubles:
        threads = resolve_threads(self.threads)
        found = greedy_match(
            left.vectors, right.vectors, left.weights, right.weights, pairs, threads
        )
        precision, recall = found.T
        total = precision + recall
        f1 = np.divide(2 * precision * recall, total, out=np.zeros(len(total)), where=total != 0)
        return self._rescale(np.stack([f1, precision, recall, f1], axis=1).clip(-1, 1))

    def explain_row(self, row: Rows) -> Alignment:
        score, sides = self._best_pair(row)
        if not sides:
            return Alignment(
                score, self.signature, [], [], np.empty((0, 0)), np.empty((0, 0)), "match"
            )
        (words, left, i), (others, right, j) = sides
        cosines = to_host(left.vectors[i]) @ to_host(right.vectors[j]).T
        a, b = left.weights[i], right.weights[j]
        matches = np.zeros(cosines.shape)
        matches[np.arange(len(a)), cosines.argmax(axis=1)] += a / a.sum() / 2
        matches[cosines.argmax(axis=0), np.arange(len(b))] += b / b.sum() / 2
        return Alignment(score, self.signature, words, others, matches, 1 - cosines, "match")
