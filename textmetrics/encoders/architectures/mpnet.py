"""MPNet (Song et al., 2020): BERT with a learned bias for each bucket of distances."""

from dataclasses import replace

import numpy as np

from textmetrics.encoders.architecture import Config, Positions, ReadTensor, usual_tables
from textmetrics.encoders.architectures.bert import BERT

# Where each of the 16 buckets of one direction begins: 0 to 7, then 8 × √2^k, rounded up.
_BUCKETS = [*range(8), 8, 12, 16, 23, 32, 46, 64, 91]


def _positions(config: Config, tensor: ReadTensor, reach: int) -> list[Positions]:
    distance = np.arange(-reach, reach + 1)
    bucket = np.searchsorted(_BUCKETS, abs(distance), "right") - 1 + len(_BUCKETS) * (distance > 0)
    bias = tensor("encoder.relative_attention_bias.weight")[bucket].T
    return [Positions(bias=bias)] * config["num_hidden_layers"]


ARCHITECTURES = (
    replace(
        BERT,
        model_types=("mpnet",),
        project=("attention.attn.q", "attention.attn.k", "attention.attn.v"),
        mix="attention.attn.o",
        first_norm="attention.LayerNorm",
        tables=lambda _: usual_tables("word", "position"),
        after_padding=True,
        positions=_positions,
        accepts=lambda config: config.get("pad_token_id", 1) == 1,
        prefix="mpnet.",
        head=None,
        pooler=None,
    ),
)
