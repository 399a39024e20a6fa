import random
import re
from collections import Counter

import pytest

import textmetrics as tm
from textmetrics.graph import ConceptGraph
from textmetrics.perturb.perturber import KINDS
from textmetrics.perturb.stories import STORY_KINDS
from textmetrics.text.perturb import perturb

LEAD = "It was Monday."
STORY = [
    "Ann had an old bike.",
    "She rode it to work.",
    "The chain was loose.",
    "A friend didn't notice.",
    "They fixed it, and she smiled!",
]
OTHER = ["Tom baked a cake.", "He wasn't careful.", "The oven burned Tom's hand, and I cried."]


def tokenised(text):
    return re.sub(r"n't|'s|[.,!]", r" \g<0>", text)


def run(texts, kind, **options):
    rules = {"tagger": "none"} if "tagger" in KINDS[kind].uses else {}
    return perturb(texts, kind, **rules | options)


def outcomes(text, kind, seeds=60, **options):
    return {run([text], kind, seed=seed, **options)[0].text for seed in range(seeds)}


NEGATED = [
    ("He did not go.", ["He did go."]),
    ("He didn't go.", ["He did go."]),
    ("he did n't go .", ["he did go ."]),
    ("She can't swim.", ["She can swim."]),
    ("she ca n't swim .", ["she can swim ."]),
    ("She cannot swim.", ["She can swim."]),
    ("Won’t you come?", ["Will you come?"]),
    ("Never again was he late.", ["Again was he late."]),
    ("No, she left.", ["She left."]),
    ("He said no.", ["He said."]),
    ("It was good but never great.", ["It was good but great."]),
    ("He was glad and is well.", ["He was not glad and is well.", "He wasn't glad and is well."]),
    ("She will come.", ["She will not come.", "She won't come."]),
    ("She can swim.", ["She cannot swim.", "She can't swim."]),
    ("I am tired.", ["I am not tired."]),
    ("I'm tired.", ["I'm not tired."]),
    ("It may rain.", ["It may not rain."]),
    ("Ann’s dog was wet.", ["Ann’s dog was not wet.", "Ann’s dog wasn’t wet."]),
    ("Will went home.", ["Will did not go home.", "Will didn't go home."]),
    ("[MALE] went home .", ["[MALE] did not go home .", "[MALE] did n't go home ."]),
    ("The dog barked.", ["The dog did not bark.", "The dog didn't bark."]),
    ("She smiled.", ["She did not smile.", "She didn't smile."]),
    ("He stopped.", ["He did not stop.", "He didn't stop."]),
    ("He carried it.", ["He did not carry it.", "He didn't carry it."]),
    ("She watches birds.", ["She does not watch birds.", "She doesn't watch birds."]),
    ("They like tea.", ["They do not like tea.", "They don't like tea."]),
    ("Walking in the rain!", ["Not walking in the rain!"]),
    ("What a day!", ["What a day!"]),
]


def check_negation(sentence, expected, tagger):
    lead = tokenised(LEAD).lower() if " ." in sentence else LEAD
    found = outcomes(f"{lead} {sentence}", "negation", 12, tagger=tagger)
    assert found == {f"{lead} {each}" for each in expected}


@pytest.mark.parametrize(("sentence", "expected"), NEGATED)
def test_negation_applies_the_first_rule_that_fits(sentence, expected):
    check_negation(sentence, expected, "none")


@pytest.mark.full
def test_spacy_negates_as_the_rules_do_and_finds_more_verbs():
    more = ("Most cats eat fish.", ["Most cats do not eat fish.", "Most cats don't eat fish."])
    for sentence, expected in [*NEGATED, more]:
        if not sentence.startswith("Will "):  # which spaCy takes for the auxiliary
            check_negation(sentence, expected, "en_core_web_sm")


def test_sentence_repetition_overwrites_half_with_the_earliest():
    assert outcomes("Zero. One. Two. Three. Four.", "sentence_repetition") == {
        "Zero. One. One. One. Four.",
        "Zero. One. One. Three. One.",
        "Zero. One. Two. One. One.",
        "Zero. One. Two. Two. Two.",
    }


