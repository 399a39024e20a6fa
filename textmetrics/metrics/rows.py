"""The checked input of one call."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from textmetrics.core.columns import nested_column, text_column
from textmetrics.core.errors import InputError, RowError
from textmetrics.metrics.options import suggest

# Rated files hold these whatever the metric, so a metric that does not read one lets it pass.
COMMON_FIELDS = ("references", "sources", "contexts")


@dataclass(frozen=True)
class Rows:
    """A candidate per row, and for each other field a tuple of texts per row."""

    candidates: list[str]
    fields: dict[str, list[tuple[str, ...]]]

    def __len__(self) -> int:
        return len(self.candidates)

    @classmethod
    def check(
        cls,
        who: str,
        candidates: Any,
        given: Mapping[str, Any],
        needs: Collection[str],
        optional: Collection[str],
    ) -> Rows:
        known = {*COMMON_FIELDS, *needs, *optional}
        for field in given:
            if field not in known:
                raise InputError(
                    f"{who} takes no field {field!r}{suggest(field, known)}; "
                    f"it reads {', '.join(['candidates', *needs, *optional])}"
                )
        for field in needs:
            if given.get(field) is None:
                raise InputError(f"{who} needs {field}; give {field}= with one entry per candidate")
        rows = cls(text_column(candidates, "candidates"), {})
        for field in dict.fromkeys([*needs, *optional]):
            if given.get(field) is None:
                continue
            column = rows.fields[field] = nested_column(given[field], field)
            if len(column) != len(rows):
                raise InputError(
                    f"there are {len(rows)} candidates but {len(column)} entries in {field}; "
                    f"{field}[i] is the string or list of strings that belongs to candidates[i]"
                )
            if field in needs and () in column:
                raise RowError(column.index(()), f"the list of {field} is empty; give at least one")
        return rows
