"""Hop distances between the keywords of grade_eval: textmetrics against networkx."""

import math
import re
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np

from benchmarks.common import best_of, data_parser, hardware, markdown_table, read_set, sample
from textmetrics.encoders.terms import TermEmbedder
from textmetrics.graph import ConceptGraph, NodeVectors, dialogue_graphs
from textmetrics.io.edges import read_edges

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
EDGES = Path("conceptnet", "edges_en.tsv.gz")


def keywords(data):
    """Each dialogue's context and response keywords.

    The rule is GRADE's, 2 * frequency * idf > 0.15 with DailyDialog's idf, but with no tagger:
    every word counts as a noun.
    """
    tokenize = re.compile(r"\w+|[^\w\s]").findall
    turns = [turn for row in read_set(data, "dailydialog_train") for turn in row["turns"]]
    df = Counter(word for turn in turns for word in set(tokenize(turn.lower())))

    def of(text):
        words = tokenize(text.lower())
        idf = {w: math.log10(len(turns) / (df[w] + 1)) for w in words if len(w) > 1 and df[w]}
        return [w for w in words if w in idf and 2 * words.count(w) / len(words) * idf[w] > 0.15]

    rows = read_set(data, "grade_eval")
    contexts = [[word for turn in row["context"][-2:] for word in of(turn)] for row in rows]
    return contexts, [of(row["candidate"]) for row in rows]


def networkx_hops(peer, left, right):
    hops = np.full((len(left), len(right)), -1)
    for i, source in enumerate(left):
        for j, target in enumerate(right):
            try:
                distance = len(nx.bidirectional_shortest_path(peer, source, target)) - 1
            except (nx.NetworkXNoPath, nx.NodeNotFound):
                continue
            hops[i, j] = distance if distance <= 20 else -1
    return hops


def compare(graph, peer, left, right):
    """A table of one-thread times. Neither side remembers anything between queries."""
    pairs = sum(len(a) * len(b) for a, b in zip(left, right, strict=True))
    runs = {
        "networkx, bidirectional search": lambda: list(
            map(partial(networkx_hops, peer), left, right)
        ),
        "`hops`, a call per dialogue": lambda: list(
            map(partial(graph.hops, threads=1), left, right)
        ),
        "`hops_batch`": lambda: graph.hops_batch(left, right, threads=1),
    }
    timed = {name: best_of(run) for name, run in runs.items()}
    slow, expected = next(iter(timed.values()))
    for _, result in timed.values():
        assert all(map(np.array_equal, result, expected)), "the distances differ"
    timed["`dialogue_graphs`"] = best_of(lambda: dialogue_graphs(graph, left, right, threads=1))
    spread = sorted(Counter(np.concatenate([m.ravel() for m in expected]).tolist()).items())
    rows = [(name, f"{t / pairs * 1e6:.2f}", f"{slow / t:.0f}×") for name, (t, _) in timed.items()]
    return (
        f"{len(left):,} dialogues, {pairs:,} pairs, all equal; by distance: {dict(spread)}\n\n"
        + markdown_table(["One thread", "µs a pair", "Speed"], rows)
    )


def neighbors(graph, words):
    vectors = NodeVectors(graph, TermEmbedder(ENCODER))
    # Other settings are ranked anew, over vectors that are already there.
    first, fresh, remembered = (
        best_of(partial(vectors.neighbor_means, words, repeats=repeats, threads=1), repeats=1)[0]
        for repeats in (False, True, True)
    )
    return (
        f"Best neighbours of {len(words):,} distinct keywords, one thread: {first:.1f} s with "
        f"embedding the terms by {ENCODER}; {fresh / len(words) * 1e3:.2f} ms a keyword without; "
        f"{remembered / len(words) * 1e3:.3f} ms once remembered"
    )


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--dialogues", type=int, default=1200, help="a seeded sample of this many")
    args = parser.parse_args()
    rows = sample(list(zip(*keywords(args.data), strict=True)), args.dialogues)
    peer = nx.Graph((head, tail) for _, head, tail, _ in read_edges(args.data / EDGES, "en"))
    with tempfile.TemporaryDirectory() as folder:
        graph = ConceptGraph.build(args.data / EDGES, folder)
        print(f"{hardware()}; networkx {nx.__version__}; {graph!r}")
        print(compare(graph, peer, *map(list, zip(*rows, strict=True))))
        print(neighbors(graph, sorted({word for row in rows for side in row for word in side})))


if __name__ == "__main__":
    main()
