import csv
import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from textmetrics import InputError
from textmetrics.evaluation import correlate, levels
from textmetrics.io.rated import RatedRows

SCIPY = {"pearson": stats.pearsonr, "spearman": stats.spearmanr, "kendall": stats.kendalltau}


@pytest.mark.parametrize("name", SCIPY)
def test_each_level_matches_scipy(rated, name):
    result, oracle = correlate(rated.records, scores="good", resamples=200), SCIPY[name]
    scores, human = rated.good.reshape(5, 12), rated.human.reshape(5, 12)
    segment, document, system = (
        result.figure(name, level=level) for level in ("segment", "document", "system")
    )
    assert (segment.value, segment.p) == pytest.approx(tuple(oracle(rated.good, rated.human)))
    assert segment.low < segment.value < segment.high
    per_document = [oracle(x, y)[0] for x, y in zip(scores.T, human.T, strict=True)]
    assert document.value == pytest.approx(np.mean(per_document))
    assert system.value == pytest.approx(oracle(scores.mean(1), human.mean(1))[0])
    assert [(f.rows, f.units) for f in (segment, document, system)] == [(60, 60), (60, 12), (60, 5)]


def test_groups_are_averaged_and_undefined_ones_left_out(rated):
    flat = [{"subset": "c", "good": value, "human": {"quality": 1}} for value in (1, 2, 3)]
    result = correlate(rated.records + flat, scores="good", group="subset", statistics="pearson")
    expected = [
        stats.pearsonr(rated.good[k], rated.human[k])[0] for k in (rated.doc < 6, rated.doc > 5)
    ]
    assert [result.figure(group=name).value for name in "ab"] == pytest.approx(expected)
    assert np.isnan(result.figure(group="c").value)
    mean = result.figure()
    assert (mean.value, mean.rows) == pytest.approx((np.mean(expected), 60))
    assert mean.grouping == "mean of 2 of 3 by subset"
    assert "The column system is not used: 3 rows lack it." in result.notes
    alone = correlate(rated.records, scores="good", group="subset", where="subset!=a")
    assert alone.figure(group="b") == result.figure(group="b")


def test_missing_values_are_counted_and_left_out(rated):
    for row, gap in enumerate([None, float("nan"), "", "N/A"]):
        rated.records[row]["human"]["quality"] = gap
    del rated.records[4]["good"]
    result = correlate(rated.records, scores=["good", "poor"], resamples=50)
    assert result.missing_ratings == {"quality": 4}
    assert [metric.missing_scores for metric in result.metrics] == [1, 0]
    expected = stats.pearsonr(rated.good[5:], rated.human[5:])[0]
    assert result.figure(metric="good").value == pytest.approx(expected)
    assert (result.figure(metric="poor").rows, result.tests[0].rows) == (56, 55)
    assert "4 of 60 rows have a missing rating" in str(result)


@pytest.mark.parametrize("scores", [[None, None], [1, None], [1, 1]])
def test_what_is_undefined_is_nan_in_every_form(scores):
    data = {
        "s": scores,
        "t": [1, 2],
        "y": [1, 2],
        "system": ["a", "b"],
        "doc_id": [1, 1],
        "s0": [0, 0],
    }
    if scores == [None, None]:
        data["s"] = [np.nan, np.nan]
    result = correlate(data, scores=["s", "t"], human="y", system="system", skew=True, resamples=20)
    assert np.isnan(result.figure(metric="s").value)
    assert json.loads(result.to_json())["figures"][0]["value"] is None
    assert all("NaN" in text for text in (str(result), result.to_latex(), result.to_html()))


def test_a_metric_is_run_and_turned_the_right_way_up(rated, errors):
    metric = errors()
    result = correlate(rated.records, metric, scores="good", lower_is_better="good", resamples=0)
    values = metric.score(
        [r["candidate"] for r in rated.records], references=["the cat"] * 60
    ).values
    figure = result.figure(metric="errors")
    assert figure.value == pytest.approx(-stats.pearsonr(values, rated.human)[0])
    assert figure.signature == metric.signature
    assert np.isnan(figure.low)
    assert result.figure(metric="good").value < -0.8


def test_the_better_metric_wins_its_tests(rated):
    result = correlate(rated.records, scores=["poor", "good"], levels="segment", group="subset")
    assert {(test.metric, test.versus) for test in result.tests} == {("good", "poor")}
    assert [test.test for test in result.tests] == ["williams"] * 2 + ["permutation"] * 3
    assert all(0 < test.p < 0.01 for test in result.tests)
    means = [result.figure(metric=name).value for name in ("good", "poor")]
    assert result.tests[-1].lead == pytest.approx(means[0] - means[1])


def test_the_seed_decides_and_the_threads_do_not(rated):
    def run(**settings):
        return correlate(
            rated.records, scores=["good", "poor"], resamples=100, **settings
        ).to_json()

    assert run(threads=1) == run(threads=2) != run(seed=1)


