"""JSON Lines and JSON arrays as streams, and a file that is one object of columns.

ijson would stream an array too, but it refuses the NaN that Python writes and names no line.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from typing import Any

import msgspec

from textmetrics.core.errors import InputError
from textmetrics.core.messages import is_message
from textmetrics.io.blocks import TOO_DEEP, Block, Record, in_blocks, too_deep
from textmetrics.io.columns import Header, count_known
from textmetrics.io.streams import BLOCK_BYTES
from textmetrics.io.text import MAX_ROW_CHARACTERS, ROW_TOO_LONG, TextStream

_decode_object = msgspec.json.Decoder(dict).decode
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_MAX_OBJECT_CHARACTERS = 1_000_000_000
_KINDS = {list: "an array", str: "a string", bool: "true or false", type(None): "null"}


def looks_like_json(head: str) -> bool:
    return bool(re.match(r'\s*(\[\s*)?\{\s*["}]|\s*\[\s*\]\s*$', head))


def read_json(text: TextStream, *, whole: bool = False, bare: bool = False) -> Iterator[Block]:
    """An array, or objects one after another. A file that is one ``whole`` value may be long.

    With ``bare``, a row may be a text or a list of texts, which becomes its column ``text``.
    """
    spread = re.match(r'\s*(\[\s*(\{|\]\s*$|$)|\{ *\n\s*")', text.head)
    if spread or (whole and ("\n" not in text.head.strip() or text.head.lstrip()[0] == "[")):
        return _named(_unpacked(_json_values(text, bare), bare))
    return _named(_unpacked(_json_lines(text, bare), bare))


def _rows_within(record: Record, bare: bool) -> list[Any] | None:
    """The rows of an object of columns, as Python and pandas write it, or of a wrapped list."""
    values = list(record.values())
    kinds = set(map(type, values))
    if record.keys() >= {"columns", "data"} and kinds == {list} and record["data"]:
        rows = (row for row in record["data"] if isinstance(row, list))
        return [dict(zip(map(str, record["columns"]), row, strict=False)) for row in rows] or None
    lists = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1 and not is_message(lists[0][0]) and not count_known(record, ()):
        return lists[0]
    if kinds == {dict} and len(values) > 1 and all(v.keys() == values[0].keys() for v in values):
        if not all(map(str.isdigit, values[0])):
            return None if count_known(record, ()) else [{"id": k} | v for k, v in record.items()]
        values, kinds = [[column[key] for key in values[0]] for column in values], {list}
    if kinds == {list} and (bare or len(values) > 1) and len(set(map(len, values))) == 1:
        if not any(column and is_message(column[0]) for column in values):
            return [dict(zip(record, row, strict=True)) for row in zip(*values, strict=True)]
    elif bare and kinds == {str} and not count_known(record, ()):
        return [{"id": key, "text": text} for key, text in record.items()]
    return None


def _unpacked(blocks: Iterator[Block], bare: bool) -> Iterator[Block]:
    """The blocks, or the rows within a file's only object."""
    blocks = (block for block in blocks if block.records)
    first = list(islice(blocks, 1))
    if first and len(first[0].records) == 1 and not first[0].errors:
        first += islice(blocks, 1)
        if len(first) == 1 and (rows := _rows_within(first[0].records[0], bare)) is not None:
            size = first[0].characters // max(len(rows), 1)
            numbered = ((n, _checked(row, bare), size) for n, row in enumerate(rows, 1))
            yield from in_blocks(Block(first[0].header, unit="row"), numbered)
            return
        if first[0].characters > MAX_ROW_CHARACTERS:
            first[0].records[0], first[0].errors[0] = {}, ROW_TOO_LONG
    yield from chain(first, blocks)


def _named(blocks: Iterable[Block]) -> Iterator[Block]:
    """Give each block a header: the keys seen so far, in order of appearance."""
    header: Header | None = None
    for block in blocks:
        known = header.names if header else []
        if header is None or set().union(*block.records).difference(known):
            names = dict.fromkeys(chain(known, chain.from_iterable(block.records)))
            # Rows that each bring new keys must not grow the header without end.
            if header is None or len(known) < 10_000:
                header = Header(block.header.file, list(names), first=header if known else None)
        block.header = header
        yield block


