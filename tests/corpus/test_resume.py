"""A run survives a kill or a full disk, and never replaces what it was not asked to."""

import json
import os
import random
import resource
import shutil
import signal
import sys
import threading
from itertools import count
from pathlib import Path

import filelock
import pyarrow.parquet as pq
import pytest

from textmetrics.cli.app import run
from textmetrics.core import storage
from textmetrics.corpus import output

pytestmark = [pytest.mark.usefixtures("toy"), pytest.mark.filterwarnings("ignore:.*fork")]

SCORE = ["score", "in.jsonl", "-m", "toy", "--chunk-rows", "8"]
FIXTURES = Path(__file__).parent / "fixtures"


def in_child(args, prepare=lambda: None):
    """The exit status of a command line in a forked process."""
    if (pid := os.fork()) == 0:
        try:
            prepare()
            os._exit(run(args))
        finally:
            os._exit(70)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def kill_at(step):
    """SIGKILL when the code that writes files reaches its ``step``-th line."""
    steps = count()

    def trace(frame, event, _):
        if frame.f_code.co_filename not in (output.__file__, storage.__file__):
            return None
        if event == "line" and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    threading.settrace(trace)
    sys.settrace(trace)


def result(name):
    return Path(name).read_bytes(), json.loads(Path(f"{name}.manifest.json").read_text())


def interrupt(name="o.jsonl", *more):
    """Leave an unfinished run: the process dies at the candidate FATAL."""
    assert in_child([*SCORE, "--set", "grave=grave", "-o", name, *more]) == -signal.SIGKILL


@pytest.mark.parametrize("suffix", ["jsonl", "csv.gz", "parquet"])
def test_killed_at_random_points_and_resumed(cli, write_corpus, suffix):
    write_corpus(30, {3: None, 17: "REFUSED"})
    score = [*SCORE, "--on-error", "skip", "-o"]
    cli(*score, f"whole.{suffix}")
    expected, name = result(f"whole.{suffix}"), Path(f"o.{suffix}")
    rng, kills = random.Random(suffix), 0
    for first in range(60, 340, 30):
        step = first + rng.randrange(30)
        while status := in_child([*score, str(name), "--resume"], lambda s=step: kill_at(s)):
            assert status == -signal.SIGKILL
            assert not name.exists() or name.read_bytes() == expected[0]
            rows = Path(f"{name}.partial/rows")
            if rows.exists():
                with rows.open("ab") as file:
                    file.write(b"half of a chunk")
            kills, step = kills + 1, rng.randrange(400)
        assert result(name) == expected
        assert sorted(map(str, Path().glob("*o.*"))) == [str(name), f"{name}.manifest.json"]
        name.unlink()
    assert kills >= 8


def test_a_full_disk_keeps_the_finished_chunks(cli, write_corpus):
    write_corpus(200)
    cli(*SCORE, "-o", "whole.jsonl")
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))  # noqa: E731
    assert in_child([*SCORE, "-o", "o.jsonl"], limit) == 1
    assert not Path("o.jsonl").exists()
    resumed = cli("score", "in.jsonl", "-m", "toy", "-o", "o.jsonl", "--resume")
    fitting = Path("whole.jsonl").read_bytes()[:5000].count(b"\n")
    assert f"resuming after {fitting // 8 * 8} rows" in resumed.err
    assert result("o.jsonl") == result("whole.jsonl")


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("", "unfinished run of"),
        ("--resume --set scale=2", "signatures changed"),
        ("--resume --keep candidate", "keep changed"),
        ("--resume --column reference=candidate", "columns changed"),
        ("--resume --chunk-rows 9", "other chunks"),
        ("--resume --on-error skip", "on_error changed"),
    ],
)
def test_another_run_is_not_resumed(cli, write_corpus, more, cause):
    write_corpus(40, {39: "FATAL"})
    interrupt("o.csv")
    refused = cli(*SCORE, "-o", "o.csv", *more.split())
    assert (refused.status, cause in refused.err) == (2, True)
    assert "resuming" in cli(*SCORE, "-o", "o.csv", "--resume").err


