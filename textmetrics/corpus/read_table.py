"""CSV and TSV as people save them. Every cell stays text."""

from __future__ import annotations

import ast
import csv
import json
import logging
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from textmetrics.core.errors import InputError, warn
from textmetrics.corpus.blocks import BLOCK_ROWS, Block, Record
from textmetrics.corpus.columns import Header, count_known, may_hold_lists
from textmetrics.corpus.files import BLOCK_BYTES
from textmetrics.corpus.lines import MAX_ROW_CHARACTERS, ROW_TOO_LONG, TextStream

log = logging.getLogger(__name__)

DELIMITERS = ",;\t|"
HEADER_SEARCH_LINES = 30
_LIST = re.compile(r"""\[\s*(["'].*["']\s*)?\]""", re.DOTALL)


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
    return best


class _Table:
    """Cuts lines into rows of cells. A row may span lines inside quotation marks."""

    def __init__(self, text: TextStream, dialect: Dialect, quotes: bool | None) -> None:
        self._text = text
        self._delimiter = dialect.delimiter
        self._width = len(dialect.names)
        self._spaced = all(cell[:1] == " " for cell in dialect.text.split(dialect.delimiter)[1:])
        self._spaced &= self._width > 1
        # Tab-separated files are written both with and without quoting; a quoted header settles it.
        settled = dialect.delimiter != "\t" or '"' in dialect.text
        self._quotes = True if quotes is None and settled else quotes
        self._warned = False
        numbered = enumerate(chain.from_iterable(text.lines()), 1)
        self._lines = islice(numbered, dialect.line, None)
        self._returned: deque[tuple[int, str]] = deque()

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
        cells = line.split(self._delimiter)
        return self._text.problem(line) or (
            [cell.lstrip(" ") for cell in cells] if self._spaced else cells
        )

    def _quoted_row(self, number: int, line: str) -> list[str] | str:
        further: list[tuple[int, str]] = []
        size = len(line)

        def feed() -> Iterator[str]:
            nonlocal size
            yield line + "\n"
            while size <= MAX_ROW_CHARACTERS and (entry := self._next_line()):
                further.append(entry)
                size += len(entry[1]) + 1
                yield entry[1] + "\n"

        reader = csv.reader(
            feed(), delimiter=self._delimiter, skipinitialspace=self._spaced, strict=True
        )
        try:
            cells = next(reader)
        except csv.Error:
            cells = None
        lines = [line, *(text for _, text in further)]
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

    def _needs_quotes(self, number: int, lines: list[str], cells: list[str]) -> bool:
        """Whether the quotation marks of a tab-separated row are syntax rather than text."""
        if len(cells) != self._width:
            return False
        if any(line.count("\t") + 1 != self._width for line in lines):
            return True
        if len(lines) > 1:
            return self._width == 1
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


def _as_list(cell: str) -> list[str] | None:
    """A list of texts as JSON or pandas writes it in a cell."""
    try:
        value = json.loads(cell)
    except (ValueError, RecursionError):
        try:
            value = ast.literal_eval(cell)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return None
        # Python would join NumPy's ['a' 'b'] into one text.
        if repr(value) != cell:
            return None
    return value if isinstance(value, list) and all(isinstance(v, str) for v in value) else None


def _record(cells: list[str], dialect: Dialect, width: int, lists: list[str]) -> Record | str:
    if len(cells) < width or (len(cells) > len(dialect.names) and any(cells[width:])):
        return (
            f"the row has {len(cells)} cell(s) and the header has {width}; put quotation marks "
            f"around text that holds {dialect.delimiter!r} or a line break, and fill every column"
        )
    if cells[0].lstrip("\ufeff") == dialect.names[0] and cells[1:] == dialect.names[1:] != []:
        return "the row repeats the header; remove it, or pass the files one by one"
    record: Record = dict(zip(dialect.names, cells, strict=False))
    for name in lists:
        if _LIST.fullmatch(record[name]):
            record[name] = _as_list(record[name])
            if record[name] is None:
                return f'{name!r} looks like a list but is not one; write it as ["one", "two"]'
    return record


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
    header = Header(text.name, [name for name in dialect.names if name])
    width = max(index for index, name in enumerate(dialect.names, 1) if name)
    lists = [name for name in dict.fromkeys(header.names) if may_hold_lists(name)]
    block = Block(header)
    for number, cells in _Table(text, dialect, quotes):
        if isinstance(cells, str):
            block.add(number, cells)
        elif width == 1 or any(map(str.strip, cells)):
            block.add(number, _record(cells, dialect, width, lists))
            block.characters += sum(map(len, cells))
        if block.errors or len(block.records) == BLOCK_ROWS or block.characters > BLOCK_BYTES:
            yield block
            block = Block(header)
    yield block
