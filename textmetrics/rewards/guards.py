"""Guards against the cheap ways to a high score that a metric cannot see.

Each gives a factor from 0 to 1. It is 1 for ordinary text, of which lists, dates, free word order,
code, verse and reduplication are part: a guard that is in doubt leaves the text to the metric.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from textmetrics._native import rewards as native
from textmetrics.contract.metric import Metric
from textmetrics.core.arguments import whole_number
from textmetrics.core.arrays import Doubles
from textmetrics.core.errors import InputError
from textmetrics.core.options import suggest
from textmetrics.metrics.embedding.tuned import TunedMoverScore
from textmetrics.rewards.musing import is_unended, thinks_aloud, trails_off
from textmetrics.rewards.samples import LONGEST_COMPLETION, Sample
from textmetrics.text.segments import MARKS, UNSPACED
from textmetrics.text.stop_words import ENGLISH

_OF_WORDS = ("repetition", "copy", "order", "keywords")  # csrc/rewards has these
GUARDS = ("length", *_OF_WORDS, "musing")
_LENGTH_RATIO, _LENGTH_SLACK = 2, 600


@functools.cache
def _word_guards() -> native.WordGuards:
    unspaced = "".join(UNSPACED.findall("".join(map(chr, range(1 << 16)))))
    return native.WordGuards(MARKS, unspaced, ENGLISH, LONGEST_COMPLETION)


def _musing(sample: Sample, references: Sequence[str]) -> float:
    """It thinks aloud or stops short, and no reference does. A finished answer stays ahead."""
    if not references:
        return 1.0
    if thinks_aloud(sample.ending) and not any(map(thinks_aloud, references)):
        return 0.1 if is_unended(sample.ending) else 0.3
    return 0.7 if trails_off(sample.ending) and not any(map(trails_off, references)) else 1.0


def _needed_by(metric: Metric) -> Sequence[str]:
    if isinstance(metric, TunedMoverScore):
        # It reads many languages, so an untranslated source earns too much. And a free summary
        # earns so little that the reference said twice, or its keywords, would beat it.
        return "repetition", "copy", "keywords", "musing"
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
        self._limit = None
        if max_characters is not None:
            if "length" not in self.names:
                raise InputError("max_characters sets the length guard; add 'length' to guards")
            self._limit = whole_number(max_characters, "max_characters", 1, LONGEST_COMPLETION)

    def factors(self, samples: list[Sample]) -> list[Any]:
        """For each guard, the factor of each sample."""
        references = [sample.fields.get("references", ()) for sample in samples]
        found: dict[str, Doubles | list[float]] = {}
        if not {*self.names}.isdisjoint(_OF_WORDS):
            texts, given = [each.text for each in samples], [each.given for each in samples]
            found |= zip(_OF_WORDS, _word_guards().factors(texts, references, given).T, strict=True)
        for name, check in (("length", self._length), ("musing", _musing)):
            if name in self.names:
                found[name] = list(map(check, samples, references))
        return [found[name] for name in self.names]

    def _length(self, sample: Sample, references: Sequence[str]) -> float:
        longest = max(map(len, references), default=0)
        usual = _LENGTH_RATIO * longest + _LENGTH_SLACK if longest else LONGEST_COMPLETION
        return min(1.0, (self._limit or usual) / len(sample.text)) ** 2
