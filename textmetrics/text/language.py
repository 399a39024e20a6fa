"""Which language a text is in."""

from __future__ import annotations

import functools
import re
from typing import Any

# More than this tells nothing new.
_CHARACTERS_READ = 2000
_FEWEST_BYTES, _SURE, _UNLIKELY = 15, 0.9, 1e-3
_SHARED_SPELLING = 0.4
_NO_WORD = re.compile(r"^[A-Z][^\u3000-\uffff]*$|^[ -~]*[\d/@#_=][ -~]*$")
# Varieties that the identifier tells apart less surely than people name them alike.
_SAME_AS = {
    **{"wuu": "zh", "yue": "zh", "ary": "ar", "arz": "ar", "hbo": "he", "grc": "el"},
    **{"nn": "no", "nb": "no", "bs": "hr", "sr": "hr", "ms": "id", "pcm": "en"},
}


@functools.cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def family_of(code: str) -> str:
    """The code under which :func:`language_odds` counts a language."""
    return _SAME_AS.get(code, code)


def language_odds(text: str) -> dict[str, float]:
    """The probability of each language, by its ISO 639 code. A short text spreads it widely."""
    odds: dict[str, float] = {}
    for code, probability in _identifier().rank(text[:_CHARACTERS_READ]):
        odds[family_of(code)] = odds.get(family_of(code), 0.0) + probability
    return odds


@functools.lru_cache(maxsize=1 << 16)
def language_of(text: str) -> str:
    return family_of(_identifier().classify(text[:_CHARACTERS_READ])[0])


def _running_text(text: str) -> str:
    """Without names, numbers and addresses, which any language has; empty if little is left."""
    words = (word.strip(".,;:!?") for word in text[:_CHARACTERS_READ].split())
    kept = " ".join(word for word in words if not _NO_WORD.search(word))
    return kept if len(kept.encode()) >= _FEWEST_BYTES else ""


@functools.lru_cache(maxsize=1 << 12)
def sure_language(text: str) -> str | None:
    odds = language_odds(running) if (running := _running_text(text)) else {}
    return next((code for code, probability in odds.items() if probability > _SURE), None)


def is_surely_not(text: str, language: str) -> bool:
    odds = language_odds(running) if (running := _running_text(text)) else {}
    return odds.get(family_of(language), 1) < _UNLIKELY and max(odds.values()) > 0.5


def spelled_alike(text: str, other: str) -> bool:
    """A check on the identifier, which is sure of itself also among languages that it lacks."""
    own, theirs = (_running_text(each).lower() for each in (text, other))
    found = [own[at : at + 3] in theirs for at in range(len(own) - 2)]
    return sum(found) > _SHARED_SPELLING * len(found)
