import string

import numpy as np
import pytest

import textmetrics as tm
from tests.support import oracles
from tests.support.samples import CANDIDATES, MINILM, REFERENCES
from textmetrics.text.stop_words import ENGLISH

pytestmark = pytest.mark.usefixtures("minilm")
PAIRS = list(zip(CANDIDATES, REFERENCES, strict=True))


def score(spec="moverscore", candidates=CANDIDATES, references=REFERENCES, **options):
    return tm.load(spec, encoder=MINILM, **options).score(candidates, references=references)


@pytest.fixture(params=["uniform", "references", "two tables"])
def weights(request):
    """Our ``idf`` option, and the oracle's two tables."""
    if request.param == "two tables":
        ours = tuple(tm.Idf.fit(texts, encoder=MINILM) for texts in (CANDIDATES, REFERENCES))
        return ours, (oracles.idf(CANDIDATES), oracles.idf(REFERENCES))
    return request.param, [oracles.idf(REFERENCES if request.param == "references" else None)] * 2


@pytest.mark.parametrize("n", [1, 2, 5])
def test_v1(weights, n):
    expected = [oracles.v1(*pair, weights[1], n) for pair in PAIRS]
    assert score(preset="v1", ngram=n, idf=weights[0]).values == pytest.approx(expected, abs=1e-5)


def test_v2(weights):
    expected = [oracles.v2(*pair, weights[1]) for pair in PAIRS]
    assert score(preset="v2", idf=weights[0]).values == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("option", "words"), [("english", ENGLISH), (["The", "fog"], {"the", "fog"})]
)
def test_stop_words_and_subwords(option, words):
    assert len(ENGLISH) == 153
    expected = [oracles.v1(*pair, [oracles.idf(None)] * 2, 2, words, True) for pair in PAIRS]
    found = score(preset="v1", ngram=2, stop_words=option, subwords="all")
    assert found.values == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("spec", "n"), [("moverscore:preset=paper,ngram=2", 2), ("smd", 999)])
def test_paper_and_smd(spec, n):
    expected = [oracles.paper(*pair, oracles.idf(REFERENCES), n) for pair in PAIRS]
    assert score(spec, idf="references").values == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("preset", ["default", "fast"])
def test_default_and_fast_formulas(preset):
    corpus = REFERENCES + ["the filler"] * 70  # so that some weights pass the ceiling
    table, ours = oracles.idf(corpus), tm.Idf.fit(corpus, encoder=MINILM)
    embeddings = oracles.model()[1].get_input_embeddings().weight.detach().double().numpy()

    def items(text):
        pieces, ids, layers = oracles.encode(text)
        if preset == "default":
            return oracles.unit(layers[4, 1:-1]), np.array([table[i] for i in ids[1:-1]])
        ids = [i for i, p in zip(ids, pieces, strict=True) if p not in string.punctuation][1:-1]
        away = abs(np.subtract.outer(range(len(ids)), range(len(ids))))
        blend = np.select([away == 0, away == 1, away == 2], [1, 0.75, 0.375])
        vectors = oracles.unit(blend @ oracles.unit(embeddings[ids]))
        return vectors, np.array([min(table[i], 4) for i in ids])

    def formula(left, right):
        similarity = 1 - oracles.mover(left, right, "sqeuclidean") / 2
        share = min(1, left[1].sum() / right[1].sum())
        if preset == "default":
            return similarity * share**0.25
        return (similarity * share**0.375) ** ((len(right[1]) / 20) ** 0.15)

    expected = [formula(*map(items, pair)) for pair in PAIRS]
    assert score(preset=preset, idf=ours, unknown="ignore").values == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("moverscore:preset=fast", 0.812),
        pytest.param("moverscore", 0.8550, marks=pytest.mark.full),
    ],
)
def test_released_presets_keep_their_numbers(spec, expected):
    found = tm.score(
        spec, ["The cat sat on the mat."], references=["A cat was sitting on the mat."]
    )
    assert found.corpus == pytest.approx(expected, abs=1e-4)
    assert "idf=builtin@" in found.signature


@pytest.mark.parametrize("preset", ["default", "fast", "v1", "v2"])
def test_identical_texts_score_exactly_one(preset):
    assert (score(references=CANDIDATES, preset=preset).values == 1).all()


