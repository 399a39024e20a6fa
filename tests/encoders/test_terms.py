import pickle

import numpy as np

from textmetrics.encoders.terms import TermEmbedder
from textmetrics.graph import ConceptGraph, NodeVectors


def test_a_term_is_the_direction_of_its_words(tmp_path):
    (tmp_path / "words.txt").write_text("2 2\nice 3 0\ncream 0 4\n")
    embed = TermEmbedder(tmp_path / "words.txt")
    expected = [[0.6, 0.8], [1, 0], [0, 0], [0, 0]]
    np.testing.assert_allclose(embed(["ice_cream", "ice_axe", "axe", ""]), expected)


def test_a_model_ranks_neighbours_by_meaning(tmp_path):
    (tmp_path / "edges").write_text("R\tdog\tinvoice\nR\tdog\tsmall_puppy\nR\tdog\tvolcano\n")
    graph = ConceptGraph.build(tmp_path / "edges", tmp_path)
    vectors = NodeVectors(graph, TermEmbedder("sentence-transformers/all-MiniLM-L6-v2"))
    for copy in (vectors, pickle.loads(pickle.dumps(vectors))):
        assert copy.neighbors(["dog"], hops=1, count=1) == [[["small_puppy"]]]
        assert not copy.lookup([""]).any(), "the frame's tokens do not count"


def test_a_models_unknown_piece_is_no_meaning():
    both, dog, unknown = TermEmbedder("sentence-transformers/all-MiniLM-L6-v2")(
        ["dog_🐕", "dog", "🐕"]
    )
    assert (both == dog).all() and not unknown.any()
