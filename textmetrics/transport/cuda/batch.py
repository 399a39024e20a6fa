"""A batch of problems as flat tensors on a GPU, with their shapes on the host."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from textmetrics.core.arrays import Ints
from textmetrics.core.cuda import Kernels
from textmetrics.core.devices import is_tensor
from textmetrics.core.ragged import offsets_of
from textmetrics.transport.arrays import AXES, Items, Packed, checked_item
from textmetrics.transport.cuda.costs import DeviceMatrices, pair_costs
from textmetrics.transport.problems import Problems


class _Argument:
    """One argument's items. Their shapes are known before any value is copied."""

    def __init__(self, name: str, items: Items) -> None:
        if isinstance(items, Packed):
            self._parts = [items.values]
            width = items.values.shape[1]
            self._starts, sizes = items.offsets[:-1] * width, np.diff(items.offsets)
            if items.shapes is None:
                self.rows, self.columns = sizes, np.full(len(sizes), width)
            else:
                self.rows, self.columns = items.shapes.T
            return
        self._parts = [checked_item(name, k, item, AXES[name]) for k, item in enumerate(items)]
        shapes = np.array([(*part.shape, 1)[:2] for part in self._parts], np.int64).reshape(-1, 2)
        self.rows, self.columns = shapes.T
        self._starts = offsets_of(self.rows * self.columns)[:-1]

    def upload(self, kernels: Kernels) -> DeviceMatrices:
        parts: list[Any] = [part.reshape(-1) for part in self._parts]
        if any(map(is_tensor, parts)):
            parts = [part if is_tensor(part) else kernels.upload(part) for part in parts]
            values = torch.cat(parts) if len(parts) > 1 else parts[0]
        else:
            values = kernels.upload(np.concatenate(parts) if len(parts) > 1 else parts[0])
        return DeviceMatrices(values, self._starts, self.rows, self.columns)


def _in_double(matrices: DeviceMatrices) -> DeviceMatrices:
    return matrices._replace(values=matrices.values.double())


@dataclass(frozen=True)
class DeviceBatch:
    """``given`` has an item for each problem, of ``costs`` or of ``x`` and ``y``, and of any
    weights."""

    kernels: Kernels
    given: dict[str, DeviceMatrices]
    distance: str
    rows: Ints
    columns: Ints

    @classmethod
    def of(cls, problems: Problems, kernels: Kernels) -> DeviceBatch | None:
        """None if there is no problem, or if counts or shapes are wrong; the CPU says how."""
        arguments: dict[str, _Argument] = {}
        for name in AXES:
            if (items := getattr(problems, name)) is not None:
                twin = name == "y" and items is problems.x
                arguments[name] = arguments["x"] if twin else _Argument(name, items)
        left, right = (arguments.get("costs") or arguments[name] for name in "xy")
        counts, pairs = np.array([len(left.rows), len(right.rows)]), problems.pairs
        if pairs is None:
            pairs = np.arange(counts.max()).repeat(2).reshape(-1, 2)
        if len(pairs) == 0 or pairs.min() < 0 or (pairs >= counts).any():
            return None
        first, second = pairs.T
        rows = left.rows[first]
        columns = (right.columns if "costs" in arguments else right.rows)[second]
        limits = kernels.extension
        if (
            min(rows.min(), columns.min(), left.columns[first].min()) == 0
            or max(rows.max(), columns.max()) > limits.MAX_SIDE
            or (rows * columns).max() > limits.MAX_CELLS
            or (left.columns[first] != right.columns[second]).any()
        ):
            return None
        for name, count, used, points in zip("ab", counts, pairs.T, (rows, columns), strict=True):
            weights = arguments.get(name)
            if weights and (len(weights.rows) != count or (weights.rows[used] != points).any()):
                return None

        uploaded = {argument: argument.upload(kernels) for argument in set(arguments.values())}
        given = {
            name: uploaded[argument].take(second if name in ("y", "b") else first)
            for name, argument in arguments.items()
        }
        mixed = "x" in given and given["x"].values.dtype != given["y"].values.dtype
        for name in given.keys() & ("abxy" if mixed else "ab"):
            given[name] = _in_double(given[name])
        return cls(kernels, given, problems.distance, rows, columns)

    def costs(self, run: slice) -> DeviceMatrices:
        if "costs" in self.given:
            return self.given["costs"].take(run)
        x, y = (self.given[name].take(run) for name in "xy")
        return pair_costs(self.kernels, x, y, self.distance)

    def weights(self, run: slice) -> dict[str, DeviceMatrices]:
        return {name: self.given[name].take(run) for name in "ab" if name in self.given}


def gather(matrices: DeviceMatrices, items: Ints) -> Tensor:
    """The cells of some matrices, end to end."""
    stops = matrices.starts[items] + matrices.rows[items] * matrices.columns[items]
    spans = zip(matrices.starts[items].tolist(), stops.tolist(), strict=True)
    return torch.cat([matrices.values[start:stop] for start, stop in spans])
