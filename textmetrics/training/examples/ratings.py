"""A rated file as examples to learn from."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.arrays import Floats
from textmetrics.core.errors import InputError
from textmetrics.io.rated import RatedRows
from textmetrics.text.segments import has_words
from textmetrics.training.examples.data import field
from textmetrics.training.job import Job

log = logging.getLogger(__name__)
LARGEST_RATING = 1e9
_FEWEST_GROUPS = 5


class Rated(NamedTuple):
    """A candidate, its rating, its texts of each further field, and where the row stands."""

    candidate: str
    rating: float
    fields: dict[str, tuple[str, ...]]
    place: str


def _only_aspect(rows: RatedRows) -> str:
    names = rows.aspects()
    if len(names) > 1:
        raise InputError(
            f"{rows.name} has ratings of {', '.join(name[:40] for name in names[:20])}; "
            "choose one with --human"
        )
    return names[0]


def _read(rows: RatedRows, aspect: str, needs: Sequence[str], either: bool) -> list[Rated]:
    ratings, enough = rows.aspect(aspect).tolist(), any if either else all
    needs = (list(rows.fields([], needs)) or needs) if either else needs
    columns = {name: field(rows, name, optional=either) for name in needs}
    found = []
    for row, candidate in enumerate(field(rows, "candidates")):
        if len(candidate) > 1:
            raise InputError(f"{rows.place(row)}: the candidate is a list; give one text a row")
        if abs(ratings[row]) > LARGEST_RATING:
            raise InputError(
                f"{rows.place(row)}: {aspect} is {ratings[row]:g}; "
                f"rescale the ratings to lie within ±{LARGEST_RATING:g}"
            )
        fields = {name: tuple(filter(has_words, column[row])) for name, column in columns.items()}
        worded = any(map(has_words, candidate)) and enough(fields.values())
        if worded and not math.isnan(ratings[row]):
            found.append(Rated(candidate[0], ratings[row], fields, rows.place(row)))
    if len(found) < len(rows):
        log.warning(
            f"left out {len(rows) - len(found):,} of the {len(rows):,} rows of {rows.name}: they "
            f"have no rating of {aspect}, or no word in {' or '.join(['candidates', *needs])}"
        )
    return found


def _first_field(example: Rated) -> tuple[str, ...]:
    return next(filter(None, example.fields.values()))


def split_rated(
    job: Job, human: str, needs: Sequence[str], *, either: bool = False
) -> tuple[list[Rated], list[Rated]]:
    """The rows to train on and to validate on. Without ``human``, the file's only aspect.

    With ``either``, one of ``needs`` is enough for a row. Rows that agree in the first that they
    have stay together, unless that leaves too few groups.
    """
    aspect = job.header["settings"]["human"] = human or _only_aspect(job.data)
    found, key = _read(job.data, aspect, needs, either), needs[0]
    grouped = len(set(map(_first_field, found))) >= _FEWEST_GROUPS
    if not grouped and job.valid is None:
        log.warning(
            f"{job.data.name} has fewer than {_FEWEST_GROUPS} different {key}, so the validation "
            "rows share theirs with the training rows; give --valid for a fairer figure"
        )
    train, held = job.split(
        lambda rows: found if rows is job.data else _read(rows, aspect, needs, either),
        _first_field if grouped else None,
    )
    ratings = ratings_of(train)
    if ratings.min() == ratings.max():
        raise InputError(
            f"every row to train on has the same {aspect}, {ratings[0]:g}, so there is nothing to "
            "learn; give rows whose ratings differ"
        )
    job.facts["Ratings"] = f"`{aspect}`, from {ratings.min():.3g} to {ratings.max():.3g}"
    return train, held


def ratings_of(examples: Sequence[Rated]) -> Floats:
    return np.array([example.rating for example in examples], np.float32)


def note_agreement(job: Job, scores: NDArray[np.floating], held: Sequence[Rated]) -> None:
    """Put the correlation on the validation rows into the card and the log."""
    ratings = ratings_of(held)
    if np.ptp(scores) and np.ptp(ratings):
        found = f"Pearson's r {np.corrcoef(scores, ratings)[0, 1]:.3f} on {len(held):,} examples"
        job.facts["Validation"] = found
        log.info(f"validation: {found}")
