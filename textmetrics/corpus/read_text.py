"""Plain text: one row on each line, in one file or across parallel files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from textmetrics.core.errors import InputError
from textmetrics.corpus.blocks import BLOCK_ROWS, Block
from textmetrics.corpus.columns import Header
from textmetrics.corpus.files import BLOCK_BYTES
from textmetrics.corpus.lines import TextStream


def check_lengths(names: Sequence[str], counts: Sequence[int]) -> None:
    for name, count in zip(names, counts, strict=True):
        if count != counts[0]:
            raise InputError(
                f"{names[0]} has {counts[0]} lines but {name} has {count}; parallel files need "
                "one line for each row, and an empty line counts"
            )


def read_text(texts: Sequence[TextStream], header: Header) -> Iterator[Block]:
    """Line n of each file is row n; ``header`` names one column for each file."""
    readers = [chain.from_iterable(text.lines()) for text in texts]
    block = Block(header)
    for number, row in enumerate(zip_longest(*readers), 1):
        if None in row:
            counts = [
                number - (line is None) + sum(1 for _ in rest)
                for line, rest in zip(row, readers, strict=True)
            ]
            check_lengths([text.name for text in texts], counts)
        if any(problems := list(map(TextStream.problem, texts, row))):
            name, reason = next((t.name, p) for t, p in zip(texts, problems, strict=True) if p)
            block.add(number, reason if len(texts) == 1 else f"in {name}, {reason}")
        else:
            block.add(number, dict(zip(header.names, row, strict=True)))
            block.characters += sum(map(len, row))
        if block.errors or len(block.records) == BLOCK_ROWS or block.characters > BLOCK_BYTES:
            yield block
            block = Block(header)
    yield block
