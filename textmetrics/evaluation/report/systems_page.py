"""The HTML report of ``compare``."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from textmetrics.core.terminal import html_text
from textmetrics.evaluation.figures import Contrast, Contrasts, grouped
from textmetrics.evaluation.report import charts
from textmetrics.evaluation.report.layout import (
    TEXT_LIMIT,
    chart_grid,
    document,
    folded,
    items,
    text_cell,
    texts_of,
)
from textmetrics.text.tokenizers.splitters import CLUSTER


def report(result: Any) -> str:
    """``result`` is a ``Comparison``."""
    evidence = result.evidence
    sections = {
        "Scores": [result.summary_table().html(), items(result.footnotes())],
        "Intervals": [
            f"<p>Whiskers show the {result.interval_header}, from the bootstrap. The tests are "
            "paired, so two systems can differ surely although their whiskers overlap.</p>",
            chart_grid(_interval_charts(result)),
            folded("Every figure, with its interval", result.ranking_tables()),
            folded("Does one system beat another?", result.test_tables()),
        ],
        "Where two systems differ most": list(_contrasts(evidence)) if evidence else [],
    }
    return document("Systems compared", evidence.rows.name if evidence else "", "", sections)


def _interval_charts(result: Any) -> Iterator[str]:
    places = {name: k for k, name in enumerate(grouped(result.standings, lambda s: s.metric))}
    for (group, metric), own in grouped(result.standings, lambda s: (s.group, s.metric)).items():
        lines = [(s.system, places[metric], s.value, s.low, s.high) for s in own]
        title = metric + ", lower is better" * (not own[0].higher_is_better)
        yield charts.intervals(title if group is None else f"{group}: {title}", lines)


def _contrasts(evidence: Contrasts) -> Iterator[str]:
    texts = texts_of(evidence.rows)
    outputs = texts.pop("candidate", None)
    for at, (key, segments) in enumerate(grouped(evidence.segments, lambda c: c.between).items()):
        group, metric, first, second = (
            name and f"<bdi>{html_text(name, width=200)}</bdi>" for name in key
        )
        title = f"{group}: " * bool(group) + f"{first} against {second}, by {metric}"
        yield f"<details{' open' * (at == 0)}><summary>{title}</summary>"
        for each in segments:
            cells = [text_cell(name, column[each.rows[0]]) for name, column in texts.items()]
            cells += _outputs(each, outputs) if outputs else []
            winner = html_text(each.systems[0], width=200)
            place = html_text(evidence.rows.place(each.rows[0]), width=200)
            yield (
                f'<div class="row"><p>In favour of <bdi>{winner}</bdi>: {each.values[0]:.4g} to '
                f"{each.values[1]:.4g}. <small><bdi>{place}</bdi></small></p>"
                f'<div class="texts">{"".join(cells)}</div></div>\n'
            )
        yield "</details>"


def _outputs(contrast: Contrast, outputs: list[Any]) -> Iterator[str]:
    """The two texts, each with the words marked that the other lacks there."""
    import regex

    texts = [str(outputs[row] or "") for row in contrast.rows]
    word = rf"(?:{CLUSTER}|(?:(?!{CLUSTER})\w)+|.)\s*"
    sides = [regex.findall(word, text[:TEXT_LIMIT], re.DOTALL) for text in texts]
    left, right = ([word.strip() for word in side] for side in sides)
    steps = SequenceMatcher(None, left, right).get_opcodes()
    for k, (name, text, words) in enumerate(zip(contrast.systems, texts, sides, strict=True)):
        shown = ""
        for step, *bounds in steps:
            run = html_text("".join(words[slice(*bounds[2 * k : 2 * k + 2])]), multiline=True)
            shown += f"<mark>{run}</mark>" if run and step != "equal" else run
        yield text_cell(name, text, shown)
