"""Rows as the metrics and the guards read them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from textmetrics.rewards.calls import Written
from textmetrics.rewards.cleaning import Cleaner, valid_unicode
from textmetrics.rewards.finding import is_prose
from textmetrics.text.segments import has_words

# A metric is shown no more characters than this, which bounds the time that one row can take.
LONGEST_COMPLETION = 1 << 16


class Sample(NamedTuple):
    """One completion's answer. ``fields`` holds only the fields that have text in its row.

    ``ending`` is all that was said from the answer on. ``given`` are the texts that the policy was
    shown, and so could copy. ``prose`` tells that code is no answer here.
    """

    text: str
    ending: str
    fields: dict[str, tuple[str, ...]]
    given: tuple[str, ...]
    prose: bool


def samples_of(rows: Iterable[Written], cleaner: Cleaner) -> list[Sample]:
    samples, last = [], None
    for text, opening, cell in rows:
        if cell != last:
            last, (fields, given) = cell, _fields(cell, cleaner)
            prose = "references" not in fields or any(map(is_prose, fields["references"]))
        samples.append(Sample(*cleaner.answer(text, opening, prose), fields, given, prose))
    return samples


def _fields(
    cell: dict[str, list[str]], cleaner: Cleaner
) -> tuple[dict[str, tuple[str, ...]], tuple[str, ...]]:
    fields = {}
    for field, texts in cell.items():
        if field == "prompts":
            texts = [turn for text in texts for turn in cleaner.turns(text)]
        cleaned = map(cleaner.reference if field == "references" else valid_unicode, texts)
        if worded := tuple(filter(has_words, cleaned)):
            fields[field] = worded
    shown = (*fields.pop("prompts", ()), *fields.get("sources", ()), *fields.get("contexts", ()))
    return fields, tuple(dict.fromkeys(shown))
