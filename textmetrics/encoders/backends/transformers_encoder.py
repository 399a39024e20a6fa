"""Any other architecture, through transformers, in padded batches of similar lengths."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from textmetrics._native import encoder as native
from textmetrics.core.arrays import Ints
from textmetrics.core.errors import InputError
from textmetrics.core.ragged import Ragged, padded_runs
from textmetrics.encoders.backends.torch_runtime import torch_threads
from textmetrics.encoders.encoder import Encoder
from textmetrics.encoders.pairs import FramedPairs
from textmetrics.encoders.pretrained import load_model
from textmetrics.encoders.source import Model
from textmetrics.encoders.tuned import TunedModel
from textmetrics.encoders.view import Vectors

_CLOSING_NORMS = ("final_layer_norm", "final_norm", "ln_f", "norm", "layer_norm")


def _run_in_int8(module: Any) -> None:
    # GPT-2's Conv1D is a linear layer with its weight transposed.
    weight = (module.weight if isinstance(module, torch.nn.Linear) else module.weight.T).numpy()
    bias = np.zeros(len(weight), np.float32) if module.bias is None else module.bias.numpy()
    linear = native.Linear(weight, bias, True)

    def forward(x: torch.Tensor) -> torch.Tensor:
        out = linear.apply(x.reshape(-1, x.shape[-1]).numpy(), torch.get_num_threads())
        return torch.from_numpy(out).view(*x.shape[:-1], -1)

    module.forward = forward


def run_in_int8(network: Any, name: str) -> None:
    linears = [m for m in network.modules() if type(m).__name__ in ("Linear", "Conv1D")]
    if not linears:
        raise InputError(f"{name} has no layer that runs in int8; leave dtype out")
    for module in linears:
        _run_in_int8(module)


class TransformersEncoder(Encoder):
    """Layer n is what the model gives when cut after n layers, so a closing norm applies."""

    def __init__(self, model: Model, dtype: str, device: str) -> None:
        network = load_model(model, "float32" if dtype == "int8" else dtype)
        if isinstance(model, TunedModel):
            for name, weight in network.named_parameters():
                weight.copy_(torch.from_numpy(model.changed(name, weight.float().numpy)))
        self._network = network.to(device)
        self._device, self._name = device, model.name
        try:
            with torch_threads(None):
                self._study(model, 1e-4 if dtype in ("float32", "int8") else 3e-2)
        except InputError:
            raise
        except Exception as error:  # each architecture fails in its own way
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"{model.name} does not turn token ids into token vectors ({cause}); "
                "give a text encoder"
            ) from error
        if dtype == "int8":
            run_in_int8(network, model.name)

    def _study(self, model: Model, tolerance: float) -> None:
        """Find out, on one short text, which short cuts leave this architecture's vectors alone."""
        network = self._network
        self.depth, self.width = network.config.num_hidden_layers, network.config.hidden_size
        rows = getattr(network.get_input_embeddings(), "num_embeddings", model.tokenizer.size)
        if rows < model.tokenizer.size:
            raise model.unreadable("the weights", "the tokenizer has more pieces than the model")
        self._stack: tuple[Any, str, Any] | None = None
        norms = (getattr(network, name, None) for name in _CLOSING_NORMS)
        self._closing_norm = next((n for n in norms if isinstance(n, torch.nn.Module)), None)

        def agree(x: torch.Tensor, y: torch.Tensor) -> bool:
            return x.shape == y.shape and bool((x - y).abs().max() <= tolerance * y.abs().max())

        ids = model.tokenizer.tokenize(["a b c d e f"], 8)[0].values.astype(np.int64)[None]
        # transformers hooks the layers that it finds in the first call, so let it see them all.
        whole = self._states(ids, np.ones_like(ids), self.depth)
        # Convolutions and Fourier transforms, for two, read through the mask.
        padding = ((0, 0), (0, 4))
        padded = self._states(np.pad(ids, padding), np.pad(np.ones_like(ids), padding), self.depth)
        own = slice(ids.shape[1])
        self._masks_padding = agree(padded[-1][:, own], whole[-1][:, own])

        # ALBERT has no list of layers and XLM has several, so they run them all.
        stacks = [
            (parent, name, child)
            for parent in network.modules()
            for name, child in parent.named_children()
            if isinstance(child, torch.nn.ModuleList) and len(child) == self.depth
        ]
        if self.depth < 2 or not stacks:
            return
        parent, name, layers = self._stack = stacks[0]
        # A layer's vectors must not depend on whether another metric asks for a later one.
        norms = (m for m in (*network.children(), *parent.children()) if "Norm" in type(m).__name__)
        with suppress(IndexError, RuntimeError):
            cut = self._states(ids, np.ones_like(ids), 1)[1]
            for norm in (self._closing_norm, *reversed(list(norms))):
                if agree(whole[1] if norm is None else norm(whole[1]), cut):
                    self._closing_norm = norm
                    return
        setattr(parent, name, layers)
        self._stack = None

    def _states(self, ids: Ints, real: NDArray[Any], depth: int, **more: Any) -> Any:
        """The hidden states of a padded batch, at least up to layer ``depth``."""
        if self._stack:
            parent, name, whole = self._stack
            setattr(parent, name, whole[:depth])
        return self._network(
            input_ids=torch.from_numpy(ids).to(self._device),
            attention_mask=torch.from_numpy(real).to(self._device).long(),
            output_hidden_states=True,
            **more,
        ).hidden_states

    def batches(self, lengths: Ints, budget: int) -> Iterator[slice]:
        return padded_runs(lengths, budget, equal=not self._masks_padding)

    def run(
        self, ids: Ragged, layers: Collection[int], threads: int
    ) -> Iterator[tuple[int, Vectors]]:
        padded, real = ids.padded(getattr(self._network.config, "pad_token_id", 0) or 0)
        more = {}
        if isinstance(ids, FramedPairs) and getattr(self._network.config, "type_vocab_size", 0) > 1:
            segments = Ragged(ids.segments, ids.offsets).padded()[0]
            more["token_type_ids"] = torch.from_numpy(segments).to(self._device)
        with torch_threads(threads), torch.no_grad():
            states = self._states(padded, real, max(1, *layers), **more)
            mask = torch.from_numpy(real).to(self._device)
            found = []
            for layer in sorted(layers):
                hidden = states[layer][:, : real.shape[1]]
                if hidden.shape != (*real.shape, self.width):
                    raise InputError(
                        f"layer {layer} of {self._name} does not give a vector of {self.width} "
                        "numbers for each token; choose another with layers="
                    )
                hidden = hidden[mask]
                if self._closing_norm is not None and layer < len(states) - 1:
                    hidden = self._closing_norm(hidden)
                hidden = hidden.float()
                found.append((layer, hidden.numpy() if hidden.is_cpu else hidden))
        yield from found
