"""GRADE's keywords: nouns, verbs and adjectives with a high TF-IDF, by a table of words."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from textmetrics.core.caching import cached_property
from textmetrics.text.segments import WORD
from textmetrics.text.stop_words import ENGLISH

THRESHOLD = 0.15
_WEIGHTS = {"NN": 2.0, "VB": 1.0, "JJ": 0.5}
# As the Penn Treebank splits: "do n't", "it 's".
_TOKEN = re.compile(rf"\w{{1,40}}(?=n't\b)|n't\b|'(?:s|m|d|re|ve|ll)\b|{WORD.pattern}|\S")
# A word's usual tag is settled after so many sightings, which spares tagging most of a corpus.
_SIGHTINGS = 5
_LONG_TURN = 30  # tokens


def _by_rule(utterances: Sequence[list[str]]) -> Iterator[tuple[str, str, str]]:
    for word in {word for words in utterances for word in words}:
        yield word, word, "NN" if word.isalpha() and word not in ENGLISH else ""


def _by_tagger(utterances: Sequence[list[str]], tagger: Any) -> Iterator[tuple[str, str, str]]:
    from spacy.tokens import Doc

    seen: Counter[str] = Counter()
    chosen = []
    for words in utterances:
        if any(seen[word] < _SIGHTINGS for word in words):
            seen.update(words)
            chosen.append(Doc(tagger.vocab, words))
    for doc in tagger.pipe(chosen, disable=["parser", "ner"]):
        yield from (
            (token.text, token.lemma_.lower() or token.text, token.tag_[:2]) for token in doc
        )


@dataclass(frozen=True)
class KeywordTable:
    """For each word that can be a keyword: its lemma, and its tag's weight times the lemma's IDF.

    Texts are in canonical spelling. A word has its most frequent tag wherever it stands.
    An ``open`` table also lists the words that are no keywords, with the weight 0. A word that it
    lacks then counts as its rarest noun, and a long turn keeps its keywords.
    """

    entries: dict[str, tuple[str, float]]
    open: bool = False

    @classmethod
    def fit(cls, utterances: Sequence[str], tagger: Any | None, open: bool = False) -> KeywordTable:
        """Without a ``tagger``, a word is its own lemma, and a noun unless it is a stop word."""
        split = [_TOKEN.findall(text) for text in utterances]
        readings: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        for word, lemma, tag in _by_tagger(split, tagger) if tagger else _by_rule(split):
            readings[word][(lemma, tag) if tag in _WEIGHTS else (word, "")] += 1
        usual = {word: counts.most_common(1)[0][0] for word, counts in readings.items()}
        df = Counter(lemma for words in split for lemma in {usual[word][0] for word in words})
        entries = {
            word: (lemma, _WEIGHTS[tag] * math.log10(len(split) / (df[lemma] + 1)))
            for word, (lemma, tag) in sorted(usual.items())
            if tag and len(lemma) > 1 and lemma.isalnum()
        }
        others = {word: (word, 0.0) for word in sorted(usual) if word.isalpha()} if open else {}
        return cls(others | entries, open)

    @cached_property
    def _rarest(self) -> float:
        return max((weight for _, weight in self.entries.values()), default=0.0)

    def keywords(self, utterance: str) -> list[str]:
        """The lemmas whose score passes the threshold, in order and with repeats."""
        words = _TOKEN.findall(utterance)
        found = [
            self.entries.get(word) or (word, self._rarest)
            for word in words
            if word in self.entries
            or (self.open and len(word) > 2 and word.isalpha() and word not in ENGLISH)
        ]
        counts = Counter(lemma for lemma, _ in found)
        least = THRESHOLD * (min(len(words), _LONG_TURN) if self.open else len(words))
        return [lemma for lemma, weight in found if weight * counts[lemma] > least]
