from pathlib import Path

import numpy as np
import pytest

import textmetrics as tm
from tests.support.samples import CANDIDATES, REFERENCES
from tests.support.tiny_classifier import logits_by_transformers, save_classifier
from textmetrics.core.options import Options
from textmetrics.embedders.public_classifier import PublicClassifier, asks_for_public


def load(folder, **more):
    return PublicClassifier(Options("test", {"encoder": folder, **more}, {}))


@pytest.mark.parametrize(
    ("kind", "labels", "packed"),
    [
        ("bert", 1, True),
        pytest.param("roberta", 3, True, marks=pytest.mark.full),
        pytest.param("distilbert", 2, True, marks=pytest.mark.full),
        pytest.param("deberta-v2", 3, True, marks=pytest.mark.full),
        pytest.param("bart", 3, False, marks=pytest.mark.full),
        ("electra", 2, False),
        pytest.param("gpt2", 1, False, marks=pytest.mark.full),
    ],
)
def test_logits_equal_those_of_transformers(tiny_model, tmp_path, kind, labels, packed):
    folder = save_classifier(tiny_model(kind), tmp_path, labels)
    classifier = load(folder)
    assert (classifier._head is not None) == packed
    assert classifier.labels == [f"LABEL_{index}" for index in range(labels)]
    stripped = [text.strip() for text in CANDIDATES]
    for columns in ((stripped,), (REFERENCES, stripped)):
        expected = logits_by_transformers(folder, *columns)
        pairs = classifier.frame(*columns)
        np.testing.assert_allclose(classifier.logits(pairs), expected, atol=2e-4)
    narrow = load(folder, dtype="int8").logits(pairs)
    assert 0 < abs(narrow - expected).mean() < 0.3
    assert classifier.logits(classifier.frame([], [])).shape == (0, labels)


def test_the_older_weight_format_runs_packed_too(tiny_model, tmp_path):
    import torch
    from safetensors.torch import load_file

    folder = save_classifier(tiny_model("bert"), tmp_path, ["CORRECT", "INCORRECT"])
    expected = logits_by_transformers(folder, REFERENCES, CANDIDATES)
    torch.save(load_file(tmp_path / "model.safetensors"), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    classifier = load(folder)
    assert classifier._head is not None and classifier.labels == ["CORRECT", "INCORRECT"]
    found = classifier.logits(classifier.frame(REFERENCES, CANDIDATES))
    np.testing.assert_allclose(found, expected, atol=2e-4)


def test_a_model_without_a_head_is_refused(tiny_model):
    with pytest.raises(tm.InputError, match="no trained classification head"):
        load(tiny_model("bert"))


def test_a_public_model_is_named_as_checkpoint_or_encoder(tiny_model):
    def asks(**given):
        options = Options("test", given, {})
        return asks_for_public(options), options.given

    for model in (tiny_model("bert"), Path(tiny_model("bert")), "someone/model"):
        assert asks(checkpoint=model) == asks(encoder=model) == (True, {"encoder": model})
    for own in ("factcc-v2", "./runs/first", "runs/first.safetensors"):
        assert not asks(checkpoint=own, encoder="someone/model")[0]
    assert not asks()[0]
    with pytest.raises(tm.InputError, match="leave encoder out"):
        asks(checkpoint="someone/model", encoder="someone/other")
