"""BLEURT's head: a linear map of a pair's pooled token vectors."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from textmetrics.encoders.pairs import FramedPairs
from textmetrics.nn.scale import Scale

# Ridge penalties, relative to the variance of a feature times their number.
_PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)


def pool_pairs(states: Tensor, pairs: FramedPairs) -> Tensor:
    """[pairs, 3 * width]: the first token's vector, and the mean vector of each text."""
    pooled = [states[torch.tensor(pairs.offsets[:-1], device=states.device)]]
    for spans in (pairs.first, pairs.second):
        rows = pairs.rows(spans)
        tokens, starts = (
            torch.tensor(part, dtype=torch.int64, device=states.device)
            for part in (rows.values, rows.offsets[:-1])
        )
        pooled.append(nn.functional.embedding_bag(tokens, states, starts, mode="mean"))
    return torch.cat(pooled, 1)


class PairRegressor(nn.Module):
    """From what :func:`pool_pairs` gives to ``outputs`` numbers, each on its own scale."""

    def __init__(self, width: int, outputs: int = 1) -> None:
        super().__init__()
        self.features, self.targets = Scale(3 * width), Scale(outputs)
        self.linear = nn.Linear(3 * width, outputs)

    def forward(self, pooled: Tensor) -> Tensor:
        return self.targets.original(self.linear(self.features.standard(pooled)))

    @torch.no_grad()
    def start_from(self, pooled: Tensor, targets: Tensor) -> None:
        """Take the ridge regression with the least leave-one-out error.

        A random head would spend a short run's first steps distorting the encoder (Kumar et al.,
        2022).
        """
        self.features.fit(pooled)
        # MiniLM has coordinates near 1e-33. Magnified to size 1, their gradients would overflow.
        deviation = self.features.deviation
        deviation[deviation < 1e-5 * deviation.median()] = 1
        self.targets.fit(targets)
        x, y = self.features.standard(pooled).double(), self.targets.standard(targets).double()
        spectrum, basis = torch.linalg.eigh(x @ x.T / x.shape[1])
        duals, errors = [], []
        for penalty in _PENALTIES:
            inverse = basis / (spectrum + penalty)
            duals.append(inverse @ (basis.T @ y))
            # The intercept has the leverage 1 / n.
            diagonal = (inverse * basis).sum(1, keepdim=True) - 1 / (len(x) * penalty)
            errors.append(float((duals[-1] / diagonal).square().mean()))
        self.linear.weight.copy_(duals[int(np.argmin(errors))].T @ x / x.shape[1])
        self.linear.bias.zero_()
