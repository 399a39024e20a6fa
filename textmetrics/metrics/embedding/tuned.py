"""``moverscore:preset=tuned``: our own model, trained on ratings through the exact solver."""

from __future__ import annotations

import string
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured, OnDemand
from textmetrics.core.arrays import Doubles, Ids, Ints, Mask
from textmetrics.core.errors import RowError
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged, offsets_of, runs_within
from textmetrics.core.threads import resolve_threads
from textmetrics.embedders.checkpoint import read_checkpoint
from textmetrics.embedders.reader import Embedded, read_together
from textmetrics.embedders.tuned_reader import TunedReader
from textmetrics.metrics.charges import Charge, Charges, costliest, word_charges
from textmetrics.metrics.embedding.base import EmbeddingMetric, Items
from textmetrics.metrics.embedding.chunks import Pairing
from textmetrics.metrics.embedding.mover import LONGEST_TEXT
from textmetrics.ngrams.spans import ngram_spans

# A longer reference has its penalty for each stretch of this many tokens.
_PAGE = 256
# References of more characters than this are summaries, of which each holds a part of the truth.
_SUMMARY = 200
_NAME = 5  # words at most
_TOKENS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class TokenItems(Items):
    ids: Ids

    def packed(self) -> tuple[object, ...]:
        return self.vectors.values, self.weights.values, self.ids, self.vectors.offsets


def _recased(reference: str) -> str:
    """The encoder cuts a text in capitals into pieces that match nothing in ordinary case."""
    if not reference.isupper() or len(reference) > _SUMMARY:
        return reference
    return string.capwords(reference) if len(reference.split()) <= _NAME else reference.capitalize()


