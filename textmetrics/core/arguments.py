"""Checks of plain arguments."""

from numbers import Integral
from typing import Any

from textmetrics.core.errors import InputError


def whole_number(value: Any, name: str, low: int = 0, high: int = 2**31 - 1) -> int:
    whole = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if not whole or not low <= value <= high:
        raise InputError(
            f"{name}={value!r} is out of range; give a whole number from {low} to {high}"
        )
    return int(value)
