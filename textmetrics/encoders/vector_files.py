"""Word vectors in the formats of word2vec (text and binary), GloVe, fastText and Numberbatch."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.errors import InputError

MAX_WIDTH = 16_384
_MAX_LINE = 32 * MAX_WIDTH
_HEADER = re.compile(rb"\s*(\d{1,12})[ \t]+(\d{1,12})\s*")
_NUMBER = re.compile(rb"[-+]?\.?\d[-+.\deE]*")
_ENGLISH = b"/c/en/"
_FORMS = "give a word2vec, GloVe, fastText or Numberbatch file in UTF-8, plain or gzip"

Entry = tuple[bytes, NDArray[np.float32]]


def read_vectors(path: Path) -> tuple[list[str], NDArray[np.float32]]:
    """The words, and their vectors after one row of zeros for unknown words.

    Of a multilingual Numberbatch file, the English terms are kept.
    """
    words: list[str] = []
    numbers, width = bytearray(), 0
    try:
        with path.open("rb") as raw:
            file: Any = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            for word, vector in _entries(file, path):
                if not width:
                    width = len(vector)
                    numbers += bytes(4 * width)
                if word.startswith(_ENGLISH) or not word.startswith(b"/c/"):
                    # word2vec cuts long words in the middle of a character.
                    words.append(word.removeprefix(_ENGLISH).decode(errors="replace"))
                    numbers += vector.data
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path} ({error}); download it again") from error
    if not words:
        raise InputError(f"{path} holds no word vectors (of ConceptNet's, none English); {_FORMS}")
    table = np.frombuffer(numbers, np.float32).reshape(-1, width)
    if not (finite := np.isfinite(table.sum(axis=1))).all():
        broken = words[int(finite.argmin()) - 1]
        raise InputError(f"{path}: the vector of {broken!r} is not finite; mend or remove it")
    return words, table


def _entries(file: IO[bytes], path: Path) -> Iterator[Entry]:
    first = file.readline(_MAX_LINE).removeprefix(codecs.BOM_UTF8)
    if b"\0" in first or first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path} is UTF-16 or not a vector file; {_FORMS}")
    if b"\r" in first.strip():
        raise InputError(f"{path} ends its lines with CR alone; save it with LF or CRLF")
    lines = iter(lambda: file.readline(_MAX_LINE), b"")
    if not (header := _HEADER.fullmatch(first)):
        yield from _text_entries(enumerate(chain([first], lines), 1), 0, path)
        return
    count, width = map(int, header.groups())
    if not 0 < width <= MAX_WIDTH:
        raise InputError(
            f"{path}, line 1: vectors of {width} numbers are past {MAX_WIDTH}; {_FORMS}"
        )
    start = file.tell()
    sample = file.read(4 * width + 256)
    file.seek(start)
    fields = sample.lstrip().split(b"\n")[0].split()[1:]
    is_text = bool(fields) and not re.search(rb"[^ -~]", b"".join(fields)) and b"\0" not in sample
    if is_text and len(fields) != width:
        # A binary vector may start with printable bytes and a line end, but has control bytes too.
        is_text = not re.search(rb"[\1-\10\16-\37]", sample)
    found = 0
    for entry in (
        _text_entries(enumerate(lines, 2), width, path)
        if is_text
        else _binary_entries(file, width, path)
    ):
        found += 1
        yield entry
    if found != count:
        raise InputError(
            f"{path} announces {count} vectors in line 1 but holds {found}; "
            "download it again, or correct that line"
        )


def _text_entries(lines: Iterator[tuple[int, bytes]], width: int, path: Path) -> Iterator[Entry]:
    for number, line in lines:
        if not (fields := line.split()):
            continue
        width = width or len(fields) - 1
        # A few of GloVe's words hold spaces; a further number is a fault.
        word, values = fields[:-width], fields[-width:]
        try:
            if not width or not word or (len(word) > 1 and _NUMBER.fullmatch(word[-1])):
                raise ValueError(f"it has {len(fields)} fields")
            b"".join(word).decode()  # another encoding would give words that never match
            yield b" ".join(word), np.array(values, np.float32)
        except ValueError as error:
            raise InputError(
                f"{path}, line {number}: expected a word and {width or 'its'} numbers, separated "
                f"by spaces, but {str(error)[:80]}; {_FORMS}"
            ) from None


def _binary_entries(file: IO[bytes], width: int, path: Path) -> Iterator[Entry]:
    pending, size = b"", 4 * width
    while block := file.read(1 << 20):
        pending, at = pending + block, 0
        while (space := pending.find(b" ", at)) >= 0 and space + 1 + size <= len(pending):
            yield pending[at:space].lstrip(b"\r\n"), np.frombuffer(pending, "<f4", width, space + 1)
            at = space + 1 + size
        pending = pending[at:]
        if len(pending) > _MAX_LINE:
            break
    if pending.strip():
        raise InputError(f"{path} is cut off or damaged inside a vector; download it again")
