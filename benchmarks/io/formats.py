"""Rows a second that one core reads or writes, in each format. They bound a run on Ray."""

import csv
import gzip
import tempfile
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.common import best_of, data_parser, hardware, markdown_table
from benchmarks.corpus.pairs import distinct_pairs, write_pairs
from textmetrics.corpus.chunks import Chunks
from textmetrics.io.inputs import Inputs
from textmetrics.io.targets import make_writer
from textmetrics.io.writers import CARRIED, FIGURE, FLAGS

ROWS, CHUNK_ROWS = 16 * 8192, 8192


def rate(run: Callable[[], object]) -> str:
    return f"{ROWS / best_of(run, clock=time.process_time)[0]:,.0f}"


def reading(source: Inputs) -> str:
    needed = ["candidates", "references"]
    return rate(lambda: deque(Chunks(source, CHUNK_ROWS, needed).after(0), maxlen=0))


def writing(format: str, compression: str | None, folder: Path) -> str:
    writer = make_writer(format, compression, {"id": CARRIED, "m": FIGURE, "m.flags": FLAGS}, {})
    values = np.random.default_rng(0).random(CHUNK_ROWS)
    chunk = {"id": list(range(CHUNK_ROWS)), "m": values, "m.flags": [()] * CHUNK_ROWS}

    def run() -> None:
        with (folder / "rows").open("wb") as file:
            file.writelines(writer.encode(chunk) for _ in range(ROWS // CHUNK_ROWS))
        writer.finish(folder / "rows")

    return rate(run)


def main() -> None:
    data = data_parser(__doc__).parse_args().data
    pairs = list(distinct_pairs(data, ROWS))
    candidates, references = zip(*pairs, strict=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_pairs(data, ROWS, folder / "a.jsonl")
        (folder / "a.jsonl.gz").write_bytes(gzip.compress((folder / "a.jsonl").read_bytes(), 1))
        with (folder / "a.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("candidate", "reference"), *pairs])
        table = pa.table({"candidate": candidates, "reference": references})
        pq.write_table(table, folder / "a.parquet")
        for field, texts in (("candidates", candidates), ("references", references)):
            (folder / field).write_text("\n".join(texts))
        parallel = {field: [folder / field] for field in ("candidates", "references")}
        rows = [
            [label, reading(Inputs([folder / file])), writing(format, compression, folder)]
            for label, file, format, compression in [
                ("JSON Lines", "a.jsonl", "jsonl", None),
                ("JSON Lines, gzip", "a.jsonl.gz", "jsonl", "gzip"),
                ("CSV", "a.csv", "csv", None),
                ("Parquet", "a.parquet", "parquet", None),
            ]
        ]
        rows.append(["Parallel text", reading(Inputs(parallel=parallel)), ""])
    print(f"{ROWS:,} sentence pairs, CPU time; {hardware()}\n")
    print(markdown_table(["Format", "Rows/s read", "Rows/s written"], rows))


if __name__ == "__main__":
    main()
