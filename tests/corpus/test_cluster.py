"""A real S3 server and two real Ray nodes, all on loopback."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.corpus.loopback import BUCKET, s3_server, two_nodes, wait_until
from tests.corpus.test_folder import assert_same_figures
from tests.corpus.test_resume import result

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("toy")]


@pytest.fixture(scope="module")
def s3():
    with s3_server() as store:
        yield store


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def addresses_in_use():
    """Both ends of every socket of the processes that were started here."""
    import psutil

    found = set()
    for process in psutil.Process().children(recursive=True):
        try:
            sockets = process.net_connections()
        except psutil.NoSuchProcess:
            continue
        found |= {end.ip for own in sockets for end in (own.laddr, own.raddr) if end}
    return {address.removeprefix("::ffff:") for address in found}


@contextmanager
def driver(*args):
    with Path("driver.log").open("w") as log:
        process = subprocess.Popen([sys.executable, "-m", "textmetrics", *args], stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print(Path("driver.log").read_text())


def test_forty_shards_with_a_node_killed_and_the_driver_killed(s3, cli, write_corpus, tmp_path):
    # Shards 0 and 10 hold one actor each until a gate opens, and shard 25 until a second does.
    first, second = tmp_path / "first", tmp_path / "second"
    gates = {3: f"WAIT {first}", 503: f"WAIT {first}", 1253: f"WAIT {second}"}
    rows = write_corpus(2000, gates | {700: None})
    s3.pipe({f"{BUCKET}/in/{n:02}.jsonl": as_lines(rows[50 * n :][:50]) for n in range(40)})
    options = ["-m", "toy", "-m", "chrf", "--on-error", "skip", "--chunk-rows", "16"]
    score = ["score", f"{BUCKET}/in/*.jsonl", *options, "-o", f"{BUCKET}/out/", "--resume"]

    def published(ending):
        return {
            n: i for n, i in s3.find(f"{BUCKET}/out", detail=True).items() if n.endswith(ending)
        }

    with two_nodes() as cluster:
        score += ["--ray", cluster.address]
        with driver(*score) as process:
            wait_until(lambda: len(published(".safetensors")) == 9, process)
            assert addresses_in_use() == {"127.0.0.1"}
            assert "dashboard" not in cluster.head_node.all_processes
            cluster.remove_node(*cluster.worker_nodes, allow_graceful=False)
            wait_until(lambda: "actor was lost" in Path("driver.log").read_text(), process)
            first.touch()
            wait_until(lambda: len(published(".safetensors")) == 25, process)
        before = published(".parquet")
        assert (len(before), published("_manifest.json")) == (25, {})
        second.touch()
        with driver(*score) as process:
            assert process.wait(300) == 0
    # The dead driver's actor may have finished its shard before Ray ended it.
    said = Path("driver.log").read_text()
    assert any(f"{count} of 40 shards were finished already" in said for count in (25, 26))
    after = published(".parquet")
    assert {name: after[name] for name in before} == before

    assert cli("score", "in.jsonl", *options, "-o", "local.parquet").status == 0
    table = pa.concat_tables(pq.read_table(pa.py_buffer(s3.cat(n))) for n in sorted(after))
    assert table["id"].to_pylist() == list(range(2000))
    assert table.drop_columns("error") == pq.read_table("local.parquet").drop_columns("error")
    assert table["error"][700].as_py().startswith(f"{BUCKET}/in/14.jsonl, line 1: ")
    manifest = json.loads(s3.cat(f"{BUCKET}/out/_manifest.json"))
    assert_same_figures(manifest, result("local.parquet")[1])


def test_one_object_to_one_object(s3, cli, write_corpus, monkeypatch):
    monkeypatch.setenv("TEXTMETRICS_CACHE", "cache")
    rows = write_corpus(40, {30: "REFUSED"})
    with s3.open(name := f"{BUCKET}/one/in.parquet", "wb") as file:
        pq.write_table(pa.Table.from_pylist(rows), file, row_group_size=7)
    score = ["score", name, "-m", "toy", "--chunk-rows", "8", "-o"]
    output = f"{BUCKET}/one/o.parquet"
    assert f"{name}, row 31: the toy refuses it" in cli(*score, output).err
    assert s3.ls(f"{BUCKET}/one") == [name.removeprefix("s3://")]
    score = [*score[:-1], "--on-error", "skip", "-o"]
    assert "resuming after 24 rows" in cli(*score, output, "--resume").err
    cli(*score, "local.parquet")
    found = s3.cat(output), json.loads(s3.cat(f"{output}.manifest.json"))
    assert found == result("local.parquet")
    assert "finished already" in cli(*score, output, "--resume").err
    assert "is an input" in cli(*score, name, "--overwrite").err
    with s3.open(name, "wb") as file:
        pq.write_table(pa.Table.from_pylist(rows[::-1]), file)
    assert "in.parquet has changed" in cli(*score, output, "--resume").err


def test_a_changed_object_is_scored_again(s3, cli):
    row = {"candidate": "cat", "reference": "cat"}
    s3.pipe({f"{BUCKET}/two/{name}.jsonl": as_lines([row]) for name in "ab"})
    score = ["score", f"{BUCKET}/two", "-m", "toy", "-o", f"{BUCKET}/two/out/", "--resume"]
    assert "toy: 1.0000" in cli(*score).err
    s3.pipe(f"{BUCKET}/two/b.jsonl", as_lines([row | {"candidate": "dog"}]))
    again = cli(*score).err
    assert ("1 of 2 shards were finished" in again, "toy: 0.5000" in again) == (True, True)


def test_a_wrong_key_is_refused_in_plain_words(s3):
    s3.pipe(name := f"{BUCKET}/three.jsonl", b"{}")
    command = [sys.executable, "-m", "textmetrics", "score", name, "-m", "toy"]
    environment = os.environ | {"AWS_SECRET_ACCESS_KEY": "hunter2"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, "hunter2" in done.stderr) == (2, False)
    assert done.stderr.startswith(f"error: cannot read {name}: ")
