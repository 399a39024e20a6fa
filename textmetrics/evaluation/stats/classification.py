"""A metric as a classifier of binary labels: a score at or over the threshold predicts 1."""

from __future__ import annotations

import numpy as np

from textmetrics.core.arrays import Doubles
from textmetrics.evaluation.stats.resampling import Counts, ratio


def best_threshold(scores: Doubles, labels: Doubles) -> float:
    """The lowest threshold of best balanced accuracy, midway between two neighbouring scores."""
    values, places = np.unique(scores, return_inverse=True)
    # Shares of each label at or over each value; their gap is 2 * balanced accuracy - 1.
    ones, zeros = (
        np.cumsum(np.bincount(places, side)[::-1])[::-1] / side.sum()
        for side in (labels, 1 - labels)
    )
    best = int(np.argmax(ones - zeros >= (ones - zeros).max() - 1e-12))
    below = values[max(best - 1, 0)]
    middle = below / 2 + values[best] / 2
    return float(middle if middle > below else values[best])


def confusion(scores: Doubles, labels: Doubles, threshold: float, counts: Counts) -> Doubles:
    """True negatives, false positives, false negatives and true positives: [4, resamples]."""
    cells = (2 * labels + (scores >= threshold)).astype(int)
    return (counts @ np.eye(4)[cells]).T


def balanced_accuracy(cells: Doubles) -> Doubles:
    true_zero, false_one, false_zero, true_one = cells
    return (ratio(true_one, true_one + false_zero) + ratio(true_zero, true_zero + false_one)) / 2


def f1(cells: Doubles) -> Doubles:
    """The F1 of label 1."""
    _, false_one, false_zero, true_one = cells
    return ratio(2 * true_one, 2 * true_one + false_one + false_zero)
