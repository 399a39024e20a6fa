"""Checks of the arguments that the graph functions share."""

from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from textmetrics.core.arrays import Ints
from textmetrics.core.columns import as_list, text_column
from textmetrics.core.devices import to_host
from textmetrics.core.errors import InputError, RowError
from textmetrics.core.ragged import Ragged, offsets_of

MAX_SEED = 2**64 - 1


def share(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name}={value!r} is not a share; give a number from 0 to 1")
    return float(value)


def term_list(terms: Any, field: str) -> list[str]:
    """Strings. An integer stands for its digits, as a node of ``from_networkx`` does."""
    entries = as_list(terms, field)
    return text_column([str(e) if type(e) in (int, np.int64) else e for e in entries], field)


def term_rows(rows: Any, field: str) -> Ragged:
    """One list of terms per row, joined into one list of strings."""
    rows = as_list(rows, field)
    if not (set(map(type, rows)) <= {list, tuple} and set(map(type, chain(*rows))) <= {str}):
        for index, row in enumerate(rows):
            try:
                rows[index] = term_list(row, field)
            except InputError:
                raise RowError(
                    index, f"{field} holds {row!r:.60}; give a list of strings per row"
                ) from None
    return Ragged(list(chain(*rows)), offsets_of(np.fromiter(map(len, rows), np.int64)))


def paired_rows(left: Any, right: Any, fields: tuple[str, str]) -> tuple[Ragged, Ragged]:
    pair = term_rows(left, fields[0]), term_rows(right, fields[1])
    if len(pair[0]) != len(pair[1]):
        raise InputError(
            f"{fields[0]} has {len(pair[0])} rows and {fields[1]} has {len(pair[1])}; "
            "give both one list of terms per row"
        )
    return pair


def host_csr(*arrays: Any) -> tuple[Ints, ...]:
    return tuple(np.ascontiguousarray(to_host(array), np.int64) for array in arrays)