@pytest.mark.parametrize("preset", ["default", "fast", "v1", "v2"])
def test_punctuation_alone_gets_the_worst_score(preset):
    metric = tm.load("moverscore", preset=preset, encoder=MINILM)
    with pytest.warns(tm.TextmetricsWarning, match="4 of 4 rows"):
        scores = metric.score(["?!", "… — «»", "\u200b", "Fine."], references=["?! a"] * 3 + [" "])
    assert scores.flags["empty"].all()
    assert (scores.values == metric.range[0]).all()


def test_several_references():
    single = np.array([score(references=[r] * 8, preset="v2").values for r in REFERENCES[:3]])
    several = [[*REFERENCES[:3], ""]] * 8
    assert score(references=several, preset="v2").values == pytest.approx(single.mean(0))
    best = score(references=several, preset="v2", multi_reference="max")
    assert best.values == pytest.approx(single.max(0))
    assert not best.flags["empty"].any()


def test_the_best_of_several_distances_is_the_least():
    assert score("wmd", ["red cat"], [["dog", "red cat"]], multi_reference="max").corpus == 0


@pytest.mark.parametrize("spec", ["moverscore:preset=v1", "moverscore:preset=fast", "bertscore"])
def test_an_idf_without_weight_is_refused(spec):
    with pytest.raises(tm.InputError, match=r"row 0.*no weight"):
        score(spec, ["a dog", "a cat"], ["one text", "one text"], idf="references")
    table = tm.Idf.fit(["the cat", "the dog"], encoder=MINILM)
    with pytest.raises(tm.InputError, match=r"row 1.*no weight"):
        score(spec, ["cat", "cat"], ["dog", ["cat", "the"]], idf=table)
    with pytest.warns(tm.TextmetricsWarning):
        assert score(spec, ["the"], ["the cat"], idf=table).flags["empty"].all()


@pytest.mark.parametrize("spec", ["moverscore:preset=v2", "moverscore:preset=fast", "swms"])
def test_sinkhorn_nears_the_exact_score_from_below(spec):
    exact, loose, tight = (
        score(spec, **o).values
        for o in (
            {},
            {"solver": "sinkhorn", "reg": 2},
            {"solver": "sinkhorn", "reg": 0.02, "tol": 1e-4},
        )
    )
    assert (loose <= exact + 1e-9).all()
    assert (exact - loose).max() > 1e-4
    assert tight == pytest.approx(exact, abs=0.01)
    same = score(spec, references=CANDIDATES, solver="sinkhorn", reg=0.5, debias=True)
    assert same.values == pytest.approx(1, abs=1e-5)


def test_the_explanation_is_the_plan_behind_the_score():
    metric = tm.load("moverscore", preset="v1", encoder=MINILM, ngram=2)
    shown = metric.explain("Big cats sleep.", reference="Cats nap")
    assert shown.candidate_tokens == ["[CLS] Big", "Big cats", "cats sleep", "sleep [SEP]"]
    assert 1 - (shown.weights * shown.costs).sum() == pytest.approx(shown.score, abs=1e-6)


@pytest.mark.parametrize("aggregation", ["power_means", "routing"])
def test_combining_layers_takes_effect_on_a_preset_of_one_layer(tiny_model, aggregation):
    def scores(**options):
        return tm.score(
            "moverscore", CANDIDATES, references=REFERENCES, encoder=tiny_model("bert"), **options
        )

    combined = scores(aggregation=aggregation)
    assert "layers=0..2" in combined.signature
    assert abs(combined.values - scores().values).max() > 1e-3


def test_precision_and_recall_come_from_partial_transport():
    whole, part = "red boats cross wide rivers", "red boats"
    options = {"preset": "fast", "idf": "uniform", "neighbors": 0}
    scores = score("moverscore", [part, whole], [whole, part], parts=True, **options)
    np.testing.assert_allclose(scores.parts["precision"], [1, 2 / 5], atol=1e-5)
    np.testing.assert_allclose(scores.parts["recall"], [2 / 5, 1], atol=1e-5)
    assert (
        scores.values == score("moverscore", [part, whole], [whole, part], **options).values
    ).all()
