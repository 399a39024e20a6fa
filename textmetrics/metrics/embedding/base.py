"""What the metrics over token vectors share: chunks of rows, distinct texts and pairs.

A subclass says how a text becomes weighted items, and how two texts' items compare.
"""

from __future__ import annotations

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles, Ints, Mask
from textmetrics.core.caching import cached_property
from textmetrics.core.errors import RowError
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged, runs_within
from textmetrics.core.threads import resolve_threads
from textmetrics.embedders.reader import Embedded, Reader, read_together
from textmetrics.embedders.weighting import Weighting
from textmetrics.metrics.embedding.chunks import Pairing, has_crowded_row, in_pieces, plan_chunks

CANDIDATE, REFERENCE = 0, 1
_PAIRS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Items:
    """Each text as weighted vectors. ``worded`` marks the texts that have something to score.

    The vectors may be on a GPU; all else is on the host.
    For explanations: item i is made of the tokens ``tokens[slice(*spans[i])]``.
    """

    vectors: Ragged
    weights: Ragged
    worded: Mask
    tokens: Ints
    spans: Ints

    @cached_property
    def totals(self) -> Doubles:
        """Each text's weight."""
        return self.weights.sums()


class EmbeddingMetric(Metric):
    reader: Reader
    weighting = Weighting("uniform")
    multi_reference: str
    # Whether a text has the same items on either side, given the same weights.
    sides_alike = False

    @abstractmethod
    def _items(self, embedded: Embedded, side: int) -> Items: ...

    @abstractmethod
    def _compare(self, left: Items, right: Items, pairs: Ints) -> Doubles:
        """[pairs, 1 + parts]: the value, then the parts. Both texts of each pair have weight."""

    def _empty_result(self) -> list[float]:
        return [self.worst] * (1 + len(self.parts))

    def _finish_configuring(self, options: Options, multi_reference: str) -> None:
        self.multi_reference = options.choice("multi_reference", ("mean", "max"), multi_reference)
        self.fits_references = self.weighting.unfitted
        self.is_quick = self.reader.static or self.reader.kernels is not None
        options.finish()
        self.reader.prepare()

    def fit_references(self, references: Iterable[str]) -> Self:
        if not self.fits_references:
            return self
        return self.with_weighting(self.weighting.fit(references, self.reader))

    def with_weighting(self, weighting: Weighting) -> Self:
        """A twin with other token weights, which shares the encoder and the cache."""
        fitted = object.__new__(type(self))
        vars(fitted).update(vars(self), fits_references=weighting.unfitted, weighting=weighting)
        fitted.given = self.given | {"idf": weighting}
        fitted.signed = self.signed | {"idf": weighting.label}
        return fitted

    @property
    def shared_work(self) -> Hashable:
        return self.reader.shared_work

    def measure(self, rows: Rows) -> Measured:
        return self.measure_together([self], rows)[0]

    @classmethod
    def measure_together(cls, metrics: Sequence[Self], rows: Rows) -> list[Measured]:
        fields = {metric.needs[0] for metric in metrics}
        if not any(has_crowded_row(rows.fields[field]) for field in fields):
            return [measured for measured, _ in cls._measure_rows(metrics, rows)]
        if len(fields) > 1:
            return [metric.measure(rows) for metric in metrics]
        owners, pieces = in_pieces(rows, fields.pop())
        try:
            found = zip(metrics, cls._measure_rows(metrics, pieces), strict=True)
        except RowError as error:
            raise RowError(owners[error.row], error.reason) from None
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        return [
            metric.join_pieces(measured, counts, starts) for metric, (measured, counts) in found
        ]

    def join_pieces(self, measured: Measured, counts: Ints, starts: Ints) -> Measured:
        assert measured.values is not None
        results = np.stack([measured.values, *measured.parts.values()], axis=1)
        (values, *parts), scored = self._over_references(results, counts, starts)
        truncated = np.logical_or.reduceat(measured.flags["truncated"], starts)
        flags = {"empty": scored == 0, "truncated": truncated}
        return Measured(values, dict(zip(self.parts, parts, strict=True)), flags)

    @classmethod
    def _measure_rows(cls, metrics: Sequence[Self], rows: Rows) -> list[tuple[Measured, Ints]]:
        """With the number of references that each row was scored against."""
        readers = [metric.reader for metric in metrics]
        threads = min(resolve_threads(metric.threads) for metric in metrics)
        fields = [metric.needs[0] for metric in metrics]
        results = [np.empty((1 + len(metric.parts), len(rows))) for metric in metrics]
        flags = [np.empty((2, len(rows)), np.int64) for _ in metrics]
        for reader, field in zip(readers, fields, strict=True):
            if not reader.static:
                reader.check_lengths(map(tuple.__add__, zip(rows.candidates), rows.fields[field]))
        for members in plan_chunks(rows, set(fields), readers):
            by_field = {field: Pairing(rows, field, members) for field in set(fields)}
            chunks = [by_field[field] for field in fields]
            texts, blamed = [c.texts for c in chunks], [c.rows for c in chunks]
            embedded = read_together(readers, texts, blamed, chunks[0].candidates, threads)
            places = np.array(members)
            for index, metric in enumerate(metrics):
                found = metric.measure_chunk(chunks[index], embedded[index])
                results[index][:, places], flags[index][:, places] = found
        return [
            (
                Measured(
                    result[0],
                    dict(zip(metric.parts, result[1:], strict=True)),
                    {"empty": flag[0] == 0, "truncated": flag[1] > 0},
                ),
                flag[0],
            )
            for metric, result, flag in zip(metrics, results, flags, strict=True)
        ]

    def measure_chunk(self, chunk: Pairing, embedded: Embedded) -> tuple[Doubles, Ints]:
        """[1 + parts, rows]; and each row's scored references, and whether a text was cut."""
        pairs = chunk.pairs.copy()
        pairs[:, 1] += chunk.candidates
        if self.sides_alike and self.weighting.is_shared:
            items = self._items(embedded, CANDIDATE)
            self._check(items, chunk.candidates, chunk.blame)
            results, scored = self.compare_all(items, items, pairs)
        else:
            results, scored = self.compare_all(*self.sides(chunk, embedded), chunk.pairs)
        reduced, counts = self._over_references(results, scored.astype(np.int64), chunk.starts)
        cut = np.logical_or.reduceat(embedded.truncated[pairs.ravel()], 2 * chunk.starts)
        return reduced, np.array([counts, cut])

    def _over_references(
        self, results: Doubles, weights: Ints, starts: Ints
    ) -> tuple[Doubles, Ints]:
        if len(starts) == len(weights):
            return results.T, weights
        # An empty reference among several is a gap, and is left out.
        counts = np.add.reduceat(weights, starts)
        results[weights == 0] = 0 if self.multi_reference == "mean" else np.nan
        if self.multi_reference == "mean":
            total = np.add.reduceat(results * weights[:, None], starts)
            reduced = total / np.maximum(counts, 1)[:, None]
        else:
            reduced = (np.fmax if self.higher_is_better else np.fmin).reduceat(results, starts)
        reduced[counts == 0] = self._empty_result()
        return reduced.T, counts

    def sides(self, chunk: Pairing, embedded: Embedded) -> tuple[Items, Items]:
        left = self._items(embedded.part(0, chunk.candidates), CANDIDATE)
        right = self._items(embedded.part(chunk.candidates, len(chunk.texts)), REFERENCE)
        lefts, rights = (np.zeros_like(side.worded) for side in (left, right))
        self._check(left, chunk.candidates, lambda own: chunk.blame(np.r_[own, rights]))
        self._check(right, 0, lambda own: chunk.blame(np.r_[lefts, own]))
        return left, right

    def _check(self, items: Items, candidates: int, blame: Callable[[Mask], int]) -> None:
        """The first texts are ``candidates``. ``blame`` gives the row of some texts."""
        if np.count_nonzero(items.totals) == len(items.totals):
            return
        weightless = items.worded & (items.totals == 0)
        weightless[:candidates] = False
        if np.count_nonzero(weightless):
            raise RowError(
                blame(weightless),
                "the IDF table leaves a reference with no weight, since each of its words is in "
                "every text that the table was fitted on; fit it on more and different texts, or "
                "give idf=uniform",
            )

    def compare_all(self, left: Items, right: Items, pairs: Ints) -> tuple[Doubles, Mask]:
        """The results of all pairs, and which of them had something on both sides."""
        scored = (left.worded & (left.totals > 0))[pairs[:, 0]] & right.worded[pairs[:, 1]]
        if np.count_nonzero(scored) == len(pairs) > 0:
            return self._compare(left, right, pairs).astype(np.float64, copy=False), scored
        results = np.tile(self._empty_result(), (len(pairs), 1)).astype(np.float64)
        if scored.any():
            results[scored] = self._compare(left, right, pairs[scored])
        return results, scored

    def measure_pairs(self, candidates: list[str], references: list[str]) -> Doubles:
        rows = {
            text: row
            for texts in (references, candidates)
            for row, text in reversed(list(enumerate(texts)))
        }
        texts, threads = list(rows), resolve_threads(self.threads)
        (embedded,) = read_together([self.reader], [texts], [list(rows.values())], 0, threads)
        # The references come first among the distinct texts.
        count = len(set(references))
        left = right = self._items(embedded, CANDIDATE)
        if not self.weighting.is_shared:
            right = self._items(embedded.part(0, count), REFERENCE)
        is_reference = np.arange(len(right.worded)) < count
        checked = dataclasses.replace(right, worded=right.worded & is_reference)
        blamed = np.array(list(rows.values()))[: len(is_reference)]
        self._check(checked, 0, lambda own: int(blamed[own].min()))

        place = {text: index for index, text in enumerate(texts)}
        first, down = np.unique([place[text] for text in candidates], return_inverse=True)
        across = [place[text] for text in references]
        matrix, scored = np.empty((len(first), count)), np.empty((len(first), count), bool)
        for block in runs_within(np.full(len(first), count), _PAIRS_AT_ONCE):
            pairs = np.stack(np.meshgrid(first[block], np.arange(count), indexing="ij"), axis=-1)
            results, found = self.compare_all(left, right, pairs.reshape(-1, 2))
            matrix[block], scored[block] = (
                results[:, 0].reshape(-1, count),
                found.reshape(-1, count),
            )
        cut = embedded.truncated[first] | embedded.truncated[:count].any()
        self.warn_of({"empty": np.asarray(~scored[down].all(axis=1)), "truncated": cut[down]})
        return matrix[down][:, across]

    def _best_pair(self, row: Rows) -> tuple[float, list[tuple[list[str], Items, int]]]:
        """For explanations: the row's score, and the labels, items and index of the candidate and
        of the reference that it scores best against. The list is empty if nothing was scored."""
        chunk, threads = Pairing(row, self.needs[0], [0]), resolve_threads(self.threads)
        (embedded,) = read_together([self.reader], [chunk.texts], [chunk.rows], 1, threads)
        reduced, flags = self.measure_chunk(chunk, embedded)
        self.warn_of({"empty": flags[0] == 0, "truncated": flags[1] > 0})
        if not flags[0, 0]:
            return float(reduced[0, 0]), []
        left, right = self.sides(chunk, embedded)
        results, scored = self.compare_all(left, right, chunk.pairs)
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
        return self.reader.tokenizer.spell(embedded.texts[index], embedded.ids[index], groups)
