"""Regenerate docs/results/agreement.md, and the signatures.json beside it."""

import json
import math
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import textmetrics as tm
from benchmarks.common import data_parser, markdown_table, sample
from benchmarks.quality.entries import Entry, all_entries, remarks
from benchmarks.quality.saved import saved_scores
from benchmarks.quality.sets import SETS, RatedSet
from textmetrics.core.columns import nested_column
from textmetrics.core.storage import atomic_path
from textmetrics.evaluation import correlate
from textmetrics.evaluation.figures import Figure, grouped
from textmetrics.evaluation.report.tables import interval, number
from textmetrics.evaluation.scoring import fit_once
from textmetrics.io.rated import RatedRows

PAGE = Path(__file__).parents[2] / "docs/results/agreement.md"
SIGNATURES = "signatures.json"
GAP = 0.02
HEAD = f"""\
# Agreement with people

Each figure is a correlation with human ratings and its 95% bootstrap interval, beside the
published figure where there is one. That is in bold if ours differs by more than {GAP}. No setting
of any metric was chosen on these sets. [{SIGNATURES}]({SIGNATURES}) has the signature of each
row, which gives its numbers even where a default has changed since. Where an IDF table is fitted on
each group, the signature is that of the first.

This page is written by `python -m benchmarks.quality.table DATA_FOLDER`, which needs the `bench`
dependency group. Scores are saved as they come, so a stopped run resumes. To add a metric, add an
entry to `benchmarks/quality/entries/`, and give `--keep` to measure only the rows that are missing.
"""
DATA = """\
## The data

The sets are not part of this project. To repeat the table, convert each to `NAME.jsonl.gz` in
[the rated-file format](../guides/evaluation.md#the-rated-file), with `subset` for the language pair
or corpus (in TAC-2008, `system` or `human`) and `doc_id` for the topic or article. Origins are
GitHub repositories. The terms are what the origin states; most origins pass on other people's data,
whose terms still hold.
"""


@dataclass(frozen=True)
class Line:
    entry: Entry
    signatures: list[str]
    figures: list[Figure]
    scored: int
    rows: int


def load_entry(entry: Entry, rows: RatedRows, data: Path, cache: Path) -> tm.Metric:
    """The entry's metric, with what it fits on the rows frozen."""
    if not isinstance(entry.spec, str):
        return entry.spec()
    if entry.train:
        return tm.load(entry.spec, checkpoint=entry.train(data, cache))
    if not entry.two_tables:
        return fit_once([tm.load(entry.spec)], rows)[0]
    fields = rows.fields(["candidates", "references"])
    sides = ([text for row in nested_column(fields[name], name) for text in row] for name in fields)
    tables = tuple(tm.Idf.fit(texts, encoder=entry.two_tables) for texts in sides)
    return tm.load(entry.spec, idf=tables)


def scored(rated: RatedSet, path: Path, entries: list[Entry], cache: Path, compute: bool):
    """Copies of the set's records with a column per entry, higher better; and the signatures."""
    rows = RatedRows.of(path).where(rated.where)
    if rated.sample:
        articles = rows.labels("doc_id")
        drawn = set(sample(sorted(set(articles)), rated.sample[1]))
        rows = rows.take([row for row, article in enumerate(articles) if article in drawn])
    groups = rows.labels(rated.group) if rated.group else [None] * len(rows)
    records, signatures = [], [[] for _ in entries]
    for group, members in grouped(range(len(rows)), groups.__getitem__).items():
        print(f"{path.name} {group or ''}", file=sys.stderr, flush=True)
        part = rows.take(members)
        metrics = [load_entry(entry, part, path.parent, cache) for entry in entries]
        needs = [*dict.fromkeys(name for metric in metrics for name in metric.usual_fields)]
        fields = part.fields(needs, [*dict.fromkeys(n for m in metrics for n in m.optional)])
        texts = {side: part.values(side) for side in rated.pair or ()}
        copies = [dict(record) for record in part.records]
        for side, candidates in (texts or part.fields(["candidates"])).items():
            values = saved_scores(metrics, {"candidates": candidates, **fields}, cache, compute)
            for index, (metric, column) in enumerate(zip(metrics, values, strict=True)):
                name = f"entry{index}.{side}" if rated.pair else f"entry{index}"
                for record, value in zip(copies, column.tolist(), strict=True):
                    record[name] = value if metric.higher_is_better else -value
        for seen, metric in zip(signatures, metrics, strict=True):
            seen.append(metric.signature)
        records += copies
    return records, signatures


