"""The marks of Markdown and LaTeX that change how a text looks, and not what it says."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from textmetrics.core.arrays import Ints, Span

# The one group of each alternative is what stays. None can run past the next mark of its kind.
EMPHASIS = re.compile(
    r"(?<![A-Za-z0-9*)])(?:\*\*\*([^\s*][^*\n]*+)(?<! )\*\*\*|\*\*([^\s*][^*\n]*+)(?<! )\*\*"
    r"|\*([^\s*][^*\n]*+)(?<! )\*)(?![A-Za-z0-9*(])"
    r"|(?<!\w)_([^\s_][^_\n]*+)(?<! )_(?!\w)|`([^`\n]++)`"
    r"|\\(?:text|textbf|mathrm|mathbf)\{([^{}]*+)\}|(?<=\d)\{(,)\}"
)
# A lone "- 5" or "> 5" is a sign, and "# print(x)" a comment.
_LINE_MARK = (
    r"^ {0,8}+(?:[-*•>](?= ++(?:[^\d\s]|\S.*+\n))|#{2,6}(?= ++\S)|#(?= ++[^\sa-z])) ++"
    r"|(?<=\n) {0,8}+[-*•>] ++(?=\S)"
)
_MARKS = re.compile(f"{_LINE_MARK}|{EMPHASIS.pattern}", re.MULTILINE)
_NUMBER = r"^ {0,8}+\d{1,2}[.)] ++(?=\S)"
_NUMBERS, _NUMBERS_AND_MARKS = (
    re.compile(pattern, re.MULTILINE) for pattern in (_NUMBER, f"{_NUMBER}|{_MARKS.pattern}")
)


def between(marks: re.Pattern[str], text: str, start: int, stop: int) -> Iterator[Span]:
    """What is left of a span without the marks. A mark's group, if it has one, stays."""
    for mark in marks.finditer(text, start, stop):
        yield start, mark.start()
        if mark.lastindex:
            yield mark.span(mark.lastindex)
        start = mark.end()
    yield start, stop


def _kept(text: str) -> Iterator[Span]:
    # Unless the lines count from 1, "3. Oktober" is a date and "42. That is all" an answer.
    numbers = [int(found.strip(" .)")) for found in _NUMBERS.findall(text)] if "\n" in text else []
    counts = numbers[:2] == [1, 2] and all(b in (1, a + 1) for a, b in pairwise(numbers))
    return between(_NUMBERS_AND_MARKS if counts else _MARKS, text, 0, len(text))


def unmarked(text: str) -> str:
    """Without emphasis, and without the marks that open a heading, a quote or a list's item."""
    return "".join([text[a:b] for a, b in _kept(text)])


def among_marks(spans: Ints, text: str) -> Ints:
    """[start, stop) spans of ``unmarked(text)``, as spans of ``text``."""
    places = np.concatenate([np.arange(*span) for span in _kept(text)])
    places = np.append(places, len(text))
    starts, stops = spans.T
    ends = np.where(stops > starts, places[stops - 1] + 1, places[starts])
    # A piece that begins with a space would take in the marks that follow the space.
    spaced = np.array([text[at : at + 1].isspace() for at in places[starts].tolist()], bool)
    starts = starts + (spaced & (ends - places[starts] > stops - starts))
    return np.stack([places[starts], ends], axis=1)
