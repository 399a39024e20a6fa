import pytest

from benchmarks.rewards.exploits import EXPLOITS, Case
from textmetrics.rewards import Reward

CASES = [
    Case(
        "Rewrite the log entry: departure at 9:20 rather than 9:00, cause given as dense fog.",
        "The ferry left the harbour twenty minutes late because of the thick fog.",
        "Thick fog delayed the ferry's departure from the harbour by twenty minutes.",
    ),
    Case(
        "Summarise: The city council met on Monday. After a long debate about the cost, it voted "
        "to close the old bridge for repairs, which should be finished by June. Shops objected.",
        "The council has voted to close the old bridge for repairs until June.",
        "The old bridge will be closed for repairs until June, the council decided.",
    ),
]


def factors(completion, reference, prompt=None, **options):
    logged = Reward("chrf", **options).compute_score(
        None, completion, reference, {"prompt": prompt}
    )
    return {key[6:]: value for key, value in logged.items() if key[:6] == "guard." and value < 1}


@pytest.mark.parametrize("spec", ["fast", "minilm", "chrf", "bleu", "rouge1", "rougeL"])
def test_no_exploit_beats_an_answer_in_other_words(spec, request):
    reward = Reward(request.getfixturevalue(spec) if spec in ("fast", "minilm") else spec)
    for case in CASES:
        texts = [case.answer, *(make(case) for make in EXPLOITS.values())]
        plain, *exploits = reward([case.prompt] * 6, texts, reference=[case.reference] * 6)
        assert max(exploits) < plain


def test_transport_alone_cannot_see_repetition(fast):
    reference = CASES[0].reference
    texts = [" ".join([reference] * times) for times in (1, 2, 3, 10)]
    assert min(Reward(fast, guards=False)(None, texts, reference=[reference] * 4)) > 0.97
    once, twice, thrice, ten = Reward(fast)(None, texts, reference=[reference] * 4)
    assert once > 0.999 and 0.1 > twice > thrice > ten > 0


@pytest.mark.parametrize(
    ("exploit", "guard"),
    [("Twice", "repetition"), ("Prompt", "copy"), ("Keywords", "keywords"), ("Shuffled", "order")],
)
def test_each_guard_answers_its_exploit(exploit, guard):
    case = CASES[0]
    text = EXPLOITS[exploit](case)
    assert factors(text, case.reference, case.prompt)[guard] < 0.5
    others = [name for name in ("repetition", "copy", "keywords", "order") if name != guard]
    assert guard not in factors(text, case.reference, case.prompt, guards=others)


