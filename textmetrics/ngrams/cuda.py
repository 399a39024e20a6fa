"""Launches of csrc/cuda/ngram.cu. Vectors are tensors on the device; all else is NumPy."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from textmetrics.core.cuda import Kernels, kernels_of
from textmetrics.core.devices import to_host
from textmetrics.core.ragged import Ragged, offsets_of, runs_within

Ints = NDArray[np.int64]
Doubles = NDArray[np.float64]

# In the order of the kernel's enum.
KINDS = ("euclidean", "sqeuclidean", "cosine", "dot")
# The float64 matrices that are held at one time: 256 MB, or one that is larger.
CELLS_AT_ONCE = 1 << 25


class Matrices(NamedTuple):
    """Row-major matrices within one flat tensor."""

    values: Tensor
    starts: Ints
    rows: Ints
    columns: Ints

    @classmethod
    def of(cls, batch: Ragged) -> Matrices:
        width = batch.values.shape[1]
        starts, widths = batch.offsets[:-1] * width, np.full(len(batch), width)
        return cls(batch.values.contiguous().view(-1), starts, batch.lengths, widths)

    def take(self, items: Ints | slice) -> Matrices:
        return Matrices(self.values, self.starts[items], self.rows[items], self.columns[items])


def pair_costs(kernels: Kernels, x: Matrices, y: Matrices, kind: str) -> Matrices:
    """For each k, the float64 costs between the rows of ``x[k]`` and ``y[k]``, which are not
    empty and have one type and width."""
    kernels.check_once(_check_costs)
    return _pair_costs(kernels, x, y, kind)


def _pair_costs(kernels: Kernels, x: Matrices, y: Matrices, kind: str) -> Matrices:
    tile = kernels.extension.TILE
    cells = offsets_of(x.rows * y.rows)
    tiles = offsets_of(-(-x.rows // tile) * -(-y.rows // tile))
    pairs = [x.rows, y.rows, x.columns, x.starts, y.starts, cells[:-1], tiles[:-1]]
    out = kernels.empty("float64", int(cells[-1]))
    kernels.launch(
        "ngram_costs",
        count=len(x.rows),
        tiles=int(tiles[-1]),
        pairs=kernels.upload(np.stack(pairs, axis=1), np.int64),
        x=x.values,
        y=y.values,
        single=x.values.dtype == torch.float32,
        distance=KINDS.index(kind),
        out=out,
    )
    return Matrices(out, cells[:-1], x.rows, y.rows)


def aggregate(
    vectors: Tensor,
    rows: Ragged,
    weights: Doubles,
    spans: Ints,
    scale: int,
    neighbors: float,
    reach: int,
) -> tuple[Tensor, Doubles]:
    kernels = kernels_of(vectors)
    kernels.check_once(_check_aggregate)
    return _aggregate(kernels, vectors, rows, weights, spans, scale, neighbors, reach)


def _aggregate(
    kernels: Kernels,
    vectors: Tensor,
    rows: Ragged,
    weights: Doubles,
    spans: Ints,
    scale: int,
    neighbors: float,
    reach: int,
) -> tuple[Tensor, Doubles]:
    opens_text = np.zeros(len(weights) + 1, bool)
    opens_text[rows.offsets] = True
    out = kernels.empty("float32", len(spans), vectors.shape[1])
    masses = kernels.empty("float64", len(spans))
    kernels.launch(
        "ngram_aggregate",
        count=len(spans),
        width=vectors.shape[1],
        vectors=vectors.float().contiguous(),
        rows=kernels.upload(rows.values, np.int64),
        weights=kernels.upload(weights, np.float64),
        opens_text=kernels.upload(opens_text),
        spans=kernels.upload(spans, np.int64),
        scale=scale,
        reach=reach if neighbors > 0 else 0,
        neighbors=float(neighbors),
        out=out,
        masses=masses,
    )
    return out, to_host(masses)


def greedy_match(x: Ragged, y: Ragged, a: Ragged, b: Ragged, pairs: Ints) -> Doubles:
    kernels = kernels_of(x.values)
    kernels.check_once(_check_match)
    return _greedy_match(kernels, x, y, a, b, pairs)


def _greedy_match(
    kernels: Kernels, x: Ragged, y: Ragged, a: Ragged, b: Ragged, pairs: Ints
) -> Doubles:
    left, right = Matrices.of(x).take(pairs[:, 0]), Matrices.of(y).take(pairs[:, 1])
    if not (left.rows.all() and right.rows.all()):
        raise ValueError("a text without vectors has no matches; leave its pairs out")
    weights = {"a": kernels.upload(a.values, np.float64), "b": kernels.upload(b.values, np.float64)}
    out = kernels.empty("float64", len(pairs), 2)
    for run in runs_within(left.rows * right.rows, CELLS_AT_ONCE):
        products = _pair_costs(kernels, left.take(run), right.take(run), "dot")
        starts = a.offsets[pairs[run, 0]], b.offsets[pairs[run, 1]]
        table = np.stack([products.rows, products.columns, products.starts, *starts], axis=1)
        kernels.launch(
            "ngram_match",
            count=len(table),
            pairs=kernels.upload(table, np.int64),
            products=products.values,
            out=out[run],
            **weights,
        )
    return to_host(out)


def _sample(kernels: Kernels, dtype: type = np.float32) -> tuple[Ragged, Ragged, Ragged, Ints]:
    """Texts on the host and on the device, their weights, and all pairs of them."""
    rng = np.random.default_rng(0)
    offsets = offsets_of([1, 7, 40, 170])
    vectors: NDArray[Any] = (rng.standard_normal((offsets[-1], 150)) / 12).astype(dtype)
    batches = (Ragged(v, offsets) for v in (vectors, kernels.upload(vectors)))
    pairs = np.array([[0, 0], [0, 3], [1, 2], [2, 2], [3, 1]])
    return next(batches), next(batches), Ragged(rng.random(offsets[-1]), offsets), pairs


def _check_costs(kernels: Kernels) -> None:
    from textmetrics.transport.problems import DISTANCES, Problems

    for dtype, tolerance in ((np.float32, 1e-4), (np.float64, 1e-12)):
        host, device, _, pairs = _sample(kernels, dtype)
        x, y = (Matrices.of(device).take(side) for side in pairs.T)
        for distance in DISTANCES:
            problems = Problems.of_vectors(host, host, None, None, distance, pairs)
            expected = problems.distances(1).cells.values
            found = _pair_costs(kernels, x, y, distance).values
            kernels.require_same("ngram_costs", found, expected, tolerance)


def _check_aggregate(kernels: Kernels) -> None:
    from textmetrics.ngrams import aggregate as cpu

    host, device, weights, _ = _sample(kernels)
    rows = Ragged(np.arange(host.offsets[-1])[::-1].copy(), host.offsets)
    spans = cpu.ngram_spans(host.offsets, 2)
    for code, scale in enumerate(cpu.SCALES):
        given = (rows, weights.values)
        expected = cpu.aggregate(host.values, *given, spans, scale, neighbors=0.5)
        found = _aggregate(kernels, device.values, *given, spans.values, code, 0.5, cpu.REACH)
        for one, other in zip(found, expected, strict=True):
            kernels.require_same("ngram_aggregate", one, other.values, 1e-5)


def _check_match(kernels: Kernels) -> None:
    from textmetrics.ngrams import matching as cpu

    host, device, weights, pairs = _sample(kernels)
    found = _greedy_match(kernels, device, device, weights, weights, pairs)
    expected = cpu.greedy_match(host, host, weights, weights, pairs, 1)
    kernels.require_same("ngram_match", found, expected, 1e-5)
