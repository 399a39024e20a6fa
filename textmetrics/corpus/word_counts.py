"""IDF tables from files. Each chunk is counted alone and the counts are added, so Ray can do it."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass
from functools import reduce
from typing import Any

from textmetrics.contract.metric import Metric
from textmetrics.core.caching import cached_property
from textmetrics.core.columns import nested_column
from textmetrics.core.errors import BadRow, InputError
from textmetrics.core.progress import Progress
from textmetrics.corpus.chunks import Chunks
from textmetrics.corpus.engine import Engine
from textmetrics.corpus.scoring import Chunk, malformed_rows
from textmetrics.embedders.idf import WHOLE, Idf
from textmetrics.embedders.weighting import Weighting
from textmetrics.encoders.source import open_source
from textmetrics.metrics.embedding.base import EmbeddingMetric


def chunk_texts(chunk: Chunk, field: str, skip_errors: bool) -> list[str]:
    """Every text in one field of the rows that are well formed."""
    errors = malformed_rows(chunk.fields, chunk.fields.keys() - {"candidates", field})
    if errors and not skip_errors:
        raise BadRow(f"{chunk.places.place(min(errors))}: {errors[min(errors)]}")
    good = [value for row, value in enumerate(chunk.fields[field]) if row not in errors]
    return [text for texts in nested_column(good, field) for text in texts]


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
        return cls(metric.given["encoder"], metric.given.get("revision"), metric.reader.max_tokens)


@dataclass
class _Count:
    vocabulary: Vocabulary
    field: str
    skip_errors: bool

    @cached_property
    def _source(self) -> Any:
        return open_source(self.vocabulary.encoder, self.vocabulary.revision)

    def __call__(self, chunk: Chunk) -> tuple[Idf | None, int]:
        texts = chunk_texts(chunk, self.field, self.skip_errors)
        limit = self.vocabulary.max_tokens or WHOLE
        table = Idf.count(texts, self._source.tokenizer, limit) if texts else None
        return table, chunk.position

    def whole(self, shard: Chunks) -> Idf | None:
        return reduce(_add, (self(chunk)[0] for chunk in shard.after(0)), None)


def _add(total: Idf | None, table: Idf | None) -> Idf | None:
    return total + table if total and table else total or table


def count_words(
    vocabulary: Vocabulary,
    chunks: Chunks,
    field: str,
    engine: Engine,
    progress: Progress,
    by_shard: bool = False,
) -> Idf:
    total, count = None, _Count(vocabulary, field, chunks.skip_errors)
    if by_shard:
        with closing(engine.each(count.whole, shards := list(chunks.shards()))) as tables:
            for done, (_, table) in enumerate(tables, 1):
                total = _add(total, table)
                progress("counting words", done, len(shards))
    else:
        size = chunks.source.size or 0
        with closing(engine.map(count, chunks)) as counted:
            for table, position in counted:
                total = _add(total, table)
                progress("counting words", position, size)
    if total is None:
        raise InputError("the input has no texts to count words in; check the file")
    return total


def fit_on_references(
    metric: Metric, chunks: Chunks, engine: Engine, progress: Progress, by_shard: bool
) -> Metric:
    """As ``metric.fit_references`` on all references of the input."""
    if isinstance(metric, EmbeddingMetric):
        table = count_words(Vocabulary.of(metric), chunks, "references", engine, progress, by_shard)
        if metric.weighting.expected in ("", table.digest):
            return type(metric)(**metric.given | {"idf": Weighting("references", (table, table))})
    pieces = (chunk_texts(chunk, "references", chunks.skip_errors) for chunk in chunks.after(0))
    return metric.fit_references(text for texts in pieces for text in texts)
