import gzip
import json
import random

import networkx as nx
import numpy as np
import pytest

from textmetrics import InputError
from textmetrics.core.errors import TextmetricsWarning
from textmetrics.graph import ConceptGraph, NodeVectors


def assertion(relation, start, end, weight=1.0):
    details = json.dumps({"surfaceText": '[[a]] "weight": 9', "weight": weight})
    return f"/a/[/r/{relation}/,{start}/,{end}/]\t/r/{relation}\t{start}\t{end}\t{details}\n"


ASSERTIONS = "".join(
    [
        assertion("IsA", "/c/en/dog/n/wn/animal", "/c/en/animal", 2.0),
        assertion("IsA", "/c/en/dog", "/c/en/animal/n", 3.5),
        assertion("Synonym", "/c/fr/chien", "/c/en/dog"),
        assertion("IsA", "/c/fr/chien/n", "/c/fr/bête"),
        assertion("IsA", "/c/enm/hound", "/c/enm/beest"),
        assertion("ExternalURL", "/c/en/dog", "http://example.org/dog"),
        assertion("dbpedia/genus", "/c/en/dog", "/c/en/canis", 0.5),
        assertion("RelatedTo", "/c/en/dog/n", "/c/en/dog/v"),
    ]
)


@pytest.fixture
def build(tmp_path):
    def run(content, vectors=None, **options):
        for name, data in (("edges", content), ("vectors", vectors or "")):
            (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        numberbatch = None if vectors is None else tmp_path / "vectors"
        return ConceptGraph.build(
            tmp_path / "edges", tmp_path / "out", numberbatch=numberbatch, **options
        )

    return run


def test_assertions_keep_one_language_and_merge_senses(build):
    assert build(gzip.compress(ASSERTIONS.encode())).edges() == [
        ("IsA", "dog", "animal", 3.5),
        ("dbpedia/genus", "dog", "canis", 0.5),
    ]
    assert build(ASSERTIONS, language="fr").edges() == [("IsA", "chien", "bête", 1.0)]
    with pytest.raises(InputError, match="no edges in the language 'de'"):
        build(ASSERTIONS, language="de")


def test_edge_lists_keep_relations_and_weights(pets):
    assert (len(pets), pets.edge_count, pets.terms()[0]) == (9, 8, "animal")
    assert pets.edges("Antonym") == [("Antonym", "dog", "cat", 0.5)]
    assert pets.edges(["AtLocation", "NotDesires"]) == [("AtLocation", "animal", "zoo", None)]
    assert ("RelatedTo", "animal", "dog", 0.1) in pets.edges()


def reordered(text):
    rows = [(line + "\t").split("\t") for line in text.splitlines()]
    return "Head\tTail\tWeight\tRelation\n" + "".join(
        f"{r[1]}\t{r[2]}\t{r[3]}\t{r[0]}\n" for r in rows
    )


FORMS = {
    "gzip": lambda t: gzip.compress(t.encode()),
    "crlf and bom": lambda t: t.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda t: t.replace("\n", "\r"),
    "utf-16": lambda t: t.encode("utf-16"),
    "header": lambda t: "relation\thead\ttail\tweight\n" + t,
    "header in another order": reordered,
    "comments and blanks": lambda t: "# pets\n\n" + t.replace("\n", "\n\t\t\n"),
    "padded": lambda t: t.replace("\t", " \t "),
    "quoted": lambda t: t.replace("\tdog\t", '\t"dog"\t'),
    "uris": lambda t: t.replace("IsA", "/r/IsA").replace("dog", "/c/en/dog/n"),
    "repeated": lambda t: t + t,
    "shuffled": lambda t: "".join(random.Random(0).sample(t.splitlines(True), 9)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_list_gives_the_same_graph(build, pets, pets_file, form):
    assert build(FORMS[form](pets_file.read_text("utf-8"))).content_hash == pets.content_hash


@pytest.mark.parametrize(
    "change", [("dog", "hound"), ("HasA", "IsA"), ("2.0", "3.0"), ("alone", "solo")]
)
def test_the_hash_follows_the_content(build, pets, pets_file, change):
    assert build(pets_file.read_text("utf-8").replace(*change)).content_hash != pets.content_hash


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("IsA\ta\tb\nIsA\tc\n", "line 2: expected a relation"),
        ("IsA\t\tb\n", "line 1: expected a relation"),
        ("IsA,a,b\n", "line 1: .*between tabs"),
        ("IsA\ta\tb\t1,5\n", "line 1: the weight '1,5'"),
        ("IsA\ta\tb\tinf\n", "line 1: the weight"),
        (b"IsA\t\xc3\xa9\tb\nIsA\tcaf\xe9\tb\n", "line 2: the line is not valid UTF-8"),
        (b"IsA\ta\tb\nIsA\ta\tb\0\0\n", "zero bytes"),
        ("IsA\ta\tb\t1\n" * 9 + "IsA\tdog\tani", "line 10: the file stops"),
        (ASSERTIONS[:-20], "line 8: this is not a whole"),
        (ASSERTIONS.replace("/r/Synonym\t", ""), "line 3: this is not a whole"),
        (ASSERTIONS.replace('"weight": 3.5', "weight"), "line 2: its JSON"),
        ("", "no edges"),
    ],
    ids=range(12),
)
def test_damage_is_refused_with_its_line(build, tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        build(content)
    assert not list((tmp_path / "out").iterdir())


def test_a_cut_gzip_file_is_refused(build):
    rows = "".join(f"IsA\ta{k:04}\tb{k:04}\n" for k in range(3000)).encode()
    stored = gzip.compress(rows, compresslevel=0)
    with pytest.raises(InputError, match=r"damaged or cut short"):
        build(stored[: stored.index(b"a2000")])
    with pytest.raises(InputError, match="damaged"):
        build(stored.replace(b"a2000", b"x2000"))


def test_an_unended_last_row_is_read_with_a_warning(build):
    with pytest.warns(TextmetricsWarning, match="line 2: no line end"):
        assert build("IsA\ta\tb\t1\nIsA\tb\tc").edge_count == 2


def test_a_failed_build_leaves_the_old_store(build, tmp_path):
    before = build("IsA\ta\tb\n").content_hash
    with pytest.raises(InputError):
        build("IsA\ta\n")
    assert ConceptGraph.open(tmp_path / "out").content_hash == before


ENGLISH = "3 2\n## 0.5000 0.2500\na -1.0000 0.0000\nb 0.0000 2.0000\n"
MULTILINGUAL = "4 2\n/c/de/a 9.0 9.0\n/c/en/## 0.5 0.25\n/c/en/a -1 0\n/c/en/b 0 2\n"


@pytest.mark.parametrize("vectors", [ENGLISH, MULTILINGUAL, gzip.compress(ENGLISH.encode())])
def test_numberbatch_in_either_form(build, vectors):
    graph = build("IsA\ta\tc\n", vectors)
    found = NodeVectors(graph).lookup(["##", "a", "b", "c"])
    np.testing.assert_array_equal(found, [[0.5, 0.25], [-1, 0], [0, 2], [0, 0]])
    assert graph.content_hash == build("IsA\ta\tc\n").content_hash
    assert graph.vectors_hash == build("IsA\ta\tc\n", ENGLISH).vectors_hash


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        (ENGLISH.replace("3 2", "4 2"), "announces 4 vectors in line 1 but holds 3"),
        (ENGLISH.replace("3 2", "2 2"), "announces 2"),
        (ENGLISH[:-8], "line 4: expected a word and 2 numbers"),
        (ENGLISH[:-3], "line 4: expected a word and 2 numbers"),
        (ENGLISH.replace("-1.0000", "nan"), "'a' is not finite"),
        (ENGLISH.replace("-1.0000", "x"), "line 3"),
        ("1 2\n/c/de/a 1 2\n", "no word vectors in the language 'en'"),
    ],
    ids=range(7),
)
def test_damaged_numberbatch_is_refused(build, vectors, message):
    with pytest.raises(InputError, match=message):
        build("IsA\ta\tb\n", vectors)


@pytest.mark.parametrize(
    ("header", "missing"),
    [("source\ttarget\tweight", "relation"), ("node1\trelation\tnode2", "head")],
)
def test_half_a_header_is_refused(build, header, missing):
    with pytest.raises(InputError, match=f"line 1: this looks like a header.*{missing}"):
        build(f"{header}\ndog\tcat\t1.5\n")


def test_an_edge_that_is_spelled_like_a_header_stays_an_edge(build):
    header, rows = "relation\thead\ttail\n", "predicate\tobject\tsubject\nIsA\tcat\tanimal\n"
    found = build(header + rows + header).to_networkx(directed=True)
    assert sorted(found.edges()) == [("cat", "animal"), ("object", "subject")]
    assert build("PartOf\thead\tsubject\n").edge_count == 1


def test_an_undirected_graph_has_one_hash_in_any_order():
    edges = [("a", "b"), ("b", "c")]
    one, other = (ConceptGraph.from_networkx(nx.Graph(e)) for e in (edges, edges[::-1]))
    assert one.content_hash == other.content_hash
