"""Texts too long for one pass of a model, cut into parts that fit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from textmetrics.core.arrays import Doubles, Span
from textmetrics.text.segments import sentence_ends
from textmetrics.text.tokenizers.tokenizer import Tokenizer

# What a cut gains at the end of a sentence and of a word, and loses for each token that it lies
# away from its expected place.
_SENTENCE, _WORD, _DRIFT = 3.0, 1.0, 0.05


class Tokenized:
    """A text that can be cut before any of its first ``most`` tokens."""

    def __init__(self, tokenizer: Tokenizer, text: str, most: int) -> None:
        frame = len(tokenizer.prefix) + len(tokenizer.suffix)
        framed, cut = tokenizer.tokenize([text], most + frame)
        self.text, self.too_long = text, bool(cut[0])
        self.ids = framed.values[~tokenizer.is_frame(framed)].astype(np.int64)
        spans = tokenizer.spans(text, len(self.ids))
        # A cut before token k falls at this character.
        self._places = np.r_[0, spans[:-1, 1], len(text)][-len(self.ids) - 1 :]
        spaced = [text[at - 1 : at + 1] != text[at - 1 : at + 1].strip() for at in self._places]
        self._gains = np.where(np.isin(self._places, sentence_ends(text)), _SENTENCE, 0)
        self._gains = np.maximum(self._gains, _WORD * np.array(spaced))
        self._gains[[0, -1]] = _SENTENCE

    def __len__(self) -> int:
        return len(self.ids)

    def characters(self, tokens: Span) -> Span:
        return int(self._places[tokens[0]]), int(self._places[tokens[1]])

    def part(self, tokens: Span) -> str:
        return self.text[slice(*self.characters(tokens))].strip()

    def best_cut(self, within: Span, expected: float, gains: Doubles | int = 0) -> int:
        places = np.arange(within[0], within[1] + 1)
        merits = self._gains[places] - _DRIFT * abs(places - expected) + gains
        return int(places[merits.argmax()])

    def pairs_of_pieces(self, tokens: Span) -> list[Span]:
        return list(pairwise(self.ids[slice(*tokens)].tolist()))

    def parts_within(self, room: int) -> list[Span]:
        """Few parts of about equal length, ending with sentences where that can be."""
        cuts = [0]
        while (left := len(self) - cuts[-1]) > room:
            expected = left / -(-left // room)
            within = cuts[-1] + max(1, int(expected / 2)), cuts[-1] + room
            cuts.append(self.best_cut(within, cuts[-1] + expected))
        return list(pairwise([*cuts, len(self)]))


def _matching_cut(lead: Tokenized, own: Span, cut: int, other: Tokenized, theirs: Span) -> int:
    """Where ``other`` has said what ``lead`` says before ``cut``, by the pieces that they share."""
    before, after = (Counter(lead.pairs_of_pieces(s)) for s in ((own[0], cut), (cut, own[1])))
    leanings = [
        (before[pair] - after[pair]) / max(1, before[pair] + after[pair])
        for pair in other.pairs_of_pieces(theirs)
    ]
    gains = np.cumsum([0.0, *leanings, 0.0])[: theirs[1] - theirs[0] + 1]
    share = (cut - own[0]) / (own[1] - own[0])
    return other.best_cut(theirs, theirs[0] + share * (theirs[1] - theirs[0]), gains)


def aligned_parts(first: Tokenized, second: Tokenized, room: int) -> Iterator[tuple[Span, Span]]:
    """Two texts that say the same in the same order, as pairs of parts that fit ``room`` together.

    A part is empty where one text has nothing for the other's.
    """
    pending = [[(0, len(first)), (0, len(second))]]
    while pending:
        spans = pending.pop()
        lengths = [stop - start for start, stop in spans]
        if sum(lengths) <= room:
            yield spans[0], spans[1]
            continue
        way = 1 if lengths[0] >= lengths[1] else -1
        (lead, other), (own, theirs) = (first, second)[::way], spans[::way]
        margin = max(1, max(lengths) // 4)
        cut = lead.best_cut((own[0] + margin, own[1] - margin), sum(own) / 2)
        match = _matching_cut(lead, own, cut, other, theirs)
        pending += [
            [(cut, own[1]), (match, theirs[1])][::way],
            [(own[0], cut), (theirs[0], match)][::way],
        ]


def crossed_parts(first: Tokenized, second: Tokenized, room: int) -> Iterator[tuple[Span, Span]]:
    """Each part of ``second`` beside each part of ``first``."""
    seconds = second.parts_within(max(room - len(first), room // 2))
    firsts = first.parts_within(room - max(stop - start for start, stop in seconds))
    return ((one, two) for two in seconds for one in firsts)
