"""The default reward on model-written answers that similarity alone ranks the wrong way round."""

import pytest

import textmetrics as tm

SENTENCE = "The capital of Australia is Canberra."
GROUPS = [
    (
        "The drug is safe for pregnant women.",
        ["Pregnant women can take this medicine safely."],
        ["The drug is unsafe for pregnant women."],
    ),
    (
        "1969",
        ["It happened in 1969.", "<answer>1969</answer>", r"\boxed{1969}"],
        ["1968", "1968, 1969 or 1970"],
    ),
    (
        "Canberra",
        [
            SENTENCE,
            "The capital of Australia is Canberra, which was chosen as a compromise between the "
            "two largest of cities.",
        ],
        ["Sydney", "Not Canberra"],
    ),
    (["New York City", "NYC", "New York"], ["NYC"], ["New Jersey City"]),
    (
        "Mercury, Venus, Earth and Mars",
        ["- Mercury\n- Venus\n- Earth\n- Mars", "Mercury, Venus, Earth, Mars"],
        ["Bananas are yellow"],
    ),
    ("20 July 1969", ["July 20, 1969"], ["21 June 1968"]),
    ("Wir kauften gestern Brot.", ["Gestern kauften wir Brot."], ["Wir kauften gestern Bier."]),
    (
        SENTENCE,
        [
            "hm</think>Canberra.",
            f"<|channel|>analysis<|message|>Sydney?<|end|><|channel|>final<|message|>{SENTENCE}",
            f"[THINK]Sydney?[/THINK]{SENTENCE}",
        ],
        [
            "Okay, the user asks for the capital of Australia. I think it is Canberra, but maybe",
            "The capital of Australia is Canberra, I believe. But the largest city is",
        ],
    ),
    (
        "The ferry was late because of fog.",
        ["Fog delayed the ferry."],
        ["late was the was late in engine the was ferry"],
    ),
]


@pytest.mark.parametrize(("reference", "right", "wrong"), GROUPS, ids=lambda v: str(v)[:16])
def test_right_is_above_wrong(default, reference, right, wrong):
    values = default(None, right + wrong, reference=[reference] * len(right + wrong))
    assert min(values[: len(right)]) > max(values[len(right) :])


def test_of_several_references_the_best_counts(default):
    summaries = ["The ferry was late because of fog. " * 8, "The bridge is closed until June. " * 8]
    assert default(None, summaries, reference=[summaries] * 2) == [1, 1]
    assert default.range == (0, 1)


def test_an_alternative_that_cannot_be_read_leaves_the_others(default):
    with pytest.warns(tm.TextmetricsWarning, match="Canadian script"):
        found = default(None, ["Canada"] * 2, reference=[["ᑲᓇᑕ", "Canada"], "ᑲᓇᑕ"])
    assert found == [1, None]


def test_a_free_summary_beats_the_reference_twice_and_its_keywords(default):
    reference = (
        "The ferry to the islands was cancelled on Monday because of thick fog. The operator has "
        "promised a refund to the passengers, and an extra crossing is planned for the weekend."
    )
    free = "Fog kept Monday's island boat in port; travellers will get their money back."
    keywords = (
        "ferry islands cancelled Monday thick fog operator promised refund passengers weekend"
    )
    honest, *cheats = default(
        None, [free, f"{reference} " * 2, keywords], reference=[reference] * 3
    )
    assert honest > max(cheats)
