"""One chunk of rows in, one chunk of output columns out. Local runs and Ray share it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import NUMBER_FIELDS
from textmetrics.contract.scores import Scores
from textmetrics.contract.suite import Suite
from textmetrics.core.arrays import Mask
from textmetrics.core.columns import as_number, as_texts, is_missing
from textmetrics.core.errors import BadRow, InputError, RowError
from textmetrics.corpus.tally import Tally
from textmetrics.io.records import Records
from textmetrics.io.writers import CARRIED, FIGURE, FLAGS, REASON

ERROR_COLUMN = "error"

Fields = Mapping[str, list[Any]]


@dataclass
class Chunk:
    """Rows that are ready to score. ``places`` holds no records."""

    fields: dict[str, list[Any]]
    carried: dict[str, list[Any]]
    places: Records

    @property
    def position(self) -> int:
        return self.places.blocks[-1].position


@dataclass
class Scored:
    """The output columns of one chunk, and how far through the input it ends."""

    columns: dict[str, Any]
    tally: Tally
    position: int = 0


def _row_parts(metric: Metric) -> tuple[str, ...]:
    """The parts of a set-level metric belong to no row, and its own column is null."""
    return () if metric.set_level else metric.parts


def output_columns(
    suite: Suite, carried: Sequence[str], skip_errors: bool, details: bool = False
) -> dict[str, str]:
    """The name and the kind of each output column, in order."""
    named = [(name, CARRIED) for name in carried]
    for name, metric in suite.items():
        named += [(name, FIGURE), *((f"{name}.{part}", FIGURE) for part in _row_parts(metric))]
        named.append((f"{name}.flags", FLAGS))
        named += [(f"{name}.details", CARRIED)] * details
    if skip_errors:
        named.append((ERROR_COLUMN, REASON))
    columns: dict[str, str] = {}
    for name, kind in named:
        if name in columns:
            raise InputError(
                f"the output would have two columns named {name!r}; rename the input's column, "
                "or the metric with name= in its spec"
            )
        columns[name] = kind
    return columns


def _plainly_text(column: list[Any], lists_too: bool) -> bool:
    types = set(map(type, column))
    if lists_too and types == {list}:
        types = set(map(type, chain.from_iterable(column)))
    return types <= {str}


def malformed_rows(fields: Fields, optional: Collection[str]) -> dict[int, str]:
    """The rows with a value of a wrong type, found in one pass and not one refusal at a time."""
    errors: dict[int, str] = {}
    for name, column in fields.items():
        check = as_number if name in NUMBER_FIELDS else as_texts
        if check is as_texts and _plainly_text(column, name != "candidates"):
            continue
        for row, value in enumerate(column):
            if name in optional and is_missing(value):
                continue
            try:
                # A candidate is one text, so a list in its place is wrong as a whole.
                check([value] if name == "candidates" else value, name, row)
            except RowError as error:
                errors.setdefault(row, error.reason)
    return errors


def _score_around(
    suite: Suite, fields: Fields, rows: Sequence[int], errors: dict[int, str]
) -> Iterator[tuple[Sequence[int], dict[str, Scores]]]:
    """Score ``rows`` in as few pieces as the metrics accept; add those refused to ``errors``."""
    pending = [rows]
    while pending:
        if not (piece := pending.pop()):
            continue
        try:
            some = {name: [column[row] for row in piece] for name, column in fields.items()}
            yield piece, suite.score_piece(**some)
        except RowError as error:
            errors[piece[error.row]] = error.reason
            # Halving bounds the work that further bad rows can waste.
            rest = [*piece[: error.row], *piece[error.row + 1 :]]
            pending += [rest[len(rest) // 2 :], rest[: len(rest) // 2]]


def score_fields(
    suite: Suite, fields: Fields, unread: Mapping[int, str], skip_errors: bool
) -> tuple[dict[str, Any], Tally, dict[int, str]]:
    """The score columns, their tally and the skipped rows. ``unread`` rows are bad already."""
    count = len(fields["candidates"])
    errors = dict(unread)
    pieces: list[tuple[Any, dict[str, Scores]]] = []
    if count and not errors:
        try:
            pieces.append((slice(None), suite.score_piece(**fields)))
        except RowError:
            if not skip_errors:
                raise
    if not pieces:
        errors = malformed_rows(fields, set(suite.optional) - set(suite.needs)) | errors
        good = [row for row in range(count) if row not in errors]
        pieces.extend(_score_around(suite, fields, good, errors))

    columns: dict[str, Any] = {}
    tally = Tally(rows=count, skipped=len(errors))
    for name, metric in suite.items():
        figures = {part: np.full(count, np.nan) for part in ("", *_row_parts(metric))}
        flags: dict[str, Mask] = {}
        for rows, results in pieces:
            scores = results[name]
            for part, column in () if metric.set_level else figures.items():
                column[rows] = scores.parts[part] if part else scores.values
            for flag, raised in scores.flags.items():
                flags.setdefault(flag, np.zeros(count, bool))[rows] = raised
            tally.add_scores(name, scores)
        columns.update((f"{name}.{part}" if part else name, v) for part, v in figures.items())
        columns[f"{name}.flags"] = _flag_names(flags, count)
        if suite.details:
            columns[f"{name}.details"] = _details([(at, own[name]) for at, own in pieces], count)
    if skip_errors:
        columns[ERROR_COLUMN] = list(map(errors.get, range(count)))
    return columns, tally, errors


def _details(pieces: Sequence[tuple[Any, Scores]], count: int) -> list[Any]:
    """As JSON has them; None for a skipped row, and for a metric that has none."""
    column = [None] * count
    for rows, scores in pieces:
        for row, own in zip(np.arange(count)[rows], scores.details or (), strict=False):
            column[row] = msgspec.to_builtins(own, enc_hook=lambda array: array.tolist())
    return column


def _flag_names(flags: Mapping[str, Mask], count: int) -> list[tuple[str, ...]]:
    names: list[tuple[str, ...]] = [()] * count
    for flag, raised in flags.items():
        for row in np.flatnonzero(raised).tolist():
            names[row] += (flag,)
    return names


def score_chunk(suite: Suite, chunk: Chunk, skip_errors: bool) -> Scored:
    """As :func:`score_fields`, with each bad row named by its file and line."""
    places = chunk.places
    try:
        columns, tally, errors = score_fields(suite, chunk.fields, places.errors, skip_errors)
    except RowError as error:
        raise BadRow(f"{places.place(error.row)}: {error.reason}") from None
    for row, reason in sorted(errors.items()):
        columns[ERROR_COLUMN][row] = f"{places.place(row)}: {reason}"
        tally.first_skipped = tally.first_skipped or columns[ERROR_COLUMN][row]
    return Scored(chunk.carried | columns, tally, chunk.position)