def test_skew_shows_a_metric_that_only_tells_bad_outputs_apart():
    human = np.linspace(-1, 1, 2000)
    scores = np.minimum(human, -0.5) + np.random.default_rng(0).normal(size=2000) / 20
    result = correlate({"s": scores, "y": human}, scores="s", human="y", skew=True, resamples=0)
    by_skew = {figure.skew: figure for figure in result.skews}
    assert by_skew[0].value == pytest.approx(result.figure().value)
    assert by_skew[2].value < by_skew[0].value < by_skew[-2].value
    assert by_skew[1].rows == round(200 * sum(1 / tenth for tenth in range(1, 11)))


def test_the_threshold_comes_from_the_other_rows():
    tuning = {"s": [0.1, 0.2, 0.4, 0.9], "label": [0, 0, 1, 1]}
    data = {"s": [0.1, 0.35, 0.5, 0.25, 0.6], "label": [False, False, True, True, True]}
    result = correlate(data, scores="s", threshold_from=tuning)
    assert result.figure("balanced_accuracy").threshold == pytest.approx(0.3)
    values = [result.figure(name).value for name in ("balanced_accuracy", "f1", "auc")]
    assert values == pytest.approx([(1 / 2 + 2 / 3) / 2, 2 / 3, 5 / 6])
    flipped = data | {"s": [-value for value in data["s"]]}
    fixed = correlate(flipped, scores="s", lower_is_better="s", threshold=-0.3).figure("f1")
    assert (fixed.value, fixed.threshold) == pytest.approx((2 / 3, -0.3))
    with pytest.raises(InputError, match="give a separate file"):
        correlate(data, scores="s", threshold_from=dict(data))


def test_a_tie_in_a_ranked_pair_is_an_error(errors):
    texts = [("a b", "a x"), ("a x", "a b"), ("a", "b"), ("b", "x")]
    data = [
        {
            "correct": good,
            "incorrect": bad,
            "reference": "a b",
            "tool": {"correct": 1, "incorrect": 0},
        }
        for good, bad in texts
    ]
    result = correlate(data, errors(), scores="tool")
    assert [result.figure("error_rate", metric=name).value for name in ("errors", "tool")] == [
        0.5,
        0,
    ]
    (test,) = result.tests
    assert (test.metric, test.lead, test.p) == ("tool", 0.5, pytest.approx(0.25, abs=0.04))
    assert result.to_html().count("The better text scores") == 2


def test_single_ratings_give_agreement():
    data = [{"s": k, "human": {"a": k}, "ratings": [k, k, None]} for k in range(4)]
    (agreement,) = correlate(data, scores="s", resamples=0).agreement
    assert (agreement.krippendorff_alpha, agreement.rows, agreement.ratings) == (1, 4, 8)
    data[0]["human"]["b"] = 1
    assert not correlate(data, scores="s", human="a", resamples=0).agreement


def test_pairwise_statistics_are_skipped_past_their_limits(rated, monkeypatch):
    monkeypatch.setattr(levels, "MAX_PAIRS", 1000)
    monkeypatch.setattr(levels, "MAX_SOFT_CELLS", 100)
    result = correlate(rated.records, scores="good", resamples=0)
    assert [f.level for f in result.figures if "pairwise" in f.statistic] == ["document", "system"]
    assert "1,770 pairs are past the limit of 1,000" in result.notes[0]
    assert "Skipped soft_pairwise_accuracy" in result.notes[1]


def test_files_and_tables_give_the_same_figures(rated, tmp_path):
    with open(tmp_path / "rated.csv", "w", newline="") as file:
        rows = [[r["system"], r["doc_id"], r["human"]["quality"], r["good"]] for r in rated.records]
        csv.writer(file).writerows([["System", "Doc Id", "human.quality", "Good"], *rows])
    expected = correlate(rated.records, scores="good", resamples=20).to_json()
    for data in (tmp_path / "rated.csv", pa.Table.from_pylist(rated.records)):
        assert correlate(data, scores="good", resamples=20).to_json() == expected


@pytest.mark.parametrize("cells", [["−0,5", "1,234", " 2 ", ""], ["-5e-1", "1.234", 2, "NA"]])
def test_numbers_are_read_as_spreadsheets_write_them(cells):
    np.testing.assert_equal(RatedRows.of({"s": cells}).numbers("s"), [-0.5, 1.234, 2, np.nan])


@pytest.mark.parametrize(
    "cells", [["1,234", "2"], ["0,5", "0.5"], ["1_0"], ["inf"], [np.inf], [[1]]]
)
def test_doubtful_numbers_are_refused(cells):
    with pytest.raises(InputError, match=r"row 0: s is .* not a finite number"):
        RatedRows.of({"s": cells}).numbers("s")


