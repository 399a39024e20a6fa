"""TER and `compare` against sacreBLEU, in CPU time on one thread, with the results checked."""

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from sacrebleu.metrics import TER

import textmetrics as tm
from benchmarks.common import best_of, data_parser, hardware, markdown_table, read_set
from benchmarks.evaluation.wmt_folder import by_system, write_pair
from textmetrics.evaluation import compare

SEGMENTS = 2000
METRICS = ["bleu", "chrf"]


def children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def command(*words: object) -> str:
    line, one_thread = [sys.executable, "-m", *map(str, words)], {"OMP_NUM_THREADS": "1"}
    return subprocess.check_output(line, text=True, env=os.environ | one_thread)


def ter(data: Path, rounds: int) -> list[tuple[str, float, float]]:
    records = read_set(data, "wmt17_da")
    candidates, references = ([row[key] for row in records] for key in ("candidate", "references"))
    score = partial(tm.load("ter", threads=1).score, candidates, references=references)
    ours, found = best_of(score, rounds, time.process_time)
    theirs, expected = best_of(
        lambda: list(map(TER().sentence_score, candidates, references)), rounds, time.process_time
    )
    assert found.values.tolist() == [each.score for each in expected]
    return [(f"TER, {len(records):,} rows, all equal", theirs, ours)]


def paired(data: Path, rounds: int) -> list[tuple[str, float, float]]:
    """No one set has 15 systems on 2,000 segments, so two are joined, system by system."""
    first = by_system(read_set(data, "wmt23_mqm"), "zh-en")
    second = by_system(read_set(data, "wmt2122_mqm"), "wmt22:en-de").values()
    systems = {name: (first[name] + b)[:SEGMENTS] for name, b in zip(first, second, strict=True)}
    baseline = next(iter(systems))
    with tempfile.TemporaryDirectory() as name:
        write_pair(root := Path(name), "zh-en", systems)
        files = [root / f"system-outputs/zh-en/{system}.txt" for system in systems]
        peer = ["sacrebleu", root / "references/zh-en.refA.txt", "-i", *files, "-m", "bleu", "chrf"]
        peer += ["--paired-bs", "--paired-jobs=1", "--quiet", "--format=text", "--width=4"]
        own = ["textmetrics", "compare", root, "-m", "bleu", "-m", "chrf", "--threads=1", "--json"]
        same = partial(command, *own, "--baseline", baseline, "--trials=0")
        call = partial(compare, root, METRICS, baseline=baseline, trials=0, threads=1)
        runs = [(partial(command, *peer), children), (same, children), (call, time.process_time)]
        runs.append((partial(command, *own), children))
        timings = [[best_of(run, 1, clock) for run, clock in runs] for _ in range(rounds)]
    theirs, ours, called, everything = np.min([[t for t, _ in each] for each in timings], axis=0)
    (_, table), found = timings[0][0], json.loads(timings[0][1][1])
    values = {(each["metric"], each["system"]): each["value"] for each in found["standings"]}
    p = {
        (t["metric"], t[k]): t["p_bootstrap"] for t in found["tests"] for k in ("system", "versus")
    }
    scores = re.findall(r"([\d.]+) \([\d.]+ ±", table)
    for (system, metric), score in zip(product(systems, METRICS), scores, strict=True):
        assert f"{values[metric, system]:.4f}" == score
    tested = product(list(systems)[1:], METRICS)
    for (system, metric), peer_p in zip(tested, re.findall(r"p = ([\d.]+)", table), strict=True):
        if float(peer_p) > 0.002:
            print(f"{metric}, {system}: our p is {p[metric, system]:.4f}, sacreBLEU's {peer_p}")
    return [
        ("compare, the same tests, the whole command", theirs, ours),
        ("compare, the same tests, called from Python", theirs, called),
        ("compare at its defaults, the whole command", theirs, everything),
    ]


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["ter", "paired"])
    args = parser.parse_args()
    parts = [part for part in (ter, paired) if args.only in (None, part.__name__)]
    rows = [row for part in parts for row in part(args.data, args.rounds)]
    cells = ((name, theirs, ours, f"{theirs / ours:.1f}×") for name, theirs, ours in rows)
    print(hardware(), markdown_table(["", "sacreBLEU, s", "Ours, s", "Ratio"], cells), sep="\n")


if __name__ == "__main__":
    main()
