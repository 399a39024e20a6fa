import json

import pytest
from scipy import stats

import textmetrics as tm
from textmetrics.io.systems.files import system_names

SPEC = "moverscore:preset=v2,encoder=sentence-transformers/all-MiniLM-L6-v2"
REFERENCE = "The ferry leaves the harbour at six"
CANDIDATES = [REFERENCE, "The boat departs at six", "A ferry is in the harbour", "I like soup"]


@pytest.fixture
def rated(tmp_path):
    rows = [
        {"id": f"r{k}", "candidate": text, "references": [REFERENCE], "human": {"da": -k}}
        | {"tool": k * k, "label": int(k < 2)}
        for k, text in enumerate(CANDIDATES)
    ]
    (tmp_path / "rated.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tmp_path / "rated.jsonl"


def test_correlate_takes_metrics_and_columns_and_writes_a_report(cli, rated, tmp_path):
    report = tmp_path / "report.html"
    run = cli("correlate", rated, "-m", SPEC, "--scores", "tool", "--json", "--report", report)
    scores = tm.score(SPEC, CANDIDATES, references=[REFERENCE] * 4)
    ours, theirs = (f for f in json.loads(run.out)["figures"] if f["statistic"] == "pearson")
    assert ours["value"] == pytest.approx(
        stats.pearsonr(scores.values, [0, -1, -2, -3])[0], abs=1e-4
    )
    assert (ours["signature"], ours["rows"], ours["grouping"]) == (scores.signature, 4, "all rows")
    assert theirs["value"] == pytest.approx(stats.pearsonr([0, 1, 4, 9], [0, -1, -2, -3])[0])
    assert "rows per second" in report.read_text("utf-8")


@pytest.mark.parametrize(
    ("format", "line"),
    [
        ("table", "tool spearman all rows 4 1.000"),
        ("markdown", "| tool | spearman |"),
        ("latex", "tool & spearman &"),
    ],
)
def test_correlate_prints_each_format(cli, rated, format, line):
    run = cli("correlate", rated, "--scores", "tool", "--lower-is-better", "tool", "-f", format)
    assert line in " ".join(run.out.split())


def test_correlate_takes_the_threshold_from_another_file(cli, rated, tmp_path):
    (tmp_path / "tuning.csv").write_text("tool;label\n0;1\n1;0\n")
    options = "--scores", "tool", "--lower-is-better", "tool", "--human", "label", "--json"
    run = cli("correlate", rated, *options, "--threshold-from", tmp_path / "tuning.csv")
    first = json.loads(run.out)["figures"][0]
    assert (first["statistic"], first["threshold"], first["value"]) == (
        "balanced_accuracy",
        0.5,
        0.75,
    )


def test_compare_takes_a_text_file_per_system(cli, tmp_path):
    for name, lines in {
        "old": CANDIDATES[2:],
        "new": CANDIDATES[:2],
        "ref": [REFERENCE] * 2,
    }.items():
        (tmp_path / name).write_text("\n".join(lines))
    files = tmp_path / "old", "--candidates", tmp_path / "new", "--references", tmp_path / "ref"
    best, worst = json.loads(cli("compare", *files, "-m", SPEC, "--json").out)["standings"]
    assert (best["system"], worst["system"]) == ("new", "old")
    expected = tm.score(SPEC, CANDIDATES[:2], references=[REFERENCE] * 2).corpus
    assert best["value"] == pytest.approx(expected, abs=1e-5)


def test_compare_takes_rows(cli, tmp_path):
    (tmp_path / "s.csv").write_text("system,id,tool\na,1,1\na,2,2\nb,2,5\nb,1,3\n")
    out = " ".join(cli("compare", tmp_path / "s.csv", "--scores", "tool").out.split())
    assert "b 4.00 (1) a 1.50 (1)" in out and "Ranking" not in out
    out = " ".join(cli("compare", tmp_path / "s.csv", "--scores", "tool", "--pairwise").out.split())
    assert "1 b 2 4.0000 [3.0000, 5.0000] 2 a 2 1.5000" in out and "b a 2.5000" in out


def test_compare_takes_a_folder_of_outputs(cli, tmp_path):
    for name, text in {
        "gpt-3.5.txt": CANDIDATES[0],
        "old.txt": CANDIDATES[1],
        "ref.txt": REFERENCE,
        ".hidden.txt": "",
        "README.md": "Two\nlines",
    }.items():
        (tmp_path / name).write_text(text)
    line = "compare", tmp_path, "--references", tmp_path / "ref.txt", "-m", "chrf++", "--json"
    run = cli(*line, "--baseline", "old.txt", "--report", tmp_path / "report.html")
    found = json.loads(run.out)
    assert [(s["system"], s["metric"]) for s in found["standings"]] == [
        ("gpt-3.5", "chrf++"),
        ("old", "chrf++"),
    ]
    assert found["baseline"] == "old" and "such as README.md" in run.err
    assert "<mark>boat departs </mark>" in (tmp_path / "report.html").read_text("utf-8")
    assert "is an input" in cli(*line, "--report", tmp_path / "old.txt").err


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ("a.de b.v2.de.gz", "a b.v2"),
        ("gpt-3.5 gpt-4.5", "gpt-3.5 gpt-4.5"),
        ("out.greedy out.beam c.jsonl", "out.greedy out.beam c"),
        ("a.txt a.jsonl", "a.txt a.jsonl"),
        ("a/hyp.txt b/hyp.txt", "a/hyp.txt b/hyp.txt"),
    ],
)
def test_systems_are_named_without_their_extension(files, names):
    assert system_names(files.split()) == names.split()


def test_explain_takes_texts_or_a_row(cli, rated, tmp_path):
    outputs = "--html", tmp_path / "why.html", "--plot", tmp_path / "why.svg"
    run = cli(
        "explain", "-m", SPEC, "--candidate", CANDIDATES[1], "--reference", REFERENCE, *outputs
    )
    assert f"score {tm.score(SPEC, CANDIDATES[1:2], references=[REFERENCE]).corpus:.4f}" in run.out
    assert "boat ferry" in " ".join(run.out.split())
    assert "boat → ferry" in (tmp_path / "why.html").read_text("utf-8")
    assert "<svg" in (tmp_path / "why.svg").read_text("utf-8")
    for choice in (("--id", "r1"), ("--row", 2)):
        assert cli("explain", rated, "-m", SPEC, *choice).out == run.out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("correlate FILE --scores tool --report FILE", "is an input of this run"),
        ("correlate FILE --scores tool --report FILE/a.html", "there is no folder"),
        ("correlate FILE --scores tool --json -f latex", "disagree"),
        ("correlate FILE --scores candidate", "rated.jsonl, line 1: candidate is"),
        ("correlate FILE --scores tool --human label --threshold-from FILE", "separate file"),
        ("compare FILE --scores tool", "no values for 'system'"),
        ("compare FILE --scores tool --pair en-de", "a folder that holds system-outputs"),
        ("compare FILE --scores tool --num-refs 2", "about a file of --references"),
        ("explain FILE", "--row from 1 to 4"),
        ("explain FILE --id r9", "0 rows have the id"),
        ("explain FILE --candidate a", "not both"),
        ("explain --row 1", "give --candidate"),
    ],
)
def test_bad_usage_exits_with_2(cli, rated, line, message):
    run = cli(*(word.replace("FILE", str(rated)) for word in line.split()))
    assert (run.status, run.out) == (2, "")
    assert message in run.err
