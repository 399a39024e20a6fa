"""FBD, HUSE and the adversarial error against their definitions, written plainly."""

import random
from fractions import Fraction

import numpy as np
import pytest
from scipy import linalg, special

import textmetrics as tm
from tests.conftest import WORDS
from tests.support.samples import CANDIDATES, REFERENCES
from textmetrics.metrics.sets import fbd
from textmetrics.metrics.sets.adversarial import held_out_logits
from textmetrics.metrics.sets.huse import Huse

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")


def texts(count, seed, words=WORDS, lengths=(3, 9)):
    rng = random.Random(seed)
    return [" ".join(rng.choices(words, k=rng.randrange(*lengths))) for _ in range(count)]


def frechet_by_root(x, y):
    a, b = np.cov(x.T), np.cov(y.T)
    return np.square(x.mean(0) - y.mean(0)).sum() + np.trace(a + b - 2 * linalg.sqrtm(a @ b).real)


def frechet_by_singular_values(x, y):
    a, b = ((z - z.mean(0)) / np.sqrt(len(z) - 1) for z in (x, y))
    spread = np.square(a).sum() + np.square(b).sum() - 2 * linalg.svdvals(a @ b.T).sum()
    return np.square(x.mean(0) - y.mean(0)).sum() + spread


def by_transformers(name, column, feature, **options):
    import torch
    from transformers import AutoModel, AutoTokenizer

    model, tokenizer = (
        AutoModel.from_pretrained(name, **options),
        AutoTokenizer.from_pretrained(name),
    )
    with torch.no_grad():
        outputs = [model(**tokenizer(text, return_tensors="pt")) for text in column]
    return np.array([feature(output)[0].numpy() for output in outputs], np.float64)


@pytest.mark.parametrize(("m", "n"), [(200, 150), (2, 2), (5, 90), (30, 30)])
def test_moments_give_the_frechet_distance_at_any_rank(m, n):
    rng = np.random.default_rng(m)
    x, y = (5 + rng.normal(size=(k, 40)) @ rng.normal(size=(40, 40)) for k in (m, n))
    shards = fbd.moments(x[:1]) + fbd.moments(x[1:])
    expected = frechet_by_root(x, y) if m > 40 else frechet_by_singular_values(x, y)
    assert fbd.squared_distance(shards, fbd.moments(y), 40) == pytest.approx(expected, rel=1e-9)
    assert fbd.squared_distance(shards, fbd.moments(x), 40) < 1e-9


@pytest.mark.parametrize(
    ("kind", "options", "feature"),
    [
        ("bert", {}, lambda output: output.pooler_output),
        ("bert", {"pooling": "mean"}, lambda output: output.last_hidden_state.mean(1)),
        ("distilbert", {}, lambda output: output.last_hidden_state.mean(1)),
    ],
)
def test_fbd_reads_what_transformers_reads(tiny_model, monkeypatch, kind, options, feature):
    monkeypatch.setattr(fbd, "_ROWS_AT_ONCE", 3)
    metric, more = tm.load("fbd", encoder=tiny_model(kind), **options), texts(8, 0)
    references = [[first, "", second] for first, second in zip(REFERENCES, more, strict=True)]
    vectors = by_transformers(tiny_model(kind), CANDIDATES + REFERENCES + more, feature)
    with pytest.warns(tm.TextmetricsWarning, match="8 texts are fewer than the 36 dimensions"):
        scores = metric.score(CANDIDATES, references=references)
    assert scores.corpus == pytest.approx(
        frechet_by_singular_values(vectors[:8], vectors[8:]), 1e-4
    )
    assert scores.parts["distance"] ** 2 == pytest.approx(scores.corpus)
    assert metric.score([*more, ""], references=["", *more[::-1]]).corpus < 1e-9
    assert metric.score(["a cat"] * 3, references=["a cat"] * 3).corpus < 1e-9


