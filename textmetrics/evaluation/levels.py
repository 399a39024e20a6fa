"""One group's rows at the segment, document or system level, and each statistic's estimate."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import stats

from textmetrics.core.arrays import Doubles, Ints, Mask
from textmetrics.core.ragged import offsets_of
from textmetrics.evaluation.stats import classification, significance
from textmetrics.evaluation.stats.paired import Paired
from textmetrics.evaluation.stats.resampling import (
    Counts,
    Resampler,
    Statistic,
    defined_mean,
    once,
    ratio,
)

Codes = Ints

# Tie calibration sorts every pair; at this size it takes a few seconds and under 1 GB.
MAX_PAIRS = 25_000_000
# Soft pairwise accuracy permutes every document for every pair of systems.
MAX_SOFT_CELLS = 10_000_000
SKEW_DRAWS = 200
_ROUNDING = 4 * np.finfo(np.float64).eps


class TooLarge(Exception):
    """A pairwise statistic is past its size limit. The message says by how much."""


@dataclass(frozen=True)
class Estimate:
    """A value with its resamples. ``units`` counts the rows, documents or systems behind it."""

    value: float
    draws: Doubles
    rows: int
    units: int
    p: float = np.nan

    @classmethod
    def undefined(cls, rows: int, resampler: Resampler) -> Estimate:
        return cls(np.nan, np.full(resampler.resamples, np.nan), rows, 0)

    @classmethod
    def mean(cls, parts: Sequence[Estimate]) -> Estimate:
        """The unweighted mean over the groups in which the value is defined."""
        used = [part for part in parts if not np.isnan(part.value)]
        if not used:
            return cls(np.nan, np.empty(0), sum(part.rows for part in parts), 0)
        return cls(
            float(np.mean([part.value for part in used])),
            defined_mean([part.draws for part in used], axis=0),
            sum(part.rows for part in used),
            sum(part.units for part in used),
        )


@dataclass(frozen=True)
class Level:
    """Rows that have both a score and a rating, with their systems and documents if known.

    ``corpus`` turns the sum of a system's ``totals`` into its score, where that is not the mean.
    """

    scores: Doubles
    ratings: Doubles
    systems: Codes | None
    items: Codes | None
    totals: Doubles | None = None
    corpus: Callable[[Doubles], Doubles] | None = None

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, rows: Mask) -> Level:
        fields: list[Any] = [
            c[rows] if isinstance(c, np.ndarray) else c for c in vars(self).values()
        ]
        return Level(*fields)

    def at(self, level: str) -> Paired:
        """Rows in one pool, rows in a pool per document, or the systems' scores in one pool."""
        if level == "segment":
            return Paired.pooled(self.scores, self.ratings)
        codes = _dense(self.items if level == "document" else self.systems)
        if level == "system" and self.totals is not None and self.corpus is not None:
            sums = np.column_stack([np.bincount(codes, column) for column in self.totals.T]).astype(
                float
            )
            return Paired.pooled(self.corpus(sums), _means(codes, self.ratings))
        if level == "system":
            return Paired.pooled(_means(codes, self.scores), _means(codes, self.ratings))
        order = np.argsort(codes, kind="stable")
        return Paired(self.scores[order], self.ratings[order], offsets_of(np.bincount(codes)))


def _dense(codes: Codes | None) -> Codes:
    assert codes is not None
    return np.unique(codes, return_inverse=True)[1]


def _means(codes: Codes, values: Doubles) -> Doubles:
    """Each code's mean. Those that differ by rounding alone are made to tie."""
    sizes = np.bincount(codes)
    groups = np.split(values[np.argsort(codes, kind="stable")], np.cumsum(sizes)[:-1])
    means = np.array([math.fsum(group) for group in groups]) / sizes
    order = np.argsort(means)
    rounding = _ROUNDING * np.bincount(codes, abs(values))[order] / sizes[order]
    apart = np.r_[True, np.diff(means[order]) > rounding[1:] + rounding[:-1]]
    means[order] = means[order][apart][np.cumsum(apart) - 1]
    return means


def _check_pairs(statistic: str, paired: Paired) -> None:
    if statistic == "pairwise_accuracy" and paired.pair_count > MAX_PAIRS:
        raise TooLarge(f"{paired.pair_count:,} pairs are past the limit of {MAX_PAIRS:,}")


def _bootstrapped(statistic: Statistic, units: int, rows: int, resampler: Resampler) -> Estimate:
    value = float(once(statistic, units))
    if np.isnan(value):
        return replace(Estimate.undefined(rows, resampler), units=units)
    return Estimate(value, resampler.bootstrap(statistic, units), rows, units)


def mean_of(values: Doubles, rows: int, resampler: Resampler) -> Estimate:
    """The mean of one value per unit, resampling the units."""
    if not len(values):
        return Estimate.undefined(rows, resampler)
    return _bootstrapped(lambda counts: counts @ values / len(values), len(values), rows, resampler)


