import functools
import json
import os
import random
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import small
from tests.support.samples import MINILM
from textmetrics import _native
from textmetrics.cli.app import run
from textmetrics.contract.registry import metric_class
from textmetrics.metrics.embedding.base import EmbeddingMetric


@pytest.fixture(params=_native.isa_levels())
def isa(request):
    """Runs the test once at each instruction-set level that this CPU has."""
    before = _native.isa()
    _native.set_isa(request.param)
    yield request.param
    _native.set_isa(before)


@pytest.fixture
def cli(capfd):
    """Run a command line in this process; the result has ``status``, ``out`` and ``err``."""

    def call(*args):
        status = run([str(arg) for arg in args])
        out, err = capfd.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call


@pytest.fixture
def toy(monkeypatch, tmp_path):
    """Installs the plug-in metric ``toy``, for child processes too, and works in ``tmp_path``."""
    tests = Path(__file__).parent
    monkeypatch.syspath_prepend(tests / "plugin")
    monkeypatch.setenv("PYTHONPATH", f"{tests / 'plugin'}{os.pathsep}{tests.parent}")
    monkeypatch.chdir(tmp_path)


WORDS = ["the", "a", "cat", "dog", "sat", "ran", "on", "under", "red", "mat", "tree"]


@pytest.fixture
def tiny_vectors(tmp_path):
    """A GloVe file for the words of ``write_corpus``."""
    rng = random.Random(1)
    lines = [f"{word} {' '.join(f'{rng.gauss():.4f}' for _ in range(8))}\n" for word in WORDS]
    (tmp_path / "vectors.txt").write_text("".join(lines))
    return tmp_path / "vectors.txt"


@pytest.fixture
def write_corpus(tmp_path):
    """Write seeded rows of common words as JSON Lines; ``changes`` replaces some candidates."""

    def write(count, changes=None, name="in.jsonl"):
        rng = random.Random(0)
        rows = [
            {
                "id": row,
                "candidate": " ".join(rng.choices(WORDS, k=rng.randrange(7))),
                "references": [" ".join(rng.choices(WORDS, k=5))],
            }
            for row in range(count)
        ]
        for row, candidate in (changes or {}).items():
            rows[row]["candidate"] = candidate
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return rows

    return write


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """Saves a three-layer model of any architecture, with seeded weights and a real tokenizer."""
    tokenizers = {
        "roberta": "FacebookAI/roberta-base",
        "gpt2": "FacebookAI/roberta-base",
        "bart": "FacebookAI/roberta-base",
        "xlm-roberta": "google-t5/t5-small",
        "deberta-v2": "google-t5/t5-small",
        "t5": "google-t5/t5-small",
        "mpnet": "sentence-transformers/all-mpnet-base-v2",
    }
    # Widths that fill no vector or panel evenly.
    settings = {
        "distilbert": {"hidden_dim": 75},
        "roberta": {"max_position_embeddings": 514},
        "xlm-roberta": {"max_position_embeddings": 514},
        "deberta-v2": {
            "relative_attention": True,
            "share_att_key": True,
            "position_buckets": 32,
            "norm_rel_ebd": "layer_norm",
            "pos_att_type": ["p2c", "c2p"],
            "position_biased_input": False,
        },
        "modernbert": {"local_attention": 20, "pad_token_id": 0, "max_position_embeddings": 512},
        "t5": {"d_ff": 75, "d_kv": 18, "num_decoder_layers": 1},
        "bart": {"encoder_ffn_dim": 75, "decoder_layers": 1, "decoder_attention_heads": 2},
    }

    @functools.cache
    def save(kind):
        import torch
        from transformers import AutoConfig, AutoModel, AutoTokenizer

        folder = tmp_path_factory.mktemp(kind)
        tokenizer = AutoTokenizer.from_pretrained(tokenizers.get(kind, MINILM))
        tokenizer.save_pretrained(folder)
        shape = {"hidden_size": 36, "num_hidden_layers": 3, "num_attention_heads": 2}
        config = AutoConfig.for_model(
            kind, vocab_size=len(tokenizer), intermediate_size=75, **shape, **settings.get(kind, {})
        )
        torch.manual_seed(0)
        model = AutoModel.from_config(config)
        with torch.no_grad():
            for parameter in model.parameters():
                parameter += 0.15 * torch.randn_like(parameter)
        model.save_pretrained(folder)
        return str(folder)

    return save


@pytest.fixture(scope="session")
def small_options(tiny_model, tmp_path_factory):
    """The options that load a metric with tiny models; see ``tests/support/small``."""

    @functools.cache
    def options(kind):
        if make := small.find(kind):
            return make(tiny_model, tmp_path_factory.mktemp(kind))
        return (
            {"encoder": tiny_model("bert")}
            if issubclass(metric_class(kind), EmbeddingMetric)
            else {}
        )

    return options


@pytest.fixture(scope="session")
def minilm():
    """Keeps the one real encoder loaded, so that each test's metrics share it."""
    import textmetrics

    return textmetrics.load("bertscore", encoder=MINILM)
