"""The result of scoring."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from textmetrics.core.arrays import Doubles, Mask


def data_frame(data: Any, **keywords: Any) -> Any:
    try:
        import pandas
    except ImportError:
        raise ImportError("to_pandas needs pandas; install it with `pip install pandas`") from None
    return pandas.DataFrame(data, **keywords)


class OnDemand(Sequence[Any]):
    """Details that are worked out for a row only when it is asked for. They pickle as a list."""

    def __init__(self, count: int, of_row: Callable[[int], Any]) -> None:
        self._rows, self._of_row = range(count), of_row

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        rows = self._rows[index]
        return list(map(self._of_row, rows)) if isinstance(rows, range) else self._of_row(rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)


@dataclass(frozen=True, eq=False)
class Measured:
    """What a metric computes for some rows; :class:`Metric` turns it into :class:`Scores`.

    A metric whose corpus figure is not the mean of its values gives ``row_totals``: [rows, k]
    statistics, whose sums make that figure. A set-level one gives the ``totals`` of all the rows,
    and may give ``corpus``, to save computing it from them again.
    """

    values: Doubles | None
    parts: dict[str, Doubles] = field(default_factory=dict)
    flags: dict[str, Mask] = field(default_factory=dict)
    details: Sequence[Any] | None = None
    totals: Doubles | None = None
    corpus: float | None = None
    row_totals: Doubles | None = None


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

    values: Doubles | None
    parts: dict[str, Doubles]
    corpus: float
    details: Sequence[Any] | None
    flags: dict[str, Mask]
    signature: str
    totals: Doubles
    row_totals: Doubles | None = None

    def __len__(self) -> int:
        return len(self.flags["empty"])

    def to_pandas(self) -> Any:
        """A DataFrame with ``value``, the parts and the flags of each row, or one row for a set.

        Its ``attrs`` hold ``corpus`` and ``signature``.
        """
        if self.values is None:
            frame = data_frame(
                [{"value": self.corpus} | {k: float(v) for k, v in self.parts.items()}]
            )
        else:
            frame = data_frame({"value": self.values, **self.parts, **self.flags})
        frame.attrs = {"corpus": self.corpus, "signature": self.signature}
        return frame

    def __repr__(self) -> str:
        return f"Scores(rows={len(self)}, corpus={self.corpus:.6g}, signature={self.signature!r})"
