"""Launches of csrc/transport/cuda/costs.cu."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from textmetrics import _native
from textmetrics.core.arrays import Ints
from textmetrics.core.cuda import Kernels
from textmetrics.core.ragged import Ragged, offsets_of
from textmetrics.transport.problems import DISTANCES, Problems

# The float64 matrices that are held at one time: 256 MB, or one that is larger.
CELLS_AT_ONCE = 1 << 25


class DeviceMatrices(NamedTuple):
    """Row-major matrices within one flat tensor."""

    values: Tensor
    starts: Ints
    rows: Ints
    columns: Ints

    @classmethod
    def of(cls, batch: Ragged) -> DeviceMatrices:
        width = batch.values.shape[1]
        starts, widths = batch.offsets[:-1] * width, np.full(len(batch), width)
        return cls(batch.values.contiguous().view(-1), starts, batch.lengths, widths)

    def take(self, items: Ints | slice) -> DeviceMatrices:
        return DeviceMatrices(
            self.values, self.starts[items], self.rows[items], self.columns[items]
        )


def pair_costs(kernels: Kernels, x: DeviceMatrices, y: DeviceMatrices, kind: str) -> DeviceMatrices:
    """For each k, the float64 costs between the rows of ``x[k]`` and ``y[k]``, which are not
    empty and have one type and width."""
    kernels.check_once(check_costs)
    return _pair_costs(kernels, x, y, kind)


def _pair_costs(
    kernels: Kernels, x: DeviceMatrices, y: DeviceMatrices, kind: str
) -> DeviceMatrices:
    tile = kernels.extension.TILE
    cells = offsets_of(x.rows * y.rows)
    tiles = offsets_of(-(-x.rows // tile) * -(-y.rows // tile))
    pairs = [x.rows, y.rows, x.columns, x.starts, y.starts, cells[:-1], tiles[:-1]]
    out = kernels.empty("float64", int(cells[-1]))
    kernels.launch(
        "pair_costs",
        count=len(x.rows),
        tiles=int(tiles[-1]),
        pairs=kernels.upload(np.stack(pairs, axis=1), np.int64),
        x=x.values,
        y=y.values,
        single=x.values.dtype == torch.float32,
        distance=_native.DISTANCES.index(kind),
        out=out,
    )
    return DeviceMatrices(out, cells[:-1], x.rows, y.rows)


def sample_texts(kernels: Kernels, dtype: type = np.float32) -> tuple[Ragged, Ragged, Ragged, Ints]:
    """Texts on the host and on the device, their weights, and all pairs of them."""
    rng = np.random.default_rng(0)
    offsets = offsets_of([1, 7, 40, 170])
    vectors: NDArray[Any] = (rng.standard_normal((offsets[-1], 150)) / 12).astype(dtype)
    batches = (Ragged(v, offsets) for v in (vectors, kernels.upload(vectors)))
    pairs = np.array([[0, 0], [0, 3], [1, 2], [2, 2], [3, 1]])
    return next(batches), next(batches), Ragged(rng.random(offsets[-1]), offsets), pairs


def check_costs(kernels: Kernels) -> None:
    for dtype, tolerance in ((np.float32, 1e-4), (np.float64, 1e-12)):
        host, device, _, pairs = sample_texts(kernels, dtype)
        x, y = (DeviceMatrices.of(device).take(side) for side in pairs.T)
        for distance in DISTANCES:
            problems = Problems.of_vectors(host, host, None, None, distance, pairs)
            expected = problems.distances(1).cells.values
            found = _pair_costs(kernels, x, y, distance).values
            kernels.require_same("pair_costs", found, expected, tolerance)
