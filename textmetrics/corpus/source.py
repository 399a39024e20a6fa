"""The one way in for files: ``Source(paths).read()``, or ``.chunks(size)`` to stream them."""

from __future__ import annotations

import copy
import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from textmetrics.core.errors import InputError
from textmetrics.core.storage import StrPath
from textmetrics.corpus.blocks import Block
from textmetrics.corpus.columns import Header, singular
from textmetrics.corpus.files import (
    FORMATS,
    ByteStream,
    display_name,
    expand,
    is_stream,
    kind_of,
    open_raw,
)
from textmetrics.corpus.lines import TextStream, check_encoding
from textmetrics.corpus.read_json import looks_like_json, read_json
from textmetrics.corpus.read_table import DELIMITERS, find_dialect, read_table
from textmetrics.corpus.read_text import check_lengths, read_text
from textmetrics.corpus.rows import ColumnChoice, Rows

INPUT_FORMATS = (*dict.fromkeys(FORMATS.values()), "text")
# A chunk of very long rows ends early, so that memory does not follow their length.
MAX_CHUNK_CHARACTERS = 32_000_000

Select = Callable[[Header], list[str] | None]


def _all_columns(header: Header) -> None:
    return None


class Source:
    """Files of records, or else parallel text files.

    Args:
        paths: Files, globs and folders; ``-`` is standard input.
        parallel: Text files by field, as ``{"candidates": [path], "references": [path, ...]}``.
        columns: Column names by field, for those that are not to be recognised.
        expected: Further column names, which help to find a header below a title.
        format, encoding, delimiter, quotes: Override what is detected.
        ignore: A resolved path that globs and folders do not match.
    """

    def __init__(
        self,
        paths: Sequence[StrPath] = (),
        parallel: Mapping[str, Sequence[StrPath]] | None = None,
        *,
        columns: Mapping[str, Sequence[str]] | None = None,
        expected: Sequence[str] = (),
        format: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        quotes: bool | None = None,
        ignore: Path | None = None,
    ) -> None:
        self.parallel = {name: expand(files) for name, files in (parallel or {}).items() if files}
        self.files = [*chain(*self.parallel.values())] or expand(paths, ignore)
        self.choice = ColumnChoice({name: list(c) for name, c in (columns or {}).items() if c})
        self.format, self.encoding, self.quotes = format, encoding, quotes
        self.delimiter = {"\\t": "\t", "tab": "\t"}.get(delimiter or "", delimiter)
        self._expected = [*expected, *chain(*self.choice.chosen.values())]
        self._copies: dict[str, str] = {}
        if paths and self.parallel:
            raise InputError("give either a file of rows or parallel text files, not both")
        self._check()

    def _check(self) -> None:
        if not self.files:
            raise InputError("there is no input; name a file, or - for standard input")
        if self.files.count("-") > 1:
            raise InputError("standard input is named twice, but can be read once; name a file")
        if self.format not in (None, *INPUT_FORMATS):
            raise InputError(f"{self.format!r} is not a format; use {', '.join(INPUT_FORMATS)}")
        if self.encoding is not None:
            check_encoding(self.encoding)
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InputError(f"{self.delimiter!r} cannot be a delimiter; give one such as ';'")
        if self.parallel and (self.choice.chosen or self.format or self._is_table()):
            raise InputError(
                "parallel text files have no columns and one format; leave out --column, "
                "--input-format, --delimiter and --quotes"
            )
        for name, given in (self.parallel or self.choice.chosen).items():
            if len(given) > 1 and name in ("candidates", "id"):
                raise InputError(f"a row has one {singular(name)}, but {len(given)} were named")

    def _is_table(self) -> bool:
        return self.delimiter is not None or self.quotes is not None

    @property
    def is_stream(self) -> bool:
        """Whether some input can be read only once."""
        return any(is_stream(self._copies.get(path, path)) for path in self.files)

    @property
    def size(self) -> int | None:
        """Stored bytes in all, which ``Block.position`` counts towards."""
        if self.is_stream:
            return None
        return sum(Path(self._copies.get(path, path)).stat().st_size for path in self.files)

    @contextmanager
    def rereadable(self) -> Iterator[Source]:
        """This source with its pipes copied to temporary files, and all paths made absolute."""
        with ExitStack() as stack:
            twin = copy.copy(self)
            twin._copies = {}
            for path in self.files:
                stored = self._copies.get(path, path)
                if is_stream(stored):
                    with open_raw(stored) as stream:
                        stored = stack.enter_context(_temporary_copy(stream))
                twin._copies[path] = str(Path(stored).resolve())
            yield twin

    def stamps(self) -> dict[str, tuple[int, int]]:
        """The size and the time of change of each input that is a file."""
        stats = {path: Path(path).stat() for path in self.files if not is_stream(path)}
        return {path: (stat.st_size, stat.st_mtime_ns) for path, stat in stats.items()}

    def check_unchanged(self, stamps: Mapping[str, tuple[int, int]]) -> None:
        for path, stamp in self.stamps().items():
            if stamps.get(path) != stamp:
                raise InputError(
                    f"{path} was written to while it was read; once it is complete, "
                    "run again with --overwrite"
                )

    def describe(self) -> dict[str, Any]:
        """What decides the rows that are read: the content of the files, and the settings."""
        return {
            "files": [self._describe_file(path) for path in self.files],
            "parallel": {name: len(files) for name, files in self.parallel.items()},
            "columns": self.choice.chosen,
            "format": self.format,
            "encoding": self.encoding,
            "delimiter": self.delimiter,
            "quotes": self.quotes,
        }

    def _describe_file(self, path: str) -> dict[str, Any]:
        stored = self._copies.get(path, path)
        if is_stream(stored):
            return {"path": path, "sha256": None}
        with open_raw(stored) as file:
            return {"path": path, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}  # type: ignore[call-overload]

    def read(self) -> Rows:
        """The whole input. A row that cannot be read raises :class:`InputError`."""
        return Rows(list(self._blocks(False, _all_columns)), self.choice)

    def chunks(
        self, size: int, *, skip_errors: bool = False, select: Select = _all_columns
    ) -> Iterator[Rows]:
        """The input, ``size`` rows at a time. The same files always give the same chunks.

        With ``skip_errors``, a row that cannot be read is listed in ``Rows.errors``. ``select``
        names the columns that will be used, which spares reading the rest of a Parquet file.
        """
        blocks: list[Block] = []
        count = characters = 0
        for block in self._blocks(skip_errors, select):
            start = 0
            while start < len(block.records):
                blocks.append(block.cut(start, start + size - count))
                start += len(blocks[-1].records)
                count += len(blocks[-1].records)
                characters += blocks[-1].characters
                if count == size or characters > MAX_CHUNK_CHARACTERS:
                    yield Rows(blocks, self.choice)
                    blocks, count, characters = [], 0, 0
        if blocks:
            yield Rows(blocks, self.choice)

    def _blocks(self, skip_errors: bool, select: Select) -> Iterator[Block]:
        if self.parallel and not self.is_stream:
            self._count_lines()
        reached = 0
        for paths in [self.files] if self.parallel else [[path] for path in self.files]:
            with ExitStack() as stack:
                streams = [stack.enter_context(self._open(path)) for path in paths]
                before = reached
                for block in self._reader(paths[0], streams, select):
                    if block.errors and not skip_errors:
                        row = min(block.errors)
                        raise BadRow(f"{block.place(row)}: {block.errors[row]}")
                    read = block.position or sum(stream.position for stream in streams)
                    block.position, block.span = before + read, before + read - reached
                    if block.records:
                        reached = block.position
                        yield block

    @contextmanager
    def _open(self, path: str) -> Iterator[ByteStream]:
        with open_raw(self._copies.get(path, path)) as file:
            yield ByteStream(display_name(path), file)

    def _count_lines(self) -> None:
        """Refuse unequal files now, rather than after all their rows have been scored."""
        counts = []
        for path in self.files:
            with self._open(path) as stream:
                counts.append(sum(map(len, TextStream(stream, self.encoding).lines())))
        check_lengths([display_name(path) for path in self.files], counts)

    def _reader(self, path: str, streams: list[ByteStream], select: Select) -> Iterator[Block]:
        if self.parallel:
            return self._read_parallel([TextStream(stream, self.encoding) for stream in streams])
        stream, format = streams[0], self.format or kind_of(path)[0]
        if self.format is None and stream.head.startswith(b"PAR1\x15"):
            format = "parquet"
        if format == "parquet":
            return self._read_parquet(self._copies.get(path, path), stream, select)
        text = TextStream(stream, self.encoding)
        if self.format is None and looks_like_json(text.head):
            format = "json"
        if format in ("json", "jsonl"):
            return self._only_tables(stream.name, read_json(text))
        if format != "text":
            usual = "\t" + DELIMITERS if format == "tsv" else DELIMITERS
            dialect = find_dialect(text.head, self.delimiter or usual, self._expected)
            evident = dialect and dialect.known >= (1 if dialect.line == 1 else 2)
            if format or evident or self._is_table():
                return read_table(text, dialect, self.quotes)
        cure = (
            "it was read as plain text: give it as --candidates or --references, "
            "or state its --input-format"
        )
        header = Header(stream.name, ["text"], cure=cure)
        return self._only_tables(stream.name, read_text([text], header))

    def _only_tables(self, name: str, blocks: Iterator[Block]) -> Iterator[Block]:
        if self._is_table():
            raise InputError(f"{name} is not CSV or TSV; leave out --delimiter and --quotes")
        return blocks

    def _read_parallel(self, texts: list[TextStream]) -> Iterator[Block]:
        columns = {
            name: [
                f"{singular(name)}{n if len(files) > 1 else ''}" for n in range(1, len(files) + 1)
            ]
            for name, files in self.parallel.items()
        }
        header = Header(
            " + ".join(text.name for text in texts),
            [*chain(*columns.values())],
            cure="give that file too, as with --references FILE",
            fixed=columns,
        )
        return read_text(texts, header)

    def _read_parquet(self, path: str, stream: ByteStream, select: Select) -> Iterator[Block]:
        from textmetrics.corpus.read_parquet import read_parquet

        if self.encoding:
            raise InputError(f"{stream.name} is Parquet, which is UTF-8; leave out --encoding")
        with ExitStack() as stack:
            # Parquet is read from its end, so it has to be a plain file.
            copied = stream.compressed or is_stream(path)
            if copied:
                path = stack.enter_context(_temporary_copy(stream))
            for block in self._only_tables(stream.name, read_parquet(path, stream.name, select)):
                block.position = 0 if copied else block.position
                yield block


class BadRow(InputError):
    """A row that a run could skip. The message begins with its place."""


@contextmanager
def _temporary_copy(stream: Any) -> Iterator[str]:
    with tempfile.NamedTemporaryFile(prefix="textmetrics-") as file:
        if isinstance(stream, ByteStream):
            file.writelines(stream)
        else:
            shutil.copyfileobj(stream, file)
        file.flush()
        yield file.name
