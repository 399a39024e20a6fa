"""A model that writes text from text, through transformers."""

from __future__ import annotations

from typing import Any

from textmetrics.core.errors import InputError
from textmetrics.encoders.transformers_encoder import quietly, run_in_int8


def load_seq2seq(name: str) -> tuple[Any, Any]:
    """The network, with int8 products, and its tokenizer. ``name`` is on the hub, or a folder."""
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    try:
        with quietly():
            network, report = AutoModelForSeq2SeqLM.from_pretrained(
                name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except MemoryError:
        raise
    except Exception as error:  # the hub, pickle and the config's checks share no base
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"cannot load {name} as a sequence-to-sequence model ({cause}); check the name"
        ) from error
    if report["missing_keys"]:
        raise InputError(f"{name} has no weights to write text with; give a translation model")
    run_in_int8(network.eval().requires_grad_(False), name)
    return network, tokenizer
