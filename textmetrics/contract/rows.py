"""The checked input of one call."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from textmetrics._native import text as native
from textmetrics.core.arrays import Doubles
from textmetrics.core.columns import (
    as_list,
    as_number,
    is_missing,
    nested_column,
    text_column,
)
from textmetrics.core.errors import InputError, RowError
from textmetrics.core.options import suggest
from textmetrics.text.composition import composed

# Rated files hold these whatever the metric, so a metric that does not read one lets it pass.
COMMON_FIELDS = ("references", "sources", "contexts")
# The fields that hold one number per row. All others hold text.
NUMBER_FIELDS = frozenset(
    f"{side}_{what}"
    for side in ("candidate", "reference")
    for what in ("ratings", "logprobs", "lengths")
)


@dataclass(frozen=True)
class Rows:
    """A candidate per row, and for each other field a tuple of texts, or a number, per row.

    Rows that are not ``whole`` are a piece of a corpus, whose totals the caller joins.
    """

    candidates: list[str]
    fields: dict[str, list[tuple[str, ...]]]
    numbers: dict[str, Doubles] = dataclasses.field(default_factory=dict)
    whole: bool = True
    as_given: Rows | None = None  # if composing has changed the texts

    def __len__(self) -> int:
        return len(self.candidates)

    def composed(self) -> Rows:
        """With every text in Unicode's form NFC, in which equivalent texts are equal."""
        columns: list[list[Any]] = [self.candidates, *self.fields.values()]
        if not any(map(native.foreign_rows, columns)):
            return self
        candidates = composed(self.candidates)
        fields = {name: composed(column) for name, column in self.fields.items()}
        if candidates is self.candidates and all(fields[k] is self.fields[k] for k in fields):
            return self
        return dataclasses.replace(self, candidates=candidates, fields=fields, as_given=self)

    @classmethod
    def check(
        cls,
        who: str,
        candidates: Any,
        given: Mapping[str, Any],
        needs: Collection[str],
        optional: Collection[str],
    ) -> Rows:
        for field in given:
            if field not in needs and field not in (known := {*COMMON_FIELDS, *needs, *optional}):
                raise InputError(
                    f"{who} takes no field {field!r}{suggest(field, known)}; "
                    f"it reads {', '.join(['candidates', *needs, *optional])}"
                )
        for field in needs:
            if given.get(field) is None:
                raise InputError(f"{who} needs {field}; give {field}= with one entry per candidate")
        rows = cls(text_column(candidates, "candidates"), {}, {})
        for field in dict.fromkeys([*needs, *optional]) if optional else needs:
            if given.get(field) is None:
                continue
            if field in NUMBER_FIELDS:
                rows.numbers[field] = _number_column(given[field], field, len(rows))
                continue
            cells = given[field]
            if field not in needs:  # then a row may lack it
                cells = list(map(_present, as_list(cells, field)))
            column = rows.fields[field] = nested_column(cells, field)
            if len(column) != len(rows.candidates):
                raise InputError(
                    f"there are {len(rows)} candidates but {len(column)} entries in {field}; "
                    f"{field}[i] is the string or list of strings that belongs to candidates[i]"
                )
            if field in needs and () in column:
                raise RowError(column.index(()), f"the list of {field} is empty; give at least one")
        return rows


def _present(cell: Any) -> Any:
    if isinstance(cell, list | tuple) and all(map(is_missing, cell)):
        return ()
    return () if is_missing(cell) else cell


def _number_column(column: Any, field: str, count: int) -> Doubles:
    values = as_list(column, field)
    if len(values) != count:
        raise InputError(
            f"there are {count} candidates but {len(values)} entries in {field}; "
            "give one number for each"
        )
    return np.array([as_number(value, field, row) for row, value in enumerate(values)], np.float64)
