import numpy as np
import pytest

import textmetrics as tm
from tests.support.samples import CANDIDATES
from textmetrics.core.options import Options
from textmetrics.embedders import sentence_vectors
from textmetrics.embedders.checkpoint import Checkpoint
from textmetrics.embedders.sentence_vectors import POOLINGS, SentenceReader, cosines
from textmetrics.io.rated import RatedRows

BY_HAND = {
    "mean": lambda tokens: tokens.mean(0),
    "max": lambda tokens: tokens.max(0),
    "max_min": lambda tokens: np.r_[tokens.max(0), tokens.min(0)],
    "first": lambda tokens: tokens[0],
}


def reader(checkpoint=None, **given):
    found = SentenceReader(Options("test", given, {}), checkpoint)
    found.prepare()
    return found


@pytest.mark.parametrize("pooling", POOLINGS)
def test_a_transformer_is_pooled_as_with_transformers(tiny_model, pooling, monkeypatch):
    from transformers import AutoModel, AutoTokenizer

    monkeypatch.setattr(sentence_vectors, "_CHUNK_BYTES", 5000)
    folder, texts = tiny_model("bert"), [*CANDIDATES, CANDIDATES[0]]
    model, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    found = reader(encoder=folder, pooling=pooling, layers=2).read(texts)
    for text, vector in zip(texts, found.vectors, strict=True):
        states = model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True)
        tokens = states.hidden_states[2][0].detach().numpy()
        np.testing.assert_allclose(vector, BY_HAND[pooling](tokens), atol=1e-4)


@pytest.mark.parametrize("pooling", POOLINGS)
def test_unknown_words_are_left_out_and_wordless_text_is_zero(tiny_vectors, pooling):
    lines = map(str.split, tiny_vectors.read_text().splitlines())
    table = {word: np.array(numbers, float) for word, *numbers in lines}
    found = reader(encoder=tiny_vectors, pooling=pooling, unknown="ignore").read(
        ["", "zebra red cat", "zebra", "?"]
    )
    assert found.empty.tolist() == [True, False, True, True]
    assert not found.vectors[found.empty].any()
    expected = BY_HAND[pooling](np.array([table["red"], table["cat"]]))
    np.testing.assert_allclose(found.vectors[1], expected, atol=1e-6)
    assert cosines(found.vectors[:2], found.vectors[[1, 1]]) == pytest.approx([0, 1])


def test_long_text_is_flagged_or_blamed_on_its_row(tiny_model):
    given, texts = {"encoder": tiny_model("bert"), "max_tokens": 6}, ["a", "a", "a b c d e"]
    assert reader(**given, overflow="truncate").read(texts).truncated.tolist() == [
        False,
        False,
        True,
    ]
    assert reader(**given).read([]).vectors.shape == (0, 36)
    with pytest.raises(tm.InputError, match="row 9"):
        reader(**given, overflow="error").read(texts, [7, 8, 9])


def test_a_checkpoint_rebuilds_the_reader_of_its_training(tiny_model, tmp_path):
    from textmetrics.training.job import Job
    from textmetrics.training.trainers.frozen import FrozenSettings, sentence_reader

    settings = FrozenSettings(encoder=tiny_model("bert"), layer=2, pooling="max", dtype="float32")
    job = Job(settings, RatedRows.of([{"text": "a"}]), None, tmp_path, "cpu", 1)
    job.header["metric"] = "test"
    trained = sentence_reader(job, settings).read(CANDIDATES).vectors
    checkpoint = Checkpoint(job.header, {})
    assert (reader(checkpoint).read(CANDIDATES).vectors == trained).all()
    for change in ({"pooling": "mean"}, {"layers": 3}, {"static": True}):
        with pytest.raises(tm.InputError, match="as the checkpoint was trained"):
            reader(checkpoint, **change)
