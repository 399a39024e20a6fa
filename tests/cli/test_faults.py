"""Odd surroundings give no traceback and lose no result."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.usefixtures("toy")
COMMAND = f"{sys.executable} -m textmetrics"
ROWS = [{"candidate": f"語 {n}", "reference": "語 1", "human": n % 3, "m": n} for n in range(9)]


def shell(line, **variables):
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    done = subprocess.run(line, shell=True, capture_output=True, env=os.environ | variables)
    assert b"Traceback" not in done.stderr and b"Exception ignored" not in done.stderr, done.stderr
    return done


@pytest.mark.parametrize("streams", [">&-", "2>&-", "<&-", "2>/dev/full", ">/dev/full 2>&1"])
def test_a_file_is_written_whatever_the_standard_streams(streams):
    assert shell(f"{COMMAND} score in.jsonl -m toy -o o.jsonl {streams}").returncode == 0
    assert len(list(map(json.loads, Path("o.jsonl").read_text().splitlines()))) == len(ROWS)


@pytest.mark.parametrize(("stream", "cure"), [(">&-", b"is closed"), (">/dev/full", b"make room")])
@pytest.mark.parametrize("words", ["score in.jsonl -m toy", "list"])
def test_results_that_cannot_be_printed_are_an_error(words, stream, cure):
    done = shell(f"{COMMAND} {words} {stream}")
    assert done.returncode == 1 and cure in done.stderr


def test_a_narrow_encoding():
    done = shell(f"{COMMAND} score in.jsonl -m toy --keep candidate", PYTHONIOENCODING="latin-1")
    assert json.loads(done.stdout.splitlines()[0])["candidate"] == "語 0"
    done = shell(f"{COMMAND} correlate in.jsonl -m toy:name=語", PYTHONIOENCODING="latin-1")
    assert done.returncode == 0 and rb"\u8a9e" in done.stdout


@pytest.mark.parametrize(
    "name", ["\udcff.jsonl", "\udcff.parquet", "a b\n[*].csv", "x" * 230 + ".csv"]
)
def test_an_odd_name_is_written_and_read(cli, write_corpus, name):
    write_corpus(9)
    assert cli("score", "in.jsonl", "-mtoy", "--keep=candidate", "-o", name).status == 0
    assert "9 rows" in cli("score", name, "-mtoy", "--column=reference=candidate").err


def test_a_home_that_cannot_be_written():
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "HF_HOME"), "/dev/null/x")
    # The only place left for Numba's cache is then the user's own.
    nowhere["NUMBA_CACHE_LOCATOR_CLASSES"] = "UserWideCacheLocator"
    assert shell(f"{COMMAND} correlate in.jsonl --scores m", **nowhere).returncode == 0
    done = shell(f"{COMMAND} score in.jsonl -m moverscore:preset=fast", **nowhere)
    assert b"set HF_HOME" in done.stderr


def test_nanoseconds_are_kept_without_pandas():
    times = pa.array([1_700_000_000_123_456_789], pa.timestamp("ns", "UTC"))
    pq.write_table(pa.table({"hyp": ["a"], "ref": ["a"], "at": times}), "a.parquet")
    Path("pandas.py").write_text("raise ImportError")
    assert shell(f"{COMMAND} score a.parquet -m toy --keep at -o o.parquet").returncode == 0
    assert pq.read_table("o.parquet")["at"].combine_chunks() == times


PEAK = """
import sys
from benchmarks.common import megabytes
from textmetrics.cli.app import run
assert run(sys.argv[1:]) == 0 and megabytes("VmHWM") < 500, megabytes("VmHWM")
"""


@pytest.mark.full
@pytest.mark.parametrize("spec", ["moverscore:preset=fast", "chrf", "meteor"])
def test_a_row_with_50000_references_takes_little_memory(spec):
    references = [
        f"The ferry number {n} was late " + "because of the fog " * 6 for n in range(50_000)
    ]
    Path("a.jsonl").write_text(json.dumps({"candidate": "It was late.", "references": references}))
    subprocess.run([sys.executable, "-c", PEAK, "score", "a.jsonl", "-m", spec], check=True)
