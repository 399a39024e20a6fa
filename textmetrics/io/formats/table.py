"""CSV, TSV and tables with spaces, as people save them. Every cell stays text."""

from __future__ import annotations

import csv
import logging
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from textmetrics.core.errors import InputError, warn
from textmetrics.io.blocks import Block, Record, in_blocks
from textmetrics.io.columns import Header, count_known
from textmetrics.io.formats.totals import without_totals
from textmetrics.io.text import MAX_ROW_CHARACTERS, ROW_TOO_LONG, TextStream

log = logging.getLogger(__name__)

DELIMITERS = ",;\t|"
HEADER_SEARCH_LINES = 30
_UNIT = re.compile(r"\s*(:?[-–—]*:?|%|[(\[](%|\d+ ?[-–] ?\d+|points|pts|score|text)[)\]])\s*")
_SPACED_CELL = re.compile(r'"[^"]*"|[^ ]+')
# A program that quotes cells would have quoted this one.
_BARE_QUOTE = re.compile(r'(?:^|\t)[^"\t\n]+"[^"\t\n]*"[^\t\n"]|(?:^|\t)"[^"\t\n]+"[^"\t\n]', re.M)
_AMBIGUOUS = (
    "a quotation mark opens a cell that would run on to line {}, though each of those lines is a "
    "whole row; pass --no-quotes if the marks are text, or --quotes if they enclose one cell"
)


@dataclass(frozen=True)
class Dialect:
    """Where a table's header is and how it is written."""

    line: int
    text: str
    delimiter: str
    names: list[str]
    known: int


def find_dialect(head: str, delimiters: str, expected: Sequence[str]) -> Dialect | None:
    """The line and delimiter that give the most known column names, then the most names."""
    # The limit belongs to the process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    lines = head.split("\n", HEADER_SEARCH_LINES)[:HEADER_SEARCH_LINES]
    best, best_rank = None, (0, 0)
    for number, line in enumerate(lines, 1):
        if stated := re.fullmatch(r'"?sep=(.)"?', line, re.IGNORECASE):
            delimiters = stated[1]
            continue
        for delimiter in delimiters:
            try:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            except csv.Error:
                continue
            names = [cell.strip() for cell in cells]
            known = count_known(names, expected)
            # Without a known name, width is weak evidence: only a title may be passed over.
            passable = best is None or best.line == number or best_rank[1] == 1
            rank = (known, sum(map(bool, names)))
            if rank > best_rank and (known > best_rank[0] or (passable and not known)):
                best, best_rank = Dialect(number, line, delimiter, names, known), rank
    if best and len(best.names) == 1 and (delimiters == " " or not best.known):
        return _with_spaces(lines[:-1] or lines, expected) or best
    return best


def _with_spaces(lines: list[str], expected: Sequence[str]) -> Dialect | None:
    """If every line has as many words as the first, and some column holds numbers."""
    rows = [(n, _SPACED_CELL.findall(line)) for n, line in enumerate(lines, 1) if line.strip()]
    if len(rows) < 2 or len({len(cells) for _, cells in rows}) > 1 or len(rows[0][1]) < 2:
        return None
    (number, names), known = rows[0], count_known((n.strip('"') for n in rows[0][1]), expected)
    if known < 2 and not any(re.fullmatch(r"-?\d*\.?\d+", cell) for cell in rows[1][1]):
        return None
    return Dialect(number, lines[number - 1], " ", [name.strip('"') for name in names], known)


