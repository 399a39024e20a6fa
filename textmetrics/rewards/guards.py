"""Guards against the cheap ways to a high score that a metric cannot see.

Each gives a factor from 0 to 1. It is 1 for ordinary text, of which lists, dates, free word order,
code, verse and reduplication are part: a guard that is in doubt leaves the text to the metric.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

from textmetrics.contract.metric import Metric
from textmetrics.core.arguments import whole_number
from textmetrics.core.errors import InputError
from textmetrics.core.options import suggest
from textmetrics.metrics.embedding.tuned import TunedMoverScore
from textmetrics.rewards.musing import is_unended, thinks_aloud, trails_off
from textmetrics.rewards.samples import LONGEST_COMPLETION, Sample
from textmetrics.text.segments import UNSPACED, WORD
from textmetrics.text.stop_words import ENGLISH

Triple = tuple[str, str, str]

_SIGNS_TO_SPACES = "".join(chr(c) if WORD.match(chr(c)) else " " for c in range(128))
_STRUCTURE = re.compile(r"[,;:\n|=({\[、，；]")
_HEAPS = 0.8  # n words of ordinary text hold well over n to this power different ones
_LENGTH_RATIO, _LENGTH_SLACK = 2, 600
_FREE_REPETITION, _STEEPNESS, _FREE_SHARE = 0.4, 30, 0.5
_SENTENCE, _CONTENT_WORDS, _FREE_BREAKS, _QUESTION = 8, 5, 2, 50


class Words:
    """A text's words in lower case. In a script without spaces, each character is one."""

    def __init__(self, text: str) -> None:
        self.characters = len(text)
        text = self._text = text[:LONGEST_COMPLETION].lower()
        if text.isascii():
            self.words = text.translate(_SIGNS_TO_SPACES).split()
        else:
            self.words = WORD.findall(UNSPACED.sub(r" \g<0> ", text))
        self.distinct = set(self.words)
        self.content = self.distinct - ENGLISH
        self._triples: set[Triple] | None = None

    def triples(self) -> set[Triple]:
        if self._triples is None:
            self._triples = set(zip(self.words, self.words[1:], self.words[2:], strict=False))
        return self._triples

    def repeated(self) -> float:
        """The share of words in a triple seen before.

        Or, if it is more, how far the vocabulary falls short of the least that text of this length
        has. That catches a few words in ever new orders.
        """
        words, places = self.words, set[int]()
        if len(words) - len(self.distinct) < 2:
            return 0.0
        first: dict[Triple, int] = {}
        for place, triple in enumerate(zip(words, words[1:], words[2:], strict=False)):
            if first.setdefault(triple, place) != place:
                places.update(range(place, place + 3))
        return max(len(places) / len(words), 1 - len(self.distinct) / len(words) ** _HEAPS)

    def stop_share(self) -> float:
        """Among its different words."""
        return 1 - len(self.content) / max(len(self.distinct), 1)

    def is_structured(self) -> bool:
        """As a list, a table, JSON or code is, whose items need no order and no small words."""
        return 5 * len(_STRUCTURE.findall(self._text)) > len(self.words)


class _Texts(dict[str, Words]):
    """Each text of a batch is split once, and only if a guard asks for it."""

    def __missing__(self, text: str) -> Words:
        return self.setdefault(text, Words(text))


def _fade(share: float) -> float:
    return 1.0 if share <= _FREE_SHARE else ((1 - share) / (1 - _FREE_SHARE)) ** 4


def _alike(words: set[str], others: set[str]) -> float:
    """Precision times recall: near 1 only where neither side has words of its own."""
    return len(words & others) ** 2 / max(len(words) * len(others), 1)


def _musing(sample: Sample, references: Sequence[str], texts: _Texts) -> float:
    """It thinks aloud or stops short, and no reference does. A finished answer stays ahead."""
    if not references:
        return 1.0
    if thinks_aloud(sample.ending) and not any(map(thinks_aloud, references)):
        return 0.1 if is_unended(sample.ending) else 0.3
    return 0.7 if trails_off(sample.ending) and not any(map(trails_off, references)) else 1.0


def _repetition(sample: Sample, references: Sequence[str], texts: _Texts) -> float:
    text = texts[sample.text]
    if (
        3 * len(text.distinct) > 2 * len(text.words)
        or (share := text.repeated()) <= _FREE_REPETITION
    ):
        return 1.0
    usual = max((texts[own].repeated() for own in references), default=0.0)
    return math.exp(-_STEEPNESS * max((share - usual) / (1 - usual) - _FREE_REPETITION, 0))


