"""Plain text: one row on each line."""

from __future__ import annotations

from collections.abc import Iterator

from textmetrics.io.blocks import Block
from textmetrics.io.columns import Header
from textmetrics.io.text import TextStream

_CURE = (
    "it was read as plain text: give it as --candidates or --references, "
    "or state its --input-format"
)


def read_lines(text: TextStream) -> Iterator[Block]:
    header, first = Header(text.name, ["text"], cure=_CURE, plain=True), 1
    for lines in text.lines():
        block = Block(header, [{"text": line} for line in lines], characters=sum(map(len, lines)))
        block.lines = list(range(first, first := first + len(lines)))
        for row, reason in enumerate(map(text.problem, lines) if text.is_marked else ()):
            if reason:
                block.records[row], block.errors[row] = {}, reason
        yield block
