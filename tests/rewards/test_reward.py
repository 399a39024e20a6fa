import asyncio
import inspect
import math
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import textmetrics as tm
from tests.support.samples import CANDIDATES, REFERENCES, TRICKY_PIECES
from textmetrics.contract.scores import Measured
from textmetrics.core.errors import RowError
from textmetrics.rewards import AsyncReward, Reward

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")

ANSWERS, TRUTHS = CANDIDATES[:6], REFERENCES[:6]
ANSWER, TRUTH = ANSWERS[0], TRUTHS[0]
HOSTILE = [
    "",
    " \n\t",
    "?!... ---",
    "\ud800",
    "fog \udfff\ud800 ferry",
    "\x00" * 50,
    "the " * 250_000,
    "a" * 1_000_000,
    "!" * 1_000_000 + " fog",
    "中" * 300_000,
    "<think>" * 100_000,
    "<|" * 100_000,
    "e" + "\u0301" * 100_000,
]


class Fields(tm.Metric):
    """Counts the characters of the fields that it was given, and refuses some rows."""

    kind = "fields"
    needs = ("contexts",)
    optional = ("titles",)
    range = (0.0, 1000.0)

    def configure(self, options):
        self.needs = tuple(options.raw("needs", self.needs))
        self.set_level = options.flag("set_level")

    def measure(self, rows):
        values = np.zeros(len(rows))
        for row, text in enumerate(rows.candidates):
            own = "".join(text for column in rows.fields.values() for text in column[row])
            if len(text) > 1000 or own == "refused":
                raise RowError(row, "it will not do")
            values[row] = {"nan": math.nan, "inf": math.inf}.get(text, len(own))
        return Measured(values)


def of(reward, *completions, reference=TRUTH):
    return reward(completions=completions, reference=[reference] * len(completions))


def test_ordinary_text_gets_the_metrics_own_value(fast):
    for metric in (fast, tm.load("chrf"), tm.load("rougeL")):
        found = Reward(metric)(
            prompts=["Say it in other words."] * 6,
            completions=ANSWERS,
            completion_ids=[[1]] * 6,
            trainer_state=None,
            reference=TRUTHS,
            level=range(6),
        )
        assert found == metric.score(ANSWERS, references=TRUTHS).values.tolist()
        assert set(map(type, found)) == {float}


def test_a_reward_does_not_depend_on_the_batch(fast):
    reward = Reward([fast, "chrf"], weights=[3, 0.01])
    alone = [
        of(reward, text, reference=t)[0] for text, t in zip(CANDIDATES, REFERENCES, strict=True)
    ]
    assert reward(completions=CANDIDATES, reference=REFERENCES) == alone


def test_chat_completions():
    reward = Reward("chrf")
    said = {"role": "assistant", "content": ANSWER}
    call = {"role": "assistant", "tool_calls": [{"name": "weather"}]}
    tool = {"role": "tool", "content": TRUTH}
    parts = [{"type": "image"}, {"type": "text", "text": ANSWER}]
    forms = [
        [said],
        said,
        [call, tool, said],
        [{"role": "assistant", "content": "Let me look."}, tool, said, tool],
        [said, {"role": "assistant", "content": None}],
        [{"role": "assistant", "content": parts, "reasoning_content": TRUTH}],
    ]
    assert of(reward, *forms) == of(reward, ANSWER) * len(forms)
    assert of(reward, [], [tool], [call, tool], None) == [0.0] * 4
    assert of(reward, ANSWER, reference=[{"role": "assistant", "content": TRUTH}]) == of(
        reward, ANSWER
    )


def test_a_row_with_no_reference_gets_none():
    gaps = [None, "", "  ", [], [None, ""], math.nan, pd.NA]
    reward = Reward("rouge1", reference_column="gold")
    found = reward(completions=["42"] * 9 + [""], gold=[*gaps, [None, "42"], 42, None])
    assert found == [None] * 7 + [1.0, 1.0, None]
    assert reward(completions=[], gold=[]) == []


