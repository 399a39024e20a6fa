"""From a dialogue's keywords to the inputs of GRADE's graph branch, in training and in scoring."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics._native import encoder as native
from textmetrics.core.arrays import Floats
from textmetrics.core.errors import InputError
from textmetrics.core.ragged import first_places
from textmetrics.embedders.checkpoint import Checkpoint, pack_words
from textmetrics.encoders.source import Model
from textmetrics.encoders.terms import term_embedder
from textmetrics.graph import ConceptGraph, DialogueGraphs, NodeVectors, dialogue_graphs
from textmetrics.graph.conceptnet import layout
from textmetrics.graph.conceptnet.store import FILE_NAME, cache_folder
from textmetrics.graph.conceptnet.vectors import Embed
from textmetrics.text.keywords import KeywordTable

# A side's links grow with the product of the two counts.
MOST_KEYWORDS = 32


def open_graph(given: Any, how: str) -> ConceptGraph | None:
    """A graph, a store's folder, ``none``, or by default the cache's. ``how`` spells the option."""
    if isinstance(given, ConceptGraph):
        return given
    if given == "none":
        return None
    if given is None and not (cache_folder() / FILE_NAME).exists():
        raise InputError(
            "grade needs a concept graph, which is not part of the package; run "
            f"`textmetrics graph fetch` once. Or give {how}DIR for a store of your own, or "
            f"{how}none for keywords without links"
        )
    if given is not None and not isinstance(given, str | os.PathLike):
        raise InputError(f"{how}{given!r} is not valid; give a store's folder, a graph or none")
    return ConceptGraph.open(given and os.path.expanduser(given))


def pack_graph(graph: ConceptGraph, words: Sequence[str]) -> dict[str, NDArray[Any]]:
    """For a checkpoint: the words, their neighbours and the links among all, without relations."""
    part = graph.subgraph(words, hops=1)
    links = np.unique(layout.links_of(part.store["heads"], part.store["tails"]))
    return {
        "graph_terms": pack_words(part.terms()),
        "graph_degrees": np.bincount(links >> 32, minlength=len(part)).astype(np.int32),
        "graph_neighbors": (links & 0xFFFFFFFF).astype(np.int32),
    }


def carried_graph(checkpoint: Checkpoint) -> ConceptGraph:
    """What :func:`pack_graph` stored."""
    degrees, tails = checkpoint.arrays["graph_degrees"], checkpoint.arrays["graph_neighbors"]
    heads = np.repeat(np.arange(len(degrees)), degrees)
    columns = np.zeros(len(heads), np.uint16), heads, tails, np.ones(len(heads), np.float32)
    return ConceptGraph(
        layout.from_columns(checkpoint.words("graph_terms"), ["RelatedTo"], *columns)
    )


class NarrowTerms:
    """An encoder's term vectors through an affine map, at length 1."""

    def __init__(self, model: Model, weight: NDArray[Any], bias: NDArray[Any]) -> None:
        # Our kernel rounds alike in any batch, so neighbours that nearly tie keep their order.
        self._terms, self._map = term_embedder(model), native.Linear(weight, bias, False)

    def __call__(self, terms: list[str]) -> Floats:
        wide = self._terms(terms)
        narrow = self._map.apply(wide, 1) * wide.any(axis=1, keepdims=True)
        return narrow / np.maximum(np.linalg.norm(narrow, axis=1, keepdims=True), 1e-12)


class Nodes:
    """``embed`` gives the node vectors; None takes the graph's Numberbatch."""

    def __init__(
        self,
        table: KeywordTable,
        graph: ConceptGraph | None,
        embed: Embed | None,
        settings: Mapping[str, Any],
    ) -> None:
        self._table, self._graph, self._settings = table, graph, settings
        self._vectors = None if graph is None else NodeVectors(graph, embed)
        lookup = self._vectors.lookup if self._vectors and not embed else embed
        assert lookup is not None
        self.lookup: Embed = lookup
        self.width = np.shape(lookup(["a"]))[1]

    def __call__(
        self,
        contexts: Sequence[Sequence[str]],
        responses: Sequence[str],
        threads: int | None,
        **dropping: Any,
    ) -> tuple[Floats, DialogueGraphs]:
        """[nodes, 1 + hops, width], and the graphs. Texts are in canonical spelling."""
        find, settings = self._table.keywords, self._settings
        graphs = dialogue_graphs(
            self._graph,
            [
                [word for turn in turns for word in find(turn)][-MOST_KEYWORDS:]
                for turns in contexts
            ],
            [find(response)[:MOST_KEYWORDS] for response in responses],
            hop_weights=settings["hop_weights"],
            threads=threads,
            **dropping,
        )
        firsts, rows = first_places(graphs.nodes.values)
        words = [graphs.nodes.values[at] for at in firsts]
        features = np.zeros((len(words), 1 + settings["hops"], self.width), np.float32)
        if words:
            features[:, 0] = self.lookup(words)
        if words and settings["hops"] and self._vectors:
            features[:, 1:] = self._vectors.neighbor_means(
                words, settings["hops"], settings["neighbors"], repeats=True, threads=threads
            )
        return features[rows], graphs
