import numpy as np
import pytest
from scipy.sparse import csr_matrix

from textmetrics import InputError
from textmetrics.graph import dialogue_graphs


def dense(graphs):
    size = len(graphs.nodes.values)
    return csr_matrix((graphs.weights, graphs.indices, graphs.indptr), (size, size)).toarray()


def normalised(links):
    scale = (links.sum(axis=1) + 1) ** -0.5
    return scale[:, None] * (links + np.eye(len(links))) * scale


def joined(block):
    p, q = block.shape
    return np.block([[np.zeros((p, p)), block], [block.T, np.zeros((q, q))]])


def test_a_worked_example(pets):
    graphs = dialogue_graphs(pets, [["dog", "sea"]], [["cat"]])
    assert graphs.hops(0).tolist() == [[2], [20]]
    expected = [[0.666667, 0, 0.327913], [0, 0.952381, 0.039193], [0.327913, 0.039193, 0.645161]]
    np.testing.assert_allclose(dense(graphs), expected, atol=1e-6)


def test_a_batch_is_its_dialogues_side_by_side(pets):
    contexts = [["dog", "dog", "what"], [], ["zoo"], [], ["ice-cream"]]
    responses = [["dog", "what"], [], [], ["cat", "sea"], ["zoo", "dog"]]
    graphs = dialogue_graphs(pets, contexts, responses)
    assert list(graphs.nodes) == [a + b for a, b in zip(contexts, responses, strict=True)]
    assert graphs.hops(0).tolist() == [[1, 20], [1, 20], [20, 20]]
    assert graphs.hops(-1).tolist() == [[2, 4]]
    expected, starts = np.zeros((11, 11)), graphs.nodes.offsets
    for k in range(len(graphs)):
        span = slice(starts[k], starts[k + 1])
        expected[span, span] = normalised(joined(1 / graphs.hops(k)))
    np.testing.assert_allclose(dense(graphs), expected, rtol=1e-6)
    assert len(dialogue_graphs(pets, [], []).indptr) == 1


def test_options(pets):
    words = [["dog"]], [["dog", "cat", "zoo", "glacé"]]
    assert dialogue_graphs(pets, *words, max_hops=4).hops(0).tolist() == [[1, 2, 3, 4]]
    assert dialogue_graphs(None, *words).hops(0).tolist() == [[20] * 4]
    flat = dialogue_graphs(pets, *words, hop_weights=False)
    np.testing.assert_allclose(dense(flat), normalised(joined(np.ones((1, 4)))), rtol=1e-6)


@pytest.mark.parametrize(("drop", "kept"), [(0.2, 9), (0.5, 6), (1, 0)])
def test_edges_are_dropped_before_normalising(pets, drop, kept):
    graphs = dialogue_graphs(pets, [["dog", "zoo", "sea"]], [["cat", "dog"]], drop=drop, seed=3)
    links = joined(1 / graphs.hops(0)) * (dense(graphs) > 0)
    assert np.count_nonzero(links) == kept
    np.testing.assert_allclose(dense(graphs), normalised(links), rtol=1e-6)


def test_dropping_is_seeded_and_even():
    def draw(seed):
        return dialogue_graphs(None, [["a"]] * 4000, [["b"] * 5] * 4000, drop=0.2, seed=seed)

    graphs = draw(0)
    rows = np.repeat(np.arange(24_000), np.diff(graphs.indptr))
    shares = np.bincount(rows % 6 * 6 + graphs.indices % 6).reshape(6, 6) / 4000
    np.testing.assert_allclose(shares, 0.8 * joined(np.ones((1, 5))) + np.eye(6), atol=0.03)
    assert np.array_equal(draw(0).indices, graphs.indices)
    assert not np.array_equal(draw(1).indices, graphs.indices)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"drop": 0.2}, "give seed"), ({"drop": 2, "seed": 0}, "drop=2"), ({"max_hops": 1}, "from 2")],
)
def test_bad_options_are_refused(pets, options, message):
    with pytest.raises(InputError, match=message):
        dialogue_graphs(pets, [["dog"]], [["cat"]], **options)
