"""BERT-RUBER: the matcher over a frozen encoder's pooled vectors, trained by cross-entropy."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from textmetrics.embedders.sentence_vectors import Pooling
from textmetrics.encoders import pinned
from textmetrics.nn.ruber import BertRuberNetwork
from textmetrics.training.job import Job
from textmetrics.training.settings import Share
from textmetrics.training.trainers.frozen import sentence_reader
from textmetrics.training.trainers.replies import ReplySettings, fit_replies, read_dialogues


@dataclass(frozen=True, kw_only=True)
class BertRuberSettings(ReplySettings):
    """In a query's vector, each turn counts ``decay`` times as much as the next."""

    pooling: Pooling = "max"
    decay: Share = 1.0


RECIPES = {
    # This encoder was trained for its mean, which beats its maximum on the tuning sets.
    "small": BertRuberSettings(
        **pinned.MINILM,
        pooling="mean",
        decay=0.5,
        identity=10.0,
        dropout=0.1,
        negatives=2,
        rate=2e-3,
        epochs=3,
    ),
    "paper": BertRuberSettings(
        **pinned.BERT, max_tokens=256, weight_decay=1e-4, epochs=20, checks=20
    ),
}


def _cross_entropy(logits: Tensor) -> Tensor:
    """True and random replies weigh the same, however many are drawn."""
    return (F.softplus(-logits[:, 0]).mean() + F.softplus(logits[:, 1:]).mean()) / 2


def train(job: Job, settings: BertRuberSettings) -> None:
    reader = sentence_reader(job, settings)
    data = read_dialogues(job, reader, settings.turns)
    network, pooled = BertRuberNetwork(reader.width, vars(settings)), data.read.vectors
    network.centre += torch.from_numpy(pooled[data.train.replies].mean(axis=0, dtype=np.float64))
    fit_replies(job, settings, data, network, pooled, _cross_entropy)