def _checked(value: Any, bare: bool) -> Record | str:
    value = {"text": value} if bare and isinstance(value, str | list) else value
    if not isinstance(value, dict):
        kind = _KINDS.get(type(value), "a number")
        return f'the row is {kind}; write an object such as {{"candidate": "..."}}'
    if too_deep([value]):
        return TOO_DEEP
    try:
        msgspec.json.encode(value)
    except UnicodeError:
        return "the row holds half of a surrogate pair (\\ud800 to \\udfff); mend or remove it"
    return value


def _parse_line(line: str, bare: bool) -> Record | str:
    """The slow way, which takes Python's NaN and says what is wrong."""
    try:
        return _checked(json.loads(line.lstrip("\ufeff")), bare)
    except RecursionError:
        return TOO_DEEP
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
    except ValueError:
        cause = "a number has too many digits"
    return f"not valid JSON ({cause}); write one whole object on each line"


def _json_lines(text: TextStream, bare: bool) -> Iterator[Block]:
    first = 1
    for lines in text.lines():
        block = Block(Header(text.name, []), characters=sum(map(len, lines)))
        try:
            records = list(map(_decode_object, lines))
        except (msgspec.DecodeError, ValueError, RecursionError):
            records = []
        if records and not too_deep(records):
            block.records, block.lines = records, list(range(first, first + len(lines)))
        else:
            for number, line in enumerate(lines, first):
                if line.strip(" \t\r\ufeff\x1a"):
                    block.add(number, text.problem(line) or _parse_line(line, bare))
        first += len(lines)
        yield block


class _Cursor:
    """A window on a JSON text that holds at least the value being read."""

    def __init__(self, text: TextStream) -> None:
        self._text = text
        self._blocks = text.blocks()
        self._decode = json.JSONDecoder().raw_decode
        self._window = ""
        self._at = 0
        self.line = 1

    def _extend(self) -> bool:
        # Doubling, so that a long value is not parsed anew for every block.
        more = list(islice(self._blocks, 1 + (len(self._window) - self._at) // BLOCK_BYTES))
        self._window, self._at = self._window[self._at :] + "".join(more), 0
        return bool(more)

    def _move(self, end: int) -> None:
        self.line += self._window.count("\n", self._at, end)
        self._at = end

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while True:
            space = _SPACE.match(self._window, self._at)
            self._move(space.end() if space else self._at)
            if self._at < len(self._window) or not self._extend():
                return self._window[self._at : self._at + 1]

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def value(self, bare: bool, most: int) -> tuple[Record | str, int]:
        """The next record, or what is wrong with it, and its length."""
        while True:
            try:
                value, end = self._decode(self._window, self._at)
            except RecursionError:
                raise self.error(TOO_DEEP) from None
            except json.JSONDecodeError as error:
                cut_off = error.msg.startswith("Unterminated") or error.pos > len(self._window) - 16
                if cut_off and len(self._window) - self._at > most:
                    raise self.error(ROW_TOO_LONG) from None
                if cut_off and self._extend():
                    continue
                self._move(error.pos)
                cause = error.msg.removesuffix(" at").removesuffix(" starting")
                raise self.error(f"not valid JSON ({cause}); mend the file") from None
            except ValueError:
                raise self.error("a number has too many digits; put it in quotes") from None
            if end < len(self._window):
                break
            end -= self._at
            if not self._extend():
                break
        source = self._window[self._at : end]
        self._move(end)
        if len(source) > most:
            return ROW_TOO_LONG, 0
        return self._text.problem(source) or _checked(value, bare), len(source)

    def error(self, reason: str) -> InputError:
        # After broken syntax nothing tells where the next row begins, so it cannot be skipped.
        return InputError(f"{self._text.name}, line {self.line}: {reason}")


def _starts(cursor: _Cursor) -> Iterator[None]:
    """Stop at the start of each record, in arrays or outside them."""
    while cursor.peek():
        if not cursor.take("["):
            yield
            continue
        while not cursor.take("]"):
            if cursor.peek():
                yield
            if not cursor.peek():
                raise cursor.error("the array is not closed; is the file cut short?")
            if not cursor.take(",") and cursor.peek() != "]":
                raise cursor.error("not valid JSON (expecting ',' or ']'); mend the file")


def _json_values(text: TextStream, bare: bool) -> Iterator[Block]:
    cursor = _Cursor(text)
    first = _MAX_OBJECT_CHARACTERS if cursor.peek() == "{" else MAX_ROW_CHARACTERS
    limits = chain([first], repeat(MAX_ROW_CHARACTERS))
    rows = ((cursor.line, *cursor.value(bare, next(limits))) for _ in _starts(cursor))
    return in_blocks(Block(Header(text.name, [])), rows)
