"""P-values: of a correlation, of one metric against another, of one system against another."""

from __future__ import annotations

import numpy as np
from scipy import stats

from textmetrics.core.arrays import Doubles
from textmetrics.evaluation.stats.paired import Paired
from textmetrics.evaluation.stats.resampling import Counts, Resampler, defined_mean, once, ratio

# Soft pairwise accuracy is defined with these at WMT, so they do not follow the user's seed.
_SOFT_PERMUTATIONS, _SOFT_SEED = 1000, 4


def p_value(statistic: str, sample: Paired) -> float:
    """Two-sided, against no association in one pool; NaN for a statistic with no such test."""
    x, y = sample.scores, sample.ratings
    if len(x) < 3 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return np.nan
    if statistic == "auc":
        return float(stats.mannwhitneyu(x[y == 1], x[y == 0]).pvalue)
    if statistic == "kendall":
        return float(stats.kendalltau(x, y).pvalue)
    if statistic in ("pearson", "spearman"):
        r = once(getattr(sample, statistic), len(x))[0]
        t = ratio(abs(r) * np.sqrt(len(x) - 2), np.sqrt(1 - r * r))
        return float(2 * stats.t.sf(t, len(x) - 2))
    return np.nan


def mean_p_value(values: Doubles) -> float:
    """Two-sided t-test that per-document correlations have a mean of 0."""
    if len(values) < 2:
        return np.nan
    if np.ptp(values) < 1e-12:
        # With no spread there is no t, so the sign test stands in.
        return 2.0 ** (1 - len(values)) if abs(values[0]) > 1e-12 else 1.0
    t = abs(values.mean()) * np.sqrt(len(values)) / values.std(ddof=1)
    return float(2 * stats.t.sf(t, len(values) - 1))


def williams(first: Paired, second: Paired) -> tuple[float, float]:
    """The lead of ``first`` in Pearson's r with the same ratings, and its one-sided p-value.

    The test is Williams's (1959) for two dependent correlations.
    """
    n = len(first)
    a, b, between = (
        float(once(sample.pearson, n)[0])
        for sample in (first, second, Paired.pooled(first.scores, second.scores))
    )
    if n < 4 or np.isnan(a - b):
        return a - b, np.nan
    if between > 1 - 1e-12:
        return 0.0, 0.5
    determinant = max(0.0, 1 - a * a - b * b - between * between + 2 * a * b * between)
    spread = 2 * determinant * (n - 1) / (n - 3) + (a + b) ** 2 / 4 * (1 - between) ** 3
    t = ratio((a - b) * np.sqrt((n - 1) * (1 + between)), np.sqrt(spread))
    return a - b, float(stats.t.sf(t, n - 3))


def permuted_leads(
    statistic: str, first: Paired, second: Paired, resampler: Resampler
) -> tuple[float, Doubles]:
    """By how much ``first`` leads in ``statistic``, and that lead if the two were exchangeable.

    Both metrics are standardised and swap scores at random, observation by observation.
    """
    if statistic == "pairwise_accuracy":
        return _permuted_pair_outcomes(first, second, resampler)
    # With both scores of each observation side by side, a swap is only a choice of counts.
    scores = np.column_stack([_standardised(first.scores), _standardised(second.scores)]).ravel()
    measure = getattr(Paired(scores, np.repeat(first.ratings, 2), 2 * first.offsets), statistic)

    def lead(kept: Counts) -> Doubles:
        counts = np.stack([kept, 1 - kept], axis=-1).reshape(len(kept), len(scores))
        return defined_mean(measure(counts)) - defined_mean(measure(1 - counts))

    return float(once(lead, len(first))), resampler.flip(lead, len(first))


def _standardised(values: Doubles) -> Doubles:
    values = values / (np.abs(values).max() or 1)
    return (values - values.mean()) / (values.std() or 1)


def _permuted_pair_outcomes(
    first: Paired, second: Paired, resampler: Resampler
) -> tuple[float, Doubles]:
    """Swap which metric gets each pair right, since swapped scores would break their ties."""
    generator = resampler.generator()
    lead, draws = 0.0, np.zeros(resampler.resamples)
    margins = first.tie_margin, second.tie_margin
    for sides in zip(first.pair_gaps(), second.pair_gaps(), strict=True):
        ours, theirs = (
            np.where(gaps <= margin, kinds == 0, kinds == 1)
            for (_, gaps, kinds), margin in zip(sides, margins, strict=True)
        )
        weight, disputed = sides[0][0], np.sum(ours != theirs)
        lead += weight * (np.sum(ours) - np.sum(theirs))
        draws += weight * (2 * generator.binomial(disputed, 0.5, len(draws)) - disputed)
    return (lead if first.pair_count else np.nan), draws


def soft_agreement(scores: Doubles, ratings: Doubles) -> Doubles:
    """For each pair of systems, 1 less the gap between the metric's and people's p-value.

    Both inputs are [systems, documents], with NaN in the same missing cells. The result
    follows ``np.triu_indices``, with NaN for systems that share no document; its mean is soft
    pairwise accuracy (Thompson et al. 2024).
    """
    left, right = np.triu_indices(len(scores), 1)
    gaps = np.stack([side[left] - side[right] for side in (scores, ratings)])
    shared = ~np.isnan(gaps[0]).all(axis=1)
    gaps = np.nan_to_num(gaps, copy=False)
    slack = 1e-12 * np.abs(gaps).sum(axis=2, keepdims=True)
    generator = np.random.default_rng(_SOFT_SEED)
    reached = np.zeros(gaps.shape[:2])
    for _ in range(_SOFT_PERMUTATIONS // 20):
        flipped = generator.random((20, scores.shape[1]), dtype=np.float32) <= 0.5
        # A permutation reaches the observed lead when the gaps that it flips sum to 0 or less.
        reached += np.sum(gaps @ flipped.T.astype(np.float64) <= slack, axis=2)
    return np.where(shared, 1 - np.abs(reached[0] - reached[1]) / _SOFT_PERMUTATIONS, np.nan)
