"""A head that charges each token of a pair for what is wrong with the candidate."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from textmetrics.core.arrays import Mask
from textmetrics.encoders.pairs import FramedPairs
from textmetrics.nn.scale import Scale

_HIDDEN = 128
# A sentence pair starts at about half a serious error.
_FIRST_BIAS = -5.0


def quality(penalty: Tensor) -> Tensor:
    """From 1 down to 0. One serious error, a penalty of 1, halves it."""
    return 1 / (1 + penalty)


class PenaltyHead(nn.Module):
    """Reads pairs of an anchor, which is a reference or a source, and a candidate.

    A wrong or added word is charged where it stands, and a missing one on the anchor's side. The
    sum sees one wrong word in a long text, which a mean would hide.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.features = Scale(width)
        self.token, self.whole = nn.Linear(width, _HIDDEN), nn.Linear(width, _HIDDEN, bias=False)
        # The frame, the anchor or the candidate, beside a reference or beside a source.
        self.roles = nn.Embedding(6, _HIDDEN)
        self.out = nn.Linear(_HIDDEN, 2)
        nn.init.normal_(self.roles.weight, std=0.3)
        nn.init.constant_(self.out.bias, _FIRST_BIAS)

    def forward(self, states: Tensor, pairs: FramedPairs, sourced: Mask) -> Tensor:
        """Each token's penalty. ``sourced`` marks the pairs whose anchor is a source."""
        owners = np.repeat(np.arange(len(pairs)), pairs.lengths)
        roles = 3 * sourced[owners]
        roles[pairs.rows(pairs.first).values] += 1
        roles[pairs.rows(pairs.second).values] += 2
        owner, role, first = (
            torch.tensor(part, device=states.device) for part in (owners, roles, pairs.offsets[:-1])
        )
        x = self.features.standard(states)
        hidden = self.token(x) + self.whole(x[first])[owner] + self.roles(role)
        logits = self.out(nn.functional.gelu(hidden)).gather(1, role[:, None] // 3)
        return nn.functional.softplus(logits[:, 0])


def sum_by_pair(values: Tensor, pairs: FramedPairs) -> Tensor:
    lengths = torch.tensor(pairs.lengths, device=values.device)
    return torch.segment_reduce(values, "sum", lengths=lengths)
