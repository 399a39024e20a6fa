"""The row of sums or means that people put under a table, which is no row of data."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from operator import itemgetter

from textmetrics.core.errors import InputError, warn
from textmetrics.io.blocks import Block, Record

_LABEL = re.compile(r"\W*((grand )?totals?|sum|mean|average|avg|overall)\W*", re.IGNORECASE)
_NUMBER = re.compile(r"\s*-?\d+(?:[.,](\d*))?\s*")
_MOST_ROWS, _LEAST_ABOVE = 2, 2


class _Sums:
    """Of each column that has held nothing but numbers and gaps."""

    def __init__(self, names: list[str]) -> None:
        self.columns, self.rows = dict.fromkeys(names, (0.0, 0)), 0

    def add(self, records: list[Record]) -> None:
        self.rows += len(records)
        for name, (total, count) in list(self.columns.items()):
            cells = list(filter(None, map(itemgetter(name), filter(None, records))))
            try:
                self.columns[name] = total + sum(map(float, cells)), count + len(cells)
            except ValueError:
                numbers = [float(c.replace(",", ".")) for c in cells if _NUMBER.fullmatch(c)]
                self.columns[name] = total + sum(numbers), count + len(numbers)
                if 2 * len(numbers) < len(cells):
                    del self.columns[name]

    def verdict(self, record: Record) -> str | None:
        """``sure`` if the row is marked as a total too, ``likely`` if only its figures are."""
        matched, fractions, blank = 0, False, False
        labelled = any(_LABEL.fullmatch(cell) for cell in record.values())
        for name, cell in record.items():
            total, count = self.columns.get(name, (0, 0))
            if not (number := _NUMBER.fullmatch(cell)) or not count:
                blank |= not cell.strip() and count in (0, self.rows)
                if cell.strip() and not labelled:
                    return None
                continue
            value, decimals = float(cell.replace(",", ".")), len(number[1] or "")
            near = 0.501 * 10**-decimals if decimals or labelled else 0
            if any(math.isclose(value, x, abs_tol=near) for x in (total, total / count)):
                matched, fractions = matched + 1, fractions or decimals > 1
            elif not labelled:
                return None
        if matched and labelled:
            return "sure"
        return "likely" if matched + blank > 1 and (fractions or (blank and matched > 1)) else None


def without_totals(blocks: Iterable[Block]) -> Iterator[Block]:
    """The blocks of one table, less a last row or two that sum or average the others."""
    sums, last = None, None
    for block in (block for block in blocks if block.records):
        sums = sums or _Sums(block.header.names)
        if last:
            sums.add(last.records)
            yield last
        last = block
        if block.errors:  # which may end the run, and should not wait for more input
            sums.add(block.records)
            yield block
            last = None
    if last and sums:
        yield _without_last_rows(last, sums)


def _without_last_rows(block: Block, sums: _Sums) -> Block:
    count = len(block.records)
    sums.add(block.records[: (first := max(count - _MOST_ROWS, 0))])
    for start in range(first, count):
        verdicts = set(map(sums.verdict, block.records[start:]))
        if sums.rows >= _LEAST_ABOVE and None not in verdicts:
            cause = f"{block.place(start)} holds the sums or means of the rows above it"
            if "likely" in verdicts:
                raise InputError(f"{cause}; remove it, or move it up if it is data")
            warn(f"{cause}, and is left out")
            return block.cut(0, start)
        sums.add(block.records[start : start + 1])
    return block
