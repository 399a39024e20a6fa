import re

import numpy as np
import pytest
from scipy.special import logit

import textmetrics as tm
from tests.support.small.grade import SMALL, TOPICS, dialogues, topic_graph
from textmetrics.graph import ConceptGraph
from textmetrics.training import train


@pytest.fixture
def settings(tiny_model, tmp_path):
    graph = topic_graph(tmp_path)
    return {**SMALL, "encoder": tiny_model("bert"), "graph": graph, "steps": 2, "checks": 1}


@pytest.mark.parametrize(
    "recipe", [{"recipe": "small"}, {"graph_share": 1, "graph_epochs": 6, "steps": 2}]
)
def test_it_learns_that_a_response_keeps_to_the_topic(recipe, settings, tmp_path):
    settings |= {
        "steps": 250,
        "rate": 0.005,
        "hidden": 64,
        "head_width": 16,
        "tuned_layers": 0,
        "negatives": "random",
    }
    out = train("grade", dialogues(300), tmp_path / "out", **settings | recipe)
    metric = tm.load("grade", checkpoint=out, graph=settings["graph"])
    words = list(TOPICS.values())
    contexts = [[f"I like the {own[0]}.", f"Is that a {own[1]}?"] for own in words for _ in words]
    responses = [f"What a {other[2]}!" for _ in words for other in words]
    scores = metric.score(responses, contexts=contexts).values.reshape(4, 4)
    assert scores.diagonal().mean() > scores[~np.eye(4, dtype=bool)].mean() + 0.15
    assert ConceptGraph.open(settings["graph"]).content_hash in (out / "card.md").read_text()


def test_the_graph_branch_learns_the_topics_before_the_encoder_joins(settings, tmp_path):
    settings |= {"tuned_layers": 0, "head_width": 16}
    out = train("grade", dialogues(300), tmp_path / "out", **settings, graph_epochs=8)
    loss = re.search(r"Graph-branch: .* loss ([\d.]+)", (out / "card.md").read_text())[1]
    # Guessing costs log 2, and a quarter of the random negatives are on the topic.
    assert float(loss) < 0.8 * np.log(2)


def test_each_ablation_changes_the_scores(settings, tmp_path):
    switches = [
        {},
        {"negatives": "random"},
        {"decoys": 0},
        {"graph_epochs": 0},
        {"negative_vectors": "pooled"},
        {"graph_branch": False, **dict.fromkeys(("graph", "tagger", "head_width", "node_width"))},
        {"hops": 0},
        {"hops": 1},
        {"neighbors": 1},
        {"hop_weights": False},
        {"graph_share": 0},
        {"unseen_words": False},
    ]
    seen = set()
    for index, switch in enumerate(switches):
        out = train("grade", dialogues(30), tmp_path / str(index), **settings | switch)
        graph = {} if "graph_branch" in switch else {"graph": settings["graph"]}
        metric = tm.load("grade", checkpoint=out, **graph)
        seen.add(metric.score(["a dog, an okapi"], contexts=["my cat, my soup"]).values[0])
    assert len(seen) == len(switches)


def test_a_run_goes_on_from_the_text_branch_of_any_checkpoint(settings, tmp_path):
    alone = {**settings, **dict.fromkeys(("graph", "tagger", "head_width", "node_width"))}
    still = {"graph_branch": False, "rate": 0, "encoder_rate": 0, "seed": 1}
    first = train("grade", dialogues(30), tmp_path / "first", **settings, rate=0.01)
    second = train("grade", dialogues(30), tmp_path / "second", **alone, **still, start=first)
    # Without a keyword, the graph branch adds the same to every logit.
    texts = {"candidates": ["is it", "of the a"], "contexts": ["is that a", "my"]}
    one, two = (tm.load("grade", checkpoint=out).score(**texts).values for out in (first, second))
    assert np.diff(logit(one)) == pytest.approx(np.diff(logit(two)), abs=1e-6)
    paper = train("grade", dialogues(30), tmp_path / "paper", recipe="small", **settings)
    train("grade", dialogues(30), tmp_path / "third", **settings, start=paper)
    with pytest.raises(tm.InputError, match="another encoder, head"):
        train("grade", dialogues(30), tmp_path / "wide", **settings | {"hidden": 32}, start=first)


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
