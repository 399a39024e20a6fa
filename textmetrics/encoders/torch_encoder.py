"""The packed forward pass in PyTorch, for accelerators and 16-bit floats."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import groupby

import numpy as np
import torch
from torch.nn import functional

from textmetrics.core.ragged import Ragged
from textmetrics.encoders.bert_weights import BertWeights, Pair, positions_of
from textmetrics.encoders.packed_encoder import PackedEncoder
from textmetrics.encoders.pairs import segments_of
from textmetrics.encoders.source import Model
from textmetrics.encoders.torch_runtime import torch_threads
from textmetrics.encoders.view import Vectors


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


class TorchEmbeddings:
    """Layer 0 on a GPU, where looking it up on the CPU would take longer than all the others."""

    def __init__(self, weights: BertWeights, device: str) -> None:
        tables = {kind: weights.embedding(kind) for kind in ("word", "token_type", "position")}
        self._tables = {
            kind: torch.tensor(table, device=device)
            for kind, table in tables.items()
            if table is not None
        }
        self._norm = [torch.tensor(p, device=device) for p in weights.pair("embeddings.LayerNorm")]
        self._epsilon, self._padding_id, self._device = weights.epsilon, weights.padding_id, device

    def __call__(self, ids: Ragged) -> torch.Tensor:
        last_segment = len(self._tables.get("token_type", [0])) - 1
        rows = {
            "word": ids.values,
            "token_type": np.minimum(segments_of(ids), last_segment),
            "position": positions_of(ids, self._padding_id),
        }
        wanted = np.stack(np.broadcast_arrays(*(rows[kind] for kind in self._tables)))
        uploaded = torch.tensor(wanted, dtype=torch.int64, device=self._device)
        hidden, *others = map(functional.embedding, uploaded, self._tables.values())
        for other in others:
            hidden += other
        gain, shift = self._norm
        return functional.layer_norm(hidden, gain.shape, gain, shift, self._epsilon)


class TorchEncoder(PackedEncoder):
    def __init__(self, model: Model, dtype: str, device: str) -> None:
        super().__init__(model, dtype)
        self._device = device
        self._embeddings = None if device == "cpu" else TorchEmbeddings(BertWeights(model), device)

    def _load_layer(self, weights: BertWeights, index: int) -> TorchLayer:
        with torch_threads(None):
            return TorchLayer(weights, index, getattr(torch, self._dtype), self._device)

    def run(
        self, ids: Ragged, layers: Collection[int], threads: int
    ) -> Iterator[tuple[int, Vectors]]:
        # Texts of one length attend in one call, with no mask.
        runs = [(len(list(texts)), length) for length, texts in groupby(ids.lengths.tolist())]
        if self._embeddings:
            hidden = self._embeddings(ids)
        else:
            hidden = torch.from_numpy(self._embed(ids, threads))
        for index in range(max(layers) + 1):
            if index > 0:
                with torch_threads(threads), torch.no_grad():
                    hidden = self._layers[index - 1](hidden, runs)
            if index in layers:
                yield index, hidden.numpy() if hidden.is_cpu else hidden
