"""A layer of hop attention."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from textmetrics.core.arguments import whole_number
from textmetrics.core.errors import InputError
from textmetrics.core.threads import resolve_threads
from textmetrics.graph import hop_attention, hop_attention_weights

_GAIN = 0.1414


class HopAttention(nn.Module):
    """Projects [nodes, in_features] to ``heads`` of ``dim``, attends, and joins the heads.

    The graph is given as to :func:`textmetrics.graph.hop_attention`. There is no bias, activation
    or residual. Each head starts Xavier-uniform with a gain of 0.1414, as in GRADE.
    """

    def __init__(
        self, in_features: int, heads: int, dim: int, *, threads: int | None = None
    ) -> None:
        super().__init__()
        self.in_features = whole_number(in_features, "in_features", low=1)
        self.heads = whole_number(heads, "heads", low=1)
        self.dim = whole_number(dim, "dim", low=1)
        self.threads = None if threads is None else resolve_threads(threads)
        self.weight = nn.Parameter(torch.empty(heads * dim, in_features))
        self.att_self = nn.Parameter(torch.empty(heads, dim))
        self.att_neighbor = nn.Parameter(torch.empty(heads, dim))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        # A head's projection is [dim, in_features], and its two vectors together are [2 dim, 1].
        for parameter, fans in (
            (self.weight, self.dim + self.in_features),
            (self.att_self, 2 * self.dim + 1),
            (self.att_neighbor, 2 * self.dim + 1),
        ):
            bound = _GAIN * math.sqrt(6 / fans)
            nn.init.uniform_(parameter, -bound, bound)

    def forward(self, x: Tensor, indptr: Any, indices: Any, weights: Any) -> Tensor:
        """[nodes, heads * dim]."""
        z = hop_attention(*self._heads(x), indptr, indices, weights, threads=self.threads)
        return z.flatten(1)

    @torch.no_grad()
    def attention(self, x: Tensor, indptr: Any, indices: Any, weights: Any) -> Tensor:
        """[edges, heads]: the share that each entry of the CSR matrix gets of its row."""
        return hop_attention_weights(
            *self._heads(x), indptr, indices, weights, threads=self.threads
        )

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, heads={self.heads}, dim={self.dim}"

    def _heads(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if x.ndim != 2 or x.shape[1] != self.in_features:
            raise InputError(f"x has the shape {tuple(x.shape)}; give [nodes, {self.in_features}]")
        h = nn.functional.linear(x, self.weight).unflatten(1, (self.heads, self.dim))
        return h, self.att_self, self.att_neighbor
