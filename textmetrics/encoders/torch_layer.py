"""One layer of the BERT family in PyTorch, on packed tokens. Only attention is padded."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from textmetrics.core.ragged import Ragged
from textmetrics.encoders.bert_weights import BertWeights, Pair


class Padding(NamedTuple):
    """How packed tokens lie in a [texts, longest] grid. A gap repeats the text's last token."""

    tokens: Tensor
    real: Tensor
    cells: Tensor

    @classmethod
    def of(cls, ids: Ragged, device: str) -> Padding:
        lengths, columns = ids.lengths[:, None], np.arange(ids.lengths.max())
        tokens = ids.offsets[:-1, None] + np.minimum(columns, lengths - 1)
        parts = tokens.ravel(), columns < lengths, np.flatnonzero(columns < lengths)
        return cls(*(torch.tensor(part, device=device) for part in parts))


class Relative(NamedTuple):
    """DeBERTa's vectors of relative positions, and the row of each distance, centred on 0."""

    table: Tensor
    rows: Tensor

    @classmethod
    def of(cls, weights: BertWeights, device: str) -> Relative | None:
        if not weights.relative:
            return None
        rows = torch.tensor(weights.relative_positions(), dtype=torch.int64, device=device)
        return cls(torch.tensor(weights.relative_table(), device=device), rows)


class Layer(nn.Module):
    """``linear`` makes each of the four linear maps. The residual stream stays in float32."""

    def __init__(
        self,
        weights: BertWeights,
        index: int,
        linear: Callable[[Pair], nn.Module],
        relative: Relative | None,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()

        def norm(pair: Pair) -> nn.LayerNorm:
            module = nn.LayerNorm(len(pair[0]), weights.epsilon)
            module.weight, module.bias = (nn.Parameter(torch.tensor(part)) for part in pair)
            return module

        w = weights.layer(index)
        self.project, self.mix = linear(w.project), linear(w.mix)
        self.expand, self.reduce = linear(w.expand), linear(w.reduce)
        self.first_norm, self.second_norm = norm(w.first_norm), norm(w.second_norm)
        self.dropout = nn.Dropout(dropout)
        self._heads, self._relative = weights.heads, relative

    def parts(self) -> list[nn.Module]:
        """In the order of ``BertWeights.layer_names``."""
        return [self.project, self.mix, self.first_norm, self.expand, self.reduce, self.second_norm]

    def forward(self, hidden: Tensor, padding: Padding, rows: Tensor | None = None) -> Tensor:
        """The next layer's input: for every token, or only for ``rows``."""
        context = self._attend(hidden, padding)
        context = context.index_select(0, padding.cells if rows is None else padding.cells[rows])
        hidden = hidden if rows is None else hidden[rows]
        hidden = self.first_norm(hidden + self.dropout(self.mix(context)))
        inner = functional.gelu(self.expand(hidden))
        return self.second_norm(hidden + self.dropout(self.reduce(inner)))

    def _attend(self, hidden: Tensor, padding: Padding) -> Tensor:
        texts, longest = padding.real.shape
        grid = self.project(hidden).index_select(0, padding.tokens)
        parts = grid.view(texts, longest, 3, self._heads, -1).unbind(2)
        query, key, value = (part.transpose(1, 2) for part in parts)
        mask = padding.real[:, None, None]
        scale = 1 / math.sqrt(query.shape[-1] * (3 if self._relative else 1))
        if self._relative:
            mask = (self._by_position(query, key) * scale).masked_fill_(~mask, -math.inf)
        context = functional.scaled_dot_product_attention(
            query, key, value, mask, self.dropout.p * self.training, scale=scale
        )
        return context.transpose(1, 2).reshape(texts * longest, -1)

    def _by_position(self, query: Tensor, key: Tensor) -> Tensor:
        """query_i . position_key[i - j] + key_j . position_query[i - j]"""
        assert self._relative
        table, row_of = self._relative
        places = torch.arange(query.shape[2], device=query.device)
        rows = row_of[places[:, None] - places + len(row_of) // 2]
        low, high = int(rows[0, -1]), int(rows[-1, 0])
        projected = self.project(table[low : high + 1]).view(high + 1 - low, 3, self._heads, -1)
        queries, keys, _ = projected.permute(1, 2, 3, 0)
        rows = (rows - low).expand(*query.shape[:2], -1, -1)
        return (query @ keys).gather(3, rows) + (key @ queries).gather(3, rows.mT).mT
