"""Getting each metric's scores for rated rows, by running it or from a column."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from textmetrics.contract.metric import Metric
from textmetrics.contract.scores import Scores
from textmetrics.contract.suite import Suite
from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.columns import nested_column
from textmetrics.core.errors import InputError, RowError, TextmetricsWarning
from textmetrics.io.rated import RatedRows

# The columns that hold the better and the worse text of a ranked pair.
PairColumns = tuple[str, str]


@dataclass(frozen=True)
class MetricValues:
    """One metric's scores, turned so that higher is better: [rows], or [2, rows] for pairs.

    Where a system's score is no mean, it is ``corpus`` of the sum of its rows' ``totals``.
    Where each group had settings of its own, those and the signatures are in ``by_group``.
    """

    name: str
    signature: str
    values: Doubles
    higher_is_better: bool = True
    rows_per_second: float = np.nan
    shares_pass: bool = False
    totals: Doubles | None = None
    corpus: Callable[[Doubles], Doubles] | None = None
    by_group: Mapping[str | None, MetricValues] | None = None

    def of(self, group: str | None, members: Ints) -> MetricValues:
        """For the rows of one group."""
        if self.by_group:
            return self.by_group[group]
        totals = None if self.totals is None else self.totals[members]
        return replace(self, values=self.values[..., members], totals=totals)


def joined_signature(by_group: Mapping[str | None, str]) -> str:
    """The signature of all groups, or else each one with the groups that have it."""
    groups: dict[str, list[str]] = {}
    for group, signature in by_group.items():
        groups.setdefault(signature, []).append(str(group))
    named = [f"{signature} ({', '.join(own)})" for signature, own in groups.items()]
    return "; ".join(named if named[1:] else groups)


def row_totals(metric: Metric, scores: Scores) -> Doubles | None:
    """[rows, k] statistics whose sums make the corpus figure; None if that is the values' mean."""
    if scores.row_totals is None and type(metric).corpus_from is not Metric.corpus_from:
        raise InputError(
            f"{metric.name} has a corpus figure of its own but gives no row_totals, so systems "
            "cannot be scored or resampled with it"
        )
    return scores.row_totals


def _merit(metric: Metric, totals: Doubles) -> Doubles:
    return metric.corpus_of_each(totals) * (1 if metric.higher_is_better else -1)


def listed(value: Any) -> list[Any]:
    """One item or several, as a list."""
    if isinstance(value, Suite):
        return list(value.values())
    return [] if value is None else [value] if isinstance(value, str | Metric) else list(value)


@contextmanager
def placed(place: Callable[[int], str]) -> Iterator[None]:
    """Restate a bad row's number as its place in the input."""
    try:
        yield
    except RowError as error:
        raise InputError(f"{place(error.row)}: {error.reason}") from None


def unwarned() -> AbstractContextManager[Any]:
    """For scoring rows a second time, when their warnings are given elsewhere."""
    return warnings.catch_warnings(action="ignore", category=TextmetricsWarning)


def fit_once(metrics: Sequence[Metric], rows: RatedRows) -> list[Metric]:
    """Freeze what is fitted on the references, so that later calls score alike."""
    if not any(metric.fits_references for metric in metrics):
        return list(metrics)
    with placed(rows.place):
        references = nested_column(rows.fields(["references"])["references"], "references")
    return [
        metric.fit_references([text for row in references for text in row]) for metric in metrics
    ]


def check_names(names: Sequence[str]) -> None:
    if not names:
        raise InputError("there are no scores; give a metric (-m) or a column (--scores)")
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two metrics are named {twice[0]!r}; drop one, or rename it with name=")


def check_read(metrics: Sequence[Metric], rows: RatedRows, given: Iterable[str] = ()) -> None:
    """Refuse a field that was given, or whose column was named, if no metric reads it."""
    read = {field for m in metrics for field in ("candidates", *m.needs, *m.optional)}
    for field in (*given, *rows.read.choice.chosen):
        if field not in {*read, "id"}:
            raise InputError(f"no metric of this call reads {field}; leave that field out")


