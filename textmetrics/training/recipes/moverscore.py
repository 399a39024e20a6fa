"""The tuned MoverScore: an encoder's first layers and a head, trained through the exact solver."""

from __future__ import annotations

import dataclasses
import functools
import logging
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from textmetrics.contract.registry import load_one
from textmetrics.core.errors import InputError
from textmetrics.encoders import pinned
from textmetrics.io.cells import field_values
from textmetrics.io.rated import RatedRows
from textmetrics.text.segments import has_words
from textmetrics.training.examples.data import checked, field
from textmetrics.training.examples.ratings import Rated, ratings_of, split_rated
from textmetrics.training.examples.translation_examples import Example
from textmetrics.training.job import Job
from textmetrics.training.settings import EncoderSettings, File
from textmetrics.training.trainers.penalty_groups import remembered_groups
from textmetrics.training.trainers.plan_model import PlanTrainer

log = logging.getLogger(__name__)
_PREFERENCES = (("chosen", "rejected"), ("better", "worse"), ("correct", "incorrect"))
_PREFERRED, _PASSED_OVER = 0.75, 0.35
_GROUP_SIZE = 6


@dataclass(frozen=True, kw_only=True)
class MoverSettings(EncoderSettings):
    """``start`` is a checkpoint to go on from, or ``none``.

    About ``edits`` faults are made from each reference. A ``teacher`` is a metric with a finite
    range: its score is averaged with each rating, and rates the candidates against each other.
    ``wording`` weighs a plain penalty for words that differ from the reference's.
    """

    human: str = ""
    start: File = "moverscore-v1"
    teacher: str = "none"
    edits: float = 2.5
    wording: float = 0.6


RECIPES = {
    "small": MoverSettings(
        **pinned.MULTILINGUAL_MINILM,
        depth=4,
        tuned_layers=4,
        rank=128,
        max_tokens=256,
        epochs=2,
        batch=8,
        rate=3e-4,
        encoder_rate=3e-4,
        valid_share=0.08,
    )
}


def _preferences(rows: RatedRows, names: tuple[str, str]) -> list[Rated]:
    better, worse = (
        checked(rows, name, field_values(rows.values(name), "candidates")) for name in names
    )
    return [
        Rated(" ".join(text), rating, {"references": references}, rows.place(row))
        for row, references in enumerate(field(rows, "references"))
        for text, rating in ((better[row], _PREFERRED), (worse[row], _PASSED_OVER))
        if any(map(has_words, text)) and any(map(has_words, references))
    ]


def _rows(job: Job, settings: MoverSettings) -> list[list[Rated]]:
    """To train on and to validate on, rated from 0 to 1."""
    for names in () if settings.human else _PREFERENCES:
        if all(map(job.data.has, names)):
            read = functools.partial(_preferences, names=names)
            return list(job.split(read, lambda row: row.fields["references"]))
    parts = split_rated(job, settings.human, ["references"])
    low, span = ratings_of(parts[0]).min(), np.ptp(ratings_of(parts[0]))
    return [[r._replace(rating=float((r.rating - low) / span)) for r in part] for part in parts]


def _taught(job: Job, spec: str, rows: list[Rated]) -> list[Rated]:
    teacher, together = load_one(spec, threads=job.threads, device=job.device), defaultdict(list)
    low, high = teacher.range if teacher.higher_is_better else teacher.range[::-1]
    if not np.isfinite(high - low) or teacher.set_level:
        raise InputError(f"the teacher {teacher.name} has no finite range; give one such as bleurt")
    for row in rows:
        together[row.fields["references"]].append(row)
    draw, more = job.random("teacher"), []
    for own in (own for own in together.values() if len(own) > 1):
        for row in own:
            other = own[draw.integers(len(own))].candidate
            more += [row._replace(fields={"references": (other,)})] * (other != row.candidate)

    def scores() -> list[float]:
        log.info(f"{teacher.name} is scoring {len(rows) + len(more):,} pairs")
        texts = [(row.candidate, row.fields["references"]) for row in rows + more]
        found = teacher.score([t for t, _ in texts], references=[r for _, r in texts]).values
        return ((np.asarray(found) - low) / (high - low)).tolist()

    taught = job.remember("teacher", scores)
    job.facts["Teacher"] = f"`{teacher.signature}`"
    blended = [
        row._replace(rating=(row.rating + own) / 2) for row, own in zip(rows, taught, strict=False)
    ]
    return blended + [
        r._replace(rating=own) for r, own in zip(more, taught[len(rows) :], strict=True)
    ]


def example_sets(job: Job, settings: MoverSettings) -> list[list[list[Example]]]:
    """The groups to train on, and those to validate on."""
    rows, held = _rows(job, settings)
    if settings.teacher != "none":
        rows = _taught(job, settings.teacher, rows)
    return [
        remembered_groups(job, name, own, settings.edits, _GROUP_SIZE)
        for name, own in (("examples", rows), ("held-examples", held))
    ]


def train(job: Job, settings: MoverSettings) -> None:
    recipe = RECIPES[job.header["recipe"]]
    shape = ("encoder", "depth", "tuned_layers", "rank")
    if settings.start == recipe.start and any(
        getattr(settings, k) != getattr(recipe, k) for k in shape
    ):
        settings = dataclasses.replace(settings, start="none")
        job.header["settings"]["start"] = "none"
    backbone = job.backbone(settings)
    taught, validating = example_sets(job, settings)
    trainer = PlanTrainer(job, backbone, taught + validating)
    if settings.start == "none":
        trainer.start_fresh()
    else:
        job.start_from(settings.start, trainer.head, backbone)
    trainer.fit(len(taught))