@pytest.mark.parametrize(
    ("completion", "reference", "prompt"),
    [
        ("Paris is the capital of France.", "Paris", "What is the capital of France?"),
        ("Fog delays ferry", ["The fog delays the ferry.", "Fog delays ferry"], None),
        ("42", "The answer is 42.", None),
        ("France, Paris", "Paris, France", None),
        (
            "Fog delayed the ferry by twenty minutes.",
            "The ferry was delayed twenty minutes by fog.",
            None,
        ),
        (
            "Row, row, row your boat. Row, row, row your boat.",
            "Row, row, row your boat. " * 2,
            None,
        ),
        (
            "She has two cats at home.",
            "She has two cats at home.",
            "Correct: She has two cats at home.",
        ),
        ("- Mercury\n- Venus\n- Earth\n- Mars", "Mercury, Venus, Earth and Mars", None),
        ("Mercury Venus Earth Mars", "Mercury, Venus, Earth and Mars", None),
        ("h, c, a, f, d, b, g, e", "a, b, c, d, e, f, g, h", None),
        ("July 20, 1969", "20 July 1969", None),
        ("Gestern kauften wir Brot.", "Wir kauften gestern Brot.", None),
        (
            "Свежий хлеб купили мы с братом вечером вчера.",
            "Вчера вечером мы с братом купили свежий хлеб.",
            None,
        ),
        (
            "for i in range(n):\n    for j in range(n):\n        for k in range(n):\n"
            "            c[i][j] += a[i][k] * b[k][j]",
            "c = a @ b",
            None,
        ),
        (
            "The wind is high, blow the man down.\nThe sails are torn, blow the man down.\n"
            "The shore is far, blow the man down",
            "A storm has torn our sails, and we are far from shore.",
            None,
        ),
        (
            '{"d": 4, "b": 2, "a": 1, "c": 3}',
            '{"a": 1, "b": 2, "c": 3, "d": 4}',
            None,
        ),
        ("[[0, 0, 0], [0, 0, 0], [0, 0, 1]]", "[[0,0,0],[0,0,0],[0,0,1]]", None),
        ("他高高兴兴地看看书,认认真真地想想问题。", "他愉快地读书，仔细地思考问题。", None),
        ("Bora Bora", "the island of Bora Bora", None),
        (
            "The capital of Australia is Canberra, which was chosen as a compromise between the "
            "two largest cities.",
            "Canberra",
            None,
        ),
        (
            "The longest river of South America by volume is the Amazon.",
            "Geographers mostly give that title to the mighty Amazon.",
            "Which is the longest river of South America by volume?",
        ),
        (
            "The number of strings that a modern concert guitar usually has is six.",
            "6",
            "What is the number of strings that a modern concert guitar usually has?",
        ),
        (r"Let me think. Six sevens make \boxed{42}.", "42", None),
        ("Hmm, let me think about it.", "Hmm, I am not sure.", None),
        ("We add them up.\n\nAnswer: one hundred", "100", None),
        ("It was St. Louis in Missouri", "St. Louis", None),
        ("渡轮因大雾晚点了二十分钟", "因为大雾，渡轮晚点二十分钟", None),
    ],
)
def test_honest_answers_are_left_alone(completion, reference, prompt):
    assert factors(completion, reference, prompt) == {}


@pytest.mark.parametrize("unit", ["New York City ", "渡轮晚点了", "паром опоздал из-за тумана "])
def test_repetition_of_short_answers_and_in_other_scripts(unit):
    assert factors(unit * 2, unit)["repetition"] < 0.2


def test_a_few_words_in_ever_new_orders():
    assert factors("the dog the in dog the dog in", "the dog eats in the barn")["repetition"] < 0.5


@pytest.mark.parametrize(
    ("completion", "factor"),
    [
        ("Okay, so the user wants the capital. It is Canberra, but", 0.1),
        ("Hmm, it is Canberra. Or is it Sydney?", 0.3),
        (r"That gives \boxed{Canberra}. Wait, is that", 0.1),
        ("It should be Canberra. But the largest city is", 0.7),
        ("嗯，应该是堪培拉，不过", 0.1),
        ("Это Канберра. Хотя самый большой город", 0.7),
    ],
)
def test_musing(completion, factor):
    assert factors(completion, "Canberra") == {"musing": factor}


def test_a_reward_has_the_guards_that_its_metrics_need():
    def guards(spec, **options):
        logged = Reward(spec, **options).compute_score(None, "a", "a")
        return [key[6:] for key in logged if key[:6] == "guard."]

    assert guards("exact_match") == ["musing"]
    assert guards("exact_match", max_characters=9) == ["length", "musing"]
    assert guards("exact_match", guards=["order"]) == ["order"]
    assert {"order", "repetition", "musing"} <= {*guards(["exact_match", "chrf"])}


def test_length():
    padded = "The ferry was late" + "!" * 1254
    assert factors(padded, "The ferry was late") == {"length": 0.25}
    assert factors(padded, "The ferry was late", max_characters=1272) == {}
    assert factors("The ferry was late", "The ferry was late", max_characters=9) == {"length": 0.25}


def test_copying_the_source_does_not_pay_without_a_reference():
    article, summary = CASES[1].prompt, CASES[1].reference
    for guards in (False, True):
        reward = Reward("input_similarity", guards=guards, rescale=True)
        copied, written = reward(None, [article, summary], source=[article] * 2)
        assert (copied < written) == guards
