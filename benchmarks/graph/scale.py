"""Build, open and query a generated graph of the size and degree skew of English ConceptNet."""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import best_of, hardware, markdown_table
from textmetrics.graph import ConceptGraph, NodeVectors

TERMS, EDGES, VECTORS, DIM = 1_200_000, 3_500_000, 516_782, 300
RELATIONS = ["RelatedTo", "FormOf", "DerivedFrom", "HasContext", "IsA", "Synonym", "Antonym"]
OPEN = """
import json, sys, time
from textmetrics.graph import ConceptGraph
start = time.perf_counter()
graph = ConceptGraph.open(sys.argv[1])
opened = time.perf_counter()
graph.hops(["concept_500"], ["concept_900"])
print(json.dumps([opened - start, time.perf_counter() - opened]))
"""


def generate_edges():
    """Every term has an edge; other ends fall on rank r with a chance of (r + 3) ** -0.8."""
    random = np.random.default_rng(0)
    chances = np.cumsum((np.arange(TERMS) + 3.0) ** -0.8)
    ends = np.searchsorted(chances, random.random((2, EDGES)) * chances[-1])
    ends[0, :TERMS] = np.arange(TERMS)
    return np.vstack([random.integers(len(RELATIONS), size=EDGES), ends]).T


def write_edges(path, edges, assertions):
    """As an edge list, or as assertions among 30 million rows of another language."""
    source = {"contributor": "/s/resource/wiktionary/en", "process": "/s/process/wikiparsec/2"}
    details = json.dumps(
        {"dataset": "/d/wiktionary/en", "license": "cc:by-sa/4.0", "sources": [source], "weight": 1}
    )

    def row(language, relation, head, tail):
        if not assertions:
            return f"{RELATIONS[relation]}\tconcept_{head}\tconcept_{tail}\t1.0\n"
        ends = (f"/c/{language}/concept_{end}" for end in (head, tail))
        cells = (f"/r/{RELATIONS[relation]}", *ends)
        return "/a/[{}/,{}/,{}/]\t{}\t{}\t{}\t{}\n".format(*cells, *cells, details)

    def member(language, part):
        return gzip.compress("".join(row(language, *e) for e in part.tolist()).encode(), 1)

    foreign = member("fr", edges[:305_000]) if assertions else b""
    with path.open("wb") as file:
        for part in np.array_split(edges, 100):
            file.write(member("en", part) + foreign)


def write_vectors(path):
    random = np.random.default_rng(1)
    # A pool of half-rows spares formatting 155 million numbers; no two terms get the same pair.
    halves = [" ".join(f"{x:.4f}" for x in row) for row in random.normal(0, 0.06, (1000, DIM // 2))]
    with path.open("w") as file:
        file.write(f"{VECTORS} {DIM}\n")
        for term in range(VECTORS):
            file.write(f"concept_{term} {halves[term // 1000]} {halves[term % 1000]}\n")


def build(*arguments):
    """The seconds and the peak bytes of ``textmetrics graph build`` in a process of its own."""
    command = [sys.executable, "-c", "from textmetrics.cli import main; main()", "graph", "build"]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, command[0], [*command, *arguments]), 0)
    assert status == 0, "the build failed"
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def queries(graph, hubs):
    """Dialogues of 8 and 4 words, drawn like keywords from the 20,000 best-linked terms."""
    ranks = np.exp(np.random.default_rng(2).uniform(0, np.log(20_000), (1000, 12))).astype(int)
    words = hubs[ranks - 1].tolist()
    left, right = [row[:8] for row in words], [row[8:] for row in words]
    seconds, _ = best_of(lambda: graph.hops_batch(left, right, threads=1))
    yield "Hops between keywords, one thread", f"{seconds / 32_000 * 1e6:.2f} µs a pair"
    rare = np.random.default_rng(3).integers(TERMS, size=(2, 1000, 1))
    rare = np.char.add("concept_", rare.astype(str)).tolist()
    seconds, _ = best_of(lambda: graph.hops_batch(*rare, threads=1))
    yield "Hops between any two terms, one thread", f"{seconds / 1000 * 1e6:.1f} µs a pair"
    if graph.vectors_hash:
        distinct = hubs[np.unique(ranks - 1)].tolist()
        seconds, _ = best_of(lambda: NodeVectors(graph).neighbor_means(distinct, threads=1), 1)
        yield (
            "Best neighbours of keywords, one thread",
            f"{seconds / len(distinct) * 1e3:.1f} ms each",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assertions", action="store_true", help="34 million official rows")
    parser.add_argument("--numberbatch", action="store_true", help="with as many vectors as it has")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, edges = Path(name), generate_edges()
        write_edges(folder / "edges.gz", edges, args.assertions)
        degrees = np.bincount(edges[:, 1:].ravel())
        hubs = np.char.add("concept_", np.argsort(-degrees)[:20_000].astype(str))
        extra = []
        if args.numberbatch:
            write_vectors(folder / "vectors.txt")
            extra = ["--numberbatch", str(folder / "vectors.txt")]
        seconds, peak = build(str(folder / "edges.gz"), "--out", name, *extra)
        opened, first = json.loads(subprocess.check_output([sys.executable, "-c", OPEN, name]))
        rows = [
            ("Degree: median, largest", f"{np.median(degrees):.0f}, {degrees.max():,}"),
            ("Build", f"{seconds:.0f} s, {peak / 1e9:.2f} GB at peak"),
            ("Store", f"{(folder / 'graph.safetensors').stat().st_size / 1e6:.0f} MB"),
            ("Open, in a new process", f"{opened * 1e3:.1f} ms"),
            ("First query, with checksums", f"{first * 1e3:.0f} ms"),
            *queries(ConceptGraph.open(name), hubs),
        ]
    print(hardware())
    print(markdown_table(["Step", "Figure"], rows))


if __name__ == "__main__":
    main()
