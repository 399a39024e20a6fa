"""ADEM, AutoJudge and the learned reward, against their formulas."""

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

import textmetrics as tm
from tests.support.samples import CANDIDATES, REFERENCES
from textmetrics.embedders.checkpoint import Checkpoint
from textmetrics.metrics.rated import vector_head
from textmetrics.training import self_talk

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
NAMES = ["adem", "autojudge", "learned_reward"]


@pytest.fixture(scope="module")
def embed(tiny_model):
    model = AutoModel.from_pretrained(tiny_model("bert"))
    tokenizer = AutoTokenizer.from_pretrained(tiny_model("bert"))

    @torch.no_grad()
    def vector(text):
        return model(**tokenizer(text, return_tensors="pt"))[0][0].mean(0).double().numpy()

    return vector


@pytest.fixture
def trained(small_options, monkeypatch):
    monkeypatch.setattr(vector_head, "_CHUNK_ROWS", 3)

    def load(name, **more):
        options = small_options(name)
        return tm.load(name, **options, **more), Checkpoint.load(options["checkpoint"]).part("head")

    return load


@pytest.mark.parametrize("name", ["adem", "autojudge"])
def test_the_bilinear_formula(name, trained, embed):
    metric, head = trained(name)
    contexts = [["not read", "hello there", text, " "] for text in REFERENCES[::-1]]
    references = [[text, "", "a dog"] for text in REFERENCES]

    def reduced(text):
        return (embed(text) - head["centre"]) @ head["components"]

    expected = []
    for text, context, (first, _, second) in zip(CANDIDATES, contexts, references, strict=True):
        bracket = reduced(" ".join(context[1:3])) @ head["matrices"][0] @ reduced(text)
        if name == "adem":
            bracket += (reduced(first) + reduced(second)) / 2 @ head["matrices"][1] @ reduced(text)
        expected.append(3 + 4 * (bracket - head["alpha"][0]) / head["beta"][0])
    found = metric.score(CANDIDATES, references=references, contexts=contexts).values
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_the_reward_formula(trained, embed):
    metric, head = trained("learned_reward")
    pairs = zip(REFERENCES, CANDIDATES, strict=True)
    x = np.array([np.hstack([embed(source), embed(summary)]) for source, summary in pairs])
    x = (x - head["features.mean"]) / head["features.deviation"]
    hidden = (x @ head["layers.0.weight"].T + head["layers.0.bias"]).clip(min=0)
    expected = hidden @ head["layers.2.weight"][0] + head["layers.2.bias"]
    found = metric.score(CANDIDATES, sources=REFERENCES).values
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_long_source_is_read_to_its_end_or_its_row_is_named(trained):
    sources = ["a cat"] * 3 + ["word " * 600 + ending * 200 for ending in ("cat ", "war ")]
    values = trained("learned_reward")[0].score(["a cat"] * 5, sources=sources).values
    assert abs(values[3] - values[4]) > 1e-3
    with pytest.raises(tm.InputError, match="row 3"):
        trained("learned_reward", overflow="error")[0].score(["a cat"] * 5, sources=sources)


def test_an_empty_context_or_reference_is_flagged(trained):
    fields = {"contexts": ["", "hi", ["", "hi"]], "references": ["yes", ["", "."], "yes"]}
    scores = trained("adem")[0].score(["fine"] * 3, **fields)
    lowest = scores.values == trained("adem")[0].worst
    assert scores.flags["empty"].tolist() == lowest.tolist() == [True, True, False]


@pytest.mark.parametrize("name", NAMES)
def test_without_a_checkpoint_the_training_command_is_printed(name, cli, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"candidate": "a", "context": "b", "source": "c"}\n')
    result = cli("score", tmp_path / "in.jsonl", "-m", name)
    assert result.status == 2
    assert f"textmetrics train {name} " in " ".join(result.err.split())


def test_self_talk_feeds_each_reply_back_and_averages_the_turns(trained):
    def reply(turns):
        turns.append("spoilt")
        return f"{turns[-2].split()[0]} {len(turns) - 1}"

    metric = trained("autojudge")[0]
    scores = metric.self_talk(reply, ["cat", ["hello", "dog"]], turns=2)
    contexts = [["cat"], ["cat", "cat 1"], ["hello", "dog"], ["hello", "dog", "dog 2"]]
    replies = ["cat 1", "cat 2", "dog 2", "dog 3"]
    assert scores.details == [
        {"dialogue": row // 2, "turn": row % 2, "context": contexts[row], "candidate": replies[row]}
        for row in range(4)
    ]
    assert scores.details == self_talk(reply, ["cat", ["hello", "dog"]], turns=2)
    expected = metric.score(replies, contexts=contexts).values
    assert scores.values.tolist() == expected.tolist()
    assert scores.corpus == pytest.approx(expected.mean())


@pytest.mark.parametrize(
    ("reply", "openings", "turns", "message"),
    [
        ("model", ["hi"], 1, "give a function"),
        (" ".join, "hi", 1, "give a list"),
        (" ".join, ["hi", " "], 1, "row 1.*no word"),
        (" ".join, ["hi"], 0, "turns=0"),
        (lambda turns: None, ["hi"], 1, r"row 0.*turn 0.*missing"),
    ],
)
def test_bad_self_talk_is_refused(reply, openings, turns, message):
    with pytest.raises(tm.InputError, match=message):
        self_talk(reply, openings, turns=turns)
