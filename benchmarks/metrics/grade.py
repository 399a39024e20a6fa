"""GRADE on grade_eval: each system, the graph's density and share of the time, and ablations."""

import logging
import tempfile
import time
from collections import Counter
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
SHORT_RUN = {"steps": 260, "checks": 1, "valid_examples": 16}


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


def timed(owner, name, seconds):
    inner = getattr(owner, name)

    def call(*args):
        start = time.process_time()
        result = inner(*args)
        seconds[name] += time.process_time() - start
        return result

    setattr(owner, name, call)


def shipped(rated, graph, checkpoint):
    metric = tm.load("grade", graph=graph, checkpoint=checkpoint, threads=1)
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

    lines = [["All", 0.0, 0.0, 1.0, *rated.spearman(values)]]
    for label, keep in (("Half", 0.5), ("A quarter", 0.25), ("A tenth", 0.1), ("`graph=none`", 0)):
        thinner = graph.thinned(keep, seed=1) if keep else "none"
        other = tm.load("grade", graph=thinner, checkpoint=checkpoint, threads=1)
        again = iter(encoded)  # the text branch does not see the graph
        other._reader.first = lambda pairs, again=again: next(again)
        moved = rated.score(other)
        gaps = abs(moved - values)
        lines.append(
            [label, gaps.mean(), gaps.max(), spearmanr(moved, values)[0], *rated.spearman(moved)]
        )
    header = ["Links kept", "Mean change", "Largest", "Rho with all", *rated.subsets, "mean"]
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


if __name__ == "__main__":
    main()
