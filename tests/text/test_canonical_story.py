import pytest

from textmetrics.text.canonical_story import canonical_story, find_names


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        (
            "Alex didn't see Alex's dog. I can't, he said!",
            [
                "Tom didn't see Ann's dog. \"I can't,\" he said!",
                "tom did n't see ann 's dog . `` i ca n't , '' he said !",
                "[MALE] didn ’ t see [FEMALE] ’ s dog . “ I can ’ t , ” he said !",
                "[neutral] DIDN'T SEE [ MALE ]'S DOG.\n\n'I CAN'T,' HE SAID!",
                "Tom didn &apos;t see Ann &apos;s dog . <newline> I can &apos;t , he said !",
            ],
        ),
        (
            "An x-ray (of a rib) cost $1,000.50 — I cannot pay.",
            [
                "An X-ray (of a rib) cost $1,000.50—I cannot pay.",
                "an x - ray -LRB- of a rib -RRB- cost $ 1 , 000 . 50 -- i can not pay .",
            ],
        ),
        ("Alex said don't.", ["Don said don't.", "don said do n't .", "don said don ' t ."]),
    ],
)
def test_spellings_of_one_story_become_one(expected, spellings):
    names = {"tom", "ann", "don"}
    assert {canonical_story(text, names) for text in [*spellings, expected]} == {expected}


def test_names_are_found_with_or_without_capitals():
    cased = ["Ann walked in Paris.", "Luckily, Ann was early.", "Rain stopped.", "She likes rain."]
    lower = [
        "ravi 's dog barked .",
        "the dog liked ravi .",
        "everyone laughed .",
        "[MALE] was out .",
    ]
    assert find_names([cased, lower] * 2) == ["ann", "ravi"]
