"""As many distinct sentence pairs as a benchmark needs, from real translations."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import read_set


def _halves(text: str) -> tuple[str, str]:
    words = text.split()
    return " ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])


def distinct_pairs(data: Path, count: int) -> Iterator[tuple[str, str]]:
    """The first half of one WMT pair joined to the second half of another, on both sides.

    No candidate and no reference occurs twice, so nothing is saved by scoring a text once.
    """
    rows = [row for year in (15, 16, 17) for row in read_set(data, f"wmt{year}_da")]
    halves = [(_halves(row["candidate"]), _halves(row["references"][0])) for row in rows]
    rng, seen = random.Random(0), set[int]()
    while count:
        first, second = rng.sample(halves, 2)
        candidate, reference = (f"{a[0]} {b[1]}" for a, b in zip(first, second, strict=True))
        if seen.isdisjoint(keys := (hash(candidate), hash(reference))):
            seen.update(keys)
            count -= 1
            yield candidate, reference


def write_pairs(data: Path, count: int, path: Path) -> None:
    with path.open("w") as file:
        for row, (candidate, reference) in enumerate(distinct_pairs(data, count)):
            record = {"id": row, "candidate": candidate, "references": [reference]}
            file.write(json.dumps(record, ensure_ascii=False) + "\n")
