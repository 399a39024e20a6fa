"""Models that write text, through transformers and with its own tokenizers."""

from __future__ import annotations

from typing import Any

import torch
import transformers

from textmetrics.core.errors import InputError
from textmetrics.encoders import pinned
from textmetrics.encoders.pretrained import quietly


def load_writer(name: str, kind: str, cure: str) -> tuple[Any, Any]:
    """The tokenizer, and the network of the class ``AutoModelFor{kind}``."""
    options = {"revision": pinned.COMMITS.get(name), "trust_remote_code": False}
    try:
        with quietly():
            network, report = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(
                name, dtype=torch.float32, output_loading_info=True, **options
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
        if report["missing_keys"]:
            raise ValueError(f"{min(report['missing_keys'])} is missing")
    except MemoryError:
        raise
    except Exception as error:  # the hub, safetensors and the config's checks share no base
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot load {name} as a {kind} model ({cause}); {cure}") from error
    return tokenizer, network.eval().requires_grad_(False)
