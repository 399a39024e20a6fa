"""From names on a command line to streams of decompressed bytes."""

from __future__ import annotations

import glob
import gzip
import io
import logging
import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from textmetrics.core.errors import InputError
from textmetrics.core.storage import StrPath

log = logging.getLogger(__name__)

STDIN = "-"
MANIFEST_SUFFIX = ".manifest.json"
STATE_SUFFIX = ".partial"
BLOCK_BYTES = 1 << 20

COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}
FORMATS = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
}
_ZSTD_MAGIC = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")  # a frame, or pzstd's skippable frame
_UNREADABLE = {
    b"PK\x03\x04": "a zip archive or an Excel workbook; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel 97 workbook; save the sheet as CSV",
    b"\xfd7zXZ\x00": "compressed with xz; pipe it in through `xz -dc`",
    b"ARROW1\x00": "an Arrow file; save it as Parquet",
}


def kind_of(path: StrPath) -> tuple[str | None, str | None]:
    """The format and the compression that a file's name states."""
    name = Path(Path(path).name.lower())
    compression = COMPRESSIONS.get(name.suffix)
    return FORMATS.get(Path(name.stem).suffix if compression else name.suffix), compression


def expand(patterns: Sequence[StrPath], ignore: Path | None = None) -> list[str]:
    """The files that names, globs and folders stand for. Matches are sorted by path.

    ``ignore`` is left out of globs and folders: a run's own result is not its input.
    """
    files: list[str] = []
    named = list(map(str, patterns))
    for pattern in named:
        if pattern == STDIN or Path(pattern).exists():
            matches = [pattern]
        else:
            found = glob.glob(str(Path(pattern).expanduser()), recursive=True)
            # `**` lists the files of a folder as well as the folder.
            matches = sorted(
                match
                for match in found
                if not _is_bookkeeping(Path(match))
                and not ("**" in pattern and Path(match).is_dir())
            )
        if not matches:
            raise InputError(f"there is no file {pattern}; check the path")
        for match in matches:
            files += _in_folder(Path(match)) if match != STDIN and Path(match).is_dir() else [match]
    return [name for name in files if name in named or Path(name).resolve() != ignore]


def _is_bookkeeping(path: Path) -> bool:
    return path.name.endswith((MANIFEST_SUFFIX, STATE_SUFFIX)) or path.parent.name.endswith(
        STATE_SUFFIX
    )


def _in_folder(folder: Path) -> list[str]:
    visible = sorted(
        str(path)
        for path in folder.rglob("*")
        if path.is_file()
        and not _is_bookkeeping(path)
        and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    )
    files = [name for name in visible if kind_of(name)[0]]
    files = files or [name for name in visible if ".txt" in Path(name).suffixes]
    if not files:
        raise InputError(
            f"the folder {folder} holds no {', '.join(FORMATS)} or .txt file; name the files"
        )
    if others := sorted(set(visible) - set(files)):
        log.info(f"{folder}: left out {len(others)} file(s) of other kinds, such as {others[0]}")
    return files


def is_stream(path: str) -> bool:
    """Whether ``path`` can be read only once, as standard input and pipes can."""
    return path == STDIN or not Path(path).is_file()


class _Counted(io.RawIOBase):
    """A file whose first bytes were read to recognise it, and that knows how far it has come."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.magic = self._unread = file.read(8)
        self.position = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        if size < 0:
            return self.readall()
        first, self._unread = self._unread[:size], self._unread[size:]
        data = first + self._file.read(size - len(first))
        self.position += len(data)
        return data


class ByteStream:
    """One input, decompressed. Compression is recognised by content, whatever the name says."""

    def __init__(self, name: str, file: BinaryIO) -> None:
        self.name = name
        self._raw = _Counted(file)
        self._reader: Any = self._raw
        if self._raw.magic.startswith(b"\x1f\x8b"):
            self._reader = gzip.GzipFile(fileobj=self._raw)
        elif self._raw.magic.startswith(_ZSTD_MAGIC):
            import pyarrow as pa

            self._reader = pa.CompressedInputStream(pa.PythonFile(self._raw, "r"), "zstd")
        self.compressed = self._reader is not self._raw
        self.head = self._read()
        for magic, problem in _UNREADABLE.items():
            if self.head.startswith(magic):
                raise InputError(f"{name} is {problem}")
        if self.head[:3] == b"BZh" and self.head[4:10] == b"1AY&SY":
            raise InputError(f"{name} is compressed with bzip2; pipe it in through `bzip2 -dc`")

    @property
    def position(self) -> int:
        """Bytes of the file, as it is stored, that have been read."""
        return self._raw.position

    def _read(self) -> bytes:
        try:
            return self._reader.read(BLOCK_BYTES)
        except (OSError, EOFError, zlib.error) as error:
            if not self.compressed:
                raise
            raise InputError(
                f"{self.name} is damaged or cut short ({error}); copy or compress it again"
            ) from None

    def __iter__(self) -> Iterator[bytes]:
        block = self.head
        while block:
            yield block
            block = self._read()


def display_name(path: str) -> str:
    return "standard input" if path == STDIN else os.fsencode(path).decode(errors="replace")


@contextmanager
def open_raw(path: str) -> Iterator[BinaryIO]:
    """The file as it is stored. Standard input is left open."""
    with ExitStack() as stack:
        try:
            # Not sys.stdin.buffer: a thread that waits on it would block the interpreter's exit.
            name = sys.stdin.fileno() if path == STDIN else path
            file = stack.enter_context(open(name, "rb", closefd=path != STDIN))
        except OSError as error:
            raise InputError(
                f"cannot read {display_name(path)}: {error.strerror}; check the path"
            ) from None
        yield file
