"""Any other architecture, through transformers, in padded batches of similar lengths."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from textmetrics._native import encoder as native
from textmetrics.core.errors import InputError
from textmetrics.core.ragged import Ragged
from textmetrics.encoders.encoder import Encoder
from textmetrics.encoders.source import Model
from textmetrics.encoders.torch_runtime import torch_threads
from textmetrics.ngrams.layers import Floats

_CLOSING_NORMS = ("final_layer_norm", "final_norm", "ln_f", "norm", "layer_norm")


def load_model(model: Model, dtype: str) -> Any:
    """The bare model; of an encoder-decoder, the encoder."""
    from transformers import AutoModel
    from transformers.utils import logging

    with torch_threads(None):
        # An unused task head is expected, and missing weights are refused below.
        verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            network, report = AutoModel.from_pretrained(
                model.name,
                dtype=getattr(torch, dtype),
                output_loading_info=True,
                trust_remote_code=False,
                **model.hub_options,
            )
        except (OSError, ValueError, RuntimeError) as error:
            raise model.unreadable("the weights", error) from error
        finally:
            logging.set_verbosity(verbosity)
            if bars:
                logging.enable_progress_bar()
    if missing := [k for k in report["missing_keys"] if not k.startswith(("pooler.", "decoder."))]:
        raise model.unreadable("the weights", f"{min(missing)} is missing")
    network = network.get_encoder() if network.config.is_encoder_decoder else network
    return network.eval().requires_grad_(False)


def _run_in_int8(module: Any) -> None:
    # GPT-2's Conv1D is a linear layer with its weight transposed.
    weight = (module.weight if isinstance(module, torch.nn.Linear) else module.weight.T).numpy()
    bias = np.zeros(len(weight), np.float32) if module.bias is None else module.bias.numpy()
    linear = native.Linear(weight, bias, True)

    def forward(x: torch.Tensor) -> torch.Tensor:
        out = linear.apply(x.reshape(-1, x.shape[-1]).numpy(), torch.get_num_threads())
        return torch.from_numpy(out).view(*x.shape[:-1], -1)

    module.forward = forward


class TransformersEncoder(Encoder):
    """Layer n is what the model gives when cut after n layers, so a closing norm applies."""

    def __init__(self, model: Model, dtype: str, device: str) -> None:
        network = self._network = load_model(model, "float32" if dtype == "int8" else dtype).to(
            device
        )
        self._device = device
        self.depth, self.width = network.config.num_hidden_layers, network.config.hidden_size
        # ALBERT, for one, has no list of layers, and runs them all.
        self._stack = next(
            (
                (parent, name, child)
                for parent in network.modules()
                for name, child in parent.named_children()
                if isinstance(child, torch.nn.ModuleList) and len(child) == self.depth
            ),
            None,
        )
        norms = (getattr(network, name, None) for name in _CLOSING_NORMS)
        self._closing_norm = next((n for n in norms if isinstance(n, torch.nn.Module)), None)
        # transformers hooks the layers that it finds in the first call, so let it see them all.
        with torch_threads(None):
            network(
                input_ids=torch.zeros(1, 4, dtype=torch.long, device=device),
                output_hidden_states=True,
            )
        if dtype == "int8":
            linears = [m for m in network.modules() if type(m).__name__ in ("Linear", "Conv1D")]
            if not linears:
                raise InputError(f"{model.name} has no layer that runs in int8; leave dtype out")
            for module in linears:
                _run_in_int8(module)

    def batches(self, lengths: NDArray[np.int64], budget: int) -> Iterator[slice]:
        start = 0
        while start < len(lengths):
            stop = min(len(lengths), start + max(1, budget // int(lengths[start])))
            yield slice(start, stop)
            start = stop

    def run(
        self, ids: Ragged, layers: Collection[int], threads: int
    ) -> Iterator[tuple[int, Floats]]:
        real = np.arange(ids.lengths.max()) < ids.lengths[:, None]
        padded = np.full(real.shape, getattr(self._network.config, "pad_token_id", 0) or 0)
        padded[real] = ids.values
        with torch_threads(threads), torch.no_grad():
            if self._stack:
                parent, name, whole = self._stack
                setattr(parent, name, whole[: max(1, *layers)])
            mask = torch.from_numpy(real).to(self._device)
            states = self._network(
                input_ids=torch.from_numpy(padded).to(self._device),
                attention_mask=mask.long(),
                output_hidden_states=True,
            ).hidden_states
            found = []
            for layer in sorted(layers):
                hidden = states[layer][:, : mask.shape[1]][mask]
                if self._closing_norm is not None and layer < len(states) - 1:
                    hidden = self._closing_norm(hidden)
                found.append((layer, hidden.float().cpu().numpy()))
        yield from found
