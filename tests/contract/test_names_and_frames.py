"""The names that people type, and scores as a DataFrame."""

import numpy as np
import pytest
import sacrebleu

import textmetrics as tm
from tests.support.samples import CANDIDATES, REFERENCES
from textmetrics.rewards import Reward

ROUGES = ["rouge1", "rouge2", "rougeL", "rougeLsum"]


def test_usual_names_give_the_usual_numbers():
    found = tm.score(["chrF++", "sacrebleu", "TER", "rouge"], CANDIDATES, references=REFERENCES)
    assert list(found) == ["chrf++", "sacrebleu", "ter", *ROUGES]
    expected = sacrebleu.corpus_chrf(CANDIDATES, [REFERENCES], word_order=2).score
    assert found["chrf++"].corpus == pytest.approx(expected)
    expected = sacrebleu.corpus_bleu(CANDIDATES, [REFERENCES]).score
    assert found["sacrebleu"].corpus == pytest.approx(expected)
    assert tm.load("ROUGE-L").signature == tm.load("rougeL").signature


def test_rouge_gives_its_options_to_all_four():
    signatures = [metric.signature for metric in tm.load("rouge:use_stemmer=true").values()]
    assert signatures == [tm.load(kind, use_stemmer=True).signature for kind in ROUGES]


def test_rouge_is_refused_where_one_metric_is_needed(cli):
    with pytest.raises(tm.InputError, match="stands for rouge1, rouge2, rougeL, rougeLsum"):
        Reward("rouge")
    assert "name one" in cli("explain", "-m", "rouge", "--candidate", "a", "--reference", "a").err


def test_scores_become_a_frame():
    scores = tm.score("rouge1", CANDIDATES, references=REFERENCES)
    frame = scores.to_pandas()
    assert list(frame) == ["value", "precision", "recall", "f1", "empty", "truncated", "non_latin"]
    assert frame["recall"].tolist() == scores.parts["recall"].tolist()
    assert frame.attrs == {"corpus": scores.corpus, "signature": scores.signature}


def test_the_scores_of_a_set_are_one_row():
    flags = {"empty": np.zeros(3, bool)}
    scores = tm.Scores(None, {"spread": np.array(0.5)}, 2.0, None, flags, "set", np.zeros(1))
    assert scores.to_pandas().to_dict("records") == [{"value": 2.0, "spread": 0.5}]
