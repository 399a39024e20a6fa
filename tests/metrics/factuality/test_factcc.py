import itertools
import json
import pickle
import random

import numpy as np
import pytest
from scipy.special import softmax

import textmetrics as tm
from tests.support.samples import TRICKY_PIECES
from tests.support.tiny_classifier import logits_by_transformers, save_classifier
from textmetrics.embedders.token_classifiers import best_span
from textmetrics.metrics.factuality.judge import Ruling
from textmetrics.metrics.factuality.view import CheckedSummary

pytestmark = pytest.mark.filterwarnings("ignore:.*rows have a text")

SOURCE = (
    "Mira Holt has run the island ferry since 2009. On Friday she sold 212 tickets, a record for "
    "the route. The crossing was delayed by fog, but nobody was hurt. A second boat, built in "
    "Norway, will join the fleet in June. The council pays half of the cost."
)
FILLER = " ".join(f"Stall number {n} at the market sold apples and pears." for n in range(150))
SUMMARY = "She sold 212 tickets on Friday.  The crossing wasn't delayed by fog."


@pytest.fixture(scope="module")
def load(small_options):
    return lambda kind="factccx", **more: tm.load(kind, **small_options(kind), **more)


def chances(scores, row=0):
    return [sentence["probability"] for sentence in scores.details[row]]


def test_a_summary_is_scored_by_its_sentences(load):
    metric = load("factcc")
    scores = metric.score([SUMMARY, ""], sources=[SOURCE, SOURCE])
    sentences = [each["sentence"] for each in scores.details[0]]
    assert sentences == SUMMARY.split("  ") and scores.details[1] == []
    assert sentences == [SUMMARY[slice(*each["span"])] for each in scores.details[0]]
    alone = metric.score(sentences, sources=[SOURCE] * 2).values
    np.testing.assert_allclose(chances(scores), alone, atol=1e-5)
    expected = {"mean": alone.mean(), "min": alone.min(), "share": np.mean(alone >= 0.5)}
    assert scores.values.tolist() == pytest.approx(
        [np.sqrt(alone.mean() * alone.min()), 0], abs=1e-5
    )
    for name, value in expected.items():
        assert scores.parts[name].tolist() == pytest.approx([value, 0], abs=1e-5)
        found = load("factcc", aggregate=name).score([SUMMARY], sources=[SOURCE]).values
        assert found == pytest.approx([value], abs=1e-5)
    assert chances(load().score([SUMMARY], sources=[SOURCE])) == pytest.approx(alone, abs=1e-5)
    assert len(load(split="lines").score([SUMMARY], sources=[SOURCE]).details[0]) == 1
    json.dumps(scores.details)


def judged(load, chances, **options):
    """The metric, with a classifier that gives each claim the chances of a word in it."""
    metric = load(**options)

    def rulings(questions, _):
        found = (next(c for word, c in chances.items() if word in q.claim) for q in questions)
        return [Ruling(*c, False, q.passages[0]) for c, q in zip(found, questions, strict=True)]

    metric._judge._rulings = rulings
    return metric


def test_neither_padding_nor_talk_hides_a_false_claim_or_earns_anything(load):
    metric = judged(load, {"June": (0.01, 0.02), "Norway": (0.02, 0.9), "": (0.98, 0.99)})
    true, sorry = "The crossing was delayed by fog. ", "I cannot find that in the sources. "
    expected = {
        true: 0.98,
        true * 50 + "It sank in June.": 0.098,
        f"# Norway\n{true}{sorry}Hope this helps!": 0.98,
        f"# June\n{true}": 0.1,
        sorry * 3: 0.1,
        "The sources do not mention the boat of June.": 0.02,
        "Sure! Let me know if you want more on Norway.": 0,
        "```python\nprint(1)\n```": 0,
    }
    with pytest.warns(tm.TextmetricsWarning, match="2 of 8 rows have a text with nothing"):
        scores = metric.score(list(expected), sources=[SOURCE] * 8)
    assert scores.values.tolist() == pytest.approx(list(expected.values()), abs=1e-3)
    assert np.flatnonzero(scores.flags["abstained"]).tolist() == [2, 4, 5]
    assert load(abstention=0.3).score([sorry], sources=[SOURCE]).values == pytest.approx([0.3])
    for more in ({"abstention": 2}, {"abstention": 0.2, "split": "lines"}):
        with pytest.raises(tm.InputError, match="abstention"):
            load(**more)


