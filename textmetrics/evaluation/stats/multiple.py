"""Many tests at once: corrected p-values, and the clusters that they separate."""

import numpy as np

from textmetrics.core.arrays import Doubles, Mask


def holm(p: Doubles) -> Doubles:
    """Holm's (1979) step-down correction. NaN stays NaN, and is not counted as a test."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    corrected = np.full(len(p), np.nan)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)


def clusters(beats: Mask) -> list[int]:
    """For systems in ranked order, of which ``beats[a, b]`` says whether a is surely above b.

    As at WMT, a cluster ends where every system so far beats every one that follows.
    """
    ends = [beats[:cut, cut:].all() for cut in range(len(beats))]
    return np.cumsum(ends).tolist()
