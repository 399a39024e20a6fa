"""`fast` in batches, beside an earlier release: CPU time on one thread, on WMT17.

    python -m benchmarks.metrics.against_release DATA_FOLDER CHECKOUT

CHECKOUT has that release with its extension built in place. Each round is a new process, which
warms up on other rows and then scores texts that it has not seen.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.common import data_parser, hardware, markdown_table, read_set

ROUND = """
import json, sys, time, warnings
import textmetrics as tm
warnings.simplefilter("ignore")
metric, (warm, timed) = tm.load("moverscore:preset=fast", threads=1), json.load(sys.stdin)
metric.score(**warm)
start = time.process_time()
values = metric.score(**timed).values
print(json.dumps([time.process_time() - start, values.tolist()]))
"""


def columns(data, name):
    texts = {row["references"][0]: row["candidate"] for row in read_set(data, name)}
    return {"candidates": list(texts.values()), "references": list(texts)}


def main():
    parser = data_parser(__doc__)
    parser.add_argument("checkout", type=Path)
    args = parser.parse_args()
    given = json.dumps([columns(args.data, name) for name in ("wmt16_da", "wmt17_da")])
    folders = {"The release": args.checkout, "Now": Path(__file__).parents[2]}
    seconds, values = {name: [] for name in folders}, {}
    for _ in range(5):
        for name, folder in folders.items():
            printed = subprocess.check_output(
                [sys.executable, "-c", ROUND], input=given, cwd=folder, text=True
            )
            took, values[name] = json.loads(printed)
            seconds[name].append(took / len(values[name]))
    slow = min(seconds["The release"])
    rows = [
        [name, f"{1e6 * min(own):.0f}", f"{slow / min(own):.2f}×"] for name, own in seconds.items()
    ]
    print(hardware(), markdown_table(["", "µs a pair", "Speed"], rows), sep="\n\n")
    # The rest have signs, accents or numbers that the release did not read.
    same = np.isclose(*values.values(), rtol=0, atol=1e-6)
    print(f"\n{same.mean():.0%} of the {len(same):,} scores are equal")


if __name__ == "__main__":
    main()
