"""The table of kinds, and the seeding that makes a row's result its own."""

from __future__ import annotations

import difflib
import hashlib
import json
from numbers import Integral
from typing import Any

import numpy as np

from textmetrics.core.columns import nested_column
from textmetrics.core.errors import InputError, RowError
from textmetrics.perturb.claims import CLAIM_KINDS
from textmetrics.perturb.edits import EDIT_KINDS
from textmetrics.perturb.frame import Kind, Materials, Perturbed, Row
from textmetrics.perturb.stories import STORY_KINDS
from textmetrics.perturb.story import ends_of, joined
from textmetrics.perturb.story_pool import Lexicon
from textmetrics.text.tagger import load_tagger

KINDS: dict[str, Kind] = {
    **STORY_KINDS,
    **CLAIM_KINDS,
    **EDIT_KINDS,
}
MOST_CHARACTERS = 100_000


def find_kind(name: str) -> Kind:
    if not isinstance(name, str) or name not in KINDS:
        close = difflib.get_close_matches(str(name), KINDS, 1)
        hint = f" (did you mean {close[0]}?)" if close else ""
        raise InputError(f"there is no perturbation {name!r}{hint}; give one of {', '.join(KINDS)}")
    return KINDS[name]


def checked_column(values: Any, field: str) -> list[tuple[str, ...]]:
    column = nested_column(values, field)
    for row, parts in enumerate(column):
        if field in ("texts", "pool") and sum(map(len, parts)) > MOST_CHARACTERS:
            raise RowError(row, f"the text has over {MOST_CHARACTERS:,} characters; split it")
    return column


def _beside(rows: list[Any], values: Any, field: str, separator: str) -> list[str]:
    if values is None:
        return [""] * len(rows)
    column = checked_column(values, field)
    if len(column) != len(rows):
        raise InputError(
            f"there are {len(rows)} texts and {len(column)} {field}; give one for each"
        )
    return list(map(separator.join, column))


def refuse_unused(kinds: list[str], **materials: Any) -> None:
    """A material that is None counts as not given."""
    used = {name for kind in kinds for name in find_kind(kind).uses}
    for name, value in materials.items():
        if value is not None and name not in used:
            raise InputError(f"{name} has no effect on {' or '.join(kinds)}; leave it out")


def perturb(
    texts: Any,
    kind: str,
    *,
    seed: int = 0,
    sources: Any = None,
    contexts: Any = None,
    pool: Any = None,
    graph: Any = None,
    tagger: str | None = None,
    translator: str | None = None,
    languages: str | None = None,
) -> list[Perturbed]:
    """Apply one kind of perturbation to each text, a string or a list of sentences.

    A result depends on the seed, its own row and the pool: not on the order of either.

    Args:
        sources: Each text's document, for the kinds that need one.
        contexts: Each story's prompt. A story that begins with it keeps all of it unchanged.
        pool: The stories that lend sentences and keywords. By default, ``texts``.
        graph: A ``ConceptGraph``, its folder or an edge list, for antonyms.
        tagger: A spaCy pipeline, ``none`` for rules, or ``auto``: spaCy if it is installed.
        translator: For back-translation, a model that translates both ways, or ``OUT,BACK``.
        languages: The languages to go through, such as ``fr,de``.
    """
    given = {"graph": graph, "tagger": tagger, "translator": translator, "languages": languages}
    refuse_unused([kind], sources=sources, contexts=contexts, pool=pool, **given)
    if isinstance(seed, bool) or not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed={seed!r} is not valid; give a whole number from 0")
    rows = checked_column(texts, "texts")
    if sources is None and "sources" in KINDS[kind].uses:
        raise InputError(f"{kind} needs each text's document; give sources")
    documents = _beside(rows, sources, "sources", "\n")
    prompts = _beside(rows, contexts, "contexts", " ")
    given["pool"] = rows if pool is None else checked_column(pool, "pool")
    materials = Materials(**{name: value for name, value in given.items() if value is not None})
    # A wrong name is refused whether or not a row comes to need it.
    if graph is not None:
        materials.once(Lexicon)
    if tagger is not None:
        load_tagger(tagger)
    results = []
    for parts, source, prompt in zip(rows, documents, prompts, strict=True):
        text, ends = joined(parts)
        if (prompt := prompt.strip()) and text.startswith(prompt):
            ends = tuple(end for end in ends or ends_of(text, len(prompt)) if end >= len(prompt))
        digest = hashlib.sha256(json.dumps([int(seed), kind, text, source]).encode()).digest()
        random = np.random.default_rng(int.from_bytes(digest))
        result = KINDS[kind].apply(Row(text, source, random, ends), materials)
        results.append(Perturbed(text) if result is None or result.text == text else result)
    return results
