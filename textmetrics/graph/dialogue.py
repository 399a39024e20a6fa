"""GRADE's dialogue graphs (Huang et al., 2020): keywords joined by their distance in a graph."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from textmetrics import _native
from textmetrics.core.arguments import whole_number
from textmetrics.core.arrays import Floats, Ids, Ints
from textmetrics.core.errors import InputError
from textmetrics.core.ragged import Ragged, offsets_of
from textmetrics.core.threads import resolve_threads
from textmetrics.graph.arguments import MAX_SEED, paired_rows, share
from textmetrics.graph.conceptnet.concepts import ConceptGraph, check_pairs, find_words


@dataclass(frozen=True, eq=False)
class DialogueGraphs:
    """A batch of graphs as one block-diagonal CSR matrix, ready for ``hop_attention``.

    ``nodes[k]`` lists dialogue k's context keywords, ``context_sizes[k]`` of them, and then its
    response keywords. ``nodes.values`` and ``nodes.offsets`` number them across the batch.
    """

    nodes: Ragged
    context_sizes: Ints
    indptr: Ints
    indices: Ints
    weights: Floats
    _hops: Ragged

    def __len__(self) -> int:
        return len(self.nodes)

    def hops(self, index: int) -> Ids:
        """One dialogue's [context, response] matrix: distance plus 1, or ``max_hops`` for none."""
        context = self.context_sizes[index]
        return self._hops[index].reshape(context, len(self.nodes[index]) - context)

    def links(self) -> tuple[Ints, Ints, Ids]:
        """For the whole batch: each link's context node, its response node, and its hops."""
        owners = np.repeat(np.arange(len(self)), self._hops.lengths)
        firsts, split = self.nodes.offsets[owners], self.context_sizes[owners]
        context, response = np.divmod(self._hops.positions(), self.nodes.lengths[owners] - split)
        return firsts + context, firsts + split + response, self._hops.values


def dialogue_graphs(
    graph: ConceptGraph | None,
    context_keywords: Iterable[Sequence[str]],
    response_keywords: Iterable[Sequence[str]],
    *,
    max_hops: int = 20,
    hop_weights: bool = True,
    drop: float = 0.0,
    seed: int | None = None,
    threads: int | None = None,
) -> DialogueGraphs:
    """Join each context keyword to each response keyword of its row, both ways.

    A link weighs A = 1 / hops, where hops is the distance in ``graph`` plus 1, at most
    ``max_hops``. That is also the value for an unknown word, for no path, and for every pair if
    ``graph`` is None. Without ``hop_weights``, every link weighs 1. The result holds
    (D+I)^(-1/2) (A+I) (D+I)^(-1/2), with D the row sums of A.

    ``drop`` is for training: each dialogue keeps floor((1 - drop) * entries) of A's entries, drawn
    by ``seed``, before normalising. A word that is not a term is tried again in lower case with
    ``_`` for ``-`` and spaces.
    """
    max_hops = whole_number(max_hops, "max_hops", low=2)
    drop, threads = share(drop, "drop"), resolve_threads(threads)
    if drop and seed is None:
        raise InputError("drop= is random; give seed=, a new one at each training step")
    seed = 0 if seed is None else whole_number(seed, "seed", high=MAX_SEED)
    context, response = paired_rows(
        context_keywords, response_keywords, ("context_keywords", "response_keywords")
    )
    offsets = offsets_of(context.lengths * response.lengths)
    check_pairs(offsets[-1])
    if graph is None:
        hops = np.full(offsets[-1], max_hops, np.int32)
    elif isinstance(graph, ConceptGraph):
        ids = (
            Ragged(find_words(graph.term_table, s.values), s.offsets) for s in (context, response)
        )
        distances = graph.packed_hops(*ids, max_hops=max_hops - 2, threads=threads).values
        hops = np.where(distances < 0, max_hops, distances + 1)
    else:
        raise InputError(f"graph is a {type(graph).__name__}; give a ConceptGraph or None")

    links = 1 / hops if hop_weights else np.ones(len(hops))
    csr = _native.graph.dialogue_adjacency(context.lengths, response.lengths, links, drop, seed)
    rows = [np.repeat(np.arange(len(side)), side.lengths) for side in (context, response)]
    order = np.argsort(np.concatenate(rows), kind="stable")
    words = np.array(context.values + response.values, object)[order].tolist()
    nodes = Ragged(words, context.offsets + response.offsets)
    return DialogueGraphs(nodes, context.lengths, *csr, Ragged(hops, offsets))