def test_columns_of_other_fields():
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
    reward = Reward(Fields())
    assert reward([chat, "Hi"], ["a", "b"]) == [5, 2]
    assert reward([chat] * 3, list("abc"), context=["x", ["x", "yz"], None]) == [1, 3, None]
    assert reward(["Hi"] * 2, ["a", "b"], title=["xyz", None]) == [5, 2]
    assert Reward(Fields(), title_column="head")(["Hi"], ["a"], head=["x"]) == [3]
    assert Reward(Fields(needs=["sources"]), source_column="prompt")([chat], ["a"]) == [5]
    assert Reward(Fields(needs=[]))(completions=["a"], title=["xy"]) == [2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            {"completions": ["a"], "answer": ["a"]},
            "no column 'reference'.*answer.*reference_column",
        ),
        ({"completions": ["a"], "reference": ["a", "b"]}, "1 completions but 2 entries"),
        ({"completions": ["a", 3], "reference": ["a", "b"]}, "row 1: the completion"),
        ({"completions": ["a"], "reference": [{"target": "a"}]}, "row 0: an entry of references"),
        ({"completions": "a", "reference": ["a"]}, "not a column"),
    ],
)
def test_a_wrong_call_says_why(call, message):
    with pytest.raises(tm.InputError, match=message):
        Reward("chrf")(**call)


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("chrff", {}, "no metric"),
        ([], {}, "empty"),
        ({"chrf": 1}, {}, "weights="),
        ("chrf", {"refrence": "x"}, "no option"),
        ("theta_i", {}, "bounds="),
        ("icsi", {}, "bounds="),
        ("chrf", {"bounds": (1, 1)}, "lower first"),
        ("chrf", {"bounds": (0, math.inf)}, "finite"),
        ("chrf", {"bounds": (0, math.nan)}, "finite"),
        ("rouge1", {"bounds": (20, 60)}, "outside the range"),
        (["chrf", "bleu"], {"bounds": (0, 1)}, "whose"),
        (["chrf", "bleu"], {"bounds": {"blue": (0, 1)}}, "did you mean 'bleu'"),
        (["chrf", "bleu"], {"weights": [1]}, "weights"),
        (["chrf", "bleu"], {"weights": [1, -1]}, "weights"),
        (Fields(set_level=True), {}, "whole set"),
        ("moverscore:preset=fast,idf=references", {}, "across steps"),
        ("moverscore:preset=fast,overflow=error", {}, "leave it out"),
        ("chrf", {"guards": ["lenght"]}, "did you mean 'length'"),
        ("chrf", {"guards": "length"}, "list"),
        ("chrf", {"guards": False, "max_characters": 9}, "length guard"),
        ("chrf", {"max_characters": 0}, "out of range"),
        ("chrf", {"title_column": "t"}, "no effect"),
        ("chrf", {"guards": False, "source_column": "s"}, "no effect"),
        ("chrf", {"reference_column": 3}, "string"),
        ("chrf:name=score", {}, "another name"),
        ("rouge1", {"part": "recal"}, "did you mean 'recall'"),
        ("chrf", {"part": "recall"}, "leave part= out"),
        ("bleu", {"part": "brevity_penalty"}, "bounds="),
        (["chrf", "rouge1"], {"part": "recall"}, "whose"),
        (lambda prompts, completions: [], {}, "beside this reward"),
        ("chrf", {"extract": "("}, "not a regular expression"),
        ("chrf", {"extract": None}, "a function"),
        ("chrf", {"tokenizer": 3}, "from transformers"),
        ("chrf", {"reasoning_opened": "yes"}, "True, False or None"),
        ("chrf", {"reasoning_opened": True, "strip_reasoning": False}, "no effect"),
        ("chrf", {"rescale": "no"}, "True or False"),
        ("chrf", {"strip_reasoning": "think"}, "two different"),
        ("chrf", {"strip_special_tokens": [""]}, "list"),
    ],
)
def test_wrong_settings_fail_at_construction(fast, spec, options, message):
    with pytest.raises(tm.InputError, match=message):
        Reward(spec, **options)


