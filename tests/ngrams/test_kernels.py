import numpy as np
import pytest

from textmetrics.core.ragged import Ragged, offsets_of
from textmetrics.encoders.view import Reduction, View
from textmetrics.ngrams.aggregate import aggregate
from textmetrics.ngrams.matching import greedy_match
from textmetrics.ngrams.spans import ngram_spans, run_spans


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def reduce(layers, aggregation):
    view = View(tuple(range(len(layers))), aggregation, True)
    out = np.full((layers.shape[1], view.width(layers.shape[2])), np.nan, np.float32)
    reduction = Reduction(view, out)
    for index, layer in enumerate(layers):
        reduction.add(index, layer)
    return out


def route(z):
    vector, votes, fit = z.mean(0), np.zeros(len(z)), -np.inf
    for _ in range(50):
        kernel = np.exp(-((unit(vector) - z) ** 2).sum(1) / 2)
        votes = np.exp(votes) / np.exp(votes).sum()
        vector = (votes * kernel) @ z / (votes * kernel).sum()
        votes = votes + kernel
        previous, fit = fit, np.log(votes @ kernel)
        if abs(fit - previous) < 1e-4:
            break
    return vector


def test_layers_are_reduced_as_they_arrive():
    layers = np.random.default_rng(0).standard_normal((5, 9, 21), np.float32) + 1
    z = unit(layers)
    np.testing.assert_allclose(reduce(layers, "mean"), z.mean(0), atol=1e-6)
    means = np.hstack([z.mean(0), z.min(0), z.max(0)])
    np.testing.assert_allclose(reduce(layers, "power_means"), means, atol=1e-6)
    routed = [route(z[:, token]) for token in range(9)]
    np.testing.assert_allclose(reduce(layers, "routing"), routed, atol=1e-5)


@pytest.mark.parametrize("n", [1, 2, 3, 99])
@pytest.mark.parametrize(("scale", "neighbors"), [("sum", 0), ("mean", 0), ("unit", 0.5)])
def test_ngram_aggregation(n, scale, neighbors):
    rng = np.random.default_rng(n)
    table = rng.standard_normal((11, 19), np.float32)
    offsets = offsets_of([3, 0, 1, 2, 7, 0, 5000 if n < 3 else 5])
    rows = Ragged(rng.integers(0, 11, offsets[-1]), offsets)
    weights = Ragged(rng.random(offsets[-1]), offsets)
    spans = ngram_spans(offsets, n)
    vectors, masses = aggregate(
        table, rows, weights.values, spans, scale, neighbors=neighbors, threads=2
    )
    for text, (ids, w) in enumerate(zip(rows, weights, strict=True)):
        grams = [slice(i, i + n) for i in range(max(len(ids) - n + 1, min(len(ids), 1)))]
        assert masses[text] == pytest.approx([w[g].sum() for g in grams])
        for found, g in list(zip(vectors[text], grams, strict=True))[:: 97 if len(ids) > 99 else 1]:
            around = {g.start - 2: 0.5, g.start - 1: 1, g.stop: 1, g.stop + 1: 0.5}
            beside = sum(k * table[ids[i]] for i, k in around.items() if 0 <= i < len(ids))
            total = w[g] @ table[ids[g]] + neighbors * w[g].mean() * beside
            divisor = {"sum": 1, "mean": w[g].sum(), "unit": np.linalg.norm(total)}[scale]
            np.testing.assert_allclose(found, total / divisor, atol=1e-5)


def test_runs_end_with_their_text():
    spans = run_spans(np.array([0, 0, 1, 1, 1, 4]), np.array([0, 0, 3, 3, 6]))
    assert [s.tolist() for s in spans] == [[], [[0, 2], [2, 3]], [], [[3, 5], [5, 6]]]


def test_greedy_matching_keeps_negative_matches():
    rng = np.random.default_rng(0)
    x = Ragged.pack([unit(rng.standard_normal((n, 13))) for n in range(1, 9)], np.float32)
    a = Ragged(rng.random(len(x.values)), x.offsets)
    pairs = np.array([(i, j) for i in range(8) for j in range(8)])
    expected = [
        [np.average((x[p] @ x[q].T).max(1), weights=a[p]) for p, q in ((i, j), (j, i))]
        for i, j in pairs
    ]
    assert np.min(expected) < 0
    np.testing.assert_allclose(greedy_match(x, x, a, a, pairs, 2), expected, atol=1e-6)
