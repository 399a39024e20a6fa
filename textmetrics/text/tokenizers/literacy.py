"""Which texts a model can read."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from textmetrics._native import text as native
from textmetrics.core.arrays import Mask
from textmetrics.core.errors import RowError
from textmetrics.text.language import language_odds

LATIN = "Latin"
_SCRIPT_NAMES = {"CJK": "Han", "IDEOGRAPHIC": "Han", "HIRAGANA": "Kana", "KATAKANA": "Kana"}
# One sign of these says about as much as two letters, and is a piece of some meaning by itself.
_SYLLABIC = ("Han", "Hangul", "Ethiopic")
# An English vocabulary has a few stray pieces of every script, but under 5% in all.
_FOREIGN_SHARE, _PIECES_OF_A_SCRIPT = 0.1, 100
# The share of unreadable letters at which a reference is refused, and a candidate fails. The gap
# keeps a faithful candidate from failing where its reference just passes.
_REFUSED, _FAILED = 1 / 3, 2 / 3
_ENGLISH_WORDS = re.compile(
    r"\b(?:the|and|that|you|your|with|this|have|are|not|what|she|they|it|its|there|from|would)\b",
    re.IGNORECASE,
)


@functools.cache
def script_of(sign: str) -> str:
    """The name of a letter's script; empty for all that is no letter."""
    plain = unicodedata.normalize("NFKC", sign)[0]
    name = re.split("[ -]", unicodedata.name(plain, "CJK"))[0]
    if unicodedata.category(plain)[0] not in "LM" or name in ("COMBINING", "MODIFIER", "VARIATION"):
        return ""
    return _SCRIPT_NAMES.get(name, name.title())


def known_scripts(pieces: Iterable[str], size: int) -> frozenset[str]:
    """The scripts in which a vocabulary has words, and not just the alphabet."""
    counts = Counter[str]()
    for piece in pieces:
        script = "" if piece.isascii() else script_of(piece[0])
        counts[script] += len(piece) > 1 or script in _SYLLABIC
    del counts[""], counts[LATIN]
    if counts.total() < _FOREIGN_SHARE * size:
        return frozenset([LATIN])
    least = min(_PIECES_OF_A_SCRIPT, size / 100)
    return frozenset([LATIN, *(script for script, count in counts.items() if count >= least)])


def _other_language(text: str) -> str | None:
    """The language of a text in Latin letters, if it is surely not English."""
    words = text[:2000].split()
    if len(words) < 5 or 16 * len(_ENGLISH_WORDS.findall(text, 0, 2000)) >= len(words):
        return None
    # Names, codes and numbers are at home in any language.
    common = [word for word in words if word[:1].islower() and word.rstrip(".,;:!?").isalpha()]
    if len(common) < 4:
        return None
    odds = language_odds(" ".join(common))
    likeliest = max(odds, key=odds.__getitem__)
    return likeliest if odds[likeliest] > 0.5 and odds["en"] < 0.002 else None


@dataclass(frozen=True)
class Literacy:
    """A model reads the scripts that its vocabulary knows; one trained on ``english``, only that.

    ``cure`` says what can read the rest.
    """

    scripts: Callable[[], frozenset[str]]
    model: str
    english: bool
    cure: str

    def _obstacle(self, text: str, most: float) -> str | None:
        if not text.isascii():
            letters = Counter[str]()
            for sign, count in Counter(text).items():
                letters[script_of(sign)] += count * (2 if script_of(sign) in _SYLLABIC else 1)
            del letters[""]
            lost = Counter({s: n for s, n in letters.items() if s != LATIN})
            # A letter or two, as in a formula, is a symbol.
            if lost.total() > max(2, most * letters.total()):
                known = () if self.english else self.scripts()
                lost = Counter({s: n for s, n in lost.items() if s not in known})
                if lost.total() > max(2, most * letters.total()):
                    return f"the {lost.most_common(1)[0][0]} script"
        language = self.english and _other_language(text)
        return f"a language other than English ({language})" if language else None

    def check(self, metric: str, field: str, column: list[tuple[str, ...]]) -> None:
        """Refuse the first row whose references, sources or context the model cannot read."""
        for texts in dict.fromkeys(column[row] for row in self._doubtful(column)):
            for text in texts if field == "references" else [" ".join(texts)]:
                if obstacle := self._obstacle(text, _REFUSED):
                    raise RowError(
                        column.index(texts),
                        f"the {field.removesuffix('s')} is in {obstacle}, which {metric} cannot "
                        f"read with {self.model}; {self.cure}",
                    )

    def without_strays(self, column: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
        """Each row's readable texts, or all of them if none is."""
        kept = column.copy()
        for row in self._doubtful(column):
            readable = [text for text in column[row] if not self._obstacle(text, _REFUSED)]
            kept[row] = tuple(readable) if any(map(str.strip, readable)) else column[row]
        return kept

    def fails_on(self, candidates: list[str]) -> Mask:
        failed = np.zeros(len(candidates), bool)
        for row in self._doubtful(candidates):
            failed[row] = self._obstacle(candidates[row], _FAILED) is not None
        return failed

    def _doubtful(self, column: list[str] | list[tuple[str, ...]]) -> Sequence[int]:
        return range(len(column)) if self.english else native.foreign_rows(column)
