"""The Numba settings of every kernel here."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
_SETTINGS = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return numba.njit(cache=True, **_SETTINGS)(function)
    except RuntimeError:  # nowhere to keep the cache, as in a read-only container
        return numba.njit(**_SETTINGS)(function)