def test_a_distance_is_turned_round_and_bounded(tiny_vectors):
    metric = tm.load("wmd", encoder=tiny_vectors)
    texts = ["cat sat mat", "dog sat mat", "red tree"]
    distances = metric.score(texts, references=texts[:1] * 3).values
    high = distances[1:].mean()
    reward = Reward(metric, bounds=(0, high))
    assert of(reward, *texts, "", reference=texts[0]) == [0, -distances[1], -high, -high]
    assert reward.range == (-high, 0)
    unit = of(Reward(metric, bounds=(0, high), rescale=True), *texts, reference=texts[0])
    assert unit == pytest.approx([1, 1 - distances[1] / high, 0])


def test_weighted_sums():
    chrf, rouge = (tm.score(m, ANSWERS, references=TRUTHS).values for m in ("chrf", "rouge1"))
    plain = Reward(["chrf", "rouge1"], weights=[0.5, 2])
    assert plain(completions=ANSWERS, reference=TRUTHS) == pytest.approx(0.5 * chrf + 2 * rouge)
    assert (plain.__name__, plain.range) == ("chrf+rouge1", (0, 52))
    unit = Reward(["chrf", "rouge1"], weights=[1, 3], bounds={"chrf": (30, 50)}, rescale=True)
    expected = (((chrf - 30) / 20).clip(0, 1) + 3 * rouge) / 4
    assert unit(completions=ANSWERS, reference=TRUTHS) == pytest.approx(expected)
    assert of(unit, "", TRUTH) == [0, 1]


def test_a_check_a_part_and_a_function_are_terms():
    def is_short(candidate):
        return len(candidate) < 10

    terms = ["exact_match", "rouge1", is_short]
    reward = Reward(terms, part={"rouge1": "recall"}, weights=[4, 2, 1])
    assert (reward.__name__, reward.range) == ("exact_match+rouge1.recall+is_short", (0, 7))
    texts = [r"\boxed{Paris}", "In Paris.", "It lies in Paris.", "Rome", ""]
    assert of(reward, *texts, reference="Paris") == [7, 3, 2, 1, 0]


def test_a_function_outside_0_to_1_needs_bounds():
    def size(candidate):
        return len(candidate)

    with pytest.warns(tm.TextmetricsWarning, match="give bounds="):
        assert Reward(size)(None, ["abc"]) == [1]
    assert Reward(size, bounds=(0, 5))(None, ["abc"]) == [3]


@pytest.mark.parametrize(
    ("spec", "options"),
    [
        ("moverscore:preset=fast", {}),
        ("bertscore", {"encoder": "bert"}),
        ("swms:overflow=window,max_tokens=32", {"encoder": "bert"}),
        (["bleu", "chrf", "rougeLsum"], {}),
        ("theta_i", {"bounds": (-9, 9)}),
    ],
)
def test_nothing_that_a_policy_emits_raises(fast, tiny_model, spec, options):
    if "encoder" in options:
        options = {"encoder": tiny_model(options["encoder"])}
    reward, count = Reward(spec, **options), len(HOSTILE) + 1
    *found, plain = reward(
        completions=[*HOSTILE, ANSWER], reference=[TRUTH] * count, source=[TRUTH] * count
    )
    assert found[:4] == [reward.range[0]] * 4
    assert all(reward.range[0] <= value <= reward.range[1] for value in found)
    assert max(found[5:]) < plain
    if spec[:4] in ("move", "swms"):
        credits = reward.credit(None, HOSTILE, reference=[TRUTH] * len(HOSTILE))
        assert credits[0] is None and credits[4].distance > 0


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from([*TRICKY_PIECES, "\ud83d", "\ude00", "<s>", "</think>"])).map("".join)
)
def test_any_text_has_a_finite_reward(fast, text):
    reward = Reward([fast, "rougeL"], rescale=True)
    assert 0 <= reward([text], [text], reference=[TRUTH])[0] <= 1


def test_what_a_metric_cannot_score():
    reward = Reward(Fields(), guards=False)
    with pytest.warns(tm.TextmetricsWarning, match="it will not do"):
        found = reward(["Hi", "Hi", "Hi", "refused", "Hi"], ["nan", "inf", "a" * 5000, "a", "a"])
    assert found == [0, 1000, 0, None, 2]


