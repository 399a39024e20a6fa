"""The heads of the story classifiers."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from textmetrics.core.arrays import Floats
from textmetrics.core.ragged import Ragged, ranges


class StoryClassifier(nn.Module):
    """The logit of "a person wrote this": a linear map of the standardised, pooled vectors.

    ``pooling`` is ``first``, for the first token's vector, or ``both``, for the mean one too.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, width: int, pooling: str) -> None:
        super().__init__()
        self._with_mean = pooling == "both"
        width *= 1 + self._with_mean
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.weight, self.bias = nn.Parameter(torch.zeros(width)), nn.Parameter(torch.zeros(1))

    def pool(self, states: Tensor, lengths: Tensor) -> Tensor:
        stories = states.split(lengths.tolist())
        first = torch.stack([story[0] for story in stories])
        if not self._with_mean:
            return first
        return torch.cat([first, torch.stack([story.mean(0) for story in stories])], 1)

    def standardise(self, pooled: Tensor) -> None:
        """Stories differ little along most axes; unscaled, the weights take far longer to learn."""
        spread = pooled.std(0)
        self.centre.copy_(pooled.mean(0))
        self.spread.copy_(spread.clamp(min=0.1 * float(spread.mean()) + 1e-6))

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        scaled = (self.pool(states, lengths) - self.centre) / self.spread
        return (scaled * self.weight).sum(1) + self.bias


class Reconstruction(nn.Module):
    """Predicts the original story's piece at each position, through the frozen ``embeddings``.

    Unless ``whole``, the softmax runs over the pieces in the batch: over DeBERTa's vocabulary it
    would cost as much as the encoder.
    """

    embeddings: Tensor

    def __init__(self, width: int, embeddings: Floats, whole: bool) -> None:
        super().__init__()
        self._whole = whole
        self.register_buffer("embeddings", torch.tensor(embeddings), persistent=False)
        self.project = nn.Linear(width, embeddings.shape[1])
        nn.init.zeros_(self.project.weight)

    def forward(self, states: Tensor, ids: Ragged, originals: Ragged) -> Tensor:
        """Each story's mean loss over the positions that it and its original have, unaligned."""
        shared = np.minimum(ids.lengths, originals.lengths)
        rows, sources = (ranges(each.offsets[:-1], shared) for each in (ids, originals))
        targets = torch.tensor(originals.values[sources], device=states.device).long()
        table = self.embeddings
        if not self._whole:
            pieces, targets = targets.unique(return_inverse=True)
            table = table[pieces]
        logits = self.project(states[torch.tensor(rows, device=states.device)]) @ table.T
        losses = nn.functional.cross_entropy(logits, targets, reduction="none")
        return torch.stack([story.mean() for story in losses.split(shared.tolist())])
