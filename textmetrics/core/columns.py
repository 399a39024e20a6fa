"""Columns of text as users hold them: lists, NumPy, pandas and Arrow."""

import math
from collections import deque
from collections.abc import Iterable, Mapping, Set
from itertools import chain, filterfalse
from typing import Any

from textmetrics.core.errors import InputError, RowError

_LARGEST = 1e150  # sums of squares stay finite


def as_list(column: Any, field: str) -> list[Any]:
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


def _all_valid(values: Iterable[Any]) -> bool:
    """Whether :func:`as_text` would pass every value as it is, found with no loop in Python."""
    try:
        deque(map(str.encode, filterfalse(str.isascii, values)), maxlen=0)
    except (TypeError, UnicodeEncodeError):
        return False
    return True


def text_column(column: Any, field: str) -> list[str]:
    """One string per row."""
    values = as_list(column, field)
    if _all_valid(values):
        return values
    return [as_text(value, field, row) for row, value in enumerate(values)]


def as_texts(value: Any, field: str, row: int) -> tuple[str, ...]:
    """One row's string or list of strings."""
    if isinstance(value, str | bytes | Mapping | Set) or not isinstance(value, Iterable):
        return (as_text(value, field, row),)
    return tuple(as_text(item, field, row) for item in as_list(value, field))


def nested_column(column: Any, field: str) -> list[tuple[str, ...]]:
    """A tuple of strings per row."""
    values = as_list(column, field)
    if _all_valid(values):
        return list(zip(values))
    if set(map(type, values)) <= {list, tuple} and _all_valid(chain.from_iterable(values)):
        return list(map(tuple, values))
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
