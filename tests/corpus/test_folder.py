"""An output folder has one file for each shard, and adds up to a single run."""

import gzip
import json
import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.corpus.test_resume import FIXTURES, in_child, result
from tests.corpus.test_set_level import set_level_run
from textmetrics.core.storage import save_arrays
from textmetrics.corpus.shards import ShardWork
from textmetrics.io import stores

pytestmark = [pytest.mark.usefixtures("toy"), pytest.mark.filterwarnings("ignore:.*fork")]

SCORE = ["score", "in", "-m", "toy", "--chunk-rows", "4"]
LINES = [*SCORE, "--output-format", "jsonl", "-o"]


def split(size=10):
    """in.jsonl as in/0.jsonl, in/1.jsonl and so on."""
    lines = Path("in.jsonl").read_text().splitlines(keepends=True)
    Path("in").mkdir(exist_ok=True)
    for shard, start in enumerate(range(0, len(lines), size)):
        Path(f"in/{shard}.jsonl").write_text("".join(lines[start : start + size]))


@pytest.fixture
def shards(write_corpus):
    write_corpus(30)
    split()


def manifest(folder="out"):
    return json.loads(Path(folder, "_manifest.json").read_text())


def outputs(folder="out"):
    return {path.name: path.read_bytes() for path in sorted(Path(folder).glob("[!_]*"))}


def assert_same_figures(found, expected):
    assert (found["rows"], found["skipped"]) == (expected["rows"], expected["skipped"])
    assert list(found["metrics"]) == list(expected["metrics"])
    for name, own in expected["metrics"].items():
        sums = {key: pytest.approx(own[key], rel=1e-9) for key in own.keys() & {"corpus", "parts"}}
        assert found["metrics"][name] == own | sums


def test_the_outputs_and_the_manifest_are_those_of_a_single_run(cli, write_corpus):
    write_corpus(30, {3: None, 17: "REFUSED"})
    split()
    more = ["-m", "bleu", "--keep", "candidate", "--on-error", "skip"]
    assert "30 rows in out/" in cli(*LINES, "out/", *more).err
    cli(*LINES, "whole.jsonl", *more)
    rows, whole = result("whole.jsonl")
    assert b"".join(outputs().values()) == rows
    assert_same_figures(manifest(), whole)
    assert (manifest()["run"], manifest()["first_skipped"]) == (
        whole["run"],
        whole["first_skipped"],
    )
    listed = [{"output": name, "rows": 10, "bytes": len(own)} for name, own in outputs().items()]
    assert manifest()["shards"] == listed


def test_the_default_is_a_parquet_dataset_also_with_an_empty_shard(cli, write_corpus):
    table = pa.Table.from_pylist(write_corpus(20))
    Path("in").mkdir()
    Path("out").mkdir()
    for shard, rows in enumerate([table[:0], table[:5], table[5:]]):
        pq.write_table(rows, f"in/{shard}.parquet")
    cli(*SCORE, "-o", "out")
    cli(*SCORE, "-o", "whole.parquet")
    assert pq.read_table("out") == pq.read_table("whole.parquet")


def test_names_follow_the_inputs_folders(cli, shards):
    Path("in/de").mkdir()
    Path("in/de/0.jsonl.gz").write_bytes(gzip.compress(Path("in/0.jsonl").read_bytes()))
    cli(*SCORE, "-o", "out/", "--output-format", "csv.gz")
    names = [shard["output"] for shard in manifest()["shards"]]
    assert names == ["0.csv.gz", "1.csv.gz", "2.csv.gz", "de/0.csv.gz"]
    assert gzip.decompress(Path("out", names[3]).read_bytes()).startswith(b"id,toy,")


