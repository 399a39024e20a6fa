"""Peak memory at 10,000 and 100,000 distinct rows, with two layers of all-MiniLM-L6-v2 (Linux).

Each size runs in a process of its own. Both read the same stories, so the inputs cancel out.
"""

import multiprocessing
import re
from pathlib import Path

import textmetrics as tm
from benchmarks.common import data_parser, markdown_table, read_set
from textmetrics.encoders import pinned


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(data, rows):
    texts = list(
        dict.fromkeys(s for row in read_set(data, "rocstories_train") for s in row["sentences"])
    )
    assert len(texts) >= 2 * rows
    metric = tm.load("moverscore", layers=2, dtype="int8", **pinned.MINILM)
    metric.score(["warm"], references=["up"])
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak of loading
    before = megabytes("VmRSS")
    metric.score(texts[:rows], references=texts[rows : 2 * rows])
    return [f"{rows:,}", f"{before:.0f}", f"{megabytes('VmHWM'):.0f}"]


def main():
    data = data_parser(__doc__).parse_args().data
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        table = [pool.apply(measure, (data, rows)) for rows in (10_000, 100_000)]
    print(markdown_table(["Rows", "MB before scoring", "Peak MB"], table))


if __name__ == "__main__":
    main()