def test_an_input_is_known_by_its_content(cli, write_corpus):
    write_corpus(40, {0: "cat", 39: "FATAL"})
    interrupt()
    before = os.stat("in.jsonl")
    write_corpus(40, {0: "dog", 39: "FATAL"})
    os.utime("in.jsonl", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "in.jsonl has changed" in cli(*SCORE, "-o", "o.jsonl", "--resume").err
    write_corpus(40, {0: "cat", 39: "FATAL"})
    assert cli(*SCORE, "-o", "o.jsonl", "--resume").status == 0


def damage(path, rng):
    data = bytearray(path.read_bytes())
    at = rng.randrange(len(data))
    digits = [place for place, byte in enumerate(data) if chr(byte).isdigit()]
    match rng.randrange(6):
        case 0:
            data[at : at + 4096] = bytes(len(data[at : at + 4096]))
        case 1:
            data[at] ^= 1 << rng.randrange(8)
        case 2:
            del data[at:]
        case 3:
            data[at:at] = rng.randbytes(rng.randrange(1, 9))
        case 4:
            data[rng.choice(digits)] = rng.choice(b"0123456789")
        case 5:
            return path.unlink()
    path.write_bytes(data)


@pytest.mark.parametrize("name", ["o.jsonl", "o.csv", "o.jsonl.xz", "o.parquet"])
def test_damaged_files_resume_to_the_whole_output_or_are_refused(cli, write_corpus, name):
    write_corpus(40, {39: "FATAL"})
    assert cli(*SCORE, "-o", f"whole{name}").status == 0
    interrupt(name)
    shutil.move(partial := Path(f"{name}.partial"), "stopped")
    rng = random.Random(name)
    for _ in range(50):
        shutil.rmtree(partial, ignore_errors=True)
        shutil.copytree("stopped", partial)
        damage(partial / (damaged := rng.choice(["rows", "rows", "chunks", "state.json"])), rng)
        resumed = cli(*SCORE, "-o", name, "--resume")
        if resumed.status:
            assert (resumed.status, damaged, Path(name).exists()) == (2, "state.json", False)
            continue
        assert result(name) == result(f"whole{name}")
        Path(name).unlink()
        Path(f"{name}.manifest.json").unlink()


def test_the_chunks_before_the_damage_are_kept(cli, write_corpus):
    write_corpus(40, {39: "FATAL"})
    interrupt()
    rows = Path("o.jsonl.partial/rows")
    rows.write_bytes(rows.read_bytes().replace(b'"id":17', b'"id":71'))
    assert "resuming after 16 rows" in cli(*SCORE, "-o", "o.jsonl", "--resume").err


def test_a_run_that_met_a_bad_row_can_go_on_past_it(cli, write_corpus):
    write_corpus(40, {30: "REFUSED"})
    for name in ("o.jsonl", "again.jsonl"):
        assert "24 rows are saved" in cli(*SCORE, "-o", name).err
    resumed = cli(*SCORE, "-o", "o.jsonl", "--resume", "--on-error", "skip")
    assert "resuming after 24 rows" in resumed.err
    assert (result("o.jsonl")[1]["rows"], result("o.jsonl")[1]["skipped"]) == (40, 1)
    write_corpus(40)
    assert cli(*SCORE, "-o", "again.jsonl").status == 0


def test_a_finished_run_is_left_alone(cli, write_corpus):
    write_corpus(10)
    cli(*SCORE, "-o", "o.jsonl", "--resume")
    stamp = lambda: (os.stat("o.jsonl").st_ino, os.stat("o.jsonl").st_mtime_ns)  # noqa: E731
    before = stamp()
    assert "finished already" in cli(*SCORE, "-o", "o.jsonl", "--resume").err
    assert "o.jsonl exists" in cli(*SCORE, "-o", "o.jsonl").err
    assert "signatures changed" in cli(*SCORE, "-o", "o.jsonl", "--resume", "--set", "scale=2").err
    assert stamp() == before
    assert cli(*SCORE, "-o", "o.jsonl", "--overwrite", "--set", "scale=2").status == 0
    assert stamp() != before


def test_inputs_and_other_files_are_never_replaced(cli, write_corpus):
    write_corpus(10)
    before = Path("in.jsonl").read_bytes()
    os.symlink("in.jsonl", "soft.jsonl")
    os.link("in.jsonl", "hard.jsonl")
    for name in ("in.jsonl", "./in.jsonl", "soft.jsonl", "hard.jsonl"):
        assert "is an input" in cli(*SCORE, "-o", name, "--overwrite").err
    assert "is an input" in cli("score", ".", "-m", "toy", "-o", "in.jsonl", "--overwrite").err
    assert Path("in.jsonl").read_bytes() == before
    Path("mine.csv").write_text("precious")
    assert cli(*SCORE, "-o", "mine.csv", "--resume").status == 2
    assert Path("mine.csv").read_text() == "precious"


def test_a_result_in_the_input_folder_is_not_read_back(cli, write_corpus):
    write_corpus(10)
    for flag in ("--resume", "--resume", "--overwrite"):
        assert "10 rows in o.jsonl" in cli("score", ".", "-m", "toy", "-o", "o.jsonl", flag).err


def test_two_runs_cannot_share_an_output(cli, write_corpus):
    write_corpus(10)
    Path("o.jsonl.partial").mkdir()
    with filelock.FileLock("o.jsonl.partial/lock"):
        assert "another run is writing" in cli(*SCORE, "-o", "o.jsonl").err


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_state_of_format_version_2(cli, suffix):
    shutil.copytree(FIXTURES / "version2", ".", dirs_exist_ok=True)
    score = ["score", "in.jsonl", "-m", "toy", "--chunk-rows", "4", "--on-error", "skip", "-o"]
    resumed = cli(*score, f"o.{suffix}", "--resume")
    assert "resuming after 4 rows" in resumed.err
    cli(*score, f"whole.{suffix}")
    assert result(f"o.{suffix}") == result(f"whole.{suffix}")


def test_state_and_manifest_of_format_version_1(cli):
    shutil.copytree(FIXTURES / "version1", ".", dirs_exist_ok=True)
    assert "finished already" in cli(*SCORE, "-o", "whole.jsonl", "--resume").err
    assert "resuming after 8 rows" in cli(*SCORE, "-o", "o.jsonl", "--resume").err
    assert Path("o.jsonl").read_bytes() == Path("whole.jsonl").read_bytes()
    assert "resuming after 8 rows" in cli(*SCORE, "-o", "o.parquet", "--resume").err
    cli(*SCORE, "-o", "whole.parquet")
    assert pq.read_table("o.parquet") == pq.read_table("whole.parquet")