@pytest.mark.parametrize(
    "written",
    [
        "<think>Not this.</think>\n{}",
        "The template opened it.</think>{}<|im_end|>\n",
        "<think>One.</think><reasoning>Two.</reasoning>{}<think>Never closed",
        "<s>{}</s><pad><pad>",
        "<|im_start|>assistant\n{}<｜end▁of▁sentence｜>",
    ],
)
def test_reasoning_and_special_tokens_are_removed(written):
    assert of(Reward("chrf"), written.format(TRUTH)) == [100]
    kept = Reward("chrf", guards=False, strip_reasoning=False, strip_special_tokens=False)
    whole = tm.score("chrf", [written.format(TRUTH)], references=[TRUTH])
    assert of(kept, written.format(TRUTH)) == whole.values.tolist()


def test_unfinished_reasoning_is_no_answer():
    assert of(Reward("chrf"), "<think>" + TRUTH) == [0]
    assert Reward("chrf")(["Well? <think>\n"], [TRUTH], reference=[TRUTH]) == [0]
    own = Reward("chrf", strip_reasoning=("[[", "]]"), strip_special_tokens=["<END>"])
    assert of(own, f"[[a plan]] {TRUTH}<END></s>") == [100]


def test_parts_are_logged_under_the_same_keys_in_every_call():
    reward = Reward("rouge1:name=overlap")

    def logged(completions, references):
        means, columns = {}, {}
        reward(
            None,
            completions,
            reference=references,
            log_metric=means.__setitem__,
            log_extra=columns.__setitem__,
        )
        assert all(map(math.isfinite, means.values()))
        return means, columns

    means, columns = logged(["a b", "", "a"], ["a", "a", None])
    assert means["rewards/overlap/overlap.precision"] == 0.25
    assert means["rewards/overlap/empty"] == 0.5
    assert means["rewards/overlap/missing"] == 1 / 3
    assert columns["overlap/overlap.recall"] == [1, 0, None]
    assert [list(keys) for keys in logged(["a"], [None])] == [list(means), list(columns)]


def test_a_flag_is_warned_of_once():
    reward = Reward("rouge1:tokenize=ascii")
    with pytest.warns(tm.TextmetricsWarning, match="tokenize=auto") as caught:
        for count in (1, 2, 3):
            of(reward, *["渡轮晚点"] * count)
    assert len(caught) == 1


def test_pickles_as_settings_into_another_process(fast):
    reward = Reward([fast, "chrf"], weights=[2, 1], rescale=True, name="mine")
    expected = of(reward, ANSWER)
    data = pickle.dumps(reward)
    assert len(data) < 10_000
    script = (
        "import pickle, sys; r = pickle.load(sys.stdin.buffer)\n"
        f"print(r.__name__, r(completions=[{ANSWER!r}], reference=[{TRUTH!r}]),"
        "'torch' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=data, capture_output=True, check=True
    )
    assert done.stdout.decode() == f"mine {expected} False\n"


def test_the_async_form():
    reward = pickle.loads(pickle.dumps(AsyncReward("chrf")))
    assert inspect.iscoroutinefunction(reward)
    assert not inspect.iscoroutinefunction(Reward("chrf"))
    assert reward.__name__ == "chrf"

    async def ask():
        return await asyncio.gather(*(of(reward, text) for text in ANSWERS))

    assert asyncio.run(ask()) == [of(Reward("chrf"), text) for text in ANSWERS]


def test_a_reference_is_encoded_once_and_kept_within_the_budget(tiny_model, monkeypatch):
    metric = tm.load("bertscore", encoder=tiny_model("bert"), cache_bytes=20_000)
    encoder, encoded = metric.reader.encoder, []
    encode = encoder.encode
    monkeypatch.setattr(
        encoder, "encode", lambda ids, *a: (encoded.append(len(ids)), encode(ids, *a))
    )
    reward = Reward(metric)
    of(reward, *ANSWERS)
    of(reward, *TRUTHS[1:])
    assert encoded == [7, 5]
    for number in range(50):
        of(reward, ANSWER, reference=f"{TRUTH} {number}")
    assert 10_000 < metric.reader.cache.used <= 20_000