def measure(
    rated: RatedSet, entries: list[Entry], data: Path, cache: Path, compute: bool = True
) -> list[Line]:
    path = data / f"{rated.sample[0] if rated.sample else rated.name}.jsonl.gz"
    records, signatures = scored(rated, path, entries, cache, compute)
    options = {"better": rated.pair[0], "worse": rated.pair[1]} if rated.pair else {}
    if rated.threshold_from:
        tuning = data / f"{rated.threshold_from}.jsonl.gz"
        options["threshold_from"] = scored(rated, tuning, entries, cache, compute)[0]
    lines = []
    for index, entry in enumerate(entries):
        figures = correlate(
            records,
            scores=f"entry{index}",
            human=rated.aspects,
            statistics=rated.statistics,
            levels=rated.level,
            group=rated.group,
            **options,
        ).figures
        shown = [each for each in figures if (each.group is not None) == rated.each_group]
        column = f"entry{index}.{rated.pair[1]}" if rated.pair else f"entry{index}"
        count = sum(not math.isnan(record[column]) for record in records)
        lines.append(Line(entry, signatures[index], shown, count, len(records)))
    return lines


def results_table(rated: RatedSet, lines: list[Line]) -> str:
    header, rows = ["Metric", "Rows"], []
    for figure in lines[0].figures:
        name = ", ".join(filter(None, (figure.group, figure.human, figure.statistic)))
        header += [name, "published"]
    for line in lines:
        published = line.entry.published.get(rated.name, [None] * len(line.figures))
        count = line.rows if line.scored == line.rows else f"{line.scored} of {line.rows}"
        rows.append([line.entry.label, count])
        for figure, theirs in zip(line.figures, published, strict=True):
            gap = theirs is not None and abs(figure.value - theirs) > GAP
            beside = "" if theirs is None else f"**{theirs:.3f}**" if gap else f"{theirs:.3f}"
            rows[-1] += [f"{number(figure.value)} {interval(figure.low, figure.high, 2)}", beside]
    return markdown_table(header, rows)


def signatures_of(lines: list[Line]) -> dict[str, str]:
    """Each entry's signature in the first group, by its label."""
    return {line.entry.label: line.signatures[0] for line in lines}


def on_page(text: str, rated: RatedSet) -> list[str]:
    """The lines of a set's section in an earlier page."""
    return text.partition(f"\n## {rated.title}\n")[2].partition("\n## ")[0].splitlines()


def line_of(lines: list[str], start: str) -> str:
    return next((line for line in lines if line.startswith(start)), "")


def section(rated: RatedSet, entries: list[Entry], lines: list[str]) -> str:
    """``lines`` hold each entry's row, as :func:`results_table` gives them."""
    rows = [line_of(lines, f"| {entry.label} |") for entry in entries]
    head = [line_of(lines, "| Metric |"), line_of(lines, "| --- |")]
    parts = [f"## {rated.title}", rated.protocol, "\n".join([*head, *rows])]
    if any(" of " in row.split(" | ")[1] for row in rows):
        parts.append("A figure from only some of the rows cannot be compared with the others.")
    if sources := [entry.source for entry in entries if rated.name in entry.published]:
        parts.append(f"Published in: {'; '.join(dict.fromkeys(sources))}.")
    if any("**" in row for row in rows):
        parts += remarks("GAPS", rated.name) or ["The gaps in bold have no explanation on record."]
    parts += remarks("NOTES", rated.name)
    return "\n\n".join(parts) + "\n"


def page(sections: list[str]) -> str:
    origins = [[f"{s.title}, `{s.name}`", s.origin, s.terms] for s in SETS if not s.sample]
    data = markdown_table(["Set", "Collected by, and origin", "Terms"], origins)
    return "\n".join([HEAD, *sections, DATA, data, ""])


def main() -> None:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = data_parser(__doc__)
    parser.add_argument("--cache", type=Path, default=home / "textmetrics" / "quality")
    parser.add_argument("--out", type=Path, default=PAGE)
    parser.add_argument(
        "--set",
        action="append",
        choices=[rated.name for rated in SETS],
        help="print only these sets' sections, and write no page",
    )
    parser.add_argument("--label", default="", help="print only entries whose label holds this")
    parser.add_argument("--saved-only", action="store_true", help="score nothing that is not saved")
    parser.add_argument("--keep", action="store_true", help="keep the rows that the page has")
    args = parser.parse_args()
    earlier = args.out.read_text("utf-8") if args.keep else ""
    signed = args.out.with_name(SIGNATURES)
    kept = json.loads(signed.read_text("utf-8")) if args.keep else {}
    sections, signatures = [], {}
    for rated in SETS:
        entries = [e for e in all_entries() if rated.name in e.sets and args.label in e.label]
        if entries and rated.name in (args.set or [rated.name]):
            lines, own = on_page(earlier, rated), kept.get(rated.name, {})
            if new := [entry for entry in entries if not line_of(lines, f"| {entry.label} |")]:
                measured = measure(rated, new, args.data, args.cache, not args.saved_only)
                lines += results_table(rated, measured).splitlines()
                own |= signatures_of(measured)
            signatures[rated.name] = {entry.label: own[entry.label] for entry in entries}
            sections.append(section(rated, entries, lines))
            print(sections[-1], flush=True)
    if not args.set and not args.label:
        listed = json.dumps(signatures, indent=2, ensure_ascii=False) + "\n"
        for path, text in ((signed, listed), (args.out, page(sections))):
            with atomic_path(path) as scratch:
                scratch.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
