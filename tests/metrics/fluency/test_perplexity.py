"""Perplexity against transformers' own loss."""

import json
import math

import numpy as np
import pytest

import textmetrics as tm
from tests.support.samples import CANDIDATES, LONG, REFERENCES
from tests.support.small.readers import save_language_model
from textmetrics.evaluation import compare

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")


class Oracle:
    def __init__(self, name):
        from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

        self.model = AutoModelForCausalLM.from_pretrained(name)
        self.encode = PreTrainedTokenizerFast.from_pretrained(name).encode

    def logprob(self, given, scored):
        import torch

        ids, labels = torch.tensor([[given + scored], [[-100] * len(given) + scored]])
        with torch.no_grad():
            return -self.model(ids, labels=labels).loss.item() * len(scored)

    def check(self, scores, leads, texts):
        start = [self.model.config.eos_token_id]
        pairs = zip(map(self.encode, leads), map(self.encode, texts), strict=True)
        logprobs, counts = np.transpose([(self.logprob(start + a, b), len(b)) for a, b in pairs])
        assert (scores.parts["tokens"] == counts).all()
        np.testing.assert_allclose(scores.parts["logprob"], logprobs, rtol=1e-5)
        np.testing.assert_allclose(scores.values, np.exp(-logprobs / counts), rtol=1e-4)
        assert scores.corpus == pytest.approx(math.exp(-logprobs.sum() / counts.sum()), rel=1e-4)


@pytest.fixture(scope="module")
def gpt2(small_options):
    return small_options("perplexity")["encoder"]


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_every_token_is_predicted(tmp_path, kind):
    name = save_language_model(tmp_path, kind)
    Oracle(name).check(tm.load("perplexity", encoder=name).score(CANDIDATES), [""] * 8, CANDIDATES)


@pytest.mark.full
def test_the_default_model():
    metric, oracle = tm.load("perplexity"), Oracle("openai-community/gpt2")
    oracle.check(metric.score(CANDIDATES), [""] * 8, CANDIDATES)
    scores = metric.score(["Paris."] * 2, contexts=["The capital of France is", "I had soup for"])
    oracle.check(scores, ["The capital of France is", "I had soup for"], [" Paris."] * 2)
    assert scores.values[0] < scores.values[1] / 10


def test_a_context_is_read_and_not_scored(gpt2):
    oracle, texts = Oracle(gpt2), ["the fog", " the fog", "the fog", "the fog"]
    contexts = [["Why?", "Tell me."], "Why?", "", []]
    metric = tm.load("perplexity", encoder=gpt2)
    scores = metric.score(texts, contexts=contexts)
    oracle.check(scores, ["Why? Tell me.", "Why?", "", ""], [" the fog"] * 2 + texts[2:])
    lines = tm.load(metric.signature, separator="\n")
    found = tm.load(lines.signature).score(texts, contexts=contexts)
    oracle.check(found, ["Why?\nTell me.\n", "Why?\n", "", ""], texts)
    unaware = tm.load("perplexity", encoder=gpt2, use_context=False)
    oracle.check(unaware.score(texts, contexts=contexts), [""] * 4, texts)


@pytest.mark.parametrize(("window", "stride"), [(16, 8), (16, 15), (9, 1), (2, 1)])
@pytest.mark.parametrize("context", ["", REFERENCES[1]])
def test_each_token_is_scored_once_in_the_first_window_that_has_it(gpt2, window, stride, context):
    oracle, text = Oracle(gpt2), " " + CANDIDATES[0]
    ids, count = [0, *oracle.encode(context + text)], len(oracle.encode(text))
    expected = 0
    for token in range(len(ids) - count, len(ids)):
        start = stride * max(0, math.ceil((token + 1 - window) / stride))
        expected += oracle.logprob(ids[start:token], [ids[token]])
    metric = tm.load("perplexity", encoder=gpt2, max_tokens=window, stride=stride)
    parts = metric.score([text], contexts=[context]).parts
    assert (parts["logprob"][0], parts["tokens"][0]) == (pytest.approx(expected, rel=1e-5), count)


def test_empty_text_is_the_most_perplexing(gpt2):
    scores = tm.score("perplexity", ["", LONG, " "], contexts=["Why?"] * 3, encoder=gpt2)
    assert (scores.values == 1e12).tolist() == scores.flags["empty"].tolist() == [True, False, True]
    assert scores.corpus > 100 * scores.values[1]


def test_int8_is_close(gpt2):
    exact, quick = (tm.load("perplexity", encoder=gpt2, dtype=d) for d in ("float32", "int8"))
    assert 0 < abs(quick.score(CANDIDATES).corpus / exact.score(CANDIDATES).corpus - 1) < 0.02


def test_the_command_and_compare_pool_the_tokens(gpt2, cli, tmp_path):
    spec, path = f"perplexity:encoder={gpt2}", tmp_path / "in.txt"
    expected = pytest.approx(tm.score(spec, REFERENCES).corpus, rel=1e-5)
    path.write_text("\n".join(REFERENCES))
    cli("score", "--candidates", path, "-m", spec, "--chunk-rows", 3, "-o", tmp_path / "o.csv")
    manifest = json.loads((tmp_path / "o.csv.manifest.json").read_text())
    assert manifest["metrics"]["perplexity"]["corpus"] == expected
    ranked = compare({"a": REFERENCES, "b": CANDIDATES}, spec, resamples=10, trials=10)
    assert [each.value for each in ranked.standings if each.system == "a"] == [expected]


def test_refusals(gpt2, tiny_model, tmp_path):
    from transformers import AutoModelForMaskedLM, AutoTokenizer

    AutoModelForMaskedLM.from_pretrained(tiny_model("bert")).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(tiny_model("bert")).save_pretrained(tmp_path)
    with pytest.raises(tm.InputError, match="not a causal language model"):
        tm.load("perplexity", encoder=tmp_path)
    with pytest.raises(tm.InputError, match="stride=128 is not valid"):
        tm.load("perplexity", encoder=gpt2, stride=128)
    with pytest.raises(tm.InputError, match="row 1: the text has more than 1,000,000 characters"):
        tm.score("perplexity", ["a", "a " * 500_001], encoder=gpt2)
