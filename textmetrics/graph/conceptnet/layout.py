"""From edges to the arrays of a store.

The layout is canonical: it follows from the set of terms and edges, not from their order.
"""

from array import array
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics import _native
from textmetrics.core.arrays import Floats, Ids, Ints, Mask
from textmetrics.core.errors import InputError
from textmetrics.core.ragged import offsets_of
from textmetrics.core.storage import content_hash
from textmetrics.graph.conceptnet.store import Store
from textmetrics.io.edges import EdgeRow

MAX_EDGES = 1_000_000_000
MAX_RELATIONS = 10_000
Arrays = dict[str, NDArray[Any]]


def _term_table(terms: Sequence[str], prefix: str) -> Arrays:
    encoded = [term.encode() for term in terms]
    text = np.frombuffer(b"".join(encoded), np.uint8)
    offsets = offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))
    slots = _native.graph.term_slots(text, offsets)
    return {f"{prefix}_text": text, f"{prefix}_offsets": offsets, f"{prefix}_slots": slots}


def _ranks(order: NDArray[Any]) -> Ids:
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    return ranks


def _sorted_order(names: Sequence[str]) -> Ints:
    return np.array(sorted(range(len(names)), key=names.__getitem__), np.int64)


def _pair_keys(first: NDArray[Any], second: NDArray[Any]) -> Ints:
    return first.astype(np.int64) << 32 | second


def _run_starts(*columns: NDArray[Any]) -> Mask:
    """Marks each row of sorted columns that differs from the row before."""
    starts = np.ones(len(columns[0]), bool)
    starts[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return starts


def _components(size: int, low: NDArray[Any], high: NDArray[Any]) -> Ids:
    """Without these labels, a search between two large components would cross all of one."""
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(low), bool), (low, high)), shape=(size, size))
    return csgraph.connected_components(links, directed=False)[1].astype(np.int32)


def links_of(heads: NDArray[Any], tails: NDArray[Any]) -> Ints:
    """One number per edge, equal for all edges between the same two terms."""
    return _pair_keys(np.minimum(heads, tails), np.maximum(heads, tails))


def from_columns(
    terms: Sequence[str],
    relation_names: Sequence[str],
    relations: NDArray[Any],
    heads: NDArray[Any],
    tails: NDArray[Any],
    weights: NDArray[Any],
) -> Store:
    """Lay out edges, none a loop, that are given as indices into the two lists of names."""
    if len(heads) > MAX_EDGES:
        raise InputError(f"a graph holds at most {MAX_EDGES:,} edges; leave some out")
    links = np.sort(links_of(heads, tails))
    links = links[_run_starts(links)]
    low, high = links >> 32, links & 0xFFFFFFFF
    degrees = np.bincount(low, minlength=len(terms)) + np.bincount(high, minlength=len(terms))
    order = _sorted_order(terms)
    order = order[np.argsort(-degrees[order], kind="stable")]
    ids = _ranks(order)
    low, high = ids[low], ids[high]
    directed = np.sort(np.concatenate([_pair_keys(low, high), _pair_keys(high, low)]))

    used = np.bincount(relations, minlength=len(relation_names)) > 0
    relation_order = _sorted_order(relation_names)
    relation_order = relation_order[used[relation_order]]
    relation_ids = np.zeros(len(relation_names), np.uint16)
    relation_ids[relation_order] = np.arange(len(relation_order))
    pairs, relations = _pair_keys(ids[heads], ids[tails]), relation_ids[relations]
    by_edge = np.lexsort((relations, pairs))
    pairs, relations = pairs[by_edge], relations[by_edge]
    firsts = np.flatnonzero(_run_starts(pairs, relations))
    weights = np.fmax.reduceat(weights[by_edge], firsts)

    arrays: Arrays = {
        **_term_table([terms[at] for at in order.tolist()], "term"),
        "neighbor_offsets": offsets_of(degrees[order]).astype(np.int32),
        "neighbors": (directed & 0xFFFFFFFF).astype(np.int32),
        "components": _components(len(terms), low, high),
        "relations": relations[firsts],
        "heads": (pairs[firsts] >> 32).astype(np.int32),
        "tails": (pairs[firsts] & 0xFFFFFFFF).astype(np.int32),
        # One bit pattern for all NaNs and one for both zeros, for the sake of the hash.
        "weights": np.where(np.isnan(weights), np.nan, weights + 0).astype(np.float32),
    }
    header: dict[str, Any] = {"relations": [relation_names[at] for at in relation_order]}
    content = ("term_text", "term_offsets", "relations", "heads", "tails", "weights")
    header["graph_hash"] = content_hash(header, {name: arrays[name] for name in content})
    return Store(header, arrays)


def from_rows(rows: Iterable[EdgeRow], terms: Iterable[str] = ()) -> Store:
    """Lay out named edges, and ``terms`` even if they have none. A loop adds only its term."""
    term_ids = {term: at for at, term in enumerate(terms)}
    relation_ids: dict[str, int] = {}
    relations, heads, tails, weights = array("H"), array("i"), array("i"), array("f")
    for relation, head, tail, weight in rows:
        head_id = term_ids.setdefault(head, len(term_ids))
        if head == tail:
            continue
        relation_id = relation_ids.setdefault(relation, len(relation_ids))
        if relation_id == MAX_RELATIONS:
            raise InputError(
                f"there are over {MAX_RELATIONS:,} kinds of relation, such as {relation!r:.60}; "
                "check that the columns are relation, head, tail, in that order"
            )
        relations.append(relation_id)
        heads.append(head_id)
        tails.append(term_ids.setdefault(tail, len(term_ids)))
        weights.append(weight)
    names = list(term_ids)
    del term_ids
    columns = (np.asarray(column) for column in (relations, heads, tails, weights))
    return from_columns(names, list(relation_ids), *columns)


def with_vectors(store: Store, terms: Sequence[str], vectors: Floats) -> Store:
    """Vectors have their own terms, so that a word outside the graph can have one."""
    arrays = {**_term_table(terms, "vector"), "vectors": vectors}
    header = {**store.header, "vectors_hash": content_hash({}, arrays)}
    return Store(header, {**store.arrays, **arrays})
