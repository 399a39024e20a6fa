"""The ways in which Tercom, and sacreBLEU after it, prepare texts for TER."""

from __future__ import annotations

import re
from itertools import pairwise

from textmetrics.text.tokenizers.splitters import (
    ALONE,
    BASIC_PLANE,
    LETTER,
    MTEVAL,
    MTEVAL_SIGNS,
    SPACED,
    Splitter,
    unescaped,
)

_STOPS = '.,?:;!"()'
_ASIAN_STOPS = "．，？：；！＂（）、。・\u3008-\u3011\u3014-\u301f\uff61-\uff65"
# Han, with its radicals and strokes. Runs of kana stay whole.
_HAN = "\u2e80-\u2eff\u31c0-\u31ef\u3200-\u4dbf\u4e00-\u9fff\uf900-\ufaff\ufe30-\ufe4f"
_POSSESSIVE = re.compile(rf"(?='s(?:[ \n]|{MTEVAL_SIGNS}|\Z))")
_PUNCTUATION = {False: f"[{_STOPS}]", True: f"[{_STOPS}{_ASIAN_STOPS}]"}


def _plain(text: str) -> str:
    return _POSSESSIVE.sub(" ", unescaped(text.rstrip().replace("\n-", "")))


_NORMALISERS = {
    asian: Splitter(LETTER, MTEVAL | more | SPACED, BASIC_PLANE, _plain, padded=True)
    for asian, more in ((False, {}), (True, {f"[{_HAN}{_ASIAN_STOPS}]": ALONE}))
}


def normalised(texts: list[str], asian: bool, threads: int) -> list[str]:
    """With spaces around punctuation, before a possessive, and if ``asian`` around Han."""
    tokens, words = _NORMALISERS[asian].words(texts, threads)
    spelled = list(map(words.__getitem__, tokens.ids.tolist()))
    return [" ".join(spelled[start:stop]) for start, stop in pairwise(tokens.offsets.tolist())]


def without_punctuation(texts: list[str], asian: bool) -> list[str]:
    marks = re.compile(_PUNCTUATION[asian])
    return [marks.sub("", text) for text in texts]
