"""Unusual architectures and damaged folders give the right numbers, or a clear error."""

import json
import os
import pickle
import shutil

import pytest
import torch
from safetensors.numpy import load_file, save_file
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM, BertTokenizer, T5EncoderModel

import textmetrics as tm
from tests.support.samples import MINILM
from textmetrics.encoders import pinned
from textmetrics.encoders.source import open_source

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "a", "cat", "dog", "sat", "on"]
CANDIDATES = ["the cat sat", "a dog sat on the cat the cat sat on a dog"]
REFERENCES = ["a cat", "the dog sat on a cat"]
SHAPE = {
    "vocab_size": len(PIECES),
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 32,
    "pad_token_id": 0,
}


def save(folder, kind, build=AutoModel.from_config, **settings):
    torch.manual_seed(0)
    model = build(AutoConfig.for_model(kind, **SHAPE | settings))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(PIECES))
    if kind != "bert":
        BertTokenizer(vocab={piece: i for i, piece in enumerate(PIECES)}).save_pretrained(folder)
    return model


def values(folder, **options):
    metric = tm.load("bertscore", encoder=folder, **options)
    return metric.score(CANDIDATES, references=REFERENCES).values


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("convbert", {"embedding_size": 16}),  # reads through the mask
        ("fnet", {}),
        ("xlm", {}),  # has several lists of layers
        ("megatron-bert", {}),  # has its closing norm further in
        ("t5", {"build": T5EncoderModel, "d_ff": 32, "d_kv": 8}),
    ],
)
def test_a_row_depends_on_neither_its_batch_nor_other_metrics(tmp_path, kind, settings):
    save(tmp_path, kind, **settings)
    alone = values(tmp_path, layers=1, batch_tokens=1)
    suite = tm.load(["bertscore:layers=1", "bertscore:layers=2,name=top"], encoder=tmp_path)
    together = suite.score(CANDIDATES, references=REFERENCES)["bertscore"].values
    assert together == pytest.approx(alone, abs=1e-5)


def test_a_layer_of_another_width_is_refused(tmp_path):
    save(tmp_path, "opt", ffn_dim=32, word_embed_proj_dim=8)
    assert (values(tmp_path, layers=1) < 1).all()
    with pytest.raises(tm.InputError, match=r"layer 2 .* 16 numbers"):
        values(tmp_path)


def test_the_callers_autocast_is_not_inherited(tmp_path):
    save(tmp_path, "electra")
    with torch.autocast("cpu"):
        inside = values(tmp_path)
        assert torch.is_autocast_enabled("cpu")
    assert inside == pytest.approx(values(tmp_path), abs=1e-6)


def test_a_numbered_cpu_is_the_cpu(tmp_path):
    save(tmp_path, "bert")
    assert (values(tmp_path, dtype="int8", device="cpu:0") == values(tmp_path, dtype="int8")).all()


def test_pickled_weights_with_a_task_head(tmp_path):
    model = save(tmp_path, "bert", AutoModelForMaskedLM.from_config)
    expected = values(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    assert (values(tmp_path) == expected).all()
    (tmp_path / "pytorch_model.bin").write_text("a pointer to a large file")
    with pytest.raises(tm.InputError, match="cannot read the weights"):
        values(tmp_path)


@pytest.mark.parametrize("table", ["position", "token_type"])
def test_a_missing_embedding_table_is_refused(tmp_path, table):
    save(tmp_path, "bert")
    weights = load_file(tmp_path / "model.safetensors")
    del weights[f"embeddings.{table}_embeddings.weight"]
    save_file(weights, tmp_path / "fewer")
    (tmp_path / "fewer").replace(tmp_path / "model.safetensors")
    with pytest.raises(tm.InputError, match=f"{table}_embeddings.weight is missing"):
        values(tmp_path)


def test_tables_that_are_too_short_are_refused(tmp_path):
    save(tmp_path, "bert", max_position_embeddings=8)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"max_position_embeddings": 512}))
    with pytest.raises(tm.InputError, match="more positions"):
        values(tmp_path)
    save(tmp_path, "electra", vocab_size=8)
    with pytest.raises(tm.InputError, match="more pieces"):
        values(tmp_path)


def test_a_pickle_notices_that_its_encoder_has_changed(tiny_vectors):
    pickled = pickle.dumps(metric := tm.load("wmd", encoder=tiny_vectors))
    assert pickle.loads(pickled).signature == metric.signature
    tiny_vectors.write_text("cat 1 2\n")
    with pytest.raises(tm.InputError, match="give the original one"):
        pickle.loads(pickled)


def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(tm.InputError, match="is a pipe"):
        tm.load("wmd", encoder=tmp_path / "pipe")


def test_a_model_that_a_preset_fetched_is_found_by_name_offline(tmp_path, monkeypatch):
    from huggingface_hub import constants

    commit = pinned.COMMITS[MINILM]
    snapshot = open_source(MINILM, commit).file("config.json").parent
    snapshots = tmp_path / snapshot.parent.parent.name / "snapshots"
    snapshots.mkdir(parents=True)
    (snapshots / commit).symlink_to(snapshot)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert open_source(MINILM).identity == commit


def test_distilbert_has_no_segments_whatever_its_config_says(tiny_model, tmp_path):
    copy = shutil.copytree(tiny_model("distilbert"), tmp_path / "copy")
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | {"type_vocab_size": 2}))
    found, expected = (
        tm.load("bertscore", encoder=folder).score(CANDIDATES, references=REFERENCES).values
        for folder in (copy, tiny_model("distilbert"))
    )
    assert (found == expected).all()