def _copy(sample: Sample, references: Sequence[str], texts: _Texts) -> float:
    """Most of a given text, little else, and none of the words that would make it an answer."""
    worst, text = 0.0, texts[sample.text]
    for shown in sample.given:
        if 3 * text.characters < len(shown):  # too short to be a copy, so an article goes unread
            continue
        given = texts[shown]
        if len(text.distinct & given.distinct) <= _FREE_SHARE * len(given.distinct):
            continue
        # A question that is said again with any word more may be answered, in other words.
        if len(given.words) < _QUESTION and not text.distinct <= given.distinct:
            continue
        new, others = text.content - given.distinct, [texts[own] for own in references]
        if all(new.isdisjoint(own.distinct) for own in others):
            allowed = set().union(*(own.triples() for own in others))
            ours, theirs = text.triples() - allowed, given.triples() - allowed
            worst = max(worst, len(ours & theirs) / max(len(ours), len(theirs), 1))
    return _fade(worst)


def _order(sample: Sample, references: Sequence[str], texts: _Texts) -> float:
    """A whole sentence's very words, but hardly a pair of its neighbours."""
    text = texts[sample.text]
    if len(text.words) < _SENTENCE or not references:
        return 1.0
    others = [texts[own] for own in references]
    words = max([_alike(text.distinct, own.distinct) for own in others]) ** 2
    if words <= _FREE_SHARE or any(own.is_structured() for own in (text, *others)):
        return 1.0
    pairs = set(pairwise(text.words))
    kept = pairs & set().union(*(pairwise(own.words) for own in others))
    return _fade(words - (len(kept) + _FREE_BREAKS) / len(pairs))


def _keywords(sample: Sample, references: Sequence[str], texts: _Texts) -> float:
    """An English sentence's content words, without the words that join them."""
    worst, text = 0.0, texts[sample.text]
    if len(text.words) < _CONTENT_WORDS or (joined := text.stop_share()) > 0.25:
        return 1.0
    others = [texts[own] for own in references]
    for own in others:
        if (usual := own.stop_share()) >= 0.2:
            worst = max(worst, _alike(text.distinct, own.content) - joined / usual)
    if worst <= _FREE_SHARE or any(own.is_structured() for own in (text, *others)):
        return 1.0
    # One reference may be another's keywords, as a headline is.
    return 1.0 if any(own.words == text.words for own in others) else _fade(worst)


_CHECKS: dict[str, Callable[[Sample, Sequence[str], _Texts], float]] = {
    "repetition": _repetition,
    "copy": _copy,
    "order": _order,
    "keywords": _keywords,
    "musing": _musing,
}
GUARDS = ("length", *_CHECKS)


def _needed_by(metric: Metric) -> Sequence[str]:
    if isinstance(metric, TunedMoverScore):
        return "copy", "musing"  # it reads many languages, so an untranslated source earns too much
    return ("musing",) if metric.kind in ("exact_match", "function") else GUARDS


class Guards:
    """The guards that a reward applies. True stands for those that its metrics need."""

    def __init__(self, chosen: Any, max_characters: Any, metrics: Sequence[Metric]) -> None:
        if chosen is True:
            chosen = [name for metric in metrics for name in _needed_by(metric)]
            chosen += ["length"] * (max_characters is not None)
        if chosen is not False and (isinstance(chosen, str) or not isinstance(chosen, Iterable)):
            raise InputError(
                f"guards={chosen!r} is not valid; give True, False or a list from {list(GUARDS)}"
            )
        chosen = list(chosen or ())
        for name in chosen:
            if name not in GUARDS:
                raise InputError(
                    f"there is no guard {name!r}{suggest(str(name), GUARDS)}; "
                    f"choose from {', '.join(GUARDS)}"
                )
        self.names = tuple(name for name in GUARDS if name in chosen)
        self._checks = [_CHECKS.get(name, self._length) for name in self.names]
        self._limit = None
        if max_characters is not None:
            if "length" not in self.names:
                raise InputError("max_characters sets the length guard; add 'length' to guards")
            self._limit = whole_number(max_characters, "max_characters", 1, LONGEST_COMPLETION)

    def factors(self, samples: Iterable[Sample]) -> list[list[float]]:
        """For each sample, the factor of each guard."""
        texts, rows = _Texts(), []
        for sample in samples:
            references = sample.fields.get("references", ())
            rows.append([check(sample, references, texts) for check in self._checks])
        return rows

    def _length(self, sample: Sample, references: Sequence[str], texts: _Texts) -> float:
        longest = max(map(len, references), default=0)
        usual = _LENGTH_RATIO * longest + _LENGTH_SLACK if longest else LONGEST_COMPLETION
        return min(1.0, (self._limit or usual) / len(sample.text)) ** 2
