"""The contract that every metric keeps."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.columns import text_column
from textmetrics.core.errors import InputError, warn
from textmetrics.core.threads import resolve_threads
from textmetrics.metrics.options import HASH_PREFIX, Options, as_integer
from textmetrics.metrics.rows import Rows
from textmetrics.metrics.scores import Measured, Scores
from textmetrics.metrics.spec import format_spec

if TYPE_CHECKING:
    from textmetrics.metrics.explanation import Explanation

_FLAG_WARNINGS = {
    "empty": "have a text with nothing to score, and got the metric's value for that",
    "truncated": "have a text that was cut to the length limit",
}


class Metric(ABC):
    """A way to score text, with its settings. Thread-safe; pickles as its settings.

    Get one from :func:`textmetrics.load`. A subclass sets the class attributes, reads its options
    in ``_configure`` and computes in ``_measure``.

    Attributes:
        name: The column name of its results.
        needs: The fields that ``score`` needs beside the candidates.
        range: The lowest and the highest value; an end may be infinite.
        higher_is_better: The direction.
        parts: The keys of ``Scores.parts``.
        set_level: Whether it compares whole sets, so that a row has no value of its own.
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

    def __init__(self, hashes: Mapping[str, str] | None = None, /, **given: Any) -> None:
        options = Options(self.kind, given, hashes or {})
        self.name = options.text("name", self.kind)
        threads = options.raw("threads")
        self._threads = as_integer(threads) if as_integer(threads) is not None else threads
        resolve_threads(self._threads)
        self._configure(options)
        options.finish()
        self._given, self._signed = options.given, options.signed

    @abstractmethod
    def _configure(self, options: Options) -> None:
        """Read the options. Whatever is put into ``options.given`` goes into pickles."""

    @abstractmethod
    def _measure(self, rows: Rows) -> Measured:
        """Score checked rows."""

    @property
    def signature(self) -> str:
        return format_spec(self.kind, self._signed)

    @property
    def worst(self) -> float:
        """What an empty text scores: the worst end of the range, or NaN where there is none."""
        end = self.range[0 if self.higher_is_better else 1]
        return end if math.isfinite(end) else math.nan

    def score(self, candidates: Iterable[str], **fields: Any) -> Scores:
        """Score each candidate.

        ``references[i]``, ``sources[i]`` and ``contexts[i]`` belong to ``candidates[i]``; each is a
        string or a list of strings.
        """
        rows = Rows.check(self.name, candidates, fields, self.needs, self.optional)
        return score_rows([self], rows)[0]

    def pairwise(self, candidates: Iterable[str], references: Iterable[str]) -> NDArray[np.float64]:
        """The matrix of every candidate's score against every reference."""
        if self.needs != ("references",):
            raise InputError(f"{self.name} does not compare with references alone; use score")
        left, right = text_column(candidates, "candidates"), text_column(references, "references")
        if not left or not right:
            return np.empty((len(left), len(right)))
        return self.fit_references(right)._pairwise(left, right)

    def _pairwise(self, candidates: list[str], references: list[str]) -> NDArray[np.float64]:
        rows = [self.score([text] * len(references), references=references) for text in candidates]
        return np.array([scores.values for scores in rows], np.float64)

    def explain(self, candidate: str, **fields: Any) -> Explanation:
        """Show why one candidate got its score. Takes ``reference``, ``source``, ``context``."""
        columns = {
            key if key.endswith("s") else key + "s": None if value is None else [value]
            for key, value in fields.items()
        }
        rows = Rows.check(self.name, [candidate], columns, self.needs, self.optional)
        return self._fitted(rows)._explain(rows)

    def _explain(self, row: Rows) -> Explanation:
        raise InputError(f"{self.name} has no explanation to show; use score")

    def fit_references(self, references: Iterable[str]) -> Self:
        """This metric with what it fits on the references frozen; itself if that is nothing."""
        return self

    def corpus_from(self, totals: NDArray[np.float64]) -> float:
        """The corpus figure from ``Scores.totals``, or from their sum over shards."""
        return float(totals[0] / totals[1]) if totals[1] else math.nan

    def _corpus_of_each(self, totals: NDArray[np.float64]) -> NDArray[np.float64]:
        """:meth:`corpus_from` for each row of a matrix. Resampling asks for millions."""
        return np.array([self.corpus_from(row) for row in totals], np.float64)

    def _fitted(self, rows: Rows) -> Self:
        if not self.fits_references or not len(rows):
            return self
        return self.fit_references(text for texts in rows.fields["references"] for text in texts)

    @property
    def _shared_work(self) -> Hashable:
        """Metrics that agree in this go through one ``_measure_together``."""
        return id(self)

    @classmethod
    def _measure_together(cls, metrics: Sequence[Self], rows: Rows) -> list[Measured]:
        return [metric._measure(rows) for metric in metrics]

    def _report(self, flags: Mapping[str, NDArray[np.bool_]]) -> None:
        for flag, what in _FLAG_WARNINGS.items():
            if count := np.count_nonzero(flags[flag]):
                warn(f"{self.name}: {count} of {len(flags[flag])} rows {what} (flag {flag!r})")

    def _publish(self, measured: Measured, count: int) -> Scores:
        scores = self._scores(measured, count)
        self._report(scores.flags)
        return scores

    def _scores(self, measured: Measured, count: int) -> Scores:
        flags = {flag: np.zeros(count, bool) for flag in _FLAG_WARNINGS} | measured.flags
        values, totals = measured.values, measured.totals
        if totals is None:
            assert values is not None
            totals = np.array([np.nansum(values), np.count_nonzero(~np.isnan(values))], np.float64)
        corpus = self.corpus_from(totals) if measured.corpus is None else measured.corpus
        return Scores(
            values, measured.parts, corpus, measured.details, flags, self.signature, totals
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Stored things go by their paths, so the hashes show whether those still hold the same.
        hashes = {
            key: value.removeprefix(HASH_PREFIX)
            for key, value in self._signed.items()
            if isinstance(self._given.get(key), str) and str(value).startswith(HASH_PREFIX)
        }
        return _rebuild, (type(self), hashes, self._given)

    def __repr__(self) -> str:
        return f"textmetrics.load({self.signature!r})"


def _rebuild(cls: type[Metric], hashes: dict[str, str], given: dict[str, Any]) -> Metric:
    return cls(hashes, **given)


def measure_rows(metrics: Sequence[Metric], rows: Rows) -> list[Measured]:
    """Measure ``rows`` with each fitted metric, doing the work that several share only once."""
    groups: dict[Hashable, list[int]] = {}
    for index, metric in enumerate(metrics):
        groups.setdefault(metric._shared_work, []).append(index)
    measured: dict[int, Measured] = {}
    for members in groups.values():
        group = [metrics[index] for index in members]
        measured.update(zip(members, group[0]._measure_together(group, rows), strict=True))
    return [measured[index] for index in range(len(metrics))]


def score_rows(metrics: Sequence[Metric], rows: Rows) -> list[Scores]:
    """Score ``rows`` with each metric, and warn of the rows that were flagged."""
    fitted = [metric._fitted(rows) for metric in metrics]
    measured = measure_rows(fitted, rows)
    return [metric._publish(own, len(rows)) for metric, own in zip(fitted, measured, strict=True)]
