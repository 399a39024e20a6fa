import numpy as np
import pytest

import textmetrics as tm
from tests.small.grade import SMALL, TOPICS, dialogues, topic_graph
from textmetrics.graph import ConceptGraph
from textmetrics.training import train
from textmetrics.training.negatives import Negatives


@pytest.fixture
def settings(tiny_model, tmp_path):
    graph = topic_graph(tmp_path)
    return {**SMALL, "encoder": tiny_model("bert"), "graph": graph, "steps": 2, "checks": 1}


def test_it_learns_that_a_response_keeps_to_the_topic(settings, tmp_path):
    settings |= {
        "steps": 250,
        "rate": 0.005,
        "hidden": 64,
        "head_width": 16,
        "tuned_layers": 0,
        "negatives": "random",
    }
    out = train("grade", dialogues(300), tmp_path / "out", **settings)
    metric = tm.load("grade", checkpoint=out, graph=settings["graph"])
    words = list(TOPICS.values())
    contexts = [[f"I like the {own[0]}.", f"Is that a {own[1]}?"] for own in words for _ in words]
    responses = [f"What a {other[2]}!" for _ in words for other in words]
    scores = metric.score(responses, contexts=contexts).values.reshape(4, 4)
    assert scores.diagonal().mean() > scores[~np.eye(4, dtype=bool)].mean() + 0.15
    assert ConceptGraph.open(settings["graph"]).content_hash in (out / "card.md").read_text()


def test_each_ablation_changes_the_scores(settings, tmp_path):
    switches = [
        {},
        {"negatives": "random"},
        {"negative_vectors": "pooled"},
        {"graph_branch": False, **dict.fromkeys(("graph", "tagger", "head_width", "node_width"))},
        {"hops": 0},
        {"hops": 1},
        {"neighbors": 1},
        {"hop_weights": False},
    ]
    seen = set()
    for index, switch in enumerate(switches):
        out = train("grade", dialogues(30), tmp_path / str(index), **settings | switch)
        graph = {} if "graph_branch" in switch else {"graph": settings["graph"]}
        metric = tm.load("grade", checkpoint=out, **graph)
        seen.add(metric.score(["a dog"], contexts=["my cat, my soup"]).values[0])
    assert len(seen) == len(switches)


def test_the_paper_recipe_takes_numberbatch_and_is_tied_to_it(settings, tmp_path):
    del settings["node_width"]
    with pytest.raises(tm.InputError, match="vectors=encoder"):
        train("grade", dialogues(30), tmp_path / "out", recipe="paper", **settings)
    words = [word for group in TOPICS.values() for word in group]
    rows = [f"{word} {index} 1 {index % 3}\n" for index, word in enumerate(words)]
    (tmp_path / "vectors.txt").write_text(f"{len(rows)} 3\n{''.join(rows)}")
    graph = tmp_path / "with-vectors"
    ConceptGraph.build(tmp_path / "edges.tsv", graph, numberbatch=tmp_path / "vectors.txt")
    out = train(
        "grade", dialogues(30), tmp_path / "out", recipe="paper", **settings | {"graph": graph}
    )
    assert (
        0
        < tm.load("grade", checkpoint=out, graph=graph).score(["a dog"], contexts=["cat"]).corpus
        < 1
    )
    for other in ("none", settings["graph"]):
        with pytest.raises(tm.InputError, match="same --numberbatch"):
            tm.load("grade", checkpoint=out, graph=other)


def test_the_lexical_negative_is_the_middle_hit():
    responses = ["red cat sat", "red cat sat down", "red cat", "red dog barks now", "zebra"]
    negatives, random = Negatives(responses, None), np.random.default_rng(0)
    assert {negatives.lexical(0, random) for _ in range(10)} == {2}
    assert {negatives.lexical(4, random) for _ in range(50)} == {0, 1, 2, 3}


def test_the_embedding_negative_is_one_of_the_five_nearest():
    angles = np.linspace(0, 3, 30)
    vectors = np.column_stack([np.cos(angles), np.sin(angles)]) * np.arange(1, 31)[:, None]
    negatives, random = (
        Negatives(list(map(str, range(30))), lambda _: vectors),
        np.random.default_rng(0),
    )
    assert {negatives.embedding(0, random) for _ in range(100)} == {1, 2, 3, 4, 5}
