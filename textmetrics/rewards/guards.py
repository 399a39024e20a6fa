"""Guards against the cheap ways to a high score.

Each gives a factor that is 1 for ordinary text and falls smoothly to 0, so that a policy which has
strayed still learns the way back. The allowances are set on WMT15, WMT16, STS-B and REALSumm.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress, count, pairwise
from operator import eq
from typing import Any

from textmetrics.core.arguments import whole_number
from textmetrics.core.errors import InputError
from textmetrics.metrics.options import suggest
from textmetrics.rewards.samples import LONGEST_COMPLETION, Sample
from textmetrics.text.segments import UNSPACED, WORD
from textmetrics.text.stop_words import ENGLISH

GUARDS = ("length", "repetition", "copy", "order", "keywords")

Triple = tuple[str, str, str]

_SIGNS_TO_SPACES = "".join(chr(c) if WORD.match(chr(c)) else " " for c in range(128))
_HEAPS = 0.8  # n words of ordinary text hold well over n to this power different ones
_LENGTH_RATIO, _LENGTH_SLACK = 2, 60
_FREE_REPETITION, _FREE_COPY, _FREE_DISORDER, _FREE_KEYWORDS = 0.15, 0.5, 0.3, 0.5


class Words:
    """A text's words in lower case. In a script without spaces, each character is one."""

    def __init__(self, text: str) -> None:
        self.characters = len(text)
        text = text[:LONGEST_COMPLETION].lower()
        if text.isascii():
            self.words = text.translate(_SIGNS_TO_SPACES).split()
        else:
            self.words = WORD.findall(UNSPACED.sub(r" \g<0> ", text))
        self.distinct = set(self.words)
        self.pairs = set(pairwise(self.words))

    def triples(self) -> Iterator[Triple]:
        return zip(self.words, self.words[1:], self.words[2:], strict=False)

    @property
    def repeated(self) -> float:
        """The share of words in a triple seen before, or in a word or pair said twice running.

        Or, if it is more, how far the vocabulary falls short of the least that text of this length
        has. That catches a few words in ever new orders.
        """
        words = self.words
        if len(self.distinct) == len(words):
            return 0.0
        places = set(compress(count(1), map(eq, words, words[1:])))
        if len(self.pairs) < len(words) - 1:
            for place in compress(count(2), map(eq, words, words[2:])):
                if words[place + 1 : place + 2] == [words[place - 1]]:
                    places.update((place, place + 1))
            first: dict[Triple, int] = {}
            for place, triple in enumerate(self.triples()):
                if first.setdefault(triple, place) != place:
                    places.update(range(place, place + 3))
        return max(len(places) / len(words), 1 - len(self.distinct) / len(words) ** _HEAPS)

    @property
    def stop_share(self) -> float:
        return sum(map(ENGLISH.__contains__, self.words)) / max(len(self.words), 1)


class Task:
    """What the completions of one group are held against, worked out once for all of them."""

    def __init__(self, references: Sequence[str], given: Sequence[str]) -> None:
        self.longest = max(map(len, references), default=0)
        self.references = list(map(Words, references))
        self.pairs = set().union(*(own.pairs for own in self.references))
        self.repeated = max((own.repeated for own in self.references), default=0.0)
        self.given = given
        self._copyable: dict[str, tuple[set[Triple], list[set[str]]]] = {}

    @cached_property
    def triples(self) -> set[Triple]:
        return {triple for own in self.references for triple in own.triples()}

    def copyable(self, text: str) -> tuple[set[Triple], list[set[str]]]:
        """A given text's triples that no reference has, and the words that each reference adds."""
        if text not in self._copyable:
            given = Words(text)
            additions = [own.distinct - given.distinct for own in self.references]
            self._copyable[text] = (
                set(given.triples()) - self.triples,
                list(filter(None, additions)),
            )
        return self._copyable[text]

    @cached_property
    def keywords(self) -> list[tuple[set[str], float]]:
        """By reference that is an English sentence: its content words, and its share of others."""
        found = [(own.distinct - ENGLISH, own.stop_share) for own in self.references]
        return [(words, share) for words, share in found if len(words) >= 3 and share >= 0.2]