class _Table:
    """Cuts lines into rows of cells. A row may span lines inside quotation marks."""

    def __init__(self, text: TextStream, dialect: Dialect, quotes: bool | None) -> None:
        self._text = text
        self._delimiter = dialect.delimiter
        self._width = len(dialect.names)
        self._spaced = all(cell[:1] == " " for cell in dialect.text.split(dialect.delimiter)[1:])
        self._spaced = (self._spaced and self._width > 1) or dialect.delimiter == " "
        # Only a program that quotes cells doubles the marks inside them.
        self._stated = quotes is not None or bool(re.search(r'\w""|""\w', text.head))
        # Tab-separated files are written both with and without quoting; a quoted header settles it.
        settled = dialect.delimiter != "\t" or '"' in dialect.text
        self._quotes = True if quotes is None and settled else quotes
        self._has_bare_quotes = self._quotes is None and bool(_BARE_QUOTE.search(text.head))
        self._warned = False
        lines = chain.from_iterable(text.lines())
        numbered = enumerate(map(str.strip, lines) if dialect.delimiter == " " else lines, 1)
        self._lines = islice(numbered, dialect.line, None)
        # One reader serves the quoted rows that are whole in their line, which is far quicker.
        self._line: list[str] = []
        self._cells = csv.reader(iter(self._line.pop, None), **self._dialect())
        self._returned: deque[tuple[int, str]] = deque()

    def _dialect(self) -> dict[str, Any]:
        return {"delimiter": self._delimiter, "skipinitialspace": self._spaced, "strict": True}

    def _next_line(self) -> tuple[int, str] | None:
        return self._returned.popleft() if self._returned else next(self._lines, None)

    def __iter__(self) -> Iterator[tuple[int, list[str] | str]]:
        """The first line of each row, and its cells or what is wrong with it."""
        while entry := self._next_line():
            number, line = entry
            if '"' in line and self._quotes is not False:
                yield number, self._quoted_row(number, line)
            elif line.strip(" \x1a"):
                yield number, self._plain_row(line)

    def _plain_row(self, line: str) -> list[str] | str:
        cells = line.split(None if self._delimiter == " " else self._delimiter)
        return self._text.problem(line) or (
            [cell.lstrip(" ") for cell in cells] if self._spaced else cells
        )

    def _quoted_row(self, number: int, line: str) -> list[str] | str:
        if self._quotes:
            self._line.append(line)
            try:
                return self._text.problem(line) or next(self._cells)
            except (csv.Error, IndexError):
                pass
            finally:
                self._line.clear()
        further: list[tuple[int, str]] = []
        size = len(line)

        def feed() -> Iterator[str]:
            nonlocal size
            yield line + "\n"
            while size <= MAX_ROW_CHARACTERS and (entry := self._next_line()):
                further.append(entry)
                size += len(entry[1]) + 1
                yield entry[1] + "\n"

        reader = csv.reader(feed(), **self._dialect())
        try:
            cells = next(reader)
        except csv.Error:
            cells = None
        lines = [line, *(text for _, text in further)]
        if cells is not None and self._could_be_rows(lines):
            return _AMBIGUOUS.format(further[-1][0])
        if cells is not None and (self._quotes or self._needs_quotes(number, lines, cells)):
            if size > MAX_ROW_CHARACTERS:
                return ROW_TOO_LONG
            return self._text.problem("".join(lines)) or cells
        # The lines that an open quotation mark swallowed are rows of their own.
        self._returned.extendleft(reversed(further))
        if not self._quotes:
            return self._plain_row(line)
        if size > MAX_ROW_CHARACTERS:
            return f"a quotation mark is not closed, or {ROW_TOO_LONG}"
        return (
            "a quotation mark is not closed, or text follows it; double the marks inside a cell, "
            "or pass --no-quotes if the file does not quote its cells"
        )

    def _could_be_rows(self, lines: list[str]) -> bool:
        """Whether one cell of several lines could as well be a quotation that spans rows."""
        if len(lines) == 1 or self._width == 1 or self._stated or self._has_bare_quotes:
            return False
        # In prose a space follows a comma, and a quotation ends with its sentence.
        parting = re.escape(self._delimiter) + ("" if self._spaced else "(?! )")
        if any(len(re.findall(parting, line)) + 1 != self._width for line in lines):
            return False
        return self._delimiter != "\t" or bool(re.search(r'[^\w\s]"|"[^\w\s]', lines[-1]))

    def _needs_quotes(self, number: int, lines: list[str], cells: list[str]) -> bool:
        """Whether the quotation marks of a tab-separated row are syntax rather than text."""
        if len(cells) != self._width:
            return False
        if any(line.count("\t") + 1 != self._width for line in lines):
            return True
        if len(lines) > 1:
            return self._width == 1 or not self._has_bare_quotes
        changed = [new for new, old in zip(cells, lines[0].split("\t"), strict=True) if new != old]
        if any('"' in cell for cell in changed):
            return True
        if changed == [""] * len(changed):
            return True
        if not self._warned:
            self._warned = True
            warn(
                f"{self._text.name}, line {number}: the quotation marks around a cell are kept "
                "as text; pass --quotes to remove them, or --no-quotes to confirm"
            )
        return False


def _holds_units(cells: list[str] | str) -> bool:
    return isinstance(cells, list) and any(cells) and all(map(_UNIT.fullmatch, cells))


def table_blocks(
    name: str,
    names: list[str],
    delimiter: str,
    rows: Iterable[tuple[int, list[str] | str]],
    unit: str = "line",
) -> Iterator[Block]:
    """From the number of each row under the header, and its cells or what is wrong with it."""
    width = max((index for index, name in enumerate(names, 1) if name), default=0)

    first = list(islice(rows := iter(rows), 1))
    if first and width > 1 and _holds_units(first[0][1]):
        log.info(f"{name}: {unit} {first.pop()[0]} holds only units or dashes, and is left out")

    def records() -> Iterator[tuple[int, Record | str, int]]:
        for number, cells in chain(first, rows):
            if isinstance(cells, str):
                yield number, cells, 0
            elif width > 1 and not (cells[0].strip() or any(map(str.strip, cells))):
                continue
            elif len(cells) < width or (len(cells) > len(names) and any(cells[width:])):
                cure = f"put quotation marks around text that holds {delimiter!r} or a line break"
                cause = f"the row has {len(cells)} cell(s) and the header has {width}"
                yield number, f"{cause}; {cure}, and fill every column", 0
            elif (
                cells[-1] == names[-1]
                and [cells[0].lstrip("\ufeff"), *cells[1:]] == names != names[:1]
            ):
                yield (
                    number,
                    "the row repeats the header; remove it, or pass the files one by one",
                    0,
                )
            else:
                yield number, dict(zip(names, cells, strict=False)), sum(map(len, cells))

    header = Header(name, [name for name in names if name])
    return without_totals(in_blocks(Block(header, unit=unit, written=True), records()))


def read_table(text: TextStream, dialect: Dialect | None, quotes: bool | None) -> Iterator[Block]:
    if dialect is None:
        if text.head.strip(DELIMITERS + ' \n"'):
            raise InputError(
                f"{text.name} has no header in its first {HEADER_SEARCH_LINES} lines; "
                "put the column names on the first line"
            )
        return
    above = text.head.split("\n", dialect.line)[: dialect.line - 1]
    if dialect.known and any(line.strip(DELIMITERS + ' "') for line in above):
        log.info(f"{text.name}: the header is line {dialect.line}; the lines above are left out")
    rows = _Table(text, dialect, quotes)
    yield from table_blocks(text.name, dialect.names, dialect.delimiter, rows)
