import json
import pickle
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from sacrebleu.metrics import BLEU
from sacrebleu.significance import PairedTest
from scipy import stats

from textmetrics import InputError
from textmetrics.evaluation import compare, correlate
from textmetrics.evaluation.stats.multiple import clusters, holm
from textmetrics.evaluation.stats.resampling import Resampler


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
    with pytest.raises(InputError, match="gives no row_totals"):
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


def leveled(means, items=30, seed=0):
    """Rows of ready scores: each system's mean, and noise."""
    noise = np.random.default_rng(seed).normal(size=(len(means), items))
    noise -= noise.mean(axis=1, keepdims=True)
    return [
        {"system": name, "id": item, "s": mean + noise[k, item]}
        for k, (name, mean) in enumerate(means.items())
        for item in range(items)
    ]


@pytest.mark.parametrize("seed", range(5))
def test_holm_is_the_closure_of_bonferroni(seed):
    p = np.random.default_rng(seed).choice([0.001, 0.01, 0.02, 0.04, 0.3, 0.9], 6)
    subsets = np.array([*product([False, True], repeat=6)][1:])
    bonferroni = np.array([min(1, own.sum() * p[own].min()) for own in subsets])
    expected = [bonferroni[subsets[:, k]].max() for k in range(6)]
    assert holm(np.r_[np.nan, p]) == pytest.approx([np.nan, *expected], nan_ok=True)


def test_a_cluster_ends_only_where_all_above_beat_all_below():
    beats = np.triu(np.ones((4, 4), bool), 1)
    assert clusters(beats) == [1, 2, 3, 4]
    beats[1, 3] = False
    assert clusters(beats) == [1, 2, 2, 2]


def test_clusters_follow_the_corrected_tests():
    rows = leveled({"c": 5, "a": 10, "b": 9.9, "d": 0})
    result = compare(rows, scores="s", trials=500)
    assert [(s.system, s.cluster) for s in result.standings] == [
        *zip("abcd", [1, 1, 2, 3], strict=True)
    ]
    raw = np.array([test.p_randomisation for test in result.tests])
    assert [test.p_corrected for test in result.tests] == holm(raw).tolist()
    assert "| a | **10.0 (1)** |\n| b | 9.9 (1) |\n| c | 5.0 (2) |" in result.to_markdown()
    lowest = compare(rows, scores="s", lower_is_better="s", trials=0).to_markdown()
    assert "| s ↓ |" in lowest and "| d | **0.0 (1)** |" in lowest and "paired bootstrap" in lowest


def test_equal_systems_are_seldom_told_apart():
    draw, parted = np.random.default_rng(0), 0
    for _ in range(40):
        scores = draw.normal(size=6 * 20).tolist()
        rows = {"system": [*"abcdef"] * 20, "id": np.arange(120) // 6, "s": scores}
        tests = compare(rows, scores="s", resamples=0, trials=1000).tests
        parted += any(test.p_corrected <= 0.05 for test in tests)
    assert parted <= 4  # without the correction, about 15


def test_too_few_draws_give_no_clusters_and_say_so():
    result = compare(leveled({"a": 9, "b": 5, "c": 0}), scores="s", trials=50)
    assert {each.cluster for each in result.standings} == {None}
    assert "give --trials 600" in result.notes[0]


def test_a_baseline_marks_the_others():
    result = compare(leveled({"a": 20, "b": 10, "c": 9.9, "d": 1}), scores="s", baseline="b")
    assert (
        "**20.0 (+)** |\n| b | 10.0 (b) |\n| c | 9.9 (=) |\n| d | 1.0 (-)" in result.to_markdown()
    )


def test_each_group_is_a_test_set_of_its_own(rated):
    records = [r for r in rated.records if (r["subset"], r["system"]) != ("b", "s4")]
    result = compare(records, "chrf", scores="good", group="subset", trials=300, resamples=50)
    for group in "ab":
        alone = compare(
            records, "chrf", scores="good", where=f"subset={group}", trials=300, resamples=50
        )
        for kind in ("standings", "tests"):
            own = [replace(x, group=None) for x in getattr(result, kind) if x.group == group]
            assert own == getattr(alone, kind)
    latex = result.to_latex()
    assert latex.count(r"\begin{tabular}") == 1 and r"\multicolumn{2}{c}{b}" in latex
    narrow = result.summary_table(room=20)
    assert (narrow.header, len(narrow.rows)) == (["group", "system", "chrf", "good"], 9)


def test_the_bootstrap_p_is_about_twice_sacrebleus():
    draw = np.random.default_rng(3)
    words = draw.integers(50, size=(120, 12))
    references, old, new = (
        [" ".join(map(str, row)) for row in np.where(draw.random(words.shape) < lost, -1, words)]
        for lost in (0, 0.3, 0.26)
    )
    peer = PairedTest([("old", old), ("new", new)], {"b": BLEU()}, [references], "bs", 2000)
    theirs = peer()[1]["BLEU"][1].p_value
    [ours] = compare({"old": old, "new": new}, "bleu", references=references, trials=0).tests
    assert theirs > 0.02 and ours.p_bootstrap == pytest.approx(2 * theirs, rel=0.3)


def test_the_report_shows_the_items_that_part_two_systems():
    rows = leveled({"a": 1, "b": 0}, items=12)
    gaps = np.subtract(*np.reshape([row["s"] for row in rows], (2, 12)))
    segments = compare(rows, scores="s", trials=0).evidence.segments
    assert [c.rows[0] for c in segments if c.systems[0] == "a"] == np.argsort(-gaps)[:5].tolist()
    behind = [k for k in np.argsort(gaps)[:5] if gaps[k] < 0]
    assert behind and [c.rows[1] for c in segments if c.systems[0] == "b"] == behind


def test_results_become_frames_and_pickles(rated):
    result = compare(rated.records, "chrf", trials=0, resamples=0)
    assert result.to_pandas()["value"].tolist() == [each.value for each in result.standings]
    assert result.to_pandas("tests")["versus"].tolist() == [each.versus for each in result.tests]
    assert pickle.loads(pickle.dumps(result)).to_html() == result.to_html()
    found = correlate(rated.records, scores="good", statistics="pearson", resamples=0)
    assert found.to_pandas().query("level == 'segment'")["value"].item() == found.figure().value
    assert "lead" in found.to_pandas("tests") and found.to_pandas("tests").empty
    with pytest.raises(InputError, match="choose from standings, tests"):
        result.to_pandas("figures")


def test_the_json_of_the_first_release_keeps_every_field_and_number():
    def check(found, stored):
        if isinstance(stored, dict):
            for key in stored:
                check(found[key], stored[key])
        elif isinstance(stored, list):
            for pair in zip(found, stored, strict=True):
                check(*pair)
        else:
            assert found == pytest.approx(stored)

    rows = [
        {"system": system, "doc_id": i, "tool": (3 * i + 5 * k) % 7 + k, "human": (i * i + k) % 5}
        for k, system in enumerate("abc")
        for i in range(7)
    ]
    for result in (
        compare(rows, scores="tool", resamples=200, trials=300),
        correlate(rows, scores="tool", resamples=50, statistics="pearson", levels="segment"),
    ):
        stored = Path(__file__).with_name("version1") / f"{type(result).__name__.lower()}.json"
        check(json.loads(result.to_json()), json.loads(stored.read_text()))
