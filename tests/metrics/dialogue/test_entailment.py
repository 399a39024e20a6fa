import numpy as np
import pytest
from scipy.special import softmax

import textmetrics as tm
from tests.support.tiny_classifier import logits_by_transformers, save_classifier

TURNS = ["Do you have pets?", "I have two dogs.", "What are they called?"]
REPLIES = ["Rex and Bo.", "I have no dogs."]


def test_the_three_probabilities_follow_the_models_label_order(small_options):
    folder = small_options("entailment")["encoder"]
    for turns, premise in ((0, " ".join(TURNS)), (1, TURNS[-1])):
        metric = tm.load("entailment", checkpoint=folder, turns=turns)
        scores = metric.score(REPLIES, contexts=[TURNS] * 2)
        expected = softmax(logits_by_transformers(folder, [premise] * 2, REPLIES), axis=1)
        found = [scores.parts[name] for name in ("contradiction", "neutral", "entailment")]
        np.testing.assert_allclose(found, expected.T, atol=1e-4)
        assert (scores.values == scores.parts["entailment"]).all()


def test_a_history_that_is_cut_loses_its_start(small_options):
    metric = tm.load(
        "entailment", **small_options("entailment"), max_tokens=24, overflow="truncate"
    )
    contexts = [["Hello.", *TURNS * 3], ["Bye.", *TURNS * 3], [*TURNS * 3, "Bye."], [" "]]
    with pytest.warns(tm.TextmetricsWarning):
        scores = metric.score(REPLIES[:1] * 4, contexts=contexts)
    assert scores.values[0] == pytest.approx(scores.values[1]) != scores.values[2]
    assert scores.flags["truncated"].tolist() == [True, True, True, False]
    assert scores.flags["empty"][3] and scores.values[3] == 0


def test_unnamed_labels_have_to_be_named(tiny_model, tmp_path):
    folder = save_classifier(tiny_model("bert"), tmp_path, 2)
    for labels in (None, "entailment", "a,b", 3):
        with pytest.raises(tm.InputError, match="name its outputs in order"):
            tm.load("entailment", encoder=folder, labels=labels)
    metric = tm.load("entailment", encoder=folder, labels="other,entailment")
    expected = softmax(logits_by_transformers(folder, TURNS[:2], REPLIES), axis=1)[:, 1]
    scores = tm.load(metric.signature).score(REPLIES, contexts=TURNS[:2])
    assert list(scores.parts) == ["entailment"]
    np.testing.assert_allclose(scores.values, expected, atol=1e-4)


@pytest.mark.full
def test_the_default_model_tells_the_three_apart():
    replies = ["I have pets.", "My dogs are poodles.", "I have no dogs."]
    scores = tm.score("entailment", replies, contexts=["I have two dogs."] * 3)
    assert (np.diag(list(scores.parts.values())) > 0.9).all()
