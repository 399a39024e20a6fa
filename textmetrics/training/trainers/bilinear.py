"""Training ADEM's head, with or without its reference term."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from textmetrics.core.arrays import Ints
from textmetrics.encoders import pinned
from textmetrics.nn.bilinear import Bilinear
from textmetrics.training.examples.ratings import Rated, note_agreement, ratings_of
from textmetrics.training.job import Job
from textmetrics.training.settings import Positive, Share
from textmetrics.training.trainers.rated_vectors import (
    RatedVectors,
    RatedVectorSettings,
    rated_vectors,
)

# The penalty is meant for errors on a scale from 1 to 5.
_SPAN = 4
_LENGTH_BINS = 4


@dataclass(frozen=True, kw_only=True)
class BilinearSettings(RatedVectorSettings):
    """``turns`` of the context are read (0: all). ``penalty`` weighs the matrices' norms."""

    encoder: str = pinned.MINILM["encoder"]
    revision: str = pinned.MINILM["revision"]
    turns: int = 2
    dimensions: Positive = 50
    penalty: float = 0.075
    balance_lengths: bool = False
    epochs: float = 40
    rate: float = 0.03
    weight_decay: float = 0.0
    checks: Positive = 40
    patience: Positive = 10
    valid_share: Share = 0.15


def balance_lengths(examples: Sequence[Rated], random: np.random.Generator) -> Ints:
    """Every example, and repeats, so that at each of five ratings all lengths are as common."""
    ratings = ratings_of(examples)
    levels = np.rint(_SPAN * (ratings - ratings.min()) / np.ptp(ratings))
    lengths = [len(example.candidate.split()) for example in examples]
    bins = np.searchsorted(np.quantile(lengths, np.arange(1, _LENGTH_BINS) / _LENGTH_BINS), lengths)
    chosen = []
    for level in np.unique(levels):
        cells = [np.flatnonzero((levels == level) & (bins == b)) for b in range(_LENGTH_BINS)]
        most = max(map(len, cells))
        chosen += [np.resize(random.permutation(cell), most) for cell in cells if len(cell)]
    return np.concatenate(chosen)


def train_bilinear(job: Job, settings: BilinearSettings, needs: Sequence[str]) -> None:
    data, held = rated_vectors(job, settings, needs, settings.turns)
    head = Bilinear(data.sides[0].shape[1], settings.dimensions, len(needs)).to(job.device)
    head.start_from(data.sides, data.ratings)
    order = np.arange(len(data.examples))
    if settings.balance_lengths:
        order = balance_lengths(data.examples, job.random("lengths"))

    def error(rows: RatedVectors, items: Ints) -> Tensor:
        return ((head(*rows.take(items)) - rows.ratings[items]) * _SPAN / head.span).square().mean()

    job.fit(
        head,
        None,
        len(order),
        lambda items, _: error(data, order[items]) + settings.penalty * head.norms(),
        lambda: float(error(held, np.arange(len(held.examples)))),
        measure="squared error on a scale from 1 to 5",
    )
    with torch.no_grad():
        note_agreement(job, head(*held.sides).cpu().numpy(), held.examples)
