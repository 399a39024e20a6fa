"""What the metrics over token vectors share: chunks of rows, distinct texts and pairs.

A subclass says how a text becomes weighted items, and how two texts' items compare.
"""

from __future__ import annotations

import dataclasses
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.errors import RowError
from textmetrics.core.ragged import Ragged, offsets_of, runs_within
from textmetrics.core.threads import resolve_threads
from textmetrics.metrics.metric import Metric
from textmetrics.metrics.options import Options
from textmetrics.metrics.reader import Embedded, Reader, read_together
from textmetrics.metrics.rows import Rows
from textmetrics.metrics.scores import Measured
from textmetrics.metrics.weighting import Weighting
from textmetrics.ngrams.aggregate import Ints

CANDIDATE, REFERENCE = 0, 1
# The token vectors of one chunk. Under glibc's 32 MB, above which memory is mapped afresh.
_CHUNK_BYTES = 24 << 20
_GPU_CHUNK_BYTES = 256 << 20  # enough problems to fill a GPU
_LEAST_CHARACTERS = 24_000  # enough for a few full batches
_PAIRS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Items:
    """Each text as weighted vectors. ``worded`` marks the texts that have something to score.

    The vectors may be on a GPU; all else is on the host.
    For explanations: item i is made of the tokens ``tokens[slice(*spans[i])]``.
    """

    vectors: Ragged
    weights: Ragged
    worded: NDArray[np.bool_]
    tokens: Ints
    spans: Ints


class Chunk:
    """Some rows as distinct texts, candidates first, and the pairs of them to compare."""

    def __init__(self, rows: Rows, field: str, members: list[int]) -> None:
        others = [rows.fields[field][row] for row in members]
        left: dict[str, int] = {}
        right: dict[str, int] = {}
        first = [left.setdefault(rows.candidates[row], len(left)) for row in members]
        second = [right.setdefault(text, len(right)) for texts in others for text in texts]
        counts = list(map(len, others))
        self.texts, self.candidates = [*left, *right], len(left)
        self.pairs = np.stack([np.repeat(first, counts), second], axis=1)
        self.starts = offsets_of(counts)[:-1]
        self.rows = np.full(len(self.texts), len(rows))  # the first row that has each text
        np.minimum.at(
            self.rows, self.pairs + np.array([0, len(left)]), np.repeat(members, counts)[:, None]
        )


