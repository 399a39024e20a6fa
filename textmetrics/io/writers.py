"""Output columns as bytes. Each chunk is encoded alone, so a run can stop after any of them."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Mapping
from itertools import repeat
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from xopen import xopen

# A column holds figures, lists of flag names, a skipped row's reason, or what the input had.
FIGURE, FLAGS, REASON, CARRIED = "figure", "flags", "reason", "carried"
OUTPUT_FORMATS = ("jsonl", "csv", "tsv", "parquet")

Columns = Mapping[str, Any]

_PACKERS: dict[str, Any] = {"gzip": "gz", "zstd": "zst", "xz": "xz", "bzip2": "bz2"}
_json = msgspec.json.Encoder(enc_hook=str)
# Where a formula could begin. Spreadsheets in much of Europe also split a line at semicolons.
_FORMULA = re.compile(r'^(?=[\t\r\n]|[\s\0\ufeff]*+[=+\-@＝＋－＠])|(?<=;)(?="*+[=+\-@])')
_NUMBER = re.compile(r"[+-]?(\d++(\.\d*+)?|\.\d++)([eE][+-]?\d+)?")


def as_cell(value: Any) -> str | None:
    """Any carried value as text: itself if it is text, or else its JSON."""
    if value is None or isinstance(value, str):
        return value
    text = _json.encode(value).decode()
    # A date or a decimal from Parquet is a string in JSON, and NaN is null.
    return text.strip('"') if text != "null" else None


def _defused(text: str | None) -> str | None:
    """A spreadsheet shows a cell that begins with an apostrophe, and never runs it."""
    return _FORMULA.sub("'", text) if text and not _NUMBER.fullmatch(text) else text


class Writer:
    """``start()``, then ``encode(columns)`` for each chunk, make up a file."""

    def __init__(self, kinds: Mapping[str, str]) -> None:
        self.kinds = kinds

    def start(self) -> bytes:
        return b""

    def encode(self, columns: Columns) -> bytes:
        raise NotImplementedError

    def finish(self, joined: Path) -> Path:
        """The finished file, given the file of all those bytes."""
        return joined


class JsonLinesWriter(Writer):
    def encode(self, columns: Columns) -> bytes:
        lists = [c.tolist() if isinstance(c, np.ndarray) else c for c in columns.values()]
        rows = map(zip, repeat(list(columns)), zip(*lists, strict=True))
        return _json.encode_lines(list(map(dict, rows)))


class CsvWriter(Writer):
    def __init__(self, kinds: Mapping[str, str], delimiter: str) -> None:
        super().__init__(kinds)
        self._delimiter = delimiter

    def _lines(self, columns: list[list[Any]]) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self._delimiter)
        writer.writerows(zip(*columns, strict=True))
        return text.getvalue().encode()

    def start(self) -> bytes:
        return self._lines([[_defused(name)] for name in self.kinds])

    def encode(self, columns: Columns) -> bytes:
        return self._lines([self._cells(self.kinds[name], c) for name, c in columns.items()])

    @staticmethod
    def _cells(kind: str, column: Any) -> list[Any]:
        if kind == FIGURE:
            return [None if math.isnan(value) else value for value in column.tolist()]
        if kind == FLAGS:
            return list(map(" ".join, column))
        return [_defused(as_cell(value) if kind == CARRIED else value) for value in column]


class CompressingWriter(Writer):
    """In all four formats, compressed pieces may simply follow each other."""

    def __init__(self, plain: Writer, compression: str) -> None:
        super().__init__(plain.kinds)
        self._plain, self._compression = plain, compression

    def _compress(self, data: bytes) -> bytes:
        with xopen(out := io.BytesIO(), "wb", 3, 0, format=_PACKERS[self._compression]) as packer:
            packer.write(data)
        return out.getvalue()

    def start(self) -> bytes:
        return self._compress(self._plain.start())

    def encode(self, columns: Columns) -> bytes:
        return self._compress(self._plain.encode(columns))