def test_ngram_repetition_copies_words_as_they_are_written_inside_a_sentence():
    assert outcomes(f"{LEAD} She didn't sing.", "ngram_repetition", 120) == {
        f"{LEAD} She she didn't sing.",
        f"{LEAD} She didn't didn't sing.",
        f"{LEAD} She didn't sing sing.",
        f"{LEAD} She didn't she didn't sing.",
        f"{LEAD} She didn't sing didn't sing.",
        f"{LEAD} She didn't sing she didn't sing.",
    }
    assert outcomes("I met Ann. Ann!", "ngram_repetition") == {"I met Ann. Ann Ann!"}


def test_reordering_gives_every_other_order_and_leaves_the_gaps_in_place():
    orders = ("One. Three. Two.", "Two. One. Three.", "Two. Three. One.")
    orders += ("Three. One. Two.", "Three. Two. One.")
    assert outcomes("Zero. One. Two. Three.", "reordering") == {f"Zero. {o}" for o in orders}
    assert outcomes(" Zero.\n\nOne.  Two\n", "reordering") == {" Zero.\n\nTwo.  One.\n"}
    assert outcomes("Zero . `` One ! '' Two .", "reordering") == {"Zero . Two . `` One ! ''"}


@pytest.mark.parametrize(
    ("host", "donor", "expected"),
    [
        ("Hi. Bye.", "Tom didn't, I think.", "Hi. Tom didn't, I think."),
        ("hi . bye .", "Tom didn't, I think.", "hi . tom did n't , i think ."),
        ("Hi. Bye.", "he did n't , i think .", "Hi. He didn't, I think."),
        ("Hi. Bye.", "[MALE] 's dog ran", "Hi. [MALE]'s dog ran."),
        ("HI. BYE.", "Tom ran.", "HI. TOM RAN."),
    ],
)
def test_a_donated_sentence_takes_the_style_of_its_story(host, donor, expected):
    assert outcomes(host, "sentence_substitution", 5, pool=[host, donor]) == {expected}


@pytest.fixture
def edges(tmp_path):
    lines = ["Antonym\tsad\thappy", "NotDesires\tcat\tcold_water", "Antonym\tlove\thate"]
    lines += [f"IsA\t{word}\tthing" for word in ("bike", "boat", "kite")]
    (tmp_path / "edges.tsv").write_text("\n".join(lines) + "\n")
    return tmp_path / "edges.tsv"


def test_antonyms_come_from_an_edge_list_a_store_or_a_graph(edges, tmp_path):
    store = ConceptGraph.build(edges, tmp_path / "store")
    for graph in (edges, str(tmp_path / "store"), store):
        for sentence, expected in [
            ("[FEMALE] was very happy.", "[FEMALE] was very sad."),
            ("She loved Ann.", "She hate Ann."),
            ("It was a cat.", "It was a cold water."),
        ]:
            found = outcomes(f"{LEAD} {sentence}", "word_substitution", 3, graph=graph)
            assert found == {f"{LEAD} {expected}"}


def test_other_keywords_are_drawn_by_tag_and_count(edges):
    pool = ["I saw a boat. The boat hit a boat.", "He waved a kite. A zebra was sad."]
    texts = [f"Day {day}. It was a bike." for day in range(400)]
    results = run(texts, "word_substitution", pool=pool, graph=edges)
    drawn = Counter(result.text.split()[-1] for result in results)
    assert drawn.keys() == {"boat.", "kite."}
    assert drawn["boat."] / 400 == pytest.approx(0.75, abs=0.06)


def test_the_mixture_is_the_published_one():
    stories = [[f"Day {day}.", *STORY[1:]] for day in range(2000)]
    applied = [result.applied for result in run(stories, "union", pool=[STORY, OTHER])]
    counts, firsts = Counter(map(len, applied)), Counter(each[0] for each in applied)
    assert [counts[n] / 2000 for n in (1, 2, 3, 4)] == pytest.approx([0.5, 0.2, 0.2, 0.1], abs=0.03)
    kinds = ("repetition", "substitution", "reordering", "negation")
    assert [firsts[kind] / 2000 for kind in kinds] == pytest.approx([0.1, 0.3, 0.4, 0.2], abs=0.03)
    assert all(len(set(each)) == len(each) for each in applied)


