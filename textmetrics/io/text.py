"""From bytes to lines of text: encodings, line ends and the limit on a row's size."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from itertools import chain, islice

from textmetrics.core.errors import InputError, warn
from textmetrics.io.streams import ByteStream

MAX_ROW_CHARACTERS = 10_000_000
ROW_TOO_LONG = f"the row is longer than {MAX_ROW_CHARACTERS:,} characters; shorten or split it"

# Decoded text never holds a lone surrogate, so two of them can mark a line as unusable.
_UNDECODABLE = "\udc80"
_OVERSIZE = "\udc81"
codecs.register_error("textmetrics.mark", lambda error: (_UNDECODABLE, error.end))

_NOT_ASCII = re.compile(rb"(?m)^[^\n\x80-\xff]*+[\x80-\xff].*")


def check_encoding(name: str) -> None:
    try:
        b"x".decode(name, "ignore")
    except (LookupError, UnicodeError):
        raise InputError(f"{name!r} is not a text encoding; try utf-8, utf-16 or cp1252") from None


def _is_utf8(line: bytes) -> bool:
    return line.decode(errors="ignore").encode() == line


def _encoding_of(data: bytes, narrow: bool) -> str:
    import chardet

    # The library weighs only the start of what it is shown, and one damaged line of a UTF-8 file
    # would make it misread all the others.
    lines = (found[0] for found in _NOT_ASCII.finditer(data if narrow else b""))
    first = list(islice(lines, 8))
    sample = b"\n".join([*filter(_is_utf8, first)] or [*first, *islice(lines, 1000)]) or data
    found = chardet.detect(
        sample,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(sample),
        prefer_superset=True,
    )
    return found["encoding"] or "utf-8"


class TextStream:
    """One input as text. It can be read once, as :meth:`blocks` or as :meth:`lines`."""

    def __init__(self, stream: ByteStream, encoding: str | None) -> None:
        self.stream = stream
        self.name = stream.name
        self._encoding = encoding
        self.is_marked = False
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
        self.ends_in_line_end = True

    def _unify(self, text: str) -> str:
        return text.replace("\r" if self._old_mac else "\r\n", "\n") if "\r" in text else text

    def _decode(self) -> Iterator[str]:
        decoder, held, stated = None, b"", self._encoding
        # ASCII is the same in all encodings but those with zero bytes, so it tells nothing yet.
        narrow = 8 * self.stream.head[:4096].count(0) < len(self.stream.head[:4096])
        for block in chain(self.stream, [b""]):
            # Whole lines, so that no character is cut in what the encoding is told from.
            data = held + block
            end = data.rfind(b"\n") + 1 if block and narrow and not decoder else 0
            data, held = (data[:end], data[end:]) if end else (data, b"")
            if not self._encoding and (narrow or not data) and data.isascii():
                yield data.decode()
                continue
            if not self._encoding:
                found = self._encoding = _encoding_of(data, narrow)
                if not found.lower().startswith("utf-8"):
                    warn(f"{self.name} is read as {found}; if that is wrong, give its --encoding")
            guessed = not stated and self._encoding.startswith("Windows")
            if guessed and any(map(_is_utf8, _NOT_ASCII.findall(data))):
                raise InputError(f"{self.name} mixes {self._encoding} with UTF-8; save it as UTF-8")
            decoder = decoder or codecs.getincrementaldecoder(self._encoding)("textmetrics.mark")
            try:
                text = decoder.decode(data, not block)
            except UnicodeError as error:
                raise InputError(
                    f"{self.name} is not {self._encoding} ({error}); give its --encoding"
                ) from None
            self.is_marked = self.is_marked or _UNDECODABLE in text
            yield text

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
                self.is_marked = True
                lines[0] = _OVERSIZE
                if len(lines) == 1:
                    # Report it now: its end may be gigabytes away.
                    discarding = True
                    lines.append("")
            partial = lines.pop()
            if lines:
                yield lines
        if partial:
            self.ends_in_line_end = False
            yield [partial]

    def problem(self, text: str) -> str | None:
        """Why a line, or text made of lines, cannot be used."""
        if not self.is_marked:
            return None
        if _OVERSIZE in text:
            return ROW_TOO_LONG
        if _UNDECODABLE not in text:
            return None
        return (
            f"the line is not valid {(self._encoding or '').upper()}; mend it, "
            "or give the file's --encoding (such as cp1252)"
        )