def estimate(statistic: str, level: str, sample: Level, resampler: Resampler) -> Estimate:
    """A statistic of scores against ratings. The bootstrap resamples the level's units."""
    if not len(sample):
        return Estimate.undefined(0, resampler)
    if statistic == "soft_pairwise_accuracy":
        return _soft_pairwise_accuracy(sample, resampler)
    paired = sample.at(level)
    _check_pairs(statistic, paired)
    measure = getattr(paired, statistic)
    if level != "document":
        found = _bootstrapped(lambda c: measure(c)[:, 0], len(paired), len(sample), resampler)
        return replace(found, p=significance.p_value(statistic, paired))
    values = once(measure, len(paired))
    defined = ~np.isnan(values)
    found = mean_of(values[defined], int(np.diff(paired.offsets)[defined].sum()), resampler)
    if statistic == "pairwise_accuracy":
        return found
    return replace(found, p=significance.mean_p_value(values[defined]))


def _soft_pairwise_accuracy(sample: Level, resampler: Resampler) -> Estimate:
    systems, items = _dense(sample.systems), _dense(sample.items)
    count, width = int(systems.max()) + 1, int(items.max()) + 1
    if (cells := count * (count - 1) // 2 * width) > MAX_SOFT_CELLS:
        raise TooLarge(
            f"{cells:,} system pairs × documents are past the limit of {MAX_SOFT_CELLS:,}"
        )
    places, size = systems * width + items, count * width
    scores, ratings = (
        ratio(np.bincount(places, side, size), np.bincount(places, None, size)).reshape(count, -1)
        for side in (sample.scores, sample.ratings)
    )
    agreement = np.full((count, count), np.nan)
    agreement[np.triu_indices(count, 1)] = significance.soft_agreement(scores, ratings)
    tables = np.nan_to_num(agreement), np.isfinite(agreement).astype(np.float64)
    return _bootstrapped(
        lambda counts: ratio(*(np.sum(counts @ table * counts, axis=1) for table in tables)),
        count,
        len(sample),
        resampler,
    )


def classified(statistic: str, sample: Level, threshold: float, resampler: Resampler) -> Estimate:
    """Balanced accuracy or F1, with the p-value of Fisher's exact test."""
    if not len(sample):
        return Estimate.undefined(0, resampler)

    def cells(counts: Counts) -> Doubles:
        return classification.confusion(sample.scores, sample.ratings, threshold, counts)

    measure = getattr(classification, statistic)
    found = _bootstrapped(lambda c: measure(cells(c)), len(sample), len(sample), resampler)
    table = cells(np.ones((1, len(sample)), np.uint8)).reshape(2, 2).astype(int)
    return replace(
        found, p=float(stats.fisher_exact(table).pvalue) if table.sum(1).all() else np.nan
    )


def error_rate(margins: Doubles, resampler: Resampler) -> Estimate:
    """The share of ranked pairs whose better text does not score higher; p is against a coin."""
    errors = (margins <= 0).astype(np.float64)
    p = stats.binomtest(int(errors.sum()), len(errors)).pvalue if len(errors) else np.nan
    return replace(mean_of(errors, len(errors), resampler), p=float(p))


def lead(statistic: str, level: str, first: Level, second: Level, resampler: Resampler) -> Estimate:
    """How far ``first`` is ahead of ``second`` on the same rows; the draws are from the null."""
    if len(first) and level == "document" and statistic != "pairwise_accuracy":
        # Means over different documents would not be comparable.
        a, b = (once(getattr(each.at(level), statistic), len(each)) for each in (first, second))
        rows = ~np.isnan(a + b)[_dense(first.items)]
        first, second = first.take(rows), second.take(rows)
    if not len(first):
        return Estimate.undefined(0, resampler)
    if statistic == "error_rate":
        gains = (first.scores > 0).astype(np.float64) - (second.scores > 0)
        draws = resampler.flip(lambda kept: (2.0 * kept - 1) @ gains / len(gains), len(gains))
        return Estimate(float(gains.mean()), draws, len(gains), len(gains))
    ours, theirs = first.at(level), second.at(level)
    _check_pairs(statistic, ours)
    value, draws = significance.permuted_leads(statistic, ours, theirs, resampler)
    return Estimate(value, draws, len(first), len(ours))


def skewed(statistic: str, sample: Level, skew: float, resampler: Resampler) -> Estimate:
    """The mean segment-level statistic on subsets that favour good (skew > 0) or bad rows.

    A row in the b-th tenth by rating, counted from the favoured end, is kept with chance
    b ** -|skew| (Sellam et al. 2020).
    """
    resampler = replace(resampler, resamples=SKEW_DRAWS)
    if not len(sample):
        return Estimate.undefined(0, resampler)
    ranks = stats.rankdata(-sample.ratings if skew > 0 else sample.ratings)
    chances = np.ceil(10 * ranks / len(ranks)) ** -abs(skew)
    # Ties can leave the first tenths empty; the most favoured rows are still all kept.
    chances /= chances.max()
    draws = resampler.thin(getattr(sample.at("segment"), statistic), chances)[:, 0]
    rows = round(chances.sum())
    return Estimate(float(defined_mean(draws)), draws, rows, rows)
