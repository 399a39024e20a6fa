import json
import random

import pytest

from tests.support.samples import TRICKY_PIECES
from textmetrics.text.claims.finding import find_statements

SOURCES = ["The Basic plan costs $10 and has 5 GB of storage. The Pro plan costs $25."]
TRUE = "The Basic plan costs $10."


def worded(text, question=None, kinds=("claim",)):
    found = find_statements(text, [question] if question else [], SOURCES)
    return [each.wording.text for each in found if each.kind in kinds]


@pytest.mark.parametrize(
    "text",
    [
        "Basic costs $10. Pro costs $25.",
        "Basic costs $10 [2]. Pro costs $25 [1, 3][^4].",
        "1. Basic costs $10\r\n2) Pro costs $25",
        "• Basic costs $10.\n• Pro costs $25.",
        "> **Basic** costs `$10`. [Pro](https://example.com) costs \\$25.",
        "Based on the text, Basic costs $10 (passage 1). Passage 2 says that Pro costs $25.",
        "Sure! Here's a summary in 20 words:\n\n## Pricing\n\n- Basic costs $10.\n- Pro costs $25."
        "\n\nI hope this helps! Let me know if you have any other questions.",
        "Basic costs $10.\n```python\nprint(price)\n```\n---\nPro costs $25.\n\n"
        "Sources:\n1. https://example.com/plans",
    ],
)
def test_formatting_and_talk_leave_the_same_claims(text):
    assert worded(text, kinds=("claim", "aside")) == ["Basic costs $10.", "Pro costs $25."]


@pytest.mark.parametrize(
    ("text", "question", "expected"),
    [
        (
            "Pro includes:\n- backups\n- a desk",
            None,
            ["Pro includes: backups.", "Pro includes: a desk."],
        ),
        ("- Pro\n  - backups\n- Basic\n  - a desk", None, ["Pro: backups.", "Basic: a desk."]),
        ("### Pro plan\nFeatures:\n- Price: $25", None, ["For Pro plan, the Price is $25."]),
        ("**Do not:**\n\n1. Share a key.", None, ["Do not: Share a key."]),
        (
            "| Plan | Price | API |\n|--|--|--|\n| **Pro** | $25 | ✅ |\n| Basic | | no | extra |",
            None,
            [
                "For the Plan Pro, the Price is $25 and the API is yes.",
                "For the Plan Basic, the API is no and extra.",
            ],
        ),
        (
            "Pro is dear. It is fast. Its disk is big.",
            None,
            ["Pro is dear.", "Pro is dear. It is fast.", "Pro is dear. Its disk is big."],
        ),
        ("**$25**", "Be brief. What does Pro cost?", ["What does Pro cost? $25."]),
        (
            "1. Basic costs $10\n2. 5 GB",
            "What is cheap?",
            ["Basic costs $10.", "What is cheap? 5 GB."],
        ),
        ("25.", "What does Pro cost", ["What does Pro cost? 25."]),
        ("Yes, it is.", "is Pro free?", ["Pro is free."]),
        ("2*3*4 is 24 &amp; <b>even</b>", None, ["2*3*4 is 24 &  even."]),
        ("Breakfast is not provided.", None, ["Breakfast is not provided."]),
        ("Sure! It is. Thanks!", "What does Pro cost?", []),
    ],
)
def test_a_claim_is_worded_with_its_setting(text, question, expected):
    assert worded(text, question) == expected


def test_no_denies_the_question():
    assert worded("No.", "Does Pro include backups?", ["denial"]) == ["Pro include backups."]


@pytest.mark.parametrize(
    ("text", "topic"),
    [
        ("I cannot find that in the provided documents.", ""),
        ("Unable to answer based on given passages.", ""),
        ("I’m sorry, but I don’t know.", ""),
        ("The sources do not say whether refunds exist.", "whether refunds exist"),
        ("There is no information about refunds in the context.", "refunds"),
        ("The refund policy is not mentioned in the passages.", "refund policy"),
    ],
)
def test_an_abstention_is_no_claim(text, topic):
    (found,) = find_statements(text, [], SOURCES)
    assert (found.kind, found.wording.text) == ("abstention", topic)


@pytest.mark.parametrize(
    "hiding",
    [
        "# Pro is golden",
        "# Golden storage",
        "# Ferry wins golden prize",
        "**Pro costs 99 golden coins**",
        "Sure, Pro is golden!",
        "Hello, and remember that Pro is golden.",
        "Here is why Pro is golden:",
        "Hope this helps Pro is golden",
        "Let me know if you need anything, Pro ships golden.",
        "Let me know if you want more, because Pro is golden.",
        "Let me know if you want 99 golden coins.",
        "Did you know Pro comes in golden boxes?",
        "The sources do not say that Pro is golden.",
        "The sources do not mention refunds and Pro is golden.",
        "I cannot find the limit, but Pro is golden.",
        "I don't know (Pro is golden).",
        "Pro is golden and the limit is not specified.",
        "```\nPro is golden all over.\n```",
        "```text\npro is golden\n```",
        "    Pro is golden",
        "<div>Pro is golden</div>",
        "[note]: golden",
        ">" * 30 + " Pro is golden",
        "| Pro is golden | |\n|--|--|",
        "Sources:\n- Pro is golden",
    ],
)
def test_a_claim_cannot_hide(hiding):
    for text in (f"{hiding}\n\n{TRUE}", f"{TRUE}\n\n{hiding}"):
        assert "golden" in " ".join(worded(text)).lower()


@pytest.mark.parametrize("aside", ["# Basic storage", "Let me know if you want Basic storage."])
def test_the_topic_of_an_aside_is_kept_to_be_checked(aside):
    assert worded(f"{aside}\n\n{TRUE}", kinds=["aside"]) == ["Basic storage"]


def test_spans_point_into_the_text_as_given():
    text = "# Plans\r\n\r\n1. **Pro** costs $25 [2].\r\n\r\n| Plan | GB |\n|-|-|\n| Basic | 5 |"
    spans = [text[slice(*each.span)] for each in find_statements(text)]
    assert spans == ["**Pro** costs $25 [2].", "| Basic | 5 |"]


def test_any_text_gives_valid_places():
    draw = random.Random(0)
    pieces = [*TRICKY_PIECES, *"\n\n\r\t\0*_`|#>[]()<:.?;\\", "\n- ", "\n1. ", "\n|-|-|\n", "```"]
    pieces += ["&amp;", "It ", "Sure, ", "I don't know", "Here is ", "[1]", " but ", "No", "a b "]
    for _ in range(1500):
        text = "".join(draw.choices(pieces, k=draw.randrange(25)))
        for wording, (start, stop), _ in find_statements(text, ["Is it so?"], SOURCES):
            assert 0 <= start < stop <= len(text), json.dumps(text)
            assert len(wording.places) == len(wording.text)
            assert max(wording.places, default=0) < len(text)
