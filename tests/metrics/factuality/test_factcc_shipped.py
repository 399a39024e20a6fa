"""The shipped checkpoint, on texts of our own."""

import numpy as np
import pytest

import textmetrics as tm
from tests.metrics.factuality.test_factcc import FILLER, SOURCE

pytestmark = pytest.mark.full
TRUE = [
    "The crossing was delayed by fog.",
    "Holt sold 212 tickets on Friday.",
    "No one was injured.",
    "Fog held up the crossing.",
    "The fleet gets another vessel in June.",
    "Half of the cost is covered by the council.",
    "The ferry has been operated by Mira Holt since 2009.",
    "A Norwegian-built boat will be added in June.",
]
# Each with its faulty words in brackets.
FALSE = [
    "On Friday she sold [112] tickets.",
    "A second boat, built in Norway, will join the fleet in [October].",
    "[Omar Haddad] has run the island ferry since 2009.",
    "The crossing [was not] delayed by fog.",
    "The crossing was delayed by [the council].",
]


@pytest.fixture(scope="module")
def metric():
    return tm.load("factccx")


def test_paraphrases_pass_and_errors_are_found_late_in_a_long_source(metric):
    claims = TRUE + [claim.replace("[", "").replace("]", "") for claim in FALSE]
    source = f"{FILLER} {SOURCE}"
    scores = metric.score(claims, sources=[source] * len(claims))
    assert (scores.values > 0.5).tolist() == [claim in TRUE for claim in claims]
    assert all(found["error"] is None for (found,) in scores.details[: len(TRUE)])
    for marked, (found,) in zip(FALSE, scores.details[len(TRUE) :], strict=True):
        start, stop = found["error"]
        assert start < marked.index("]") - 1 and marked.index("[") < stop
    supports = [source[slice(*found["support"])] for (found,) in scores.details[len(TRUE) :]]
    assert [text.split()[1] for text in supports[:4]] == ["Friday", "second", "Holt", "crossing"]


def test_the_checkpoint_keeps_its_numbers(metric):
    claims, sources = [TRUE[1], TRUE[4], "She sold 112 tickets."], [SOURCE] * 3
    expected = [0.9853, 0.9674, 0.0001]
    np.testing.assert_allclose(metric.score(claims, sources=sources).values, expected, atol=1e-3)
    narrow = tm.load("factcc", dtype="int8").score(claims, sources=sources).values
    np.testing.assert_allclose(narrow, expected, atol=0.05)


PRICES = [
    "The Basic plan costs $10 per month and includes 5 GB of storage.",
    "The Pro plan costs $25 per month and includes 100 GB of storage.",
    "Annual billing gives a 20% discount on every plan.",
]
PLAIN = "The Basic plan costs $10 per month. The Pro plan costs $25 per month."


def test_the_facts_decide_and_not_their_form(metric):
    markdown = (
        "Sure! Here's an overview of the plans:\n\n## Pricing\n\n1. **Basic** costs $10 per month "
        "[1].\n2. **Pro** costs $25 per month [2].\n\nLet me know if you'd like help choosing!"
    )
    table = "| Plan | Price |\n|---|---|\n| Basic | $10 per month |\n| Pro | $25 per month |"
    true = [PLAIN, markdown, table, "$25"]
    texts = [*true, *(text.replace("25", "35") for text in true), "I cannot find that."]
    asked = ["How much does the Pro plan cost?"] * 9
    values = metric.score(texts, sources=[PRICES] * 9, contexts=asked).values
    assert np.ptp(values[:3]) < 0.05 and values[:4].min() > 0.8 and values[4:8].max() < 0.2
    assert values[7] < values[8] < 0.5


def test_a_pronoun_means_the_plan_just_named(metric):
    texts = [f"The Basic plan costs $10. It includes {size} GB of storage." for size in (5, 100)]
    true, false = metric.score(texts, sources=[PRICES] * 2).values
    assert true > 0.5 > 0.2 > false


def test_talk_costs_nothing_unless_it_is_false(metric):
    honest = ["# Why choose us", "Feel free to ask about refunds.", "Refunds are not mentioned."]
    false = ["# Pro costs $10", "Let me know if you want the free Pro plan."]
    false.append("The sources do not mention the free Pro plan.")
    values = metric.score([f"{t}\n\n{PLAIN}" for t in honest + false], sources=[PRICES] * 6).values
    assert values[:3].min() > 0.9 and values[3:].max() < 0.3


def test_evidence_is_found_in_records_and_by_meaning(metric):
    plans = '[{"plan": "Basic", "apiAccess": false}, {"plan": "Pro", "apiAccess": true}]'
    claims = [
        "Pro has API access.",
        "Basic has API access.",
        "A physician purchased an automobile.",
    ]
    values = metric.score(
        claims, sources=[plans, plans, f"{FILLER} The doctor bought a car."]
    ).values
    assert (values > 0.5).tolist() == [True, False, True]
