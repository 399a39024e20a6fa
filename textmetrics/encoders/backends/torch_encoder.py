"""The packed forward pass in PyTorch, for accelerators and 16-bit floats."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import torch
from torch import Tensor, nn

from textmetrics.core.ragged import Ragged
from textmetrics.encoders.backends.packed import PackedEncoder
from textmetrics.encoders.backends.torch_layer import Embeddings, Layer, Padding, layer_norm
from textmetrics.encoders.backends.torch_runtime import torch_threads
from textmetrics.encoders.source import Model
from textmetrics.encoders.view import Vectors
from textmetrics.encoders.weights import Affine, PackedWeights


class _Product(nn.Module):
    def __init__(self, pair: Affine, dtype: torch.dtype, device: str) -> None:
        super().__init__()
        self._weight, self._bias = (torch.tensor(p, dtype=dtype, device=device) for p in pair)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x.to(self._weight.dtype), self._weight, self._bias)


class TorchEncoder(PackedEncoder):
    """Products in ``dtype``; the residual stream and its norms stay in float32."""

    def __init__(self, model: Model, dtype: str, device: str) -> None:
        super().__init__(model, dtype)
        weights = PackedWeights(model)
        self._device, closing = device, weights.closing_norm()
        self._close = layer_norm(closing, weights.epsilon, device) if closing else nn.Identity()
        self._close.requires_grad_(False)
        # For a GPU, looking layer 0 up on the CPU would take longer than all the others.
        self._embeddings = None if device == "cpu" else Embeddings(weights, device)

    def _load_layer(self, weights: PackedWeights, index: int) -> Layer:
        def linear(pair: Affine) -> _Product:
            return _Product(pair, getattr(torch, self._dtype), self._device)

        with torch_threads(None):
            return Layer(weights, index, linear, self._device).eval()

    def _first(self, ids: Ragged, threads: int) -> Tensor:
        if self._embeddings is None:
            return torch.from_numpy(self._embed(ids, threads))
        return self._embeddings(ids)

    def run(
        self, ids: Ragged, layers: Collection[int], threads: int
    ) -> Iterator[tuple[int, Vectors]]:
        padding = Padding.of(ids, self._device)
        with torch.no_grad():
            hidden = self._first(ids, threads)
        for index in range(max(layers) + 1):
            if index > 0:
                with torch_threads(threads), torch.no_grad():
                    hidden = self._layers[index - 1](hidden, padding)
            if index in layers:
                closed = self._close(hidden)
                yield index, closed.numpy() if closed.is_cpu else closed
