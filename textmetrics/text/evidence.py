"""Finding the part of a document that bears on a claim."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textmetrics.text.canonical import canonical
from textmetrics.text.segments import WORD, has_words, sentence_ends
from textmetrics.text.splitters import porter_stems
from textmetrics.text.stop_words import ENGLISH

Span = tuple[int, int]
SPLITS = ("sentences", "lines", "none")
_RETRIEVED = 3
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
    """The claims of a summary, by one of ``SPLITS``. Neither case nor tokenisation moves a cut."""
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


def _terms(text: str) -> dict[str, bool]:
    """Each stem and pair of stems, and whether it is a word with content."""
    words = WORD.findall(_UNSPACED.sub(r" \g<0> ", canonical(text)))
    stems = porter_stems(words)
    terms = dict.fromkeys(map(" ".join, pairwise(stems)), False)
    return terms | {stem: word not in ENGLISH for word, stem in zip(words, stems, strict=True)}


class Passage(NamedTuple):
    """Characters ``start`` to ``stop`` of the text numbered ``source``."""

    source: int
    start: int
    stop: int


class Document:
    """The texts that claims are checked against, in passages: sentences, or parts of long ones.

    ``count`` gives the tokens of each of some texts. No passage has more than ``longest``.
    """

    def __init__(
        self, texts: Sequence[str], count: Callable[[list[str]], NDArray[np.int64]], longest: int
    ) -> None:
        self.texts = texts
        lengths: dict[Passage, int] = {}
        todo = [Passage(n, *span) for n, t in enumerate(texts) for span in document_sentences(t)]
        while todo:
            short = [p for p in todo if p.stop - p.start <= longest * _CHARACTERS_PER_TOKEN]
            counted = zip(short, count([self.text(p) for p in short]).tolist(), strict=True)
            lengths |= {p: n for p, n in counted if n <= longest or p.stop - p.start < 2}
            todo = [
                Passage(p.source, *half)
                for p in todo
                if p not in lengths
                for half in _halves(texts[p.source], p.start, p.stop)
            ]
        self.passages = sorted(lengths)
        self.lengths = np.array([lengths[passage] for passage in self.passages], np.int64)

    def text(self, passage: Passage) -> str:
        return self.texts[passage.source][passage.start : passage.stop]

    @functools.cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for index, passage in enumerate(self.passages):
            for term in _terms(self.text(passage)):
                places.setdefault(term, []).append(index)
        return places

    def _overlap(self, terms: dict[str, bool]) -> NDArray[np.float64]:
        """For each passage, the weight of the terms that it has. Rare ones weigh more."""
        overlap = np.zeros(len(self.passages))
        for term, has_content in terms.items():
            if places := self._places.get(term):
                rarity = math.log(1 + len(overlap) / len(places))
                overlap[places] += rarity * (1 if has_content else _MINOR_WEIGHT)
        return overlap

    def retrieve(self, claim: str, budget: int) -> list[int]:
        """The passages that best cover the claim's words, in their order, within ``budget`` tokens.

        A document that fits is taken whole.
        """
        if self.lengths.sum() <= budget:
            return list(range(len(self.passages)))
        terms = _terms(claim)
        overlap = self._overlap(terms)
        chosen = [int(overlap.argmax())]
        # Among equals take the nearest passage before the best one: its pronouns point there.
        behind = chosen[0] - np.arange(len(overlap))
        nearness = 1 / np.where(behind > 0, behind, 1.5 - behind)
        while len(chosen) < _RETRIEVED:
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
