"""The shipped ``moverscore:preset=tuned``."""

import subprocess
import sys

import numpy as np
import pytest

import textmetrics as tm
from tests.support.samples import CANDIDATES, LONG, REFERENCES
from tests.support.scripts import SENTENCES
from textmetrics.contract.rows import Rows
from textmetrics.metrics.embedding.credit import token_credit
from textmetrics.testing import check_metric

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
TUNED = "moverscore:preset=tuned"
REFERENCE = "The drug is safe for pregnant women."


@pytest.fixture(scope="module")
def metric():
    return tm.load(TUNED)


def against(metric, reference, *candidates):
    return metric.score(candidates, references=[reference] * len(candidates)).values


def test_it_keeps_the_contract(metric):
    check_metric(metric)
    assert "dtype=int8" in metric.signature
    exact = tm.score(TUNED, CANDIDATES, references=REFERENCES, dtype="float32").values
    found = metric.score(CANDIDATES, references=REFERENCES).values
    np.testing.assert_allclose(found, exact, atol=0.08)


def test_scoring_imports_no_pytorch():
    code = (
        f"import sys, textmetrics as tm; tm.score({TUNED!r}, ['a cat'], references=['a dog']);"
        "sys.exit(bool({'torch', 'transformers', 'numba'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("reference", "paraphrase", "wrong"),
    [
        (
            REFERENCE,
            "Pregnant women can take this medicine safely.",
            "The drug is unsafe for pregnant women.",
        ),
        (
            "Das Paket wiegt 20 Kilo.",
            "Das Gewicht des Pakets beträgt 20 Kilo.",
            "Das Paket wiegt 50 Kilo.",
        ),
        pytest.param(
            "Der Zug hatte 20 Minuten Verspätung.",
            "Der Zug kam 20 Minuten zu spät.",
            "Der Zug hatte 50 Minuten Verspätung.",
            marks=pytest.mark.xfail(strict=True, reason="a blind spot that its card names"),
        ),
        ("他昨天买了这本书。", "这本书是他昨天买的。", "他昨天没有买这本书。"),
    ],
)
def test_a_paraphrase_beats_one_wrong_word(reference, paraphrase, wrong, metric):
    same, right, edited = against(metric, reference, reference, paraphrase, wrong)
    assert 1 == same > right > edited > 0


@pytest.mark.parametrize("language", SENTENCES)
def test_it_reads_every_script(language, metric):
    same, near, unrelated = against(metric, SENTENCES[language][0], *SENTENCES[language])
    margin = 1.2 if language == "ko" else 1.5  # its training had little Korean
    assert 1 == same > near > margin * unrelated


def test_repeating_padding_omitting_and_shuffling_lower_it(metric):
    reference = "The council approved the new budget on Monday after a long debate."
    good = "After a long debate, the council passed the new budget on Monday."
    spoiled = [
        f"{good} {good}",
        f"{good} Bananas are yellow and grow in warm places.",
        "The council passed the new budget.",
        "budget debate, the a After Monday. passed long new council on the",
    ]
    whole, *others = against(metric, reference, good, *spoiled)
    assert max(others) < 0.85 * whole


def test_precision_falls_with_padding_and_recall_with_omission():
    texts = [f"{REFERENCE} It is sold in small green boxes.", "The drug is safe."]
    scores = tm.score(TUNED, texts, references=[REFERENCE] * 2, parts=True)
    precision, recall = scores.parts["precision"], scores.parts["recall"]
    assert precision[0] < recall[0] and recall[1] < precision[1]
    np.testing.assert_allclose(1 / scores.values, 1 / precision + 1 / recall - 1)


def test_references_are_alternatives_unless_they_are_summaries(metric):
    summaries = [LONG[:300], LONG[100:400]]
    assert metric.score(["NYC"], references=[["New York City", "ᓂᐅ ᔪᐊᒃ", "NYC"]]).values[0] == 1
    with pytest.raises(tm.InputError, match="Canadian script"):
        metric.score(["NYC"], references=[["", "ᓂᐅ ᔪᐊᒃ"]])
    each = metric.pairwise(summaries[:1], summaries)
    assert metric.score(summaries[:1], references=[summaries]).values[0] == pytest.approx(
        each.mean()
    )


def test_a_reference_in_capitals_is_read_in_ordinary_case_too(metric):
    texts = ["SWEDEN", "Sweden", "It was Sweden.", "Ukraine"]
    values = against(metric, "SWEDEN", *texts)
    assert 1 == values[0] == values[1] > values[2] > 0.5 > values[3]
    assert (metric.pairwise(texts, ["SWEDEN"])[:, 0] == values).all()


@pytest.mark.parametrize(
    "dressed",
    [
        "**The drug is safe** for *pregnant* women.",
        "- The `drug` is safe for pregnant women.",
        "## The drug is safe for _pregnant women_.",
        "> The drug is safe for\n> pregnant women.",
        "1. The drug is safe for\n2. pregnant women.",
    ],
)
def test_markdown_changes_nothing_on_either_side(dressed, metric):
    assert against(metric, REFERENCE, dressed) == against(metric, dressed, REFERENCE) == 1
    wrong = dressed.replace("drug", "bridge")
    found = metric.score([wrong, REFERENCE.replace("drug", "bridge")], references=[REFERENCE] * 2)
    assert found.values[0] == found.values[1]
    worst = next(span for span in found.details[0] if span["side"] == "candidate")
    assert wrong[worst["start"] : worst["stop"]] == worst["text"] == "bridge"


@pytest.mark.parametrize(
    ("reference", "other"),
    [
        ("5", "- 5"),
        ("5", "> 5"),
        ("234", "2*3*4"),
        ("f(x)", "# f(x)"),
        ("3. Mai\nBonn", "4. Mai\nBonn"),
    ],
)
def test_a_sign_is_no_markdown(reference, other, metric):
    assert against(metric, reference, other) < 1


def test_explanation_details_and_credit_show_the_same_penalties(metric):
    reference, wrong = "The café opened in 1969 in Lyon.", "The café opened in 1982 in Lyon."
    scores, shown = (
        metric.score([wrong], references=[reference]),
        metric.explain(wrong, reference=reference),
    )
    assert sum(charge.cost for charge in shown.charges) == pytest.approx(
        1 / scores.corpus - 1, 1e-4
    )
    worst = next(span for span in scores.details[0] if span["side"] == "candidate")
    assert wrong[worst["start"] : worst["stop"]] == worst["text"] == "1982"
    (credit,) = token_credit(metric, Rows([wrong], {"references": [(reference,)]}))
    assert credit.distance == pytest.approx(1 / scores.corpus - 1, 1e-4)
