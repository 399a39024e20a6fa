"""The HTML report of ``correlate``: one page, with no script and nothing to fetch."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from textmetrics.core.errors import InputError
from textmetrics.core.terminal import html_text
from textmetrics.evaluation import charts
from textmetrics.evaluation.resampling import Floats
from textmetrics.evaluation.results import Correlations, Evidence, grouped
from textmetrics.evaluation.scoring import Scored
from textmetrics.evaluation.tables import Table

DISAGREEMENTS = 10
_TEXT_LIMIT = 3000
_STYLE = """
:root{color-scheme:light dark;--line:#8884;--soft:#8881}
body{font:15px/1.45 system-ui,sans-serif;max-width:72rem;margin:2rem auto;padding:0 1rem}
h1,h3,p,li,figcaption,caption,summary{overflow-wrap:anywhere}
h2{margin-top:2.5rem;border-bottom:1px solid var(--line)}
.charts{display:grid;grid-template-columns:repeat(auto-fill,minmax(19rem,1fr));gap:1.2rem}
figure{margin:0}figcaption,caption{font-weight:600;text-align:left;padding:.3rem 0}
svg{width:100%;font-size:11px}svg text{fill:currentColor}.grid{stroke:var(--line)}
.scroll{overflow-x:auto;margin:1rem 0}table{border-collapse:collapse;min-width:min(100%,42rem)}
th,td{padding:.25rem .7rem;border-bottom:1px solid var(--line);vertical-align:top}
.label{text-align:left;max-width:24rem;overflow-wrap:break-word}
.number{text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums}
summary{cursor:pointer;font-weight:600;padding:.3rem 0}
.row{border-top:1px solid var(--line);padding:.6rem 0}.row p{margin:0 0 .3rem}
.texts{display:grid;grid-template-columns:repeat(auto-fit,minmax(16rem,1fr));gap:.6rem}
.texts>div{min-width:0}small{opacity:.7}
.text{max-height:9rem;overflow:auto;overflow-wrap:anywhere;white-space:pre-wrap;
background:var(--soft);padding:.4rem .6rem;border-radius:4px;unicode-bidi:plaintext}
"""


def report(result: Correlations) -> str:
    evidence = result.evidence
    name = html_text(evidence.rows.name, width=200)
    key = "".join(
        f'<li><span style="color:{charts.colour(index)}">●</span> '
        f"<b><bdi>{html_text(metric.name)}</bdi></b> "
        f"<small>{html_text(metric.signature)}</small></li>"
        for index, metric in enumerate(result.metrics)
    )
    notes = "".join(
        f"<li>{html_text(note)}</li>" for note in result._footnotes()[len(result.metrics) :]
    )
    sections = {
        "Correlations": [
            f"<p>Whiskers show the {result._interval_header}, from the bootstrap.</p>",
            _grid(_interval_charts(result)),
            _tables([*result._summary_tables(), *result._agreement_tables()]),
            _folded("Every figure, with its interval and p-value", result._detail_tables()),
            _folded("Does one metric beat another?", result._test_tables()),
        ],
        "Scores against ratings": [_grid(_scatters(evidence))],
        "Distributions": [_grid(_histograms(evidence))],
        "Skewed test sets": [_grid(_skew_charts(result)), _tables(result._skew_tables())],
        "Speed against correlation": _speed_section(result),
        "Where metrics and people disagree most": list(_disagreements(evidence)),
    }
    body = "".join(
        f"<h2>{title}</h2>\n{''.join(parts)}\n" for title, parts in sections.items() if any(parts)
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; '
        "style-src 'unsafe-inline'\">"
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>Metrics against people: {name}</title><style>{_STYLE}</style></head><body>"
        f"<h1>Metrics against people</h1><p><bdi>{name}</bdi>, {result.rows} rows</p>"
        f'<ul style="list-style:none;padding:0">{key}</ul><ul>{notes}</ul>\n{body}</body></html>\n'
    )


def _grid(figures: Iterable[str]) -> str:
    content = "\n".join(figures)
    return content and f'<div class="charts">{content}</div>'


def _tables(tables: Iterable[Table]) -> str:
    return "\n".join(table.html() for table in tables)


def _folded(title: str, tables: list[Table]) -> str:
    return f"<details><summary>{title}</summary>{_tables(tables)}</details>" if tables else ""


def _as_given(metric: Scored) -> Floats:
    return metric.values if metric.higher_is_better else -metric.values


def _interval_charts(result: Correlations) -> Iterator[str]:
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


def _skew_charts(result: Correlations) -> Iterator[str]:
    overall = (each for each in result.skews if each.group is None)
    for human, figures in grouped(overall, lambda f: f.human).items():
        lines = list(grouped(figures, lambda f: f.metric).values())
        values = [[f.value for f in line] for line in lines]
        yield charts.curves(human, [f.skew or 0 for f in lines[0]], values, figures[0].statistic)


def _speed_section(result: Correlations) -> list[str]:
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
    return [_grid(plots), Table(title, ["metric", "timed", "rows per second"], rows, 2).html()]


def percentiles(values: Floats, usable: NDArray[np.bool_], evidence: Evidence) -> Floats:
    """Each usable row's percentile within its group; NaN for the others."""
    found = np.full(len(values), np.nan)
    for members in evidence.groups.values():
        rows = members[usable[members]]
        found[rows] = 100 * (rankdata(values[rows]) - 0.5) / max(len(rows), 1)
    return found


def _worst_rows(evidence: Evidence, metric: Scored, ratings: Floats) -> Iterator[tuple[int, str]]:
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
    for name in ("candidates", "references", "sources", "contexts"):
        # Ready scores need no texts, so columns that are ambiguous are only not shown.
        with suppress(InputError):
            texts |= {name[:-1]: column for column in rows.fields([], [name]).values()}
    for human, ratings in evidence.ratings.items():
        for index, metric in enumerate(evidence.scores):
            title = f"<bdi>{html_text(metric.name)}</bdi> against <bdi>{html_text(human)}</bdi>"
            yield f"<details{' open' * (index == 0)}><summary>{title}</summary>"
            worst = list(_worst_rows(evidence, metric, ratings))
            for row, sentence in worst:
                place = rows.place(row)
                if (key := rows.records[row].get("id")) is not None:
                    place += f", id {key}"
                cells = "".join(_text_cell(name, column[row]) for name, column in texts.items())
                yield (
                    f'<div class="row"><p>{sentence}. <small><bdi>{html_text(place, width=200)}'
                    f'</bdi></small></p><div class="texts">{cells}</div></div>\n'
                )
            yield "</details>" if worst else "<p>They disagree on no row.</p></details>"


def _text_cell(name: str, value: Any) -> str:
    if value is None:
        return ""
    several = isinstance(value, list | tuple | np.ndarray)
    text = "\n\n".join(map(str, value)) if several else str(value)
    if several and len(value) > 1:
        name = f"{len(value)} × {name}"
    if len(text) > _TEXT_LIMIT:
        name += f", the first {_TEXT_LIMIT:,} of {len(text):,} characters"
    shown = html_text(text[:_TEXT_LIMIT], multiline=True)
    return f'<div><small>{html_text(name)}</small><div class="text" dir="auto">{shown}</div></div>'