@pytest.mark.full
def test_fbd_by_default_is_berts_pooler():
    name, feature = "google-bert/bert-base-uncased", lambda output: output.pooler_output
    x, y = np.split(by_transformers(name, CANDIDATES + REFERENCES, feature), 2)
    found = tm.load("fbd").score(CANDIDATES, references=REFERENCES).corpus
    assert found == pytest.approx(frechet_by_singular_values(x, y), rel=1e-4)


def test_fbd_refuses_a_pooler_that_cannot_apply(tiny_model):
    with pytest.raises(tm.InputError, match="has no pooler"):
        tm.load("fbd", encoder=tiny_model("distilbert"), pooler=True)
    for option in ({"layers": 1}, {"pooling": "max"}, {"static": True}):
        with pytest.raises(tm.InputError, match="which the pooler reads"):
            tm.load("fbd", encoder=tiny_model("bert"), pooler=True, **option)
    with pytest.raises(tm.InputError, match="at least 2 rows, not 1"):
        tm.load("fbd", encoder=tiny_model("bert")).score(["a"], references=["b"])


def exact_error(points, neighbors=16):
    """In fractions, so that a tie is a tie. The first half of the points is the model's."""
    count, wrong = len(points), 0
    columns = list(zip(*points, strict=True))
    variances = [sum(x * x for x in c) / count - (sum(c) / count) ** 2 for c in columns]
    for i, p in enumerate(points):
        others = {
            j: sum((a - b) ** 2 / v for a, b, v in zip(p, q, variances, strict=True) if v)
            for j, q in enumerate(points)
            if j != i
        }
        reach = sorted(others.values())[neighbors - 1]
        votes = [j >= count // 2 for j, distance in others.items() if distance <= reach]
        wrong += (2 * sum(votes) >= len(votes)) != (i >= count // 2)
    return wrong / count


def huse_columns(count, seed):
    rng = np.random.default_rng(seed)
    return {
        "candidates": texts(count, seed, lengths=(1, 4)),
        "references": texts(count, seed + 1, lengths=(1, 4)),
        "candidate_ratings": rng.integers(1, 6, count),
        "reference_ratings": rng.integers(2, 7, count),
        "candidate_logprobs": -rng.integers(1, 9, count),
        "reference_logprobs": -rng.integers(3, 12, count),
    }


@pytest.mark.parametrize("case", ["words", "lengths", "constant rating", "fewest"])
def test_huse_equals_an_exact_count(case):
    count = 9 if case == "fewest" else 30
    columns, points = huse_columns(count, len(case)), []
    for side in ("candidate", "reference"):
        lengths = [len(text.split()) for text in columns[f"{side}s"]]
        if case == "lengths":
            lengths = columns[f"{side}_lengths"] = [length + 2 for length in lengths]
        if case == "constant rating":
            columns[f"{side}_ratings"] = np.full(count, 3.3)
        own = columns[f"{side}_ratings"].tolist(), columns[f"{side}_logprobs"].tolist(), lengths
        points += [(Fraction(r), Fraction(p, n)) for r, p, n in zip(*own, strict=True)]
    huse, quality = 2 * exact_error(points), 2 * exact_error([point[:1] for point in points])
    scores = tm.score("huse", **columns)
    assert scores.corpus == pytest.approx(huse)
    assert scores.parts == pytest.approx({"quality": quality, "diversity": 1 + huse - quality})


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("candidate_logprobs", -np.inf, "row 4: an entry of candidate_logprobs is '-inf'"),
        ("reference_ratings", None, "row 4: an entry of reference_ratings is missing"),
        ("reference_ratings", [1, 2], "row 4: .* give one finite number"),
        ("candidate_ratings", True, "row 4: .* give one finite number"),
        ("references", ["a", "b"], "row 4: huse needs as many human as model texts"),
    ],
)
def test_huse_names_a_bad_row(field, value, message):
    columns = {name: list(column) for name, column in huse_columns(9, 0).items()}
    columns[field][4] = value
    with pytest.raises(tm.InputError, match=message):
        tm.score("huse", **columns)


