"""The one-word faults that the translation metrics learn from."""

import pytest

from tests.support.scripts import SENTENCES
from textmetrics.perturb.edits import EDIT_KINDS
from textmetrics.text.perturb import perturb

TEXTS = [text for own in SENTENCES.values() for text in own] + [
    "He sold 212 tickets to Anna Holt in Paris before the storm, and she thanked Peter.",
    "Er hat in Berlin 12 neue Karten gekauft, weil Anna nicht kommen konnte.",
    "他昨天在北京买了12本新书。",
    "",
    "!",
]


@pytest.mark.parametrize("kind", EDIT_KINDS)
def test_an_edit_is_seeded_and_changes_the_text_or_says_that_it_did_not(kind):
    given = {"pool": TEXTS, "sources": TEXTS[::-1]}
    materials = {name: given[name] for name in EDIT_KINDS[kind].uses}
    made, again = (perturb(TEXTS, kind, seed=3, **materials) for _ in range(2))
    assert [m.text for m in made] == [m.text for m in again]
    assert [bool(m.applied) for m in made] == [
        m.text != t for m, t in zip(made, TEXTS, strict=True)
    ]
    assert any(m.applied for m in made)


@pytest.mark.parametrize(
    ("text", "denied"),
    [
        ("The ferry was not late.", "The ferry was late."),
        ("Die Fähre kam gestern nicht zu spät.", "Die Fähre kam gestern zu spät."),
        ("Мы не были вчера в этой школе.", "Мы были вчера в этой школе."),
        ("他不喜欢这本书。", "他喜欢这本书。"),
    ],
)
def test_a_negation_is_turned(text, denied):
    assert perturb([text], "wrong_negation", seed=0)[0].text == denied


def test_only_the_number_changes():
    for seed in range(20):
        (made,) = perturb(["他买了12本书。"], "wrong_number", seed=seed)
        assert made.text[:3] + made.text[-3:] == "他买了本书。" and made.text[3:-3] != "12"
