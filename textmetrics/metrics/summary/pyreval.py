"""PyrEval (Gao et al., 2019): the pyramid method, with sentence vectors in place of people."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NoReturn

import numpy as np

from textmetrics.contract.listing import Listing
from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.errors import InputError, RowError
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged, offsets_of, runs_within
from textmetrics.embedders.sentence_vectors import SentenceReader
from textmetrics.encoders import pinned
from textmetrics.text.clauses import split_clauses
from textmetrics.text.segments import has_words

MOST_CLAUSES = 2500  # of one text
MOST_PYRAMID_CLAUSES = 10_000
_CHARACTERS_AT_ONCE = 1 << 19
# Cosines are rounded, so that equal clauses tie whatever order their products were summed in.
_DECIMALS = 9


def group_clauses(cosines: Doubles, reference: Ints, cut: float) -> list[list[int]]:
    """Content units, as clause numbers. The most similar pairs join first.

    A unit has one clause of a ``reference`` at most, and all its cosines reach ``cut``.
    """
    fits = (cosines >= cut) & (reference[:, None] != reference)
    left, right = np.nonzero(np.triu(fits))
    order = np.argsort(-cosines[left, right], kind="stable")
    unit_of = list(range(len(reference)))
    units = {clause: [clause] for clause in unit_of}
    for i, j in zip(left[order].tolist(), right[order].tolist(), strict=True):
        # Row u of fits says whether all of unit u fits all of another.
        if fits[a := unit_of[i], b := unit_of[j]] and a != b:
            fits[a] = fits[:, a] = fits[a] & fits[b]
            for clause in units[b]:
                unit_of[clause] = a
            units[a] += units.pop(b)
    return sorted(map(sorted, units.values()), key=lambda unit: (-len(unit), unit))


def assign(similarity: Doubles, weights: Doubles, least: float) -> dict[int, int]:
    """The one-to-one matching of clauses to units with the most weight; of those, the closest."""
    from scipy.optimize import linear_sum_assignment

    allowed = similarity >= least
    # Weights are whole, and all the similarities together add less than one.
    gains = np.where(allowed, weights + similarity / (len(similarity) + 1), 0)
    pairs = zip(*linear_sum_assignment(gains, maximize=True), strict=True)
    return {int(clause): int(unit) for clause, unit in pairs if allowed[clause, unit]}


@dataclass(frozen=True)
class _Clauses:
    texts: list[str]
    vectors: Doubles  # of unit length
    truncated: bool


@dataclass(frozen=True)
class _Pyramid:
    """Content units, the heaviest first. A unit's centre is the mean of its clauses' vectors."""

    labels: list[str]
    centres: Doubles
    weights: Doubles
    references: int


class PyrEval(Metric):
    """The weight of the references' content units that the candidate's clauses express."""

    kind = "pyreval"
    range = (0.0, math.inf)
    parts = ("raw", "quality", "coverage")
    least_references = 2

    def configure(self, options: Options) -> None:
        options.defaults.update(pinned.MINILM)
        self._reader = SentenceReader(options)
        self._percentile = options.number("percentile", 83, zero_allowed=True)
        self._least = options.number("min_similarity", 0.5, zero_allowed=True)
        for key, most in (("percentile", 100), ("min_similarity", 1)):
            if options.signed[key] > most:
                raise options.refuse(key, options.raw(key), f"a number from 0 to {most}")
        self._sure = options.number("sure_similarity", max(0.7, self._least), zero_allowed=True)
        if not self._least <= self._sure <= 1:
            raise options.refuse("sure_similarity", self._sure, "a number from min_similarity to 1")
        options.finish()
        self._reader.prepare()

    def pairwise(self, candidates: Iterable[str], references: Iterable[str]) -> NoReturn:
        raise InputError(f"{self.name} needs two or more references at once; use score")

    def _read(self, first_rows: dict[str, int]) -> dict[str, _Clauses]:
        split = [list(islice(split_clauses(text), MOST_CLAUSES + 1)) for text in first_rows]
        long = [len(clauses) > MOST_CLAUSES for clauses in split]
        rows = np.array(list(first_rows.values()))
        if any(long) and self.signed["overflow"] != "truncate":
            raise RowError(
                int(rows[long].min()),
                f"a text has more than {MOST_CLAUSES} clauses; shorten it, or give "
                "overflow=truncate",
            )
        split = [clauses[:MOST_CLAUSES] for clauses in split]
        counts = list(map(len, split))
        read = self._reader.read([c for own in split for c in own], rows.repeat(counts).tolist())
        vectors = read.vectors.astype(np.float64)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
        offsets = offsets_of(counts)
        cut = (Ragged(read.truncated, offsets).sums() > 0) | long
        return dict(
            zip(first_rows, map(_Clauses, split, Ragged(vectors, offsets), cut), strict=True)
        )

    def _build(self, references: Sequence[_Clauses], row: int) -> _Pyramid:
        texts = [text for reference in references for text in reference.texts]
        if len(texts) > MOST_PYRAMID_CLAUSES:
            raise RowError(
                row, f"the references have over {MOST_PYRAMID_CLAUSES:,} clauses; give fewer"
            )
        vectors = np.concatenate([reference.vectors for reference in references])
        owner = np.arange(len(references)).repeat([len(each.texts) for each in references])
        cosines = (vectors @ vectors.T).round(_DECIMALS)
        cut = np.percentile(cosines[owner[:, None] < owner], self._percentile)
        # Short references have so few pairs that a percentile alone would part plain paraphrases.
        units = group_clauses(cosines, owner, float(np.clip(cut, self._least, self._sure)))
        centres = np.array([vectors[unit].mean(axis=0) for unit in units])
        weights = np.array(list(map(len, units)), np.float64)
        return _Pyramid([texts[unit[0]] for unit in units], centres, weights, len(references))

    def _match(self, summary: _Clauses, pyramid: _Pyramid) -> tuple[list[float], list[Any]]:
        weights = pyramid.weights
        similarity = (summary.vectors @ pyramid.centres.T).round(_DECIMALS)
        entries: list[dict[str, Any]] = [
            {"clause": text, "unit": None, "weight": 0, "similarity": None}
            for text in summary.texts
        ]
        for clause, unit in assign(similarity, weights, self._least).items():
            entries[clause].update(unit=pyramid.labels[unit], weight=int(weights[unit]))
            entries[clause]["similarity"] = float(similarity[clause, unit])
        raw = sum(entry["weight"] for entry in entries)
        sizes = len(entries), int(weights.sum()) // pyramid.references
        quality, coverage = (raw / weights[:size].sum() for size in sizes)
        return [(quality + coverage) / 2, raw, quality, coverage], entries

    def measure(self, rows: Rows) -> Measured:
        # In sorted order, since ties in the grouping go by position.
        references = [tuple(sorted(filter(has_words, own))) for own in rows.fields["references"]]
        for row, texts in enumerate(references):
            if 0 < len(texts) < self.least_references:
                raise RowError(
                    row,
                    f"{self.name} weighs content by how many references have it, and there is "
                    "only one; give a list of two or more",
                )
        results, details = np.zeros((len(rows), 4)), [list[Any]() for _ in references]
        empty, truncated = np.zeros((2, len(rows)), bool)
        order = sorted(range(len(rows)), key=references.__getitem__)
        sizes = [len(rows.candidates[row]) + sum(map(len, references[row])) + 64 for row in order]
        for run in runs_within(sizes, _CHARACTERS_AT_ONCE):
            first_rows: dict[str, int] = {}
            for row in sorted(order[run]):
                for text in (rows.candidates[row], *references[row]):
                    first_rows.setdefault(text, row)
            clauses, pyramids = self._read(first_rows), {}
            for row in order[run]:
                summary, texts = clauses[rows.candidates[row]], references[row]
                truncated[row] = summary.truncated or any(clauses[t].truncated for t in texts)
                empty[row] = not texts or not summary.vectors.any()
                if not empty[row]:
                    if texts not in pyramids:
                        pyramids[texts] = self._build([clauses[text] for text in texts], row)
                    results[row], details[row] = self._match(summary, pyramids[texts])
        values, *parts = results.T.copy()
        flags = {"empty": empty, "truncated": truncated}
        return Measured(values, dict(zip(self.parts, parts, strict=True)), flags, details)

    def explain_row(self, row: Rows) -> Listing:
        measured = self.measure(row)
        self.warn_of(measured.flags)
        assert measured.values is not None and measured.details is not None
        figures = ", ".join(f"{part} {own[0]:.4g}" for part, own in measured.parts.items())
        caption = f"Each clause and the content unit that it expresses; {figures}."
        score, entries = float(measured.values[0]), measured.details[0]
        return Listing(score, self.signature, caption, entries, "clause", "weight")
