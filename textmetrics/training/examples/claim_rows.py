"""The rows that FactCC learns from: documents, labelled claims, and answers with marked faults."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from textmetrics.core.arrays import Span
from textmetrics.core.columns import is_missing
from textmetrics.core.errors import InputError
from textmetrics.core.options import as_integer
from textmetrics.io.cells import parsed
from textmetrics.io.rated import RatedRows
from textmetrics.text.claims.finding import find_statements
from textmetrics.text.segments import has_words
from textmetrics.training.examples.claims import Claim
from textmetrics.training.examples.data import field, text_lists

# The last step of a statement that must only not be contradicted.
ASIDE = "aside"


def _spans(cell: Any, answer: str, place: str) -> list[Span]:
    """A list of ``[start, end]``, or of objects with those two keys."""
    cell, spans = parsed(cell.tolist() if hasattr(cell, "tolist") else cell), []
    for item in cell if isinstance(cell, list | tuple) else [cell]:
        ends = [item.get("start"), item.get("end")] if isinstance(item, Mapping) else item
        is_pair = isinstance(ends, list | tuple) and len(ends) == 2
        start, stop = map(as_integer, ends) if is_pair else (None, None)
        if start is None or stop is None or not 0 <= start < stop <= len(answer):
            raise InputError(
                f"{place}: {str(item)[:40]} is no span of the candidate, which has {len(answer)} "
                'characters; give spans as [{"start": 0, "end": 4}], or [] if there is none'
            )
        spans.append((start, stop))
    return spans


def claims_in(
    answer: str, faults: Sequence[Span], contexts: Sequence[str], sources: Sequence[str]
) -> Iterator[Claim]:
    """Each statement as scoring words it. It is false if a fault lies in it or in its setting."""
    for wording, span, kind in find_statements(answer, contexts, sources):
        # A marked "No." does not tell whether the sources say otherwise or say nothing.
        if not wording or kind == "denial":
            continue
        marked = [
            at
            for at, place in enumerate(wording.places)
            if any(start <= place < stop for start, stop in faults)
        ]
        is_false = bool(marked) or any(a < span[1] and span[0] < b for a, b in faults)
        error = (marked[0], marked[-1] + 1) if marked else None
        step = "labelled" if kind == "claim" else ASIDE
        # Nor does a marked abstention: the sources may well say what it could not find.
        if not (is_false and kind == "abstention"):
            yield Claim(wording.text, not is_false, (step,), (), error)


class ClaimSource(NamedTuple):
    """A document, or the sources of a row that has labelled ``claims``."""

    texts: tuple[str, ...]
    claims: list[Claim] | None = None


def _documents(rows: RatedRows) -> list[ClaimSource]:
    texts = text_lists(rows, ("text", "document", "article", "source", "sources"))
    return [ClaimSource((text,)) for text in dict.fromkeys(map("\n\n".join, texts))]


def _labelled(rows: RatedRows) -> list[ClaimSource]:
    """A row without spans is one claim."""
    has_spans = rows.has("spans")
    labels = rows.numbers("label") if rows.has("label") else np.full(len(rows), np.nan)
    marks = rows.values("spans") if has_spans else [None] * len(rows)
    is_asked = has_spans and rows.fields([], ["contexts"])
    contexts = field(rows, "contexts", optional=True) if is_asked else [()] * len(rows)
    columns = field(rows, "sources"), field(rows, "candidates"), contexts, labels, marks
    found = []
    for row, (texts, parts, turns, label, cell) in enumerate(zip(*columns, strict=True)):
        answer, place = " ".join(parts), rows.place(row)
        if _is_blank(cell):
            if label not in (0, 1):
                raise InputError(f"{place}: give the label 1 (consistent) or 0 (not)")
            claims = [Claim(answer, bool(label), ("labelled",), ())]
        else:
            faults = _spans(cell, answer, place)
            if not np.isnan(label) and label != (not faults):
                raise InputError(
                    f"{place}: the label is {label:g} with {len(faults)} faulty spans; give 1 with "
                    "none and 0 with some, or leave the spans out"
                )
            claims = list(claims_in(answer, faults, turns, texts))
        if has_words(answer) and any(map(has_words, texts)):
            found.append(ClaimSource(texts, claims))
    return found


def _is_blank(cell: Any) -> bool:
    return is_missing(cell) or (isinstance(cell, str) and not cell.strip())


def read_sources(rows: RatedRows) -> list[ClaimSource]:
    names = [name for name in ("label", "spans") if rows.has(name)]
    if not (names and len(rows.fields([], ["candidates", "sources"])) == 2):
        return _documents(rows)
    if "spans" not in names:
        return _labelled(rows)
    # Among marked answers, a row with neither a label nor spans nor a candidate is a document.
    answers = rows.fields([], ["candidates"])["candidates"]
    cells = zip(answers, *map(rows.values, names), strict=True)
    is_plain = np.array([all(map(_is_blank, own)) for own in cells])
    plain, marked = (rows.take(np.flatnonzero(m).tolist()) for m in (is_plain, ~is_plain))
    return _labelled(marked) + (_documents(plain) if len(plain) else [])
