"""Records that were read, and the fields of a metric in them."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from textmetrics.core.caching import cached_property
from textmetrics.io.blocks import Block, Record
from textmetrics.io.columns import Header, singular

log = logging.getLogger(__name__)


def merge_columns(columns: Sequence[list[Any]]) -> list[Any]:
    """Several columns of one field as one column of lists. An empty cell is a gap."""
    if len(columns) == 1:
        return columns[0]
    merged = []
    for cells in zip(*columns, strict=True):
        texts = chain.from_iterable(c if isinstance(c, list | np.ndarray) else [c] for c in cells)
        present = [t for t in texts if isinstance(t, str) or str(t) not in ("None", "nan", "<NA>")]
        merged.append([text for text in present if text != ""] or present[:1])
    return merged


@dataclass
class ColumnChoice:
    """The columns that the user named for some fields; the others are recognised and logged."""

    chosen: Mapping[str, Sequence[str]] = field(default_factory=dict)
    _logged: set[str] = field(default_factory=set)

    def columns(
        self, header: Header, needed: Iterable[str], optional: Iterable[str]
    ) -> dict[str, list[str]]:
        """The columns of each field that ``header`` has."""
        found = {name: header.choose(name, self.chosen.get(name, ())) for name in needed}
        for name in optional:
            if name not in found and (name in self.chosen or header.recognise(name)):
                found[name] = header.choose(name, self.chosen.get(name, ()))
        return found

    def log(self, header: Header, found: Mapping[str, Sequence[str]]) -> None:
        choice = ", ".join(
            f"{singular(name)} = {' + '.join(map(repr, columns))}"
            for name, columns in found.items()
        )
        if header.fixed is None and choice and choice not in self._logged:
            self._logged.add(choice)
            log.info(f"columns of {header.file}: {choice}")


@dataclass
class Records:
    """Consecutive records of the input. Values from CSV and text files are never numbers."""

    blocks: list[Block]
    choice: ColumnChoice = field(default_factory=ColumnChoice)

    def __len__(self) -> int:
        return sum(len(block.lines) for block in self.blocks)

    @cached_property
    def records(self) -> list[Record]:
        return [record for block in self.blocks for record in block.records]

    @property
    def errors(self) -> dict[int, str]:
        """Why a row could not be read, by row."""
        errors: dict[int, str] = {}
        start = 0
        for block in self.blocks:
            errors.update((start + row, why) for row, why in block.errors.items())
            start += len(block.lines)
        return errors

    def place(self, row: int) -> str:
        """Where a row came from, such as ``a.jsonl, line 7``."""
        for block in self.blocks:
            if row < len(block.lines):
                return block.place(row)
            row -= len(block.lines)
        raise IndexError(row)

    def without_records(self) -> Records:
        """What is needed to name places, and little else."""
        return Records([replace(block, records=[]) for block in self.blocks])

    def column(self, name: str) -> list[Any]:
        """One value per row, ``None`` where it is absent."""
        return [v for block in self.blocks for v in block.column(block.header.find(name))]

    def fields(self, needed: Sequence[str], optional: Sequence[str] = ()) -> dict[str, list[Any]]:
        """Keywords for ``metric.score``, such as ``fields(["candidates", "references"])``.

        An optional field is left out unless some file has a column for it.
        """
        values: dict[str, list[Any]] = {name: [] for name in (*needed, *optional)}
        present = set(needed)
        for block in self.blocks:
            found = {}
            if len(block.errors) < len(block.records):
                found = self.choice.columns(block.header, needed, optional)
                self.choice.log(block.header, found)
                present.update(found)
            for name, column in values.items():
                answers = found.get("candidates", ())
                column += merge_columns(
                    [block.field(name, c, answers) for c in found.get(name, [None])]
                )
        return {name: column for name, column in values.items() if name in present}
