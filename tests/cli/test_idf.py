import json
from pathlib import Path

import pytest

import textmetrics as tm

pytestmark = pytest.mark.usefixtures("toy")


@pytest.fixture
def fit(cli, tiny_vectors):
    return lambda *args: cli("idf", "fit", "--encoder", tiny_vectors, *args)


def test_fit_counts_references_lines_or_a_named_column(cli, fit, write_corpus, tiny_vectors):
    rows = write_corpus(30)
    references = [row["references"][0] for row in rows]
    expected = tm.Idf.fit(references, encoder=tiny_vectors)
    Path("a.txt").write_text("\n".join(references))
    assert f"30 texts in a (sha256:{expected.digest})" in fit("in.jsonl", "-o", "a").err
    fit("a.txt", "-o", "b")
    cli("idf", "fit", "a.txt", "-m", f"moverscore:encoder={tiny_vectors}", "-o", "c")
    assert [tm.Idf.load(name) for name in "abc"] == [expected] * 3
    fit("in.jsonl", "--column", "candidate", "-o", "d")
    assert tm.Idf.load("d") == tm.Idf.fit([row["candidate"] for row in rows], encoder=tiny_vectors)

    score = ["score", "in.jsonl", "-m", f"moverscore:encoder={tiny_vectors}", "--set"]
    assert cli(*score, "idf=a").out == cli(*score, "idf=references").out != ""


def test_merged_tables_equal_one_fit(cli, fit):
    Path("1.txt").write_text("the cat\nthe dog\n")
    Path("2.csv").write_text("Text\na cat\n")
    for name, files in {"one": ["1.txt"], "two": ["2.csv"], "both": ["1.txt", "2.csv"]}.items():
        fit(*files, "-o", name)
    assert "3 texts" in cli("idf", "merge", "one", "two", "-o", "sum").err
    assert tm.Idf.load("sum") == tm.Idf.load("both")
    assert "is an input" in cli("idf", "merge", "one", "two", "-o", "one", "--overwrite").err


@pytest.mark.parametrize(
    ("rows", "more", "cause"),
    [
        ([], [], "no texts"),
        ([{"text": "a"}, {"text": 5}], [], "line 2: "),
        ([{"body": "a"}], [], "--column NAME"),
        ([{"text": "a"}], ["-m", "moverscore"], "give one"),
        ([{"text": "a"}], ["-o", "vectors.txt"], "exists; pass --overwrite"),
    ],
)
def test_bad_input(fit, rows, more, cause):
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    result = fit("in.jsonl", "-o", "table", *more)
    assert (result.status, cause in result.err, Path("table").exists()) == (2, True, False)
