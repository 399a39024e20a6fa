"""Write wmt23_mqm out as mt-metrics-eval lays a test set out, for `compare` and `correlate`."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from benchmarks.common import data_parser, read_set

# The set has one reference for each pair, under these names at WMT.
REFERENCES = {"en-de": "refA", "he-en": "refB", "zh-en": "refA"}


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")


def write_pair(root: Path, pair: str, systems: dict[str, list[dict]]) -> None:
    """Each system has a record for each segment, in one order."""
    first, reference = next(iter(systems.values())), REFERENCES[pair]
    write_lines(root / f"sources/{pair}.txt", (row["source"] for row in first))
    write_lines(root / f"references/{pair}.{reference}.txt", (r["references"][0] for r in first))
    for system, rows in systems.items():
        write_lines(root / f"system-outputs/{pair}/{system}.txt", (r["candidate"] for r in rows))


def write_scores(root: Path, pair: str, systems: dict[str, list[dict]]) -> None:
    rows = [row for own in systems.values() for row in own]
    lines = (f"{row['system']}\t{row['human']['mqm']}" for row in rows)
    write_lines(root / f"human-scores/{pair}.mqm.seg.score", lines)
    for metric in rows[0]["published"]:
        against = "src" if metric == "CometKiwi" else REFERENCES[pair]
        lines = (f"{row['system']}\t{row['published'][metric]}" for row in rows)
        write_lines(root / f"metric-scores/{pair}/{metric}-{against}.seg.score", lines)


def by_system(records: Iterable[dict], subset: str) -> dict[str, list[dict]]:
    systems = defaultdict(list)
    for record in sorted(records, key=lambda row: (len(row["doc_id"]), row["doc_id"])):
        if record["subset"] == subset:
            systems[record["system"]].append(record)
    return systems


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("folder", type=Path, help="where to write")
    args = parser.parse_args()
    records = read_set(args.data, "wmt23_mqm")
    for pair in REFERENCES:
        write_pair(args.folder, pair, systems := by_system(records, pair))
        write_scores(args.folder, pair, systems)


if __name__ == "__main__":
    main()
