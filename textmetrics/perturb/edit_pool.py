"""The words that a pool of texts lends to an edit, for each language in it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import regex

from textmetrics.perturb.frame import Materials
from textmetrics.text.language import language_of
from textmetrics.text.segments import UNSPACED

_UNSPACED = UNSPACED.pattern
_UNIT = regex.compile(rf"(?={_UNSPACED})\w\p{{M}}*|(?:(?!{_UNSPACED})\w)+(?:['’-]\p{{Latin}}+)*")
_BREAK = regex.compile(r"[.!?:\"“„«]")
_FUNCTION_WORDS = 60


class Word(NamedTuple):
    """``before`` is the word before it, in lower case."""

    text: str
    start: int
    stop: int
    before: str

    @property
    def is_name(self) -> bool:
        """Capitalised, and not because it opens a sentence. A German noun passes too."""
        return len(self.text) > 1 and self.text[0].isupper() and bool(self.before)


class WordPool:
    """The texts of one language, in an order of their own."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = sorted(set(texts))
        units = (_UNIT.findall(text) for text in self.texts)
        self._pairs = Counter(a + b for own in units for a, b in pairwise(own) if UNSPACED.match(a))
        words = [word for text in self.texts for word in self.words(text)]
        counts = Counter(word.text.lower() for word in words)
        # A small pool cannot tell which words are frequent.
        self._frequent = {word for word, n in counts.most_common(_FUNCTION_WORDS) if n >= 10}
        after: dict[tuple[bool, str], set[str]] = defaultdict(set)
        for word in filter(self.has_content, words):
            after[word.is_name, word.before].add(word.text)
            after[word.is_name, "*"].add(word.text)
        self._after = {key: sorted(found) for key, found in after.items()}

    def words(self, text: str) -> list[Word]:
        """Where a script has no spaces, two signs that often go together pass for a word."""
        units = list(_UNIT.finditer(text))
        bonds = [
            self._pairs[a[0] + b[0]] + 0.5 if a.end() == b.start() else 0
            for a, b in pairwise(units)
        ]
        bonds += [0, 0]
        found: list[Word] = []
        at = 0
        while at < len(units):
            joined = bonds[at] > 0 and bonds[at] >= bonds[at + 1]
            start, stop = units[at].start(), units[at + joined].end()
            goes_on = found and not _BREAK.search(text, found[-1].stop, start)
            before = found[-1].text.lower() if goes_on else ""
            found.append(Word(text[start:stop], start, stop, before))
            at += 1 + joined
        return found

    def has_content(self, word: Word) -> bool:
        long = len(word.text) >= (2 if UNSPACED.match(word.text) or word.is_name else 4)
        return long and not word.text[0].isdigit() and word.text.lower() not in self._frequent

    def stand_ins(self, word: Word) -> list[str]:
        """Other words, or other names, that could stand there; if possible, with its ending."""
        own = word.text.lower()
        for before in (word.before, "*"):
            found = self._after.get((word.is_name, before), [])
            if found := [new for new in found if new.lower()[:4] != own[:4]]:
                return [new for new in found if new[-2:] == own[-2:]] or found
        return []


class WordPools:
    def __init__(self, materials: Materials) -> None:
        self._texts: dict[str, list[str]] = defaultdict(list)
        for text in map(" ".join, materials.pool):
            self._texts[language_of(text)].append(text)
        self._made: dict[str, WordPool] = {}

    def of(self, text: str) -> WordPool:
        """That of the text's language."""
        if (language := language_of(text)) not in self._made:
            self._made[language] = WordPool(self._texts[language])
        return self._made[language]