def test_huse_refuses_a_set_of_the_wrong_shape(monkeypatch):
    monkeypatch.setattr(Huse, "most_rows", 20)
    for columns, message in [
        (huse_columns(8, 0), "at least 9 rows, not 8"),
        (huse_columns(21, 0), "20 rows at most"),
        (huse_columns(9, 0) | {"candidate_ratings": [1]}, "1 entries in candidate_ratings"),
        (huse_columns(9, 0) | {"candidate_lengths": [1] * 9}, "both sides' lengths"),
    ]:
        with pytest.raises(tm.InputError, match=message):
            tm.score("huse", **columns)


def test_the_classifier_equals_newtons_method():
    rng = np.random.default_rng(0)
    blocks = [rng.normal(size=(60, 2, width)) + np.array([[0], [0.4]]) for width in (9, 1)]
    fold = np.arange(60) % 3
    found = held_out_logits(blocks, fold, 0.5)
    for held in range(3):
        scaled = [
            (b - b[fold != held].mean((0, 1))) / b[fold != held].std((0, 1)) / b.shape[2] ** 0.5
            for b in blocks
        ]
        features = np.concatenate([*scaled, np.ones((60, 2, 1))], axis=2)
        x, y = features[fold != held].reshape(-1, 11), np.tile([0, 1], 40)
        w, ridge = np.zeros(11), np.diag([0.5] * 10 + [0])
        for _ in range(20):
            p = special.expit(x @ w)
            w -= linalg.solve(x.T * (p * (1 - p)) @ x + ridge, x.T @ (p - y) + ridge @ w)
        np.testing.assert_allclose(found[fold == held], features[fold == held] @ w, atol=1e-5)


def test_adversarial_error_is_near_zero_only_for_like_sets(tiny_vectors):
    metric, human = tm.load("adversarial", encoder=tiny_vectors), texts(300, 0)
    alike = metric.score(texts(300, 1), references=human)
    assert abs(alike.corpus) < 0.06
    assert alike.parts["loss"] == pytest.approx(np.log(2), abs=0.03)
    assert metric.score(human, references=human).corpus == 0

    apart = metric.score(texts(300, 1, WORDS[:3]), references=human)
    assert apart.corpus > 0.35
    p = np.array([[1 - row["candidate"], row["reference"]] for row in apart.details])
    assert apart.parts == pytest.approx({"accuracy": (p > 0.5).mean(), "loss": -np.log(p).mean()})
    assert apart.corpus == apart.parts["accuracy"] - 0.5

    doubled = [f"{text} {text} {text}" for text in texts(300, 1)]
    assert metric.score(doubled, references=human).corpus > 0.35
    blind = tm.load(metric.signature, use_length=False)
    assert abs(blind.score(doubled, references=human).corpus) < 0.06
    reseeded = tm.load(metric.signature, seed=1).score(texts(300, 1), references=human)
    assert reseeded.parts["loss"] != alike.parts["loss"]


def test_adversarial_sees_whether_a_response_fits_its_context(tiny_vectors):
    metric, contexts = tm.load("adversarial", encoder=tiny_vectors), texts(200, 0)
    shifted = contexts[1:] + contexts[:1]
    assert metric.score(shifted, references=contexts, contexts=contexts).corpus > 0.35
    unaware = tm.load(metric.signature, use_context=False)
    assert abs(unaware.score(shifted, references=contexts, contexts=contexts).corpus) < 0.1


def test_rows_of_one_context_share_a_fold(tiny_model):
    """Otherwise the classifier would meet each held-out text in training, and learn it by heart."""
    metric = tm.load("adversarial", encoder=tiny_model("bert"), penalty=1e-3)
    model, human, contexts = (texts(15, seed) * 8 for seed in range(3))
    assert metric.score(model, references=human).corpus > 0.45
    assert metric.score(model, references=human, contexts=contexts).corpus < 0.25
    with pytest.raises(tm.InputError, match="2 contexts for 5 folds"):
        metric.score(model, references=human, contexts=["a cat", "a dog"] * 60)
