"""Launches of csrc/ngrams/cuda/ngram.cu. Vectors are tensors on the device; all else is NumPy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.cuda import Kernels, kernels_of
from textmetrics.core.devices import to_host
from textmetrics.core.ragged import Ragged, runs_within
from textmetrics.ngrams.spans import SCALES, ngram_spans
from textmetrics.transport.cuda import costs
from textmetrics.transport.cuda.costs import DeviceMatrices, pair_costs, sample_texts


def aggregate(
    vectors: Tensor,
    rows: Ragged,
    weights: Doubles,
    spans: Ints,
    scale: int,
    neighbors: float,
    reach: int,
    on_cpu: Callable[..., Any],
) -> tuple[Tensor, Doubles]:
    kernels = kernels_of(vectors)
    kernels.check_once(_check_aggregate, on_cpu, reach)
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


def greedy_match(
    x: Ragged, y: Ragged, a: Ragged, b: Ragged, pairs: Ints, on_cpu: Callable[..., Any]
) -> Doubles:
    kernels = kernels_of(x.values)
    kernels.check_once(_check_match, on_cpu)
    return _greedy_match(kernels, x, y, a, b, pairs)


def _greedy_match(
    kernels: Kernels, x: Ragged, y: Ragged, a: Ragged, b: Ragged, pairs: Ints
) -> Doubles:
    left, right = DeviceMatrices.of(x).take(pairs[:, 0]), DeviceMatrices.of(y).take(pairs[:, 1])
    if not (left.rows.all() and right.rows.all()):
        raise ValueError("a text without vectors has no matches; leave its pairs out")
    weights = {"a": kernels.upload(a.values, np.float64), "b": kernels.upload(b.values, np.float64)}
    out = kernels.empty("float64", len(pairs), 2)
    for run in runs_within(left.rows * right.rows, costs.CELLS_AT_ONCE):
        products = pair_costs(kernels, left.take(run), right.take(run), "dot")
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


def _check_aggregate(kernels: Kernels, on_cpu: Callable[..., Any], reach: int) -> None:
    host, device, weights, _ = sample_texts(kernels)
    rows = Ragged(np.arange(host.offsets[-1])[::-1].copy(), host.offsets)
    spans = ngram_spans(host.offsets, 2)
    for code, scale in enumerate(SCALES):
        given = (rows, weights.values)
        expected = on_cpu(host.values, *given, spans, scale, neighbors=0.5)
        found = _aggregate(kernels, device.values, *given, spans.values, code, 0.5, reach)
        for one, other in zip(found, expected, strict=True):
            kernels.require_same("ngram_aggregate", one, other.values, 1e-5)


def _check_match(kernels: Kernels, on_cpu: Callable[..., Any]) -> None:
    host, device, weights, pairs = sample_texts(kernels)
    found = _greedy_match(kernels, device, device, weights, weights, pairs)
    expected = on_cpu(host, host, weights, weights, pairs, 1)
    kernels.require_same("ngram_match", found, expected, 1e-5)
