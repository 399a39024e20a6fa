"""Columns of text as users hold them: lists, NumPy, pandas and Arrow."""

import math
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any

from textmetrics._native import text as native
from textmetrics.core.errors import InputError, RowError

_LARGEST = 1e150  # sums of squares stay finite
# What a survey finds, as in csrc/bindings/text.cpp.
_NESTED, _FLAT, _IRREGULAR, _BLANK = 1, 2, 4, 8


@dataclass(frozen=True)
class Unreadable:
    """Stands in a column for a value that could not be read, until its row's turn comes."""

    reason: str


def as_list(column: Any, field: str) -> list[Any]:
    if type(column) is list:
        return column.copy()
    if isinstance(column, str | bytes | Mapping | Set) or not isinstance(column, Iterable):
        raise InputError(
            f"{field} is a {type(column).__name__}, not a column; give a list with one entry per "
            "row, also for a single row"
        )
    if hasattr(column, "columns"):
        raise InputError(f"{field} is a whole table; give one of its columns")
    for method in ("to_pylist", "tolist"):
        if hasattr(column, method):
            column = getattr(column, method)()
            return as_list(column, field)
    return list(column)


def is_missing(value: Any) -> bool:
    """Whether a cell holds None, NaN or pandas' NA."""
    return value is None or (not isinstance(value, Iterable) and str(value) in ("nan", "<NA>"))


def as_text(value: Any, field: str, row: int) -> str:
    """``value`` as valid Unicode: a lone surrogate, which no tokenizer takes, becomes U+FFFD."""
    if isinstance(value, Unreadable):
        raise RowError(row, value.reason)
    if not isinstance(value, str):
        cause = (
            "is missing" if is_missing(value) else f"is of type {type(value).__name__}, not text"
        )
        raise RowError(row, f'an entry of {field} {cause}; give a string ("" for an empty text)')
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return value


def text_column(column: Any, field: str) -> list[str]:
    """One string per row."""
    values = as_list(column, field)
    if not native.survey(values) & (_NESTED | _IRREGULAR):
        return values
    return [as_text(value, field, row) for row, value in enumerate(values)]


def as_texts(value: Any, field: str, row: int) -> tuple[str, ...]:
    """One row's string or list of strings.

    A reference that is None, NaN or blank is a gap, and is left out. A row with no other keeps one
    blank as its reference, if it has one.
    """
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Set)
    given = as_list(value, field) if several else [value]
    if field != "references" or all(map(is_missing, given)):
        return tuple(as_text(item, field, row) for item in given)
    texts = (as_text(item, field, row) for item in given if not is_missing(item))
    return tuple(filter(str.strip, texts)) or ("",)


def nested_column(column: Any, field: str) -> list[tuple[str, ...]]:
    """A tuple of strings per row, as :func:`as_texts` gives it."""
    values = as_list(column, field)
    found = native.survey(values) & (_NESTED | _FLAT | _IRREGULAR | _BLANK)
    if found in (_FLAT, _NESTED):
        return list(zip(values) if found == _FLAT else map(tuple, values))
    return [as_texts(value, field, row) for row, value in enumerate(values)]


def as_number(value: Any, field: str, row: int) -> float:
    """One row's finite number, which a table holds as text."""
    try:
        # float() would take "1_0" for ten, and True for one.
        number = float(value.replace("_", "?") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if isinstance(value, bool | bytes) or not abs(number) <= _LARGEST:
        cause = "is missing" if value is None else f"is {str(value)[:40]!r}"
        raise RowError(row, f"an entry of {field} {cause}; give one finite number, like -12.5")
    return number
