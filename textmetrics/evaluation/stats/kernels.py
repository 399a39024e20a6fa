"""Numba kernels for statistics under many resamples at once.

A resample is a row of ``counts``: how many times each observation is taken. Since no data is
moved, ranks need one sort in all and not one per resample. Observations lie pool after pool
(``offsets``), and every kernel gives one result per resample and pool.
"""

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.arrays import Doubles, Ids, Ints
from textmetrics.core.jit import exact_kernel, kernel

Counts = NDArray[np.uint8]
Classes = NDArray[np.uint32]


@kernel
def pearson(counts: Counts, x: Doubles, y: Doubles, offsets: Ints) -> Doubles:
    """Pearson's r. ``x`` and ``y`` must be centred in each pool, or the sums would cancel."""
    out = np.full((len(counts), len(offsets) - 1), np.nan)
    for resample in range(len(counts)):
        for pool in range(len(offsets) - 1):
            start, stop = offsets[pool], offsets[pool + 1]
            taken, xs, ys = counts[resample, start:stop], x[start:stop], y[start:stop]
            n = sx = sy = xx = yy = xy = 0.0
            for i in range(len(taken)):
                weight = np.float64(taken[i])
                wx, wy = weight * xs[i], weight * ys[i]
                n += weight
                sx += wx
                sy += wy
                xx += wx * xs[i]
                yy += wy * ys[i]
                xy += wx * ys[i]
            vx, vy = n * xx - sx * sx, n * yy - sy * sy
            if vx > 1e-12 * n * xx and vy > 1e-12 * n * yy:
                r = (n * xy - sx * sy) / (np.sqrt(vx) * np.sqrt(vy))
                out[resample, pool] = min(1.0, max(-1.0, r))
    return out


@kernel
def _rank(taken: Counts, classes: Classes, ranks: Ids) -> float:
    """Set ``ranks`` to twice each class's centred mid-rank; return their sum of squares."""
    ranks[:] = 0
    total = 0
    for i in range(len(taken)):
        ranks[classes[i]] += taken[i]
        total += taken[i]
    below, squares = -total, 0.0
    for value in range(len(ranks)):
        size = ranks[value]
        rank = below + size
        ranks[value] = rank
        below = rank + size
        squares += np.float64(size * rank) * rank
    return squares


@kernel
def spearman(counts: Counts, x: Classes, y: Classes, offsets: Ints) -> Doubles:
    """Spearman's rho, from each value's place among the distinct values of its pool."""
    out = np.full((len(counts), len(offsets) - 1), np.nan)
    for pool in range(len(offsets) - 1):
        start, stop = offsets[pool], offsets[pool + 1]
        xs, ys = x[start:stop], y[start:stop]
        x_ranks, y_ranks = np.empty(xs.max() + 1, np.int32), np.empty(ys.max() + 1, np.int32)
        for resample in range(len(counts)):
            taken = counts[resample, start:stop]
            xx, yy = _rank(taken, xs, x_ranks), _rank(taken, ys, y_ranks)
            xy = 0.0
            for i in range(len(taken)):
                xy += np.float64(taken[i]) * x_ranks[xs[i]] * y_ranks[ys[i]]
            if xx > 0 and yy > 0:
                out[resample, pool] = min(1.0, max(-1.0, xy / np.sqrt(xx * yy)))
    return out


@exact_kernel
def count_pairs(
    counts: Counts, order: Ints, x: Doubles, y: Classes, offsets: Ints, margin: float
) -> Doubles:
    """Pairs that are concordant, discordant, tied in x only, in y only, and in both.

    ``order`` sorts each pool by x, and ``x`` and ``y`` are already in that order. Two x tie
    when they are at most ``margin`` apart. Two copies of one observation are not a pair.
    The result is [5, resamples, pools], in O(n log n) by a Fenwick tree over y.
    """
    out = np.zeros((5, len(counts), len(offsets) - 1))
    for pool in range(len(offsets) - 1):
        start, stop = offsets[pool], offsets[pool + 1]
        classes = np.int64(y[start:stop].max()) + 1
        tree = np.empty(classes + 1, np.int32)
        far, near = np.empty(classes, np.int32), np.empty(classes, np.int32)
        for resample in range(len(counts)):
            taken = counts[resample][order[start:stop]]
            tree[:], far[:], near[:] = 0, 0, 0
            concordant = apart = close = tied_y = tied_both = far_total = near_total = np.int64(0)
            edge = start
            for i in range(start, stop):
                weight = np.int64(taken[i - start])
                if weight == 0:
                    continue
                while x[i] - x[edge] > margin:
                    moved = np.int64(taken[edge - start])
                    if moved:
                        near[y[edge]] -= moved
                        far[y[edge]] += moved
                        near_total -= moved
                        far_total += moved
                        node = np.int64(y[edge]) + 1
                        while node <= classes:
                            tree[node] += moved
                            node += node & -node
                    edge += 1
                node, lower = np.int64(y[i]), 0
                while node:
                    lower += tree[node]
                    node &= node - 1
                concordant += weight * lower
                apart += weight * far_total
                close += weight * near_total
                tied_y += weight * far[y[i]]
                tied_both += weight * near[y[i]]
                near[y[i]] += weight
                near_total += weight
            out[0, resample, pool] = concordant
            out[1, resample, pool] = apart - concordant - tied_y
            out[2, resample, pool] = close - tied_both
            out[3, resample, pool] = tied_y
            out[4, resample, pool] = tied_both
    return out


@exact_kernel
def pair_gaps(x: Doubles, y: Doubles, starts: Ints, size: int) -> tuple[Doubles, NDArray[np.int8]]:
    """For every pair in the pools of ``size`` at ``starts``: how far apart its x are, and a kind.

    The kind is 0 where y ties, 1 where x and y order the pair alike, and -1 otherwise.
    """
    gaps = np.empty(len(starts) * (size * (size - 1) // 2))
    kinds = np.empty(len(gaps), np.int8)
    pair = 0
    for start in starts:
        for i in range(start, start + size):
            for j in range(start, i):
                gaps[pair] = abs(x[i] - x[j])
                alike = x[i] != x[j] and (x[i] > x[j]) == (y[i] > y[j])
                kinds[pair] = 0 if y[i] == y[j] else 1 if alike else -1
                pair += 1
    return gaps, kinds
