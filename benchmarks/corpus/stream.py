"""`textmetrics score` on a large file, against one call on the same rows in memory.

The command is timed from outside, with its start-up, hashing, parsing and synced writes. The call
is timed alone, with the metric loaded and warm.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import textmetrics as tm
from benchmarks.common import best_of, data_parser, hardware, markdown_table
from benchmarks.corpus.pairs import write_pairs
from textmetrics.io.inputs import Inputs


def in_memory(spec: str, path: Path) -> tuple[float, np.ndarray]:
    fields = Inputs([path]).read().fields(["candidates", "references"])
    metric = tm.load(spec)
    metric.score(["warming up"], references=["the kernels"])
    seconds, scores = best_of(lambda: metric.score(**fields), repeats=1)
    return seconds, scores.values


def command(spec: str, path: Path, output: Path, *more: str) -> tuple[float, float]:
    """Seconds, and the peak resident megabytes."""
    args = ["-m", "textmetrics", "score", str(path), "-m", spec, "-o", str(output), "-q", *more]
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *args], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - start, usage.ru_maxrss / (
        1e6 if sys.platform == "darwin" else 976.6
    )


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--metric", default="moverscore:preset=fast")
    parser.add_argument("--ray", action="store_true", help="also run on a local Ray")
    args = parser.parse_args()

    # Whatever is large runs in another process: a child's peak memory starts at its parent's.
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with pool, tempfile.TemporaryDirectory() as name:
        whole, tenth = Path(name, "whole.jsonl"), Path(name, "tenth.jsonl")
        pool.submit(write_pairs, args.data, args.rows, whole).result()
        with whole.open() as lines, tenth.open("w") as file:
            file.writelines(islice(lines, args.rows // 10))
        seconds, expected = pool.submit(in_memory, args.metric, whole).result()
        rate = args.rows / seconds

        runs = [("command", args.rows // 10, tenth, ()), ("command", args.rows, whole, ())]
        runs += [("command, --ray", args.rows, whole, ("--ray",))] * args.ray
        outputs = [Path(name, f"out{index}.jsonl") for index in range(len(runs))]
        table = [["in memory", f"{args.rows:,}", f"{seconds:.1f}", f"{rate:,.0f}", "100%", ""]]
        for (label, rows, path, more), output in zip(runs, outputs, strict=True):
            seconds, peak = command(args.metric, path, output, *more)
            speed = [f"{seconds:.1f}", f"{rows / seconds:,.0f}", f"{rows / seconds / rate:.0%}"]
            table.append([label, f"{rows:,}", *speed, "" if more else f"{peak:.0f}"])
        column = args.metric.partition(":")[0]
        for (_, rows, _, _), output in zip(runs, outputs, strict=True):
            values = [v for rows in Inputs([output]).chunks(65536) for v in rows.column(column)]
            np.testing.assert_allclose(values, expected[:rows], rtol=0, atol=1e-5)
    print(f"{args.metric}; {hardware()}\n")
    print(markdown_table(["Run", "Pairs", "Seconds", "Pairs/s", "Of in-memory", "Peak MB"], table))


if __name__ == "__main__":
    main()
