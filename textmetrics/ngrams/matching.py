"""Greedy matching of unit vectors, as in BERTScore."""

import numpy as np

from textmetrics.core.arrays import Doubles, Floats, Ints
from textmetrics.core.devices import is_tensor
from textmetrics.core.jit import kernel
from textmetrics.core.ragged import Ragged
from textmetrics.core.threads import run_ranges


@kernel
def _best_matches(x: Floats, y: Floats, best_x: Floats, best_y: Floats) -> None:
    # Two rows against three at a time, which reuses each load. Past the end, the last row repeats.
    for i0 in range(0, len(x), 2):
        i1 = min(i0 + 1, len(x) - 1)
        x0, x1 = x[i0], x[i1]
        for j0 in range(0, len(y), 3):
            j1, j2 = min(j0 + 1, len(y) - 1), min(j0 + 2, len(y) - 1)
            y0, y1, y2 = y[j0], y[j1], y[j2]
            s00 = s01 = s02 = s10 = s11 = s12 = np.float32(0)
            for k in range(len(x0)):
                s00 += x0[k] * y0[k]
                s01 += x0[k] * y1[k]
                s02 += x0[k] * y2[k]
                s10 += x1[k] * y0[k]
                s11 += x1[k] * y1[k]
                s12 += x1[k] * y2[k]
            best_x[i0] = max(best_x[i0], s00, s01, s02)
            best_x[i1] = max(best_x[i1], s10, s11, s12)
            best_y[j0] = max(best_y[j0], s00, s10)
            best_y[j1] = max(best_y[j1], s01, s11)
            best_y[j2] = max(best_y[j2], s02, s12)


@kernel
def _match_pairs(
    x: Floats,
    a: Doubles,
    x_offsets: Ints,
    y: Floats,
    b: Doubles,
    y_offsets: Ints,
    pairs: Ints,
    out: Doubles,
) -> None:
    for pair in range(len(pairs)):
        i0, i1 = x_offsets[pairs[pair, 0]], x_offsets[pairs[pair, 0] + 1]
        j0, j1 = y_offsets[pairs[pair, 1]], y_offsets[pairs[pair, 1] + 1]
        best_x = np.full(i1 - i0, -np.inf, np.float32)
        best_y = np.full(j1 - j0, -np.inf, np.float32)
        _best_matches(x[i0:i1], y[j0:j1], best_x, best_y)
        out[pair, 0] = (a[i0:i1] * best_x).sum() / a[i0:i1].sum()
        out[pair, 1] = (b[j0:j1] * best_y).sum() / b[j0:j1].sum()


def greedy_match(x: Ragged, y: Ragged, a: Ragged, b: Ragged, pairs: Ints, threads: int) -> Doubles:
    """Per pair, the weighted mean of each side's best dot products with the other: [pairs, 2]."""
    if is_tensor(x.values):
        from textmetrics.ngrams import cuda

        return cuda.greedy_match(x, y, a, b, pairs, greedy_match)
    out = np.empty((len(pairs), 2))
    sides = (x.values, a.values, x.offsets, y.values, b.values, y.offsets)
    run_ranges(
        lambda start, stop: _match_pairs(*sides, pairs[start:stop], out[start:stop]),
        len(pairs),
        threads,
        grain=32,
    )
    return out
