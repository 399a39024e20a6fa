"""APES and SummaQA against transformers' own heads and a search over every span."""

import math
import shutil
from itertools import combinations_with_replacement

import numpy as np
import pytest

import textmetrics as tm
from tests.support.samples import CANDIDATES, REFERENCES
from tests.support.small import readers
from textmetrics.embedders.token_classifiers import EntityFinder, join_tags
from textmetrics.metrics.summary import cloze

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
ARTICLE = "Maria Kowalczyk opened a bakery in Lisbon. It was praised by Reuters. It sells bread."


def entities_by_transformers(name, sentence):
    from transformers import pipeline

    found = pipeline("token-classification", name, aggregation_strategy="first")(sentence)
    return [sentence[each["start"] : each["end"]] for each in found]


def answers_by_transformers(name, questions, passage):
    import torch
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    model = AutoModelForQuestionAnswering.from_pretrained(name)
    tokenizer = AutoTokenizer.from_pretrained(name)
    for question in questions:
        inputs = tokenizer(question, passage, return_tensors="pt")
        with torch.no_grad():
            starts, ends = (logits[0].softmax(0).tolist() for logits in model(**inputs)[:2])
        own = [token for token, side in enumerate(inputs.sequence_ids()) if side == 1]
        p, a, b = max((starts[a] * ends[b], a, b) for a, b in combinations_with_replacement(own, 2))
        yield passage[inputs.token_to_chars(a).start : inputs.token_to_chars(b).end].strip(), p


def assert_answers(name, details, passage):
    assert details
    expected = answers_by_transformers(name, [each["question"] for each in details], passage)
    for each, (answer, p) in zip(details, expected, strict=True):
        assert (each["answer"], each["confidence"]) == (answer, pytest.approx(p, rel=1e-3))


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta", "electra"])
def test_the_answers_are_those_of_transformers(tiny_model, kind):
    options = readers.apes(tiny_model, None, kind)
    scores = tm.load("summaqa", **options).score(CANDIDATES[:2], sources=[ARTICLE] * 2)
    for details, candidate in zip(scores.details, CANDIDATES, strict=False):
        assert_answers(options["reader"], details, candidate)


def test_the_entities_are_those_of_transformers(small_options):
    options, sentence = small_options("apes"), "The unmooring of Kowalczyk's ferry took place late."
    expected = entities_by_transformers(options["entities"], sentence)
    (details,) = tm.load("apes", **options).score(["late"], references=[sentence]).details
    assert len(details) > 1
    assert [each["entity"] for each in details] == list(filter(cloze.normalised, expected))
    assert {each["question"].replace("what", each["entity"]) for each in details} == {sentence}


@pytest.mark.parametrize(
    ("tags", "spans"),
    [
        ("B-PER I-PER B-PER O I-LOC I-PER", [(0, 1), (2, 2), (4, 4), (5, 5)]),
        ("S-PER B-PER E-PER I-PER U-LOC U-LOC", [(0, 0), (1, 2), (3, 3), (4, 4), (5, 5)]),
        ("PER PER O LOC", [(0, 1), (3, 3)]),
    ],
)
def test_tag_schemes(tags, spans):
    assert list(join_tags(tags.split())) == spans


@pytest.fixture
def scripted(monkeypatch, small_options):
    """Metrics for which each word in capitals is an entity, and the candidate is the answer."""
    import re

    def find(self, sentences):
        return [[m.span() for m in re.finditer(r"[A-Z]{2,}( [A-Z]{2,})*", s)] for s in sentences]

    def answer(self, questions, passages, rows):
        return [(passage, 0.25, False) for passage in passages]

    monkeypatch.setattr(EntityFinder, "find", find)
    monkeypatch.setattr(cloze.AnswerReader, "answer", answer)
    return tm.load(["apes", "summaqa"], **small_options("apes"))


