"""FactCC's classifier, and FactCCX's four span heads."""

from __future__ import annotations

from collections.abc import Sequence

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
        return self.odds_of([self._consistent], first)

    def odds_of(self, labels: Sequence[int], first: Tensor) -> Tensor:
        """The log-odds of those labels together."""
        logits = self.classifier(first)
        others = [at for at in range(logits.shape[1]) if at not in labels]
        return logits[:, list(labels)].logsumexp(1) - logits[:, others].logsumexp(1)

    def span_logits(self, tokens: Tensor) -> Tensor:
        """[tokens, 4]: the support's start and end, and the error's start and end."""
        return _SPAN_GAIN * tokens @ self.spans.T
