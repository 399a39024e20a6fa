"""Loading a ``Model`` through transformers."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from textmetrics.encoders.backends.torch_runtime import torch_threads


@contextmanager
def quietly() -> Iterator[None]:
    """For loading: an unused task head is expected, and the callers refuse missing weights."""
    from transformers.utils import logging

    with torch_threads(None):
        verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            yield
        finally:
            logging.set_verbosity(verbosity)
            if bars:
                logging.enable_progress_bar()


@contextmanager
def _apart_from_the_trainer() -> Iterator[None]:
    """Under FSDP, transformers would load weights on rank 0 alone, and under ZeRO-3 shard them."""
    deepspeed = sys.modules.get("transformers.integrations.deepspeed")
    sharding = getattr(deepspeed, "_hf_deepspeed_config_weak_ref", lambda: None)
    config, fsdp = sharding and sharding(), os.environ.pop("ACCELERATE_USE_FSDP", None)
    if deepspeed and config:
        deepspeed.unset_hf_deepspeed_config()
    try:
        yield
    finally:
        if deepspeed and config:
            deepspeed.set_hf_deepspeed_config(config)
        if fsdp is not None:
            os.environ["ACCELERATE_USE_FSDP"] = fsdp


def load_pretrained(auto_class: str, model: Any, dtype: str) -> tuple[Any, list[str]]:
    """What one of transformers' auto classes loads, and the weights that it did not find."""
    import transformers

    try:
        with quietly(), _apart_from_the_trainer():
            network, report = getattr(transformers, auto_class).from_pretrained(
                model.name,
                dtype=getattr(torch, dtype),
                output_loading_info=True,
                trust_remote_code=False,
                **model.hub_options,
            )
    except MemoryError:
        raise
    except Exception as error:  # pickle, safetensors and the config's checks share no base
        raise model.unreadable("the weights", error) from error
    return network, list(report["missing_keys"])


def load_model(model: Any, dtype: str) -> Any:
    """The bare model; of an encoder-decoder, the encoder."""
    network, absent = load_pretrained("AutoModel", model, dtype)
    if missing := [k for k in absent if not k.startswith(("pooler.", "decoder."))]:
        raise model.unreadable("the weights", f"{min(missing)} is missing")
    # T5's encoder, saved alone, is not marked as half of an encoder-decoder.
    if (
        network.config.is_encoder_decoder
        or {"encoder", "decoder"} <= dict(network.named_children()).keys()
    ):
        network = network.get_encoder()
    return network.eval().requires_grad_(False)
