"""Every way to run an encoder against transformers, one text at a time."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModel

import textmetrics as tm
from tests.support.samples import CANDIDATES, LONG, MINILM
from textmetrics.encoders.backends.packed import NativeEncoder
from textmetrics.encoders.backends.torch_encoder import TorchEncoder
from textmetrics.encoders.backends.transformers_encoder import TransformersEncoder
from textmetrics.encoders.loading import load_encoder
from textmetrics.encoders.shared_pass import split_windows
from textmetrics.encoders.source import open_source
from textmetrics.encoders.view import View

TEXTS = [LONG, *CANDIDATES, "a <pad> [PAD] inside"]
PACKED = ["bert", "distilbert", "roberta", "xlm-roberta", "deberta-v2", "mpnet", "modernbert"]


def encode(encoder, source, layer, batch_tokens=64):
    ids, _ = source.tokenizer.tokenize(TEXTS, 512)
    ids = ids.take(np.argsort(-ids.lengths))
    out = np.empty((len(ids.values), encoder.width), np.float32)
    encoder.prepare(layer)
    encoder.encode(ids, {View((layer,), "layer", False): out}, batch_tokens, 2)
    return ids, out


@torch.no_grad()
def expected(name, ids, layer):
    model = AutoModel.from_pretrained(name).eval()
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    states = [model(torch.tensor(t)[None].long(), output_hidden_states=True) for t in ids]
    hidden = torch.cat([state.hidden_states[layer][0] for state in states])
    norm = next(
        (
            getattr(model, n)
            for n in ("final_layer_norm", "ln_f", "final_norm")
            if hasattr(model, n)
        ),
        None,
    )
    return (norm(hidden) if norm and layer < 3 else hidden).numpy()


def cosines(a, b):
    return (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


@pytest.mark.parametrize("kind", PACKED)
def test_packed_pass_matches_transformers(isa, tiny_model, kind):
    source = open_source(tiny_model(kind))
    encoder = load_encoder(source, "float32", "cpu")
    assert isinstance(encoder, NativeEncoder)
    ids, found = encode(encoder, source, 3)
    np.testing.assert_allclose(found, expected(source.name, ids, 3), atol=3e-5)


@pytest.mark.parametrize("kind", ["bert", "deberta-v2", "mpnet", "albert", "t5", "bart", "gpt2"])
def test_transformers_path_stops_at_any_layer(tiny_model, kind):
    source = open_source(tiny_model(kind))
    encoder = TransformersEncoder(source, "float32", "cpu")
    for layer in (0, 2, 3):
        ids, found = encode(encoder, source, layer)
        np.testing.assert_allclose(found, expected(source.name, ids, layer), atol=1e-4)


@pytest.mark.parametrize("kind", ["deberta-v2", "modernbert", "gpt2"])
def test_int8_runs_on_every_path(tiny_model, kind):
    source = open_source(tiny_model(kind))
    exact, rounded = (
        encode(load_encoder(source, d, "cpu"), source, 3)[1] for d in ("float32", "int8")
    )
    assert 0.995 < cosines(exact, rounded).mean() < 0.999999


@pytest.mark.parametrize(
    ("dtype", "least"), [("float32", 0.999999), ("bfloat16", 0.995), ("float16", 0.9999)]
)
@pytest.mark.parametrize("kind", ["bert", "deberta-v2", "mpnet", "modernbert"])
def test_pytorch_path_matches_the_native_one(tiny_model, kind, dtype, least):
    source = open_source(tiny_model(kind))
    _, found = encode(TorchEncoder(source, dtype, "cpu"), source, 2)
    assert cosines(found, encode(NativeEncoder(source, "float32"), source, 2)[1]).min() > least


def test_a_real_model_in_float32_and_int8(minilm):
    source = open_source(MINILM)
    ids, exact = encode(load_encoder(source, "float32", "cpu"), source, 6)
    np.testing.assert_allclose(exact, expected(MINILM, ids, 6), atol=3e-5)
    int8 = load_encoder(source, "int8", "cpu")
    rounded = encode(int8, source, 6)[1]
    assert cosines(exact, rounded).min() > 0.99
    assert (encode(int8, source, 6, batch_tokens=4096)[1] == rounded).all()


def test_layers_past_the_last_one_needed_are_not_loaded(tiny_model):
    encoder = NativeEncoder(open_source(tiny_model("bert")), "float32")
    encoder.prepare(1)
    assert len(encoder._layers) == 1


def test_torch_settings_are_left_as_they_were(tiny_model):
    before = torch.get_num_threads()
    tm.load("bertscore", encoder=tiny_model("albert"), threads=1).score(["a"], references=["b"])
    assert torch.get_num_threads() == before


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_16_bit_floats_run_or_are_refused(tiny_model, dtype):
    short = "bf16" if dtype == "bfloat16" else "fp16"
    options = {"encoder": tiny_model("bert"), "references": ["a b"]}
    if getattr(torch.ops.mkldnn, f"_is_mkldnn_{short}_supported", bool)():
        narrow = tm.score("bertscore", ["a c"], dtype=dtype, **options)
        assert narrow.corpus == pytest.approx(
            tm.score("bertscore", ["a c"], **options).corpus, abs=0.02
        )
    else:
        with pytest.raises(tm.InputError, match=f"no {dtype} arithmetic"):
            tm.score("bertscore", ["a c"], dtype=dtype, **options)


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_damaged_folder_is_refused(tiny_model, tmp_path, name):
    folder = Path(shutil.copytree(tiny_model("bert"), tmp_path / "model"))
    (folder / name).write_bytes((folder / name).read_bytes()[:300])
    with pytest.raises(tm.InputError, match="save it again"):
        tm.load("bertscore", encoder=folder)


def test_weights_in_other_forms_load(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model("bert"), tmp_path / "model")
    (folder / "model.safetensors").unlink()
    AutoModel.from_pretrained(tiny_model("bert")).save_pretrained(folder, max_shard_size="1MB")
    scores = [
        tm.score("bertscore", ["a c"], references=["b"], encoder=e)
        for e in (folder, tiny_model("bert"))
    ]
    assert scores[0].values == scores[1].values


@pytest.mark.parametrize("frame", [(1, 1), (0, 1), (0, 0), (0, 2)])
@pytest.mark.parametrize("window", [4, 5, 16])
def test_windows_use_each_token_once(frame, window):
    for length in range(sum(frame), 70):
        windows = split_windows(length, window, *frame)
        assert np.concatenate([p[used] for p, used in windows]).tolist() == list(range(length))
        assert {len(p) for p, _ in windows} == {min(window, length)}
