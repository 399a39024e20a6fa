"""The head of the learned reward."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from textmetrics.nn.scale import Scale


class RewardHead(nn.Module):
    """A network on [document, summary] with ``hidden`` rectified units; with 0, a linear map."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.features, self.targets = Scale(2 * width), Scale(1)
        below = [nn.Linear(2 * width, hidden), nn.ReLU()] if hidden else []
        self.layers = nn.Sequential(*below, nn.Linear(hidden or 2 * width, 1))

    def forward(self, summary: Tensor, document: Tensor) -> Tensor:
        features = self.features.standard(torch.cat([document, summary], 1))
        return self.targets.original(self.layers(features))[:, 0]

    def lowest(self) -> float:
        """Well below every score. Preferences fix no scale, and give logits of a few units."""
        return float(self.targets.mean - 10 * self.targets.deviation)

    def start_from(self, summary: Tensor, document: Tensor) -> None:
        self.features.fit(torch.cat([document, summary], 1))
