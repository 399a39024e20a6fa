"""Metrics of whole sets give the figure of one call at every front door, or are refused there."""

import csv
import json
import re
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import textmetrics as tm
from tests.corpus.test_resume import FIXTURES, in_child, kill_at, result
from textmetrics.compat import evaluate
from textmetrics.core.storage import save_arrays
from textmetrics.corpus import Scorer
from textmetrics.evaluation import compare, correlate
from textmetrics.metrics.sets.huse import Huse
from textmetrics.serve.service import Service

pytestmark = [
    pytest.mark.usefixtures("toy"),
    pytest.mark.filterwarnings("ignore:.*fork", "ignore:.*flag"),
]
NUMBERS = Huse.needs[1:]


def set_level_run(write_corpus, vectors):
    """Writes 60 rows with all that the three metrics need; their specs and the command."""
    rows, rng = write_corpus(60), np.random.default_rng(0)
    for row in rows:
        row |= {name[:-1]: round(rng.normal(), 1) for name in NUMBERS}
        row["context"] = row["references"][0][:12]
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    specs = [f"fbd:encoder={vectors}", f"adversarial:encoder={vectors}", "huse"]
    metrics = [word for spec in specs for word in ("-m", spec)]
    return rows, specs, ["score", "in.jsonl", "--chunk-rows", "7", *metrics]


@pytest.fixture
def run(write_corpus, tiny_vectors):
    return set_level_run(write_corpus, tiny_vectors)


def columns(rows, metric):
    names = ["candidates", *metric.needs, *({"contexts"} & {*metric.optional})]
    return {name: [row.get(name, row.get(name[:-1])) for row in rows] for name in names}


def assert_as_in_one_call(manifest, rows, specs):
    suite = tm.load(specs)
    for name, scores in suite.score(**columns(rows, suite)).items():
        assert manifest["metrics"][name]["corpus"] == pytest.approx(scores.corpus, rel=1e-9)
        assert manifest["metrics"][name]["parts"] == pytest.approx(scores.parts, rel=1e-9)


def test_chunks_give_the_figures_of_one_call(cli, run):
    rows, specs, score = run
    assert cli(*score, "-m", "toy", "-o", "o.jsonl").status == 0
    output, manifest = result("o.jsonl")
    assert_as_in_one_call(manifest, rows, specs)
    first = json.loads(output.splitlines()[0])
    assert (first["fbd"], first["huse"], "huse.quality" in first) == (None, None, False)
    assert first["toy"] is not None
    huse = manifest["metrics"]["huse"]
    said = f"huse: {huse['corpus']:.4f}, quality {huse['parts']['quality']:.4f}"
    assert said in cli(*score, "--quiet").err


