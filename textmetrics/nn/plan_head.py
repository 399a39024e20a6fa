"""The networks of the tuned MoverScore, for training. csrc/matching runs them when scoring."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from textmetrics._native import matching as native
from textmetrics.core.arrays import Floats, Ints
from textmetrics.core.devices import to_host
from textmetrics.core.ragged import Ragged, ranges
from textmetrics.nn.scale import Scale

DIRECTIONS, LEAST_MASS = native.DIRECTIONS, native.LEAST_MASS
_TRAITS, _HIDDEN, _NARROW = 64, 128, 96
SENSES = slice(-1 - DIRECTIONS, -1)  # among the rows of the projection


class PlanHead(nn.Module):
    """Turns token vectors into directions, traits, senses and weights, and charges a pair's tokens.

    ``surprisals`` has a figure for each piece id, from which its weight starts. ``wording``
    weighs a plain penalty for other words, beside which the network learns. Ratings give the
    senses no gradient, since they would only shrink that penalty.
    """

    surprisals: Tensor

    def __init__(self, width: int, surprisals: Floats, wording: float) -> None:
        super().__init__()
        self.wording = wording
        self.register_buffer("surprisals", torch.tensor(surprisals)[:, None])
        self.features = Scale(width)
        self.project = nn.Linear(width, 2 * DIRECTIONS + _TRAITS + 1)
        self.rarity = nn.Parameter(torch.ones(1))
        self.token = nn.Linear(2 * (DIRECTIONS + _TRAITS) + native.FACTS, _HIDDEN)
        self.window, self.whole = nn.Linear(3 * _HIDDEN, _NARROW), nn.Linear(2 * _HIDDEN, _NARROW)
        self.out = nn.Linear(_NARROW, 1)
        # Turns the plan's own cost into a penalty. Only training reads it.
        self.plain = nn.Parameter(torch.tensor([0.0, 1.0, 0.5]))
        nn.init.constant_(self.out.bias, -4.0)
        with torch.no_grad():
            self.token.weight[:, -native.FACTS :] *= 8

    @torch.no_grad()
    def start_from(self, states: Tensor) -> None:
        """Directions and senses begin as the main axes of some token vectors, weights as IDF."""
        self.features.fit(states)
        self.features.deviation.clamp_(min=0.2 * float(self.features.deviation.median()))
        axes = torch.linalg.svd(self.features.standard(states), full_matrices=False)[2][:DIRECTIONS]
        self.project.weight[: len(axes)] = self.project.weight[SENSES][: len(axes)] = axes
        self.project.weight[-1] = self.project.bias[:] = 0

    def tokens(self, states: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
        """Each token's vector and weight."""
        found = self.project(self.features.standard(states))
        directions, traits, senses = found[:, :-1].split([DIRECTIONS, _TRAITS, DIRECTIONS], 1)
        masses = functional.softplus(found[:, -1] + self.rarity * self.surprisals[ids, 0])
        parts = [functional.normalize(directions), traits, functional.normalize(senses.detach())]
        return torch.cat(parts, 1), masses + LEAST_MASS

    def forward(self, states: Tensor, ids: Ragged, pairs: Ints) -> tuple[Tensor, Tensor]:
        """Each token's penalty, pair after pair; and each pair's by its plan's cost alone.

        A pair is a candidate's index and a reference's.
        """

        def there(array: np.ndarray) -> Tensor:
            return torch.as_tensor(array, device=states.device)

        vectors, masses = self.tokens(states, there(ids.values.astype(np.int64)))
        texts = to_host(vectors), to_host(masses), ids.values, ids.offsets
        found = native.plans(texts, pairs, DIRECTIONS, vectors.shape[1], torch.get_num_threads())
        ends, amounts, facts, prices, wording = map(there, found)
        lengths = ids.lengths[pairs.ravel()]
        rows = ranges(ids.offsets[pairs.ravel()], lengths)
        text = there(np.repeat(np.arange(len(lengths)), lengths))
        own, masses = vectors[:, :-DIRECTIONS].index_select(0, there(rows)), masses[there(rows)]
        partners = own.index_select(0, ends[:, 1])
        mean = torch.zeros_like(own).index_add(0, ends[:, 0], amounts[:, :1] * partners)
        (u, traits), (v, theirs) = (x.split([DIRECTIONS, _TRAITS], 1) for x in (own, mean))
        parts = [(u - v).abs() * DIRECTIONS**0.5, theirs, u * v * (DIRECTIONS / 2), traits, facts]
        read = functional.gelu(self.token(torch.cat(parts, 1)))

        means = read.new_zeros(len(lengths), _HIDDEN).index_add(0, text, read)
        means = means / there(lengths)[:, None]
        others = means.view(-1, 2, _HIDDEN).flip(1).reshape_as(means)
        context = self.whole(torch.cat([means, others], 1)).index_select(0, text)
        before, after = (read.roll(n, 0) * (text.roll(n) == text)[:, None] for n in (1, -1))
        mixed = (self.window(torch.cat([before, read, after], 1)) + context).relu()
        penalties = masses * functional.softplus(self.out(mixed)[:, 0])
        penalties = penalties + self.wording * wording[:, 0]

        # The exact plan's cost has the plan as its gradient by the costs, and the prices by the
        # weights. Each link stands twice, once for each of its ends.
        links = 1 - (u.index_select(0, ends[:, 0]) * partners[:, :DIRECTIONS]).sum(1)
        paid = native.STAY * masses.detach() + prices[:, 0] * (masses - masses.detach())
        paid = paid.index_add(0, ends[:, 0], amounts[:, 1] * (links / 2 - native.STAY))
        cost, mass = (x.new_zeros(len(pairs)).index_add(0, text // 2, x) for x in (paid, masses))
        shift, slope, damping = self.plain
        plain = (shift + slope * ((cost.clamp(min=0) + 0.01).log() - damping * mass.log())).exp()
        return penalties, plain
