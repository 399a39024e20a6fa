"""The functions that verl and OpenRLHF load by name. Each keeps its reward loaded."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from textmetrics.core.errors import InputError
from textmetrics.core.threads import Lock
from textmetrics.rewards.reward import Reward

VARIABLE = "TEXTMETRICS_REWARD"
_BATCH_FORM = ("data_sources", "solution_strs", "ground_truths", "extra_infos")
# verl adds these to the settings when a reward model runs too.
_FOR_REWARD_MODELS = ("reward_router_address", "reward_model_tokenizer")

_loading = Lock()


def _plain(value: Any) -> Any:
    """For JSON: verl's settings arrive in OmegaConf's containers."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return list(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise InputError(
        f"a setting is of type {type(value).__name__}, which a configuration file cannot hold; "
        "give its path, or make a Reward and use its compute_score method"
    )


def parse_settings(text: str, place: str) -> dict[str, Any]:
    """A spec, or a JSON object of :class:`Reward`'s arguments."""
    if not text.lstrip().startswith("{"):
        return {"spec": text} if text.strip() else {}
    try:
        return dict(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'{place} is not valid JSON ({error}); write it as {{"spec": "chrf", "rescale": true}}'
        ) from None


@functools.lru_cache(maxsize=8)
def _load(given: str, variable: str) -> Reward:
    settings = json.loads(given)
    if "spec" not in settings:
        settings = parse_settings(variable, VARIABLE) | settings
    return Reward(**settings)


def resident(settings: Mapping[str, Any]) -> Reward:
    given = json.dumps(settings, sort_keys=True, default=_plain)
    # The first calls all come at once, and must end up with one reward to share its batches.
    with _loading:
        return _load(given, os.environ.get(VARIABLE, ""))


def compute_score(
    data_source: Any = None,
    solution_str: Any = None,
    ground_truth: Any = None,
    extra_info: Any = None,
    **settings: Any,
) -> Any:
    """verl's reward function. Its ``reward_kwargs`` are the arguments of :class:`Reward`."""
    call = {key: settings.pop(key, None) for key in (*_BATCH_FORM, *_FOR_REWARD_MODELS)}
    reward = resident(settings)
    return reward.compute_score(data_source, solution_str, ground_truth, extra_info, **call)


def reward_func(queries: Any, prompts: Any, labels: Any, **settings: Any) -> dict[str, Any]:
    """OpenRLHF's reward function. It passes no settings, so they come from TEXTMETRICS_REWARD."""
    return resident(settings).reward_func(queries, prompts, labels)
