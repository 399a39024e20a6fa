"""Scoring and training on the device."""

import pkgutil

import numpy as np
import pytest

import textmetrics as tm
from benchmarks.gpu import races, workloads
from tests.contract.test_contract import VARIANTS, figures
from tests.cuda.on_device.calls import score
from tests.support import small
from tests.support.samples import CANDIDATES, REFERENCES
from textmetrics import TextmetricsWarning
from textmetrics.contract import registry
from textmetrics.core.devices import to_host
from textmetrics.embedders.sentence_vectors import POOLINGS, pool
from textmetrics.training import recipes, train
from textmetrics.transport import Ragged


@pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
@pytest.mark.parametrize(
    "spec",
    [
        *registry._BUILT_IN,
        *VARIANTS[:3],
        "moverscore:preset=v1,ngram=2,solver=sinkhorn,debias=true",
        "moverscore:preset=v2,layers=0,max_tokens=16,overflow=window",
        "bertscore:static=true",
    ],
)
def test_every_metric_scores_as_on_the_cpu(spec, device, small_options):
    options = small_options(spec.partition(":")[0])
    on_cpu, metric = (tm.load(spec, **options, device=name) for name in ("cpu", device))
    expected = score(on_cpu)
    # The second call finds the references in the cache.
    for found in (score(metric), score(metric)):
        assert found.signature == expected.signature
        assert (found.flags["empty"] == expected.flags["empty"]).all()
        assert figures(found).dtype == np.float64
        np.testing.assert_allclose(figures(found), figures(expected), rtol=1e-4, atol=1e-4)
    if not metric.set_level:
        assert score(metric, [""], [""]).flags["empty"].all()


@pytest.mark.parametrize("kind", ["distilbert", "roberta", "deberta-v2"])
def test_other_encoders_suites_pairs_and_explanations(kind, device, tiny_model):
    def results(device):
        suite = tm.load(
            ["moverscore:idf=uniform", "bertscore"], encoder=tiny_model(kind), device=device
        )
        found = [
            scores.values for scores in suite.score(CANDIDATES, references=REFERENCES).values()
        ]
        for metric in suite.values():
            found.append(metric.pairwise(CANDIDATES[:3], REFERENCES[:2]))
            found.append(metric.explain(CANDIDATES[1], reference=REFERENCES[1]).costs)
        return found

    for found, expected in zip(results(device), results("cpu"), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("spec", "kernel"),
    [
        ("moverscore:preset=v1", "emd"),
        ("moverscore:preset=fast,solver=sinkhorn", "sinkhorn"),
        ("swms", "emd"),
        ("bertscore", "ngram_match"),
        ("enc_ref", "ngram_match"),
    ],
)
def test_token_vectors_stay_on_the_device(spec, kernel, device, tiny_model, emulator, launches):
    from tests.cuda.emulator import downloads

    metric = tm.load(spec, encoder=tiny_model("bert"), device=device)
    score(metric, CANDIDATES[:1], REFERENCES[:1])  # The self-checks.
    downloads.clear()
    launches.clear()
    score(metric, CANDIDATES, REFERENCES)
    assert {"ngram_aggregate", "pair_costs", kernel} <= set(launches)
    # Only masses and results, with one or two numbers for each token or pair.
    tokens = len(metric.reader.tokenizer.tokenize([*CANDIDATES, *REFERENCES], 512)[0].values)
    assert 0 < sum(map(np.prod, downloads)) < 2 * tokens


@pytest.mark.parametrize("pooling", POOLINGS)
def test_pooling(pooling, kernels):
    vectors = np.random.default_rng(0).standard_normal((9, 5), np.float32)
    for rows in ([[], [3, 1, 8], [], [2], []], [[]]):
        rows = Ragged.pack(rows, np.int64)
        found = to_host(pool(kernels.upload(vectors), rows, pooling))
        np.testing.assert_allclose(found, pool(vectors, rows, pooling), atol=1e-6)


def test_a_metric_without_device_work_says_so_once(device):
    with pytest.warns(TextmetricsWarning, match="bleu has no work for device") as caught:
        score(tm.load("bleu", device=device), CANDIDATES, REFERENCES)
    assert len(caught) == 1


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_benchmarks_run_and_agree_with_their_peers(device, tmp_path):
    shape = {"hidden_size": 32, "num_hidden_layers": 5, "num_attention_heads": 2}
    batch, encoder = workloads.transport_problems(12), workloads.save_encoder(tmp_path, shape)
    rows = [
        *races.exact(batch, device),
        *races.entropic(batch, device),
        *races.attention(3, device, steps=1),
        *races.moverscore(8, encoder, "float32", device),
    ]
    targets = [row.target.partition(":")[0] for row in rows if row.target]
    assert targets == ["100×", "10×", "5×", "under 10%"]


def test_the_tuned_preset_scores_as_on_the_cpu(device, small_options):
    there = tm.load("moverscore", **small_options("tuned_moverscore"), device=device)
    assert "dtype=float32" in there.signature
    np.testing.assert_allclose(
        score(there).values, score(tm.load(there.signature)).values, atol=1e-3
    )


@pytest.mark.parametrize("kind", [module.name for module in pkgutil.iter_modules(recipes.__path__)])
def test_every_metric_trains_there(kind, device, tiny_model, tmp_path, monkeypatch):
    if kind == "ruber" and device.startswith("emulated"):
        pytest.skip("PyTorch's fused GRU cell has no version for the host")
    monkeypatch.setitem(train.__kwdefaults__, "device", device)
    options = (small.find(kind) or small.find(f"tuned_{kind}"))(tiny_model, tmp_path)
    scores = score(tm.load(kind, **options))
    assert (np.isfinite(scores.values) | scores.flags["empty"]).all()