def test_the_question_completes_a_short_answer(load):
    metric = judged(load, {"": (0.1, 0.3)})
    asked = ["How many tickets were sold?", "Did Holt sell boats?", None]
    scores = metric.score(["212", "No.", "212"], sources=[SOURCE] * 3, contexts=asked)
    claims = [found["claim"] for (found,) in scores.details]
    assert claims == ["How many tickets were sold? 212.", "Holt sell boats.", "212."]
    assert scores.values.tolist() == pytest.approx([0.1, 0.7, 0.1])


def test_an_error_is_placed_in_the_markdown_as_written(load):
    text, metric = "## Fe\u0301rry\n\n1. **Holt** sold 121 [2]", judged(load, {"": (0.1, 0.1)})
    metric._judge._rulings = lambda asked, _: [
        Ruling(0.1, 0.1, False, 0, (q.claim.index("121"), len(q.claim))) for q in asked
    ]
    (found,) = metric.score([text], sources=['{"sold": 212}']).details[0]
    assert (found["claim"], found["sentence"]) == ("Férry: Holt sold 121.", "**Holt** sold 121")
    assert (text[slice(*found["error"])], found["support"]) == ("121", (9, 12))


def test_the_support_is_the_claims_own_and_not_its_settings(load):
    text = "Mira Holt has run the ferry. She sold 212 tickets."
    _, found = judged(load, {"": (0.9, 0.9)}).score([text], sources=[SOURCE]).details[0]
    assert found["claim"] == text and SOURCE[slice(*found["support"])].startswith("On Friday")


def test_an_earlier_signature_reads_as_it_did(load):
    earlier = {"split": "sentences", "aggregate": "mean", "match": "words", "records": "text"}
    signature = load(**earlier, unicode="raw", unknown="ignore", overflow="truncate").signature
    assert signature.endswith(
        "evidence=retrieval,evidence_tokens=128,split=sentences,aggregate=mean"
    )
    for metric in (tm.load(signature), load().as_first_signed(signature)):
        assert metric.signature == signature and not metric.optional
        scores = metric.score(["# Sure!\nIt sank [2]."], sources=['{"sank": true}'])
        assert [each["claim"] for each in scores.details[0]] == ["# Sure!", "It sank [2]."]
        assert scores.details[0][0]["evidence"] == [(0, 0, 14)]
        assert scores.values == scores.parts["mean"]


def test_case_and_tokenisation_decide_nothing(load):
    tokenised = "she sold 212 tickets on friday . the crossing was n't delayed by fog ."
    wrapped = SOURCE.upper().replace(" THE ", "\nTHE ").replace(",", " ,")
    texts, sources = [SUMMARY, tokenised, SUMMARY], [SOURCE, SOURCE, wrapped]
    values = load(evidence_tokens=24).score(texts, sources=sources).values
    assert np.ptp(values) < 1e-6


def test_evidence_is_found_far_into_any_source(load):
    sources = [FILLER, f"{FILLER} {SOURCE}"]
    scores = load().score([SUMMARY], sources=[sources])
    assert not scores.flags["truncated"].any()
    source, start, stop = scores.details[0][0]["evidence"][0]
    assert sources[source][start:stop] == "On Friday she sold 212 tickets, a record for the route."


def test_windows_give_the_best_of_all(load):
    claim, metric = "She sold tickets.", load("factcc", evidence="windows", evidence_tokens=20)
    parts = [f"Boat number {word} left the pier today." for word in ("one", "two", "six", "ten")]
    pairs = [" ".join(pair) for pair in itertools.pairwise(parts)]
    each = metric.score([claim] * 3, sources=pairs).values
    assert np.ptp(each) > 1e-4
    assert metric.score([claim], sources=[" ".join(parts)]).values == pytest.approx(each.max())


def test_offsets_are_valid_on_any_text(load):
    rng = random.Random(0)
    pieces = [*TRICKY_PIECES, "-LRB- ", ". ", "ﬁ"]
    texts, sources = (
        ["".join(rng.choices(pieces, k=size)) + " z" for _ in range(60)] for size in (20, 90)
    )
    metric = load(evidence_tokens=16, max_tokens=24)
    metric._judge._head.classifier.output.bias[0] -= 50
    for text, source, found in zip(
        texts, sources, metric.score(texts, sources=sources).details, strict=True
    ):
        for sentence in found:
            (start, stop), (a, b) = sentence["span"], sentence["error"]
            assert start <= a < b <= stop and text[start:stop] == sentence["sentence"]
            assert source[slice(*sentence["support"])].strip()
            assert (0, *sentence["support"]) in sentence["evidence"]


def test_tokens_are_traced_back_to_the_claim_as_written(load):
    claim = "İt  WAS n't -LRB- ﬁne -RRB- , Zoë"
    pieces = load()._judge.speller.claim_pieces(claim, 99)
    assert [claim[a:b] for a, b in pieces if b] == ["İt", "WAS n", "t", "ﬁne", "Zoë"]


