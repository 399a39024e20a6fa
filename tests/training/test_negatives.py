"""The wrong responses that GRADE is trained against."""

import numpy as np
import pytest

from tests.support.small.grade import dialogues
from textmetrics.training.examples.decoys import Decoys
from textmetrics.training.examples.dull import DullReplies
from textmetrics.training.examples.negatives import Negatives
from textmetrics.training.examples.triples import Triples

TALK = ("hello", "hi there", "my cat is ill", "poor cat", "call the vet now", "i will", "good")
OTHER = ("any pets", "one old cat", "no idea")
CONTEXT, TRUE = TALK[2:4], TALK[4]


def drawn(kind):
    decoys = Decoys([TALK, OTHER], 2, Negatives([*TALK[1:], *OTHER[1:]], None))
    random = np.random.default_rng(0)
    return {getattr(decoys, kind)(CONTEXT, TRUE, random) for _ in range(300)}


def test_the_lexical_negative_is_the_middle_hit():
    responses = ["red cat sat", "red cat sat down", "red cat", "red dog barks now", "zebra"]
    negatives, random = Negatives(responses, None), np.random.default_rng(0)
    assert {negatives.lexical(0, random) for _ in range(10)} == {2}
    assert {negatives.lexical(4, random) for _ in range(50)} == {0, 1, 2, 3}


def test_the_embedding_negative_is_one_of_the_five_nearest():
    angles = np.linspace(0, 3, 30)
    vectors = np.column_stack([np.cos(angles), np.sin(angles)]) * np.arange(1, 31)[:, None]
    negatives, random = (
        Negatives(list(map(str, range(30))), lambda _: vectors),
        np.random.default_rng(0),
    )
    assert {negatives.embedding(0, random) for _ in range(100)} == {1, 2, 3, 4, 5}


def test_the_best_hits_share_a_word_and_the_closest_comes_first():
    negatives = Negatives(["red dog barks now", "zebra", "red cat", "red cat sat down"], None)
    assert negatives.best_hits("red cat", 9) == ["red cat", "red cat sat down", "red dog barks now"]
    assert negatives.best_hits("red cat", 1) == ["red cat"]
    assert negatives.best_hits("unseen", 2) == negatives.best_hits("?", 2) == []


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("other_turn", {"hello", "hi there", "good"}),
        ("same_words", {"one old cat"}),
        ("echo", set(CONTEXT)),
    ],
)
def test_a_decoy_comes_from_where_it_should(kind, expected):
    assert drawn(kind) == expected


def test_a_splice_keeps_one_end_and_a_repeat_every_word():
    assert all(text.startswith("call") or text.endswith("now") for text in drawn("splice"))
    assert {"call the old cat", "no vet now"} <= drawn("splice")
    assert all(list(dict.fromkeys(text.split())) == TRUE.split() for text in drawn("repeat"))
    assert "call the vet the vet now" in drawn("repeat") and TRUE not in drawn("repeat")


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_wrong_response_is_never_the_true_one_and_follows_the_seed(share):
    talks = [tuple(row["turns"]) for row in dialogues(30)] + [("a", "a"), ("a", "a", "a", "b")]

    def texts(seed, order):
        triples = Triples(talks, None, "lexical", share, seed)
        return np.reshape(triples.texts(np.arange(len(triples))[::order])[1], (2, -1))[:, ::order]

    true, wrong = texts(0, 1)
    assert (true != wrong).all() and all(wrong)
    assert (texts(0, -1)[1] == wrong).all() and (texts(1, 1)[1] != wrong).any()
    assert (set(wrong) <= set(true)) == (share == 0)


def test_dull_replies_are_the_commonest_sentences_and_no_true_ones():
    talks = [(f"turn {n}", f"reply number {n}.") for n in range(300)]
    talks += [(f"ask {n}", reply) for n in range(5) for reply in ("ok.", f"i see. 2. topic {n}")]
    dull = DullReplies([reply for _, reply in talks])
    assert len(dull) == 2 and "i see. ok." in dull and "ok. reply number 1." not in dull
    triples = Triples(talks, None, "random", 0, 0, 1.0, dull)
    responses = triples.texts(np.arange(len(triples)))[1]
    assert "ok." not in responses[: len(triples)] and len(triples) == 2 * 305
    assert set(responses[len(triples) :]) == {"ok.", "i see.", "ok. i see.", "i see. ok."}