@pytest.mark.parametrize("kind", STORY_KINDS)
def test_the_story_changes_but_not_its_first_sentence_spacing_or_case(kind):
    plain, other = " ".join(STORY), " ".join(OTHER)
    pool = {"pool": [other]} if "pool" in KINDS[kind].uses else {}
    for text in outcomes(plain, kind, 40, **pool):
        assert text != plain and text.startswith(f"{STORY[0]} ")
        assert not re.search(r"  | [.,!']| n't|[.!] [a-z]|[a-z] (?!Tom|Ann|I )[A-Z]|\w$", text)
    lower = tokenised(plain).lower()
    for text in outcomes(lower, kind, 40, **pool):
        assert text != lower and text.startswith("ann had an old bike . ")
        assert not re.search(r"  |\S[.,!]|\Sn't|\S's|[A-Z]|\w$", text)


def test_a_result_depends_on_the_seed_the_row_and_the_pool_alone():
    stories = [[f"Day {day}.", *STORY[day % 3 :], *OTHER[: day % 4]] for day in range(30)]
    results = run(stories, "union", seed=3)
    assert run(stories[::-1], "union", seed=3) == results[::-1]
    assert run(stories[7:9], "union", seed=3, pool=stories * 2) == results[7:9]
    assert run(stories, "union", seed=4) != results


def test_a_prompt_and_given_sentences_stay_whole():
    prompt, rest = "You wake up. It is dark", "One. Two."
    expected = {f"{prompt} Two. One."}
    assert outcomes(f"{prompt} {rest}", "reordering", contexts=[prompt]) == expected
    assert outcomes([prompt, "One.", "Two."], "reordering") == expected


def test_a_kind_that_does_not_apply_says_so():
    cases = [("union", text) for text in ("", " \n", "...", "One sentence.")]
    cases += [("reordering", "One. Two."), ("reordering", "One. Two. Two.")]
    cases += [("sentence_substitution", "One. Two."), ("sentence_repetition", "One. Two.")]
    for kind, text in cases:
        (result,) = run([text], kind)
        assert (result.text, result.applied) == (text, ())
    assert all(run(["One. It rained."], "union", seed=seed)[0].applied for seed in range(20))


def test_odd_text_never_raises():
    rng = random.Random(0)
    parts = [
        "no",
        "n't",
        "'s",
        "Is",
        "[MALE]",
        ".",
        "!",
        "''",
        '"',
        ",",
        "\n",
        "中文。",
        "👍",
        "İ",
        "_",
    ]
    texts = [
        "".join(rng.choice(parts) + rng.choice(["", " ", " "]) for _ in range(14))
        for _ in range(300)
    ]
    for text, result in zip(texts, run(texts, "union"), strict=True):
        assert (result.text != text) == bool(result.applied)


@pytest.mark.parametrize(
    ("texts", "kind", "options", "message"),
    [
        (["a"], "reorder", {}, "did you mean reordering"),
        (["a"], "reordering", {"pool": ["b"]}, "pool has no effect"),
        (["a"], "union", {"seed": -1}, "whole number"),
        (["a"], "union", {"contexts": []}, "one for each"),
        (["a"], "union", {"graph": 3}, "give a ConceptGraph"),
        (["a"], "union", {"graph": "no-such.tsv"}, "cannot read no-such.tsv"),
        (["a"], "union", {"tagger": "no_such"}, "cannot load the tagger"),
        ("a", "union", {}, "not a column"),
        (["a", None], "union", {}, "row 1"),
        (["a. " * 40_000], "union", {}, "row 0.*split it"),
    ],
)
def test_bad_input_is_refused(texts, kind, options, message):
    with pytest.raises(tm.InputError, match=message):
        perturb(texts, kind, **options)