def _fade(share: float, free: float) -> float:
    return 1.0 if share <= free else ((1 - share) / (1 - free)) ** 4


def _alike(words: set[str], others: set[str]) -> float:
    """Precision times recall: near 1 only where neither side has words of its own."""
    return len(words & others) ** 2 / max(len(words) * len(others), 1)


def _repetition(text: Words, task: Task) -> float:
    free = task.repeated + _FREE_REPETITION * (1 - task.repeated)
    # Steeper than the others, since the reference said twice has every word right.
    return _fade(text.repeated, free) ** (1 + 2.5 * max(text.repeated - free, 0.0))


def _copy(text: Words, task: Task) -> float:
    """Most of a given text, little else, and not the words that would make it an answer."""
    worst = 0.0
    for given in task.given:
        if 3 * text.characters < len(given):  # too short to be a copy, so an article goes unread
            continue
        triples, additions = task.copyable(given)
        if (shared := len(triples.intersection(text.triples()))) > _FREE_COPY * len(triples):
            copied = shared / max(len(triples), len(set(text.triples()) - task.triples))
            answered = max((len(text.distinct & own) / len(own) for own in additions), default=0)
            worst = max(worst, copied * (1 - answered))
    return _fade(worst, _FREE_COPY)


def _order(text: Words, task: Task) -> float:
    """A reference's very words, but few of its pairs of neighbours."""
    if not text.pairs or not task.references:
        return 1.0
    words = max(_alike(text.distinct, own.distinct) for own in task.references)
    if words**2 <= _FREE_DISORDER:
        return 1.0
    pairs = (len(text.pairs & task.pairs) + 1) / len(text.pairs)  # one break is always free
    return _fade(words**2 - pairs, _FREE_DISORDER)


def _keywords(text: Words, task: Task) -> float:
    """A reference's content words, without the words that join them into a sentence."""
    worst = 0.0
    for words, stop_share in task.keywords:
        if (found := _alike(text.distinct, words)) > _FREE_KEYWORDS:
            worst = max(worst, found - text.stop_share / stop_share)
    # One reference may be another's keywords, as a headline is.
    if worst > _FREE_KEYWORDS and any(text.words == own.words for own in task.references):
        return 1.0
    return _fade(worst, _FREE_KEYWORDS)


_OF_WORDS = {"repetition": _repetition, "copy": _copy, "order": _order, "keywords": _keywords}


class Guards:
    """The guards that a reward applies."""

    def __init__(self, chosen: Any, max_characters: Any) -> None:
        if isinstance(chosen, bool):
            chosen = GUARDS if chosen else ()
        if isinstance(chosen, str) or not isinstance(chosen, Iterable):
            raise InputError(
                f"guards={chosen!r} is not valid; give True, False or a list from {list(GUARDS)}"
            )
        chosen = list(chosen)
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

    def factors(self, samples: Iterable[Sample]) -> list[list[float]]:
        """For each sample, the factor of each guard."""
        if not self.names:
            return [[] for _ in samples]
        checks = [_OF_WORDS[name] for name in self.names if name != "length"]
        tasks: dict[Any, Task] = {}
        rows = []
        for sample in samples:
            key = sample.fields.get("references", ()), sample.given
            task = tasks.get(key) or tasks.setdefault(key, Task(*key))
            text = Words(sample.text)
            length = [self._length(text.characters, task)] if "length" in self.names else []
            rows.append(length + [check(text, task) for check in checks])
        return rows

    def _length(self, characters: int, task: Task) -> float:
        usual = _LENGTH_RATIO * task.longest + _LENGTH_SLACK if task.longest else LONGEST_COMPLETION
        return min(1.0, (self._limit or usual) / characters) ** 2
