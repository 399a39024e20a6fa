import pickle
from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from textmetrics import InputError
from textmetrics.graph import ConceptGraph, NodeVectors


def expected_neighbors(peer, table, word, hops, count, repeats):
    def cosine(term):
        a, b = table[word].astype(float), table[term].astype(float)
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    walks, result = Counter([word] if word in peer and table[word].any() else []), []
    for _ in range(hops):
        last, walks = walks, Counter()
        for node, ways in last.items():
            walks.update(dict.fromkeys(peer[node], ways))
        pool = [term for term in walks if term != word and table[term].any()]
        pool.sort(key=lambda term: (-cosine(term), term))
        copies = [t for t in pool[:count] for _ in range(min(walks[t], count) if repeats else 1)]
        result.append(copies[:count])
    return result


@pytest.mark.parametrize("repeats", [False, True])
def test_neighbours_equal_a_plain_search(peer, isa, repeats):
    random = np.random.default_rng(0)
    # Few distinct vectors, for ties; some terms have none.
    choices = np.vstack([random.normal(size=(12, 19)), np.zeros((2, 19))]).astype(np.float32)
    table = {term: random.choice(choices) for term in [*peer, "unknown"]}
    vectors = NodeVectors(ConceptGraph.from_networkx(peer), lambda ts: [table[t] for t in ts])
    words = [*list(peer)[:70], "unknown", "t0"]
    found = vectors.neighbors(words, 3, 5, repeats=repeats, threads=2)
    means = vectors.neighbor_means(words, 3, 5, repeats=repeats)
    for at in [*range(0, len(words), 11), -3, -2, -1]:
        assert found[at] == expected_neighbors(peer, table, words[at], 3, 5, repeats)
        for terms, mean in zip(found[at], means[at], strict=True):
            expected = np.mean([table[term] for term in terms], axis=0) if terms else 0
            np.testing.assert_allclose(mean, expected, atol=1e-6)


def test_only_reached_terms_are_embedded_and_only_once():
    asked = []

    def embed(terms):
        asked.extend(terms)
        return [[1, int(term)] for term in terms]

    vectors = NodeVectors(ConceptGraph.from_networkx(nx.path_graph(100)), embed)
    assert vectors.neighbors(["10"]) == [[["11", "9"], ["12", "8"]]]
    vectors.neighbors(["11"])
    assert vectors.lookup(["13", "500"]).tolist() == [[1, 13], [1, 500]]
    assert sorted(map(int, asked)) == [8, 9, 10, 11, 12, 13, 500]


def test_remembered_neighbours_follow_the_settings(pets):
    vectors = NodeVectors(pets, lambda terms: np.ones((len(terms), 2)))
    assert vectors.neighbors(["dog"], count=1) == [[["animal"], ["animal"]]]
    assert vectors.neighbors(["sea", "dog"], count=1) == [[["island"], []], [["animal"]] * 2]
    assert vectors.neighbors(["dog"], hops=1) == [[["animal", "cat"]]]


def test_words_are_respelled_and_none_are_fine(pets):
    vectors = NodeVectors(pets, lambda terms: np.ones((len(terms), 2)))
    assert vectors.neighbor_means([]).shape == (0, 2, 2)
    assert vectors.neighbors(["Ice-Cream"], hops=1) == [[["glacé", "zoo"]]]


def test_stored_vectors_pickle():
    vectors = NodeVectors(ConceptGraph.open(Path(__file__).parent / "store_v1"))
    assert pickle.loads(pickle.dumps(vectors)).neighbors(["dog"]) == vectors.neighbors(["dog"])


@pytest.mark.parametrize(
    ("embed", "message"),
    [
        (None, "no vectors"),
        (np.ones((9, 2)), "must be a function"),
        (lambda terms: np.ones((1, 2)), "one row per term"),
        (lambda terms: np.ones(len(terms)), "one row per term"),
        (lambda terms: np.full((len(terms), 2), np.nan), "NaN or infinity for 'dog'"),
    ],
)
def test_bad_vectors_are_refused(pets, embed, message):
    with pytest.raises(InputError, match=message):
        NodeVectors(pets, embed).neighbors(["dog"])
