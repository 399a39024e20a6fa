"""What has to be known of a family of encoders to run it on the packed kernels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from textmetrics.core.arrays import Floats, Ids

Config = dict[str, Any]
ReadTensor = Callable[[str], Floats]


class Positions(NamedTuple):
    """What one layer's attention knows of where tokens stand. Distances are centred on 0.

    Attributes:
        relative: DeBERTa's vectors of relative positions, and the row of each distance i - j.
        bias: [heads, distances]: what is added to the score of key j for query i, by j - i.
        frequencies: For rotary positions, each pair of coordinates' angle per token.
        reach: The furthest that a token attends, if not everywhere.
    """

    relative: tuple[Floats, Ids] | None = None
    bias: Floats | None = None
    frequencies: Floats | None = None
    reach: int | None = None


class Head(NamedTuple):
    """A sequence classifier's pooling layer, its activation, and the names of its output layer."""

    pool: str
    activation: str
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class Architecture:
    """Tensors are named without ``.weight`` and ``.bias``. A bias may be absent if not ``biased``.

    Attributes:
        model_types: The values of ``model_type`` in config.json.
        layer: What the names of a layer's tensors begin with; ``{}`` is its number.
        project: Queries, keys and values, or one tensor that holds all three.
        gated: Whether the second half of ``expand`` multiplies the GELU of the first.
        closing_norm: In a model whose norms come before attention and feed-forward, the last one.
            Its first layer has no norm before attention.
        tables: The names of the ``word``, ``position`` and ``token_type`` embeddings in use.
        after_padding: Whether positions count from the padding id, and skip it.
        positions: From the config, the tensors and the most tokens, a record for each layer.
        accepts: Whether a config has no variation that this record does not describe.
        prefix: What the names begin with under a task head.
        head: The classifier that reads the first token, if the family's does.
        pooler: The layer between the first token and a tanh, if the bare model has one.
    """

    model_types: tuple[str, ...]
    layer: str
    project: tuple[str, ...]
    mix: str
    first_norm: str
    expand: str
    reduce: str
    second_norm: str
    tables: Callable[[Config], dict[str, str]]
    embedding_norm: str = "embeddings.LayerNorm"
    biased: bool = True
    gated: bool = False
    closing_norm: str | None = None
    after_padding: bool = False
    positions: Callable[[Config, ReadTensor, int], list[Positions]] | None = None
    accepts: Callable[[Config], bool] = bool
    prefix: str = ""
    head: Head | None = None
    pooler: str | None = None
    depth_key: str = "num_hidden_layers"
    heads_key: str = "num_attention_heads"
    activation_key: str = "hidden_act"
    epsilon_key: str = "layer_norm_eps"
    usual_epsilon: float = 1e-12


def usual_tables(*kinds: str) -> dict[str, str]:
    return {kind: f"embeddings.{kind}_embeddings" for kind in kinds}