def test_whole_sets_and_fitted_weights_span_the_shards(cli, write_corpus, tiny_vectors):
    rows, _, score = set_level_run(write_corpus, tiny_vectors)
    score = ["score", "in", *score[2:], "-m", f"bertscore:encoder={tiny_vectors},idf=references"]
    score += ["--output-format", "jsonl", "--resume", "-o"]
    split(25)
    cli(*score, "out/")
    assert "3 of 3 shards" in cli(*score, "out/").err
    cli(*score, "whole.jsonl")
    assert_same_figures(manifest(), result("whole.jsonl")[1])
    # A new reference changes the weights, and so the scores of every shard.
    Path("in/3.jsonl").write_text(json.dumps(rows[0]))
    assert "finished already" not in cli(*score, "out/").err
    cli(*score, "more.jsonl")
    assert b"".join(outputs().values()) == result("more.jsonl")[0]


def test_resuming_reads_no_finished_shard_past_the_first_chunk(cli, shards, monkeypatch):
    cli(*LINES, "out/")
    before, opened, path_open = manifest(), [], Path.open
    monkeypatch.setattr(Path, "open", lambda p, *a, **k: opened.append(p) or path_open(p, *a, **k))
    assert "3 of 3 shards were finished already" in cli(*LINES, "out/", "--resume").err
    assert [path.name for path in opened if path.suffix == ".jsonl"] == ["0.jsonl"]
    assert manifest() == before


def change_in_place(name):
    """With the same size and the same time."""
    before = os.stat(name)
    Path(name).write_bytes(
        Path(name).read_bytes().replace(b'"id"', b'"ID"').replace(b"cat", b"cow")
    )
    os.utime(name, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        (lambda: change_in_place("in/1.jsonl"), "2 of 3"),
        (lambda: change_in_place("out/1.jsonl"), "2 of 3"),
        (lambda: os.remove("out/1.jsonl"), "2 of 3"),
        (lambda: os.truncate("out/_textmetrics/1.jsonl.safetensors", 99), "2 of 3"),
        (lambda: shutil.copy("in/1.jsonl", "in/3.jsonl"), "3 of 4"),
        (lambda: os.utime("in/1.jsonl"), "3 of 3"),
    ],
)
def test_only_what_changed_is_scored_again(cli, shards, change, kept):
    cli(*LINES, "out/")
    change()
    assert f"{kept} shards were finished already" in cli(*LINES, "out/", "--resume").err
    cli(*LINES, "fresh/")
    assert (outputs(), manifest()) == (outputs("fresh"), manifest("fresh"))


def kill_at_move(step):
    """SIGKILL just before the ``step``-th file is published or removed."""
    steps = count()

    def trace(frame, *_):
        moves = frame.f_code in (stores.publish.__code__, stores.remove.__code__)
        if moves and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.settrace(trace)


@pytest.mark.full
def test_killed_at_every_step_of_replacing_a_run(cli, write_corpus):
    write_corpus(20)
    split()
    cli(*LINES, "old/", "--set", "scale=2")
    cli(*LINES, "new/")
    old, new = outputs("old"), outputs("new")
    for step in count():
        shutil.rmtree("out", ignore_errors=True)
        shutil.copytree("old", "out")
        if not in_child([*LINES, "out/", "--overwrite"], lambda s=step: kill_at_move(s)):
            break
        assert outputs().items() <= old.items() or outputs().items() <= new.items()
        if Path("out/_manifest.json").exists():
            assert (outputs(), manifest()) == (old, manifest("old"))
        if "signatures changed" not in cli(*LINES, "out/", "--resume").err:
            assert (outputs(), manifest()) == (new, manifest("new"))
            assert list(Path("out").rglob("*.part")) == []
    assert step > 10


