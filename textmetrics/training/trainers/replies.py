"""Training RUBER's networks to tell the reply that followed a query from a random one."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from textmetrics.core.arrays import Ints
from textmetrics.core.errors import InputError
from textmetrics.core.ragged import Ragged, runs_within
from textmetrics.embedders.sentence_vectors import SentenceReader, SentenceVectors, cosines
from textmetrics.nn.ruber import BertRuberNetwork, RuberNetwork
from textmetrics.text.canonical import canonical
from textmetrics.training.examples.data import dialogues, exchanges
from textmetrics.training.job import Job
from textmetrics.training.settings import Positive, Share
from textmetrics.training.trainers.frozen import FrozenSettings

log = logging.getLogger(__name__)
_VALIDATION_BATCH = 512
_LARGEST = {"negatives": 64, "hidden": 4096, "embedding": 4096}


@dataclass(frozen=True, kw_only=True)
class ReplySettings(FrozenSettings):
    """A query is the last ``turns`` turns, and gets ``negatives`` random replies at each step.

    The matrix of the quadratic feature starts as ``identity`` times I.
    """

    turns: Positive = 2
    negatives: Positive = 1
    identity: float = 0.0
    dropout: Share = 0.5
    batch: Positive = 128
    clip: float = 10.0
    max_tokens: int = 128

    def __post_init__(self) -> None:
        for key, most in _LARGEST.items():
            if (value := getattr(self, key, 0)) > most:
                raise InputError(f"{key}={value} is too large; give at most {most}")


@dataclass(frozen=True)
class Exchanges:
    """Each query's turns and its true reply, as places in a list of texts."""

    queries: Ragged
    replies: Ints

    def __len__(self) -> int:
        return len(self.replies)


@dataclass(frozen=True)
class Dialogues:
    texts: list[str]
    read: SentenceVectors
    train: Exchanges
    valid: Exchanges


def read_dialogues(job: Job, reader: SentenceReader, turns: int) -> Dialogues:
    """Every distinct turn, encoded once. Turns without a known word are left out."""
    place: dict[str, int] = {}
    split = [
        exchanges([tuple(map(canonical, dialogue)) for dialogue in found], turns)
        for found in job.split(dialogues)
    ]
    queries = [[[place.setdefault(t, len(place)) for t in q] for q, _ in part] for part in split]
    replies = [[place.setdefault(reply, len(place)) for _, reply in part] for part in split]
    texts = reader.endings(list(place))[0]
    log.info(f"encoding {len(texts):,} distinct turns")
    read, parts = reader.read(texts, keep=False), []
    for own_queries, own_replies in zip(queries, replies, strict=True):
        packed = Ragged.pack(own_queries, np.int64)
        known = packed.select(~read.empty[packed.values])
        usable = np.flatnonzero((known.lengths > 0) & ~read.empty[own_replies])
        parts.append(Exchanges(known.take(usable), np.array(own_replies)[usable]))
    if (distinct := len(np.unique(parts[0].replies))) < 2 or not len(parts[1]):
        raise InputError(
            f"{job.data.name} leaves {distinct} distinct replies to train on and {len(parts[1])} "
            "to validate on; give more varied dialogues, in words that the encoder knows"
        )
    return Dialogues(texts, read, *parts)


def draw_replies(true: Ints, training: Ints, negatives: int, random: np.random.Generator) -> Ints:
    """[rows, 1 + negatives]: each true reply, then random ones that differ from it.

    They come from the batch, a uniform sample whose vectors are computed anyway, and from one more
    of the ``training`` replies, in case the batch has only one.
    """
    while (spare := random.choice(training)) == true[0]:
        pass
    drawn = np.repeat(true[:, None], 1 + negatives, axis=1)
    while (equal := drawn[:, 1:] == true[:, None]).any():
        drawn[:, 1:][equal] = random.choice(np.append(true, spare), equal.sum())
    return drawn


def fit_replies(
    job: Job,
    settings: ReplySettings,
    data: Dialogues,
    network: RuberNetwork | BertRuberNetwork,
    inputs: Any,
    loss_of: Callable[[Tensor], Tensor],
) -> None:
    """Train ``network``, and store the bounds of both scores on the validation rows.

    ``inputs`` is what it takes of the texts. ``loss_of`` gets logits, the true reply's first.
    """

    def draw(true: Ints, random: np.random.Generator) -> Ints:
        return draw_replies(true, data.train.replies, settings.negatives, random)

    def logits(queries: Ragged, drawn: Ints) -> Tensor:
        distinct, place = np.unique(drawn, return_inverse=True)
        replies = network.replies(inputs, distinct)[place.reshape(drawn.shape)]
        return network.matcher(network.queries(inputs, queries), replies)

    def loss(batch: Ints, random: np.random.Generator) -> Tensor:
        drawn = draw(data.train.replies[batch], random)
        return loss_of(logits(data.train.queries.take(batch), drawn))

    random = job.random("validation")
    order = random.permutation(len(data.valid))
    batches = [order[run] for run in runs_within(np.ones(len(order), int), _VALIDATION_BATCH)]
    held = [(data.valid.queries.take(b), draw(data.valid.replies[b], random)) for b in batches]

    def held_logits() -> Tensor:
        return torch.cat([logits(*batch) for batch in held])

    job.fit(network, None, len(data.train), loss, lambda: loss_of(held_logits()).item())

    with torch.no_grad():
        scores = held_logits().double().sigmoid().cpu().numpy()
    vectors = data.read.vectors
    # Each drawn reply is a candidate, with the true one as its reference.
    similar = np.concatenate(
        [cosines(vectors[column], vectors[drawn[:, 0]]) for _, drawn in held for column in drawn.T]
    )
    ends = (similar.min(), similar.max(), scores.min(), scores.max())
    bounds = job.header["bounds"] = [round(float(end), 6) for end in ends]
    won = (scores[:, :1] > scores[:, 1:]).mean()
    job.facts["Validation"] = f"the true reply beats a random one in {won:.1%} of the pairs"
    job.facts["Bounds"] = "referenced {} to {}, unreferenced {} to {}".format(*bounds)
