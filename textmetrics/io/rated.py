"""Rated rows: their ratings, ready scores, labels and texts, looked up by name."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any

import numpy as np

from textmetrics.core.arrays import Doubles
from textmetrics.core.caching import cached_property
from textmetrics.core.columns import as_list
from textmetrics.core.errors import InputError
from textmetrics.core.options import suggest
from textmetrics.core.ragged import Ragged
from textmetrics.io.blocks import Block
from textmetrics.io.cells import dig, parsed
from textmetrics.io.columns import Header, field_name
from textmetrics.io.inputs import Inputs
from textmetrics.io.records import ColumnChoice, Records

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"}
_AS_TYPED = str.maketrans("_−．", "?-.")
_TRUTH = {"true": 1.0, "false": 0.0}
# A comma that cannot be separating thousands, as it could in 1,234.
_DECIMAL_COMMA = re.compile(r"(?![1-9]\d{0,2},\d{3}$)\d*,\d+([eE][-+]?\d+)?")
_LARGEST = 1e150  # sums of squares stay finite


@dataclass(frozen=True)
class RatedRows:
    """The rows ``kept`` of what was ``read``, in that order."""

    name: str
    read: Records
    kept: Sequence[int]

    @classmethod
    def of(cls, data: Any, columns: Mapping[str, Any] | None = None) -> RatedRows:
        """From a path, a list of records, a mapping of columns, a DataFrame or an Arrow table."""
        chosen = {
            field_name(field): [names] if isinstance(names, str) else list(names)
            for field, names in (columns or {}).items()
        }
        if isinstance(data, str | os.PathLike):
            data = Inputs([data], columns=chosen)
        if isinstance(data, Inputs):
            name, read = " + ".join(map(str, data.files[:3])), data.read()
        else:
            name, records = "the data", _records(data)
            block = Block(
                Header(name, _names(records)), records, [*range(len(records))], unit="row"
            )
            read = Records([block], ColumnChoice(chosen))
        if not len(read):
            raise InputError(f"{name} has no rows; give at least two")
        return cls(name, read, range(len(read)))

    def __len__(self) -> int:
        return len(self.kept)

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        return list(map(self.read.records.__getitem__, self.kept))

    @cached_property
    def names(self) -> list[str]:
        return _names(self.records)

    def place(self, row: int) -> str:
        return self.read.place(self.kept[row])

    def take(self, rows: Sequence[int]) -> RatedRows:
        return RatedRows(self.name, self.read, [self.kept[row] for row in rows])

    def fields(self, needed: Sequence[str], optional: Sequence[str] = ()) -> dict[str, list[Any]]:
        """Keywords for ``metric.score``."""
        found = self.read.fields(needed, optional)
        return {name: [column[row] for row in self.kept] for name, column in found.items()}

    def where(self, conditions: Sequence[str]) -> RatedRows:
        """The rows that meet every ``COLUMN=VALUE`` and ``COLUMN!=VALUE``."""
        if not conditions:
            return self
        keep = np.ones(len(self), bool)
        for condition in conditions:
            name, equals, wanted = condition.partition("=")
            if not equals:
                raise InputError(f"cannot read {condition!r}; write COLUMN=VALUE or COLUMN!=VALUE")
            labels = [_label(value) for value in self.values(name.removesuffix("!").strip())]
            if wanted.strip() not in labels:
                known = {label for label in labels[:1000] if label}
                raise InputError(
                    f"no row of {self.name} has {name.removesuffix('!')}={wanted}"
                    f"{suggest(wanted, known)}; check the value"
                )
            keep &= np.array([label == wanted.strip() for label in labels]) != name.endswith("!")
        rows = np.flatnonzero(keep).tolist()
        if not rows:
            raise InputError(f"no row of {self.name} has {' and '.join(conditions)}; ask for less")
        return self.take(rows)

    def _spelled(self, name: str) -> str | None:
        """``name`` as the rows spell it, if it is a column or lies in one."""
        if name in self.names or name.partition(".")[0] in self.names:
            return name
        return Header(self.name, self.names).find(name)

    def has(self, name: str) -> bool:
        found = self._spelled(name)
        return found is not None and any(dig(row, found) is not None for row in self.records)

    def keys(self, name: str) -> list[str]:
        """The keys of an object column, whether nested or flattened to ``name.key``."""
        nested = (parsed(dig(record, name)) for record in self.records)
        keys = [key for value in nested if isinstance(value, Mapping) for key in value]
        flat = [key for key in self.names if key.startswith(f"{name}.")]
        return list(dict.fromkeys([*map(str, keys), *(key[len(name) + 1 :] for key in flat)]))

    def values(self, name: str) -> list[Any]:
        """A column, or with a dot in ``name`` a key inside one; None where it is absent."""
        found = self._spelled(name)
        if found is None or not self.has(name):
            known = [key for key in (*self.keys("human"), *self.names) if key != name]
            raise InputError(
                f"{self.name} has no values for {name!r}{suggest(name, known)}; "
                f"it has {', '.join(key[:40] for key in known[:30])}"
            )
        if "." not in found:
            return list(map(dict.get, self.records, repeat(found)))
        return [dig(record, found) for record in self.records]

    def numbers(self, name: str) -> Doubles:
        """A numeric column, with NaN where a value is missing."""
        values = self.values(name)
        if set(map(type, values)) == {float} and not (np.abs(values) > _LARGEST).any():
            return np.array(values)
        cells = [value.strip().lstrip("+-−") for value in values if isinstance(value, str)]
        if any(map(_DECIMAL_COMMA.fullmatch, cells)) and not any("." in cell for cell in cells):
            values = [v.replace(",", ".") if isinstance(v, str) else v for v in values]
        return np.array([self._number(value, name, row) for row, value in enumerate(values)])

    def aspects(self) -> list[str]:
        """The names of the ratings that are found without being named."""
        names = self.keys("human") or [name for name in ("human", "label") if self.has(name)][:1]
        if not names:
            raise InputError(
                f"{self.name} has no human or label column; name the ratings with --human"
            )
        return names

    def aspect(self, name: str) -> Doubles:
        """The ratings under a key of ``human``, or else in a column."""
        return self.numbers(f"human.{name}" if self.has(f"human.{name}") else name)

    def labels(self, name: str) -> list[str | None]:
        """A column of names, such as each row's system."""
        return [_label(value) for value in self.values(name)]

    def single_ratings(self, aspect: str, alone: bool) -> Ragged | None:
        """Each rater's rating of ``aspect``, for the rows that have two or more.

        A bare list names no aspect, so it counts only for one that is studied ``alone``.
        """
        if self.has(f"ratings.{aspect}"):
            name = f"ratings.{aspect}"
        elif alone and self.has("ratings") and self.keys("human") in ([], [aspect]):
            name = "ratings"
        else:
            return None
        items = []
        for row, value in enumerate(map(parsed, self.values(name))):
            if isinstance(value, list | tuple | np.ndarray):
                numbers = [self._number(rating, name, row) for rating in value]
                items.append([number for number in numbers if not math.isnan(number)])
            elif isinstance(value, str) and value.startswith(("[", "(")):
                raise InputError(f"{self.place(row)}: {name} is {value[:40]!r}; write it as [1, 2]")
        items = [item for item in items if len(item) > 1]
        return Ragged.pack(items, np.float64) if items else None

    def _number(self, value: Any, name: str, row: int) -> float:
        try:
            # float() would take "1_0" for ten, and not take a typographic minus.
            is_text = isinstance(value, str)
            number = float(value.translate(_AS_TYPED) if is_text else value)
        except (TypeError, ValueError, OverflowError):
            word = str(value).strip().lower()
            number = math.nan if word in _MISSING else _TRUTH.get(word, math.inf)
        if abs(number) > _LARGEST:
            raise InputError(
                f"{self.place(row)}: {name} is {str(value)[:40]!r}, not a finite number; "
                "write it like -1234.5, or leave it empty if it is missing"
            )
        return number


def _records(data: Any) -> list[dict[str, Any]]:
    if hasattr(data, "to_pylist"):
        data = data.to_pylist()
    elif isinstance(data, Mapping) or hasattr(data, "columns"):
        names = list(data if isinstance(data, Mapping) else data.columns)
        columns = {str(name): as_list(data[name], str(name)) for name in names}
        lengths = {name: len(column) for name, column in columns.items()}
        if len(set(lengths.values())) > 1:
            raise InputError(f"the columns have the lengths {lengths}; give each one entry a row")
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    records = as_list(data, "the data")
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise InputError(f"row {row} is a {type(record).__name__}; give a dict for each row")
    return [record if isinstance(record, dict) else dict(record) for record in records]


def _names(records: Sequence[Mapping[str, Any]]) -> list[str]:
    return list(map(str, dict.fromkeys(chain.from_iterable(records))))


def _label(value: Any) -> str | None:
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bool):
        return json.dumps(value)
    return None if str(value).lower() in _MISSING else str(value)