def test_an_object_column_stands_for_its_keys():
    data = [{"tools": {"up": k, "down": -k}, "y": k} for k in range(3)]
    result = correlate(data, scores="tools", human="y", statistics="pearson")
    assert {f.metric: f.value for f in result.figures} == {"tools.up": 1, "tools.down": -1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"human": "qualty"}, "did you mean 'quality'"),
        ({"scores": "id"}, "row 0: id is 'r0', not a finite number"),
        ({"scores": None}, "give a metric"),
        ({"scores": ["good", "good"]}, "two metrics are named"),
        ({"lower_is_better": "poor"}, "not among the score columns"),
        ({"statistics": "auc"}, "auc needs"),
        ({"statistics": "tau"}, "no statistic 'tau'"),
        ({"statistics": "soft_pairwise_accuracy", "levels": "segment"}, "needs the system level"),
        ({"threshold": 0.5}, "all 0 or 1"),
        ({"better": "good"}, "two columns"),
        ({"where": "subset=c"}, "no row of the data has subset=c"),
        ({"resamples": -1}, "resamples=-1"),
        ({"confidence": 95}, "not a share"),
    ],
)
def test_bad_options_are_refused(rated, options, message):
    with pytest.raises(InputError, match=message):
        correlate(rated.records, **{"scores": "good"} | options)


def test_bad_rows_are_named_by_their_place(rated, errors, tmp_path):
    with pytest.raises(InputError, match="as a whole"):
        correlate(rated.records, errors(whole=True))
    rated.records[7]["candidate"] = None
    path = tmp_path / "rated.jsonl"
    path.write_text("\n".join(map(json.dumps, rated.records)))
    with pytest.raises(InputError, match=r"rated\.jsonl, line 8: .*missing"):
        correlate(path, errors(), where="subset=b")


def test_importing_loads_neither_numba_nor_torch():
    code = "import sys, textmetrics.evaluation; assert not {'numba', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_system_means_that_differ_by_rounding_tie():
    def spearman(systems):
        rows = [
            {"system": name, "s": score, "human": rating}
            for name, (score, ratings) in enumerate(systems)
            for rating in ratings
        ]
        return correlate(rows, scores="s", statistics="spearman", levels="system").figures[0].value

    assert np.isnan(spearman((0.1, [size] * size) for size in (2, 3, 6, 4, 10)))
    tied = spearman([(1, [0.1, 0.2]), (2, [0.15, 0.15]), (3, [0.9, 0.9])])
    assert tied == pytest.approx(stats.spearmanr([1, 2, 3], [0, 0, 1])[0])


def test_two_metrics_are_tested_on_the_documents_where_both_are_defined():
    documents = [((0, 0, 0), (1, 3, 2))] * 30 + [((1, 2, 3), (1, 2, 3))] * 10
    rows = [
        {"doc_id": name, "a": a, "b": b, "human": rating}
        for name, scores in enumerate(documents)
        for a, b, rating in zip(*scores, (2, 3, 4), strict=True)
    ]
    [test] = correlate(rows, scores=["a", "b"], levels="document", statistics="pearson").tests
    assert test.rows == 30 and test.p > 0.4


def test_two_documents_that_agree_prove_nothing():
    rows = [{"doc_id": name, "s": at, "human": at + 2} for name in "ab" for at in (0, 1)]
    [figure] = correlate(rows, scores="s", statistics="spearman", levels="document").figures
    assert figure.p == stats.binomtest(2, 2).pvalue


def test_a_bare_list_of_ratings_is_not_credited_to_several_aspects():
    rows = [{"s": i, "a": i % 5, "b": i % 4, "ratings": [i % 5] * 2} for i in range(10)]
    assert correlate(rows, scores="s", human="a").agreement
    assert not correlate(rows, scores="s", human=["a", "b"]).agreement


@pytest.mark.parametrize(
    "printed", [str, lambda cell: str(tuple(cell)), lambda c: str(np.array(c))]
)
def test_ratings_are_read_as_python_prints_them(printed):
    ratings = [[1, 1], [1, 5, float("nan")], [5, 1, float("nan")], [4, 4]]

    def agreement(cells):
        data = {"s": [1, 2, 3, 4], "human": [1, 3, 3, 4], "ratings": cells}
        return correlate(data, scores="s").agreement

    assert agreement(list(map(printed, ratings))) == agreement(ratings)
    with pytest.raises(InputError, match="ratings is 'x'"):
        agreement(["[1, 'x']"] * 4)
    with pytest.raises(InputError, match=r"row 0: ratings is '\[1, x]'"):
        agreement(["[1, x]"] * 4)


def test_a_cell_of_json_stands_for_its_keys():
    data = {"human": [1, 2, 3], "tools": [json.dumps({"a": value}) for value in (1, 2, 4)]}
    assert correlate(data, scores="tools").figures[0].metric == "tools.a"


def test_a_column_for_a_field_that_nothing_reads_is_refused(rated):
    with pytest.raises(InputError, match="reads candidates"):
        correlate(rated.records, scores="good", columns={"candidate": "nope"})
