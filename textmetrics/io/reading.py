"""One file as blocks of records: which format it has, and the reader for that."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from textmetrics.core.errors import InputError
from textmetrics.io.blocks import Block
from textmetrics.io.columns import Header
from textmetrics.io.formats.json import looks_like_json, read_json
from textmetrics.io.formats.lines import read_lines
from textmetrics.io.formats.table import DELIMITERS, find_dialect, read_table
from textmetrics.io.formats.wmt import looks_like_wmt, read_wmt
from textmetrics.io.paths import FORMATS, is_stream, kind_of
from textmetrics.io.streams import ByteStream, open_raw
from textmetrics.io.text import TextStream, check_encoding

INPUT_FORMATS = (*dict.fromkeys(FORMATS.values()), "text")
_BINARY = {
    b"PAR1\x15": "parquet",
    b"ARROW1\0": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\x03\x04": "xlsx",
    b"\xd0\xcf\x11\xe0": "xlsx",
}
# Names the columns that will be used, or gives None for all.
Select = Callable[[Header], list[str] | None]


def all_columns(header: Header) -> None:
    return None


@contextmanager
def _seekable(path: str, stream: ByteStream) -> Iterator[Any]:
    if not stream.compressed and not is_stream(path):
        with open_raw(path) as file:
            yield file
        return
    with tempfile.TemporaryFile() as copy:
        copy.writelines(stream)
        copy.seek(0)
        yield copy


@dataclass(frozen=True)
class Reading:
    """What the user says of the files, in place of what would be detected.

    ``expected`` are column names, which help to find a header below a title.
    """

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    quotes: bool | None = None
    expected: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.format not in (None, *INPUT_FORMATS):
            raise InputError(f"{self.format!r} is not a format; use {', '.join(INPUT_FORMATS)}")
        if self.encoding is not None:
            check_encoding(self.encoding)
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InputError(f"{self.delimiter!r} cannot be a delimiter; give one such as ';'")

    @property
    def is_for_tables(self) -> bool:
        return self.delimiter is not None or self.quotes is not None

    def blocks(
        self, path: str, stream: ByteStream, select: Select = all_columns, one_field: bool = False
    ) -> Iterator[Block]:
        """A file that holds ``one_field`` is plain text unless it clearly is not."""
        found = next((f for magic, f in _BINARY.items() if stream.head.startswith(magic)), None)
        format = self.format or found or kind_of(stream.name)[0]
        if format in ("parquet", "arrow", "xlsx"):
            return self._binary(path, stream, format, select)
        text = TextStream(stream, self.encoding)
        if self.format is None and looks_like_wmt(text.head):
            format = "xml"
        elif self.format is None and looks_like_json(text.head) and format not in ("json", "jsonl"):
            prose = one_field and re.search(r"^\w", text.head[:100_000], re.MULTILINE)
            format = format if prose else "jsonl"
        if format in (None, "csv", "tsv"):
            usual = "\t" + DELIMITERS if format == "tsv" else DELIMITERS
            dialect = find_dialect(text.head, self.delimiter or usual, self.expected)
            known = dialect.known if dialect else 0
            least = 1 if dialect and dialect.line == 1 else 2
            evident = format is not None or known >= least
            if one_field and format != "csv":
                # A line of prose may well begin with a word such as "Source".
                evident = least == 1 and known >= (1 if format else 2)
            if evident or self.is_for_tables:
                return read_table(text, dialect, self.quotes)
        elif self.is_for_tables and not one_field:
            raise InputError(f"{text.name} is not CSV or TSV; leave out --delimiter and --quotes")
        if format in ("json", "jsonl"):
            return read_json(text, whole=format == "json", bare=one_field)
        return read_wmt(text) if format in ("sgml", "xml") else read_lines(text)

    def _binary(
        self, path: str, stream: ByteStream, format: str, select: Select
    ) -> Iterator[Block]:
        if self.encoding or self.is_for_tables:
            raise InputError(
                f"{stream.name} is not a text file; leave out --encoding, --delimiter and --quotes"
            )
        with _seekable(path, stream) as file:
            if format == "xlsx":
                from textmetrics.io.formats.workbook import read_workbook

                yield from read_workbook(file, stream.name, self.expected)
                return
            from textmetrics.io.formats.arrow import read_columnar

            for block in read_columnar(file, stream.name, format, select):
                block.position = 0 if stream.compressed else block.position
                yield block
