"""Exact nearest neighbours under the mover distance."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.devices import to_host
from textmetrics.core.errors import InputError
from textmetrics.core.threads import resolve_threads
from textmetrics.transport import backend
from textmetrics.transport.arrays import Batch, Items, count, tensors_among, unpack
from textmetrics.transport.problems import Problems
from textmetrics.transport.solvers import mover_distance

# Bounds are worked out for this many pairs at a time.
_BLOCK = 1 << 20
# Each bound is loosened by more than rounding can move it, so pruning never changes the answer.
_FLOAT32_SLACK, _FLOAT64_SLACK = 1e-4, 1e-9


@dataclass(frozen=True, eq=False)
class Neighbors:
    """The nearest sets to each query, nearest first; equal costs go by index.

    Attributes:
        indices: ``[queries, k]`` indices into ``y``.
        cost: ``[queries, k]`` exact costs.
        solved: How many transport problems the search had to solve.
    """

    indices: Any
    cost: Any
    solved: int


def nearest(
    x: Batch,
    y: Batch,
    a: Batch | None = None,
    b: Batch | None = None,
    *,
    k: int = 1,
    distance: str = "euclidean",
    threads: int | None = None,
) -> Neighbors:
    """For each set of ``x``, the ``k`` sets of ``y`` with the least exact :func:`mover_distance`.

    Sets are tried in order of the distance between centroids, which bounds the cost from below.
    A second bound, from each point's cheapest partner, spares most of the remaining solves
    (both after Kusner et al., 2015).
    """
    budget = resolve_threads(threads)
    problems = Problems.of_vectors(x, y, a, b, distance)
    assert problems.x is not None and problems.y is not None
    queries, sets = count(problems.x), count(problems.y)
    if isinstance(k, bool) or not isinstance(k, Integral) or not 0 < k <= sets:
        raise InputError(f"k={k!r} is not a whole number from 1 to len(y) = {sets}; lower it")
    _check_every_set(problems, queries, sets, budget)
    own, own_reach = _centroids("x", problems.x, problems.a, distance)
    others, other_reach = _centroids("y", problems.y, problems.b, distance)

    indices, cost, solved = np.empty((queries, k), np.int64), np.empty((queries, k)), 0
    step = max(1, _BLOCK // sets)
    for start in range(0, queries, step):
        block = slice(start, start + step)
        bounds = _bounds(own[block], others, own_reach + other_reach, distance)
        indices[block], cost[block], more = _search(problems, start, bounds, k, budget)
        solved += more
    if not tensors_among(x, y, a, b):
        return Neighbors(indices, cost, solved)
    pairs = np.c_[np.repeat(np.arange(queries), k), indices.ravel()]
    live = mover_distance(x, y, a, b, distance=distance, pairs=pairs, threads=threads).cost
    return Neighbors(live.new_empty(0).long().new_tensor(indices), live.reshape(queries, k), solved)


def _check_every_set(problems: Problems, queries: int, sets: int, threads: int) -> None:
    """Bad input is refused even in a set that the search would have pruned."""
    if queries:
        pairs = np.zeros((queries + sets, 2), np.int64)
        pairs[:queries, 0], pairs[queries:, 1] = np.arange(queries), np.arange(sets)
        never = np.full(len(pairs), -np.inf)
        backend.solve(
            replace(problems, pairs=pairs), None, threads, potentials=False, cutoffs=never
        )


def _centroids(
    name: str, sets: Items, weights: Items | None, distance: str
) -> tuple[Doubles, float]:
    """Each set's weighted mean, and the largest coordinate that went into one."""
    masses = None if weights is None else unpack(name, weights, 1)
    means, reach = [], 0.0
    for index, item in enumerate(unpack(name, sets, 2)):
        mass = np.ones(len(item)) if masses is None else masses[index].astype(np.float64)
        points, mass = item[mass > 0].astype(np.float64), mass[mass > 0]
        if distance == "cosine":
            points /= np.maximum(np.abs(points).max(axis=1, keepdims=True), 5e-324)
            points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1)
        mass /= mass.max()
        means.append(mass / mass.sum() @ points)
        reach = max(reach, np.abs(points).max())
    return np.array(means), reach


def _bounds(own: Doubles, others: Doubles, reach: float, distance: str) -> Doubles:
    """Jensen's inequality; 1 − cosine is half the squared distance of unit vectors."""
    from scipy.spatial.distance import cdist

    unit = reach or 1.0
    gap = cdist(own / unit, others / unit) * (1 - _FLOAT32_SLACK) - _FLOAT64_SLACK
    gap = np.maximum(gap, 0) * unit
    return gap if distance == "euclidean" else gap**2 / (2 if distance == "cosine" else 1)


def _search(
    problems: Problems, first: int, bounds: Doubles, k: int, threads: int
) -> tuple[Ints, Doubles, int]:
    """Try each query's next few sets together, in rounds that grow as the cutoffs settle."""
    order = np.argsort(bounds, axis=1)
    indices, best = np.zeros((len(bounds), k), np.int64), np.full((len(bounds), k), np.inf)
    start = solved = 0
    while start < bounds.shape[1]:
        tried = order[:, start : start + max(k, start // 2)]
        rows, places = np.nonzero(np.take_along_axis(bounds, tried, axis=1) <= best[:, -1:])
        if len(rows) == 0:
            break
        result = backend.solve(
            replace(problems, pairs=np.c_[first + rows, tried[rows, places]]),
            None,
            threads,
            potentials=False,
            cutoffs=best[rows, -1] * (1 + _FLOAT64_SLACK),
        )
        costs = np.full(tried.shape, np.inf)
        costs[rows, places] = to_host(result.cost)
        indices, best = np.hstack([indices, tried]), np.hstack([best, costs])
        keep = np.lexsort((indices, best))[:, :k]
        indices, best = np.take_along_axis(indices, keep, 1), np.take_along_axis(best, keep, 1)
        start += tried.shape[1]
        solved += int(result.converged.sum())
    return indices, best, solved
