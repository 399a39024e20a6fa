"""The one way in for rows: ``Inputs(paths).read()``, or ``.chunks(size)`` to stream them."""

from __future__ import annotations

import copy
import shutil
import tempfile
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from textmetrics.core.errors import BadRow, InputError
from textmetrics.core.storage import StrPath
from textmetrics.io import stores
from textmetrics.io.blocks import Block
from textmetrics.io.columns import singular
from textmetrics.io.parallel import FieldFile, read_parallel
from textmetrics.io.paths import expand, is_stream
from textmetrics.io.reading import Reading, Select, all_columns
from textmetrics.io.records import ColumnChoice, Records
from textmetrics.io.streams import ByteStream, open_bytes, open_raw
from textmetrics.io.text import TextStream

# A chunk of very long rows ends early, so that memory does not follow their length.
MAX_CHUNK_CHARACTERS = 32_000_000


def _stamp(path: str) -> object:
    if isinstance(path, stores.Uri):
        return stores.status(path)
    return None if is_stream(path) else ((found := Path(path).stat()).st_size, found.st_mtime_ns)


class Inputs:
    """Files of records, or else a file for each field.

    Args:
        paths: Files, globs and folders, local or as URIs; ``-`` is standard input.
        parallel: Files by field, as ``{"candidates": [path], "references": [path, ...]}``.
        columns: Column names by field, for those that are not to be recognised.
        expected: Further column names, which help to find a header below a title.
        format, encoding, delimiter, quotes: Override what is detected.
        num_refs: How many references, between tabs, a line of a text file holds.
        ignore: A file or a folder that globs and folders do not match.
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
        num_refs: int | None = None,
        ignore: str | None = None,
    ) -> None:
        self.parallel = {name: expand(files) for name, files in (parallel or {}).items() if files}
        self.files = [*chain(*self.parallel.values())] or expand(paths, ignore)
        self.choice = ColumnChoice({name: list(c) for name, c in (columns or {}).items() if c})
        delimiter = {"\\t": "\t", "tab": "\t", "space": " "}.get(delimiter or "", delimiter)
        expected = [*expected, *chain(*self.choice.chosen.values())]
        self._reading = Reading(format, encoding, delimiter, quotes, expected)
        self._num_refs = num_refs
        self._copies: dict[str, str] = {}
        if paths and self.parallel:
            raise InputError("give either a file of rows or parallel text files, not both")
        self._check()

    def _check(self) -> None:
        if not self.files:
            raise InputError("there is no input; name a file, or - for standard input")
        if self.files.count("-") > 1:
            raise InputError("standard input is named twice, but can be read once; name a file")
        if self._num_refs and "references" not in self.parallel:
            raise InputError(
                "--num-refs is about a file of --references; give one, or leave it out"
            )
        for name, given in chain(self.parallel.items(), self.choice.chosen.items()):
            if len(given) > 1 and name in ("candidates", "id"):
                raise InputError(f"a row has one {singular(name)}, but {len(given)} were named")

    @property
    def stored(self) -> list[str]:
        """Where each of ``files`` is read from."""
        return [self._copies.get(path, path) for path in self.files]

    @property
    def is_stream(self) -> bool:
        """Whether some input can be read only once."""
        return any(map(is_stream, self.stored))

    @property
    def size(self) -> int | None:
        """Stored bytes in all, which ``Block.position`` counts towards."""
        if self.is_stream:
            return None
        return sum(found["size"] for found in map(stores.status, self.stored) if found)

    def shards(self) -> Iterator[Inputs]:
        """Each file of records alone, read as it is here."""
        for path, stored in zip(self.files, self.stored, strict=True):
            vars(twin := copy.copy(self)).update(files=[path], _copies={path: stored})
            yield twin

    @contextmanager
    def rereadable(self) -> Iterator[Inputs]:
        """This source with its pipes copied to temporary files, and all paths made absolute."""
        with ExitStack() as stack:
            local = (path for path in self.files if not isinstance(path, stores.Uri))
            copies = {path: self._copies.get(path, path) for path in local}
            for path, stored in copies.items():
                if is_stream(stored):
                    file = stack.enter_context(tempfile.NamedTemporaryFile(prefix="textmetrics-"))
                    with open_raw(stored) as stream:
                        shutil.copyfileobj(stream, file)
                    file.flush()
                    stored = file.name
                copies[path] = str(Path(stored).resolve())
            vars(twin := copy.copy(self))["_copies"] = copies
            yield twin

    def stamps(self) -> list[object]:
        """For each input, what changes when it is written to."""
        return list(map(_stamp, self.files))

    def check_unchanged(self, stamps: Sequence[object]) -> None:
        for path, before in zip(self.files, stamps, strict=True):
            if _stamp(path) != before:
                raise InputError(
                    f"{path} was written to while it was read; once it is complete, "
                    "run again with --overwrite"
                )

    def describe(self) -> dict[str, Any]:
        """What decides the rows that are read: the content of the files, and the settings."""
        files = [
            {"path": path} | ({"sha256": None} if is_stream(stored) else stores.content_id(stored))
            for path, stored in zip(self.files, self.stored, strict=True)
        ]
        return {"files": files} | self.settings

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "parallel": {name: len(files) for name, files in self.parallel.items()},
            "columns": self.choice.chosen,
            **{key: value for key, value in vars(self._reading).items() if key != "expected"},
            "num_refs": self._num_refs,
        }

    def read(self) -> Records:
        """The whole input. A row that cannot be read raises :class:`InputError`."""
        return Records(list(self._blocks(False, all_columns)), self.choice)

    def chunks(
        self, size: int, *, after: int = 0, skip_errors: bool = False, select: Select = all_columns
    ) -> Iterator[Records]:
        """The input past its first ``after`` rows, ``size`` rows at a time.

        With ``skip_errors``, a row that cannot be read is listed in ``Records.errors``. ``select``
        names the columns that will be used, which spares reading the rest of a Parquet file.
        """
        blocks: list[Block] = []
        count = characters = 0
        for block in self._blocks(skip_errors, select):
            start, after = after, max(after - len(block.records), 0)
            while start < len(block.records):
                blocks.append(block.cut(start, start + size - count))
                start += len(blocks[-1].records)
                count += len(blocks[-1].records)
                characters += blocks[-1].characters
                if count == size or characters > MAX_CHUNK_CHARACTERS:
                    yield Records(blocks, self.choice)
                    blocks, count, characters = [], 0, 0
        if blocks:
            yield Records(blocks, self.choice)

    def _blocks(self, skip_errors: bool, select: Select) -> Iterator[Block]:
        if self.parallel and not self.is_stream:
            self._check_join()
        reached = 0
        for paths in [self.files] if self.parallel else [[path] for path in self.files]:
            with ExitStack() as stack:
                streams = [stack.enter_context(self._open(path)) for path in paths]
                before = reached
                for block in self._reader(paths, streams, select):
                    if block.errors and not skip_errors:
                        row = min(block.errors)
                        raise BadRow(f"{block.place(row)}: {block.errors[row]}")
                    read = block.position or sum(stream.position for stream in streams)
                    block.position, block.span = before + read, before + read - reached
                    if block.records:
                        reached = block.position
                        yield block

    def _open(self, path: str) -> Any:
        return open_bytes(self._copies.get(path, path), path)

    def _reader(
        self, paths: list[str], streams: list[ByteStream], select: Select
    ) -> Iterator[Block]:
        if self.parallel:
            return read_parallel(self._field_files(streams))
        return self._reading.blocks(self._copies.get(paths[0], paths[0]), streams[0], select)

    def _field_files(self, streams: list[ByteStream]) -> list[FieldFile]:
        files, as_text = [], 1 if self._reading.format == "text" else None
        fields = (field for field, paths in self.parallel.items() for _ in paths)
        for field, path, stream in zip(fields, self.files, streams, strict=True):
            tabs = self._num_refs if field == "references" else None
            reading = replace(self._reading, format="text") if tabs and tabs > 1 else self._reading
            blocks = reading.blocks(self._copies.get(path, path), stream, one_field=True)
            files.append(FieldFile(stream.name, field, blocks, self.choice.chosen, tabs or as_text))
        for field in self.choice.chosen:
            if all(file.header.plain for file in files if field in (file.field, "id")):
                raise InputError(
                    f"no file with columns holds the {singular(field)}; leave out its --column"
                )
        return files

    def _check_join(self) -> None:
        """Refuse files that do not match now, rather than after all their rows have been scored."""
        with ExitStack() as stack:
            files = self._field_files([stack.enter_context(self._open(p)) for p in self.files])
            if all(file.header.plain for file in files):
                texts = (stack.enter_context(self._open(path)) for path in self.files)
                lines = (TextStream(text, self._reading.encoding).lines() for text in texts)
                if len({sum(map(len, own)) for own in lines}) == 1:
                    return
            deque(read_parallel(files), 0)
