import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest

from textmetrics import InputError
from textmetrics.graph import ConceptGraph


def expected_hops(peer, left, right, max_hops):
    reached = [
        nx.single_source_shortest_path_length(peer, a, max_hops) if a in peer else {} for a in left
    ]
    return np.array([[row.get(b, -1) for b in right] for row in reached]).reshape(
        len(left), len(right)
    )


@pytest.mark.parametrize("max_hops", [0, 1, 2, 3, 20, 1000])
def test_hops_equal_networkx(peer, max_hops):
    graph, draw = ConceptGraph.from_networkx(peer), random.Random(max_hops)
    words = [*peer, "unknown"]
    sizes = [(1, 1), (7, 4), (0, 3), (3, 0), (32, 32), (70, 33), (1, 65)]
    left, right = ([draw.choices(words, k=size[side]) for size in sizes] for side in (0, 1))
    batch = graph.hops_batch(left, right, max_hops, threads=3)
    for a, b, batched in zip(left, right, batch, strict=True):
        expected = expected_hops(peer, a, b, max_hops)
        np.testing.assert_array_equal(batched, expected)
        np.testing.assert_array_equal(graph.hops(a, b, max_hops, threads=1), expected)


def test_same_unknown_and_unlinked_terms(pets):
    words = ["dog", "glacé", "sea", "alone", "Dog", "", "\ud800"]
    assert pets.hops(["dog", "alone", "Dog"], words).tolist() == [
        [0, 4, -1, -1, -1, -1, -1],
        [-1, -1, -1, 0, -1, -1, -1],
        [-1] * 7,
    ]


def test_terms_come_in_any_container(pets):
    assert pets.hops(np.array(["dog"]), ("cat", "zoo")).tolist() == [[1, 2]]
    assert pets.hops_batch([np.array(["dog"])], iter([["zoo"]]))[0].tolist() == [[2]]
    assert pets.hops_batch([], []) == []
    assert ConceptGraph.from_networkx(nx.path_graph(4)).hops([0], ["3"]).tolist() == [[3]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g.hops("dog", ["cat"]), "left_terms is a str"),
        (lambda g: g.hops(["dog"], ["cat", None]), "row 1: .*right_terms"),
        (lambda g: g.hops(["dog"], ["cat"], max_hops=-1), "max_hops=-1"),
        (lambda g: g.hops(["dog"], ["cat"], max_hops=2.0), "max_hops=2.0"),
        (lambda g: g.hops(["dog"] * 20_000, ["cat"] * 20_000), "split it up"),
        (lambda g: g.hops_batch([["dog"], "cat"], [[], []]), "row 1: left_terms"),
        (lambda g: g.hops_batch([["dog"]], []), "1 rows and right_terms has 0"),
        (lambda g: g.subgraph(["dog"], hops=-1), "hops=-1"),
        (lambda g: g.thinned(1.5, seed=0), "keep=1.5"),
    ],
)
def test_bad_arguments_are_refused(pets, call, message):
    with pytest.raises(InputError, match=message):
        call(pets)


def test_threads_share_graphs_of_different_sizes(pets):
    path = ConceptGraph.from_networkx(nx.path_graph(200))

    def ask(k):
        return path.hops(["0"], [str(k)], 200).item(), pets.hops(["dog"], ["zoo"]).item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(200))) == [(k, 2) for k in range(200)]


@pytest.mark.parametrize("hops", [0, 1, 2])
def test_subgraph_is_the_induced_neighbourhood(peer, hops):
    near = {n for t in ("t1", "t4") for n in nx.single_source_shortest_path_length(peer, t, hops)}
    found = ConceptGraph.from_networkx(peer).subgraph(["t1", "t4", "unknown"], hops).to_networkx()
    assert set(found) == near
    assert set(map(frozenset, found.edges)) == set(map(frozenset, peer.subgraph(near).edges))


def test_an_empty_graph_answers(pets):
    empty = pets.subgraph(["unknown"])
    assert (len(empty), empty.edges(), empty.hops(["dog"], ["dog"]).item()) == (0, [], -1)


def test_networkx_keeps_relations_and_weights(pets):
    assert pets.to_networkx()["dog"]["animal"] == {"relations": ["IsA", "RelatedTo"], "weight": 2}
    assert pets.to_networkx()["cat"]["animal"] == {"relations": ["IsA"]}
    again = ConceptGraph.from_networkx(pets.to_networkx(directed=True))
    assert (again.content_hash, again.edges()) == (pets.content_hash, pets.edges())
    assert ConceptGraph.from_networkx(pets.to_networkx()).relations == pets.relations


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.Graph([(1, "1")]), "same name"),
        (nx.Graph([("a", "b", {"weight": "heavy"})]), "weight 'heavy'"),
        ([("a", "b")], "networkx graph"),
    ],
)
def test_bad_networkx_graphs_are_refused(graph, message):
    with pytest.raises(InputError, match=message):
        ConceptGraph.from_networkx(graph)


def test_thinning_is_seeded_and_nested():
    graph = ConceptGraph.from_networkx(nx.gnm_random_graph(50, 200, seed=0))
    half, quarter = graph.thinned(0.5, seed=1), graph.thinned(0.25, seed=1)
    assert (len(quarter), quarter.edge_count, half.edge_count) == (50, 50, 100)
    assert set(quarter.edges()) < set(half.edges()) < set(graph.edges())
    assert graph.thinned(0.5, seed=2).content_hash != half.content_hash
    assert graph.thinned(1, seed=1).content_hash == graph.content_hash


def test_importing_loads_neither_torch_nor_networkx():
    code = "import sys, textmetrics.graph; print({'torch', 'networkx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
