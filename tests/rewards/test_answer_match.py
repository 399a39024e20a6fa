import re
import string
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import textmetrics as tm


def value(spec, candidate, reference, **options):
    return tm.score(spec, [candidate], references=[reference], **options).values[0]


def squad_words(text):
    text = "".join(sign for sign in text.lower() if sign not in string.punctuation)
    return re.sub(r"\b(a|an|the)\b", " ", text).split()


TEXTS = st.lists(
    st.sampled_from(["The", "a", "cat", "Cat's", "an", "ran", " ", " ", "-", ",", "$"])
)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(TEXTS.map("".join).filter(squad_words), TEXTS.map("".join).filter(squad_words))
def test_english_without_numbers_gets_squads_figures(candidate, reference):
    ours, theirs = squad_words(candidate), squad_words(reference)
    shared = sum((Counter(ours) & Counter(theirs)).values())
    assert value("exact_match", candidate, reference) == (ours == theirs)
    assert value("token_f1", candidate, reference) == 2 * shared / (len(ours) + len(theirs))


@pytest.mark.parametrize(
    "spellings",
    [
        [
            "1000",
            "1,000",
            "1000.0",
            "1 000",
            "1\u202f000",
            "1'000",
            "$1,000.00",
            "١٠٠٠",
            "１０００",
        ],
        ["1234567.5", "1,234,567.50", "1.234.567,5", "1 234 567,5"],
        ["1000000", "1.000.000", "1,000,000"],
        ["0.5", ".5", "0,5", "1/2", "½", r"\frac{1}{2}", "2/4", "0,500"],
        ["-5", "−5", "-5.0", "(-5)"],
        ["0", "-0", "0.00", "00"],
        ["1/3", "2/6"],
        ["7", "007", "7."],
        ["1968 1969", "1968-1969", "1968, 1969", "1968,1969"],
        ["20.07.1969", "20/7/1969"],
        ["Straße", "«STRASSE»"],
        ["Москва!", "москва"],
        ["北京。", "北 京"],
        ["A", "(a)"],
        ["9" * 5000, "9" * 5000 + ".0"],
    ],
)
def test_spellings_of_one_answer_match(spellings):
    assert tm.load("exact_match").pairwise(spellings, spellings).all()


def test_different_answers_do_not():
    answers = ["5", "-5", "50", "0.5", "3.14", "314", "14.3", "1-2", "12", "3.5kg", "35kg", "A"]
    answers += ["the", "+", "-", "कम", "काम", "😀", "😡", "1" * 30, "1" * 29 + "2"]
    matrix = tm.load("exact_match").pairwise(answers, answers)
    assert matrix.sum() == matrix.trace() == len(answers)


def test_the_language_settles_what_can_be_read_both_ways():
    assert [value("exact_match", "1.000", other) for other in ("1", "1000")] == [1, 0]
    assert [value("exact_match", "1.000", other, lang="de") for other in ("1", "1000")] == [0, 1]
    assert value("exact_match", "1,250", "1.25", decimal="comma") == 1


def test_the_best_reference_counts_and_unspaced_text_has_words():
    scores = tm.score("token_f1", ["在北京市", "in NYC"], references=["北京", ["New York", "NYC"]])
    assert scores.values == pytest.approx([2 / 3, 2 / 3])
    assert (scores.parts["precision"].tolist(), scores.parts["recall"].tolist()) == (
        [0.5, 0.5],
        [1, 1],
    )
