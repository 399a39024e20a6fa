"""The concept graph."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics import _native
from textmetrics.core.arguments import whole_number
from textmetrics.core.arrays import Ids
from textmetrics.core.caching import cached_property
from textmetrics.core.errors import InputError
from textmetrics.core.progress import Progress, silent
from textmetrics.core.ragged import Ragged, first_places, offsets_of
from textmetrics.core.storage import StrPath
from textmetrics.core.threads import resolve_threads
from textmetrics.graph.arguments import MAX_SEED, paired_rows, share, term_list
from textmetrics.graph.conceptnet import exchange, layout
from textmetrics.graph.conceptnet.exchange import Edge
from textmetrics.graph.conceptnet.store import Store, make_folder
from textmetrics.io.edges import read_edges
from textmetrics.io.vector_files import read_vectors

MAX_PAIRS = 1 << 28


def check_pairs(count: int) -> None:
    if count > MAX_PAIRS:
        raise InputError(f"one call takes {MAX_PAIRS:,} pairs of terms, not {count:,}; split it up")


def find_terms(table: _native.graph.Terms, terms: Any, field: str) -> Ids:
    """The id of each term, or -1."""
    try:
        return table.find(terms)
    except TypeError:
        return table.find(term_list(terms, field))


def find_words(table: _native.graph.Terms, words: list[str]) -> Ids:
    """Like :func:`find_terms`, but a word not found is tried again as ConceptNet would spell it."""
    ids = table.find(words)
    unknown = np.flatnonzero(ids < 0)
    ids[unknown] = table.find(
        [words[at].lower().replace("-", "_").replace(" ", "_") for at in unknown.tolist()]
    )
    return ids


class ConceptGraph:
    """Terms joined by labelled edges. It never changes, and threads may share it.

    Get one from :meth:`build`, :meth:`open` or :meth:`from_networkx`.
    """

    def __init__(self, store: Store) -> None:
        if not isinstance(store, Store):
            raise InputError("get a graph from ConceptGraph.open, .build or .from_networkx")
        self.store = store

    @classmethod
    def build(
        cls,
        edges_path: StrPath,
        out_dir: StrPath | None = None,
        *,
        language: str = "en",
        numberbatch: StrPath | None = None,
        progress: Progress | None = None,
    ) -> ConceptGraph:
        """Write a store into ``out_dir`` (default: the user's cache) and open it.

        ``edges_path`` is ConceptNet's assertions file, or a tab-separated list of relation, head,
        tail and an optional weight; gzip or not. ``language`` selects among terms written as
        ``/c/LANGUAGE/...``. ``progress(label, bytes_done, bytes_in_all)`` is called while reading.
        """
        check_language(language)
        for path in (edges_path, numberbatch):
            if path is not None and not Path(path).exists():
                raise InputError(f"there is no file {path}; check the path")
        folder = make_folder(out_dir)
        store = layout.from_rows(read_edges(edges_path, language, progress))
        if not len(store["term_text"]):
            raise InputError(
                f"{edges_path} has no edges in the language {language!r}; "
                "check the file, or name another language"
            )
        if numberbatch is not None:
            terms, vectors = read_vectors(numberbatch, language, progress or silent)
            first = first_places(terms)[0]
            store = layout.with_vectors(store, [terms[at] for at in first], vectors[first + 1])
        store.save(folder)
        return cls.open(folder)

    @classmethod
    def open(cls, out_dir: StrPath | None = None) -> ConceptGraph:
        """Map the store in ``out_dir`` (default: the user's cache); processes share its pages."""
        return cls(Store.open(out_dir))

    @classmethod
    def from_networkx(cls, graph: Any) -> ConceptGraph:
        """A graph in memory, whose terms are the nodes as strings.

        The edge attributes ``relation`` (or a list, ``relations``) and ``weight`` are kept.
        """
        return cls(layout.from_rows(*exchange.from_networkx(graph)))

    def to_networkx(self, *, directed: bool = False) -> Any:
        """A ``Graph`` whose edges have ``relations`` and their largest ``weight``.

        With ``directed``, a ``MultiDiGraph`` with one edge per ``relation``, which loses nothing.
        """
        return exchange.to_networkx(self.terms(), self.edges(), directed)

    def save(self, out_dir: StrPath) -> None:
        self.store.save(make_folder(out_dir))

    @property
    def content_hash(self) -> str:
        """Sixteen hex digits that follow the terms and edges, whatever order they came in."""
        return self.store.header["graph_hash"]

    @property
    def vectors_hash(self) -> str | None:
        """The same for the Numberbatch vectors, or None if the store has none."""
        return self.store.header.get("vectors_hash")

    @property
    def relations(self) -> list[str]:
        return list(self.store.header["relations"])

    @property
    def edge_count(self) -> int:
        return len(self.store.arrays["heads"])

    def __len__(self) -> int:
        return len(self.store.arrays["term_offsets"]) - 1

    def __contains__(self, term: object) -> bool:
        return isinstance(term, str) and bool(self.term_table.find([term])[0] >= 0)

    def __repr__(self) -> str:
        return f"<ConceptGraph {self.content_hash}: {len(self):,} terms, {self.edge_count:,} edges>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self.store.folder is None:
            return ConceptGraph, (self.store,)
        return _reopen, (self.store.folder, self.content_hash, self.vectors_hash)

    def terms(self) -> list[str]:
        """All terms, those with most neighbours first."""
        return self.term_table.names(np.arange(len(self), dtype=np.int32))

    def edges(self, relations: str | Iterable[str] | None = None) -> list[Edge]:
        """The (relation, head, tail, weight) of every edge, or of those with given ``relations``.

        A relation that the graph lacks has no edges. The weight is None where none was given.
        """
        names = self.relations
        chosen: Any = slice(None)
        if relations is not None:
            wanted = {relations} if isinstance(relations, str) else set(relations)
            chosen = np.array([name in wanted for name in names], bool)[self.store["relations"]]
        kinds, heads, tails, weights = self._columns(chosen)
        return [
            Edge(names[kind], head, tail, None if weight != weight else weight)
            for kind, head, tail, weight in zip(
                kinds.tolist(),
                self.term_table.names(heads),
                self.term_table.names(tails),
                # Through the shortest decimal form, so that 0.1 comes back as 0.1.
                weights.astype(str).astype(float).tolist(),
                strict=True,
            )
        ]

    def hops(
        self,
        left_terms: Sequence[str],
        right_terms: Sequence[str],
        max_hops: int = 20,
        *,
        threads: int | None = None,
    ) -> Ids:
        """The edges on the shortest path between each left and each right term, as a matrix.

        Edges are undirected. A term is 0 from itself; -1 marks an unknown term, or no path within
        ``max_hops``. Terms are matched exactly.
        """
        left = find_terms(self.term_table, left_terms, "left_terms")
        right = find_terms(self.term_table, right_terms, "right_terms")
        check_pairs(len(left) * len(right))
        return self.adjacency.hops(
            left, right, whole_number(max_hops, "max_hops"), resolve_threads(threads)
        )

    def hops_batch(
        self,
        left_terms: Iterable[Sequence[str]],
        right_terms: Iterable[Sequence[str]],
        max_hops: int = 20,
        *,
        threads: int | None = None,
    ) -> list[Ids]:
        """:meth:`hops` for each row of two lists of lists, in one native call."""
        left, right = paired_rows(left_terms, right_terms, ("left_terms", "right_terms"))
        ids = (Ragged(self.term_table.find(side.values), side.offsets) for side in (left, right))
        flat = self.packed_hops(*ids, max_hops=max_hops, threads=threads)
        starts = flat.offsets.tolist()
        shapes = zip(left.lengths.tolist(), right.lengths.tolist(), strict=True)
        return [flat.values[starts[k] : starts[k + 1]].reshape(s) for k, s in enumerate(shapes)]

    def subgraph(self, terms: Sequence[str], hops: int = 1) -> ConceptGraph:
        """The terms at most ``hops`` from any of ``terms``, and all edges among them, in memory.

        Unknown terms are left out, and so are the vectors.
        """
        starts = find_terms(self.term_table, terms, "terms")
        nodes = self.adjacency.reach(starts, whole_number(hops, "hops"))
        places = np.full(len(self), -1, np.int32)
        places[nodes] = np.arange(len(nodes))
        inside = places >= 0
        kinds, heads, tails, weights = self._columns(
            inside[self.store["heads"]] & inside[self.store["tails"]]
        )
        names = self.term_table.names(nodes)
        return ConceptGraph(
            layout.from_columns(names, self.relations, kinds, places[heads], places[tails], weights)
        )

    def thinned(self, keep: float, *, seed: int) -> ConceptGraph:
        """All terms and a random share ``keep`` of the linked pairs, in memory, without vectors.

        With one seed, a thinner graph is part of every denser one.
        """
        keep = share(keep, "keep")
        random = np.random.default_rng(whole_number(seed, "seed", high=MAX_SEED))
        links, link_of_edge = np.unique(
            layout.links_of(self.store["heads"], self.store["tails"]), return_inverse=True
        )
        kept = random.permutation(len(links)) < round(keep * len(links))
        columns = self._columns(kept[link_of_edge])
        return ConceptGraph(layout.from_columns(self.terms(), self.relations, *columns))

    @cached_property
    def term_table(self) -> _native.graph.Terms:
        return self.store.terms("term")

    @cached_property
    def adjacency(self) -> _native.graph.Adjacency:
        names = ("neighbor_offsets", "neighbors", "components")
        return _native.graph.Adjacency(*(self.store[name] for name in names))

    def _columns(self, chosen: Any) -> list[NDArray[Any]]:
        return [self.store[name][chosen] for name in ("relations", "heads", "tails", "weights")]

    def packed_hops(
        self, left: Ragged, right: Ragged, *, max_hops: int, threads: int | None
    ) -> Ragged:
        """Each row's flattened matrix, from term ids."""
        offsets = offsets_of(left.lengths * right.lengths)
        check_pairs(offsets[-1])
        flat = self.adjacency.hops_batch(
            left.values,
            left.offsets,
            right.values,
            right.offsets,
            whole_number(max_hops, "max_hops"),
            resolve_threads(threads),
        )
        return Ragged(flat, offsets)


def check_language(language: object) -> None:
    if not isinstance(language, str) or not re.fullmatch(r"[a-z]{2,}[-a-z0-9]*", language):
        raise InputError(f"language={language!r} is not a ConceptNet code; give one such as 'en'")


def _reopen(folder: Path, content_hash: str, vectors_hash: str | None) -> ConceptGraph:
    graph = ConceptGraph.open(folder)
    if (graph.content_hash, graph.vectors_hash) != (content_hash, vectors_hash):
        raise InputError(
            f"{folder} now holds another graph than {content_hash}, which was pickled; "
            "restore that one, or open the folder again"
        )
    return graph