def test_a_terminal_gets_no_column_of_nulls(cli, run, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    done = cli("score", "in.jsonl", "-m", "huse", "-m", "toy")
    assert ("toy.words" in done.out, re.search(r"huse(?!\.flags)", done.out)) == (True, None)


def test_numbers_come_from_a_table_and_bad_ones_are_skipped(cli, run):
    rows = [row | {"references": row["references"][0]} for row in run[0]]
    rows[20]["candidate_rating"] = "n/a"
    with Path("in.csv").open("w", newline="") as file:
        names = [name.replace("reference_logprob", "lp") for name in rows[0]]
        csv.writer(file).writerows([names, *(row.values() for row in rows)])
    score = ["score", "in.csv", "-m", "huse", "--column", "reference_logprob=lp", "-o", "o.csv"]
    assert "line 22: an entry of candidate_ratings is 'n/a'" in cli(*score).err
    assert cli(*score, "--on-error", "skip").status == 0
    assert_as_in_one_call(result("o.csv")[1], rows[:20] + rows[21:], ["huse"])


def test_killed_and_resumed(cli, run):
    score = run[2]
    cli(*score, "-o", "whole.jsonl")
    kills, state = 0, Path("o.jsonl.partial/state.json")
    while status := in_child(
        [*score, "-o", "o.jsonl", "--resume"], lambda k=kills: kill_at(300 + 37 * k)
    ):
        assert status == -signal.SIGKILL
        assert not state.exists() or state.stat().st_size < 3000
        kills += 1
    assert kills > 3
    assert result("o.jsonl") == result("whole.jsonl")
    assert not state.parent.exists()


def test_saved_totals_of_format_version_1(cli):
    score = ["score", "in.jsonl", "-m", "fbd:encoder=vectors.txt", "-m", "huse", "--resume", "-o"]
    shutil.copytree(FIXTURES / "totals1", ".", dirs_exist_ok=True)
    shutil.copytree("o.jsonl.partial", "damaged.jsonl.partial")
    assert "resuming after 8 rows" in cli(*score, "o.jsonl").err
    rows = list(map(json.loads, Path("in.jsonl").read_text().splitlines()))
    assert_as_in_one_call(result("o.jsonl")[1], rows, ["fbd:encoder=vectors.txt", "huse"])
    Path("damaged.jsonl.partial/records-1.safetensors").unlink()
    assert "missing or damaged; pass --overwrite" in cli(*score, "damaged.jsonl").err
    save_arrays("damaged.jsonl.partial/records-1.safetensors", "totals", 2, {}, {})
    assert "upgrade textmetrics" in cli(*score, "damaged.jsonl").err


def test_a_set_of_the_wrong_size_is_refused(cli, run, write_corpus, monkeypatch):
    _, specs, score = run
    monkeypatch.setattr(Huse, "most_rows", 50)
    done = cli(*score)
    assert (done.status, done.out, "50 rows at most" in done.err) == (2, "", True)
    for count, status in ((1, 2), (9, 0)):
        write_corpus(count)
        done = cli("score", "in.jsonl", "-m", specs[0], "-o", "o.jsonl")
        assert (done.status, "at least 2 rows" in done.err) == (status, bool(status))


def test_what_needs_a_value_for_each_row_refuses(run):
    rows, specs, _ = run
    with pytest.raises(tm.InputError, match="textmetrics compare"):
        correlate(rows, specs[0], human="candidate_rating")
    with pytest.raises(tm.InputError, match="textmetrics score"):
        Scorer(specs[0])


def test_compare_ranks_each_systems_set(run):
    rows, specs, _ = run
    copied = [row | {"candidate": row["references"][0]} for row in rows]
    systems = {"random": rows, "copy": copied}
    records = [row | {"system": name} for name, own in systems.items() for row in own]
    found = compare(records, [*specs, "toy"], resamples=10, trials=10)
    assert {test.metric for test in found.tests} == {"toy"}
    standings = [each for each in found.standings if each.metric != "toy"]
    assert [each.system for each in standings[:4]] == ["copy", "random"] * 2
    suite = tm.load(specs)
    for each in standings:
        metric = suite[each.metric]
        assert each.value == metric.score(**columns(systems[each.system], metric)).corpus
    assert "| fbd ↓ |" in found.to_markdown()
    assert json.loads(found.to_json())["standings"][-1]["low"] is None


def test_the_server_answers_with_the_figures(run):
    suite = tm.load(run[1])
    fields = columns(run[0], suite)
    answer = Service(suite, {}).submit_score(dict(fields)).result(60)
    for name, scores in suite.score(**fields).items():
        found = [answer[name][key] for key in ("values", "corpus", "parts")]
        assert found == [None, scores.corpus, scores.parts]


@pytest.mark.parametrize("which", range(3))
def test_other_libraries_batches(run, which):
    from textmetrics.compat.torchmetrics import TextMetric

    rows, spec = run[0], run[1][which]
    metric, module, state = tm.load(spec), evaluate.load(spec), TextMetric(spec)
    expected = metric.score(**columns(rows, metric))
    for start, stop in ((0, 30), (30, 59), (59, 60)):
        fields = columns(rows[start:stop], metric)
        candidates = fields.pop("candidates")
        module.add_batch(predictions=candidates, **fields)
        if len(candidates) > 1:
            state.update(candidates, **fields)
        else:
            with pytest.warns(tm.TextmetricsWarning, match="at least"):
                assert state(candidates, **fields).isnan()
    assert state.compute().item() == pytest.approx(expected.corpus, rel=1e-6)
    whole = {metric.name: expected.corpus, "scores": None, "hashcode": expected.signature}
    assert module.compute() == whole | expected.parts
