"""A real Ray on loopback gives what a local run gives."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import textmetrics as tm
from tests.corpus.test_folder import manifest, outputs, split
from tests.corpus.test_set_level import set_level_run
from textmetrics.corpus import Scorer, ray_pool
from textmetrics.corpus.local_ray import import_ray, start_local_ray
from textmetrics.corpus.on_ray import RayEngine

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("toy")]

SCORE = ["score", "in.jsonl", "--chunk-rows", "8"]
TESTS = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def ray():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", f"{TESTS / 'plugin'}{os.pathsep}{TESTS.parent}")
        start_local_ray(num_cpus=2, object_store_memory=400 << 20)
    yield import_ray("ray.data")
    import_ray().shutdown()


def result(name):
    return Path(name).read_bytes(), json.loads(Path(f"{name}.manifest.json").read_text())


def test_the_command_starts_its_own_ray_and_reads_a_pipe(cli, write_corpus):
    write_corpus(20)
    command = [sys.executable, "-m", "textmetrics", "score", "--ray", "-", "-m", "toy"]
    environment = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    piped = Path("in.jsonl").read_text()
    done = subprocess.run(command, input=piped, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, cli(*SCORE, "-m", "toy").out), done.stderr


def test_ray_stays_on_loopback_without_its_api_server(ray):
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    assert "raylet" in ray._private.worker._global_node.all_processes
    assert "dashboard" not in ray._private.worker._global_node.all_processes


def test_a_lost_worker_changes_nothing(ray, cli, write_corpus, tmp_path):
    write_corpus(300, {5: None, 150: "FATAL", 200: "REFUSED"})
    score = [*SCORE, "-m", "toy", "--on-error", "skip", "-o"]
    cli(*score, "local.jsonl")
    done = cli(*score, "ray.jsonl", "--ray", "--set", f"grave={tmp_path / 'grave'}")
    assert (done.status, Path("grave").exists()) == (0, True), done.err
    assert result("ray.jsonl") == result("local.jsonl")


def test_a_bad_row_stops_in_its_turn_and_the_run_resumes(ray, cli, write_corpus):
    write_corpus(100, {50: "REFUSED", 90: None})
    stopped = cli(*SCORE, "-m", "toy", "-o", "ray.parquet", "--ray")
    assert (stopped.status, "line 51: the toy refuses it" in stopped.err) == (2, True)
    skip = [*SCORE, "-m", "toy", "--on-error", "skip", "-o"]
    assert "resuming after 48 rows" in cli(*skip, "ray.parquet", "--ray", "--resume").err
    cli(*skip, "local.parquet")
    assert result("ray.parquet") == result("local.parquet")


def test_distributed_idf(ray, cli, write_corpus, tiny_vectors):
    rows = write_corpus(60)
    score = [*SCORE, "-m", f"moverscore:encoder={tiny_vectors},idf=references", "-o"]
    cli(*score, "local.csv")
    assert cli(*score, "ray.csv", "--ray", "--actors", 1).status == 0
    assert result("ray.csv") == result("local.csv")
    cli("idf", "fit", "in.jsonl", "--encoder", tiny_vectors, "-o", "table", "--ray")
    texts = [row["references"][0] for row in rows]
    assert tm.Idf.load("table") == tm.Idf.fit(texts, encoder=tiny_vectors)


def test_set_level_metrics(ray, cli, write_corpus, tiny_vectors):
    *_, score = set_level_run(write_corpus, tiny_vectors)
    cli(*score, "-o", "local.jsonl")
    assert cli(*score, "-o", "ray.jsonl", "--ray", "--actors", 1).status == 0
    assert result("ray.jsonl") == result("local.jsonl")


def test_workers_fit_score_and_write_shards(ray, cli, write_corpus, tiny_vectors):
    write_corpus(30, {12: "REFUSED"})
    split()
    score = ["score", "in", "-m", "toy", "-m", f"bertscore:encoder={tiny_vectors},idf=references"]
    assert (
        "in/1.jsonl, line 3: the toy" in cli(*score[:4], "-o", "bad/", "--ray", "--actors", 1).err
    )
    score += ["--on-error", "skip", "-o"]
    cli(*score, "local/")
    assert cli(*score, "out/", "--ray").status == 0
    assert (outputs(), manifest()) == (outputs("local"), manifest("local"))


def test_a_shard_that_always_kills_its_actor_ends_the_run(ray, monkeypatch):
    monkeypatch.setattr(ray_pool, "RETRIES", 1)
    with RayEngine("local", 1, 1, None) as engine, pytest.raises(OSError, match="could not finish"):
        list(engine.each(os._exit, [1]))


def test_actors_that_cannot_fit_are_refused(ray, cli, write_corpus):
    write_corpus(1)
    for more in (["--actors", 3], ["--threads", 3]):
        assert "Ray has room for" in cli(*SCORE, "-m", "toy", "--ray", *more).err


@pytest.mark.parametrize("batch_format", ["numpy", "pyarrow"])
def test_map_batches(ray, cli, write_corpus, batch_format):
    rows = write_corpus(40)
    scored = ray.data.from_items(rows, override_num_blocks=8).map_batches(
        Scorer,
        fn_constructor_args=["toy"],
        batch_size=3,
        batch_format=batch_format,
        compute=ray.data.ActorPoolStrategy(size=1),
        num_cpus=1,
    )
    expected = map(json.loads, cli(*SCORE, "-m", "toy").out.splitlines())
    assert sorted(scored.take_all(), key=lambda row: row["id"]) == [
        row | scores for row, scores in zip(rows, expected, strict=True)
    ]
