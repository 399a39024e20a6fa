from fractions import Fraction
from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy import stats

from textmetrics.core.ragged import Ragged, offsets_of
from textmetrics.evaluation.stats import agreement, classification, significance
from textmetrics.evaluation.stats.paired import Paired
from textmetrics.evaluation.stats.resampling import Resampler, once, tail

SCIPY = {"pearson": stats.pearsonr, "spearman": stats.spearmanr, "kendall": stats.kendalltau}
pytestmark = pytest.mark.filterwarnings("ignore::scipy.stats.ConstantInputWarning")


def sample(seed, sizes):
    """Related scores and ratings; the seed also picks which of them have ties."""
    rng = np.random.default_rng(seed)
    y = rng.normal(size=sum(sizes))
    x = y + rng.normal(size=len(y))
    return Paired(x.round(1) if seed & 1 else x, y.round() if seed & 2 else y, offsets_of(sizes))


def pools(paired):
    return list(
        zip(*(Ragged(v, paired.offsets) for v in (paired.scores, paired.ratings)), strict=True)
    )


def accuracy(x, y, margin, counts=None):
    right = total = 0
    for i, j in combinations(range(len(x)), 2):
        weight = 1 if counts is None else int(counts[i]) * int(counts[j])
        said = 0 if abs(x[i] - x[j]) <= margin else np.sign(x[i] - x[j])
        right += weight * int(said == np.sign(y[i] - y[j]))
        total += weight
    return Fraction(right, total)


@pytest.mark.parametrize("name", SCIPY)
@pytest.mark.parametrize("seed", range(4))
def test_every_resample_matches_scipy(name, seed):
    paired = sample(seed, [40, 1, 3, 2, 25])
    counts = Resampler(12, seed).bootstrap(lambda counts: counts, len(paired))
    for taken, found in zip(counts, getattr(paired, name)(counts), strict=True):
        expected = [
            SCIPY[name](np.repeat(x, w), np.repeat(y, w)).statistic if w.sum() > 1 else np.nan
            for (x, y), w in zip(pools(paired), Ragged(taken, paired.offsets), strict=True)
        ]
        np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize("name", SCIPY)
@pytest.mark.parametrize("seed", range(4))
def test_p_values_match_scipy(name, seed):
    paired = sample(seed, [30])
    expected = SCIPY[name](paired.scores, paired.ratings).pvalue
    assert significance.p_value(name, paired) == pytest.approx(expected, rel=1e-8)


def test_the_test_over_documents_matches_scipy():
    values = np.array([0.2, 0.5, -0.1, 0.4])
    assert significance.mean_p_value(values) == pytest.approx(stats.ttest_1samp(values, 0).pvalue)


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e300, 0), (1, 1e9)])
def test_pearson_holds_at_any_scale(scale, shift):
    x, y = np.array([1.0, 2, 4, 8, 3]), np.array([2.0, 1, 5, 6, 3])
    found = once(Paired.pooled(x * scale + shift, y).pearson, 5)
    assert found == pytest.approx([stats.pearsonr(x, y).statistic], abs=1e-12)


def test_an_outlier_does_not_spoil_resamples_without_it():
    x, y = np.array([1.0, 2, 4, 8, 1e15]), np.array([2.0, 1, 5, 6, 3])
    found = Paired.pooled(x, y).pearson(np.array([[1, 1, 1, 1, 0]], np.uint8))
    assert found[0, 0] == pytest.approx(stats.pearsonr(x[:4], y[:4]).statistic, abs=1e-12)


@pytest.mark.parametrize("name", SCIPY)
def test_a_constant_side_is_undefined(name):
    paired = Paired.pooled(np.full(7, 0.1), np.arange(7.0))
    assert np.isnan(once(getattr(paired, name), 7)).all()


