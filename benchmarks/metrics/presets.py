"""The candidates for MoverScore's ``default`` and ``fast`` presets, on the tuning sets only.

Each figure is a mean Pearson r: over the language pairs of WMT15 and WMT16 (every second row), and
over the documents of REALSumm (every third). The presets are the settings with the best
2 x WMT + REALSumm; translation counts twice, as it has two of the three sets.
"""

import warnings
from collections import defaultdict

import numpy as np

import textmetrics as tm
from benchmarks.common import data_parser, markdown_table, read_set

BREVITY = (0, 0.25, 0.5)
CONTEXTUAL = [
    *(f"layers={layers},brevity={b}" for layers in ("8", "9", "8..9", "8..10") for b in BREVITY),
    "layers=8..9,brevity=0.25,idf=uniform",
    "encoder=cross-encoder/nli-MiniLM2-L6-H768,layers=4,brevity=0.25",
]
STATIC = [
    *(f"neighbors={n},brevity={b}" for n in (0, 0.5, 0.75) for b in (0, 0.25, 0.375, 0.5)),
    "idf=uniform",
    "punctuation=keep",
    "encoder=cross-encoder/nli-MiniLM2-L6-H768",
]


def mean_pearson(scores, human, groups):
    members = defaultdict(list)
    for index, group in enumerate(groups):
        members[group].append(index)
    return float(np.mean([np.corrcoef(scores[m], human[m])[0, 1] for m in members.values()]))


def main():
    presets = {"fast": ("fast", STATIC), "default": ("default,dtype=int8", CONTEXTUAL)}
    parser = data_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=presets, default=list(presets))
    args = parser.parse_args()
    data = args.data
    wmt = [
        (row, row["human"]["da"], name + row["subset"])
        for name in ("wmt15_da", "wmt16_da")
        for row in read_set(data, name)[::2]
    ]
    summaries = read_set(data, "realsumm")
    documents = sorted({row["doc_id"] for row in summaries})[::3]
    realsumm = [
        (row, row["human"]["litepyramid_recall"], row["doc_id"])
        for row in summaries
        if row["doc_id"] in documents
    ]
    warnings.simplefilter("ignore", tm.TextmetricsWarning)
    for preset, settings in map(presets.get, args.only):
        suite = tm.load([f'moverscore:preset={preset},{s},name="{s}"' for s in settings])
        figures = defaultdict(list)
        for rated in (wmt, realsumm):
            rows, human, groups = zip(*rated, strict=True)
            found = suite.score(
                [r["candidate"] for r in rows], references=[r["references"] for r in rows]
            )
            for name, scores in found.items():
                figures[name].append(mean_pearson(scores.values, np.array(human), groups))
        table = [[f"`{name}`", a, b, 2 * a + b] for name, (a, b) in figures.items()]
        print(markdown_table([preset, "WMT15/16", "REALSumm", "Merit"], table), flush=True)


if __name__ == "__main__":
    main()
