"""Stemmers, by language."""

import Stemmer

from textmetrics import _native

# Snowball revises its rules now and then, so its version is part of a signature.
SNOWBALL = f"snowball-{Stemmer.version()}"
STEMMED_LANGUAGES = (
    *("ar", "ca", "da", "de", "el", "en", "es", "eu", "fi", "fr", "ga", "hi", "hu", "hy"),
    *("id", "it", "lt", "ne", "nl", "no", "pt", "ro", "ru", "sr", "sv", "ta", "tr", "yi"),
)


def stem_language(language: str | None) -> str:
    """English where Snowball lacks the language. Its rules leave other scripts as they are."""
    return language if language in STEMMED_LANGUAGES else "en"


def porter_stems(words: list[str], least_letters: int = 0) -> list[str]:
    """NLTK's Porter stems of lower-case English words. Shorter words stay as they are."""
    return _native.ngrams.porter_stems(words, least_letters)


def snowball_stems(words: list[str], language: str) -> list[str]:
    # A stemmer has state, so threads cannot share one.
    return Stemmer.Stemmer(language, 0).stemWords(words)
