"""Vectors of terms, and the k-hop neighbours that they rank highest."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from textmetrics.core.arguments import whole_number
from textmetrics.core.arrays import Floats, Ids
from textmetrics.core.errors import InputError
from textmetrics.core.numberbatch import with_hashes
from textmetrics.core.threads import Lock, resolve_threads
from textmetrics.graph.arguments import term_list
from textmetrics.graph.conceptnet.concepts import ConceptGraph, find_words

MAX_HOPS, MAX_COUNT = 4, 1000
_EMBED_BATCH = 4096
_UNSEEN = -2
Embed = Callable[[list[str]], ArrayLike]


class NodeVectors:
    """A graph together with a vector per term. Threads may share it.

    ``embed`` maps a list of terms, spelled as in the graph, to a matrix with a row each; a row of
    zeros means no vector. It is asked only for the terms that a query reaches, and once for each.
    Without it, the vectors are the Numberbatch ones in the graph's store. A term's neighbours are
    ranked once and remembered.

    A word that is not a term is tried again in lower case with ``_`` for ``-`` and spaces.
    """

    def __init__(self, graph: ConceptGraph, embed: Embed | None = None) -> None:
        if embed is not None and not callable(embed):
            raise InputError("embed must be a function from a list of terms to a matrix")
        if embed is None and graph.vectors_hash is None:
            raise InputError(
                "this graph has no vectors; build it with --numberbatch FILE, or pass embed="
            )
        self.graph = graph
        self._embed = embed
        self._lock = Lock()
        self._rows = np.full(len(graph), _UNSEEN, np.int32)
        self._filled = 0
        self._ranked: dict[tuple[int, int, bool], dict[int, Ids]] = {}
        self._matrix: Any = None
        if embed is None:
            self._matrix = graph.store["vectors"]
            self._table = graph.store.terms("vector")

    def __reduce__(self) -> tuple[Any, ...]:
        return NodeVectors, (self.graph, self._embed)

    def lookup(self, words: Sequence[str]) -> Floats:
        """[words, dim]: each word's own vector, in the graph or not; zeros if it has none."""
        words = term_list(words, "words")
        if self._embed is None:
            return self._gather(self._or_shapes(find_words(self._table, words), words))
        ids = find_words(self.graph.term_table, words)
        self._load(np.unique(ids[ids >= 0]))
        vectors = self._gather(self._rows_of(ids))
        if len(outside := np.flatnonzero(ids < 0)):
            vectors[outside] = self._embedded([words[at] for at in outside])
        return vectors

    def neighbors(
        self,
        words: Sequence[str],
        hops: int = 2,
        count: int = 10,
        *,
        repeats: bool = False,
        threads: int | None = None,
    ) -> list[list[list[str]]]:
        """``result[i][k - 1]`` lists word i's best ``count`` k-hop neighbours, best first.

        They are the other terms at the end of a walk of k edges that have the highest cosine to
        the word; ties go by spelling, and terms without a vector are left out. With ``repeats``,
        a term takes one place per walk that reaches it, as in GRADE.
        """
        best = self._best(words, hops, count, repeats, threads)
        return [[self.graph.term_table.names(ids[ids >= 0]) for ids in word] for word in best]

    def neighbor_means(
        self,
        words: Sequence[str],
        hops: int = 2,
        count: int = 10,
        *,
        repeats: bool = False,
        threads: int | None = None,
    ) -> Floats:
        """[words, hops, dim]: the mean vector of :meth:`neighbors`; zeros where there are none."""
        rows = self._rows_of(self._best(words, hops, count, repeats, threads))
        total = self._gather(rows[..., 0])
        for place in range(1, count):
            total += self._gather(rows[..., place])
        total /= np.maximum((rows >= 0).sum(axis=-1, keepdims=True), 1)
        return total

    def _best(self, words: Any, hops: int, count: int, repeats: bool, threads: int | None) -> Ids:
        hops = whole_number(hops, "hops", 1, MAX_HOPS)
        count = whole_number(count, "count", 1, MAX_COUNT)
        threads = resolve_threads(threads)
        terms, adjacency = self.graph.term_table, self.graph.adjacency
        ids = find_words(terms, term_list(words, "words")).tolist()
        ranked = self._ranked.setdefault((hops, count, bool(repeats)), {})
        # Sorted ids put hubs together, whose neighbourhoods overlap most.
        starts = np.array(sorted({node for node in ids if node not in ranked}), np.int32)
        if len(starts) or self._matrix is None:
            self._load(adjacency.reach(starts, hops))
            best = adjacency.best_neighbors(
                terms, self._matrix, self._rows, starts, hops, count, bool(repeats), threads
            )
            ranked.update(zip(starts.tolist(), best, strict=True))
        return np.array([ranked[node] for node in ids], np.int32).reshape(-1, hops, count)

    def _or_shapes(self, rows: Ids, words: list[str]) -> Ids:
        """For the words that were not found, the rows of Numberbatch's spelling of numbers."""
        lacking = np.flatnonzero(rows < 0)
        rows[lacking] = find_words(self._table, [with_hashes(words[at]) for at in lacking])
        return rows

    def _rows_of(self, ids: Ids) -> Ids:
        rows = ids.copy()
        rows[ids >= 0] = self._rows[ids[ids >= 0]]
        return rows

    def _gather(self, rows: Ids) -> Floats:
        vectors = self._matrix[np.maximum(rows, 0)]
        vectors[rows < 0] = 0
        return vectors

    def _load(self, nodes: Ids) -> None:
        """Give each of these distinct nodes its row of the matrix."""
        with self._lock:
            nodes = nodes[self._rows[nodes] == _UNSEEN]
            if self._matrix is None and not len(nodes):
                self._embedded(["a"])  # Only to learn the width.
            for start in range(0, len(nodes), _EMBED_BATCH):
                batch = nodes[start : start + _EMBED_BATCH]
                names = self.graph.term_table.names(batch)
                if self._embed is None:
                    self._rows[batch] = self._or_shapes(self._table.find(names), names)
                    continue
                vectors = self._embedded(names)
                rows = np.arange(self._filled, self._filled + len(batch))
                self._matrix[rows] = vectors
                self._rows[batch] = rows
                self._filled += len(batch)

    def _embedded(self, terms: list[str]) -> Floats:
        assert self._embed is not None
        vectors = np.asarray(self._embed(terms), np.float32)
        if self._matrix is None and vectors.ndim == 2 and vectors.shape[1]:
            # Rows are filled from the top, and the system backs only the pages that are written.
            self._matrix = np.zeros((max(len(self.graph), 1), vectors.shape[1]), np.float32)
        if self._matrix is None or vectors.shape != (len(terms), self._matrix.shape[1]):
            raise InputError(
                f"embed gave the shape {vectors.shape} for {len(terms)} terms; "
                "return one row per term, always of the same width"
            )
        if not (finite := np.isfinite(vectors).all(axis=1)).all():
            raise InputError(
                f"embed gave NaN or infinity for {terms[int(finite.argmin())]!r}; "
                "return zeros for a term without a vector"
            )
        return vectors
