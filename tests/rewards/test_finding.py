import pickle
import re

import pytest
from transformers import AutoTokenizer

import textmetrics as tm
from textmetrics.rewards import Reward

CHAT = [{"role": "user", "content": "Which city?"}]
MUSING = "It is Canberra."  # which nothing but the template shows to be reasoning


def found(completion, reference="x", prompt=None, **options):
    """The text that the metric is shown; None if it is shown nothing."""
    seen = [None]

    def spy(candidate, reference):
        seen.append(candidate)
        return 1

    Reward(spy, **options)([prompt], [completion], reference=[reference])
    return seen[-1]


@pytest.mark.parametrize(
    "written",
    [
        "<answer>Canberra</answer>",
        "<think>Sydney?</think> So: <answer>\nCanberra\n</answer> Anything else?",
        "<answer>Sydney</answer> No. <answer>Canberra",
        "Canberra</answer>",
        r"First \boxed{Sydney}, but really $\boxed{\text{Canberra}}$.",
        r"<answer>It is \boxed{Canberra}</answer> \boxed{Sydney}",
        "<|channel|>analysis<|message|>Sydney?<|end|><|start|>assistant<|channel|>final"
        "<|message|>Canberra<|return|>",
        "analysisSydney, I guess.assistantfinalCanberra",
        " to=self<|message|>Sydney<|eom|><|start|>assistant to=user<|message|>Canberra<|eot|>",
        " to=selfSydneyassistant to=userCanberra",
        "<|channel>thought\nSydney\n<channel|>Canberra<turn|>\n",
        "<|content_thinking|>Sydney<|end_message|><|content_text|>Canberra<|end_message|>",
        "[THINK]Sydney[/THINK]Canberra</s>",
        "Here it is:\n```text\nCanberra\n```\nAnything else?",
        "```Canberra```",
        "**Canberra**",
        "***Canberra***<end_of_utterance>",
        "_Canberra_<|eot_id|>",
        "`Canberra`",
    ],
)
def test_the_answer_is_found(written):
    assert found(written) == "Canberra"


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4 and a * b * c",
        "def __init__(self, *args, **kwargs): my_long_name",
        "* one\n* two",
        "analysis of the data",
        r"\boxed{never closed",
        "List<int> a = b[0];",
    ],
)
def test_what_only_looks_like_markup_stays(text):
    assert found(text) == text


def test_braces_nest_and_emphasis_leaves_no_gap():
    assert found(r"\boxed{\frac{1}{2} \}}") == r"\frac{1}{2} \}"
    assert found("首都是**北京**。") == "首都是北京。"
    assert found("**Canberra**'s *lake*.") == "Canberra's lake."


def test_code_is_the_answer_unless_the_reference_is_prose():
    written = "Call it.\n```python\nrun()\n```"
    assert found(written, "run()") == "run()"
    assert found(written, "You have to call it.") == "Call it.\nrun()"


def test_a_reference_is_read_in_the_same_way():
    references = [r"Six sevens are \boxed{1{,}042}.", "```\n1042\n```"]
    assert Reward("exact_match")(None, ["**1042**"] * 2, reference=references) == [1, 1]


@pytest.mark.parametrize(
    "extract", [r"#### (\S+)", re.compile(r"#+ ([A-Z]+)", re.I | re.A), lambda t: t.split()[-1]]
)
def test_extract_takes_a_pattern_or_a_function(extract):
    assert found("<think>a</think>#### no, #### yes<|im_end|>", extract=extract) == "yes"
    assert found("<think>#### yes", extract=extract) is None


def test_what_extract_does_not_find_earns_the_floor():
    reward = pickle.loads(pickle.dumps(Reward("exact_match", extract=r"A: (.*)")))
    assert reward(None, ["A: 7", "7"], reference=["7", "7"]) == [1, 0]
    assert found("**7**", extract=False) == "**7**"
    with pytest.raises(tm.InputError, match="return a string"):
        found("7", extract=len)


def test_a_pattern_that_would_hang_gives_up(monkeypatch):
    monkeypatch.setattr("textmetrics.rewards.finding._PATTERN_SECONDS", 0.01)
    with pytest.warns(tm.TextmetricsWarning, match="simplify the pattern"):
        assert found("a" * 5000 + "!", extract=r"(a|aa)+$") is None


