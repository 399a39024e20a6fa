from itertools import product

import numpy as np
import pytest
from scipy import stats

from textmetrics import InputError
from textmetrics.evaluation import compare
from textmetrics.evaluation.resampling import Resampler


def test_ranking_and_both_tests_match_direct_computation(rated):
    result = compare(rated.records, scores="good", resamples=500)
    scores = dict(zip([f"s{k}" for k in range(5)], rated.good.reshape(5, 12), strict=True))
    ranked = sorted(scores, key=lambda name: -scores[name].mean())
    assert [(s.rank, s.system) for s in result.standings] == list(enumerate(ranked, 1))
    counts = Resampler(500).bootstrap(lambda counts: counts, 12)
    assert len(result.tests) == 10
    for test in result.tests:
        gaps = scores[test.system] - scores[test.versus]
        draws = np.array([np.repeat(gaps, taken).mean() for taken in counts])
        assert (test.low, test.high) == pytest.approx(np.percentile(draws, [2.5, 97.5]))
        assert test.p_bootstrap == (1 + np.sum(abs(draws - gaps.mean()) >= gaps.mean())) / 501
        exact = stats.permutation_test([gaps], np.mean, permutation_type="samples").pvalue
        assert test.p_randomisation == pytest.approx(exact, abs=0.015)


def test_a_corpus_figure_that_is_no_mean_is_what_gets_tested(errors):
    outputs = {"long": ["a x x x x x", "a", "x", "a a x"], "short": ["a x", "a", "a", "a a a a"]}
    metric, references = errors(), ["a"] * 4

    def gap(swaps):
        sides = [
            [outputs[("long", "short")[s ^ k]][i] for i, s in enumerate(swaps)] for k in (0, 1)
        ]
        first, second = (metric.score(side, references=references).corpus for side in sides)
        return abs(first - second)

    result = compare(outputs, metric, references=references)
    assert [(s.system, s.value) for s in result.standings] == [("short", 1 / 8), ("long", 7 / 11)]
    exact = np.mean([gap(swaps) >= gap([0] * 4) - 1e-12 for swaps in product([0, 1], repeat=4)])
    assert result.tests[0].p_randomisation == pytest.approx(exact, abs=0.015)
    with pytest.raises(InputError, match="does not add up"):
        compare(outputs, errors(whole=True), references=references)


def test_equal_systems_share_a_rank_and_do_not_differ(errors):
    result = compare({"a": ["a x", "x"], "b": ["a x", "x"]}, errors(), references=["a", "a"])
    assert [standing.rank for standing in result.standings] == [1, 1]
    assert (result.tests[0].p_bootstrap, result.tests[0].p_randomisation) == (1, 1)


def test_rows_pair_by_item_and_gaps_are_reported(rated):
    rated.records[1]["good"] = None
    result = compare(rated.records[:0:-1], scores="good", baseline="s2", trials=0, resamples=0)
    means = {s.system: s.value for s in result.standings}
    assert means["s3"] == pytest.approx(rated.good.reshape(5, 12)[3, 2:].mean())
    assert [note.split(" items")[0] for note in result.notes] == ["1 of 12", "good: 1 of 11"]
    assert ["s2" in (test.system, test.versus) for test in result.tests] == [True] * 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"item": "subset"}, "row 1: a second row for system=s0"),
        ({"item": "id"}, "no value of id occurs for every system"),
        ({"where": "system=s0"}, "there are 1 systems"),
        ({"baseline": "s9"}, "not a system"),
        ({"references": ["a"]}, "need rows"),
    ],
)
def test_bad_input_is_refused(rated, options, message):
    with pytest.raises(InputError, match=message):
        compare(rated.records, scores="good", **options)


def test_unequal_outputs_are_refused(errors):
    with pytest.raises(InputError, match="a has 1, b has 2"):
        compare({"a": ["x"], "b": ["x", "y"]}, errors(), references=["x"])


def test_one_item_gives_no_interval_and_no_significance():
    rows = [{"system": name, "id": 1, "s": score} for name, score in (("a", 0.5), ("b", 0.49))]
    [test] = compare(rows, scores="s").tests
    assert np.isnan([test.low, test.high, test.p_bootstrap]).all() and test.p_randomisation == 1


def test_a_field_that_no_metric_reads_is_refused():
    with pytest.raises(InputError, match="reads sources"):
        compare({"a": ["x"], "b": ["y"]}, "rougeL", references=["x"], sources=["z"])
