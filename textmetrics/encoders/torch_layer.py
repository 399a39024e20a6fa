"""The layers of the BERT family in PyTorch, on packed tokens. Only attention is padded."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from textmetrics.core.ragged import Ragged
from textmetrics.encoders.bert_weights import BertWeights, Pair, positions_of
from textmetrics.encoders.pairs import segments_of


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
    rows: NDArray[np.int32]

    @classmethod
    def of(cls, weights: BertWeights, device: str) -> Relative | None:
        if not weights.relative:
            return None
        table = torch.tensor(weights.relative_table(), device=device)
        return cls(table, weights.relative_positions())

    def within(self, longest: int) -> Relative:
        """Only the distances that a text of this length has."""
        middle = len(self.rows) // 2
        rows = self.rows[middle - longest + 1 : middle + longest]
        return Relative(self.table[int(rows[0]) : int(rows[-1]) + 1], rows - rows[0])


def holding(module: nn.Module, pair: Pair, device: str) -> nn.Module:
    """``module`` with this weight and bias."""
    module.weight, module.bias = (nn.Parameter(torch.tensor(part, device=device)) for part in pair)
    return module


def _norm(pair: Pair, epsilon: float, device: str) -> nn.Module:
    return holding(nn.LayerNorm(len(pair[0]), epsilon), pair, device)


class Embeddings(nn.Module):
    """Layer 0."""

    def __init__(self, weights: BertWeights, device: str) -> None:
        super().__init__()
        tables = {kind: weights.embedding(kind) for kind in ("word", "token_type", "position")}
        self.tables = nn.ParameterDict(
            [
                (k, torch.tensor(table, device=device))
                for k, table in tables.items()
                if table is not None
            ]
        )
        self.norm = _norm(weights.pair("embeddings.LayerNorm"), weights.epsilon, device)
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
        weights: BertWeights,
        index: int,
        linear: Callable[[Pair], nn.Module],
        relative: Relative | None,
        device: str,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()

        w = weights.layer(index)
        self.project, self.mix = linear(w.project), linear(w.mix)
        self.expand, self.reduce = linear(w.expand), linear(w.reduce)
        self.first_norm = _norm(w.first_norm, weights.epsilon, device)
        self.second_norm = _norm(w.second_norm, weights.epsilon, device)
        self.dropout = nn.Dropout(dropout)
        self._heads, self._relative = weights.heads, relative

    def parts(self) -> list[nn.Module]:
        """In the order of ``BertWeights.layer_names``."""
        return [self.project, self.mix, self.first_norm, self.expand, self.reduce, self.second_norm]

    def forward(self, hidden: Tensor, padding: Padding, rows: Tensor | None = None) -> Tensor:
        """The next layer's input: for every token, or only for ``rows``."""
        cells = self.project(hidden).index_select(0, padding.tokens)
        grids = cells.split([real.numel() for real in padding.real])
        positions = self._positions(max(real.shape[1] for real in padding.real))
        context = torch.cat(
            [self._attend(*grid, positions) for grid in zip(grids, padding.real, strict=True)]
        )
        context = context.index_select(0, padding.cells if rows is None else padding.cells[rows])
        hidden = hidden if rows is None else hidden[rows]
        hidden = self.first_norm(hidden + self.dropout(self.mix(context)))
        inner = functional.gelu(self.expand(hidden))
        return self.second_norm(hidden + self.dropout(self.reduce(inner)))

    def _attend(self, grid: Tensor, real: Tensor, positions: Relative | None) -> Tensor:
        texts, longest = real.shape
        parts = grid.view(texts, longest, 3, self._heads, -1).unbind(2)
        query, key, value = (part.transpose(1, 2) for part in parts)
        mask = real[:, None, None]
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


def _by_position(query: Tensor, key: Tensor, positions: Relative) -> Tensor:
    """query_i . position_key[i - j] + key_j . position_query[i - j]"""
    texts, heads, longest, _ = query.shape
    table, near = positions.within(longest)
    queries, keys, _ = table.view(len(table), 3, heads, -1).permute(1, 2, 3, 0)
    backwards = torch.tensor(near[::-1].astype(np.int64), device=query.device)
    rows = backwards.unfold(0, longest, 1).flip(0).expand(texts, heads, -1, -1)
    return (query @ keys).gather(3, rows) + (key @ queries).gather(3, rows.mT).mT
