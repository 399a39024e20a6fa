"""The contract that every metric keeps."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from textmetrics.contract.explanation import Explanation
from textmetrics.contract.rows import COMMON_FIELDS, Rows
from textmetrics.contract.scores import Measured, Scores
from textmetrics.core.arrays import Doubles, Mask
from textmetrics.core.columns import text_column
from textmetrics.core.errors import InputError, warn
from textmetrics.core.options import HASH_PREFIX, Options
from textmetrics.core.spec import format_spec, parse_spec

_UNREADABLE = "have a candidate that the model cannot read, and got the worst value"
_FLAG_WARNINGS = {
    "empty": "have a text with nothing to score, and got the metric's value for that",
    "truncated": "have a text that was cut to the length limit",
    "unreadable": _UNREADABLE,
}
# The options whose defaults have been corrected, and what those that are new stood at before.
_EARLIER: dict[str, Any] = {"unicode": "raw", "unknown": "ignore", "tokenize": "spaces"}
_EARLIER |= {"match": "words", "records": "text", "abstention": None}
_CORRECTED = {*_EARLIER, "overflow", "sentences", "synonyms", "max_tokens", "pooling"}
_CORRECTED |= {"split", "aggregate"}


class Metric(ABC):
    """A way to score text, with its settings. Thread-safe; pickles as its settings.

    Get one from :func:`textmetrics.load`. A subclass sets ``kind`` and the attributes below that
    differ from the defaults, reads its options in ``configure`` and computes in ``measure``.

    Attributes:
        kind: The name under which it is loaded.
        name: The column name of its results.
        needs: The fields that ``score`` needs beside the candidates.
        optional: Further fields that it reads if they are given.
        range: The lowest and the highest value; an end may be infinite.
        higher_is_better: The direction.
        parts: The keys of ``Scores.parts``.
        set_level: Whether it compares whole sets, so that a row has no value of its own.
        bottom: The worst value, where the range has no worst end. No row scores worse.
        is_quick: Whether it scores thousands of rows a second, so that a run takes more at a time.
        signature: Every setting that moves the numbers.
    """

    kind: ClassVar[str]
    needs: tuple[str, ...] = ("references",)
    optional: tuple[str, ...] = ()
    range: tuple[float, float] = (-math.inf, math.inf)
    higher_is_better: bool = True
    parts: tuple[str, ...] = ()
    set_level: bool = False
    # With idf="references". A caller who scores in pieces calls fit_references first.
    fits_references: bool = False
    bottom = math.nan
    is_quick = False
    _spelled: tuple[object, str] = (None, "")

    def __init__(self, hashes: Mapping[str, str] | None = None, /, **given: Any) -> None:
        options = self._read_options(given, hashes or {})
        if earlier := options.earlier_choices():
            options = self._read_options(given | earlier, hashes or {})
        self.given, self.signed, self._asked = options.given, options.signed, given

    def _read_options(self, given: Mapping[str, Any], hashes: Mapping[str, str]) -> Options:
        options = Options(self.kind, given, hashes)
        self.name = options.text("name", self.kind)
        self.threads = options.threads
        # Every metric takes these, so that they can be given to a whole suite.
        _ = options.language, options.raw("unicode")
        self.configure(options)
        # A plug-in's signature is its own, so only a request for raw texts is added to it.
        unsigned = "raw" if type(self).__module__.startswith("textmetrics.") else "nfc"
        self.composes = options.correction("unicode", ("nfc", "raw"), "nfc", unsigned) == "nfc"
        self._literacy = options.literacy
        options.finish()
        return options

    @abstractmethod
    def configure(self, options: Options) -> None:
        """Read the options. Whatever is put into ``options.given`` goes into pickles."""

    @abstractmethod
    def measure(self, rows: Rows) -> Measured:
        """Score checked rows. A row that cannot be scored raises :class:`textmetrics.RowError`."""

    @property
    def signature(self) -> str:
        # A twin, such as one with a fitted table, has other settings in the same place.
        if self._spelled[0] is not self.signed:
            self._spelled = self.signed, format_spec(self.kind, self.signed)
        return self._spelled[1]

    @property
    def usual_fields(self) -> tuple[str, ...]:
        """Those that it needs, or else the references, if it can do with other fields too."""
        return self.needs or tuple(field for field in self.optional if field == "references")

    def as_first_signed(self, signature: str) -> Metric:
        """This metric with the defaults of the first release, if that gave it this signature."""
        (kind, then), now = parse_spec(signature), parse_spec(self.signature)[1]
        changed = {key for key in then.keys() | now.keys() if then.get(key) != now.get(key)}
        if kind != self.kind or "unicode" in then or not changed <= _CORRECTED - {*self._asked}:
            return self
        earlier = {key: then.get(key, _EARLIER.get(key)) for key in changed}
        return type(self)(**self._asked | earlier) if changed else self

    @property
    def worst(self) -> float:
        """What an empty text scores: the worst end of the range, or a stand-in if it has none."""
        end = self.range[0 if self.higher_is_better else 1]
        return end if math.isfinite(end) else self.bottom

    def no_worse(self, values: Doubles) -> Doubles:
        if math.isnan(self.bottom):
            return values
        return (np.maximum if self.higher_is_better else np.minimum)(values, self.bottom)

    def prepare(self, rows: Rows) -> tuple[Rows, Mask | None]:
        """The rows as the metric reads them, and whose candidates were blanked as unreadable."""
        rows = rows.composed() if self.composes else rows
        if self._literacy is None:
            return rows, None
        for field in (*self.needs, *self.optional):
            if field in COMMON_FIELDS and field in rows.fields:
                self._literacy.check(self.name, field, rows.fields[field])
        unreadable = self._literacy.fails_on(rows.candidates)
        if np.count_nonzero(unreadable):
            marked = zip(rows.candidates, unreadable.tolist(), strict=True)
            rows = replace(rows, candidates=["" if lost else text for text, lost in marked])
        return rows, unreadable

    def score(self, candidates: Iterable[str], **fields: Any) -> Scores:
        """Score each candidate.

        ``references[i]``, ``sources[i]`` and ``contexts[i]`` belong to ``candidates[i]``; each is a
        string or a list of strings.
        """
        rows = Rows.check(self.name, candidates, fields, self.needs, self.optional)
        metric = self.fitted(rows)
        rows, unreadable = metric.prepare(rows)
        return metric.publish(metric.settle(metric.measure(rows), unreadable), len(rows.candidates))

    def pairwise(self, candidates: Iterable[str], references: Iterable[str]) -> Doubles:
        """The matrix of every candidate's score against every reference."""
        if self.usual_fields != ("references",):
            raise InputError(f"{self.name} does not compare with references alone; use score")
        left, right = text_column(candidates, "candidates"), text_column(references, "references")
        if not left or not right:
            return np.empty((len(left), len(right)))
        # The two lists may differ in length, which nothing in preparing them minds.
        rows, unreadable = self.prepare(Rows(left, {"references": list(zip(right))}))
        if unreadable is not None and unreadable.any():
            warn(f"{self.name}: {unreadable.sum()} of {len(left)} rows {_UNREADABLE}")
        right = [text for (text,) in rows.fields["references"]]
        return self.no_worse(self.fit_references(right).measure_pairs(rows.candidates, right))

    def measure_pairs(self, candidates: list[str], references: list[str]) -> Doubles:
        """The work of :meth:`pairwise`, for a subclass that can do better than pair by pair."""
        rows = [self.score([text] * len(references), references=references) for text in candidates]
        return np.array([scores.values for scores in rows], np.float64)

    def explain(self, candidate: str, **fields: Any) -> Explanation:
        """Show why one candidate got its score. Takes ``reference``, ``source``, ``context``."""
        columns = {
            key if key.endswith("s") else key + "s": None if value is None else [value]
            for key, value in fields.items()
        }
        rows = Rows.check(self.name, [candidate], columns, self.needs, self.optional)
        rows, unreadable = self.prepare(rows)
        if unreadable is not None and unreadable[0]:
            warn(f"{self.name}: 1 of 1 rows {_UNREADABLE}")
        return self.fitted(rows).explain_row(rows)

    def explain_row(self, row: Rows) -> Explanation:
        """The work of :meth:`explain`, on one checked row."""
        raise InputError(f"{self.name} has no explanation to show; use score")

    def fit_references(self, references: Iterable[str]) -> Self:
        """This metric with what it fits on the references frozen; itself if that is nothing."""
        return self

    def corpus_from(self, totals: Doubles) -> float:
        """The corpus figure from ``Scores.totals``, or from their sum over shards."""
        return float(totals[0] / totals[1]) if totals[1] else math.nan

    def corpus_of_each(self, totals: Doubles) -> Doubles:
        """:meth:`corpus_from` for each row of a matrix. Resampling asks for millions."""
        return np.array([self.corpus_from(row) for row in totals], np.float64)

    def fitted(self, rows: Rows) -> Self:
        if not self.fits_references or not len(rows):
            return self
        rows = rows.composed() if self.composes else rows
        return self.fit_references(text for texts in rows.fields["references"] for text in texts)

    @property
    def shared_work(self) -> Hashable:
        """Metrics that agree in this go through one ``measure_together``."""
        return id(self)

    @classmethod
    def measure_together(cls, metrics: Sequence[Self], rows: Rows) -> list[Measured]:
        return [metric.measure(rows) for metric in metrics]

    def settle(self, measured: Measured, unreadable: Mask | None) -> Measured:
        """Hold the values to ``bottom``, and add the flag that :meth:`prepare` gave."""
        if measured.values is not None and not math.isnan(self.bottom):
            measured.values[:] = self.no_worse(measured.values)
        if unreadable is not None:
            measured.flags["unreadable"] = unreadable
        return measured

    def warn_of(self, flags: Mapping[str, Mask]) -> None:
        if "unreadable" in flags:
            flags = {**flags, "empty": flags["empty"] & ~flags["unreadable"]}
        for flag, what in _FLAG_WARNINGS.items():
            # On one row, bytes are searched five times as fast as NumPy counts.
            if flag in flags and True in flags[flag].tobytes():
                count = np.count_nonzero(flags[flag])
                warn(f"{self.name}: {count} of {len(flags[flag])} rows {what} (flag {flag!r})")

    def publish(self, measured: Measured, count: int) -> Scores:
        scores = self.scores_of(measured, count)
        self.warn_of(scores.flags)
        return scores

    def scores_of(self, measured: Measured, count: int) -> Scores:
        flags: dict[str, Any] = {"empty": None, "truncated": None} | measured.flags
        for flag in ("empty", "truncated"):
            if flags[flag] is None:
                flags[flag] = np.zeros(count, bool)
        values, totals = measured.values, measured.totals
        if measured.row_totals is not None:
            totals = np.add.reduce(measured.row_totals)
        elif totals is None:
            assert values is not None
            totals = np.array([np.add.reduce(values), len(values)], float)
            if math.isnan(totals[0]):
                known = ~np.isnan(values)
                totals[:] = np.where(known, values, 0).sum(), np.count_nonzero(known)
        corpus = self.corpus_from(totals) if measured.corpus is None else measured.corpus
        return Scores(
            values,
            measured.parts,
            corpus,
            measured.details,
            flags,
            self.signature,
            totals,
            measured.row_totals,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Stored things go by their paths, so the hashes show whether those still hold the same.
        hashes = {
            key: value.removeprefix(HASH_PREFIX)
            for key, value in self.signed.items()
            if isinstance(self.given.get(key), str) and str(value).startswith(HASH_PREFIX)
        }
        return _rebuild, (type(self), hashes, self.given)

    def __repr__(self) -> str:
        return f"textmetrics.load({self.signature!r})"


def _rebuild(cls: type[Metric], hashes: dict[str, str], given: dict[str, Any]) -> Metric:
    return cls(hashes, **given)


def measure_rows(metrics: Sequence[Metric], rows: Rows) -> list[Measured]:
    """Measure ``rows`` with each fitted metric, doing the work that several share only once."""
    groups: dict[Hashable, list[int]] = {}
    # For all, before any work, so that a refusal comes at once.
    prepared = [metric.prepare(rows) for metric in metrics]
    for index, (metric, (_, unreadable)) in enumerate(zip(metrics, prepared, strict=True)):
        blanked = b"" if unreadable is None or not unreadable.any() else unreadable.tobytes()
        composed = metric.composes and prepared[index][0] is not rows
        groups.setdefault((metric.shared_work, composed, blanked), []).append(index)
    measured: dict[int, Measured] = {}
    for members in groups.values():
        group = [metrics[index] for index in members]
        found = group[0].measure_together(group, prepared[members[0]][0])
        for index, metric, own in zip(members, group, found, strict=True):
            measured[index] = metric.settle(own, prepared[index][1])
    return [measured[index] for index in range(len(metrics))]


def score_rows(metrics: Sequence[Metric], rows: Rows) -> list[Scores]:
    """Score ``rows`` with each metric, and warn of the rows that were flagged."""
    fitted = [metric.fitted(rows) for metric in metrics]
    measured = measure_rows(fitted, rows)
    return [metric.publish(own, len(rows)) for metric, own in zip(fitted, measured, strict=True)]
