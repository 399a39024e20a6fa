"""UNION (Guan and Huang, 2020): people's stories against damaged copies of them."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from typing import Literal

import numpy as np

from textmetrics.core.errors import InputError
from textmetrics.encoders.pinned import BERT, NLI_DEBERTA
from textmetrics.perturb.frame import Materials, Row
from textmetrics.perturb.stories import STORY_KINDS
from textmetrics.perturb.story import joined
from textmetrics.perturb.story_pool import Lexicon
from textmetrics.text.canonical_story import find_names
from textmetrics.text.tagger import load_tagger
from textmetrics.training.examples.stories import Sentences, human_stories, passages
from textmetrics.training.job import Job
from textmetrics.training.settings import FULL_TUNING, File
from textmetrics.training.trainers.story_classifier import Contrast, StorySettings, fit_classifier

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class UnionSettings(StorySettings):
    """``reconstruction`` weighs that loss, whose softmax runs over ``vocabulary``.

    Stories are cut into passages of ``passage_words`` (0: never). ``graph`` gives the antonyms.
    """

    reconstruction: float = 0.1
    vocabulary: Literal["batch", "whole"] = "batch"
    passage_words: int = 150
    graph: File = "none"
    tagger: File = "auto"


RECIPES = {
    "small": UnionSettings(
        **NLI_DEBERTA,
        depth=11,
        tuned_layers=3,
        steps=450,
        batch=8,
        rate=4e-4,
        encoder_rate=5e-4,
        max_tokens=512,
        checks=2,
        valid_share=0.003,
        temperature=1.5,
        repetition=40.0,
    ),
    "paper": UnionSettings(
        **BERT,
        **FULL_TUNING,
        steps=40_000,
        batch=5,
        rate=5e-5,
        encoder_rate=5e-5,
        max_tokens=200,
        checks=40,
        patience=10,
        pooling="first",
        vocabulary="whole",
        passage_words=0,
    ),
}


def train(job: Job, settings: UnionSettings) -> None:
    stories = job.split(human_stories)
    graph = None if settings.graph == "none" else settings.graph
    materials = Materials(pool=stories[0], graph=graph, tagger=settings.tagger)
    antonyms = materials.once(Lexicon).antonyms
    if graph is None:
        log.info("there is no graph, so no word is replaced by an antonym; give one with --graph")
    job.facts["Antonyms"] = f"for {len(antonyms):,} terms"
    tagger = load_tagger(settings.tagger)
    job.facts["Tagger"] = "rules" if tagger is None else "{lang}_{name}".format(**tagger.meta)

    def contrast(story: Sentences, random: np.random.Generator) -> Contrast:
        text, ends = joined(story)
        negative = STORY_KINDS["union"].apply(Row(text, "", random, ends), materials)
        if negative is None:
            raise InputError(f"no perturbation changes the story {text[:80]!r}; remove it")
        return text, negative.text

    train, held = (
        [passage for story in part for passage in passages(story, settings.passage_words)]
        if settings.passage_words
        else part
        for part in stories
    )
    fit_classifier(
        job,
        settings,
        (train, held),
        contrast,
        find_names(stories[0]),
        reconstruction=settings.reconstruction,
        whole_vocabulary=settings.vocabulary == "whole",
    )
