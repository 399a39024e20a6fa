"""Standardising a head's inputs and outputs."""

from __future__ import annotations

import torch
from torch import Tensor, nn


class Scale(nn.Module):
    """A fixed mean and standard deviation for each column."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(columns))
        self.register_buffer("deviation", torch.ones(columns))

    def fit(self, values: Tensor) -> None:
        deviation = values.double().std(0)
        self.mean.copy_(values.double().mean(0))
        self.deviation.copy_(deviation.where(deviation > 1e-6 * values.abs().amax(0), 1))

    def standard(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.deviation

    def original(self, standard: Tensor) -> Tensor:
        return standard * self.deviation + self.mean

    def error(self, predicted: Tensor, wanted: Tensor) -> Tensor:
        """The mean squared error as a share of the variance."""
        return ((predicted - wanted) / self.deviation).square().mean()
