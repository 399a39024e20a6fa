"""Word vectors in the formats of word2vec (text and binary), GloVe, fastText and Numberbatch."""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np

from textmetrics.core.arrays import Floats
from textmetrics.core.errors import DamagedFile, InputError
from textmetrics.core.progress import Progress, silent
from textmetrics.core.storage import StrPath
from textmetrics.io.streams import open_bytes

MAX_WIDTH = 16_384
_MAX_LINE = 32 * MAX_WIDTH
_HEADER = re.compile(rb"\s*(\d{1,12})[ \t]+(\d{1,12})\s*")
_NUMBER = re.compile(rb"[-+]?\.?\d[-+.\deE]*")
_FORMS = "give a word2vec, GloVe, fastText or Numberbatch file in UTF-8, plain or compressed"

Entry = tuple[bytes, Floats]
Wanted = Callable[[bytes], bool]


def read_vectors(
    path: StrPath, language: str = "en", progress: Progress = silent
) -> tuple[list[str], Floats]:
    """The words, and their vectors after one row of zeros for unknown words.

    Of a multilingual Numberbatch file, the terms of ``language`` are kept.
    """
    words, numbers, width = list[str](), bytearray(), 0
    prefix, label = f"/c/{language}/".encode(), f"reading {os.path.basename(path)}"

    def is_wanted(word: bytes) -> bool:
        return word.startswith(prefix) or not word.startswith(b"/c/")

    def blocks() -> Iterator[bytes]:
        for block in stream:
            progress(label, stream.position, os.path.getsize(path))
            yield block

    with open_bytes(os.fspath(path)) as stream:
        for word, vector in _entries(blocks(), stream.name, is_wanted):
            numbers += b"" if width else bytes(4 * (width := len(vector)))
            # word2vec cuts long words in the middle of a character.
            words.append(word.removeprefix(prefix).decode(errors="replace"))
            numbers += vector.data
    if not words:
        raise InputError(f"{path} holds no word vectors in the language {language!r}; {_FORMS}")
    table = np.frombuffer(numbers, np.float32).reshape(-1, width)
    if not (finite := np.isfinite(table.sum(axis=1))).all():
        broken = words[int(finite.argmin()) - 1]
        raise DamagedFile(path, f": the vector of {broken!r} is not finite; mend or remove it")
    return words, table


def _entries(blocks: Iterator[bytes], name: str, is_wanted: Wanted) -> Iterator[Entry]:
    head = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
    first, _, rest = head.partition(b"\n")
    if b"\0" in first or b"\r" in first.strip():
        raise InputError(f"{name} is UTF-16, ends lines with CR alone or has no vectors; {_FORMS}")
    if not (header := _HEADER.fullmatch(first)):
        yield from filter(None, _text_entries(chain([head], blocks), 1, 0, name, is_wanted))
        return
    count, width = map(int, header.groups())
    if not 0 < width <= MAX_WIDTH:
        raise InputError(f"{name}, line 1: {width} numbers are past {MAX_WIDTH}; {_FORMS}")
    sample, found, blocks = rest[: 4 * width + 256], 0, chain([rest], blocks)
    fields = sample.lstrip().split(b"\n")[0].split()[1:]
    is_text = bool(fields) and not re.search(rb"[^ -~]", b"".join(fields)) and b"\0" not in sample
    if is_text and len(fields) != width:
        # A binary vector may start with printable bytes and a line end, but has control bytes too.
        is_text = not re.search(rb"[\1-\10\16-\37]", sample)
    for entry in (
        _text_entries(blocks, 2, width, name, is_wanted)
        if is_text
        else _binary_entries(blocks, width, name)
    ):
        found += 1
        if entry and is_wanted(entry[0]):
            yield entry
    if found != count:
        cure = "download it again, or correct that line"
        raise DamagedFile(name, f" announces {count} vectors in line 1 but holds {found}; {cure}")


def _lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """With a line end on all but an unended last one. One that is too long ends them."""
    partial = b""
    for block in blocks:
        *lines, partial = (partial + block).split(b"\n")
        yield from (line + b"\n" for line in lines)
        if len(partial) > _MAX_LINE:
            break
    yield partial


def _stops_early(values: list[bytes]) -> bool:
    """Whether the last number is cut, where all the others have the same decimals."""
    decimals = [len(number.partition(b".")[2]) for number in values]
    return len(set(decimals[:-1])) == 1 and decimals[0] > max(decimals[-1], 3)


def _text_entries(
    blocks: Iterable[bytes], first: int, width: int, name: str, is_wanted: Wanted
) -> Iterator[Entry | None]:
    """None for a word that is not wanted, whose numbers are not read."""
    broken, whole, number = list[int](), 0, 0
    for number, line in enumerate(_lines(blocks), first):
        if not is_wanted(line):
            yield None
        elif fields := line.split():
            width = width or len(fields) - 1
            # A few of GloVe's words hold spaces; a further number is a fault.
            word, values = fields[:-width], fields[-width:]
            try:
                if not width or not word or (len(word) > 1 and _NUMBER.fullmatch(word[-1])):
                    raise ValueError(f"it has {len(fields)} fields")
                if not line.endswith(b"\n") and _stops_early(values):
                    raise ValueError("it is cut off")
                spelling, vector = b" ".join(word), np.array(values, np.float32)
            except ValueError as error:
                raise DamagedFile(
                    name,
                    f", line {number}: expected a word and {width or 'its'} numbers, separated "
                    f"by spaces, but {str(error)[:80]}; {_FORMS}",
                ) from None
            if not spelling.isascii():
                readable = spelling.decode(errors="ignore")
                whole += not readable.isascii()
                broken += [number] * (readable.encode() != spelling)
            yield spelling, vector
    # fastText cuts a few words in the middle of a character. In another encoding all are broken.
    if len(broken) > whole + number // 1000:
        raise InputError(f"{name}, line {broken[0]}: the word is not UTF-8; {_FORMS}")


def _binary_entries(blocks: Iterable[bytes], width: int, name: str) -> Iterator[Entry]:
    pending, size = b"", 4 * width
    for block in blocks:
        pending, at = pending + block, 0
        while (space := pending.find(b" ", at)) >= 0 and space + 1 + size <= len(pending):
            yield pending[at:space].lstrip(b"\r\n"), np.frombuffer(pending, "<f4", width, space + 1)
            at = space + 1 + size
        pending = pending[at:]
        if len(pending) > _MAX_LINE:
            break
    if pending.strip():
        raise DamagedFile(name, " is cut off or damaged inside a vector; download it again")