def test_the_best_span_starts_before_it_ends():
    for starts, ends in np.random.default_rng(0).normal(size=(50, 2, 7)):
        spans = itertools.combinations_with_replacement(range(7), 2)
        assert best_span(starts, ends) == max(spans, key=lambda s: starts[s[0]] + ends[s[1]])


def test_bad_rows_are_named(load):
    metric = load(evidence="windows", evidence_tokens=12)
    for text, source, message in (
        ("It sank.", " ", "source is empty"),
        ("It sank.", "a " * 1_000_001, "2,000,000 characters"),
        ("It sank. " * 200, FILLER, "evidence=retrieval"),
    ):
        with pytest.raises(tm.InputError, match=f"row 1.*{message}"):
            metric.score(["", text], sources=["", source])
    with pytest.raises(tm.InputError, match=r"row 1.*overflow=error"):
        load(overflow="error").score(["One. Two.", "word " * 600], sources=[SOURCE] * 2)


@pytest.mark.parametrize(
    ("labels", "index"),
    [
        (["CORRECT", "INCORRECT"], 0),
        (["INCONSISTENT", "CONSISTENT"], 1),
        (["contradiction", "neutral", "entailment"], 2),
    ],
)
def test_a_hugging_face_classifier_gives_its_own_probability(tiny_model, tmp_path, labels, index):
    folder = save_classifier(tiny_model("bert"), tmp_path, labels)
    claims = SUMMARY.split("  ")
    expected = softmax(logits_by_transformers(folder, [SOURCE] * 2, claims), axis=1)[:, index]
    metric = tm.load("factcc", checkpoint=folder)
    twins = tm.load("factcc", encoder=folder), tm.load(metric.signature)
    for each in (metric, *twins, pickle.loads(pickle.dumps(metric))):
        assert each.signature == metric.signature
        assert chances(each.score([SUMMARY], sources=[SOURCE])) == pytest.approx(expected, abs=1e-4)
    with pytest.raises(tm.InputError, match="no span heads"):
        tm.load("factccx", checkpoint=folder)


def test_unnamed_labels_are_told_apart_by_a_probe(tiny_model, tmp_path):
    two, three = (save_classifier(tiny_model("bert"), tmp_path / str(n), n) for n in (2, 3))
    both = [tm.load("factcc", checkpoint=two, label=label) for label in (0, 1)]
    claims = ["The ferry left the harbour at six.", "The ferry did not leave the harbour."]
    claims.append("Anna bought nine yellow bananas.")
    true, *false = tm.score("factcc", claims, sources=claims[:1] * 3, checkpoint=two).values
    assert true > min(false)
    means = [m.score([SUMMARY], sources=[SOURCE]).parts["mean"][0] for m in both]
    assert sum(means) == pytest.approx(1)
    for more, message in (({}, "give label="), ({"label": 3}, "LABEL_2")):
        with pytest.raises(tm.InputError, match=message):
            tm.load("factcc", checkpoint=three, **more)


def test_the_explanation_marks_both_spans_and_keeps_text_as_text(tmp_path):
    summary, source = "It <b>sank</b> in [red]May\x1b.", "Fog came. It sank in $June$."
    sentence = {"span": (0, len(summary)), "probability": 0.1, "error": (23, 26), "source": 0}
    sentence |= {"support": (10, 28), "evidence": [(0, 0, 9), (0, 10, 28)]}
    view = CheckedSummary(0.1, "factccx:", summary, [source], [sentence])
    assert "It <b>sank</b> in [red]»May«\\x1b." in str(view)
    assert "Fog came. »It sank in $June$.«" in str(view)
    page = view.to_html()
    assert ">May</mark>" in page and ">It sank in $June$.</mark>" in page and "<b>sank" not in page
    pytest.importorskip("matplotlib")
    assert "»May«" in view.plot(tmp_path / "a.svg").axes[0].get_yticklabels()[0].get_text()


@pytest.mark.parametrize("kind", ["factcc", "factccx"])
def test_explain_agrees_with_score(load, small_options, cli, kind):
    scores = load(kind).score([SUMMARY], sources=[SOURCE])
    view = load(kind).explain(SUMMARY, source=SOURCE)
    assert (view.score, view.sentences) == (scores.values[0], scores.details[0])
    assert "no sentence" in load(kind).explain("", source=SOURCE).to_html()
    spec = f"{kind}:checkpoint={small_options(kind)['checkpoint']}"
    done = cli("explain", "-m", spec, "--candidate", SUMMARY, "--source", SOURCE)
    assert done.status == 0 and f"{chances(scores)[1]:.3f}" in done.out
