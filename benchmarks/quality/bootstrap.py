"""Time 1,000 bootstrap resamples of 100,000 rows against a SciPy loop, on one thread."""

import argparse

import numpy as np
from scipy import stats

from benchmarks.common import best_of, hardware, markdown_table
from textmetrics.evaluation import correlate
from textmetrics.evaluation.stats.paired import Paired
from textmetrics.evaluation.stats.resampling import Resampler

ROWS, RESAMPLES = 100_000, 1000
SCIPY = {"pearson": stats.pearsonr, "spearman": stats.spearmanr}


def scipy_loop(x, y, names, resamples):
    generator = np.random.default_rng(0)
    picks = (generator.integers(len(x), size=len(x)) for _ in range(resamples))
    resampled = ((x[rows], y[rows]) for rows in picks)
    return np.array([[SCIPY[name](a, b).statistic for name in names] for a, b in resampled])


def check_equal(x, y):
    """On the same resamples, both give the same values."""
    counts = Resampler(3).bootstrap(lambda counts: counts, len(x))
    for name, oracle in SCIPY.items():
        expected = [oracle(np.repeat(x, taken), np.repeat(y, taken)).statistic for taken in counts]
        np.testing.assert_allclose(getattr(Paired.pooled(x, y), name)(counts)[:, 0], expected)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-resamples", type=int, default=RESAMPLES, help="scaled to 1,000")
    peer = parser.parse_args().peer_resamples

    # Without ties every row has its own rank, which is the slowest case for the kernel.
    y, noise = np.random.default_rng(0).normal(size=(2, ROWS))
    x = y + noise
    check_equal(x, y)
    rows = []
    for names in (["pearson", "spearman"], ["pearson"], ["spearman"]):
        options = {"scores": "x", "human": "y", "statistics": names, "threads": 1}
        ours, result = best_of(lambda: correlate({"x": x, "y": y}, **options))  # noqa: B023
        theirs, draws = best_of(lambda: scipy_loop(x, y, names, peer), 1)  # noqa: B023
        for name, column in zip(names, draws.T, strict=True):
            figure = result.figure(name)
            expected = np.percentile(column, [2.5, 97.5])
            np.testing.assert_allclose([figure.low, figure.high], expected, atol=2e-3)
        theirs *= RESAMPLES / peer
        rows.append(
            [" and ".join(names), f"{theirs:.2f} s", f"{ours:.2f} s", f"{theirs / ours:.1f}×"]
        )
    print(markdown_table(["Statistics", "SciPy loop", "`correlate`", "Ratio"], rows))
    print(f"\n{hardware()}; one thread; SciPy timed on {peer} resamples")


if __name__ == "__main__":
    main()
