"""GRADE on grade_eval: each system, what the graph adds, and ablations; and dull replies."""

import logging
import tempfile
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from scipy.stats import pearsonr, spearmanr

import textmetrics as tm
from benchmarks.common import data_parser, hardware, markdown_table, read_set
from textmetrics.graph import ConceptGraph
from textmetrics.training import train

# Huang et al. 2020: Pearson and Spearman.
PUBLISHED = {
    ("convai2", "bert_ranker"): (0.502, 0.425),
    ("convai2", "dialogGPT"): (0.487, 0.485),
    ("convai2", "transformer_generator"): (0.606, 0.617),
    ("convai2", "transformer_ranker"): (0.535, 0.558),
    ("dailydialog", "transformer_generator"): (0.358, 0.368),
    ("dailydialog", "transformer_ranker"): (0.261, 0.187),
    ("empatheticdialogues", "transformer_generator"): (0.257, 0.223),
    ("empatheticdialogues", "transformer_ranker"): (0.375, 0.338),
}
ABLATIONS = {
    "Everything": {},
    "Without the graph branch": {"graph_branch": False, "graph": "none"},
    "Without decoys": {"decoys": 0},
    "Without hard negatives or decoys": {"negatives": "random", "decoys": 0},
}
# The second half were written for this test, and DailyDialog hardly has them.
DULL = [
    *("OK.", "I see.", "Yes.", "I don't know.", "Thank you.", "That's good."),
    *("Cool.", "Haha, nice.", "That's interesting.", "Tell me more.", "Whatever.", "Got it."),
]
SHORT_RUN = {"recipe": "small", "steps": 260, "checks": 1, "valid_examples": 16}


class Rated:
    def __init__(self, data):
        self.rows = read_set(data, "grade_eval")
        self.human = np.array([row["human"]["coherence"] for row in self.rows])
        self.subsets = sorted({row["subset"] for row in self.rows})

    def score(self, metric):
        candidates, contexts = ([row[key] for row in self.rows] for key in ("candidate", "context"))
        return metric.score(candidates, contexts=contexts).values

    def where(self, **wanted):
        return [index for index, row in enumerate(self.rows) if wanted.items() <= row.items()]

    def spearman(self, values):
        """For each subset, and their mean."""
        groups = (self.where(subset=subset) for subset in self.subsets)
        each = [spearmanr(values[rows], self.human[rows])[0] for rows in groups]
        return [*each, np.mean(each)]

    def gain(self, values, others):
        """Of the mean rho, with a paired bootstrap over the rows of each subset."""
        groups, draw = [self.where(subset=s) for s in self.subsets], np.random.default_rng(0)

        def gap(picks):
            rho = [[spearmanr(v[p], self.human[p])[0] for p in picks] for v in (values, others)]
            return np.subtract(*rho).mean()

        again = [gap([draw.choice(rows, len(rows)) for rows in groups]) for _ in range(1000)]
        return "{:.3f} [{:.3f}, {:.3f}]".format(gap(groups), *np.percentile(again, [2.5, 97.5]))


def timed(owner, name, seconds):
    inner = getattr(owner, name)

    def call(*args):
        start = time.process_time()
        result = inner(*args)
        seconds[name] += time.process_time() - start
        return result

    setattr(owner, name, call)


def shipped(rated, graph, checkpoint):
    metric = tm.load("grade", checkpoint=checkpoint, threads=1)
    seconds, encoded, encode = Counter(), [], metric._reader.first
    metric._reader.first = lambda pairs: encoded.append(encode(pairs)) or encoded[-1]
    timed(metric, "_nodes", seconds)
    timed(metric._head.graph, "forward", seconds)
    start = time.process_time()
    values = rated.score(metric)
    whole = time.process_time() - start
    print(f"{hardware()}: {whole:.0f} s on one thread, with no neighbour known at the start;")
    print(f"keywords and the graph branch take {seconds.total() / whole:.1%}\n")

    lines = []
    for (subset, system), theirs in PUBLISHED.items():
        rows = rated.where(subset=subset, system=system)
        ours = [f(values[rows], rated.human[rows])[0] for f in (pearsonr, spearmanr)]
        lines.append([subset, system, ours[0], theirs[0], ours[1], theirs[1]])
    print(
        markdown_table(["Corpus", "System", "Pearson", "published", "Spearman", "published"], lines)
    )

    lines = [["The checkpoint's own links", *rated.spearman(values), ""]]
    for label, links in (
        ("The whole graph", graph),
        ("No links", "none"),
        ("No graph branch", None),
    ):
        other = tm.load("grade", graph=links, checkpoint=checkpoint, threads=1)
        again = iter(encoded)  # the text branch does not see the graph
        other._reader.first = lambda pairs, again=again: next(again)
        if links is None:  # the branches learn apart, so this is the recipe's graph_branch=false
            other._head.graph = None
        moved = rated.score(other)
        lines.append([label, *rated.spearman(moved), rated.gain(values, moved)])
    header = ["With", *rated.subsets, "mean", "The first row's gain"]
    print("", markdown_table(header, lines), sep="\n", flush=True)


def stand_ins(data, checkpoint):
    metric = tm.load("grade", checkpoint=checkpoint, dtype="int8", threads=1)
    talks = [row["turns"] for row in read_set(data, "dailydialog_valid")[100:]]
    turns = [(each[:2], each[2]) for each in talks if len(each) > 2][:240]
    asked = {
        row["context"][-1]: (row["context"], row["candidate"])
        for row in read_set(data, "ragtruth_test")
        if row["subset"] == "qa" and len(row["candidate"]) > 400
    }
    lines = []
    for name, exchanges in (("A third turn", turns), ("A long answer", [*asked.values()][:48])):
        contexts, true = zip(*exchanges, strict=True)
        others = (
            list(islice(cycle(DULL), len(true))),
            ["OK."] * len(true),
            [context[-1] for context in contexts],
            true[1:] + true[:1],
        )
        own, *theirs = (metric.score(texts, contexts=contexts).values for texts in (true, *others))
        lines.append([name, len(true), *(f"{np.mean(own > other):.1%}" for other in theirs)])
    header = [
        "The true one wins",
        "Rows",
        "A dull reply",
        '"OK."',
        "The last turn",
        "Another's reply",
    ]
    print("", markdown_table(header, lines), sep="\n", flush=True)


def ablations(rated, graph, data, folder):
    lines = []
    for index, (label, changes) in enumerate(ABLATIONS.items()):
        sets = (data / f"dailydialog_{part}.jsonl.gz" for part in ("train", "valid"))
        settings = {"graph": graph, **SHORT_RUN, **changes}
        out = train("grade", next(sets), folder / str(index), valid=next(sets), **settings)
        linked = {} if "graph" in changes else {"graph": graph}
        metric = tm.load("grade", checkpoint=out, dtype="int8", **linked)
        lines.append([label, *rated.spearman(rated.score(metric))])
        print(markdown_table(["Model", *rated.subsets, "mean"], lines), flush=True)


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--checkpoint", help="default: the shipped one")
    parser.add_argument("--ablations", type=Path, metavar="DIR", help="train them here instead")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("textmetrics").setLevel(logging.INFO)
    with tempfile.TemporaryDirectory() as scratch:
        store = str(Path(args.ablations or scratch, "graph"))
        graph = ConceptGraph.build(args.data / "conceptnet" / "edges_en.tsv.gz", store)
        if args.ablations:
            ablations(Rated(args.data), store, args.data, args.ablations)
        else:
            shipped(Rated(args.data), graph, args.checkpoint)
            stand_ins(args.data, args.checkpoint)


if __name__ == "__main__":
    main()
