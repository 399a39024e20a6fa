"""Teaching an encoder to tell people's stories from others, for ``union`` and ``disscore``."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from textmetrics.core.arrays import Floats, Ints
from textmetrics.core.errors import InputError
from textmetrics.embedders.checkpoint import pack_weights, pack_words
from textmetrics.encoders.pairs import FramedPairs
from textmetrics.encoders.source import Model
from textmetrics.nn.story import Reconstruction, StoryClassifier
from textmetrics.text.canonical_story import canonical_story
from textmetrics.training.job import Job
from textmetrics.training.settings import EncoderSettings

T = TypeVar("T")
# A person's story, and the negative to set against it.
Contrast = tuple[str, str]
_STANDARDISING_PAIRS = 32


@dataclass(frozen=True, kw_only=True)
class StorySettings(EncoderSettings):
    """``batch`` counts people's stories; each comes with a negative.

    ``temperature`` and ``repetition`` play no part in training: they are the defaults of the
    metric's options.
    """

    pooling: Literal["first", "both"] = "both"
    temperature: float = 1.0
    repetition: float = 0.0


def _word_embeddings(model: Model) -> Floats:
    for name, read in model.tensors().items():
        if name.endswith("word_embeddings.weight"):
            return read()
    raise InputError(f"{model.name} has no word embeddings to predict; give reconstruction=0")


def _like_lengths(lengths: Ints) -> Iterator[Ints]:
    """Attention is padded, so short stories should not share a pass with long ones."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        count = np.count_nonzero(2 * lengths[order] >= lengths[order[0]])
        yield order[:count]
        order = order[count:]


def fit_classifier(
    job: Job,
    settings: StorySettings,
    stories: tuple[Sequence[T], Sequence[T]],
    contrast: Callable[[T, np.random.Generator], Contrast],
    names: list[str],
    *,
    reconstruction: float = 0.0,
    whole_vocabulary: bool = False,
) -> None:
    """Train on the first of ``stories`` and validate on the second."""
    if not settings.temperature:
        raise InputError("temperature=0 is not valid; give a number above 0")
    train, held = stories
    backbone, known = job.backbone(settings), frozenset(names)
    classifier = StoryClassifier(backbone.width, settings.pooling)
    heads = nn.ModuleList([classifier])
    if reconstruction:
        embeddings = _word_embeddings(backbone.model)
        heads.append(Reconstruction(backbone.width, embeddings, whole_vocabulary))

    def framed(items: Sequence[T], random: np.random.Generator) -> FramedPairs:
        """People's stories at even places, each followed by its negative."""
        texts = [text for item in items for text in contrast(item, random)]
        return job.frame(backbone, [canonical_story(text, known) for text in texts])

    def mean_loss(ids: FramedPairs, weight: float) -> Tensor:
        losses = []
        for items in _like_lengths(ids.lengths):
            some = ids.take(items)
            states = backbone(some)
            logits = classifier(states, torch.tensor(some.lengths))
            human = torch.tensor(items % 2 == 0).to(logits)
            loss = nn.functional.binary_cross_entropy_with_logits(logits, human, reduction="none")
            if weight:
                loss = loss + weight * heads[1](states, some, ids.take(items - items % 2))
            losses.append(loss)
        return torch.cat(losses).mean()

    def loss(rows: Ints, random: np.random.Generator) -> Tensor:
        return mean_loss(framed([train[row] for row in rows], random), reconstruction)

    random, size = job.random("validation"), settings.batch
    checked = [framed(held[at : at + size], random) for at in range(0, len(held), size)]

    def validate() -> float:
        return sum(len(ids) * float(mean_loss(ids, 0)) for ids in checked) / (2 * len(held))

    nn.ModuleList([heads, backbone]).to(job.device).eval()
    random = job.random("standardising")
    chosen = random.permutation(len(train))[:_STANDARDISING_PAIRS]
    sample = framed([train[row] for row in chosen], random)
    with torch.no_grad():
        groups = map(sample.take, _like_lengths(sample.lengths))
        pooled = [classifier.pool(backbone(ids), torch.tensor(ids.lengths)) for ids in groups]
        classifier.standardise(torch.cat(pooled))

    job.fit(heads, backbone, len(train), loss, validate, measure="cross-entropy")
    # Scoring does not reconstruct.
    job.arrays = {name: a for name, a in job.arrays.items() if not name.startswith("head/")}
    job.arrays |= pack_weights("head", classifier.state_dict()) | {"names": pack_words(names)}
    job.facts["Names"] = f"{len(names):,} words are read as people's names"
