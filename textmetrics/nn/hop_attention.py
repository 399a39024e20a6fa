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

    The graph is ``indptr, indices, weights`` as for :func:`textmetrics.graph.hop_attention`, or
    PyG's ``edge_index`` with an optional ``edge_weight``; node ``edge_index[1, e]`` then attends to
    ``edge_index[0, e]``. Weights default to 1. A weight scales its edge's logit, so an edge of
    weight 0 stays in the softmax; leave an edge out to remove it.

    There is no bias, activation, residual or added self-loop. Each head starts Xavier-uniform with
    a gain of 0.1414, as in GRADE.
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

    def forward(
        self,
        x: Tensor,
        indptr: Any = None,
        indices: Any = None,
        weights: Any = None,
        *,
        edge_index: Any = None,
        edge_weight: Any = None,
    ) -> Tensor:
        """[nodes, heads * dim]."""
        heads = self._heads(x)
        csr, _ = _read_graph(x, indptr, indices, weights, edge_index, edge_weight)
        return hop_attention(*heads, *csr, threads=self.threads).flatten(1)

    @torch.no_grad()
    def attention(
        self,
        x: Tensor,
        indptr: Any = None,
        indices: Any = None,
        weights: Any = None,
        *,
        edge_index: Any = None,
        edge_weight: Any = None,
    ) -> Tensor:
        """[edges, heads]: the share that each edge gets of its node's attention."""
        heads = self._heads(x)
        csr, order = _read_graph(x, indptr, indices, weights, edge_index, edge_weight)
        shares = hop_attention_weights(*heads, *csr, threads=self.threads)
        return shares if order is None else shares[order.argsort()]

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, heads={self.heads}, dim={self.dim}"

    def _heads(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if x.ndim != 2 or x.shape[1] != self.in_features:
            raise InputError(f"x has the shape {tuple(x.shape)}; give [nodes, {self.in_features}]")
        h = nn.functional.linear(x, self.weight).unflatten(1, (self.heads, self.dim))
        return h, self.att_self, self.att_neighbor


def _read_graph(
    x: Tensor, indptr: Any, indices: Any, weights: Any, edge_index: Any, edge_weight: Any
) -> tuple[Any, Any]:
    """The CSR matrix, and for each of its entries the edge that it came from, if they differ."""
    if edge_index is None and getattr(indptr, "ndim", 1) == 2:  # by position, as in PyG
        edge_index, indptr = indptr, None
        if edge_weight is None:
            edge_weight, indices = indices, None
    if (indptr is None) != (indices is None) or (indptr is None) == (edge_index is None):
        raise InputError("give the graph either as indptr and indices, or as edge_index")
    if weights is not None and edge_weight is not None:
        raise InputError("weights and edge_weight are the same; give one of them")
    weights = edge_weight if weights is None else weights
    if edge_index is not None:
        return _of_edges(x, edge_index, weights)
    return (indptr, indices, x.new_ones(len(indices)) if weights is None else weights), None


def _of_edges(x: Tensor, edge_index: Any, weights: Any) -> tuple[Any, Tensor]:
    edges = torch.as_tensor(edge_index, device=x.device)
    if edges.ndim != 2 or edges.shape[0] != 2 or edges.dtype not in (torch.int32, torch.int64):
        raise InputError(
            f"edge_index is {edges.dtype} of shape {tuple(edges.shape)}; give integers [2, edges]"
        )
    weights = (
        x.new_ones(edges.shape[1]) if weights is None else torch.as_tensor(weights, device=x.device)
    )
    if weights.shape != edges.shape[1:]:
        raise InputError(
            f"the weights have the shape {tuple(weights.shape)}; "
            f"give one for each of the {edges.shape[1]} edges"
        )
    targets, order = edges[1].sort(stable=True)
    indptr = torch.searchsorted(
        targets, torch.arange(x.shape[0] + 1, device=x.device, dtype=edges.dtype)
    )
    if (
        not torch.compiler.is_compiling()
        and edges.is_cpu
        and ((edges < 0) | (edges >= len(x))).any()
    ):
        raise InputError(
            f"edge_index names a node that x lacks; give numbers from 0 to {len(x) - 1}"
        )
    return (indptr, edges[0, order], weights[order]), order
