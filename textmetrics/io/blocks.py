"""What every reader yields."""

from __future__ import annotations

import dataclasses
import gc
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

from textmetrics.io.cells import dig, field_values
from textmetrics.io.columns import Header, written_as_list
from textmetrics.io.streams import BLOCK_BYTES

MAX_DEPTH = 64
TOO_DEEP = f"the row is nested more than {MAX_DEPTH} levels deep; flatten it"
BLOCK_ROWS = 4096

Record = dict[str, Any]


@dataclass
class Block:
    """Consecutive records of one file. A bad row keeps its place as an empty record."""

    header: Header
    records: list[Record] = dataclasses.field(default_factory=list)
    lines: list[int] = dataclasses.field(default_factory=list)
    errors: dict[int, str] = dataclasses.field(default_factory=dict)
    characters: int = 0
    position: int = 0  # stored bytes read so far
    span: int = 0  # of those, read for this block
    unit: str = "line"
    schema: Any = None  # of a Parquet or Arrow file
    written: bool = False  # whether every value is text, as in a table

    def add(self, line: int, record: Record | str) -> None:
        """Append a record, or the reason why the row has none."""
        if isinstance(record, str):
            self.errors[len(self.records)] = record
            record = {}
        self.records.append(record)
        self.lines.append(line)

    def cut(self, start: int, stop: int) -> Block:
        """Some of the rows, with their share of the size and of the way through the file."""
        count = len(self.records)
        stop = min(stop, count)
        return replace(
            self,
            records=self.records[start:stop],
            lines=self.lines[start:stop],
            errors={row - start: why for row, why in self.errors.items() if start <= row < stop},
            characters=self.characters * (stop - start) // count,
            position=self.position - self.span * (count - stop) // count,
        )

    def column(self, name: str | None) -> list[Any]:
        if name is None:
            return [None] * len(self.records)
        if name not in self.header.names:
            return [dig(record, name) for record in self.records]
        return list(map(dict.get, self.records, repeat(name)))

    def field(self, field: str, name: str | None, answers: Sequence[str] = ()) -> list[Any]:
        """A column as the values of a field. ``answers`` is the column of the candidates."""
        values = self.column(name)
        if name is None or self.header.fixed is not None:
            return values
        written = self.written and name in self.header.names
        if written and field == "candidates" and not written_as_list(name):
            chats = (
                cell and cell.startswith(("[{'role'", '[{"role"', "[{'content'")) for cell in values
            )
            if not any(chats):
                return values
        return field_values(values, field, written=written, holds_answer=name in answers)

    def place(self, row: int) -> str:
        return f"{self.header.file}, {self.unit} {self.lines[row]}"


def in_blocks(start: Block, rows: Iterable[tuple[int, Record | str, int]]) -> Iterator[Block]:
    """Blocks like ``start`` from each row's line, its record or what is wrong, and its size."""
    block = replace(start, records=[], lines=[], errors={})
    for line, record, size in rows:
        block.add(line, record)
        block.characters += size
        if block.errors or len(block.lines) == BLOCK_ROWS or block.characters > BLOCK_BYTES:
            yield block
            block = replace(start, records=[], lines=[], errors={})
    yield block


def too_deep(records: list[Any]) -> bool:
    """Whether any of these parsed JSON values is nested past the limit."""
    level = records
    for _ in range(MAX_DEPTH + 1):
        # The children of every list and dictionary at this level, in one native call.
        level = gc.get_referents(*level)
        if not level:
            return False
    return True
