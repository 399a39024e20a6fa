"""RUBER's two scores, scaled between frozen bounds and joined."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from numbers import Real

import numpy as np

from textmetrics.core.arrays import Doubles
from textmetrics.core.errors import warn
from textmetrics.core.options import Options

Values = Doubles
BLENDS: dict[str, Callable[[Values, Values], Values]] = {
    "arithmetic": lambda a, b: (a + b) / 2,
    "geometric": lambda a, b: np.sqrt(a * b),
    "min": np.minimum,
    "max": np.maximum,
}


def read_bounds(options: Options, stored: Sequence[float]) -> list[float]:
    """The lowest and the highest referenced score, then those of the unreferenced score."""
    value = options.raw("bounds", stored)
    given = value.tolist() if isinstance(value, np.ndarray) else value
    if not (
        isinstance(given, list | tuple)
        and len(given) == 4
        and all(isinstance(end, Real) and not isinstance(end, bool) for end in given)
        and all(-1 <= low <= high <= 1 for low, high in (given[:2], given[2:]))
    ):
        wanted = "[low,high,low,high] from -1 to 1, for the referenced and the unreferenced score"
        raise options.refuse("bounds", value, wanted)
    bounds = [float(end) for end in given]
    for part, (low, high) in (("referenced", bounds[:2]), ("unreferenced", bounds[2:])):
        if low == high:
            warn(
                f"{options.kind}: both bounds of the {part} score are {low:g}, so it counts as 0.5 "
                "in every blend; fit the bounds on more rows"
            )
    return options.sign("bounds", bounds)


def _scaled(scores: Values, low: float, high: float) -> Values:
    return (
        (scores.clip(low, high) - low) / (high - low) if high > low else np.full_like(scores, 0.5)
    )


def blend(referenced: Values, unreferenced: Values, bounds: Sequence[float], how: str) -> Values:
    return BLENDS[how](_scaled(referenced, *bounds[:2]), _scaled(unreferenced, *bounds[2:]))
