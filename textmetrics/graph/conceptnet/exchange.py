"""Graphs to and from networkx."""

import math
from collections.abc import Iterable, Iterator, Sequence
from numbers import Real
from typing import Any, NamedTuple

from textmetrics.core.columns import as_text
from textmetrics.core.errors import InputError
from textmetrics.io.edges import MAX_WEIGHT, EdgeRow

DEFAULT_RELATION = "RelatedTo"


class Edge(NamedTuple):
    relation: str
    head: str
    tail: str
    weight: float | None


def from_networkx(graph: Any) -> tuple[Iterator[EdgeRow], list[str]]:
    """The edges and the terms of any kind of networkx graph."""
    import networkx as nx

    if not isinstance(graph, nx.Graph):
        raise InputError(f"expected a networkx graph, not a {type(graph).__name__}; build one")
    names = {node: as_text(str(node), "nodes", at) for at, node in enumerate(graph)}
    if len(set(names.values())) < len(names):
        raise InputError("two nodes, like 1 and '1', have the same name as strings; relabel them")

    def rows() -> Iterator[EdgeRow]:
        for head, tail, data in graph.edges(data=True):
            weight = data.get("weight")
            if weight is None:
                weight = math.nan
            elif not isinstance(weight, Real) or abs(float(weight)) > MAX_WEIGHT:
                raise InputError(
                    f"the edge {(head, tail)!r} has the weight {weight!r}; give a finite number"
                )
            ends = names[head], names[tail]
            if not graph.is_directed():
                ends = min(ends), max(ends)  # networkx gives them in the order of insertion
            relations = data.get("relations") or data.get("relation") or DEFAULT_RELATION
            for relation in relations if isinstance(relations, list | tuple | set) else [relations]:
                yield str(relation), *ends, weight

    return rows(), list(names.values())


def to_networkx(terms: Sequence[str], edges: Iterable[Edge], directed: bool) -> Any:
    import networkx as nx

    graph = nx.MultiDiGraph() if directed else nx.Graph()
    graph.add_nodes_from(terms)
    for relation, head, tail, weight in edges:
        if directed:
            key = graph.add_edge(head, tail, relation=relation)
            data = graph[head][tail][key]
        else:
            graph.add_edge(head, tail)
            data = graph[head][tail]
            data["relations"] = sorted({relation, *data.get("relations", ())})
        if weight is not None:
            data["weight"] = max(weight, data.get("weight", weight))
    return graph
