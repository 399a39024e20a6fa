import runpy
from pathlib import Path

import pytest

from benchmarks.serve.serving import served
from textmetrics.rewards import AsyncReward, Reward

EXAMPLE = Path(__file__).parents[2] / "examples/grpo.py"


@pytest.mark.full
def test_the_example_trains_in_trl(fast, monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    with served("-m", "rouge1") as (_, url):
        functions = [Reward(fast), AsyncReward(fast, name="awaited"), Reward("rouge1")]
        functions.append(Reward(url, name="served"))
        trainer = runpy.run_path(str(EXAMPLE))["train"](functions, 16)
    first, *_, last = (entry for entry in trainer.state.log_history if "reward" in entry)
    assert last["rewards/awaited/mean"] == last["rewards/moverscore/mean"]
    assert last["rewards/moverscore/mean"] > first["rewards/moverscore/mean"] + 0.05
    assert last["rewards/served/mean"] == last["rewards/rouge1/mean"]
    assert 0 < last["rewards/rouge1/rouge1.recall"] <= 1
    assert 0 < last["rewards/awaited/guard.repetition"] <= 1
