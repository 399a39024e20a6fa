"""Where TER's default leaves sacreBLEU's numbers, which tokenize=tercom gives, and to what end."""

import warnings

import textmetrics as tm
from benchmarks.common import data_parser, markdown_table, read_set
from benchmarks.evaluation.wmt_folder import by_system

SPECS = ["ter", "ter:tokenize=tercom,name=tercom"]


def main() -> None:
    records = read_set(data_parser(__doc__).parse_args().data, "wmt23_mqm")
    warnings.simplefilter("ignore", tm.TextmetricsWarning)
    columns = ([row[key] for row in records] for key in ("candidate", "references"))
    ours, theirs = tm.score(SPECS, next(columns), references=next(columns)).values()
    differ = ours.values != theirs.values
    print(f"{differ.sum()} of {len(differ):,} rows differ: sacreBLEU gives {theirs.values[differ]}")

    rows, lines = by_system(records, "he-en")["ONLINE-B"], []
    sides = [row["candidate"] for row in rows], [row["references"][0] for row in rows]
    for size in (1, 20, 41, 82, 410):
        candidates, references = (
            [" ".join(side[at : at + size]) for at in range(0, len(side), size)] for side in sides
        )
        found = tm.score(SPECS, candidates, references=references)
        words = found["ter"].parts["reference_length"].mean()
        lines.append([f"{words:,.0f}", *(f"{each.corpus:.1f}" for each in found.values())])
    print(markdown_table(["Words in a reference", "Default", "sacreBLEU's search"], lines))


if __name__ == "__main__":
    main()