def test_a_bad_row_is_named_and_its_mended_shard_resumes(cli, write_corpus):
    write_corpus(30, {24: "REFUSED"})
    split()
    stopped = cli(*LINES, "out/")
    assert "in/2.jsonl, line 5: the toy refuses it" in stopped.err
    assert (stopped.status, "2 shard(s) are saved" in stopped.err) == (2, True)
    assert (list(outputs()), Path("out/_manifest.json").exists()) == (["0.jsonl", "1.jsonl"], False)
    write_corpus(30)
    split()
    assert "2 of 3 shards" in cli(*LINES, "out/", "--resume").err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("in -o out/", "holds an earlier run"),
        ("in -o out/ --resume --set scale=2", "signatures changed"),
        ("in -o out/ --resume --on-error skip", "on_error changed"),
        ("in -o out/ --resume --output-format csv", "format changed"),
        ("in/0.jsonl in/1.jsonl -o out/ --resume", "2.parquet there is the output of a shard"),
        ("in -o out/ --resume --overwrite", "pass one"),
        ("in -o mine/ --resume", "mine/1.parquet exists"),
        ("in -o in/ --overwrite", "holds the input"),
        ("in -o link/ --overwrite", "holds the input"),
        ("out/0.parquet -o out/ --overwrite", "holds the input"),
        ("in out/*.parquet -o out/ --overwrite", "holds the input"),
        ("in in.jsonl -o mine/ --overwrite --output-format jsonl", "is an input of this run"),
        ("in in/1.jsonl -o new/", "would both be scored into 1.parquet"),
        ("--candidates in/0.jsonl --references in/0.jsonl -o new/", "no parallel text files"),
        ("- -o new/", "no pipe"),
        ("in -o new/ --output-format xml", "cannot write 'xml'"),
    ],
)
def test_what_is_refused_changes_nothing(cli, shards, line, cause):
    cli(*SCORE, "-o", "out/")
    os.symlink("in", "link")
    Path("mine").mkdir()
    Path("mine/1.parquet").write_text("precious")
    os.symlink("../in", "mine/in")
    everything = lambda: {p: p.is_file() and p.read_bytes() for p in Path().rglob("*")}  # noqa: E731
    before = everything()
    refused = cli("score", "-m", "toy", *line.split())
    assert (refused.status, cause in refused.err, everything() == before) == (2, True, True)


def test_overwriting_drops_its_own_outputs_and_no_other_file(cli, shards):
    cli(*SCORE, "-o", "out/")
    Path("out/notes.parquet").write_text("precious")
    os.remove("in/2.jsonl")
    cli(*LINES, "out/", "--overwrite")
    assert list(outputs()) == ["0.jsonl", "1.jsonl", "notes.parquet"]


def test_outputs_among_the_inputs_are_not_read_back(cli, shards):
    for pattern in ("in", "in", "in/**/*"):
        assert "30 rows" in cli("score", pattern, "-m", "toy", "-o", "in/out/", "--resume").err


@pytest.mark.parametrize(
    ("meanwhile", "cause"),
    [
        (lambda: Path("out/_textmetrics/attempt").write_text("later"), "another run has taken"),
        (lambda: os.remove("out/_textmetrics/attempt"), "a worker cannot see"),
        (lambda: change_in_place("in/0.jsonl"), "was written to while it was read"),
    ],
)
def test_a_shard_is_not_published_in_doubt(cli, shards, monkeypatch, meanwhile, cause):
    score = ShardWork._score
    monkeypatch.setattr(ShardWork, "_score", lambda *args: (score(*args), meanwhile())[0])
    assert (cause in cli(*LINES, "out/").err, outputs()) == (True, {})


def test_a_stopped_folder_of_format_version_1(cli):
    shutil.copytree(FIXTURES / "folder1", ".", dirs_exist_ok=True)
    assert "1 of 2 shards were finished already" in cli(*LINES, "out/", "--resume").err
    cli(*LINES, "fresh/")
    assert (outputs(), manifest()) == (outputs("fresh"), manifest("fresh"))
    save_arrays("out/_textmetrics/0.jsonl.safetensors", "shard", 2, {}, {})
    assert "upgrade textmetrics" in cli(*LINES, "out/", "--resume").err
    Path("out/_textmetrics/run.json").write_text("{")
    assert "is damaged; pass --overwrite" in cli(*LINES, "out/", "--resume").err
    assert cli(*LINES, "out/", "--overwrite").status == 0
