"""DisScore (a baseline of Guan and Huang, 2020): people's stories against a model's."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textmetrics.core.errors import InputError
from textmetrics.encoders.pinned import BERT, NLI_DEBERTA
from textmetrics.io.rated import RatedRows
from textmetrics.text.canonical_story import find_names
from textmetrics.training.examples.data import checked, field
from textmetrics.training.examples.stories import (
    Sentences,
    human_stories,
    sentences_of,
    story_texts,
)
from textmetrics.training.examples.story_generator import StoryGenerator
from textmetrics.training.job import Job
from textmetrics.training.settings import FULL_TUNING, Positive
from textmetrics.training.trainers.story_classifier import Contrast, StorySettings, fit_classifier


@dataclass(frozen=True, kw_only=True)
class DisScoreSettings(StorySettings):
    """``generator`` names a causal model that continues the first sentence of up to
    ``generated_stories`` stories, by sampling from its ``top_k`` likeliest tokens.
    """

    generator: str = "none"
    generated_stories: Positive = 2000
    top_k: Positive = 40


RECIPES = {
    "small": DisScoreSettings(
        **NLI_DEBERTA,
        depth=11,
        tuned_layers=3,
        batch=8,
        rate=4e-4,
        encoder_rate=5e-4,
        max_tokens=512,
    ),
    "paper": DisScoreSettings(
        **BERT,
        **FULL_TUNING,
        epochs=3,
        batch=5,
        rate=5e-5,
        encoder_rate=5e-5,
        max_tokens=200,
        pooling="first",
        generated_stories=100_000,
    ),
}


def _labelled(rows: RatedRows, human: bool) -> list[tuple[str, ...]]:
    labels = rows.numbers("label")
    for row in np.flatnonzero((labels != 0) & (labels != 1))[:1]:
        raise InputError(
            f"{rows.place(row)}: label is {labels[row]:g}; give 1 for a person's story, "
            "and 0 for a generated one"
        )
    return (
        story_texts(rows.take(np.flatnonzero(labels == human).tolist())) if human in labels else []
    )


def _side(rows: RatedRows, human: bool) -> list[Sentences]:
    """People's stories or generated ones, from whichever shape the file has."""
    if rows.has("generated"):
        values = [value or "" for value in rows.values("generated")]
        found = story_texts(rows) if human else checked(rows, "generated", values)
    elif rows.has("label"):
        found = _labelled(rows, human)
    elif len(rows.fields([], ["candidates", "references"])) == 2:
        column = field(rows, "references" if human else "candidates")
        found = [(text,) for texts in column for text in texts]
    else:
        raise InputError(
            f"{rows.name} has no generated stories; give rows with text and generated, with text "
            "and label (1 for a person's), or with references and candidate; or name a model that "
            "writes them with --set generator=NAME"
        )
    stories = [story for story in dict.fromkeys(map(sentences_of, found)) if story]
    if not stories:
        kind = "story by a person" if human else "generated story"
        raise InputError(f"{rows.name} has no {kind}; give some of each kind")
    return stories


def _paired(humans: Sequence[Sentences], generated: Sequence[Sentences]) -> list[Contrast]:
    """The rarer kind is repeated, so that both weigh the same."""
    return [
        (" ".join(humans[at % len(humans)]), " ".join(generated[at % len(generated)]))
        for at in range(max(len(humans), len(generated)))
    ]


def _written(
    job: Job, settings: DisScoreSettings, humans: Sequence[list[Sentences]]
) -> list[list[Contrast]]:
    generator = StoryGenerator(settings.generator, settings.top_k, job.device, job.threads)
    job.facts["Generator"] = f"`{generator.name}`"
    share = min(1, settings.generated_stories / sum(map(len, humans)))
    parts = []
    for name, stories in zip(("training", "validation"), humans, strict=True):
        random = job.random(f"generating for {name}")
        chosen = random.permutation(len(stories))[: max(2, round(share * len(stories)))]
        write = functools.partial(generator.contrasts, [stories[at] for at in chosen], random)
        parts.append([(human, other) for human, other in job.remember(name, write)])
    return parts


def train(job: Job, settings: DisScoreSettings) -> None:
    if settings.generator == "none":
        recipe = RECIPES[job.header["recipe"]]
        settings.refuse_changes(recipe, ("generated_stories", "top_k"), "without a generator")
        humans = job.split(functools.partial(_side, human=True))
        parts = list(map(_paired, humans, job.split(functools.partial(_side, human=False))))
    else:
        if job.data.has("generated") or job.data.has("label"):
            raise InputError(
                f"{job.data.name} has generated stories already; leave out the generator, "
                "or give people's stories alone"
            )
        humans = job.split(human_stories)
        parts = _written(job, settings, humans)
    fit_classifier(job, settings, (parts[0], parts[1]), lambda pair, _: pair, find_names(humans[0]))
