"""TER against sacreBLEU, and what its defaults owe any script, blanks and long texts."""

import random
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu.metrics import TER

import textmetrics as tm
from tests.support.samples import CANDIDATES, REFERENCES, TRICKY_PIECES

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
PIECES = [*TRICKY_PIECES, "'s", "it's.", "'S", "\n-", "&amp;quot;", *'。、・（？㈱語かカ⺀｡"(!\t ']
TEXT = st.lists(st.sampled_from(PIECES) | st.characters(exclude_categories=["Cs"]), max_size=10)
FLAGS = ("normalized", "no_punct", "asian_support", "case_sensitive")
OPTIONS = [
    dict(zip(FLAGS, flags, strict=True))
    for flags in product([False, True], repeat=4)
    if any(flags[:2]) or not flags[2]
]


def check(candidates, references, tokenize="tercom", **options):
    scores = tm.score("ter", candidates, references=references, tokenize=tokenize, **options)
    expected = list(map(TER(**options).sentence_score, candidates, references))
    assert scores.values.tolist() == [each.score for each in expected]
    assert scores.parts["edits"].tolist() == [each.num_edits for each in expected]
    assert scores.parts["reference_length"].tolist() == [each.ref_length for each in expected]
    return scores


def words(draw, count, kinds):
    return [f"w{draw.randrange(kinds)}" for _ in range(count)]


def moved(draw, text, times):
    text = list(text)
    for _ in range(times):
        start = draw.randrange(len(text))
        run = text[start : start + draw.randint(1, 12)]
        del text[start : start + len(run)]
        at = draw.randint(0, len(text))
        text[at:at] = run[: draw.choice([1, 12, 12])]
    return text


def test_the_default_gives_sacrebleus_rows_and_corpus():
    streams = [REFERENCES, REFERENCES[::-1]]
    scores = check(CANDIDATES, list(zip(*streams, strict=True)), "auto")
    assert scores.corpus == TER().corpus_score(CANDIDATES, streams).score


@pytest.mark.parametrize("options", OPTIONS, ids=lambda o: "+".join(k for k in o if o[k]))
@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(st.lists(TEXT.map("".join), min_size=2, max_size=5))
def test_each_option_on_any_text(options, texts):
    # Some words in common, so that a token that is cut wrongly shows in the edits.
    candidates = [*texts, *map(" ".join, texts)]
    check(candidates, [[f"{text} x {texts[0]}"] for text in texts * 2], **options)


def test_the_search_has_sacrebleus_ties_and_limits():
    draw, pairs = random.Random(0), []
    for _ in range(150):  # ties between shifts and between paths
        kinds = draw.choice([2, 3, 6])
        pairs.append([words(draw, draw.randint(0, 11), kinds) for _ in range(2)])
    for size in (20, 40, 70):  # long and far shifts
        pairs.append([moved(draw, text := words(draw, size, 200), 3), text])
    text = words(draw, 130, 500)
    pairs += [[text[40:90], text[:90]], [text[:70], text[30:70]], [text[-2:], text]]  # the beam
    pairs.append([words(draw, 26, 2), words(draw, 26, 2) * 2])  # the most tries
    check([" ".join(own) for own, _ in pairs], [[" ".join(theirs)] for _, theirs in pairs])


def test_unspaced_scripts_are_cut_by_the_reference():
    rows = {"candidates": ["渡轮七点离港。"], "references": ["渡轮六点离港。"]}
    assert tm.score("ter", **rows).corpus == pytest.approx(100 / 7)
    assert tm.score("ter:no_punct=true", **rows).corpus == pytest.approx(100 / 6)
    assert tm.score("ter:tokenize=tercom", **rows).corpus == 100


def test_a_wordy_answer_beats_a_blank_one():
    candidates, references = ["no " * 7, "", "no " * 99], ["the cat"] * 3
    scores = tm.score("ter", candidates, references=references)
    assert (scores.values.tolist(), scores.corpus) == ([350, 500, 500], 450)
    assert check(candidates, list(zip(references))).values.tolist() == [350, 100, 4950]


def test_a_long_text_costs_the_edits_that_were_made():
    reference = [f"w{k}" for k in range(3000)]
    candidate = reference[300:]
    for at in range(10, 2600, 100):
        candidate[at : at + 5] = candidate[at + 3 : at + 5] + candidate[at : at + 3]
    rows = {"candidates": [" ".join(candidate)], "references": [" ".join(reference)]}
    # A shift across the end of a part costs a few edits more.
    assert 326 <= tm.score("ter", **rows).parts["edits"][0] <= 335
    assert tm.score("ter:tokenize=tercom", **rows).parts["edits"][0] > 1000


def test_the_limit_is_refused_before_any_search(monkeypatch):
    monkeypatch.setattr("textmetrics.metrics.counting.ter.count_edits", None)
    texts, metric = ["a", "a " * 20_001], tm.load("ter")
    with pytest.raises(tm.InputError, match=r"row 1: .* at most 20,000; split"):
        metric.score(["a", "a"], references=texts)
    with pytest.raises(tm.InputError, match="row 1: a text has 20,001 tokens"):
        metric.pairwise(texts, ["a", "b", "c"])


def test_an_option_without_effect_is_refused():
    with pytest.raises(tm.InputError, match="add normalized=true"):
        tm.load("ter:asian_support=true")


def test_threads_change_nothing():
    draw = random.Random(1)
    left, right = ([" ".join(words(draw, 15, 9)) for _ in range(200)] for _ in range(2))
    one, three = (tm.score("ter", left, references=right, threads=n).values for n in (1, 3))
    np.testing.assert_array_equal(one, three)