def _without_rows(name: str) -> InputError:
    return InputError(
        f"{name} scores a set as a whole, so no row has a value to correlate; "
        "choose a metric of single rows, or rank systems by it with `textmetrics compare`"
    )


def run_metrics(
    metrics: Sequence[Metric], rows: RatedRows, pair: PairColumns | None
) -> list[MetricValues]:
    """Score with each metric. Those that share an encoder pass run, and are timed, together."""
    passes: dict[Hashable, list[Metric]] = {}
    for metric in metrics:
        if metric.set_level:
            raise _without_rows(metric.name)
        passes.setdefault(metric.shared_work, []).append(metric)
    suites = [Suite(members) for members in passes.values()]
    # Look up every column first, so that a missing one is named before the long wait.
    inputs = [_inputs(suite, rows, pair) for suite in suites]
    done = {}
    for suite, fields in zip(suites, inputs, strict=True):
        with placed(lambda row: rows.place(row % len(rows))):
            with unwarned():
                # One row first, to keep loading the model out of the time.
                suite.score(**{field: column[:1] for field, column in fields.items()})
            start = time.perf_counter()
            results = suite.score(**fields)
        speed = len(fields["candidates"]) / max(time.perf_counter() - start, 1e-9)
        for name, scores in results.items():
            if scores.values is None:  # a plug-in that does not declare set_level
                raise _without_rows(name)
            values = np.where(np.isfinite(scores.values), scores.values, np.nan)
            up = suite[name].higher_is_better
            values = (values if up else -values).reshape((2, -1) if pair else -1)
            corpus = None if pair else scores.row_totals, partial(_merit, suite[name])
            done[name] = MetricValues(
                name, scores.signature, values, up, speed, len(suite) > 1, *corpus
            )
    return [done[metric.name] for metric in metrics]


def run_by_group(
    metrics: Mapping[str | None, Sequence[Metric]],
    rows: RatedRows,
    groups: Mapping[str | None, Ints],
) -> Iterator[MetricValues]:
    """Score each group with its own metrics, which have the same names in all."""
    parts = [rows.take(members.tolist()) for members in groups.values()]
    found = [
        run_metrics(fit_once(metrics[group], part), part, None)
        for group, part in zip(groups, parts, strict=True)
    ]
    for each in zip(*found, strict=True):
        values, by_group = np.empty(len(rows)), dict(zip(groups, each, strict=True))
        values[np.concatenate([*groups.values()])] = np.concatenate([own.values for own in each])
        yield replace(
            each[0],
            signature=joined_signature({name: own.signature for name, own in by_group.items()}),
            values=values,
            rows_per_second=len(rows) / sum(len(own.values) / own.rows_per_second for own in each),
            totals=None,
            by_group=by_group,
        )


def _inputs(suite: Suite, rows: RatedRows, pair: PairColumns | None) -> Mapping[str, list[Any]]:
    if pair is None:
        return rows.fields(["candidates", *suite.needs], suite.optional)
    fields = rows.fields(suite.needs, suite.optional)
    candidates = rows.values(pair[0]) + rows.values(pair[1])
    return {"candidates": candidates, **{field: 2 * column for field, column in fields.items()}}


def read_scores(
    names: Sequence[str], lower_is_better: Sequence[str], rows: RatedRows, pair: PairColumns | None
) -> list[MetricValues]:
    """Ready scores. A name whose column holds objects stands for each of their keys."""
    if pair is None:
        names = [column for name in names for column in _expanded(name, rows)]
    if unknown := set(lower_is_better) - set(names):
        raise InputError(
            f"lower_is_better names {', '.join(sorted(unknown))}, which is not among the score "
            "columns; a metric declares its own direction"
        )
    scored = []
    for name in names:
        values = (
            np.array([rows.numbers(f"{name}.{s}") for s in pair]) if pair else rows.numbers(name)
        )
        up = name not in lower_is_better
        scored.append(MetricValues(name, f"column {name}", values if up else -values, up))
    return scored


def _expanded(name: str, rows: RatedRows) -> list[str]:
    first = next((record[name] for record in rows.records if record.get(name) is not None), None)
    keys = [] if isinstance(first, Real) else rows.keys(name)
    return [f"{name}.{key}" for key in keys] or [name]
