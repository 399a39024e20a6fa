"""The HTML report of ``correlate``."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.stats import rankdata

from textmetrics.core.arrays import Doubles, Mask
from textmetrics.core.terminal import html_text
from textmetrics.evaluation.figures import Evidence, grouped
from textmetrics.evaluation.report import charts
from textmetrics.evaluation.report.layout import (
    chart_grid,
    document,
    folded,
    items,
    tables,
    text_cell,
    texts_of,
)
from textmetrics.evaluation.report.tables import Table
from textmetrics.evaluation.scoring import MetricValues

DISAGREEMENTS = 10


def report(result: Any) -> str:
    """``result`` is a ``Correlations``."""
    evidence = result.evidence
    key = "".join(
        f'<li><span style="color:{charts.colour(index)}">●</span> '
        f"<b><bdi>{html_text(metric.name)}</bdi></b> "
        f"<small>{html_text(metric.signature)}</small></li>"
        for index, metric in enumerate(result.metrics)
    )
    notes = items(result.footnotes()[len(result.metrics) :])
    sections = {
        "Correlations": [
            f"<p>Whiskers show the {result.interval_header}, from the bootstrap.</p>",
            chart_grid(_interval_charts(result)),
            tables([*result.summary_tables(), *result.agreement_tables()]),
            folded("Every figure, with its interval and p-value", result.detail_tables()),
            folded("Does one metric beat another?", result.test_tables()),
        ],
        "Scores against ratings": [chart_grid(_scatters(evidence))],
        "Distributions": [chart_grid(_histograms(evidence))],
        "Skewed test sets": [chart_grid(_skew_charts(result)), tables(result.skew_tables())],
        "Speed against correlation": _speed_section(result),
        "Where metrics and people disagree most": list(_disagreements(evidence)),
    }
    about = f'<p>{result.rows} rows</p><ul style="list-style:none;padding:0">{key}</ul>{notes}'
    return document("Metrics against people", evidence.rows.name, about, sections)


def _as_given(metric: MetricValues) -> Doubles:
    return metric.values if metric.higher_is_better else -metric.values


def _interval_charts(result: Any) -> Iterator[str]:
    places = {metric.name: index for index, metric in enumerate(result.metrics)}
    overall = (each for each in result.figures if each.group is None)
    for key, figures in grouped(overall, lambda f: (f.human, f.level, f.statistic)).items():
        lines = [(f.metric, places[f.metric], f.value, f.low, f.high) for f in figures]
        yield charts.intervals("{2}: {0}, {1} level, {3}".format(*key, figures[0].grouping), lines)


def _scatters(evidence: Evidence) -> Iterator[str]:
    for human, ratings in evidence.ratings.items():
        for index, metric in enumerate(evidence.scores):
            if evidence.pair:
                (ys, xs), (y_name, x_name) = _as_given(metric), evidence.pair
            else:
                xs, ys, x_name, y_name = ratings, _as_given(metric), human, metric.name
            usable = ~np.isnan(xs + ys)
            yield charts.scatter(metric.name, xs[usable], ys[usable], x_name, y_name, index)


def _histograms(evidence: Evidence) -> Iterator[str]:
    for index, metric in enumerate(evidence.scores):
        values = _as_given(metric)
        yield charts.histogram(metric.name, values[~np.isnan(values)], index)
    if not evidence.pair:
        for human, ratings in evidence.ratings.items():
            yield charts.histogram(f"{human} (people)", ratings[~np.isnan(ratings)], -1)


def _skew_charts(result: Any) -> Iterator[str]:
    overall = (each for each in result.skews if each.group is None)
    for human, figures in grouped(overall, lambda f: f.human).items():
        lines = list(grouped(figures, lambda f: f.metric).values())
        values = [[f.value for f in line] for line in lines]
        yield charts.curves(human, [f.skew or 0 for f in lines[0]], values, figures[0].statistic)


def _speed_section(result: Any) -> list[str]:
    timed = {m.name: (i, m) for i, m in enumerate(result.metrics) if m.rows_per_second > 0}
    if not timed:
        return ["<p>Ready scores have no speed. A metric that is run here is timed.</p>"]
    plots = []
    overall = (each for each in result.figures if each.group is None)
    for human, figures in grouped(overall, lambda f: f.human).items():
        level, statistic = figures[0].level, figures[0].statistic
        points = [
            (f.metric, timed[f.metric][0], timed[f.metric][1].rows_per_second, f.value)
            for f in figures
            if (f.level, f.statistic) == (level, statistic)
            and f.metric in timed
            and not math.isnan(f.value)
        ]
        if points:
            plots.append(charts.speeds(f"{human}, {level} level", points, statistic))
    rows = [
        [name, "with others" if m.shares_pass else "alone", f"{m.rows_per_second:,.1f}"]
        for name, (_, m) in timed.items()
    ]
    title = "Speed in this run, without loading. Metrics that share an encoder pass share its time."
    return [chart_grid(plots), Table(title, ["metric", "timed", "rows per second"], rows, 2).html()]


def percentiles(values: Doubles, usable: Mask, evidence: Evidence) -> Doubles:
    """Each usable row's percentile within its group; NaN for the others."""
    found = np.full(len(values), np.nan)
    for members in evidence.groups.values():
        rows = members[usable[members]]
        found[rows] = 100 * (rankdata(values[rows]) - 0.5) / max(len(rows), 1)
    return found


def _worst_rows(
    evidence: Evidence, metric: MetricValues, ratings: Doubles
) -> Iterator[tuple[int, str]]:
    """The rows of the widest disagreement, each with a sentence that states it."""
    given = _as_given(metric)
    if evidence.pair:
        gaps = metric.values[1] - metric.values[0]
        for row in np.argsort(-gaps, kind="stable")[:DISAGREEMENTS]:
            if gaps[row] >= 0:
                yield (
                    row,
                    f"The better text scores {given[0, row]:.4g}, the worse {given[1, row]:.4g}",
                )
        return
    usable = ~np.isnan(ratings + metric.values)
    theirs, ours = (percentiles(side, usable, evidence) for side in (ratings, metric.values))
    gaps = np.abs(ours - theirs)
    for row in np.argsort(-gaps, kind="stable")[:DISAGREEMENTS]:
        if gaps[row] > 0:
            people = f"People: {ratings[row]:.4g} (percentile {theirs[row]:.0f})"
            yield row, f"{people}. Metric: {given[row]:.4g} (percentile {ours[row]:.0f})"


def _disagreements(evidence: Evidence) -> Iterator[str]:
    rows = evidence.rows
    texts = {name: rows.values(name) for name in evidence.pair or () if rows.has(name)}
    texts |= texts_of(rows)
    for human, ratings in evidence.ratings.items():
        for index, metric in enumerate(evidence.scores):
            title = f"<bdi>{html_text(metric.name)}</bdi> against <bdi>{html_text(human)}</bdi>"
            yield f"<details{' open' * (index == 0)}><summary>{title}</summary>"
            worst = list(_worst_rows(evidence, metric, ratings))
            for row, sentence in worst:
                place = rows.place(row)
                if (key := rows.records[row].get("id")) is not None:
                    place += f", id {key}"
                cells = "".join(text_cell(name, column[row]) for name, column in texts.items())
                yield (
                    f'<div class="row"><p>{sentence}. <small><bdi>{html_text(place, width=200)}'
                    f'</bdi></small></p><div class="texts">{cells}</div></div>\n'
                )
            yield "</details>" if worst else "<p>They disagree on no row.</p></details>"