class EmbeddingMetric(Metric):
    _reader: Reader
    _weighting = Weighting("uniform")
    _multi_reference: str

    @abstractmethod
    def _items(self, embedded: Embedded, side: int) -> Items: ...

    @abstractmethod
    def _compare(self, left: Items, right: Items, pairs: Ints) -> NDArray[np.float64]:
        """[pairs, 1 + parts]: the value, then the parts. Both texts of each pair have weight."""

    def _empty_result(self) -> list[float]:
        return [self.worst] * (1 + len(self.parts))

    def _finish_configuring(self, options: Options, multi_reference: str) -> None:
        self._multi_reference = options.choice("multi_reference", ("mean", "max"), multi_reference)
        self.fits_references = self._weighting.unfitted
        options.finish()
        self._reader.prepare()

    @property
    def reader(self) -> Reader:
        return self._reader

    def fit_references(self, references: Iterable[str]) -> Self:
        if not self.fits_references:
            return self
        return self.with_weighting(self._weighting.fit(references, self._reader))

    def with_weighting(self, weighting: Weighting) -> Self:
        """A twin with other token weights, which shares the encoder and the cache."""
        fitted = object.__new__(type(self))
        vars(fitted).update(vars(self), fits_references=weighting.unfitted, _weighting=weighting)
        fitted._given = self._given | {"idf": weighting}
        fitted._signed = self._signed | {"idf": weighting.label}
        return fitted

    @property
    def _shared_work(self) -> Hashable:
        return self._reader.shared_work

    def _measure(self, rows: Rows) -> Measured:
        return self._measure_together([self], rows)[0]

    @classmethod
    def _measure_together(cls, metrics: Sequence[Self], rows: Rows) -> list[Measured]:
        readers = [metric._reader for metric in metrics]
        threads = min(resolve_threads(metric._threads) for metric in metrics)
        fields = [metric.needs[0] for metric in metrics]
        results = [np.empty((1 + len(metric.parts), len(rows))) for metric in metrics]
        flags = [np.empty((2, len(rows)), bool) for _ in metrics]
        for members in _plan_chunks(rows, set(fields), readers):
            by_field = {field: Chunk(rows, field, members) for field in set(fields)}
            chunks = [by_field[field] for field in fields]
            texts, blamed = [c.texts for c in chunks], [c.rows.tolist() for c in chunks]
            embedded = read_together(readers, texts, blamed, chunks[0].candidates, threads)
            for index, metric in enumerate(metrics):
                found = metric._measure_chunk(chunks[index], embedded[index])
                results[index][:, members], flags[index][:, members] = found
        return [
            Measured(
                result[0],
                dict(zip(metric.parts, result[1:], strict=True)),
                {"empty": flag[0], "truncated": flag[1]},
            )
            for metric, result, flag in zip(metrics, results, flags, strict=True)
        ]

    def _measure_chunk(
        self, chunk: Chunk, embedded: Embedded
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        left, right = self._sides(chunk, embedded)
        results, scored = self._compare_all(left, right, chunk.pairs)
        # An empty reference among several is a gap, and is left out.
        counts = np.add.reduceat(scored, chunk.starts, dtype=np.int64)
        results[~scored] = 0 if self._multi_reference == "mean" else np.nan
        if self._multi_reference == "mean":
            reduced = np.add.reduceat(results, chunk.starts) / np.maximum(counts, 1)[:, None]
        else:
            reduced = (np.fmax if self.higher_is_better else np.fmin).reduceat(
                results, chunk.starts
            )
        reduced[counts == 0] = self._empty_result()
        cut = embedded.truncated[chunk.pairs + np.array([0, chunk.candidates])].any(axis=1)
        return reduced.T, np.stack([counts == 0, np.logical_or.reduceat(cut, chunk.starts)])

    def _sides(self, chunk: Chunk, embedded: Embedded) -> tuple[Items, Items]:
        left = self._items(embedded.part(0, chunk.candidates), CANDIDATE)
        right = self._items(embedded.part(chunk.candidates, len(chunk.texts)), REFERENCE)
        self._refuse_weightless(right, chunk.rows[chunk.candidates :])
        return left, right

    def _refuse_weightless(self, references: Items, rows: Ints) -> None:
        weightless = references.worded & (references.weights.sums() == 0)
        if weightless.any():
            raise RowError(
                int(rows[weightless].min()),
                "the IDF table leaves a reference with no weight, since each of its words is in "
                "every text that the table was fitted on; fit it on more and different texts, or "
                "give idf=uniform",
            )

    def _compare_all(
        self, left: Items, right: Items, pairs: Ints
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """The results of all pairs, and which of them had something on both sides."""
        scored = (left.worded & (left.weights.sums() > 0))[pairs[:, 0]] & right.worded[pairs[:, 1]]
        results = np.tile(self._empty_result(), (len(pairs), 1)).astype(np.float64)
        if scored.any():
            results[scored] = self._compare(left, right, pairs[scored])
        return results, scored

    def _pairwise(self, candidates: list[str], references: list[str]) -> NDArray[np.float64]:
        rows = {
            text: row
            for texts in (references, candidates)
            for row, text in reversed(list(enumerate(texts)))
        }
        texts, threads = list(rows), resolve_threads(self._threads)
        (embedded,) = read_together([self._reader], [texts], [list(rows.values())], 0, threads)
        # The references come first among the distinct texts.
        count = len(set(references))
        tables = self._weighting.tables
        left = right = self._items(embedded, CANDIDATE)
        if tables and tables[0].digest != tables[1].digest:
            right = self._items(embedded.part(0, count), REFERENCE)
        is_reference = np.arange(len(right.worded)) < count
        checked = dataclasses.replace(right, worded=right.worded & is_reference)
        self._refuse_weightless(checked, np.array(list(rows.values()))[: len(is_reference)])

        place = {text: index for index, text in enumerate(texts)}
        first, down = np.unique([place[text] for text in candidates], return_inverse=True)
        across = [place[text] for text in references]
        matrix, scored = np.empty((len(first), count)), np.empty((len(first), count), bool)
        for block in runs_within(np.full(len(first), count), _PAIRS_AT_ONCE):
            pairs = np.stack(np.meshgrid(first[block], np.arange(count), indexing="ij"), axis=-1)
            results, found = self._compare_all(left, right, pairs.reshape(-1, 2))
            matrix[block], scored[block] = (
                results[:, 0].reshape(-1, count),
                found.reshape(-1, count),
            )
        cut = embedded.truncated[first] | embedded.truncated[:count].any()
        self._report({"empty": np.asarray(~scored[down].all(axis=1)), "truncated": cut[down]})
        return matrix[down][:, across]

    def _best_pair(self, row: Rows) -> tuple[float, list[tuple[list[str], Items, int]]]:
        """For explanations: the row's score, and the labels, items and index of the candidate and
        of the reference that it scores best against. The list is empty if nothing was scored."""
        chunk, threads = Chunk(row, self.needs[0], [0]), resolve_threads(self._threads)
        (embedded,) = read_together(
            [self._reader], [chunk.texts], [chunk.rows.tolist()], 1, threads
        )
        reduced, flags = self._measure_chunk(chunk, embedded)
        self._report({"empty": flags[0], "truncated": flags[1]})
        if flags[0, 0]:
            return float(reduced[0, 0]), []
        left, right = self._sides(chunk, embedded)
        results, scored = self._compare_all(left, right, chunk.pairs)
        merit = np.where(
            scored, results[:, 0] if self.higher_is_better else -results[:, 0], -np.inf
        )
        best = int(chunk.pairs[merit.argmax(), 1])
        return float(reduced[0, 0]), [
            (self._labels(embedded.part(0, 1), left, 0), left, 0),
            (self._labels(embedded.part(1, len(chunk.texts)), right, best), right, best),
        ]

    def _labels(self, embedded: Embedded, items: Items, index: int) -> list[str]:
        tokens = items.tokens - embedded.ids.offsets[index]
        groups = [tokens[a:b] for a, b in Ragged(items.spans, items.weights.offsets)[index]]
        return self._reader.tokenizer.spell(embedded.texts[index], embedded.ids[index], groups)


def _plan_chunks(rows: Rows, fields: set[str], readers: Sequence[Reader]) -> Iterator[list[int]]:
    """Rows in chunks of bounded memory. Those that share their references go together."""
    columns = [rows.fields[field] for field in sorted(fields)]
    longest = 4 * max(reader.max_tokens for reader in readers)
    # In characters, at about four to a token.
    sizes = np.fromiter(map(len, rows.candidates), np.int64, len(rows)).clip(max=longest) + 16
    leaders = np.empty((len(columns), len(rows)), np.int64)
    for column, own in zip(columns, leaders, strict=True):
        first: dict[tuple[str, ...], int] = {}
        own[:] = [first.setdefault(texts, row) for row, texts in enumerate(column)]
    order = np.lexsort(leaders[::-1])
    # Texts count anew wherever they come back, as those of a second field can in every chunk.
    for column, own in zip(columns, leaders, strict=True):
        opening = order[np.diff(own[order], prepend=-1) != 0].tolist()
        sizes[opening] += [sum(min(len(t), longest) + 16 for t in column[r]) for r in opening] or 0
    widths = {getattr(reader, "view", None): reader.width for reader in readers}
    budget = _GPU_CHUNK_BYTES if readers[0].kernels else _CHUNK_BYTES
    for run in runs_within(sizes[order], max(budget // sum(widths.values()), _LEAST_CHARACTERS)):
        yield order[run].tolist()
