"""A file as a stream of decompressed bytes."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

from xopen import xopen

from textmetrics.core.errors import DamagedFile, InputError
from textmetrics.io.paths import STDIN, display_name, kind_of
from textmetrics.io.stores import StoreError, open_file

BLOCK_BYTES = 1 << 20


class _Counted(io.RawIOBase):
    """A file without a name, so that its content tells its compression, and with a position."""

    def __init__(self, file: BinaryIO) -> None:
        self._file: Any = file
        self.position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.position += (count := self._file.readinto(buffer))
        return count


class ByteStream:
    """One input, in blocks. ``head`` is the first, and is there before it is iterated."""

    def __init__(self, name: str, file: BinaryIO) -> None:
        self.name = name
        self._raw = _Counted(file)
        stored = io.BufferedReader(self._raw)
        # pzstd begins its files with a frame that says nothing.
        stated = "zst" if kind_of(name)[1] == "zstd" else None
        self._reader = xopen(stored, "rb", threads=0, format=stated)
        self.compressed = self._reader is not stored
        self.head = self._read()

    @property
    def position(self) -> int:
        """Bytes of the file, as it is stored, that have been read."""
        return self._raw.position

    def _read(self) -> bytes:
        try:
            return self._reader.read(BLOCK_BYTES)
        except Exception as error:  # each decompressor has errors of its own
            if not self.compressed or isinstance(error, StoreError):
                raise
            reason = f" is damaged or cut short ({error}); copy, compress or download it again"
            raise DamagedFile(self.name, reason) from None

    def __iter__(self) -> Iterator[bytes]:
        block = self.head
        while block:
            yield block
            block = self._read()


@contextmanager
def open_raw(path: str) -> Iterator[BinaryIO]:
    """The file as it is stored. Standard input is left open."""
    with ExitStack() as stack:
        try:
            if path == STDIN:
                # Not sys.stdin.buffer: a thread that waits on it would block the exit.
                file = stack.enter_context(open(sys.stdin.fileno(), "rb", closefd=False))
            else:
                file = stack.enter_context(open_file(path))
        except OSError as error:
            raise InputError(
                f"cannot read {display_name(path)}: {error.strerror}; check the path"
            ) from None
        yield file


@contextmanager
def open_bytes(path: str, shown_as: str | None = None) -> Iterator[ByteStream]:
    with open_raw(path) as file:
        yield ByteStream(display_name(shown_as or path), file)
