"""The trained metrics' speed on one thread, on WMT17 pairs in which no text repeats.

``--earlier`` is a checkpoint to time ``bleurt`` against, such as the first release's.
"""

import os
import subprocess
import sys
import time
from collections import Counter

import textmetrics as tm
from benchmarks.common import data_parser, hardware, markdown_table, read_set, sample

TUNED, PAIRS, ROUNDS = "moverscore:preset=tuned", 200, 4


def cold_command():
    """The seconds and megabytes that a new process takes to score one pair."""
    command = [sys.executable, "-m", "textmetrics", "score", "-", "-q", "-m", TUNED]
    start = time.perf_counter()
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    child.stdin.write(b'{"candidate": "Fog delayed the boat.", "reference": "The boat was late."}')
    child.stdin.close()
    _, child.returncode, usage = os.wait4(child.pid, 0)
    assert child.returncode == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--earlier", metavar="FILE")
    args = parser.parse_args()
    # First, since a child's peak counts what this process held when it forked.
    cold = min(cold_command() for _ in range(3))
    rows = {row["references"][0]: row for row in read_set(args.data, "wmt17_da")}
    rows = sample(list(rows.values()), PAIRS + 8)
    specs = ["moverscore:preset=v1", "moverscore", TUNED, "bleurt:dtype=int8"]
    specs += [f"bleurt:dtype=int8,checkpoint={args.earlier}"] * bool(args.earlier)
    metrics, seconds = [tm.load(spec, threads=1) for spec in specs], Counter()
    for turn, part in enumerate([rows[PAIRS:], *(rows[k:PAIRS:ROUNDS] for k in range(ROUNDS))]):
        candidates, references = ([row[key] for row in part] for key in ("candidate", "references"))
        for spec, metric in zip(specs, metrics, strict=True):
            start = time.process_time()
            metric.score(candidates, references=references)
            seconds[spec] += (time.process_time() - start) * bool(turn)  # the first turn warms up
    table = [
        [spec, f"{PAIRS / own:.1f}", f"{seconds[specs[0]] / own:.1f}"]
        for spec, own in seconds.items()
    ]
    print(markdown_table(["Metric", "Pairs a CPU second", "Times `v1`"], table))
    print("\nA cold command: {:.2f} s, {:.0f} MB; {}".format(*cold, hardware()))


if __name__ == "__main__":
    main()
