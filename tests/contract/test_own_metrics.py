import pickle

import numpy as np
import pytest

import textmetrics as tm
from textmetrics.testing import check_metric


def shared_words(candidate, reference):
    return len(set(candidate.split()) & set(reference.split()))


def in_source(candidates, sources):
    return [candidate in source for candidate, source in zip(candidates, sources, strict=True)]


def test_a_function_of_one_pair_or_of_lists_is_a_metric():
    metric = tm.load(shared_words)
    scores = metric.score(["a b", "c"], references=[["a", "b a"], "d"])
    assert (metric.name, scores.values.tolist(), scores.corpus) == ("shared_words", [2, 0], 1)
    assert tm.score(in_source, ["b", "x"], sources=[["a", "b"], "c"]).values.tolist() == [1, 0]
    lowest = tm.load(shared_words, higher_is_better=False)
    assert lowest.score(["a b"], references=[["a", "b a"]]).corpus == 1
    assert list(tm.load(["chrf", shared_words])) == ["chrf", "shared_words"]


def test_a_signature_names_a_function_by_its_code_and_imports_nothing():
    signature = tm.load(shared_words, range=(0, 9)).signature
    assert pickle.loads(pickle.dumps(tm.load(signature, function=shared_words))).range == (0, 9)
    with pytest.raises(tm.InputError, match="give it too"):
        tm.load(signature)
    with pytest.raises(tm.InputError, match="give the original one"):
        tm.load(signature, function=in_source)


def test_a_function_that_breaks_its_word_is_named():
    with pytest.raises(tm.InputError, match="return one number for each"):
        tm.score(lambda candidates, references: 1, ["a", "b"], references=["a", "b"])
    with pytest.raises(tm.RowError, match="row 1: shared_words gave 2"):
        tm.score(shared_words, ["a", "a b"], references=["a b"] * 2, range=(0, 1))


def test_a_plugged_in_function_runs_from_the_command_line(cli, toy, write_corpus):
    write_corpus(3)
    assert cli("score", "in.jsonl", "-m", "same_length").out.count('"same_length":') == 3


@pytest.mark.parametrize("spec", ["toy", "chrf", "bleu", "theta_i", "moverscore:preset=fast"])
def test_sound_metrics_pass_the_check(toy, spec):
    assert check_metric(spec) is None


class Flawed(tm.Metric):
    kind = "flawed"
    range = (0.0, 99_999.0)

    def configure(self, options):
        self.flaw = options.choice("flaw", ["batch", "range", "blank"])

    def measure(self, rows):
        lengths = np.array([len(text) for text in rows.candidates], float)
        values = {"batch": lengths * len(rows), "range": -lengths, "blank": 9 / (1 + lengths)}
        return tm.Measured(values[self.flaw], flags={"empty": lengths == 0})


@pytest.mark.parametrize(
    ("flaw", "rule"), [("batch", "depend on others"), ("range", "range"), ("blank", "worst value")]
)
def test_the_check_names_the_rule_that_is_broken(flaw, rule):
    with pytest.raises(AssertionError, match=rule):
        check_metric(tm.load(Flawed, flaw=flaw))
