"""Finding the part of a document that bears on a claim."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from textmetrics.core.arrays import Doubles, Floats, Ints, Span
from textmetrics.core.caching import cached_property
from textmetrics.text.canonical import canonical
from textmetrics.text.records import json_entries, table_entries
from textmetrics.text.segments import WORD, has_words, sentence_ends
from textmetrics.text.stems import porter_stems
from textmetrics.text.stop_words import ENGLISH

# A vector of unit length for each word.
WordVectors = Callable[[list[str]], Floats]
_RETRIEVED = 3
_LEAST_GAIN = 0.5
# Words whose cosine is below the first are unrelated; from the second on they count as the same.
_UNRELATED, _SYNONYMOUS = 0.2, 0.6
_CHARACTERS_PER_TOKEN = 16
# Stop words and word pairs choose between sentences; only the other words call for a further one.
_MINOR_WEIGHT = 0.3
_LONE_NEWLINE = re.compile(r"(?<!\n)(?<!\n\r)\n(?!\r?\n)")
_LINE_END = re.compile(r"\n")
_LOOSE_CLOSER = re.compile(r" (?:''|[\"'”)])(?=\s|$)")
# The bar stands where a sentence seemed to end.
_NO_END = re.compile(
    r"(?i)\b(?:(?:no|jan|feb|mar|apr|aug|sept?|oct|nov|dec) ?\.\| \d"
    r"|(?:inc|corp|ltd|mr|mrs|ms|dr|prof|st|[a-z]\.[a-z]) ?\.\|)"
)
_SPACE = re.compile(r"\s")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")


def trimmed(text: str, ends: Sequence[int]) -> list[Span]:
    """The text cut at ``ends``, without the parts that have no word or the space round the rest."""
    spans = []
    for start, stop in pairwise([0, *ends, len(text)]):
        if has_words(part := text[start:stop]):
            spans.append((stop - len(part.lstrip()), start + len(part.rstrip())))
    return spans


def document_sentences(text: str) -> list[Span]:
    """Documents are often wrapped, so a line end counts only before an empty line."""
    return trimmed(text, sentence_ends(_LONE_NEWLINE.sub(" ", text)))


def summary_sentences(text: str, split: str) -> list[Span]:
    """Its ``sentences``, its ``lines``, or all of it. Neither case nor tokenisation moves a cut."""
    if split != "sentences":
        return trimmed(text, [end.end() for end in _LINE_END.finditer(text) if split == "lines"])
    ends, counted, quotes = [], 0, 0
    for end in sentence_ends(text):
        quotes, counted = quotes + text.count('"', counted, end), end
        if _NO_END.search(text[max(0, end - 8) : end] + "|" + text[end : end + 2]):
            continue
        closer = _LOOSE_CLOSER.match(text, end)
        ends.append(closer.end() if closer and (closer[0] != ' "' or quotes % 2) else end)
    return trimmed(text, ends)


def _halves(text: str, start: int, stop: int) -> list[Span]:
    middle = (start + stop) // 2
    space = _SPACE.search(text, middle, (middle + stop) // 2)
    parts = trimmed(text[start:stop], [(space.start() if space else middle) - start])
    return [(start + a, start + b) for a, b in parts]


def _words(text: str) -> list[str]:
    return WORD.findall(_UNSPACED.sub(r" \g<0> ", canonical(text)))


def _terms(words: list[str]) -> dict[str, bool]:
    """Each stem and pair of stems, and whether it is a word with content."""
    stems = porter_stems(words)
    terms = dict.fromkeys(map(" ".join, pairwise(stems)), False)
    return terms | {stem: word not in ENGLISH for word, stem in zip(words, stems, strict=True)}


def _nearness(best: int, count: int) -> Doubles:
    """Among equals take the nearest passage before the best one: its pronouns point there."""
    behind = best - np.arange(count)
    return 1 / np.where(behind > 0, behind, 1.5 - behind)


class Passage(NamedTuple):
    """Characters ``start`` to ``stop`` of the text numbered ``source``.

    A field of a record or a cell of a table has a ``wording``, which is read in their place.
    """

    source: int
    start: int
    stop: int
    wording: str = ""


def _passages(source: int, text: str, records: bool, is_alone: bool) -> list[Passage]:
    if records and (entries := json_entries(text, is_alone)):
        return [Passage(source, *entry) for entry in entries]
    cells = [Passage(source, *entry) for entry in table_entries(text)] if records else []
    edges = [0, *sorted({at for cell in cells for at in (cell.start, cell.stop)}), len(text)]
    return cells + [
        Passage(source, start + a, start + b)
        for start, stop in zip(edges[::2], edges[1::2], strict=True)
        for a, b in document_sentences(text[start:stop])
    ]


class Document:
    """The texts that claims are checked against, in passages: sentences, or parts of long ones.

    ``count`` gives the tokens of each of some texts. No passage has more than ``longest``.
    With ``records``, JSON and tables are read field by field. With ``vectors``, retrieval also
    goes by meaning.
    """

    def __init__(
        self,
        texts: Sequence[str],
        count: Callable[[list[str]], Ints],
        longest: int,
        records: bool = False,
        vectors: WordVectors | None = None,
    ) -> None:
        self.texts, self._vectors = texts, vectors
        lengths: dict[Passage, int] = {}
        todo = [p for n, t in enumerate(texts) for p in _passages(n, t, records, len(texts) == 1)]
        while todo:
            short = [p for p in todo if len(self.text(p)) <= longest * _CHARACTERS_PER_TOKEN]
            counted = zip(short, count([self.text(p) for p in short]).tolist(), strict=True)
            lengths |= {p: n for p, n in counted if n <= longest or len(self.text(p)) < 2}
            todo = [half for p in todo if p not in lengths for half in self._halved(p)]
        self.passages = sorted(lengths)
        self.lengths = np.array([lengths[passage] for passage in self.passages], np.int64)

    def text(self, passage: Passage) -> str:
        return passage.wording or self.texts[passage.source][passage.start : passage.stop]

    def _halved(self, passage: Passage) -> list[Passage]:
        source, start, stop, wording = passage
        if wording:
            halves = _halves(wording, 0, len(wording))
            return [passage._replace(wording=wording[a:b]) for a, b in halves]
        return [Passage(source, *half) for half in _halves(self.texts[source], start, stop)]

    @cached_property
    def _words(self) -> list[list[str]]:
        return [_words(self.text(passage)) for passage in self.passages]

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for index, words in enumerate(self._words):
            for term in _terms(words):
                places.setdefault(term, []).append(index)
        return places

    def _overlap(self, terms: dict[str, bool]) -> Doubles:
        """For each passage, the weight of the terms that it has. Rare ones weigh more."""
        overlap = np.zeros(len(self.passages))
        for term, has_content in terms.items():
            if places := self._places.get(term):
                rarity = math.log(1 + len(overlap) / len(places))
                overlap[places] += rarity * (1 if has_content else _MINOR_WEIGHT)
        return overlap

    @cached_property
    def _vocabulary(self) -> tuple[Floats, Ints, Ints]:
        """A vector for each word with content; and for each use of one, its row and its passage."""
        assert self._vectors is not None
        rows: dict[str, int] = {}
        uses = [
            (rows.setdefault(word, len(rows)), at)
            for at, words in enumerate(self._words)
            for word in words
            if word not in ENGLISH
        ]
        used, passages = np.array(uses, np.int64).reshape(-1, 2).T
        return self._vectors(list(rows)), used, passages

    def _coverage(self, words: list[str]) -> Doubles:
        """[words, passages]: 1 where a passage has the word, and less for one of like meaning."""
        assert self._vectors is not None
        vectors, used, passages = self._vocabulary
        likeness = (self._vectors(words) @ vectors.T - _UNRELATED) / (_SYNONYMOUS - _UNRELATED)
        coverage = np.zeros((len(words), len(self.passages)))
        for own, like, word, stem in zip(
            coverage, likeness, words, porter_stems(words), strict=True
        ):
            if not word.isdigit():  # all numbers are alike
                np.maximum.at(own, passages, like[used].clip(max=1))
            own[self._places.get(stem, [])] = 1
        return coverage

    def _by_meaning(self, words: list[str], budget: int) -> list[int]:
        """Each step takes the passage that adds the most to what is covered, while one adds any."""
        coverage = self._coverage([word for word in dict.fromkeys(words) if word not in ENGLISH])
        rarity = np.log(1 + len(self.passages) / coverage.sum(axis=1).clip(min=1))
        overlap, covered = self._overlap(_terms(words)), np.zeros((len(coverage), 1))
        chosen = [int((rarity @ coverage + overlap).argmax())]
        nearness = _nearness(chosen[0], len(overlap))
        while True:
            covered = np.maximum(covered, coverage[:, chosen[-1:]])
            gain = rarity @ (coverage - covered).clip(min=0)
            fits = self.lengths <= budget - self.lengths[chosen].sum()
            fits[chosen] = False
            # A word that nothing covers may be behind a pronoun of the best passage.
            fits &= (gain > _LEAST_GAIN) | (len(chosen) < 2 and covered.min(initial=1) < 1)
            if not fits.any():
                return sorted(chosen)
            chosen.append(int(np.where(fits, gain + 0.1 * overlap + 0.5 * nearness, -1).argmax()))

    def retrieve(self, claim: str, budget: int) -> list[int]:
        """The passages that best cover the claim's words, in their order, within ``budget`` tokens.

        Prose that fits is taken whole. Of records, the other fields would only mislead.
        """
        if self.lengths.sum() <= budget and not any(p.wording for p in self.passages):
            return list(range(len(self.passages)))
        if self._vectors:
            return self._by_meaning(_words(claim), budget)
        terms = _terms(_words(claim))
        overlap = self._overlap(terms)
        chosen = [int(overlap.argmax())]
        nearness = _nearness(chosen[0], len(overlap))
        most = budget if self.passages[chosen[0]].wording else _RETRIEVED  # a field says little
        while len(chosen) < most:
            terms = {
                t: kind for t, kind in terms.items() if chosen[-1] not in self._places.get(t, ())
            }
            fits = self.lengths <= budget - self.lengths[chosen].sum()
            fits[chosen] = False
            if not any(terms.values()) or not fits.any():
                break
            merit = self._overlap(terms) + 0.1 * overlap + 0.5 * nearness
            chosen.append(int(np.where(fits, merit, -1).argmax()))
        return sorted(chosen)

    def closest(self, claim: str, among: Sequence[int]) -> int:
        """Of those passages, the one that shares the most with the claim."""
        return among[int(self._overlap(_terms(_words(claim)))[list(among)].argmax())]

    def windows(self, budget: int) -> Iterator[range]:
        """Runs of passages within ``budget`` tokens, each starting in the middle of the last."""
        before = np.concatenate([[0], np.cumsum(self.lengths)])
        start = stop = 0
        while stop < len(self.passages):
            reach = max(
                int(np.searchsorted(before, before[start] + budget, "right")) - 1, start + 1
            )
            if reach > stop:
                stop = reach
                yield range(start, stop)
            start = max(start + 1, (start + stop) // 2)
