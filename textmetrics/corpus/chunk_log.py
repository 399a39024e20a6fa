"""A checksum of each saved chunk of an unfinished run, and the run's counts up to it."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

Entry = dict[str, Any]
_BLOCK = 1 << 20


def checksum_of(file: BinaryIO, size: int) -> int | None:
    """Of the next ``size`` bytes; None if there are fewer."""
    checksum = 0
    while size > 0 and (block := file.read(min(size, _BLOCK))):
        checksum, size = zlib.crc32(block, checksum), size - len(block)
    return None if size else checksum


def log_chunk(log: Path, kept: int, entry: Entry) -> int:
    """Add a line after the first ``kept`` bytes, and return the new length."""
    text = json.dumps(entry).encode()
    with log.open("ab") as file:
        file.truncate(kept)
        kept += file.write(b"%08x %s\n" % (zlib.crc32(text), text))
        file.flush()
        os.fsync(file.fileno())
    return kept


def sound_entries(log: Path, kept: int, rows: Path) -> Iterator[Entry]:
    """The entries in ``kept`` bytes, with ``logged``, until one or its chunk is damaged."""
    with suppress(FileNotFoundError), log.open("rb") as lines, rows.open("rb") as saved:
        while line := lines.readline(kept - lines.tell()):
            if line[:9] != b"%08x " % zlib.crc32(line[9:-1]) or not line.endswith(b"\n"):
                return
            entry = json.loads(line[9:])
            if checksum_of(saved, entry["length"] - saved.tell()) != entry.pop("checksum"):
                return
            yield entry | {"logged": lines.tell()}
