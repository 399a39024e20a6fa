"""verl and OpenRLHF are not installed; these load and call as their sources do."""

import importlib
import importlib.util
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import numpy as np
import pytest
from tokenizers import Tokenizer

import textmetrics as tm
from tests.support.samples import CANDIDATES, MINILM, REFERENCES
from textmetrics.rewards import Reward, compute_score, entry_points, reward_func
from textmetrics.rewards.cleaning import Cleaner

ANSWER, TRUTH = CANDIDATES[0], REFERENCES[0]
CHAT = (
    "<|im_start|>user\nWhy was the ferry late, and by how much?<|im_end|>\n<|im_start|>assistant\n"
)


@pytest.fixture(autouse=True)
def no_reward_is_set(monkeypatch):
    monkeypatch.delenv(entry_points.VARIABLE, raising=False)
    entry_points._load.cache_clear()


def test_verl_calls_from_threads_with_its_settings():
    function = importlib.import_module("textmetrics.rewards").compute_score
    settings = {"spec": ("chrf", "rouge1"), "bounds": MappingProxyType({"chrf": (0, 80)})}

    def call(pair):
        return function(
            data_source="news",
            solution_str=pair[0],
            ground_truth=np.array([pair[1]], object),
            extra_info={"num_turns": None, "reference": "a citation", "question": {"id": 7}},
            reward_router_address="unused",
            reward_model_tokenizer=object(),
            **settings,
        )

    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(call, zip([*CANDIDATES[:7], ""], REFERENCES, strict=True)))
    expected = Reward(**settings)(None, [*CANDIDATES[:7], ""], reference=REFERENCES)
    assert [answer["score"] for answer in found] == expected
    assert {tuple(answer) for answer in found} == {tuple(found[0])}
    assert {type(value) for answer in found for value in answer.values()} == {float}
    assert entry_points._load.cache_info().misses == 1


def test_verls_batch_form():
    found = compute_score(
        data_sources=["a", "b"],
        solution_strs=[TRUTH, ANSWER],
        ground_truths=[TRUTH, TRUTH],
        extra_infos=np.array([None, {}], object),
        spec="chrf",
    )
    assert found == [compute_score("a", text, TRUTH, spec="chrf") for text in (TRUTH, ANSWER)]


def test_verl_takes_other_fields_from_extra_info_or_the_label():
    expected = -tm.score("input_similarity", [ANSWER], sources=[TRUTH]).values[0]
    for label, info in (("other words", {"source": TRUTH}), (TRUTH, None)):
        assert compute_score("", ANSWER, label, info, spec="input_similarity")["score"] == expected
    found = compute_score("", TRUTH, "x", {"gold": TRUTH}, spec="chrf", reference_column="gold")
    assert found["score"] == 100
    with pytest.raises(tm.InputError, match="no column 'gold'"):
        compute_score("", TRUTH, TRUTH, {}, spec="chrf", reference_column="gold")


def test_a_missing_label_gets_the_floor_and_a_warning():
    with pytest.warns(tm.TextmetricsWarning, match="no references"):
        found = compute_score("", ANSWER, None, spec="chrf")
    assert (found["score"], found["missing"]) == (0, 1)


def test_with_no_settings_it_is_the_default_reward(default):
    (expected,) = default(None, [ANSWER], reference=[TRUTH])
    assert compute_score("", ANSWER, TRUTH)["score"] == expected
    assert reward_func([ANSWER], [""], [TRUTH])["rewards"].item() == pytest.approx(expected)


def test_openrlhf_loads_our_file(monkeypatch):
    import torch

    command = [sys.executable, "-W", "error", "-m", "textmetrics.rewards.openrlhf"]
    spec = importlib.util.spec_from_file_location(
        "reward_func", subprocess.check_output(command, text=True).strip()
    )
    module = importlib.util.module_from_spec(spec)
    for wrong in (
        "chrff",
        '{"spec": "chrf"',
        '{"spec": "icsi"}',
        '{"spec": ["chrf", "input_similarity"]}',
    ):
        monkeypatch.setenv(entry_points.VARIABLE, wrong)
        with pytest.raises(tm.InputError):
            spec.loader.exec_module(module)
    monkeypatch.setenv(entry_points.VARIABLE, json.dumps({"spec": "chrf", "bounds": [0, 80]}))
    spec.loader.exec_module(module)

    found = module.reward_func([f"{CHAT}<think>Fog?</think>{ANSWER}<|im_end|>"], [CHAT], [TRUTH])
    chrf = tm.score("chrf", [ANSWER], references=[TRUTH]).values[0]
    assert torch.tensor([found["rewards"]]).tolist() == pytest.approx([chrf])
    assert (found["scores"] or found["rewards"]).item() == pytest.approx(chrf / 80)
    assert found["extra_logs"]["chrf"].flatten()[0].item() == pytest.approx(chrf)


def test_copying_the_question_out_of_a_chat_template_earns_nothing():
    query = CHAT + "Why was the ferry late, and by how much?"
    assert reward_func([query], [CHAT], [TRUTH], spec="chrf")["rewards"].item() == 0


@pytest.mark.parametrize("model", [MINILM, "FacebookAI/roberta-base", "google-t5/t5-small"])
@pytest.mark.parametrize("kept", [0, 5])
@pytest.mark.parametrize(
    "prompt",
    ["Tell me , please :  why  was the Ferry late?\nAnswer:", "Café 中 ate? " + "Say why. " * 9],
)
def test_the_prompt_is_found_after_real_decoding(model, kept, prompt):
    tokenizer = Tokenizer.from_pretrained(model)
    tokenizer.no_padding()
    start, rest = (tokenizer.encode(t, add_special_tokens=False).ids for t in (prompt, " fog came"))
    query = tokenizer.decode(start[kept:] + rest, skip_special_tokens=False)
    assert Cleaner(True, True).response("<s>" + query, prompt).strip() == "fog came"


def test_a_query_without_its_prompt_is_the_response():
    assert Cleaner(True, True).response("a cat sat", "Write about a") == "a cat sat"