class TunedMoverScore(EmbeddingMetric):
    """1 / (1 + P), where P sums the penalties that a head reads off the transport plan."""

    kind = "moverscore"
    range = (0.0, 1.0)
    reader: TunedReader
    sides_alike = True

    def configure(self, options: Options) -> None:
        options.choice("preset", ["tuned"], "tuned")
        self.reader = TunedReader(options, read_checkpoint(options, "moverscore-v1"), LONGEST_TEXT)
        self.multi_reference = options.choice("multi_reference", ("auto", "max", "mean"), "auto")
        if options.raw("parts") is not None and options.flag("parts"):
            self.parts = ("precision", "recall")
        options.finish()
        self.reader.prepare()

    def prepare(self, rows: Rows) -> tuple[Rows, Mask | None]:
        """Lists of aliases may hold a few in rare scripts. Beside a readable one they are gaps."""
        if self._literacy:
            kept = self._literacy.without_strays(rows.fields["references"])
            rows = replace(rows, fields={**rows.fields, "references": kept})
        return super().prepare(rows)

    def _items(self, embedded: Embedded, side: int) -> TokenItems:
        vectors, masses, tokens = self.reader.weighted(embedded, resolve_threads(self.threads))
        # Also without a word: a sign or an emoji can be an answer.
        worded = vectors.lengths > 0
        spans = ngram_spans(vectors.offsets, 1).values
        ids = embedded.ids.values[tokens]
        return TokenItems(vectors, Ragged(masses, vectors.offsets), worded, tokens, spans, ids)

    def penalties(self, left: Items, right: Items, pairs: Ints) -> Ragged:
        """For each pair, those of the candidate's tokens and then of the reference's."""
        assert isinstance(left, TokenItems) and isinstance(right, TokenItems)
        threads = resolve_threads(self.threads)
        found = self.reader.head.charge(left.packed(), right.packed(), pairs, threads)
        m, n = left.vectors.lengths[pairs[:, 0]], right.vectors.lengths[pairs[:, 1]]
        share = 1 / np.maximum(n / _PAGE, 1)
        own, theirs = (
            Ragged(left.ids, left.vectors.offsets),
            Ragged(right.ids, right.vectors.offsets),
        )
        for k in np.flatnonzero(m == n).tolist():
            share[k] *= not np.array_equal(own[pairs[k, 0]], theirs[pairs[k, 1]])
        return Ragged(found * share.repeat(m + n), offsets_of(m + n))

    def _compare(self, left: Items, right: Items, pairs: Ints) -> Doubles:
        sizes = left.vectors.lengths[pairs[:, 0]] + right.vectors.lengths[pairs[:, 1]]
        runs = runs_within(sizes, _TOKENS_AT_ONCE)
        sides = np.concatenate([self._side_penalties(left, right, pairs[run]) for run in runs])
        return 1 / (1 + np.c_[sides.sum(axis=1), sides][:, : 1 + len(self.parts)])

    def _side_penalties(self, left: Items, right: Items, pairs: Ints) -> Doubles:
        lengths = np.c_[left.vectors.lengths[pairs[:, 0]], right.vectors.lengths[pairs[:, 1]]]
        penalties = self.penalties(left, right, pairs).values
        return Ragged(penalties, offsets_of(lengths.ravel())).sums().reshape(-1, 2)

    @property
    def shared_work(self) -> Hashable:
        return id(self)

    def _reducing(self, how: str) -> Self:
        vars(twin := object.__new__(type(self))).update(vars(self), multi_reference=how)
        return twin

    def reduction_for(self, references: Sequence[str]) -> str:
        if self.multi_reference != "auto":
            return self.multi_reference
        several = len(references) > 1
        return (
            "mean" if several and sum(map(len, references)) > _SUMMARY * len(references) else "max"
        )

    @classmethod
    def measure_together(cls, metrics: Sequence[Self], rows: Rows) -> list[Measured]:
        return [metric.measure(rows) for metric in metrics]

    def _alternatives(self, references: Sequence[str]) -> tuple[str, ...]:
        """Where the best reference counts, one in capitals is also read in ordinary case."""
        if self.reduction_for(references) == "mean":
            return tuple(references)
        return tuple(dict.fromkeys([*references, *map(_recased, references)]))

    def measure_pairs(self, candidates: list[str], references: list[str]) -> Doubles:
        matrix = super().measure_pairs(candidates, references)
        others = [self._alternatives([text])[-1] for text in references]
        if others == references:
            return matrix
        return np.maximum(matrix, super().measure_pairs(candidates, others))

    def measure(self, rows: Rows) -> Measured:
        ways = np.array(list(map(self.reduction_for, rows.fields["references"])))
        references = list(map(self._alternatives, rows.fields["references"]))
        values = np.empty(len(rows))
        parts = {part: np.empty(len(rows)) for part in self.parts}
        flags = {flag: np.empty(len(rows), bool) for flag in ("empty", "truncated")}
        for way in set(ways.tolist()):
            own = np.flatnonzero(ways == way).tolist()
            some = Rows(
                [rows.candidates[at] for at in own], {"references": [references[at] for at in own]}
            )
            try:
                (found,) = super().measure_together([self._reducing(way)], some)
            except RowError as error:
                raise RowError(own[error.row], error.reason) from None
            values[own] = found.values
            for name, column in (parts | flags).items():
                column[own] = {**found.parts, **found.flags}[name]

        def details(row: int) -> list[dict[str, object]]:
            charges = self.charges(rows.candidates[row], references[row])[1]
            return [charge._asdict() for charge in costliest(charges)]

        return Measured(values, parts, flags, details=OnDemand(len(rows), details))

    def token_costs(
        self, candidate: str, references: Sequence[str]
    ) -> list[tuple[str, Ints, Doubles]]:
        """The candidate and its nearest reference, with their tokens' characters and penalties."""
        chunk = Pairing(
            Rows([candidate], {"references": [self._alternatives(references)]}), "references", [0]
        )
        threads = resolve_threads(self.threads)
        (embedded,) = read_together([self.reader], [chunk.texts], [chunk.rows], 0, threads)
        left, right = self.sides(chunk, embedded)
        pairs = chunk.pairs[left.worded[0] & right.worded[chunk.pairs[:, 1]]]
        if not len(pairs):
            return []
        penalties = self.penalties(left, right, pairs)
        best = int(penalties.sums().argmin())
        texts = candidate, chunk.texts[1 + pairs[best, 1]]
        sides = zip(texts, np.split(penalties[best], left.vectors.lengths), strict=True)
        return [(text, self.reader.spans(text, len(own)), own) for text, own in sides]

    def charges(
        self, candidate: str, references: Sequence[str]
    ) -> tuple[dict[str, str], list[Charge]]:
        sides = dict(
            zip(("candidate", "reference"), self.token_costs(candidate, references), strict=False)
        )
        charges = [charge for side, own in sides.items() for charge in word_charges(side, *own)]
        return {"candidate": candidate} | {side: own[0] for side, own in sides.items()}, charges

    def explain_row(self, row: Rows) -> Charges:
        scores = self.publish(self.measure(row), 1)
        return Charges(
            scores.corpus,
            self.signature,
            *self.charges(row.candidates[0], row.fields["references"][0]),
        )
