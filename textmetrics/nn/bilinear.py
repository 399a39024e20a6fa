"""ADEM's head, which is AutoJudge's too."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from textmetrics.core.errors import InputError


class Bilinear(nn.Module):
    """middle + span * (sum over k of x_k' M_k r - alpha) / beta.

    r is the response's vector and x_k each of ``others`` vectors, all reduced to their principal
    components. Only the matrices M_k learn. For ratings from 1 to 5, middle is 3 and span is 4.
    """

    centre: Tensor
    components: Tensor
    alpha: Tensor
    beta: Tensor
    middle: Tensor
    span: Tensor

    def __init__(self, width: int, dimensions: int, others: int) -> None:
        super().__init__()
        dimensions = min(dimensions, width)
        self.matrices = nn.Parameter(torch.eye(dimensions).repeat(others, 1, 1))
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("components", torch.zeros(width, dimensions))
        for name in ("alpha", "beta", "middle", "span"):
            self.register_buffer(name, torch.ones(1))

    def _bracket(self, *vectors: Tensor) -> Tensor:
        reduced = (torch.stack(vectors) - self.centre) @ self.components
        return (reduced[1:] @ self.matrices * reduced[0]).sum((0, 2))

    def forward(self, *vectors: Tensor) -> Tensor:
        return self.middle + self.span * (self._bracket(*vectors) - self.alpha) / self.beta

    def lowest(self) -> float:
        """Well below every score: a whole span under the lowest rating."""
        return float(self.middle - 1.5 * self.span)

    def norms(self) -> Tensor:
        return torch.linalg.matrix_norm(self.matrices).sum()

    @torch.no_grad()
    def start_from(self, vectors: list[Tensor], ratings: Tensor) -> None:
        """Fix all that does not learn, from the training rows."""
        every = torch.cat(vectors)
        self.centre.copy_(every.mean(0))
        variances, directions = torch.linalg.eigh(
            every.T.cov().double().reshape(len(self.centre), -1)
        )
        # Few texts span fewer dimensions, and the other directions would be arbitrary.
        spanned = directions * (variances > 1e-6 * every.square().mean())
        self.components.copy_(spanned.flip(1)[:, : self.components.shape[1]])
        brackets = self._bracket(*vectors)
        self.alpha.copy_(brackets.mean())
        self.beta.copy_(brackets.max() - brackets.min())
        if self.beta <= 1e-6 * brackets.abs().max():
            raise InputError(
                "every row to train on gives the same product of vectors, so that ADEM's beta is "
                "0; give rows whose texts differ"
            )
        self.middle.copy_((ratings.max() + ratings.min()) / 2)
        self.span.copy_(ratings.max() - ratings.min())
