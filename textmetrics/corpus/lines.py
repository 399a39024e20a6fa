"""From bytes to lines of text: encodings, line ends and the limit on a row's size."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from textmetrics.core.errors import InputError, warn
from textmetrics.corpus.files import ByteStream

MAX_ROW_CHARACTERS = 10_000_000
ROW_TOO_LONG = f"the row is longer than {MAX_ROW_CHARACTERS:,} characters; shorten or split it"

# Decoded text never holds a lone surrogate, so two of them can mark a line as unusable.
_UNDECODABLE = "\udc80"
_OVERSIZE = "\udc81"
codecs.register_error("textmetrics.mark", lambda error: (_UNDECODABLE, error.end))

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# Bytes that Windows-1252 lacks or hardly uses, or a run of them as other scripts have.
_NOT_WESTERN = re.compile(rb"[\x81\x8d\x8f\x90\x9d\xfe\xff]|[\x80-\xff]{4}")


def check_encoding(name: str) -> None:
    try:
        b"x".decode(name, "ignore")
    except (LookupError, UnicodeError):
        raise InputError(f"{name!r} is not a text encoding; try utf-8, utf-16 or cp1252") from None


def _evident_encoding(head: bytes) -> str | None:
    """What a byte-order mark or the zero bytes of UTF-16 reveal."""
    for mark, name in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return name
    even, odd = head[0:4096:2].count(0), head[1:4096:2].count(0)
    if max(even, odd) > max(8 * min(even, odd), min(len(head), 4096) // 16):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _is_utf8(line: bytes) -> bool:
    return not line.isascii() and _UNDECODABLE not in line.decode("utf-8", "textmetrics.mark")


class TextStream:
    """One input as text. It can be read once, as :meth:`blocks` or as :meth:`lines`."""

    def __init__(self, stream: ByteStream, encoding: str | None) -> None:
        self.stream = stream
        self.name = stream.name
        self._encoding = encoding or _evident_encoding(stream.head)
        self._guessed = False
        self._marked = False
        self._rest = self._decode()
        first = next(self._rest, "").lstrip("\ufeff")
        if "\0\0" in first[:4096] and not encoding:
            raise InputError(
                f"{self.name} holds zero bytes, so it does not look like text; check the file, "
                "or give its --encoding"
            )
        # A carriage return ends a line only in a file that uses nothing else for that.
        self._old_mac = (
            "\r\n" not in first
            and first.count("\r") > first.count("\n")
            and not first.endswith("\n")
        )
        self._first = first
        self.head = self._unify(first)

    def _unify(self, text: str) -> str:
        return text.replace("\r" if self._old_mac else "\r\n", "\n") if "\r" in text else text

    def _decode(self) -> Iterator[str]:
        decoder = None
        held = b""
        for data in chain(self.stream, [b""]):
            final = not data
            if self._encoding is None or self._guessed:
                # Guesses are made and checked on whole lines, so that no character is cut.
                data = held + data
                end = len(data) if final else data.rfind(b"\n") + 1 or len(data)
                data, held = data[:end], data[end:]
                if self._encoding is None and not data.isascii():
                    self._guess(data, final)
            elif held:
                data, held = held + data, b""
            if self._encoding is None:
                yield data.decode("ascii")
                continue
            if self._guessed:
                lines = data.split(b"\n")
                data = b"\n".join(line + b"\x81" if _is_utf8(line) else line for line in lines)
            decoder = decoder or codecs.getincrementaldecoder(self._encoding)("textmetrics.mark")
            try:
                text = decoder.decode(data, final)
            except UnicodeError as error:
                raise InputError(
                    f"{self.name} is not {self._encoding} ({error}); give its --encoding"
                ) from None
            self._marked = self._marked or _UNDECODABLE in text
            yield text

    def _guess(self, data: bytes, final: bool) -> None:
        """Settle the encoding at the first bytes that are not ASCII."""
        decoded = codecs.utf_8_decode(data, "textmetrics.mark", final)[0]
        if (
            _UNDECODABLE not in decoded
            or _NOT_WESTERN.search(data)
            or any(map(_is_utf8, data.split(b"\n")))
        ):
            self._encoding = "utf-8"
        else:
            self._encoding, self._guessed = "cp1252", True
            warn(
                f"{self.name} is not UTF-8 and is read as Windows-1252; "
                "if that is wrong, give its --encoding"
            )

    def blocks(self) -> Iterator[str]:
        """The text in pieces, with every line end as a line feed."""
        held = ""
        for text in chain([self._first], self._rest):
            text, held = held + text, ""
            if text.endswith("\r"):
                text, held = text[:-1], "\r"
            yield self._unify(text)
        if held:
            yield "\n"

    def lines(self) -> Iterator[list[str]]:
        """The lines, a list at a time. Ask :meth:`problem` whether each is usable."""
        partial = ""
        discarding = False
        for text in self.blocks():
            if discarding:
                _, line_end, text = text.partition("\n")
                discarding = not line_end
            lines = text.split("\n")
            lines[0] = partial + lines[0]
            if len(lines[0]) > MAX_ROW_CHARACTERS:
                self._marked = True
                lines[0] = _OVERSIZE
                if len(lines) == 1:
                    # Report it now: its end may be gigabytes away.
                    discarding = True
                    lines.append("")
            partial = lines.pop()
            if lines:
                yield lines
        if partial:
            yield [partial]

    def problem(self, text: str) -> str | None:
        """Why a line, or text made of lines, cannot be used."""
        if not self._marked:
            return None
        if _OVERSIZE in text:
            return ROW_TOO_LONG
        if _UNDECODABLE not in text:
            return None
        if self._guessed:
            return (
                "the file mixes Windows-1252 with another encoding; save it as UTF-8, "
                "or give its --encoding"
            )
        return (
            f"the line is not valid {(self._encoding or '').upper()}; mend it, "
            "or give the file's --encoding (such as cp1252)"
        )
