import pickle
import shutil

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file
from transformers import AutoModel, AutoTokenizer

import textmetrics as tm
from tests.support.small.grade import SMALL, dialogues, topic_graph
from textmetrics.embedders.checkpoint import Checkpoint
from textmetrics.graph import ConceptGraph, dialogue_graphs
from textmetrics.text.keywords import KeywordTable
from textmetrics.training import train

CONTEXT, RESPONSE = ["i like the dog.", "is that a soup?"], "my cat is here."


@pytest.fixture(scope="module")
def options(tiny_model, tmp_path_factory):
    """The paper's network, which the checkpoints of 0.1.0 have."""
    folder = tmp_path_factory.mktemp("grade")
    settings = {**SMALL, "encoder": tiny_model("bert"), "steps": 4, "graph": topic_graph(folder)}
    out = train("grade", dialogues(40), folder / "out", recipe="small", checks=1, **settings)
    return {"checkpoint": str(out), "graph": settings["graph"]}


@pytest.fixture(scope="module")
def metric(options):
    return tm.load("grade", **options)


def value(metric, response=RESPONSE, context=CONTEXT):
    return metric.score([response], contexts=[context]).values[0]


def test_the_score_is_the_published_formula(metric, options, tiny_model):
    """Dense matrices and transformers' own BERT, from the checkpoint's arrays."""
    checkpoint, elu = Checkpoint.load(options["checkpoint"]), torch.nn.functional.elu
    w = {name: torch.tensor(array).float() for name, array in checkpoint.arrays.items()}
    bert = AutoModel.from_pretrained(tiny_model("bert")).requires_grad_(False)
    for name, weight in bert.named_parameters():
        if f"encoder/{name}.up" in w:
            weight += w[f"encoder/{name}.up"] @ w[f"encoder/{name}.down"]
        weight.copy_(w.get(f"encoder/{name}", weight))

    def linear(name, x):
        return x @ w[f"head/{name}.weight"].T + w.get(f"head/{name}.bias", 0)

    inputs = AutoTokenizer.from_pretrained(tiny_model("bert"))(
        " ".join(CONTEXT), RESPONSE, return_tensors="pt"
    )
    text = linear("text.output", linear("text.pool", bert(**inputs).last_hidden_state[0, 0]).tanh())

    features, graphs = metric._nodes([CONTEXT], [RESPONSE], 1)
    assert graphs.nodes[0] == ["like", "dog", "soup", "cat"]
    links = torch.eye(4)
    links[3, :3] = links[:3, 3] = 1 / torch.tensor([20, 3, 20])
    links /= (links.sum(0) * links.sum(1)[:, None]).sqrt()
    x = torch.tensor(features)
    h = x[:, 0] + linear("graph.neighbors", x[:, 1:].flatten(1))
    for layer in range(3):
        name = f"graph.attention.{layer}"
        heads = linear(name, h).view(4, 4, -1)
        own, other = ((heads * w[f"head/{name}.att_{s}"]).sum(2) for s in ("self", "neighbor"))
        e = links[..., None] * torch.nn.functional.leaky_relu(own[:, None] + other, 0.2)
        shares = e.masked_fill(links[..., None] == 0, -torch.inf).softmax(1)
        h = elu(
            linear(f"graph.own.{layer}", h) + torch.einsum("ijh,jhd->ihd", shares, heads).flatten(1)
        )
    joined = torch.cat([text, elu(linear("graph.output", h.mean(0)))])
    expected = linear("score.4", elu(linear("score.2", elu(linear("score.0", joined))))).sigmoid()
    assert value(metric) == pytest.approx(expected.item(), abs=1e-6)


def test_keywords_follow_the_tf_idf_rule():
    table = KeywordTable.fit(["the dog barks", "the cat", "a dog", *["the end"] * 17], None)
    assert table.entries["dog"] == ("dog", pytest.approx(2 * np.log10(20 / 3)))
    assert table.keywords("the dog, the end, the unseen") == ["dog"]
    assert table.keywords("dog" + " the" * 10) == []
    assert table.keywords("dog dog" + " the" * 10) == ["dog", "dog"]


def test_an_open_table_takes_unseen_words_and_long_turns():
    table = KeywordTable.fit(["the dog barks", "the cat", "a dog", *["the end"] * 17], None, True)
    assert table.keywords("the dog, the end, the okapi 1969") == ["dog", "okapi"]
    assert table.keywords("okapi" + " the" * 10) == ["okapi"]
    large = KeywordTable({"dog": ("dog", 5.0), "the": ("the", 0.0)}, True)
    assert large.keywords("dog" + " the" * 300) == ["dog"]


def test_a_checkpoint_carries_its_graph(small_options, options, tmp_path, monkeypatch):
    """Whatever the cache holds, and in a new process too."""
    monkeypatch.setenv("TEXTMETRICS_CACHE", str(tmp_path))
    own, whole = small_options("grade"), ConceptGraph.open(options["graph"])
    metric = tm.load("grade", **own)
    assert metric.explain(RESPONSE, context=CONTEXT).hops.tolist() == [[20], [3], [20]]
    assert value(tm.load("grade", **own, graph=whole)) == value(metric)
    assert value(tm.load("grade", **own, graph="none")) != value(metric)
    whole.thinned(0.2, seed=0).save(tmp_path / "conceptnet")
    assert tm.load("grade", **own).signature == metric.signature
    assert value(tm.load(metric.signature)) == value(metric)
    assert len(pickled := pickle.dumps(metric)) < 2000
    assert value(pickle.loads(pickled)) == value(metric)
    cached = tm.load("grade", **own, graph=tmp_path / "conceptnet")
    assert value(tm.load(cached.signature)) == value(cached) != value(metric)


