"""The weights of the BERT family under one set of names."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics._native import encoder as native
from textmetrics.core.ragged import Ragged
from textmetrics.encoders.source import OFFSET_POSITIONS, Model
from textmetrics.ngrams.layers import Floats

Pair = tuple[Floats, Floats]  # weight and bias, or gain and shift

_REST = (
    "attention.output.dense",
    "attention.output.LayerNorm",
    "intermediate.dense",
    "output.dense",
    "output.LayerNorm",
)
_BERT = ("encoder.layer", *(f"attention.self.{x}" for x in ("query", "key", "value")), *_REST)
_LAYER_NAMES = {
    "bert": _BERT,
    "roberta": _BERT,
    "xlm-roberta": _BERT,
    "camembert": _BERT,
    "deberta-v2": ("encoder.layer", *(f"{name}_proj" for name in _BERT[1:4]), *_REST),
    "distilbert": (
        "transformer.layer",
        *(f"attention.{x}_lin" for x in ("q", "k", "v", "out")),
        *("sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"),
    ),
}


def is_bert_family(config: dict[str, Any]) -> bool:
    """Whether the packed forward pass computes exactly this architecture."""
    plain = bool(
        config.get("model_type") in _LAYER_NAMES
        and config.get("hidden_act", config.get("activation")) == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        # Where the config leaves a size out, transformers knows the default.
        and (config.get("num_hidden_layers") or config.get("n_layers"))
        and (config.get("num_attention_heads") or config.get("n_heads"))
        and not any(config.get(key) for key in ("is_decoder", "auto_map", "quantization_config"))
    )
    if not plain or config["model_type"] != "deberta-v2":
        return plain
    kinds = config.get("pos_att_type") or []
    return bool(
        config.get("relative_attention")
        and config.get("share_att_key")
        and config.get("position_buckets", 0) > 0
        and config.get("norm_rel_ebd") == "layer_norm"
        and sorted(kinds.split("|") if isinstance(kinds, str) else kinds) == ["c2p", "p2c"]
        and not config.get("position_biased_input", True)
        and not config.get("conv_kernel_size")
        and config.get("embedding_size", config["hidden_size"]) == config["hidden_size"]
    )


def positions_of(ids: Ragged, padding_id: int | None) -> NDArray[np.int64]:
    """Each token's row of the position table; see ``BertWeights.padding_id``."""
    if padding_id is None:
        return ids.positions()
    real = ids.values != padding_id
    positions = np.full(len(real), padding_id)
    positions[real] += ids.select(real).positions() + 1
    return positions


@dataclass(frozen=True)
class LayerWeights:
    project: Pair  # queries, keys and values
    mix: Pair
    first_norm: Pair
    expand: Pair
    reduce: Pair
    second_norm: Pair


class BertWeights:
    def __init__(self, model: Model) -> None:
        self._model, self._tensors = model, model.tensors()
        config = self._config = model.config
        self.relative = config["model_type"] == "deberta-v2"
        self.depth: int = config.get("num_hidden_layers") or config["n_layers"]
        self.heads: int = config.get("num_attention_heads") or config["n_heads"]
        self.epsilon: float = config.get("layer_norm_eps", 1e-7 if self.relative else 1e-12)
        # RoBERTa's positions count from this id, and skip it.
        offset = config["model_type"] in OFFSET_POSITIONS
        self.padding_id: int | None = config.get("pad_token_id", 1) if offset else None

    def tensor(self, name: str) -> Floats:
        if name not in self._tensors:
            raise self._model.unreadable("the weights", f"{name} is missing")
        return self._tensors[name]()

    def pair(self, name: str) -> Pair:
        return self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")

    def embedding(self, kind: str) -> Floats | None:
        name = f"embeddings.{kind}_embeddings.weight"
        # DeBERTa's checkpoints carry tables that it does not use.
        if kind == "word":
            used = True
        elif kind == "position":
            used = not self.relative
        elif self._config["model_type"] == "distilbert":
            used = False
        else:
            used = self._config.get("type_vocab_size", not self.relative)
        return self.tensor(name) if used else None

    def layer_names(self, index: int) -> list[str]:
        """Queries, keys and values, then the rest of :class:`LayerWeights`."""
        stack, *names = _LAYER_NAMES[self._config["model_type"]]
        return [f"{stack}.{index}.{name}" for name in names]

    def layer(self, index: int) -> LayerWeights:
        pairs = [self.pair(name) for name in self.layer_names(index)]
        weight, bias = (np.concatenate(parts) for parts in zip(*pairs[:3], strict=True))
        return LayerWeights((weight, bias), *pairs[3:])

    def relative_table(self) -> Floats:
        """DeBERTa's vectors of relative positions, normalised."""
        table = self.tensor("encoder.rel_embeddings.weight").copy()
        native.Norm(*self.pair("encoder.LayerNorm"), self.epsilon).apply(table, 1)
        return table

    def relative_positions(self) -> NDArray[np.int32]:
        """DeBERTa's table row for each distance from -reach to reach; far ones share rows."""
        buckets, reach = self._config["position_buckets"], self._model.max_tokens
        longest = self._config.get("max_relative_positions", -1)
        longest = longest if longest > 0 else self._config["max_position_embeddings"]
        distance, near = np.arange(-reach, reach + 1), buckets // 2
        ratio = (np.maximum(abs(distance), near) / near).astype(np.float32)
        far = np.ceil(np.log(ratio) / np.log(np.float32((longest - 1) / near)) * (near - 1)) + near
        bucket = np.where(abs(distance) <= near, distance, far * np.sign(distance))
        return np.clip(bucket + buckets, 0, 2 * buckets - 1).astype(np.int32)
