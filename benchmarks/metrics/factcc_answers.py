"""FactCC on the answers of language models, on seeded samples, with 95% bootstrap intervals.

    python -m benchmarks.metrics.factcc_answers DATA_FOLDER --rows 180

Only `factccx` gives the spans' figures. The threshold of balanced accuracy is 0.5.
"""

import time
import warnings

import numpy as np
from scipy import stats

import textmetrics as tm
from benchmarks.common import data_parser, hardware, markdown_table, read_set, sample
from textmetrics.text.evidence import summary_sentences

EARLIER = {"split": "sentences", "aggregate": "mean", "match": "words", "records": "text"}
TASKS = ("qa", "summary", "data2txt")


def interval(statistic, *groups):
    """Each group is an array of rows, and is resampled by itself."""
    random = np.random.default_rng(0)
    draws = [
        statistic(*(g[random.integers(len(g), size=len(g))] for g in groups)) for _ in range(1000)
    ]
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    return f"{statistic(*groups):.3f} [{low:.2f}, {high:.2f}]"


def auc(*groups):
    """The mean over groups of rows of a value and a label."""
    pairs = (g[g[:, 1] == 1, :1] - g[g[:, 1] == 0, 0] for g in groups)
    return np.mean([np.mean((gaps > 0) + 0.5 * (gaps == 0)) for gaps in pairs])


def balanced_accuracy(rows):
    return np.mean([np.mean((rows[rows[:, 1] == k, 0] >= 0.5) == k) for k in (0, 1)])


def span_f1(counts):
    both, found, true = counts.sum(axis=0)
    return 2 * both / (found + true)


def score(metric, rows, texts=None):
    fields = {"sources": [r["source"] for r in rows], "contexts": [r.get("context") for r in rows]}
    return metric.score(texts or [row["candidate"] for row in rows], **fields)


def labelled(values, rows):
    return np.column_stack([values, [row["label"] for row in rows]])


def overlap(row, spans):
    """In characters, as RAGTruth counts: in both, in ours, and in people's."""
    found = {at for span in spans for at in range(*span)}
    true = {at for span in row["spans"] for at in range(span["start"], span["end"])}
    return len(found & true), len(found), len(true)


def ragtruth(metric, read, draw):
    tasks = [draw([r for r in read("ragtruth_test") if r["subset"] == t], 3) for t in TASKS]
    scores = [score(metric, rows) for rows in tasks]
    groups = [labelled(found.values, rows) for found, rows in zip(scores, tasks, strict=True)]
    rows = [row for own in tasks for row in own]
    yield "RAGTruth, mean AUC", len(rows), interval(auc, *groups)
    for task, group in zip(TASKS, groups, strict=True):
        yield f"RAGTruth, {task}", len(group), interval(auc, group)
    lengths = (labelled([-len(row["candidate"]) for row in own], own) for own in tasks)
    yield "RAGTruth, mean AUC of length alone", len(rows), interval(auc, *lengths)
    if metric.kind == "factccx":
        faults = [[d for d in own if d["error"]] for found in scores for own in found.details]
        for key, name in (("error", "the faulty words"), ("span", "whole rejected claims")):
            counts = [
                overlap(r, [d[key] for d in own]) for r, own in zip(rows, faults, strict=True)
            ]
            yield f"RAGTruth, span F1 of {name}", len(rows), interval(span_f1, np.array(counts))
        everything = np.array([overlap(row, [(0, len(row["candidate"]))]) for row in rows])
        yield "RAGTruth, span F1 of marking everything", len(rows), interval(span_f1, everything)


def summedits(metric, read, draw):
    rows = draw([row for row in read("summedits") if row["split"] == "test"])
    found = labelled(score(metric, rows).values, rows)
    yield "SummEdits, balanced accuracy", len(rows), interval(balanced_accuracy, found)
    yield "SummEdits, AUC", len(rows), interval(auc, found)


def factcc(metric, read, draw):
    rows, start = draw(read("factcc_test")), time.process_time()
    found = labelled(score(metric, rows).values, rows)
    seconds = time.process_time() - start
    yield "FactCC's test set, balanced accuracy", len(rows), interval(balanced_accuracy, found)
    yield "FactCC's test set, seconds of CPU", len(rows), f"{seconds:.1f}"


def qags(metric, read, draw):
    rows = draw([row for row in read("qags") if row["subset"] == "xsum"])
    found = np.column_stack([score(metric, rows).values, [r["human"]["consistency"] for r in rows]])
    yield "QAGS-XSum, Pearson", len(rows), interval(lambda g: stats.pearsonr(*g.T)[0], found)


def dressed(text):
    """The same sentences as a chat model might lay them out."""
    items = []
    for number, (start, stop) in enumerate(summary_sentences(text, "sentences"), 1):
        first, _, rest = text[start:stop].partition(" ")
        items.append(f"{number}. **{first}** {rest} [{number}]")
    return "\n".join(
        ["Sure! Here is a summary:\n\n## Key points\n", *items, "\nI hope this helps!"]
    )


def formatting(metric, read, draw):
    rows = [row for row in read("ragtruth_test") if row["subset"] == "summary"]
    rows = draw([row for row in rows if "\n" not in row["candidate"].strip()], 8)
    formatted = score(metric, rows, [dressed(row["candidate"]) for row in rows])
    gaps = abs(score(metric, rows).values - formatted.values)
    yield "Plain against formatted, mean gap", len(rows), interval(np.mean, gaps)


FIGURES = {each.__name__: each for each in (ragtruth, summedits, factcc, qags, formatting)}


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--spec", default="factccx:dtype=int8,threads=1")
    parser.add_argument("--rows", type=int, default=10**6, help="of each set [all]")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=FIGURES, default=list(FIGURES))
    parser.add_argument(
        "--earlier", metavar="FILE", help="also with this checkpoint, as 0.1.0 read it"
    )
    args = parser.parse_args()
    warnings.simplefilter("ignore", tm.TextmetricsWarning)
    metrics = {"Now": tm.load(args.spec)}
    if args.earlier:
        metrics["0.1.0"] = tm.load(args.spec, checkpoint=args.earlier, **EARLIER)

    def draw(rows, parts=1):
        return sample(rows, max(2, args.rows // parts), args.seed)

    table = {}
    for name in args.only:
        for metric in metrics.values():
            for figure, count, value in FIGURES[name](
                metric, lambda n: read_set(args.data, n), draw
            ):
                table.setdefault((figure, count), []).append(value)
    print(markdown_table(["Figure", "Rows", *metrics], [[*k, *v] for k, v in table.items()]))
    print(f"\n{hardware()}; {metrics['Now'].signature}")


if __name__ == "__main__":
    main()