@pytest.mark.parametrize("seed", range(24))
def test_tie_calibration_matches_a_search_over_every_margin(seed):
    paired = sample(seed, [[12], [7, 1, 4, 7, 2]][seed // 12])
    usable = [(x, y) for x, y in pools(paired) if len(x) > 1]
    margins = sorted({0.0} | {abs(a - b) for x, _ in usable for a, b in combinations(x, 2)})
    means = [sum(accuracy(x, y, margin) for x, y in usable) / len(usable) for margin in margins]
    assert paired.tie_margin == margins[means.index(max(means))]
    found = np.nanmean(once(paired.pairwise_accuracy, len(paired)))
    assert found == pytest.approx(float(max(means)))


def test_resampled_accuracy_does_not_pair_a_row_with_its_copy():
    paired = sample(3, [20])
    counts = Resampler(5).bootstrap(lambda counts: counts, 20)
    expected = [float(accuracy(*pools(paired)[0], paired.tie_margin, taken)) for taken in counts]
    assert paired.pairwise_accuracy(counts)[:, 0] == pytest.approx(expected)


def test_draws_are_uniform_seeded_and_the_same_on_any_threads():
    def draw(**settings):
        return Resampler(700, **settings).bootstrap(lambda counts: counts, 3001)

    counts = draw(threads=1)
    assert (counts.sum(axis=1) == 3001).all()
    assert stats.chisquare(counts.sum(axis=0)).pvalue > 0.001
    assert (counts == 0).mean() == pytest.approx(np.exp(-1), abs=0.002)
    assert (counts == draw(threads=3)).all()
    assert (counts != draw(seed=1)).any()


def test_the_interval_is_close_to_scipys():
    paired, resampler = sample(0, [200]), Resampler(4000)
    expected = stats.bootstrap(
        (paired.scores, paired.ratings),
        lambda x, y, axis: stats.pearsonr(x, y, axis=axis).statistic,
        paired=True,
        method="percentile",
        n_resamples=4000,
        random_state=0,
    ).confidence_interval
    found = resampler.interval(resampler.bootstrap(paired.pearson, 200))
    assert found == pytest.approx(tuple(expected), abs=0.006)


def rivals(seed, sizes):
    first = sample(seed, sizes)
    noise = np.random.default_rng(seed + 99).normal(size=len(first))
    return first, Paired(100 * (first.scores + 2 * noise), first.ratings, first.offsets)


def test_williams_matches_the_formula_in_its_determinant_form():
    first, second = rivals(0, [50])
    r = np.corrcoef([first.ratings, first.scores, second.scores])
    a, b, c = r[0, 1], r[0, 2], r[1, 2]
    spread = 2 * 49 / 47 * np.linalg.det(r) + ((a + b) / 2) ** 2 * (1 - c) ** 3
    expected = stats.t.sf((a - b) * np.sqrt(49 * (1 + c) / spread), 47)
    assert significance.williams(first, second) == pytest.approx((a - b, expected))
    assert significance.williams(second, first) == pytest.approx((b - a, 1 - expected))
    assert significance.williams(first, first) == (0, 0.5)


@pytest.mark.parametrize("name", SCIPY)
@pytest.mark.parametrize("sizes", [[7], [3, 4]])
def test_the_permutation_test_approaches_full_enumeration(name, sizes):
    first, second = rivals(4, sizes)
    a, b = stats.zscore(first.scores), stats.zscore(second.scores)

    def mean(scores):
        parts = pools(Paired(scores, first.ratings, first.offsets))
        return np.mean([SCIPY[name](x, y).statistic for x, y in parts])

    # Swapping the opposite rows gives the other metric, which is the same list reversed.
    means = np.array([mean(np.where(swap, b, a)) for swap in product([0, 1], repeat=7)])
    leads = means - means[::-1]
    lead, draws = significance.permuted_leads(name, first, second, Resampler(20_000))
    assert lead == pytest.approx(leads[0])
    assert tail(draws, lead) == pytest.approx(np.mean(leads >= leads[0] - 1e-12), abs=0.012)


def test_swapping_pair_outcomes_is_a_sign_test_in_one_pool():
    first, second = rivals(2, [9])
    right = [
        [accuracy(m.scores[[i, j]], m.ratings[[i, j]], m.tie_margin) for m in (first, second)]
        for i, j in combinations(range(9), 2)
    ]
    wins, losses = right.count([1, 0]), right.count([0, 1])
    lead, draws = significance.permuted_leads("pairwise_accuracy", first, second, Resampler(20_000))
    assert lead == pytest.approx((wins - losses) / 36)
    expected = stats.binomtest(wins, wins + losses, alternative="greater").pvalue
    assert tail(draws, lead) == pytest.approx(expected, abs=0.01)


def test_soft_agreement_matches_a_loop_over_the_same_signs():
    rng = np.random.default_rng(0)
    ratings = rng.integers(1, 4, size=(4, 15)).astype(float)
    scores = ratings + rng.normal(size=ratings.shape)
    scores[1, 3] = ratings[1, 3] = np.nan
    signs = 2 * np.rint(np.random.default_rng(4).random((1000, 15), dtype=np.float32)) - 1

    def p(side, i, j):
        gaps = np.nan_to_num(side[i] - side[j])
        return np.mean([row @ gaps >= gaps.sum() - 1e-9 for row in signs])

    expected = [1 - abs(p(scores, *pair) - p(ratings, *pair)) for pair in combinations(range(4), 2)]
    assert significance.soft_agreement(scores, ratings) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))
def test_classification_matches_counting(seed):
    paired = sample(seed, [60])
    x, y = paired.scores, (paired.ratings > 0.4).astype(float)

    def balanced(threshold):
        return (np.mean(x[y == 1] >= threshold) + np.mean(x[y == 0] < threshold)) / 2

    threshold = classification.best_threshold(x, y)
    cells = classification.confusion(x, y, threshold, np.ones((1, 60), np.uint8))
    assert classification.balanced_accuracy(cells) == pytest.approx([max(map(balanced, x))])
    precision, recall = np.mean(y[x >= threshold]), np.mean(x[y == 1] >= threshold)
    assert classification.f1(cells) == pytest.approx([stats.hmean([precision, recall])])
    wins = stats.mannwhitneyu(x[y == 1], x[y == 0]).statistic
    assert once(Paired.pooled(x, y).auc, 60) == pytest.approx([wins / y.sum() / (1 - y).sum()])


def test_rater_agreement_matches_the_definitions():
    items = [[1, 2, 2], [4, 5], [3, 3, 1, 4], [5, 5, 4]]
    values = sum(items, [])  # noqa: RUF017
    within = sum((a - b) ** 2 / (len(item) - 1) for item in items for a, b in permutations(item, 2))
    overall = np.mean([(a - b) ** 2 for a, b in permutations(values, 2)])
    ratings = Ragged.pack(items, float)
    assert agreement.krippendorff_alpha(ratings) == pytest.approx(1 - within / 12 / overall)
    rest = [np.mean(np.delete(item, k)) for item in items for k in range(len(item))]
    assert agreement.rater_against_rest(ratings) == pytest.approx(stats.pearsonr(values, rest)[0])