def test_the_scores_by_hand(scripted):
    others = [["NEW YORK beat ROME. ROME lost.", "OSLO"], "NEW YORK won", "no one", "ROME", "ROME"]
    candidates = ["the Rome!", "York city York", "Rome", "", "Rome"]
    with pytest.warns(tm.TextmetricsWarning, match="1 of 5 rows have no named entity"):
        apes, summaqa = scripted.score(candidates, references=others, sources=others).values()
    np.testing.assert_equal(apes.values, [2 / 4, 0, math.nan, 0, 1])
    assert apes.corpus == 3 / 7
    np.testing.assert_allclose(summaqa.values, [2 / 4, 2 / 5, math.nan, 0, 1])
    assert summaqa.parts["confidence"].tolist() == [0.25, 0.25, 0, 0, 0.25]
    assert summaqa.corpus == pytest.approx(1.9 / 4)
    assert apes.flags["no_questions"].tolist() == [False, False, True, False, False]
    asked = ["MASKED beat ROME.", "NEW YORK beat MASKED.", "MASKED lost.", "MASKED"]
    assert [each["question"] for each in summaqa.details[0]] == asked


def test_explain_lists_the_questions_and_answers(scripted, tmp_path):
    shown = scripted["summaqa"].explain("<b>Oslo\x1b[2J", source="ROME beat [red]OSLO$^$.")
    assert [each["entity"] for each in shown.entries] == ["ROME", "OSLO"]
    for view in (str(shown), shown.to_html()):
        assert "ROME beat [red]MASKED$^$." in view
        assert "\x1b" not in view
    assert "&lt;b&gt;Oslo" in shown.to_html()
    assert len(shown.plot(tmp_path / "why.svg").axes[0].patches) == 2
    assert "0 of 0" in str(scripted["apes"].explain("Rome", reference="no one"))


def test_long_texts(small_options, monkeypatch):
    metric = tm.load("apes", **small_options("apes"), max_tokens=400)
    sentence = " ".join(REFERENCES * 7).replace(".", "")
    monkeypatch.setattr(cloze, "_REACH", 20)
    scores = metric.score(["fog"], references=[sentence])
    assert not scores.flags["truncated"][0]
    assert sentence[-100:].count(scores.details[0][-1]["question"].partition("what")[0])
    monkeypatch.setattr(cloze, "LONGEST_TEXT", 50)
    cutting = tm.load(metric.signature, overflow="truncate")
    assert cutting.score(["fog"], references=[sentence]).flags["truncated"][0]
    with pytest.raises(tm.InputError, match="row 1: a text has more than 50 characters"):
        metric.score(["a", "b"], references=["a", sentence])


def test_a_model_without_the_right_head_is_refused(small_options, tiny_model):
    options = small_options("apes")
    for key, wrong in (("reader", options["entities"]), ("entities", tiny_model("bert"))):
        with pytest.raises(tm.InputError, match=f"{key}=.* has no trained linear head"):
            tm.load("apes", **options | {key: wrong})


def test_weights_in_pytorchs_format(small_options, tmp_path):
    import torch
    from safetensors.torch import load_file

    options = small_options("apes")
    shutil.copytree(options["reader"], tmp_path, dirs_exist_ok=True)
    torch.save(load_file(tmp_path / "model.safetensors"), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    old, new = (tm.load("apes", **options | more) for more in ({"reader": tmp_path}, {}))
    found = [metric.score(CANDIDATES[:1], references=[ARTICLE]).details for metric in (old, new)]
    assert found[0] == found[1]


@pytest.mark.full
def test_the_default_models():
    summaries = [
        "Reuters praised the bakery that Maria Kowalczyk opened in Lisbon.",
        "The BBC praised the bakery that John Smith opened in Madrid.",
    ]
    both = {"references": [ARTICLE] * 2, "sources": [ARTICLE] * 2}
    for scores in tm.load(["apes", "summaqa"]).score(summaries, **both).values():
        entities = [each["entity"] for each in scores.details[0]]
        assert entities == ["Maria Kowalczyk", "Lisbon", "Reuters"]
        assert scores.values[0] > 0.6
        assert scores.values[1] == 0
    reader = "distilbert/distilbert-base-cased-distilled-squad"
    assert_answers(reader, scores.details[0], summaries[0])