def test_the_links_of_a_batch_are_those_of_its_dialogues(options):
    contexts, responses = (
        [["dog", "soup"], [], ["cat"], ["song"]],
        [["cat"], ["dog"], [], ["a", "drum"]],
    )
    graphs = dialogue_graphs(ConceptGraph.open(options["graph"]), contexts, responses)
    words = graphs.nodes.values
    assert [(words[i], words[j], hops) for i, j, hops in zip(*graphs.links(), strict=True)] == [
        ("dog", "cat", 3),
        ("soup", "cat", 20),
        ("song", "a", 20),
        ("song", "drum", 3),
    ]


def test_only_the_last_two_turns_count_and_not_their_spelling(metric):
    assert value(metric, context=["my piano is here", *CONTEXT]) == value(metric)
    assert value(metric, "My CAT is here .", ["I like the dog .", "Is that a soup ?"]) == value(
        metric
    )
    assert value(metric, context=CONTEXT[1]) != value(metric)


def test_a_context_that_is_cut_loses_its_start(metric):
    metric = tm.load(metric.signature, overflow="truncate")
    with pytest.warns(tm.TextmetricsWarning, match="cut"):
        one, other = (value(metric, context=start + " the" * 200) for start in ("of", "and"))
    assert one == other


def test_the_graph_is_asked_for_signed_and_used(metric, options, tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTMETRICS_CACHE", str(tmp_path))
    with pytest.raises(tm.InputError, match="textmetrics graph fetch"):
        tm.load("grade", checkpoint=options["checkpoint"])
    graph = ConceptGraph.open(options["graph"])
    assert f"graph=sha256:{graph.content_hash}" in metric.signature
    with pytest.raises(tm.InputError, match="give the original"):
        tm.load(metric.signature, graph=graph.thinned(0.5, seed=0))
    unlinked = tm.load("grade", checkpoint=options["checkpoint"], graph="none")
    assert "graph=none" in unlinked.signature and value(unlinked) != value(metric)
    graph.save(tmp_path / "conceptnet")
    assert value(tm.load("grade", checkpoint=options["checkpoint"])) == value(metric)


def test_a_checkpoint_is_tied_to_its_encoder_and_its_content(options, tiny_model, tmp_path, metric):
    copy = shutil.copytree(tiny_model("bert"), tmp_path / "copy")
    (copy / "notes.json").write_text("{}")
    assert value(tm.load("grade", **options, encoder=copy)) == value(metric)
    with pytest.raises(tm.InputError, match="has other weights"):
        tm.load("grade", **options, encoder=tiny_model("distilbert"))
    checkpoint = Checkpoint.load(options["checkpoint"])
    checkpoint.save(tmp_path / "moved")
    pickled = pickle.dumps(tm.load("grade", graph="none", checkpoint=tmp_path / "moved"))
    Checkpoint(checkpoint.header | {"run": "other"}, checkpoint.arrays).save(tmp_path / "moved")
    with pytest.raises(tm.InputError, match="give the original"):
        pickle.loads(pickled)
    Checkpoint(checkpoint.header | {"metric": "union"}, checkpoint.arrays).save(tmp_path / "moved")
    with pytest.raises(tm.InputError, match="checkpoint of union"):
        tm.load("grade", graph="none", checkpoint=tmp_path / "moved")


@pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
def test_explain_draws_hops_and_attention(metric, tmp_path):
    found = metric.explain(RESPONSE, context=CONTEXT)
    assert found.score == value(metric)
    assert (found.context_keywords, found.response_keywords) == (["like", "dog", "soup"], ["cat"])
    assert found.hops.tolist() == [[20], [3], [20]]
    np.testing.assert_allclose(found.attention.sum(axis=2), np.ones((3, 4)), rtol=1e-5)
    assert "dog – cat: 3 hops" in found.to_html() and "no path" in str(found)
    found.plot(tmp_path / "graph.png")
    assert (tmp_path / "graph.png").stat().st_size > 5000
    for response in ("", "<b>of</b>"):
        bare = metric.explain(response, context=CONTEXT)
        bare.plot(tmp_path / "graph.png")
        assert "no links" in bare.to_html() and "no links" in str(bare)


def test_the_weights_are_read_with_the_signature(options, tiny_model, tmp_path, metric):
    copy = shutil.copytree(tiny_model("bert"), tmp_path / "copy")
    (copy / "notes.json").write_text('{"unlike": "any model that is loaded"}')
    loaded = tm.load("grade", **options, encoder=copy)
    weights = load_file(copy / "model.safetensors")
    save_file({name: 3 * weight for name, weight in weights.items()}, copy / "new")
    (copy / "new").replace(copy / "model.safetensors")
    assert value(loaded) == value(metric)
