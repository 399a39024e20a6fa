import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from tests.support.samples import CANDIDATES, REFERENCES
from textmetrics.encoders.backends.transformers_encoder import TransformersEncoder
from textmetrics.encoders.loading import load_encoder
from textmetrics.encoders.pairs import frame_pairs
from textmetrics.encoders.source import open_source
from textmetrics.encoders.states import layer_states
from textmetrics.encoders.tuned import TunedModel
from textmetrics.nn.backbone import Backbone

KINDS = ["bert", "roberta", "distilbert", "deberta-v2"]


def setup(tiny_model, kind):
    model = open_source(tiny_model(kind))
    return model, frame_pairs(model, CANDIDATES, REFERENCES, max_tokens=128)


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_pairs_are_framed_and_encoded_as_transformers_does(tiny_model, kind):
    model, pairs = setup(tiny_model, kind)
    lead = " " * (kind == "roberta")
    tokenizer, peer = (
        AutoTokenizer.from_pretrained(model.name),
        AutoModel.from_pretrained(model.name),
    )
    inputs = tokenizer(lead + CANDIDATES[1], lead + REFERENCES[1], return_tensors="pt")
    assert pairs[1].tolist() == inputs.input_ids[0].tolist()
    rows = np.arange(*pairs.offsets[1:3])
    found = layer_states(load_encoder(model, "float32", "cpu"), pairs, 3, 1, rows=rows)
    np.testing.assert_allclose(found, peer(**inputs).last_hidden_state[0].detach(), atol=1e-4)


@pytest.mark.parametrize(
    ("cut", "first", "second"),
    [
        ("longest", "abcde", "mnop"),
        ("first_start", "hij", "mnopqr"),
    ],
)
def test_a_long_pair_is_cut_where_asked(tiny_model, cut, first, second):
    model = open_source(tiny_model("bert"))
    texts = [" ".join("abcdefghij"), "a"], [" ".join("mnopqr"), "b [SEP]"]
    pairs = frame_pairs(model, *texts, max_tokens=12, cut=cut)
    spelt = ["".join(map(model.tokenizer.piece, ids)) for ids in pairs]
    assert spelt == [f"[CLS]{first}[SEP]{second}[SEP]", "[CLS]a[SEP]b[UNK][SEP]"]
    assert pairs.truncated.tolist() == [True, False]
    assert pairs.take(np.array([1])).segments.tolist() == [0, 0, 0, 1, 1, 1]
    assert pairs.second[0].tolist() == [len(first) + 2, 11]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("tuned_layers", "rank"), [(2, 3), (3, 0)])
def test_what_was_learnt_scores_alike_once_merged(tiny_model, kind, tuned_layers, rank):
    model, pairs = setup(tiny_model, kind)
    backbone = Backbone(model, depth=3, tuned_layers=tuned_layers, rank=rank, cache_bytes=4000)
    with torch.no_grad():
        before = backbone(pairs)
        for weight in backbone.parameters():
            weight += 0.05 * torch.randn_like(weight)
        after, first = backbone(pairs), backbone.first(pairs)
    assert (after - before).abs().max() > 0.1
    np.testing.assert_allclose(first, after[pairs.offsets[:-1]], atol=1e-5)
    tuned = TunedModel(model, backbone.changes())
    for encoder in (
        load_encoder(tuned, "float32", "cpu"),
        TransformersEncoder(tuned, "float32", "cpu"),
    ):
        # Frozen layers are kept in float16.
        np.testing.assert_allclose(
            layer_states(encoder, pairs, 3, 1), after, atol=1e-2 if rank else 1e-4
        )


def test_int8_gradients_point_the_same_way(tiny_model):
    model, pairs = setup(tiny_model, "bert")
    gradients = []
    for dtype in ("float32", "int8"):
        torch.manual_seed(0)
        backbone = Backbone(model, depth=3, tuned_layers=2, rank=4, dtype=dtype)
        backbone.first(pairs)[:, 0].sum().backward()
        gradients.append(backbone.layers[0].project.up.grad.flatten())
    assert torch.cosine_similarity(*gradients, dim=0) > 0.99
