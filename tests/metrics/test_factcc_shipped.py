"""The shipped checkpoint, on texts of our own."""

import numpy as np
import pytest

import textmetrics as tm
from tests.metrics.test_factcc import FILLER, SOURCE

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
    expected = [0.9828, 0.9733, 0.0114]
    np.testing.assert_allclose(metric.score(claims, sources=sources).values, expected, atol=1e-3)
    narrow = tm.load("factcc", dtype="int8").score(claims, sources=sources).values
    np.testing.assert_allclose(narrow, expected, atol=0.05)
