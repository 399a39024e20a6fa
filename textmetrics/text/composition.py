"""Unicode's composed form, in which canonically equivalent texts are equal."""

import functools
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np

from textmetrics._native import text as native
from textmetrics.core.arrays import Ints

compose: Callable[[str], str] = functools.partial(unicodedata.normalize, "NFC")


def composed(column: list[Any]) -> list[Any]:
    """A column of texts, or of tuples of them, in that form; the same list if it is so already."""
    result = column
    for row in native.foreign_rows(column):
        cell = column[row]
        if (new := compose(cell) if isinstance(cell, str) else tuple(map(compose, cell))) != cell:
            result = list(column) if result is column else result
            result[row] = new
    return result


def places_as_given(text: str) -> Ints:
    """For each offset into ``compose(text)``, its end included, the offset into ``text``."""
    if unicodedata.is_normalized("NFC", text):
        return np.arange(len(text) + 1)
    import regex

    clusters = regex.finditer(r"\X", text)
    places = [found.start() for found in clusters for _ in compose(found[0])]
    return np.array([*places, len(text)])
