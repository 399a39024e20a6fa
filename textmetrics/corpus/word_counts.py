"""IDF tables from files. Each chunk is counted alone and the counts are added, so Ray can do it."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from textmetrics.core.errors import InputError
from textmetrics.corpus.chunks import Chunks
from textmetrics.corpus.engine import Engine, Watcher
from textmetrics.corpus.scoring import Chunk, malformed_rows
from textmetrics.corpus.source import BadRow
from textmetrics.encoders.source import open_source
from textmetrics.metrics.embedding import EmbeddingMetric
from textmetrics.metrics.metric import Metric
from textmetrics.metrics.weighting import Weighting
from textmetrics.text.idf import Idf


def chunk_texts(chunk: Chunk, field: str, skip_errors: bool) -> list[str]:
    """Every text in one field of the rows that are well formed."""
    errors = malformed_rows(chunk.fields, chunk.fields.keys() - {"candidates", field})
    if errors and not skip_errors:
        raise BadRow(f"{chunk.places.place(min(errors))}: {errors[min(errors)]}")
    good = (value for row, value in enumerate(chunk.fields[field]) if row not in errors)
    return [text for value in good for text in ([value] if isinstance(value, str) else value)]


@dataclass
class Vocabulary:
    """The settings of :meth:`Idf.fit`. Counting with it loads a tokenizer and no weights."""

    encoder: str
    revision: str | None = None
    max_tokens: int | None = None

    @classmethod
    def of(cls, metric: Metric) -> Vocabulary:
        if not isinstance(metric, EmbeddingMetric):
            raise InputError(f"{metric.name} takes no IDF table; name an --encoder instead")
        return cls(
            metric._given["encoder"], metric._given.get("revision"), metric._reader.max_tokens
        )


@dataclass
class _Count:
    vocabulary: Vocabulary
    field: str
    skip_errors: bool

    @cached_property
    def _source(self) -> Any:
        return open_source(self.vocabulary.encoder, self.vocabulary.revision)

    def __call__(self, chunk: Chunk) -> tuple[Idf | None, int, int]:
        texts = chunk_texts(chunk, self.field, self.skip_errors)
        limit = self.vocabulary.max_tokens or self._source.max_tokens
        table = Idf.count(texts, self._source.tokenizer, limit) if texts else None
        return table, len(chunk.places), chunk.position


def count_words(
    vocabulary: Vocabulary, chunks: Chunks, field: str, engine: Engine, watcher: Watcher
) -> Idf:
    watcher.begin("counting words", chunks.source.size)
    total = None
    with closing(engine.map(_Count(vocabulary, field, chunks.skip_errors), chunks)) as counted:
        for table, rows, position in counted:
            total = total + table if total and table else total or table
            watcher.advance(rows, position)
    if total is None:
        raise InputError("the input has no texts to count words in; check the file")
    return total


def fit_on_references(metric: Metric, chunks: Chunks, engine: Engine, watcher: Watcher) -> Metric:
    """As ``metric.fit_references`` on all references of the input."""
    if isinstance(metric, EmbeddingMetric) and not metric._weighting.expected:
        table = count_words(Vocabulary.of(metric), chunks, "references", engine, watcher)
        return type(metric)(**metric._given | {"idf": Weighting("references", (table, table))})
    pieces = (chunk_texts(chunk, "references", chunks.skip_errors) for chunk in chunks.after(0))
    return metric.fit_references(text for texts in pieces for text in texts)
