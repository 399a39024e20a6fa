"""The units of θ_I and its baselines: lower-case words or n-grams of them, stemmed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from textmetrics.core.arrays import Ints
from textmetrics.core.ragged import offsets_of
from textmetrics.ngrams.bags import number_ngrams
from textmetrics.ngrams.tokens import Tokens
from textmetrics.text.segments import WORD
from textmetrics.text.stems import SNOWBALL, snowball_stems
from textmetrics.text.tokenizers.splitters import CLUSTERS, LETTER, LETTERS_END, SEPARATOR, Splitter

MAX_NGRAM = 4
_LETTERS = {WORD.pattern.removesuffix("+"): LETTER}
# Alone, a letter of Thai, Lao, Burmese, Khmer or hiragana says as little as a stop word.
_BARE_LETTERS = frozenset(
    map(
        chr,
        [
            *range(0xE00, 0xF00),
            *range(0x1000, 0x10A0),
            *range(0x1780, 0x1800),
            *range(0x3041, 0x3097),
        ],
    )
)
WORD_SPLITTERS = {
    "auto": Splitter(SEPARATOR, _LETTERS | CLUSTERS, LETTERS_END, str.lower),
    "spaces": Splitter(SEPARATOR, _LETTERS, LETTERS_END, str.lower),
}


@dataclass(frozen=True)
class Units:
    """N-grams of words, without those that are made of stop words alone."""

    stem: bool
    stop_words: frozenset[str]
    ngram: int = 1
    tokenize: str = "auto"
    language: str = "en"

    @property
    def settings(self) -> dict[str, Any]:
        stemmer = f"{SNOWBALL}-{self.language}".removesuffix("-en") if self.stem else "none"
        return {"stemmer": stemmer, "stop_words": sorted(self.stop_words), "ngram": self.ngram}

    def read(self, texts: Iterable[str], threads: int) -> ReadTexts:
        written, words = WORD_SPLITTERS[self.tokenize].words(texts, threads)
        names = snowball_stems(words, self.language) if self.stem else words
        stemmed, stems = written.renamed(names)
        grams = number_ngrams(stemmed, self.ngram)
        kept = grams.ids >= 0
        if self.stop_words:
            stopped = np.fromiter(map(self.stop_words.__contains__, words), bool, len(words))
            if self.tokenize == "auto":
                stopped |= np.fromiter(map(_BARE_LETTERS.__contains__, words), bool, len(words))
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
