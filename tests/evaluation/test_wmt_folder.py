"""`compare` and `correlate` on a test set in WMT's layout."""

import gzip
import json
from types import SimpleNamespace

import numpy as np
import pytest
from sacrebleu import corpus_bleu
from scipy import stats

from textmetrics import InputError
from textmetrics.evaluation import compare, correlate

QUICK = {"resamples": 0, "trials": 0}
SYSTEMS = ["big.v2", "mid", "small"]
WORDS = {
    "en-de": ["der", "die", "das", "Fähre", "Hafen", "legt", "um", "sechs", "ab", ","],
    "en-zh": "渡轮六点离开港口了。",
}


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")


@pytest.fixture
def wmt(tmp_path):
    """Eight segments in two pairs. en-de has a second reference, which is also a system."""
    draw, texts, scores = np.random.default_rng(0), {}, {}
    for pair, words in WORDS.items():
        plain, joint = draw.integers(10, size=(8, 9)), " " * (pair == "en-de")
        for k, name in enumerate(["refA", *SYSTEMS, "refB"]):
            picks = np.where(draw.random(plain.shape) < k / 8, 0, plain)
            texts[pair, name] = [joint.join(words[i] for i in row) for row in picks]
        write(tmp_path / f"sources/{pair}.txt", (f"Line\t{k}" for k in range(8)))
        write(tmp_path / f"documents/{pair}.docs", ["news\tone"] * 5 + ["chat\ttwo"] * 3)
        references = ["refA", "refB"][: 1 + (pair == "en-de")]
        for name in references:
            write(tmp_path / f"references/{pair}.{name}.txt", texts[pair, name])
        for name in SYSTEMS + references:
            write(tmp_path / f"system-outputs/{pair}/{name}.txt", texts[pair, name])
        for kind, file in (
            ("mqm", f"human-scores/{pair}.mqm"),
            ("YiSi-1", f"metric-scores/{pair}/YiSi-1-refA"),
            ("Kiwi", f"metric-scores/{pair}/Kiwi-src"),
        ):
            values = scores[pair, kind] = draw.normal(size=(3, 8))
            values[1, 2] = np.nan if kind == "mqm" else 0
            lines = (f"{s}\t{v}" for s, own in zip(SYSTEMS, values, strict=True) for v in own)
            write(tmp_path / f"{file}.seg.score", (line.replace("nan", "None") for line in lines))
    return SimpleNamespace(root=tmp_path, texts=texts, scores=scores)


def bleu(wmt, pair, system, references=("refA",)):
    streams = [wmt.texts[pair, name] for name in references]
    tokenize = "zh" if pair == "en-zh" else "13a"
    return corpus_bleu(wmt.texts[pair, system], streams, tokenize=tokenize).score


def values(result):
    return {(each.group, each.system): each.value for each in result.standings}


def test_each_pair_is_scored_in_its_language(wmt):
    result = compare(wmt.root, "bleu", **QUICK)
    keys = [("en-de", "refB"), *((pair, system) for pair in WORDS for system in SYSTEMS)]
    assert values(result) == pytest.approx({key: bleu(wmt, *key) for key in keys})
    signatures = {each.group: each.signature for each in result.standings}
    assert "tokenize=zh" in signatures["en-zh"] and "tokenize=13a" in signatures["en-de"]
    assert f"{signatures['en-de']} (en-de); {signatures['en-zh']} (en-zh)" in str(result)
    assert "en-de: scored against refA, and not refB." in result.notes
    own = compare(wmt.root, "bleu:lang=en", pairs="en-zh", **QUICK)
    assert "tokenize=13a" in own.standings[0].signature


@pytest.mark.parametrize(
    ("asked", "used"),
    [("en-de.refB", ["refB"]), ("all", ["refA", "refB"]), (["refB", "refA"], ["refA", "refB"])],
)
def test_references_are_chosen_and_are_then_no_systems(wmt, asked, used):
    result = compare(wmt.root, "bleu", pairs="en-de", reference_names=asked, **QUICK)
    systems = {*SYSTEMS, "refA", "refB"} - {*used}
    assert values(result) == pytest.approx(
        {("en-de", s): bleu(wmt, "en-de", s, used) for s in systems}
    )


def test_correlate_reads_human_and_official_scores(wmt):
    result = correlate(wmt.root, "bleu", scores="all", statistics="pearson", resamples=0)
    assert {each.name for each in result.metrics} == {"bleu", "Kiwi", "YiSi-1"}
    for pair in WORDS:
        human = wmt.scores[pair, "mqm"]
        rated = ~np.isnan(human)
        for name in ("Kiwi", "YiSi-1"):
            expected = stats.pearsonr(wmt.scores[pair, name][rated], human[rated])[0]
            assert result.figure(metric=name, group=pair).value == pytest.approx(expected)
        # A system's figure is its corpus BLEU, on the segments that were rated.
        texts = wmt.texts
        corpus = [
            corpus_bleu(
                np.array(texts[pair, system])[own].tolist(),
                [np.array(texts[pair, "refA"])[own].tolist()],
                tokenize="zh" if pair == "en-zh" else "13a",
            ).score
            for system, own in zip(SYSTEMS, rated, strict=True)
        ]
        figure = result.figure(metric="bleu", level="system", group=pair)
        assert figure.value == pytest.approx(stats.pearsonr(corpus, np.nanmean(human, 1))[0])
        assert ("tokenize=zh" in figure.signature) == (pair == "en-zh")


