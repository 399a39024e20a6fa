import pickle

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

import textmetrics as tm
from tests.support.samples import CANDIDATES, REFERENCES
from tests.support.tiny_classifier import logits_by_transformers, save_classifier
from textmetrics.embedders.checkpoint import Checkpoint
from textmetrics.metrics.rated import bleurt_regressors

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")


@pytest.fixture(scope="module")
def metric(small_options):
    return tm.load("bleurt", **small_options("linear_bleurt"))


@torch.no_grad()
def test_a_trained_checkpoint_is_a_linear_map_of_the_tuned_model(metric, small_options, tiny_model):
    checkpoint = Checkpoint.load(small_options("linear_bleurt")["checkpoint"])
    model = AutoModel.from_pretrained(tiny_model("bert"))
    tokenizer, weights = AutoTokenizer.from_pretrained(tiny_model("bert")), model.state_dict()
    changes = {name: torch.tensor(a).float() for name, a in checkpoint.part("encoder").items()}
    for name, change in changes.items():
        if name.endswith(".up"):
            assert change.any()
            weights[name[:-3]] += change @ changes[f"{name[:-3]}.down"]
        elif not name.endswith(".down"):
            weights[name].copy_(change)
    head, expected = checkpoint.part("head"), []
    for reference, candidate in zip(REFERENCES, CANDIDATES, strict=True):
        states = model(**tokenizer(reference, candidate, return_tensors="pt"))[0][0].numpy()
        end = 1 + len(tokenizer.tokenize(reference))
        x = np.hstack([states[0], states[1:end].mean(0), states[end + 1 : -1].mean(0)])
        x = (x - head["features.mean"]) / head["features.deviation"]
        y = head["linear.weight"] @ x + head["linear.bias"]
        expected.append((y * head["targets.deviation"] + head["targets.mean"])[0])
    found = metric.score(CANDIDATES, references=REFERENCES).values
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("key", ["checkpoint", "encoder"])
def test_a_hugging_face_regressor_reads_the_reference_first(key, tiny_model, tmp_path):
    folder = save_classifier(tiny_model("bert"), tmp_path, 1)
    metric = tm.load("bleurt", **{key: folder})
    expected = logits_by_transformers(folder, REFERENCES, CANDIDATES)[:, 0]
    for twin in (metric, pickle.loads(pickle.dumps(metric)), tm.load(metric.signature)):
        found = twin.score(CANDIDATES, references=REFERENCES).values
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_what_is_no_regressor_is_refused(tiny_model, small_options, tmp_path):
    with pytest.raises(tm.InputError, match="has 3 outputs"):
        tm.load("bleurt", checkpoint=save_classifier(tiny_model("bert"), tmp_path, 3))
    with pytest.raises(tm.InputError, match="classif"):
        tm.load("bleurt", encoder=tiny_model("bert"))
    with pytest.raises(tm.InputError, match="checkpoint of adem"):
        tm.load("bleurt", **small_options("adem"))


@pytest.mark.parametrize(("how", "reduce"), [("max", np.max), ("mean", np.mean)])
def test_several_references(how, reduce, metric, small_options, monkeypatch):
    each = metric.pairwise(CANDIDATES[:2], REFERENCES[:3])
    monkeypatch.setattr(bleurt_regressors, "_CHUNK_PAIRS", 2)
    monkeypatch.setattr(bleurt_regressors, "_CHUNK_TOKENS", 30)
    scores = tm.load("bleurt", multi_reference=how, **small_options("linear_bleurt")).score(
        [CANDIDATES[0], "a cat", CANDIDATES[1]],
        references=[[*REFERENCES[:3], ""], ["", " "], REFERENCES[:3]],
    )
    np.testing.assert_allclose(
        scores.values, [reduce(each[0]), metric.worst, reduce(each[1])], atol=1e-5
    )
    assert scores.flags["empty"].tolist() == [False, True, False]


def test_a_long_reference_flags_or_names_its_row(small_options):
    texts = {"candidates": ["", "a", "a"], "references": ["b", ["b", "c"], ["b", "cat " * 30]]}
    options = {"max_tokens": 16, **small_options("linear_bleurt")}
    assert not tm.load("bleurt", **options).score(**texts).flags["truncated"].any()
    flags = tm.load("bleurt", overflow="truncate", **options).score(**texts).flags
    assert flags["truncated"].tolist() == [False, False, True]
    with pytest.raises(tm.InputError, match="row 2"):
        tm.load("bleurt", overflow="error", **options).score(**texts)
