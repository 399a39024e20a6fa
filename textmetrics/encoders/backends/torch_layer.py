"""An encoder's layers in PyTorch, on packed tokens. Only attention is padded."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from textmetrics.core.arrays import Ids
from textmetrics.core.ragged import Ragged
from textmetrics.encoders.pairs import segments_of
from textmetrics.encoders.weights import Affine, PackedWeights, positions_of


class Padding(NamedTuple):
    """How packed tokens lie in a few [texts, longest] grids, each for texts of like length.

    ``tokens`` fills the grids' cells, one grid after another; a gap repeats the text's last token.
    ``real`` has each grid's mask, and ``cells`` each token's cell.
    """

    tokens: Tensor
    real: list[Tensor]
    cells: Tensor

    @classmethod
    def of(cls, ids: Ragged, device: str) -> Padding:
        classes = np.floor(2.5 * np.log2(np.maximum(ids.lengths, 16)))
        grids, masks = [], []
        for size in np.unique(classes):
            starts, lengths = (
                part[classes == size, None] for part in (ids.offsets[:-1], ids.lengths)
            )
            columns = np.arange(lengths.max())
            grids.append((starts + np.minimum(columns, lengths - 1)).ravel())
            masks.append(columns < lengths)
        tokens = np.concatenate(grids)
        cells = np.unique(tokens, return_index=True)[1]
        moved = [torch.tensor(array, device=device) for array in (tokens, cells, *masks)]
        return cls(moved[0], moved[2:], moved[1])


class Relative(NamedTuple):
    """DeBERTa's vectors of relative positions, and the row of each distance, centred on 0.

    ``rows`` stays on the CPU, since its values decide shapes.
    """

    table: Tensor
    rows: Ids

    def within(self, longest: int) -> Relative:
        """Only the distances that a text of this length has."""
        middle = len(self.rows) // 2
        rows = self.rows[middle - longest + 1 : middle + longest]
        return Relative(self.table[int(rows[0]) : int(rows[-1]) + 1], rows - rows[0])


def holding(module: nn.Module, pair: Affine, device: str) -> nn.Module:
    """``module`` with this weight and bias."""
    module.weight, module.bias = (nn.Parameter(torch.tensor(part, device=device)) for part in pair)
    return module


def layer_norm(pair: Affine, epsilon: float, device: str) -> nn.Module:
    return holding(nn.LayerNorm(len(pair[0]), epsilon), pair, device)


class Embeddings(nn.Module):
    """Layer 0."""

    def __init__(self, weights: PackedWeights, device: str) -> None:
        super().__init__()
        self.tables = nn.ParameterDict(
            [(k, torch.tensor(weights.tensor(n), device=device)) for k, n in weights.tables.items()]
        )
        self.norm = layer_norm(weights.affine(weights.embedding_norm), weights.epsilon, device)
        self._padding_id, self._device = weights.padding_id, device

    def forward(self, ids: Ragged) -> Tensor:
        last_segment = len(self.tables.get("token_type", [0])) - 1
        rows = {
            "word": ids.values,
            "token_type": np.minimum(segments_of(ids), last_segment),
            "position": positions_of(ids, self._padding_id),
        }
        wanted = np.stack(np.broadcast_arrays(*(rows[kind] for kind in self.tables)))
        uploaded = torch.tensor(wanted, dtype=torch.int64, device=self._device)
        return self.norm(sum(map(functional.embedding, uploaded, self.tables.values())))


class Layer(nn.Module):
    """``linear`` makes each of the four linear maps. The residual stream stays in float32."""

    def __init__(
        self,
        weights: PackedWeights,
        index: int,
        linear: Callable[[Affine], nn.Module],
        device: str,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()

        w = weights.layer(index)
        self.project, self.mix = linear(w.project), linear(w.mix)
        self.expand, self.reduce = linear(w.expand), linear(w.reduce)
        self.first_norm: nn.Module = nn.Identity()
        if w.first_norm:
            self.first_norm = layer_norm(w.first_norm, weights.epsilon, device)
        self.second_norm = layer_norm(w.second_norm, weights.epsilon, device)
        self.dropout = nn.Dropout(dropout)
        self._heads, self._gated = weights.heads, weights.architecture.gated
        self._norms_first = weights.architecture.closing_norm is not None
        relative, bias, frequencies, self._reach = w.positions
        self._relative = relative and Relative(
            torch.tensor(relative[0], device=device), relative[1]
        )
        self._bias, self._frequencies = (
            None if part is None else torch.tensor(part, device=device)
            for part in (bias, frequencies)
        )

    def forward(self, hidden: Tensor, padding: Padding, rows: Tensor | None = None) -> Tensor:
        """The next layer's input: for every token, or only for ``rows``."""
        cells = self.project(self.first_norm(hidden) if self._norms_first else hidden)
        cells = cells.index_select(0, padding.tokens)
        grids = cells.split([real.numel() for real in padding.real])
        positions = self._positions(max(real.shape[1] for real in padding.real))
        context = torch.cat(
            [self._attend(*grid, positions) for grid in zip(grids, padding.real, strict=True)]
        )
        context = context.index_select(0, padding.cells if rows is None else padding.cells[rows])
        hidden = hidden if rows is None else hidden[rows]
        hidden = hidden + self.dropout(self.mix(context))
        if self._norms_first:
            return hidden + self._feed_forward(self.second_norm(hidden))
        hidden = self.first_norm(hidden)
        return self.second_norm(hidden + self._feed_forward(hidden))

    def _feed_forward(self, hidden: Tensor) -> Tensor:
        inner, *gate = self.expand(hidden).chunk(1 + self._gated, -1)
        inner = functional.gelu(inner) * gate[0] if gate else functional.gelu(inner)
        return self.dropout(self.reduce(inner))

    def _attend(self, grid: Tensor, real: Tensor, positions: Relative | None) -> Tensor:
        texts, longest = real.shape
        parts = grid.view(texts, longest, 3, self._heads, -1).unbind(2)
        query, key, value = (part.transpose(1, 2) for part in parts)
        mask, places = real[:, None, None], torch.arange(longest, device=grid.device)
        if self._frequencies is not None:
            query, key = (_rotated(x, places[:, None] * self._frequencies) for x in (query, key))
        if self._reach is not None and longest > self._reach:
            # Padding attends to itself, since a row with nothing to attend to gives NaN.
            away = (places - places[:, None]).abs()
            mask = mask & (away <= self._reach) | (away == 0)
        if self._bias is not None:
            bias = self._bias[:, places - places[:, None] + self._bias.shape[1] // 2]
            mask = torch.where(mask, bias.to(query.dtype), -math.inf)
        scale = 1 / math.sqrt(query.shape[-1] * (3 if positions else 1))
        if positions:
            mask = (_by_position(query, key, positions) * scale).masked_fill_(~mask, -math.inf)
        context = functional.scaled_dot_product_attention(
            query, key, value, mask, self.dropout.p * self.training, scale=scale
        )
        return context.transpose(1, 2).reshape(texts * longest, -1)

    def _positions(self, longest: int) -> Relative | None:
        """The projections of those relative positions that occur."""
        if self._relative is None:
            return None
        table, rows = self._relative.within(longest)
        return Relative(self.project(table), rows)


def _rotated(x: Tensor, angles: Tensor) -> Tensor:
    (first, second), cos, sin = x.chunk(2, -1), angles.cos(), angles.sin()
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1).to(x.dtype)


def _by_position(query: Tensor, key: Tensor, positions: Relative) -> Tensor:
    """query_i . position_key[i - j] + key_j . position_query[i - j]"""
    texts, heads, longest, _ = query.shape
    table, near = positions.within(longest)
    queries, keys, _ = table.view(len(table), 3, heads, -1).permute(1, 2, 3, 0)
    backwards = torch.tensor(near[::-1].astype(np.int64), device=query.device)
    rows = backwards.unfold(0, longest, 1).flip(0).expand(texts, heads, -1, -1)
    return (query @ keys).gather(3, rows) + (key @ queries).gather(3, rows.mT).mT