def test_a_pair_without_ratings_is_left_out(wmt):
    (wmt.root / "human-scores/en-zh.mqm.seg.score").unlink()
    result = correlate(wmt.root, scores="Kiwi", statistics="pearson", resamples=0)
    assert {each.group for each in result.figures} == {"en-de", None}
    assert "Left out for want of human scores: en-zh." in result.notes


def test_people_rank_the_systems_that_they_rated(wmt):
    result = compare(wmt.root, scores="human.mqm", group="domain", pairs="en-de", **QUICK)
    human = wmt.scores["en-de", "mqm"]
    assert values(result)["news", "small"] == pytest.approx(human[2, [0, 1, 3, 4]].mean())
    assert values(result)["chat", "mid"] == pytest.approx(human[1, 5:].mean())
    assert "chat: human.mqm has no scores for refB." in result.notes


def test_files_may_be_saved_in_other_ways(wmt):
    expected = values(compare(wmt.root, "chrf", **QUICK))
    path = wmt.root / "system-outputs/en-de/mid.txt"
    path.write_bytes((path.read_text("utf-8") + "\n\n").replace("\n", "\r\n").encode("utf-16"))
    path = wmt.root / "references/en-zh.refA.txt"
    path.with_suffix(".txt.gz").write_bytes(gzip.compress(path.read_bytes().rstrip()))
    path.unlink()
    write(wmt.root / "sources/en-de.txt", [*"1234567", "", ""])
    with pytest.warns(match="is read as"):
        assert values(compare(wmt.root, "chrf", **QUICK)) == expected


def test_the_general_tasks_earlier_names_are_read(wmt, tmp_path_factory):
    root = tmp_path_factory.mktemp("repository")
    write(root / "txt/references/test2023.en-zh.ref.refA.zh", wmt.texts["en-zh", "refA"])
    for name in SYSTEMS:
        write(root / f"txt/system-outputs/test2023.en-zh.hyp.{name}.zh", wmt.texts["en-zh", name])
    expected = {("en-zh", name): bleu(wmt, "en-zh", name) for name in SYSTEMS}
    assert values(compare(root, "bleu", **QUICK)) == pytest.approx(expected)


def test_the_command_prints_one_table(wmt, cli):
    line = "compare", wmt.root, "-m", "bleu", "-m", "ter", "--trials=200", "--resamples=20"
    latex = cli(*line, "--format=latex").out
    assert latex.count(r"\begin{tabular}") == 1 and "ter: ter:normalized=false" in latex
    assert r"system & bleu & ter $\downarrow$ & bleu & ter $\downarrow$ \\" in latex
    assert len(json.loads(cli(*line, "--json").out)["tests"]) == 2 * (6 + 3)
    assert "holds plain text" in cli(*line, "--delimiter=;").err
    assert "is an input" in cli(*line, "--report", wmt.root / "sources/en-de.txt").err


@pytest.mark.parametrize(
    ("file", "lines", "message"),
    [
        ("system-outputs/en-de/mid.txt", "abc", r"mid.txt has 3 lines but .*en-de.txt has 8"),
        ("system-outputs/en-de/mid.txt", "a" * 9, "mid.txt has 9 lines"),
        (
            "system-outputs/en-de/mid.txt",
            [*"abc", "a " * 30_000, *"abcd"],
            "mid.txt, line 4: a text",
        ),
        ("system-outputs/en-de/mid.txt.gz", "", "hold the same thing"),
        ("sources/en-de.txt", "", "en-de.txt is empty"),
        ("human-scores/en-de.mqm.seg.score", "", "seg.score holds no scores"),
        ("human-scores/en-de.mqm.seg.score", ["mid 1"], "has 1 scores for mid, but there are 8"),
        ("human-scores/en-de.mqm.seg.score", ["mid 1", "mid 1,5"], "line 2: cannot read 'mid 1,5'"),
    ],
)
def test_a_bad_file_is_named(wmt, file, lines, message):
    write(wmt.root / file, lines)
    with pytest.raises(InputError, match=message):
        correlate(wmt.root, "ter")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pairs": "de-en"}, "choose from en-de, en-zh"),
        ({"reference_names": "refB"}, "en-zh has no reference 'refB', only refA"),
        ({"scores": "YiSi"}, "did you mean 'YiSi-1'"),
        ({"scores": "YiSi-1", "reference_names": "en-de.refB"}, "--reference-name en-de.refA"),
        ({"human": "da"}, "choose from mqm"),
        ({"group": "domain"}, "would mix language pairs"),
        ({"columns": {"candidate": "a"}}, "have no columns"),
        ({"threshold_from": "a.csv"}, "not a WMT folder"),
    ],
)
def test_a_bad_choice_is_refused(wmt, options, message):
    with pytest.raises(InputError, match=message):
        correlate(wmt.root, "chrf", **options)
