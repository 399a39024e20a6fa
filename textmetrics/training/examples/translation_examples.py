"""Rated translations, and faults made from them, in small groups that share an anchor."""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from textmetrics.perturb.edits import EDIT_KINDS
from textmetrics.perturb.frame import pick
from textmetrics.perturb.perturber import perturb
from textmetrics.text.language import language_of
from textmetrics.text.segments import UNSPACED, has_words
from textmetrics.training.examples.ratings import Rated

_GOOD, _FAIR, _WORTHLESS = 0.65, 0.9, 0.02
# For each kind of edit: how often it is tried, and its penalty in serious errors.
EDITS = {
    "wrong_negation": (10, 2.5),
    "wrong_number": (14, 2.0),
    "wrong_name": (11, 2.0),
    "wrong_role": (12, 2.0),
    "wrong_word": (8, 1.75),
    "opposite": (14, 2.5),
    "omission": (14, 0.8),
    "addition": (8, 1.0),
    "untranslated": (4, 1.5),
    "scramble": (2, 5.0),
    "stutter": (2, 0.4),
    "typo": (4, 0.12),
}
# For the share of the text that an edit adds or takes away.
_PENALTY_OF_LENGTH = 5.0
# How often the candidates that are no edit are tried.
_OTHERS = {"synonym": 30, "copy": 1.5, "unrelated": 4, "source": 3, "unforeign": 2}


class Example(NamedTuple):
    """``quality`` is from 0 to 1. An edit has the text it was made from as its ``original``."""

    anchor: str
    sourced: bool
    candidate: str
    quality: float
    original: str = ""


class _Item:
    """The rated candidates of one anchor."""

    def __init__(self, anchor: str, sourced: bool, row: Rated) -> None:
        self.anchor, self.sourced = anchor, sourced
        self.reference, self.source = (
            " ".join(row.fields.get(field, ())[:1]) for field in ("references", "sources")
        )
        # Words added to a name or a number, which is a short answer, are no fault.
        self.is_sentence = (
            sourced or len(anchor.encode()) > 60 or anchor.rstrip('"”')[-1:] in ".!?。！？"
        )
        self.rated: list[Example] = []
        self.made: list[Example] = []

    def example(self, candidate: str, quality: float, original: str = "") -> Example:
        return Example(self.anchor, self.sourced, candidate, quality, original)

    def base(self, random: np.random.Generator) -> Example | None:
        """A good text to edit."""
        good = [example for example in self.rated if example.quality >= _GOOD]
        if self.reference and (not good or (not self.sourced and random.random() < 0.5)):
            return self.example(self.reference, _FAIR if self.sourced else 1.0)
        return max(good, key=lambda example: example.quality, default=None)

    def groups(self, random: np.random.Generator, size: int) -> list[list[Example]]:
        """An edit stays with its original, so that the two can be compared."""
        families = {(e.sourced, e.candidate): [e] for e in self.made + self.rated}
        for example in self.made:
            if (original := (example.sourced, example.original)) in families:
                families[original] += families.pop((example.sourced, example.candidate), [])
        order = list(families.values())
        groups: list[list[Example]] = []
        for index in random.permutation(len(order)):
            if not groups or len(groups[-1]) + len(order[index]) > size:
                groups.append([])
            groups[-1] += order[index]
        return groups


def _items(rows: Sequence[Rated]) -> list[_Item]:
    items: dict[tuple[str, bool], _Item] = {}
    ratings: dict[tuple[str, bool, str], list[float]] = defaultdict(list)
    for row in rows:
        anchors = [(text, False) for text in row.fields.get("references", ())]
        anchors += [(" ".join(row.fields["sources"]), True)] if row.fields.get("sources") else []
        for key in anchors:
            items.setdefault(key, _Item(*key, row))
            ratings[*key, row.candidate].append(row.rating)
    for (anchor, sourced, candidate), own in ratings.items():
        item = items[anchor, sourced]
        item.rated.append(item.example(candidate, sum(own) / len(own)))
    return list(items.values())


def _with_synonym(reference: str, good: str, random: np.random.Generator) -> str:
    """The reference with a few words as a good translation has them in the same setting."""
    space = "" if UNSPACED.search(reference) else " "
    old, new = (text.split() if space else list(text) for text in (reference, good))
    most = 3 if space else 5
    steps = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    swaps = [s for s in steps[1:-1] if s[0] == "replace" and max(s[2] - s[1], s[4] - s[3]) <= most]
    if not swaps:
        return ""
    _, a, b, c, d = pick(random, swaps)
    return space.join(old[:a] + new[c:d] + old[b:])


def _other(kind: str, item: _Item, others: Sequence[str], random: np.random.Generator) -> None:
    best = max(item.rated, key=lambda example: example.quality)
    # A source in the candidate's own language is a document, and copying it is no fault.
    foreign = bool(item.source) and language_of(item.source) != language_of(best.candidate)
    if kind == "synonym" and not item.sourced and best.quality >= 0.75:
        if text := _with_synonym(item.anchor, best.candidate, random):
            item.made.append(item.example(text, max(best.quality, _FAIR) - 0.02))
    elif kind == "copy" and not item.sourced:
        item.made.append(item.example(item.anchor, 1.0))
    elif kind == "unrelated" and (text := pick(random, others)) != item.reference:
        item.made.append(item.example(text, _WORTHLESS))
    elif kind == "source" and foreign:
        item.made.append(item.example(item.source, _WORTHLESS))
    elif kind == "unforeign" and foreign and not item.sourced:
        item.made.append(Example(item.anchor, True, best.candidate, _WORTHLESS))


def _edit(kind: str, items: Sequence[_Item], pool: list[str], random: np.random.Generator) -> None:
    bases = [(item, base) for item in items if (base := item.base(random))]
    given: dict[str, Any] = {"pool": pool, "sources": [item.source for item, _ in bases]}
    materials = {name: given[name] for name in EDIT_KINDS[kind].uses}
    texts = [base.candidate for _, base in bases]
    results = perturb(texts, kind, seed=int(random.integers(2**31)), **materials)
    for (item, base), result in zip(bases, results, strict=True):
        if result.applied and has_words(result.text):
            change = abs(len(result.text) / len(base.candidate) - 1)
            penalty = 1 / base.quality - 1 + EDITS[kind][1] + _PENALTY_OF_LENGTH * change
            item.made.append(item.example(result.text, 1 / (1 + penalty), base.candidate))
            if item.sourced:
                item.made.append(base)


def example_groups(
    rows: Sequence[Rated], edits: float, random: np.random.Generator, size: int
) -> list[list[Example]]:
    """``rows`` are rated from 0 to 1. ``edits`` is how many faults to try on each anchor."""
    items = _items(rows)
    pool = sorted({item.reference or item.rated[0].candidate for item in items})
    by_language = defaultdict(list)
    for text in pool:
        by_language[language_of(text)].append(text)
    odds = {kind: weight for kind, (weight, _) in EDITS.items()} | _OTHERS
    for kind, weight in odds.items():
        share = edits * weight / sum(odds.values())
        chosen = [item for item in items if random.random() < share and item.is_sentence]
        if kind in EDITS:
            _edit(kind, chosen, pool, random)
            continue
        for item in chosen:
            language = language_of(item.reference or item.rated[0].candidate)
            _other(kind, item, by_language[language], random)
    return [group for item in items for group in item.groups(random, size)]
