"""The shapes that training data comes in."""

from __future__ import annotations

from collections.abc import Sequence

from textmetrics.core.columns import as_texts
from textmetrics.core.errors import InputError, RowError
from textmetrics.io.cells import field_values
from textmetrics.io.rated import RatedRows
from textmetrics.text.segments import has_words

MOST_CHARACTERS = 1_000_000


def text_lists(rows: RatedRows, names: Sequence[str]) -> list[tuple[str, ...]]:
    """Each row's string or list of strings, from the first of ``names`` that is a column.

    ``--column text=NAME`` names another. A plain text file has the column ``text``.
    """
    if "texts" in rows.read.choice.chosen:
        return checked(rows, "text", rows.fields(["texts"])["texts"])
    for name in names:
        if rows.has(name):
            written = all(block.written for block in rows.read.blocks)
            return checked(rows, name, field_values(rows.values(name), "contexts", written=written))
    raise InputError(
        f"{rows.name} has no column {' or '.join(names)} (it has "
        f"{', '.join(name[:40] for name in rows.names[:20])}); name one with --column text=NAME"
    )


def checked(rows: RatedRows, name: str, values: Sequence[object]) -> list[tuple[str, ...]]:
    """A column of ``rows`` as a tuple of texts per row; an error names the file and the line."""
    try:
        column = [as_texts(value, name, row) for row, value in enumerate(values)]
        for row, texts in enumerate(column):
            if sum(map(len, texts)) > MOST_CHARACTERS:
                raise RowError(row, f"{name} has over {MOST_CHARACTERS:,} characters; split it")
    except RowError as error:
        raise InputError(f"{rows.place(error.row)}: {error.reason}") from error
    return column


def field(rows: RatedRows, name: str, *, optional: bool = False) -> list[tuple[str, ...]]:
    """A metric's field, such as ``candidates``, recognised as `textmetrics score` would."""
    found = optional and rows.fields([], [name])
    values = [value or () for value in found[name]] if found else rows.fields([name])[name]
    return checked(rows, name, values)


def dialogues(rows: RatedRows) -> list[tuple[str, ...]]:
    """The distinct dialogues of two turns or more.

    A row has ``turns``: a list, or a text with a line or DailyDialog's ``__eou__`` between turns.
    Or it has a context and the response to it, as a file to score has.
    """
    names = ("turns", "dialogue", "dialog", "utterances", "text")
    if (
        "texts" in rows.read.choice.chosen
        or any(map(rows.has, names[:-1]))
        or not rows.fields([], ["contexts"])
    ):
        found = [
            texts if len(texts) != 1 else texts[0].replace("__eou__", "\n").splitlines()
            for texts in text_lists(rows, names)
        ]
    else:
        # In a rated file the candidates are a system's, and the references are people's.
        replies = field(rows, "references" if rows.fields([], ["references"]) else "candidates")
        pairs = zip(field(rows, "contexts"), replies, strict=True)
        found = [(*context, *reply[:1]) for context, reply in pairs]
    turns = (tuple(turn.strip() for turn in each if has_words(turn)) for each in found)
    usable = [each for each in dict.fromkeys(turns) if len(each) > 1]
    if not usable:
        raise InputError(
            f"{rows.name} has no dialogue of two turns or more; give rows such as "
            '{"turns": ["How are you?", "Fine, thanks."]}'
        )
    return usable


def exchanges(found: Sequence[tuple[str, ...]], turns: int) -> list[tuple[tuple[str, ...], str]]:
    """Each distinct response with the ``turns`` before it, or as many as there are."""
    windows = ((d[max(0, at - turns) : at], d[at]) for d in found for at in range(1, len(d)))
    return list(dict.fromkeys(windows))
