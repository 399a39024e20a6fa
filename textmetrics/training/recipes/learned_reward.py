"""The learned reward (Böhm et al., 2019): preferences between the summaries of one source."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from textmetrics.core.arrays import Ints
from textmetrics.core.errors import InputError
from textmetrics.encoders import pinned
from textmetrics.metrics.rated.learned_reward import LearnedReward
from textmetrics.nn.reward_head import RewardHead
from textmetrics.training.examples.ratings import Rated, note_agreement, ratings_of
from textmetrics.training.job import Job
from textmetrics.training.settings import Positive, Share
from textmetrics.training.trainers.rated_vectors import (
    RatedVectors,
    RatedVectorSettings,
    rated_vectors,
)

log = logging.getLogger(__name__)
_VALIDATION_RIVALS = 16


@dataclass(frozen=True, kw_only=True)
class RewardSettings(RatedVectorSettings):
    """``hidden=0`` is a linear head. The ``loss`` ``auto`` is preference where there are pairs."""

    hidden: int = 1024
    loss: Literal["auto", "preference", "regression"] = "auto"
    epochs: float = 50
    rate: float = 3e-4
    checks: Positive = 50
    patience: Positive = 10
    valid_share: Share = 0.15


RECIPES = {
    "small": RewardSettings(**pinned.MINILM, hidden=256),
    "paper": RewardSettings(
        encoder="google-bert/bert-large-uncased", loss="preference", weight_decay=0, patience=50
    ),
}


class Rivals:
    """An example's rivals have the same source and another rating. All pairs are never listed.

    Attributes:
        contested: The examples that have a rival.
    """

    def __init__(self, examples: Sequence[Rated]) -> None:
        numbers: dict[tuple[str, ...], int] = {}
        sources = np.array(
            [numbers.setdefault(e.fields["sources"], len(numbers)) for e in examples]
        )
        levels = np.unique(ratings_of(examples), return_inverse=True)[1]
        keys = sources * len(examples) + levels
        self._order = np.argsort(keys, kind="stable")
        # In that order, a source's examples are one run, and those that tie a run within it.
        self._start, stop = np.searchsorted(sources[self._order], [sources, sources + 1])
        self._tie_start, self._tie_stop = np.searchsorted(keys[self._order], [keys, keys + 1])
        self._counts = stop - self._start - (self._tie_stop - self._tie_start)
        self.contested = np.flatnonzero(self._counts)

    def draw(self, items: Ints, random: np.random.Generator) -> Ints:
        places = self._start[items] + random.integers(self._counts[items])
        past_ties = places + self._tie_stop[items] - self._tie_start[items]
        return self._order[np.where(places < self._tie_start[items], places, past_ties)]


def _preference_loss(rewards: Tensor, ratings: Tensor) -> Tensor:
    """Both are [2, pairs]."""
    return nn.functional.cross_entropy(rewards.T, ratings.argmax(0))


def _fit_preferences(
    job: Job, head: RewardHead, data: RatedVectors, held: RatedVectors, rivals: Sequence[Rivals]
) -> None:
    def loss(items: Ints, random: np.random.Generator) -> Tensor:
        own = rivals[0].contested[items]
        both = np.concatenate([own, rivals[0].draw(own, random)])
        return _preference_loss(head(*data.take(both)).view(2, -1), data.ratings[both].view(2, -1))

    own = rivals[1].contested.repeat(_VALIDATION_RIVALS)
    pairs = torch.tensor(np.stack([own, rivals[1].draw(own, job.random("rivals"))]))
    job.fit(
        head,
        None,
        len(rivals[0].contested),
        loss,
        lambda: float(_preference_loss(head(*held.sides)[pairs], held.ratings[pairs])),
        measure="cross-entropy of preferences",
    )
    with torch.no_grad():
        agreed = head(*held.sides)[pairs].diff(dim=0) * held.ratings[pairs].diff(dim=0) > 0
    job.facts["Validation"] = found = (
        f"{agreed.float().mean().item():.1%} of pairs in the rated order"
    )
    log.info(f"validation: {found}")


def _fit_ratings(job: Job, head: RewardHead, data: RatedVectors, held: RatedVectors) -> None:
    def error(sides: list[Tensor], ratings: Tensor) -> Tensor:
        return head.targets.error(head(*sides), ratings)

    head.targets.fit(data.ratings[:, None])
    job.fit(
        head,
        None,
        len(data.examples),
        lambda items, _: error(data.take(items), data.ratings[items]),
        lambda: float(error(held.sides, held.ratings)),
        measure="share of variance unexplained",
    )
    with torch.no_grad():
        note_agreement(job, head(*held.sides).cpu().numpy(), held.examples)


def train(job: Job, settings: RewardSettings) -> None:
    data, held = rated_vectors(job, settings, LearnedReward.needs)
    head = RewardHead(data.sides[0].shape[1], settings.hidden).to(job.device)
    head.start_from(*data.sides)
    rivals = [Rivals(part.examples) for part in (data, held)]
    loss = settings.loss
    if loss != "regression" and not all(len(each.contested) for each in rivals):
        cause = (
            "preferences need two differently rated summaries of one source, among both the "
            "training and the validation rows"
        )
        if loss == "preference":
            raise InputError(f"{cause}; add some, or give loss=regression")
        log.warning(f"{cause}; learning the ratings by regression")
        loss = "regression"
    job.header["settings"]["loss"] = "regression" if loss == "regression" else "preference"
    if loss == "regression":
        _fit_ratings(job, head, data, held)
    else:
        _fit_preferences(job, head, data, held, rivals)
