"""The result of scoring."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Measured:
    """What a metric computes for some rows; :class:`Metric` turns it into :class:`Scores`.

    ``totals`` are statistics that add up across shards, for a metric whose corpus figure is not
    the mean of its values. ``corpus`` saves computing that figure from them again.
    """

    values: NDArray[np.float64] | None
    parts: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    flags: dict[str, NDArray[np.bool_]] = field(default_factory=dict)
    details: list[Any] | None = None
    totals: NDArray[np.float64] | None = None
    corpus: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """One metric's results for the rows of one call, in their order.

    Attributes:
        values: One float64 per row; None for a metric that compares whole sets.
        parts: Further figures per row, such as ``precision``; for a set, one number each.
        corpus: The figure for all rows: unless the metric defines another, the mean of the values
            that are not NaN.
        details: Per row, what is ragged; None if the metric has nothing of the kind.
        flags: Bool arrays, always with ``empty`` and ``truncated``.
        signature: Every setting that moves the numbers. ``tm.load`` takes it.
    """

    values: NDArray[np.float64] | None
    parts: dict[str, NDArray[np.float64]]
    corpus: float
    details: list[Any] | None
    flags: dict[str, NDArray[np.bool_]]
    signature: str
    totals: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.flags["empty"])

    def __repr__(self) -> str:
        return f"Scores(rows={len(self)}, corpus={self.corpus:.6g}, signature={self.signature!r})"
