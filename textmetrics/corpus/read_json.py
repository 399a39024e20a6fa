"""JSON Lines, and JSON arrays of objects, as streams."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import msgspec

from textmetrics.core.errors import InputError
from textmetrics.corpus.blocks import BLOCK_ROWS, TOO_DEEP, Block, Record, too_deep
from textmetrics.corpus.columns import Header
from textmetrics.corpus.files import BLOCK_BYTES
from textmetrics.corpus.lines import MAX_ROW_CHARACTERS, ROW_TOO_LONG, TextStream

_decode_object = msgspec.json.Decoder(dict).decode
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_KINDS = {list: "an array", str: "a string", bool: "true or false", type(None): "null"}


def looks_like_json(head: str) -> bool:
    return bool(re.match(r'\s*(\[\s*)?\{\s*["}]|\s*\[\s*\]\s*$', head))


def read_json(text: TextStream) -> Iterator[Block]:
    """Either layout, whatever the file's name says: an array, or objects one after another."""
    one_a_line = not re.match(r'\s*(\[\s*(\{|\]\s*$|$)|\{ *\n\s*")', text.head)
    return _named(_json_lines(text) if one_a_line else _json_values(text))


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


def _checked(value: Any) -> Record | str:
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


def _parse_line(line: str) -> Record | str:
    """The slow way, which takes Python's NaN and says what is wrong."""
    try:
        return _checked(json.loads(line.lstrip("\ufeff")))
    except RecursionError:
        return TOO_DEEP
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
    except ValueError:
        cause = "a number has too many digits"
    return f"not valid JSON ({cause}); write one whole object on each line"


def _json_lines(text: TextStream) -> Iterator[Block]:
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
                    block.add(number, text.problem(line) or _parse_line(line))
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
        more = next(self._blocks, None)
        if more is not None:
            self._window, self._at = self._window[self._at :] + more, 0
        return more is not None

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

    def value(self) -> tuple[Record | str, int]:
        """The next record, or what is wrong with it, and its length."""
        while True:
            try:
                value, end = self._decode(self._window, self._at)
            except RecursionError:
                raise self.error(TOO_DEEP) from None
            except json.JSONDecodeError as error:
                cut_off = error.msg.startswith("Unterminated") or error.pos > len(self._window) - 16
                if cut_off and len(self._window) - self._at > MAX_ROW_CHARACTERS:
                    raise self.error(ROW_TOO_LONG) from None
                if cut_off and self._extend():
                    continue
                self._move(error.pos)
                cause = error.msg.removesuffix(" at").removesuffix(" starting")
                raise self.error(f"not valid JSON ({cause}); mend the file") from None
            except ValueError:
                raise self.error("a number has too many digits; put it in quotes") from None
            if end < len(self._window) or not self._extend():
                break
        source = self._window[self._at : end]
        self._move(end)
        if len(source) > MAX_ROW_CHARACTERS:
            return ROW_TOO_LONG, 0
        return self._text.problem(source) or _checked(value), len(source)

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


def _json_values(text: TextStream) -> Iterator[Block]:
    cursor = _Cursor(text)
    block = Block(Header(text.name, []))
    for _ in _starts(cursor):
        line = cursor.line
        record, length = cursor.value()
        block.add(line, record)
        block.characters += length
        if len(block.records) == BLOCK_ROWS or block.characters > BLOCK_BYTES:
            yield block
            block = Block(block.header)
    yield block
