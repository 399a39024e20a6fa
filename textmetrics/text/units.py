"""The units of θ_I and its baselines: lower-case words or n-grams of them, stemmed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import Stemmer

from textmetrics.core.ragged import offsets_of
from textmetrics.ngrams.bags import number_ngrams
from textmetrics.ngrams.tokens import Ints, Tokens
from textmetrics.text.segments import WORD
from textmetrics.text.splitters import LETTER, SEPARATOR, UNICODE, Splitter

MAX_NGRAM = 4
# Snowball revises its English rules now and then, so its version is part of a signature.
SNOWBALL = f"snowball-{Stemmer.version()}"
_WORDS = Splitter(SEPARATOR, {WORD.pattern.removesuffix("+"): LETTER}, UNICODE, str.lower)


@dataclass(frozen=True)
class Units:
    """N-grams of words, without those that are made of stop words alone."""

    stem: bool
    stop_words: frozenset[str]
    ngram: int = 1

    @property
    def settings(self) -> dict[str, Any]:
        stemmer = SNOWBALL if self.stem else "none"
        return {"stemmer": stemmer, "stop_words": sorted(self.stop_words), "ngram": self.ngram}

    def read(self, texts: Iterable[str], threads: int) -> ReadTexts:
        written, words = _WORDS.words(texts, threads)
        # A stemmer has state, so threads cannot share one.
        names = Stemmer.Stemmer("english", 0).stemWords(words) if self.stem else words
        stemmed, stems = written.renamed(names)
        grams = number_ngrams(stemmed, self.ngram)
        kept = grams.ids >= 0
        if self.stop_words:
            stopped = np.fromiter(map(self.stop_words.__contains__, words), bool, len(words))
            content = ~stopped[written.ids]
            any_content = content.copy()
            for shift in range(1, self.ngram):
                any_content[:-shift] |= content[shift:]
            kept &= any_content
        starts = np.flatnonzero(kept)
        units = Tokens(grams.ids[starts], offsets_of(kept)[grams.offsets], grams.vocabulary)
        return ReadTexts(units, starts, self.ngram, written, words, stemmed, stems)


@dataclass(frozen=True, eq=False)
class ReadTexts:
    """The units of some texts, and the words behind them. Unit k starts at word ``starts[k]``."""

    units: Tokens
    starts: Ints
    ngram: int
    written: Tokens
    words: list[str]
    stemmed: Tokens
    stems: list[str]

    def names(self, ids: np.ndarray, *, as_written: bool = False) -> list[str]:
        """The stems of each of these units, or the words of its first occurrence."""
        first = np.zeros(self.units.vocabulary, np.int64)
        found, where = np.unique(self.units.ids, return_index=True)
        first[found] = self.starts[where]
        tokens, spelled = (self.written, self.words) if as_written else (self.stemmed, self.stems)
        grams = tokens.ids[first[ids][:, None] + np.arange(self.ngram)]
        return [" ".join(map(spelled.__getitem__, gram)) for gram in grams.tolist()]