@pytest.mark.parametrize(
    "written",
    [
        "<think>Canberra",
        "[THINK]Canberra",
        "<|channel|>analysis<|message|>Canberra",
        "analysisCanberra",
        r"<think>\boxed{Canberra}",
        [{"role": "assistant", "content": "", "reasoning_content": "Canberra"}],
        [
            {"role": "assistant", "content": "Canberra"},
            {"role": "tool", "content": "Try again."},
            {"role": "assistant", "content": "", "thinking": "Sydney"},
        ],
    ],
)
def test_unfinished_reasoning_is_no_answer(written):
    assert found(written) is None


def test_a_prompt_shows_that_the_block_is_open():
    assert found(MUSING, prompt="Which city? <think>\n") is None
    assert found(MUSING, prompt=[*CHAT, {"role": "assistant", "content": "<think>"}]) is None
    assert found(MUSING, prompt="Reason in <think> tags. Which city?") == MUSING


@pytest.fixture(scope="module")
def thinker():
    tokenizer = AutoTokenizer.from_pretrained("FacebookAI/roberta-base")
    tokenizer.add_special_tokens({"additional_special_tokens": ["[THINK]", "[/THINK]", "<END>"]})
    tokenizer.chat_template = "{{ messages[0].content }} Assistant: [THINK]\n"
    return tokenizer


@pytest.mark.parametrize("by", ["tokenizer", "reasoning_opened"])
def test_an_opening_by_the_template_is_known_in_every_call_shape(thinker, by):
    reward = Reward("token_f1", **{by: thinker if by == "tokenizer" else True})
    reward = pickle.loads(pickle.dumps(reward))
    texts = [MUSING, "Sydney?[/THINK]Canberra"]
    chats = [[{"role": "assistant", "content": text}] for text in texts]
    parsed = [{"role": "assistant", "content": "Canberra", "reasoning_content": "Sydney?"}]
    assert reward([CHAT] * 3, [*chats, parsed], reference=["Canberra"] * 3) == [0, 1, 1]
    for info in (None, {"question": "Which city?"}):
        assert [reward.compute_score("", t, "Canberra", info)["score"] for t in texts] == [0, 1]
    prompt = thinker.apply_chat_template(CHAT, tokenize=False)
    answer = reward.reward_func([prompt + text for text in texts], [prompt] * 2, ["Canberra"] * 2)
    assert answer["rewards"].tolist() == [0, 1]


def test_the_tokenizer_restores_the_tokens_that_trl_leaves_out(thinker):
    reward = Reward("exact_match", tokenizer=thinker)
    ids = thinker(["Sydney?[/THINK]Canberra<END>", "Canberra"], add_special_tokens=False).input_ids
    texts = thinker.batch_decode(ids, skip_special_tokens=True)
    chats = [[{"role": "assistant", "content": text}] for text in texts]
    assert reward([CHAT] * 2, chats, completion_ids=ids, reference=["Canberra"] * 2) == [1, 0]
    # TRL applies no template to a prompt that is a string.
    assert reward(["City?"] * 2, texts, completion_ids=ids, reference=["Canberra"] * 2) == [1, 1]


def test_credit_points_at_the_answer(fast):
    text = "<think>Hm.</think> So <answer>the **ferry** was\n*purple*.</answer>"
    for options in ({}, {"extract": r"the \*\*(\w+)"}):
        (credit,) = Reward(fast, **options).credit(None, [text], reference=["It was late."])
        expected = ["ferry"] if options else ["the", "ferry", "was", "purple", "."]
        assert [text[start:stop] for start, stop in credit.offsets] == expected
    with pytest.raises(tm.InputError, match="a part of the text"):
        Reward(fast, extract=str.upper).credit(None, [text], reference=["It was late."])


@pytest.mark.parametrize(
    "unit",
    ["\\boxed{", "{", " *a", " _a", "`", "```a", "<answer>", "\\text{", "1,000", "1/", "abcd. "],
)
def test_a_flood_of_marks_is_read_to_its_end(unit):
    """A pattern that went back over the text would take minutes here."""
    assert Reward("exact_match")(None, [unit * 50_000], reference=["x"]) == [0]
