"""DeBERTa-v3 (He et al., 2021), whose attention compares content with relative positions."""

from dataclasses import replace

import numpy as np

from textmetrics._native import encoder as native
from textmetrics.encoders.architecture import Config, Head, Positions, ReadTensor, usual_tables
from textmetrics.encoders.architectures.bert import BERT

_EPSILON = 1e-7


def _accepts(config: Config) -> bool:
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


def _positions(config: Config, tensor: ReadTensor, reach: int) -> list[Positions]:
    table = tensor("encoder.rel_embeddings.weight").copy()
    norm = (tensor(f"encoder.LayerNorm.{part}") for part in ("weight", "bias"))
    native.Norm(next(norm), next(norm), config.get("layer_norm_eps", _EPSILON)).apply(table, 1)
    # Far distances share rows.
    buckets, longest = config["position_buckets"], config.get("max_relative_positions", -1)
    longest = longest if longest > 0 else config["max_position_embeddings"]
    distance, near = np.arange(-reach, reach + 1), buckets // 2
    ratio = (np.maximum(abs(distance), near) / near).astype(np.float32)
    far = np.ceil(np.log(ratio) / np.log(np.float32((longest - 1) / near)) * (near - 1)) + near
    bucket = np.where(abs(distance) <= near, distance, far * np.sign(distance))
    rows = np.clip(bucket + buckets, 0, 2 * buckets - 1).astype(np.int32)
    return [Positions(relative=(table, rows))] * config["num_hidden_layers"]


def _tables(config: Config) -> dict[str, str]:
    return usual_tables("word", *["token_type"] * bool(config.get("type_vocab_size")))


ARCHITECTURES = (
    replace(
        BERT,
        model_types=("deberta-v2",),
        project=tuple(f"{name}_proj" for name in BERT.project),
        tables=_tables,
        positions=_positions,
        accepts=_accepts,
        head=Head("pooler.dense", "gelu", ("classifier",)),
        pooler=None,
        usual_epsilon=_EPSILON,
    ),
)
