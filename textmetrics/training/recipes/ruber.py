"""RUBER: two Bi-GRUs and the matcher, trained with a margin."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from textmetrics.embedders.sentence_vectors import Pooling
from textmetrics.encoders import pinned
from textmetrics.encoders.loading import load_table
from textmetrics.nn.ruber import RuberNetwork
from textmetrics.training.job import Job
from textmetrics.training.settings import Positive, Share
from textmetrics.training.trainers.frozen import sentence_reader
from textmetrics.training.trainers.replies import ReplySettings, fit_replies, read_dialogues


@dataclass(frozen=True, kw_only=True)
class RuberSettings(ReplySettings):
    """``encoder`` gives the word vectors: a file of them, or a transformer's input embeddings.

    Each GRU has ``hidden`` units a direction, and reads the vectors through its own projection to
    ``embedding`` numbers (0: none). With ``tune_words`` each also tunes its own table.
    """

    pooling: Pooling = "max_min"
    embedding: int = 128
    hidden: Positive = 128
    tune_words: bool = False
    margin: Share = 0.5


RECIPES = {
    "small": RuberSettings(**pinned.MINILM, identity=5.0, negatives=2, checks=3),
    "paper": RuberSettings(
        **pinned.BERT,
        embedding=50,
        hidden=500,
        tune_words=True,
        turns=1,
        weight_decay=0.0,
        epochs=20,
        checks=20,
    ),
}


def train(job: Job, settings: RuberSettings) -> None:
    source = job.source(settings.encoder, settings.revision)
    reader, table = sentence_reader(job, settings, static=True), load_table(source, unit=False)
    data = read_dialogues(job, reader, settings.turns)
    ids = reader.ids(data.texts)
    seen = np.unique(ids.take(np.union1d(data.train.queries.values, data.train.replies)).values)
    tuned = job.arrays["words/tuned"] = (seen if settings.tune_words else seen[:0]).astype(np.int64)
    network = RuberNetwork(table, tuned, vars(settings))
    # Tables differ in scale by orders of magnitude, and the GRUs start best from numbers near 1.
    network.scale /= float(np.sqrt(np.square(table[seen], dtype=np.float64).mean())) or 1

    def margin_loss(logits: Tensor) -> Tensor:
        scores = logits.sigmoid()
        return (settings.margin - scores[:, :1] + scores[:, 1:]).relu().mean()

    fit_replies(job, settings, data, network, ids, margin_loss)
