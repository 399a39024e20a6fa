import math

import numpy as np
import pytest

import textmetrics as tm

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
CONTEXT = ["the red cat", "a dog ran"]


@pytest.fixture
def ss(tiny_vectors):
    def score(candidates, context=CONTEXT, **options):
        metric = tm.load("dialogue_similarity", encoder=tiny_vectors, **options)
        return metric.score(candidates, contexts=[context] * len(candidates))

    return score


@pytest.mark.parametrize("turn", [1, 2])
def test_both_forms_follow_the_formula(ss, tiny_vectors, turn):
    lines = map(str.split, tiny_vectors.read_text().splitlines())
    table = {word: np.array(numbers, float) for word, *numbers in lines}
    texts = ["the cat sat on a red mat", CONTEXT[-turn]]
    a, b = (np.mean([table[word] for word in text.split()], axis=0) for text in texts)
    cosine = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
    # Four non-stop words, of which the template that fixes most leaves two in its slots.
    options = {"turn": turn, "templates": ["the * mat", "The * sat on * mat.", "a dog *"]}
    distance, similarity = ss(texts[:1], **options), ss(texts[:1], form="similarity", **options)
    assert distance.values == pytest.approx([(1 - cosine) * (1 + math.log10(6 / 4))], abs=1e-6)
    assert similarity.values == pytest.approx([cosine * (1 + math.log10(4 / 6))], abs=1e-6)
    assert ss(texts[:1], turn=turn, templates="none").values == pytest.approx([1 - cosine])


@pytest.mark.parametrize(
    ("response", "n", "m"),
    [
        ("I don't know.", 1, 0),
        ("i do n't know the cat !", 2, 1),
        ("I DON’T KNOW what you're talking about", 2, 0),
        ("I am not sure about red cats", 3, 2),
        ("I don't knowingly lie", 2, 2),
        ("cats say I don't know", 3, 3),
    ],
)
def test_the_english_templates_match_whole_words_in_any_spelling(ss, response, n, m):
    assert ss([response]).parts["dullness"] == pytest.approx([math.log10((2 + n) / (2 + m))])


def test_many_slots_take_no_time_on_a_long_response(ss):
    assert ss(["cat " * 20_000], templates=["* cat " * 12 + "dog"]).parts["dullness"] == [0]


def test_a_context_without_that_turn_is_flagged(ss):
    scores = ss(["a cat"], turn=3)
    assert scores.flags["empty"][0] and scores.values[0] == 4
    assert ss(["a cat"], turn=3, form="similarity").values == [-1]


def test_a_long_turn_keeps_its_end(ss):
    scores = ss(["a dog ran on"], "red cat " * 50 + "a dog ran on", max_tokens=4)
    assert scores.flags["truncated"][0] and scores.parts["cosine"] == pytest.approx([1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"turn": 0}, "turn=0"),
        ({"templates": ["*"]}, "1 to 18 words"),
        ({"templates": "dull.txt"}, "one of none, english"),
        ({"templates": "none", "stop_words": "none"}, "no option 'stop_words'"),
    ],
)
def test_bad_options_are_refused(ss, options, message):
    with pytest.raises(tm.InputError, match=message):
        ss(["a"], **options)
