"""Statistics of a metric's scores against people's ratings."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.caching import cached_property
from textmetrics.evaluation.stats import kernels
from textmetrics.evaluation.stats.resampling import Counts, ratio


@dataclass(frozen=True, eq=False)
class Paired:
    """Finite scores and ratings, in non-empty pools within which they are compared.

    Each statistic maps ``counts`` [resamples, observations] to [resamples, pools], with NaN
    where it is undefined.
    """

    scores: Doubles
    ratings: Doubles
    offsets: Ints

    @classmethod
    def pooled(cls, scores: Doubles, ratings: Doubles) -> Paired:
        """All observations in one pool."""
        return cls(scores, ratings, np.unique([0, len(scores)]))

    def __len__(self) -> int:
        return len(self.scores)

    def pearson(self, counts: Counts) -> Doubles:
        x, y = self._centred
        return kernels.pearson(counts, x, y, self.offsets)

    def spearman(self, counts: Counts) -> Doubles:
        x, y = self._classes
        return kernels.spearman(counts, x, y, self.offsets)

    def kendall(self, counts: Counts) -> Doubles:
        """Kendall's tau-b."""
        concordant, discordant, tied_scores, tied_ratings, _ = self._pairs(counts, 0.0)
        untied = concordant + discordant
        spread = np.sqrt((untied + tied_scores) * (untied + tied_ratings))
        return ratio(concordant - discordant, spread)

    def pairwise_accuracy(self, counts: Counts) -> Doubles:
        """The share of pairs ordered as people order them or tied where they tie."""
        pairs = self._pairs(counts, self.tie_margin)
        return ratio(pairs[0] + pairs[4], pairs.sum(axis=0))

    def auc(self, counts: Counts) -> Doubles:
        """The chance that a row labelled 1 outscores one labelled 0; a tie counts half."""
        concordant, discordant, tied_scores, _, _ = self._pairs(counts, 0.0)
        return ratio(concordant + tied_scores / 2, concordant + discordant + tied_scores)

    @property
    def pair_count(self) -> int:
        sizes = np.diff(self.offsets)
        return int(np.sum(sizes * (sizes - 1) // 2))

    def pair_gaps(self) -> list[tuple[float, Doubles, NDArray[np.int8]]]:
        """For each size of pool: one pair's weight in the mean over pools, gaps, and kinds."""
        sizes = np.diff(self.offsets)
        return [
            (
                2 / (size * (size - 1)) / np.sum(sizes > 1),
                *kernels.pair_gaps(
                    self.scores, self.ratings, self.offsets[:-1][sizes == size], size
                ),
            )
            for size in np.unique(sizes[sizes > 1])
        ]

    @cached_property
    def tie_margin(self) -> float:
        """The least score gap, counted as a tie, that maximises the mean pairwise accuracy.

        Exact, over all pairs (Deutsch et al. 2023). Widening the margin past a pair wins it
        if people tied it and loses it if it was concordant, so only gaps of the first kind
        can be best.
        """
        pairs = self.pair_gaps()
        margins = np.unique(np.concatenate([[0.0], *(gaps[kind == 0] for _, gaps, kind in pairs)]))
        if len(margins) == 1:
            return 0.0
        changes = np.zeros(len(margins) + 1)
        for weight, gaps, kinds in pairs:
            for kind, change in ((0, weight), (1, -weight)):
                np.add.at(changes, np.searchsorted(margins, np.sort(gaps[kinds == kind])), change)
        gains = np.cumsum(changes[:-1])
        return float(margins[np.argmax(gains >= gains.max() - 1e-12)])

    def _pairs(self, counts: Counts, margin: float) -> Doubles:
        order = self._orders[0]
        return kernels.count_pairs(
            counts, order, self.scores[order], self._classes[1][order], self.offsets, margin
        )

    @cached_property
    def _pools(self) -> Ints:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    @cached_property
    def _orders(self) -> list[Ints]:
        return [np.lexsort((values, self._pools)) for values in (self.scores, self.ratings)]

    @cached_property
    def _classes(self) -> list[NDArray[np.uint32]]:
        """Each value's place among the distinct values of its pool."""
        sides = []
        for values, order in zip((self.scores, self.ratings), self._orders, strict=True):
            ranked = values[order]
            places = np.cumsum(ranked != np.roll(ranked, 1))
            classes = np.empty(len(values), np.uint32)
            classes[order] = places - places[self.offsets[self._pools]]
            sides.append(classes)
        return sides

    @cached_property
    def _centred(self) -> list[Doubles]:
        """Values less their pool's median, which an outlier cannot drag, scaled to at most 1."""
        middles = (self.offsets[:-1] + self.offsets[1:]) // 2
        sides = []
        for values, order in zip((self.scores, self.ratings), self._orders, strict=True):
            centred = values / 2 - values[order[middles]][self._pools] / 2
            sides.append(centred / (np.abs(centred).max(initial=0) or 1))
        return sides
