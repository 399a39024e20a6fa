"""How well the raters agree with each other."""

from __future__ import annotations

import numpy as np

from textmetrics.core.ragged import Ragged
from textmetrics.evaluation.stats.paired import Paired
from textmetrics.evaluation.stats.resampling import once, ratio


def krippendorff_alpha(ratings: Ragged) -> float:
    """Krippendorff's alpha for interval data; every item needs two ratings or more."""
    values, sizes = ratings.values, ratings.lengths
    if np.ptp(values) == 0:
        return np.nan
    means = np.add.reduceat(values, ratings.offsets[:-1]) / sizes
    squares = np.add.reduceat((values - np.repeat(means, sizes)) ** 2, ratings.offsets[:-1])
    within = np.sum(squares * sizes / (sizes - 1)) / len(values)
    return float(1 - ratio(within, values.var(ddof=1)))


def rater_against_rest(ratings: Ragged) -> float:
    """Pearson's r of each single rating with the mean of its item's other ratings."""
    values, sizes = ratings.values, ratings.lengths
    totals = np.repeat(np.add.reduceat(values, ratings.offsets[:-1]), sizes)
    rest = (totals - values) / np.repeat(sizes - 1, sizes)
    return float(once(Paired.pooled(values, rest).pearson, len(values))[0])
