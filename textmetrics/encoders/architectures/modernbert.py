"""ModernBERT (Warner et al., 2024): rotary positions, norms first, a gate, and local attention."""

import numpy as np

from textmetrics.encoders.architecture import Architecture, Config, Positions, ReadTensor

_FULL, _LOCAL = "full_attention", "sliding_attention"


def _accepts(config: Config) -> bool:
    ropes = (config.get("rope_parameters") or {}).values()
    plain = all(isinstance(r, dict) and r.get("rope_type", "default") == "default" for r in ropes)
    return (
        plain and not config.get("rope_scaling") and config.get("local_rope_theta", 1) is not None
    )


def _positions(config: Config, tensor: ReadTensor, reach: int) -> list[Positions]:
    width = config["hidden_size"] // config["num_attention_heads"]

    def of_kind(kind: str, older_key: str, usual: float, reach: int | None) -> Positions:
        rope = (config.get("rope_parameters") or {}).get(kind, {})
        theta = rope.get("rope_theta", config.get(older_key, usual))
        # Rounded where transformers rounds, since a late token multiplies any difference.
        powers = theta ** (np.arange(0, width, 2, dtype=np.float32) / np.float32(width)).astype(
            float
        )
        return Positions(frequencies=1 / powers.astype(np.float32), reach=reach)

    kinds = {
        _FULL: of_kind(_FULL, "global_rope_theta", 160_000, None),
        _LOCAL: of_kind(
            _LOCAL, "local_rope_theta", 10_000, config.get("local_attention", 128) // 2
        ),
    }
    every, depth = config.get("global_attn_every_n_layers", 3), config["num_hidden_layers"]
    layers = config.get("layer_types") or [_LOCAL if n % every else _FULL for n in range(depth)]
    return [kinds[kind] for kind in layers]


ARCHITECTURES = (
    Architecture(
        model_types=("modernbert",),
        layer="layers.{}",
        project=("attn.Wqkv",),
        mix="attn.Wo",
        first_norm="attn_norm",
        expand="mlp.Wi",
        reduce="mlp.Wo",
        second_norm="mlp_norm",
        tables=lambda _: {"word": "embeddings.tok_embeddings"},
        embedding_norm="embeddings.norm",
        biased=False,
        gated=True,
        closing_norm="final_norm",
        positions=_positions,
        accepts=_accepts,
        prefix="model.",
        activation_key="hidden_activation",
        epsilon_key="norm_eps",
        usual_epsilon=1e-5,
    ),
)
