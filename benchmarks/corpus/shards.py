"""CPU time of the driver and of the workers, from a bucket of shards to a bucket of scores.

The corpus is scored at two sizes, ten times apart, on two Ray nodes and an S3 server on loopback.
The driver's time is that of its whole process, start-up included. The actors' is sampled each
second, so a little of it is missed. Needs what `make test-full` installs.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import textmetrics as tm
from benchmarks.common import data_parser, hardware, markdown_table
from benchmarks.corpus.loopback import BUCKET, s3_server, two_nodes
from benchmarks.corpus.pairs import distinct_pairs


def cpu_by_process() -> dict[int, tuple[bool, float]]:
    """For each process below this one, whether it is an actor, and its CPU seconds."""
    found = {}
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            is_actor = "ray::_Actor" in " ".join(process.cmdline())
            found[process.pid] = is_actor, sum(process.cpu_times()[:2])
    return found


def measure(*args: str) -> tuple[float, float, float, float]:
    """Seconds on the clock, and of CPU in the driver, the actors, and Ray and the server."""
    before, start = cpu_by_process(), time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "textmetrics", "score", "-q", *args])
    last, actors = {}, set()
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        last |= cpu_by_process()
        actors |= {pid for pid, (is_actor, _) in last.items() if is_actor}
        time.sleep(1)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    used = {pid: cpu - before.get(pid, (False, 0))[1] for pid, (_, cpu) in last.items()}
    workers = sum(used[pid] for pid in actors)
    rest = sum(used.values()) - workers - used.get(process.pid, 0)
    return time.perf_counter() - start, ended[2].ru_utime + ended[2].ru_stime, workers, rest


def check(store: Any, output: str, spec: str, rows: int) -> None:
    """Every row is there once, and the first thousand have the scores of a call in memory."""
    manifest = json.loads(store.cat(f"{output}_manifest.json"))
    names = [output + shard["output"] for shard in manifest["shards"]]
    table = pa.concat_tables(pq.read_table(pa.py_buffer(store.cat(name))) for name in names)
    np.testing.assert_array_equal(table["id"], np.arange(rows))
    first = pq.read_table(pa.py_buffer(store.cat(manifest["run"]["input"]["files"][0]["path"])))
    texts, metric = first[:1000].to_pydict(), tm.load(spec)
    expected = metric.score(texts["candidate"], references=texts["reference"]).values
    np.testing.assert_allclose(table[metric.name][: len(expected)], expected, rtol=0, atol=1e-5)


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--shard-rows", type=int, default=50_000)
    parser.add_argument("--shards", type=int, default=4, help="of the smaller corpus")
    parser.add_argument("--metric", default="moverscore:preset=fast")
    args = parser.parse_args()

    size, most, table = args.shard_rows, 10 * args.shards, []
    with s3_server() as store:
        pairs = distinct_pairs(args.data, most * size)
        for shard in range(most):
            candidates, references = zip(*islice(pairs, size), strict=True)
            ids = range(shard * size, (shard + 1) * size)
            rows = pa.table({"id": ids, "candidate": candidates, "reference": references})
            folder = "small" if shard < args.shards else "tail"
            with store.open(f"{BUCKET}/{folder}/{shard:05}.parquet", "wb") as file:
                pq.write_table(rows, file)
        del pairs
        small, tail = f"{BUCKET}/small/*.parquet", f"{BUCKET}/tail/*.parquet"
        runs = [
            ("score", args.shards, [small]),
            ("score", most, [small, tail]),
            ("--resume, all finished", most, [small, tail, "--resume"]),
        ]
        with two_nodes() as cluster:
            for label, shards, words in runs:
                output = f"{BUCKET}/scores{shards}/"
                seconds = measure(*words, "-m", args.metric, "-o", output, "--ray", cluster.address)
                figures = [*(f"{own:.2f}" for own in seconds), f"{seconds[1] / seconds[2]:.2%}"]
                table.append([label, shards, f"{shards * size:,}", *figures])
                print(*table[-1], file=sys.stderr)
        for shards in (args.shards, most):
            check(store, f"{BUCKET}/scores{shards}/", args.metric, shards * size)
    header = ["Run", "Shards", "Pairs", "Clock", "Driver", "Actors", "Ray and S3", "Driver/actors"]
    print(f"{args.metric}; {hardware()}\n\n{markdown_table(header, table)}")


if __name__ == "__main__":
    main()
