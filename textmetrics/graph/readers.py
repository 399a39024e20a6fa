"""Streaming readers of ConceptNet's assertions, plain edge lists and Numberbatch."""

import codecs
import gzip
import io
import json
import math
import os
import re
import zlib
from array import array
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.errors import InputError, warn
from textmetrics.core.storage import StrPath

MAX_LINE = 1 << 22
MAX_WEIGHT = float(np.finfo(np.float32).max)
# The weight is NaN where the file gives none.
Row = tuple[str, str, str, float]
# Called with a label, the bytes done and the bytes in all (0 if unknown).
Progress = Callable[[str, int, int], None]
Lines = Iterator[tuple[int, str]]

_COLUMN_NAMES = (
    {"relation", "rel", "predicate"},
    {"head", "start", "subject", "source"},
    {"tail", "end", "object", "target"},
    {"weight"},
)
# Bytes that are not UTF-8 arrive as surrogates.
_UNDECODED = re.compile("[\udc80-\udcff]")


class LineError(InputError):
    """A file is damaged, cut off or of another kind."""

    def __init__(self, path: StrPath, line: int, reason: str) -> None:
        super().__init__(path, line, reason)
        self.path = path

    def __str__(self) -> str:
        return "{}, line {}: {}".format(*self.args)


def _lines(path: StrPath, progress: Progress | None) -> Any:
    """The numbered lines that are not blank, with their line ends; gzip is told by content."""
    try:
        raw = open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
    number = 0
    with raw:
        size = os.fstat(raw.fileno()).st_size
        try:
            stream: Any = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            wide = stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            text = io.TextIOWrapper(stream, "utf-16" if wide else "utf-8-sig", "surrogateescape")
            while line := text.readline(MAX_LINE):
                number += 1
                if "\0" in line or len(line) == MAX_LINE:
                    raise LineError(path, number, "this is not a line of text; check the file")
                if not line.isascii() and _UNDECODED.search(line):
                    raise LineError(path, number, "this is not UTF-8; save the file as UTF-8")
                if progress and number % 16384 == 1 and size:
                    progress(f"reading {os.path.basename(path)}", raw.tell(), size)
                if not line.isspace():
                    yield number, line
        except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError) as error:
            reason = f"the file is damaged or cut off ({error}); get it again"
            raise LineError(path, number + 1, reason) from error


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
    raise LineError(
        path,
        number,
        f"the weight {value!r:.40} is not a number; write it like 1.5, or leave it out",
    )


def _assertions(path: StrPath, lines: Lines, language: str) -> Iterator[Row]:
    prefix = f"/c/{language}/"
    for number, line in lines:
        cells = line.split("\t")
        if len(cells) != 5 or not line.startswith("/a/") or not cells[4].rstrip().endswith("}"):
            raise LineError(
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
            raise LineError(path, number, "its JSON is damaged; get the file again") from None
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
        raise LineError(
            path,
            number,
            f"this looks like a header, but no column is called {' or '.join(sorted(missing))}; "
            "add or rename one, or if the row is an edge, put a full header above it",
        )
    return None


def _edge_list(path: StrPath, lines: Lines, language: str) -> Iterator[Row]:
    header, names = None, None
    rows, narrowest = 0, MAX_LINE
    for number, line in lines:
        if line.startswith("#"):
            continue
        cells = _cells(line)
        if not line.endswith("\n"):
            # A few short rows say little: a typed list may give weights to some and not others.
            if rows >= 8 and len(cells) < narrowest:
                raise LineError(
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
            raise LineError(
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


def read_edges(path: StrPath, language: str, progress: Progress | None = None) -> Iterator[Row]:
    """Yield (relation, head, tail, weight) from either kind of edge file."""
    with closing(_lines(path, progress)) as lines:
        for first in lines:
            if not first[1].startswith("#"):
                reader = _assertions if first[1].lstrip('"').startswith("/a/[") else _edge_list
                yield from reader(path, chain([first], lines), language)


def _stops_early(line: str) -> bool:
    """Whether an unended last line stops inside a number; Numberbatch's all have four decimals."""
    decimals = [len(number.partition(".")[2]) for number in line.split()[1:]]
    return not line.endswith("\n") and len(set(decimals[:-1])) == 1 and decimals[-1] < decimals[0]


def read_numberbatch(
    path: StrPath, language: str, progress: Progress | None = None
) -> tuple[list[str], NDArray[np.float32]]:
    """The terms of one language and their vectors; of a repeated term, the first."""
    terms: dict[str, None] = {}
    values = array("f")
    with closing(_lines(path, progress)) as lines:
        number, line = next(lines, (1, ""))
        if not (sizes := re.fullmatch(r"\s*(\d{1,12})\s+([1-9]\d{0,5})\s*", line)):
            reason = "expected Numberbatch's header, such as '516782 300'; give its text file"
            raise LineError(path, number, reason)
        count, dim, rows = int(sizes[1]), int(sizes[2]), 0
        for rows, (number, line) in enumerate(lines, 1):
            if rows > count:
                reason = f"the header announces only {count} vectors; correct it"
                raise LineError(path, number, reason)
            name, _, numbers = line.strip(" \n").partition(" ")
            term = _term(name, language)
            wanted = term is not None and term not in terms
            try:
                whole = numbers.count(" ") == dim - 1
                if whole and wanted:
                    vector = np.array(numbers.split(" "), np.float64)
                    whole = bool(np.abs(vector).max() <= MAX_WEIGHT)
            except ValueError:
                whole = False
            if not whole or (rows == count and _stops_early(line)):
                reason = f"expected a term and {dim} numbers; the file is damaged or cut off"
                raise LineError(path, number, f"{reason}, so get it again")
            if term and wanted:
                terms[term] = None
                values.frombytes(vector.astype(np.float32).tobytes())
    if rows < count:
        reason = f"the file is cut off after {rows} of its {count} vectors; get it again"
        raise LineError(path, number + 1, reason)
    if not terms:
        raise InputError(f"{path} has no terms in the language {language!r}; name one that it has")
    return list(terms), np.frombuffer(values, np.float32).reshape(-1, dim)
