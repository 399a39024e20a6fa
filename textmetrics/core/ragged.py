"""Batches of arrays of different lengths, without padding."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from textmetrics._native import ragged as native
from textmetrics.core.arrays import Doubles, Ints, Mask
from textmetrics.core.errors import InputError


def offsets_of(lengths: ArrayLike) -> Ints:
    """The running sum of ``lengths``, starting at 0."""
    # Here and below, NumPy's methods spare a single row the cost of its wrapper functions.
    lengths = np.asarray(lengths)
    offsets = np.zeros(lengths.size + 1, np.int64)
    offsets[1:] = lengths
    return np.add.accumulate(offsets, out=offsets)


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """``range(start, start + length)`` for each pair, joined."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths)


def runs_within(sizes: ArrayLike, budget: int) -> Iterator[slice]:
    """Cut items into runs whose sizes add up to ``budget`` at most; a larger item goes alone."""
    offsets, start = offsets_of(sizes), 0
    while start < len(offsets) - 1:
        stop = int(offsets.searchsorted(offsets[start] + budget, "right")) - 1
        stop = max(stop, start + 1)
        yield slice(start, stop)
        start = stop


def padded_runs(lengths: Ints, budget: int, *, equal: bool = False) -> Iterator[slice]:
    """Cut items, longest first, into runs of ``budget`` when padded, or of one length."""
    start = 0
    while start < len(lengths):
        some = lengths[start : start + max(1, budget // int(lengths[start]))]
        yield slice(start, start := start + (int((some == some[0]).sum()) if equal else len(some)))


@dataclass(frozen=True, eq=False)
class Ragged:
    """Arrays joined along their first axis: item k is ``values[offsets[k]:offsets[k + 1]]``.

    ``values`` is a NumPy array or a tensor. ``offsets`` is always NumPy int64.
    """

    values: Any
    offsets: Ints

    def __post_init__(self) -> None:
        if native.are_offsets(self.offsets, len(self.values)):
            return
        offsets = np.asarray(self.offsets)
        if offsets.dtype.kind in "iu":
            offsets = offsets.astype(np.int64, order="C")
        if not native.are_offsets(offsets, len(self.values)):
            raise InputError(
                f"offsets must be integers that rise from 0 to len(values) = {len(self.values)}; "
                "Ragged.pack(arrays) builds them from a list"
            )
        object.__setattr__(self, "offsets", offsets)

    @classmethod
    def pack(cls, arrays: Sequence[ArrayLike], dtype: DTypeLike | None = None) -> Ragged:
        """Join a list of arrays that agree in every axis but the first."""
        items = [np.asarray(array, dtype=dtype) for array in arrays]
        values = np.concatenate(items) if items else np.empty(0, dtype)
        return cls(values, offsets_of([len(item) for item in items]))

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    def positions(self) -> Ints:
        """Each value's index within its item."""
        return ranges(np.zeros(len(self), np.int64), self.lengths)

    def sums(self) -> Doubles:
        """The sum of each item of a ragged array of numbers."""
        return native.sums(self.values, self.offsets)

    def padded(self, fill: int = 0) -> tuple[Ints, Mask]:
        """Items of integers as the rows of a matrix, and which of its cells are theirs."""
        real = np.arange(self.lengths.max()) < self.lengths[:, None]
        matrix = np.full(real.shape, fill, np.int64)
        matrix[real] = self.values
        return matrix, real

    def select(self, keep: Mask) -> Ragged:
        """The same items with only the values that ``keep`` marks."""
        places, offsets = native.select(keep, self.offsets)
        return Ragged(self.values[places], offsets)

    def take(self, items: Ints) -> Ragged:
        lengths = self.lengths[items]
        return Ragged(self.values[ranges(self.offsets[items], lengths)], offsets_of(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> Any:
        index = range(len(self))[index]
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))


def first_places(items: Iterable[Hashable]) -> tuple[Ints, Ints]:
    """Where each distinct item first stands, and for each item which of those it is."""
    seen: dict[Hashable, int] = {}
    twins = [seen.setdefault(item, index) for index, item in enumerate(items)]
    return np.unique(np.array(twins, np.int64), return_inverse=True)
