"""``view.Reduction`` for tensors, so that a batch's layers never leave their device."""

from __future__ import annotations

import torch
from torch import Tensor

from textmetrics.encoders.view import View
from textmetrics.ngrams.layers import ROUTING_ROUNDS, ROUTING_TOLERANCE


def _unit(vectors: Tensor) -> Tensor:
    lengths = torch.linalg.vector_norm(vectors, dim=-1, keepdim=True)
    return vectors / lengths.masked_fill(lengths == 0, 1)


def _route(layers: Tensor) -> Tensor:
    """As ``route_layers``. It takes no matrix product, which a caller's autocast would narrow."""
    vectors = layers.mean(0)
    votes = layers.new_zeros(layers.shape[:2], dtype=torch.float64)
    fit = torch.full_like(votes[0], -torch.inf)
    settled = torch.zeros_like(fit, dtype=torch.bool)
    for _ in range(ROUTING_ROUNDS):
        closeness = ((layers * _unit(vectors)).sum(-1) - 1).double().exp()
        votes = votes.softmax(0)
        shares = votes * closeness
        moved = ((shares / shares.sum(0)).float()[..., None] * layers).sum(0)
        vectors = torch.where(settled[:, None], vectors, moved)
        votes = votes + closeness
        previous, fit = fit, (votes * closeness).sum(0).log()
        settled = settled | ((fit - previous).abs() < ROUTING_TOLERANCE)
        if settled.all():
            break
    return vectors


class TorchReduction:
    def __init__(self, view: View, out: Tensor) -> None:
        self._view, self._out = view, out
        self._stack: list[Tensor] = []

    def add(self, layer: int, hidden: Tensor) -> None:
        view = self._view
        if layer not in view.layers:
            return
        if view.unit or view.aggregation == "routing":
            hidden = _unit(hidden)
        if view.aggregation == "routing":
            self._stack.append(hidden)
            if layer == view.layers[-1]:
                self._out.copy_(_route(torch.stack(self._stack)))
            return
        mean, *ends = self._out.split(hidden.shape[1], dim=1)
        first = layer == view.layers[0]
        (mean.zero_() if first else mean).add_(hidden, alpha=1 / len(view.layers))
        for end, extreme in zip(ends, (torch.minimum, torch.maximum), strict=False):
            end.copy_(hidden if first else extreme(end, hidden))
