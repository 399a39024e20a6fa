import pickle
import random
from contextlib import suppress
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from textmetrics import InputError
from textmetrics.graph import ConceptGraph, NodeVectors
from textmetrics.graph.conceptnet import layout
from textmetrics.graph.conceptnet.store import FILE_NAME, Store

VERSION_1 = Path(__file__).parent / "store_v1"


def answers(graph):
    words = ["dog", "zoo", "cat"]
    return (
        graph.content_hash,
        graph.hops(words, words).tolist(),
        graph.edges(),
        NodeVectors(graph).neighbors(words),
    )


def test_format_version_1_still_opens():
    graph = ConceptGraph.open(VERSION_1)
    assert graph.hops(["dog"], ["cat", "zoo"]).tolist() == [[2, 2]]
    assert graph.edges("AtLocation") == [("AtLocation", "animal", "zoo", None)]
    assert NodeVectors(graph).neighbors(["dog"]) == [[["animal"], ["cat", "zoo"]]]
    rebuilt = ConceptGraph.from_networkx(graph.to_networkx(directed=True))
    assert rebuilt.content_hash == graph.content_hash


def test_missing_and_newer_stores_name_the_cure(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTMETRICS_CACHE", str(tmp_path))
    with pytest.raises(InputError, match="textmetrics graph fetch"):
        ConceptGraph.open()
    data = (VERSION_1 / FILE_NAME).read_bytes()
    (tmp_path / FILE_NAME).write_bytes(data.replace(b'version\\": 1', b'version\\": 2'))
    with pytest.raises(InputError, match="upgrade"):
        ConceptGraph.open(tmp_path)


def test_a_damaged_file_is_refused_or_answers_as_before(tmp_path):
    data, expected = (VERSION_1 / FILE_NAME).read_bytes(), answers(ConceptGraph.open(VERSION_1))
    flipped = (data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in range(0, len(data), 3))
    cut = (data[:at] for at in range(0, len(data), 97))
    refused = 0
    for damaged in (*flipped, *cut):
        (tmp_path / FILE_NAME).unlink(missing_ok=True)
        (tmp_path / FILE_NAME).write_bytes(damaged)
        try:
            assert answers(ConceptGraph.open(tmp_path)) == expected
        except InputError:
            refused += 1
    assert refused > len(data) / 4


def test_damage_inside_a_large_array_is_found(tmp_path):
    graph = ConceptGraph.from_networkx(nx.gnm_random_graph(500, 3000, seed=0))
    graph.save(tmp_path)
    data = bytearray((tmp_path / FILE_NAME).read_bytes())
    data[data.index(graph.store["neighbors"].tobytes()) + 5000] ^= 1
    (tmp_path / FILE_NAME).write_bytes(data)
    with pytest.raises(InputError, match="neighbors fail their checksum"):
        ConceptGraph.open(tmp_path).hops(["1"], ["2"])


@pytest.mark.parametrize(
    "name", ["neighbors", "neighbor_offsets", "term_offsets", "term_slots", "components"]
)
def test_the_kernels_survive_damage_that_passes_the_checksums(name):
    terms = [str(k) for k in range(30)]
    plain = ConceptGraph.from_networkx(nx.gnm_random_graph(30, 35, seed=0))
    sound = layout.with_vectors(plain.store, terms, np.ones((30, 3), np.float32))
    expected, draw, refused = plain.hops(terms, terms), random.Random(0), 0
    for _ in range(60):
        array = sound[name].copy()
        for at in draw.sample(range(len(array)), draw.choice([1, len(array)])):
            array[at] = draw.choice([-(2**31), -2, 0, 7, 30, 2**31 - 1])
        graph = ConceptGraph(Store(sound.header, {**sound.arrays, name: array}))
        with suppress(InputError):
            NodeVectors(graph).neighbors(terms, hops=3, repeats=True)
        try:
            graph.hops(terms, terms)
        except InputError:
            refused += 1
        np.testing.assert_array_equal(plain.hops(terms, terms), expected)
    assert refused


def test_a_stored_graph_pickles_as_its_path(pets, pets_file, tmp_path):
    pickled = pickle.dumps(pets)
    assert b"animal" not in pickled
    assert pickle.loads(pickled).edges() == pets.edges()
    pets_file.write_text("IsA\ta\tb\n")
    ConceptGraph.build(pets_file, tmp_path / "store")
    with pytest.raises(InputError, match="another graph"):
        pickle.loads(pickled)
    assert pets.hops(["dog"], ["zoo"]).item() == 2, "an open graph outlives a rebuild"


def test_a_graph_in_memory_pickles_and_saves(pets, tmp_path):
    part = pets.subgraph(["dog"])
    part.save(tmp_path / "part")
    for copy in (pickle.loads(pickle.dumps(part)), ConceptGraph.open(tmp_path / "part")):
        assert (copy.content_hash, copy.edges()) == (part.content_hash, part.edges())
