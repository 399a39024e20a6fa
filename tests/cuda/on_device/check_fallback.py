"""The self-checks, and what runs when the kernels cannot."""

import json
import sys
import warnings

import numpy as np
import pytest
import torch

import textmetrics as tm
from tests.cuda.on_device.calls import attention_with_gradients, packed, score, sent
from tests.graph.test_attention import one_large_graph, problem
from tests.transport.cases import problems
from textmetrics import TextmetricsWarning, transport
from textmetrics.core import cuda
from textmetrics.ngrams.aggregate import aggregate
from textmetrics.ngrams.matching import greedy_match
from textmetrics.ngrams.spans import ngram_spans
from textmetrics.transport import Ragged


def use(name, kernels):
    x = packed(kernels, [np.eye(3, dtype=np.float32)])
    ones, rows = Ragged.pack([np.ones(3)]), Ragged.pack([np.arange(3)])
    if name == "ngram_aggregate":
        return aggregate(x.values, rows, ones.values, ngram_spans(x.offsets, 1), "sum")
    if name == "ngram_match":
        return greedy_match(x, x, ones, ones, np.zeros((1, 2), np.int64), 1)
    if name.startswith("hop_attention"):
        return attention_with_gradients(kernels.device, *problem(one_large_graph, 1, 2, nodes=4))
    return transport.mover_distance(x, x, solver="sinkhorn" if name == "sinkhorn" else "exact")


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("ngram_aggregate", "out"),
        ("pair_costs", "out"),
        ("ngram_match", "out"),
        ("emd", "cost"),
        ("emd", "status"),
        ("sinkhorn", "plans"),
        ("hop_attention_forward", "z"),
        ("hop_attention_backward", "grad_weights"),
    ],
)
def test_a_wrong_kernel_fails_its_self_check(name, field, kernels, unopened, monkeypatch):
    launch = cuda.Kernels.launch

    def faulty(kernels, launched, **fields):
        launch(kernels, launched, **fields)
        if launched == name:
            fields[field].view(-1)[-1:].add_(1)

    with monkeypatch.context() as patch:
        patch.setattr(cuda.Kernels, "launch", faulty)
        for _ in range(2):
            with pytest.raises(cuda.SelfCheckError, match=name.removesuffix("ward")[:13]):
                use(name, kernels)


def test_a_self_check_runs_once(kernels, unopened, launches):
    use("emd", kernels)
    assert len(launches) > 2
    launches.clear()
    use("emd", kernels)
    assert launches == ["pair_costs", "emd"]


def test_a_refused_launch_raises(kernels):
    empty = dict.fromkeys(["pairs", "x", "y", "out", "count", "tiles", "single"])
    with pytest.raises(RuntimeError, match="dot products take float32"):
        kernels.launch("pair_costs", **empty, distance=3)
    with pytest.raises(RuntimeError, match="x is not a contiguous tensor on"):
        kernels.launch("pair_costs", **empty | {"x": torch.ones(3)}, distance=0)
    with pytest.raises(TypeError, match="distance is missing"):
        kernels.launch("pair_costs", **empty)


def test_without_the_extension_there_is_one_warning(
    kernels, unopened, monkeypatch, tiny_model, cli
):
    monkeypatch.setitem(sys.modules, "textmetrics._cuda", None)
    monkeypatch.delattr(tm, "_cuda", raising=False)
    batch, attention = problems("random", 6), problem(one_large_graph, 2, 5, nodes=9)
    options = {"encoder": tiny_model("bert"), "idf": "uniform"}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TextmetricsWarning)
        cost = transport.emd(*sent(kernels, *batch)).cost
        z = attention_with_gradients(kernels.device, *attention)
        scores = score(tm.load("moverscore", **options, device=str(kernels.device)), ["a"], ["b"])
        tm.load("moverscore:preset=fast", **options, device=str(kernels.device))
    [message] = [str(w.message) for w in caught if w.category is TextmetricsWarning]
    assert "they were not built" in message
    assert cost.device == kernels.device
    assert cost.tolist() == transport.emd(*batch).cost.tolist()
    torch.testing.assert_close(z, attention_with_gradients("cpu", *attention))
    expected = score(tm.load("moverscore", **options), ["a"], ["b"])
    np.testing.assert_allclose(scores.values, expected.values, atol=1e-5)
    assert "falls back to PyTorch and the CPU" in cuda_kernels(cli, monkeypatch)


def cuda_kernels(cli, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: "a GPU")
    return json.loads(cli("info", "--json").out)["cuda_kernels"]


def test_info_names_the_path(cli, monkeypatch):
    assert cuda_kernels(cli, monkeypatch).endswith(":0 runs them")


def test_a_device_that_the_runtime_refuses_falls_back(emulator, unopened):
    with pytest.warns(TextmetricsWarning, match="invalid device ordinal.*driver"):
        assert cuda.kernels_for(f"{cuda.DEVICE_TYPE}:5") is None
