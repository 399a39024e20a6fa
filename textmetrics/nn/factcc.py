"""FactCC's classifier, and FactCCX's four span heads."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from textmetrics.encoders.source import Model
from textmetrics.nn.classifier import Classifier

# The span heads start from nothing and the classifier may start trained. This lets them share a
# learning rate.
_SPAN_GAIN = 10.0


class ConsistencyHead(nn.Module):
    """``consistent`` is the one of the ``labels`` outputs that says that the claim holds."""

    def __init__(
        self, model: Model, width: int, labels: int, consistent: int, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.classifier = Classifier(model, width, labels, dropout)
        self.spans = nn.Parameter(torch.zeros(4, width))
        self._consistent = consistent

    def forward(self, first: Tensor) -> Tensor:
        """The log-odds that each claim is consistent, against all other labels together."""
        logits, at = self.classifier(first), self._consistent
        return logits[:, at] - torch.cat([logits[:, :at], logits[:, at + 1 :]], 1).logsumexp(1)

    def span_logits(self, tokens: Tensor) -> Tensor:
        """[tokens, 4]: the support's start and end, and the error's start and end."""
        return _SPAN_GAIN * tokens @ self.spans.T
