"""The shipped checkpoints in use together, with their real encoders."""

import pytest

import textmetrics as tm
from textmetrics.rewards import Reward

pytestmark = pytest.mark.full
CONTEXT = ["I adopted a puppy last week.", "Lovely! What breed is it?"]
RESPONSES = ["A beagle, I think.", "The bank shuts at five."]


def test_grade_keeps_its_numbers():
    for dtype, tolerance in (("float32", 1e-4), ("int8", 3e-2)):
        scores = tm.load("grade", graph="none", dtype=dtype).score(
            RESPONSES, contexts=[CONTEXT] * 2
        )
        assert scores.values == pytest.approx([0.82959, 0.31464], abs=tolerance)


def test_grade_does_not_reward_repeating():
    repeats = [*CONTEXT, " ".join(CONTEXT), "A beagle, a beagle, a beagle, I think."]
    scores = tm.load("grade", graph="none").score([RESPONSES[0], *repeats], contexts=[CONTEXT] * 5)
    assert scores.values[1:].max() < scores.values[0] / 2


@pytest.mark.parametrize("spec", ["grade:graph=none", "bert_ruber:blend=unreferenced"])
def test_a_dialogue_metric_is_a_reward_on_the_prompt(spec):
    chat = [
        {"role": role, "content": turn}
        for role, turn in zip(("assistant", "user"), CONTEXT, strict=True)
    ]
    completions = [*RESPONSES, "", "\ud800" + " a" * 500_000]
    fitting, stray, empty, flood = Reward(spec)(prompts=[chat] * 4, completions=completions)
    assert fitting > stray > flood >= empty == 0 and flood < 1e-3


def test_factcc_is_a_reward_on_a_source():
    source = (
        "Mira Holt runs the island ferry. On Friday she sold 212 tickets, a record for the route."
    )
    claims = ["Holt sold 212 tickets on Friday.", "Holt sold 121 tickets on Friday."]
    true, false = Reward("factcc")(completions=claims, source=[source] * 2)
    assert true > 0.5 > false
