"""What a sentence-transformers model does before and after its encoder."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from textmetrics._native import encoder as native
from textmetrics.core.arrays import Floats
from textmetrics.core.errors import InputError
from textmetrics.core.ragged import Ragged
from textmetrics.core.storage import content_hash
from textmetrics.encoders import pinned
from textmetrics.encoders.source import Model, VectorFile

_OLDER_NAMES = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
_POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "cls": lambda x: x[0],
    "max": lambda x: x.max(axis=0),
    "mean": lambda x: x.mean(axis=0),
    "mean_sqrt_len_tokens": lambda x: x.sum(axis=0) / len(x) ** 0.5,
    "weightedmean": lambda x: np.average(x, axis=0, weights=np.arange(1, len(x) + 1)),
    "lasttoken": lambda x: x[-1],
}
_ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "Identity": lambda x: x,
    "ReLU": lambda x: np.maximum(x, 0),
    "Tanh": np.tanh,
}


def trained_length(model: Model) -> int | None:
    """The most tokens that a sentence encoder was trained to read at once."""
    if model.name in pinned.SENTENCE_TOKENS:
        return pinned.SENTENCE_TOKENS[model.name]
    if not has_modules(model):
        return None
    length = model.read_json("sentence_bert_config.json").get("max_seq_length")
    return min(length, model.max_tokens) if isinstance(length, int) and length >= 4 else None


def has_modules(model: Model | VectorFile) -> bool:
    """Whether it says how to pool. The default encoders are known, and need no further file."""
    if not isinstance(model, Model) or model.name in pinned.COMMITS:
        return False
    return model.file("modules.json") is not None


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


class SentenceModules:
    """``prompt`` is the name of one of the model's prompts, or a text; None takes its default."""

    def __init__(self, model: Model, width: int, prompt: str | None) -> None:
        self._model, self.width = model, width
        self._lower = model.read_json("sentence_bert_config.json").get("do_lower_case", False)
        settings = model.read_json("config_sentence_transformers.json")
        name = settings.get("default_prompt_name") if prompt is None else prompt
        self.prompt: str = (settings.get("prompts") or {}).get(name, prompt) or ""
        self.digest = ""
        self._modes, self._skipped = ["mean"], 0
        self._steps: list[Callable[[Floats], Floats]] = []
        try:
            path = model.file("modules.json")
            for module in json.loads(path.read_bytes())[1:] if path else ():
                self._add(module["type"].rpartition(".")[2], module["path"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"the sentence-transformers modules of {model.name} cannot be followed ({error}); "
                "give pooling=mean, max or first"
            ) from error

    def _add(self, kind: str, folder: str) -> None:
        model = self._model
        config: dict[str, Any] = (
            {} if kind == "Normalize" else model.read_json(f"{folder}/config.json")
        )
        weights = self._weights(folder) if kind == "Dense" else {}
        self.digest = content_hash({"before": self.digest, kind: config}, weights)
        if kind == "Pooling":
            modes = [new for old, new in _OLDER_NAMES.items() if config.get(f"pooling_mode_{old}")]
            modes = config.get("pooling_mode", modes or "mean")
            self._modes = [modes] if isinstance(modes, str) else modes
            self.width *= len([_POOLINGS[mode] for mode in self._modes])
            if self.prompt and not config.get("include_prompt", True):
                ids = model.tokenizer.tokenize([self.prompt], model.max_tokens)[0]
                self._skipped = len(ids.values) - len(model.tokenizer.suffix)
        elif kind == "Dense":
            weight = weights["linear.weight"]
            linear = native.Linear(weight, weights.get("linear.bias", np.zeros(len(weight))), False)
            activation = _ACTIVATIONS[config["activation_function"].rpartition(".")[2]]
            self._steps.append(lambda x: activation(linear.apply(x, 1)))
            self.width = len(weight)
        elif kind == "Normalize":
            self._steps.append(_unit)
        else:
            raise ValueError(f"it has a module {kind}")

    def _weights(self, folder: str) -> dict[str, Floats]:
        if path := self._model.file(f"{folder}/model.safetensors"):
            from safetensors.numpy import load_file

            return load_file(path)
        import torch

        path = self._model.file(f"{folder}/pytorch_model.bin")
        stored = torch.load(path, "cpu", weights_only=True) if path else {}
        return {name: weight.float().numpy() for name, weight in stored.items()}

    def spell(self, text: str) -> str:
        text = self.prompt + text
        return text.lower() if self._lower else text

    def pool(self, vectors: Floats, rows: Ragged) -> Floats:
        """A vector for each text, whose tokens have ``vectors[rows[i]]``; zeros if it has none."""
        pooled, filled = np.zeros((len(rows), self.width), np.float32), np.flatnonzero(rows.lengths)
        if len(filled):
            tokens = (vectors[own[min(self._skipped, len(own) - 1) :]] for own in rows if len(own))
            found = [np.concatenate([_POOLINGS[mode](x) for mode in self._modes]) for x in tokens]
            result = np.array(found, np.float32)
            for step in self._steps:
                result = step(result)
            pooled[filled] = result
        return pooled
