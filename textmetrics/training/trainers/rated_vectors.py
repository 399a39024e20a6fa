"""Rated rows as the sentence vectors that a head learns from."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from textmetrics.contract.rows import Rows
from textmetrics.core.arrays import Ints
from textmetrics.core.errors import InputError, RowError
from textmetrics.metrics.rated.vector_head import row_vectors
from textmetrics.training.examples.ratings import Rated, ratings_of, split_rated
from textmetrics.training.job import Job
from textmetrics.training.trainers.frozen import FrozenSettings, sentence_reader

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class RatedVectorSettings(FrozenSettings):
    human: str = ""


@dataclass(frozen=True)
class RatedVectors:
    """``sides`` are the candidates' vectors and then each field's, as the head takes them."""

    examples: list[Rated]
    sides: list[Tensor]
    ratings: Tensor

    def take(self, items: Ints) -> list[Tensor]:
        return [side[items] for side in self.sides]


def rated_vectors(
    job: Job, settings: RatedVectorSettings, needs: Sequence[str], turns: int = 0
) -> tuple[RatedVectors, RatedVectors]:
    """What to train on and to validate on, read as the trained metric will read it."""
    parts = split_rated(job, settings.human, needs)
    reader = sentence_reader(job, settings, overflow="window")
    log.info(f"encoding {sum(map(len, parts)):,} rows")

    def encode(examples: list[Rated]) -> RatedVectors:
        fields = {name: [example.fields[name] for example in examples] for name in needs}
        rows = Rows([example.candidate for example in examples], fields)
        try:
            sides = row_vectors(reader, rows, range(len(rows)), turns)
        except RowError as error:
            raise InputError(
                f"{examples[error.row].place}: a text is too long for the encoder; shorten it"
            ) from error
        vectors = [torch.tensor(side.vectors, device=job.device) for side in sides]
        return RatedVectors(
            examples, vectors, torch.tensor(ratings_of(examples), device=job.device)
        )

    return encode(parts[0]), encode(parts[1])
