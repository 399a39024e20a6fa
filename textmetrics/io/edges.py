"""Streaming readers of ConceptNet's assertions and of plain edge lists."""

import json
import math
import os
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np

from textmetrics.core.errors import DamagedFile, warn
from textmetrics.core.progress import Progress
from textmetrics.core.storage import StrPath
from textmetrics.io.streams import open_bytes
from textmetrics.io.text import TextStream

MAX_WEIGHT = float(np.finfo(np.float32).max)
# The weight is NaN where the file gives none.
EdgeRow = tuple[str, str, str, float]
Lines = Iterator[tuple[int, str]]

_COLUMN_NAMES = (
    {"relation", "rel", "predicate"},
    {"head", "start", "subject", "source"},
    {"tail", "end", "object", "target"},
    {"weight"},
)


def _damaged(path: StrPath, line: int, reason: str) -> DamagedFile:
    return DamagedFile(path, f", line {line}: {reason}")


def _lines(path: StrPath, progress: Progress | None) -> Any:
    """The numbered lines that are not blank, with their line ends."""
    with open_bytes(os.fspath(path)) as stream:
        text, first, size = TextStream(stream, None), 1, os.path.getsize(path)
        for lines in text.lines():
            end = "\n" * text.ends_in_line_end
            for number, line in enumerate(lines, first):
                if reason := text.problem(line) or ("\0" in line and "this is not a line of text"):
                    raise _damaged(path, number, reason)
                if line.strip():
                    yield number, line + end
            first += len(lines)
            if progress:
                progress(f"reading {os.path.basename(path)}", stream.position, size)


def _term(name: str, language: str) -> str | None:
    """A plain term as it is; of a URI such as /c/en/dog/n, "dog", or None in another language."""
    if not name.startswith("/c/"):
        return name
    parts = name.split("/", 4)
    return parts[3] if len(parts) > 3 and parts[2] == language and parts[3] else None


def _weight(value: Any, path: StrPath, number: int) -> float:
    try:
        if abs(weight := float(value)) <= MAX_WEIGHT:
            return weight
    except (TypeError, ValueError):
        pass
    raise _damaged(
        path,
        number,
        f"the weight {value!r:.40} is not a number; write it like 1.5, or leave it out",
    )


def _assertions(path: StrPath, lines: Lines, language: str) -> Iterator[EdgeRow]:
    prefix = f"/c/{language}/"
    for number, line in lines:
        cells = line.split("\t")
        if len(cells) != 5 or not line.startswith("/a/") or not cells[4].rstrip().endswith("}"):
            raise _damaged(
                path,
                number,
                "this is not a whole ConceptNet assertion (URI, relation, start, end and JSON, "
                "between tabs); the file is damaged or cut off, so get it again",
            )
        _, relation, start, end, details = cells
        if not (start.startswith(prefix) and end.startswith(prefix)):
            continue
        try:
            weight = json.loads(details).get("weight")
        except (ValueError, AttributeError, RecursionError):
            raise _damaged(path, number, "its JSON is damaged; get the file again") from None
        head, tail = _term(start, language), _term(end, language)
        if head and tail:
            weight = math.nan if weight is None else _weight(weight, path, number)
            yield relation.removeprefix("/r/"), head, tail, weight


def _cells(line: str) -> list[str]:
    cells = list(map(str.strip, line.split("\t")))
    if '"' not in line:
        return cells
    # As a spreadsheet quotes them.
    return [
        cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
        for cell in cells
    ]


def _header(cells: list[str], path: StrPath, number: int) -> list[int | None] | None:
    """Where the relation, head, tail and weight are, if ``cells`` are column names."""
    places = [
        next((at for at, cell in enumerate(cells) if cell.lower() in names), None)
        for names in _COLUMN_NAMES
    ]
    if None not in places[:3]:
        return places
    # A term may be called "head", but no relation is, and a name such as "relation" is no accident.
    if cells[0].lower() in set().union(*_COLUMN_NAMES[:3]) or places[0] is not None:
        missing = _COLUMN_NAMES[places.index(None)]
        raise _damaged(
            path,
            number,
            f"this looks like a header, but no column is called {' or '.join(sorted(missing))}; "
            "add or rename one, or if the row is an edge, put a full header above it",
        )
    return None


def _edge_list(path: StrPath, lines: Lines, language: str) -> Iterator[EdgeRow]:
    header, names = None, None
    rows, narrowest = 0, math.inf
    for number, line in lines:
        if line.startswith("#"):
            continue
        cells = _cells(line)
        if not line.endswith("\n"):
            # A few short rows say little: a typed list may give weights to some and not others.
            if rows >= 8 and len(cells) < narrowest:
                raise _damaged(
                    path,
                    number,
                    "the file stops in the middle of this row; get it again, or end the line",
                )
            if len(cells) in (3, 4):
                warn(f"{path}, line {number}: no line end; check that the file is not cut off")
        if not any(cells):
            continue
        narrowest = min(narrowest, len(cells))
        if rows == 0 and not header and (header := _header(cells, path, number)):
            names = cells
        if cells == names:  # files that were joined repeat it
            continue
        if header:
            cells = ["" if at is None or at >= len(cells) else cells[at] for at in header]
        if len(cells) < 3 or not (cells[0] and cells[1] and cells[2]):
            raise _damaged(
                path,
                number,
                f"expected a relation, a head and a tail between tabs, not {line.rstrip()!r:.80}; "
                "mend the row, or start it with # to skip it",
            )
        rows += 1
        weight = _weight(cells[3], path, number) if len(cells) > 3 and cells[3] else math.nan
        head, tail = _term(cells[1], language), _term(cells[2], language)
        if head and tail:
            yield cells[0].removeprefix("/r/"), head, tail, weight


def read_edges(path: StrPath, language: str, progress: Progress | None = None) -> Iterator[EdgeRow]:
    """Yield (relation, head, tail, weight) from either kind of edge file."""
    with closing(_lines(path, progress)) as lines:
        for first in lines:
            if not first[1].startswith("#"):
                reader = _assertions if first[1].lstrip('"').startswith("/a/[") else _edge_list
                yield from reader(path, chain([first], lines), language)
