"""What every reader yields."""

from __future__ import annotations

import gc
from dataclasses import dataclass, field, replace
from typing import Any

from textmetrics.corpus.columns import Header

MAX_DEPTH = 64
TOO_DEEP = f"the row is nested more than {MAX_DEPTH} levels deep; flatten it"
BLOCK_ROWS = 4096

Record = dict[str, Any]


@dataclass
class Block:
    """Consecutive records of one file. A bad row keeps its place as an empty record."""

    header: Header
    records: list[Record] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    errors: dict[int, str] = field(default_factory=dict)
    characters: int = 0
    position: int = 0  # stored bytes read so far
    span: int = 0  # of those, read for this block
    unit: str = "line"
    schema: Any = None  # the Arrow schema of a Parquet file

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

    def place(self, row: int) -> str:
        return f"{self.header.file}, {self.unit} {self.lines[row]}"


def too_deep(records: list[Any]) -> bool:
    """Whether any of these parsed JSON values is nested past the limit."""
    level = records
    for _ in range(MAX_DEPTH + 1):
        # The children of every list and dictionary at this level, in one native call.
        level = gc.get_referents(*level)
        if not level:
            return False
    return True
