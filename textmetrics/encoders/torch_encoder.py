"""The packed forward pass in PyTorch, for accelerators and 16-bit floats."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import groupby

import torch
from torch.nn import functional

from textmetrics.core.ragged import Ragged
from textmetrics.encoders.bert_weights import BertWeights, Pair
from textmetrics.encoders.packed_encoder import PackedEncoder
from textmetrics.encoders.source import Model
from textmetrics.encoders.torch_runtime import torch_threads
from textmetrics.ngrams.layers import Floats


class TorchLayer:
    """Products in ``dtype``; the residual stream and its norms stay in float32."""

    def __init__(self, weights: BertWeights, index: int, dtype: torch.dtype, device: str) -> None:
        def move(pair: Pair, to: torch.dtype) -> list[torch.Tensor]:
            return [torch.tensor(part, dtype=to, device=device) for part in pair]

        w = weights.layer(index)
        self._project, self._mix = move(w.project, dtype), move(w.mix, dtype)
        self._expand, self._reduce = move(w.expand, dtype), move(w.reduce, dtype)
        self._norms = move(w.first_norm, torch.float32), move(w.second_norm, torch.float32)
        self._heads, self._epsilon, self._dtype = weights.heads, weights.epsilon, dtype

    def __call__(self, hidden: torch.Tensor, runs: list[tuple[int, int]]) -> torch.Tensor:
        projected = functional.linear(hidden.to(self._dtype), *self._project)
        contexts = []
        for block, (texts, length) in zip(
            projected.split([n * m for n, m in runs]), runs, strict=True
        ):
            query, key, value = block.view(texts, length, 3, self._heads, -1).permute(2, 0, 3, 1, 4)
            context = functional.scaled_dot_product_attention(query, key, value)
            contexts.append(context.transpose(1, 2).reshape(texts * length, -1))
        hidden = self._norm(0, hidden + functional.linear(torch.cat(contexts), *self._mix))
        inner = functional.gelu(functional.linear(hidden.to(self._dtype), *self._expand))
        return self._norm(1, hidden + functional.linear(inner, *self._reduce))

    def _norm(self, which: int, hidden: torch.Tensor) -> torch.Tensor:
        gain, shift = self._norms[which]
        return functional.layer_norm(hidden, gain.shape, gain, shift, self._epsilon)


class TorchEncoder(PackedEncoder):
    def __init__(self, model: Model, dtype: str, device: str) -> None:
        super().__init__(model, dtype)
        self._device = device

    def _load_layer(self, weights: BertWeights, index: int) -> TorchLayer:
        with torch_threads(None):
            return TorchLayer(weights, index, getattr(torch, self._dtype), self._device)

    def run(
        self, ids: Ragged, layers: Collection[int], threads: int
    ) -> Iterator[tuple[int, Floats]]:
        # Texts of one length attend in one call, with no mask.
        runs = [(len(list(texts)), length) for length, texts in groupby(ids.lengths.tolist())]
        embedded = self._embed(ids, threads)
        yield 0, embedded
        hidden = torch.from_numpy(embedded).to(self._device)
        for index in range(max(layers)):
            with torch_threads(threads), torch.no_grad():
                hidden = self._layers[index](hidden, runs)
            if index + 1 in layers:
                yield index + 1, hidden.cpu().numpy()
