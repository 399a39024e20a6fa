"""The shipped checkpoints in use together, with their real encoders."""

import pytest

import textmetrics as tm
from textmetrics.rewards import Reward

pytestmark = pytest.mark.full
CONTEXT = ["I adopted a puppy last week.", "Lovely! What breed is it?"]
RESPONSES = ["A beagle, I think.", "The bank shuts at five."]


def test_grade_keeps_its_numbers_with_nothing_fetched(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTMETRICS_CACHE", str(tmp_path))
    for dtype, tolerance in (("float32", 1e-4), ("int8", 3e-2)):
        scores = tm.load("grade", dtype=dtype).score(RESPONSES, contexts=[CONTEXT] * 2)
        assert scores.values == pytest.approx([0.86990, 0.20614], abs=tolerance)


def test_grade_does_not_reward_repeating():
    repeats = [*CONTEXT, " ".join(CONTEXT), "A beagle, a beagle, a beagle, I think."]
    scores = tm.load("grade").score([RESPONSES[0], *repeats], contexts=[CONTEXT] * 5)
    assert scores.values[1:].max() < scores.values[0] / 2


def test_grade_prefers_a_long_helpful_answer_to_a_dull_or_straying_one():
    asked = ["My laptop has become very slow.", "What can I do to speed it up?"]
    helpful = (
        "Here are a few things to try. First, restart the laptop and close the programs that you "
        "are not using. Second, check how much free space is left on the disk, and delete or move "
        "large files. Third, turn off the programs that start with the system. If it is still "
        "slow, more memory or a solid-state drive usually makes the biggest difference."
    )
    listed = "Sure! Try these:\n\n1. **Restart** the laptop.\n2. **Free up** disk space."
    stray = " The harbour was built in 1820, and ships left it each week for Lisbon." * 14
    texts = [helpful, listed, helpful + stray, "OK.", "I see. Thanks."]
    values = tm.load("grade", dtype="int8").score(texts, contexts=[asked] * 5).values
    assert values[:2].min() > values[2:].max() + 0.1


@pytest.mark.parametrize(
    ("name", "digest"), [("grade", "cd17cfea878efa6b"), ("factcc", "dc11499cd08b77c3")]
)
def test_a_replaced_checkpoint_is_refused_with_the_upgrade_step(name, digest):
    for earlier in (f"{name}-v1", f"sha256:{digest}"):
        with pytest.raises(tm.InputError, match=f"no longer shipped.*{name}-v2"):
            tm.load(f"{name}:checkpoint={earlier}")


@pytest.mark.parametrize("spec", ["grade", "bert_ruber:blend=unreferenced"])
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
