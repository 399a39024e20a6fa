"""One text, or two side by side, as a classifier reads them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.arrays import Ints, Mask
from textmetrics.core.ragged import Ragged, offsets_of, ranges
from textmetrics.encoders.source import Model

Cut = Literal["longest", "first_start"]
# Enough of a text to keep its end, without tokenising a megabyte.
_CHARACTERS_PER_TOKEN = 64


@dataclass(frozen=True, eq=False)
class FramedPairs(Ragged):
    """Framed token ids, such as ``[CLS] first [SEP] second [SEP]``, one item per pair.

    Attributes:
        segments: Each token's type id.
        first, second: [pairs, 2]: where each text's own pieces start and stop within the item.
        truncated: Which pairs lost a piece.
    """

    segments: NDArray[np.int8]
    first: Ints
    second: Ints
    truncated: Mask

    def take(self, items: Ints) -> FramedPairs:
        lengths = self.lengths[items]
        tokens = ranges(self.offsets[items], lengths)
        by_pair = self.first[items], self.second[items], self.truncated[items]
        return FramedPairs(
            self.values[tokens], offsets_of(lengths), self.segments[tokens], *by_pair
        )

    def rows(self, spans: Ints) -> Ragged:
        """The token rows of one [start, stop) per pair, such as ``second``."""
        lengths = spans[:, 1] - spans[:, 0]
        return Ragged(ranges(self.offsets[:-1] + spans[:, 0], lengths), offsets_of(lengths))


def _pieces(model: Model, texts: Sequence[str], most: int, spaces: bool) -> tuple[Ragged, Mask]:
    tokenizer = model.tokenizer
    frame = (*tokenizer.prefix, *tokenizer.suffix)
    ids, cut = tokenizer.tokenize(texts, most + len(frame))
    ids = ids.select(~(tokenizer.is_frame(ids) | (not spaces and tokenizer.is_space(ids))))
    # A "[SEP]" that a user wrote must not pass for the end of a text.
    ids.values[np.isin(ids.values, frame)] = tokenizer.unknown
    return ids, cut


def frame_pairs(
    model: Model,
    first: Sequence[str],
    second: Sequence[str] | None = None,
    *,
    max_tokens: int,
    cut: Cut = "longest",
    spaces: bool = True,
) -> FramedPairs:
    """Tokenise and frame ``first[i]`` with ``second[i]``, in ``max_tokens`` at most.

    A pair that is too long loses the end of its longer text (``longest``), or the start of
    its first text, which then still keeps a quarter of the room, if it needs that. Without
    ``spaces``, the pieces that only mark a word's start are left out, which saves time.
    """
    tokenizer = model.tokenizer
    before, between, after, segment = tokenizer.pair_frame
    if second is None:
        before, between, after, segment = tokenizer.prefix, tokenizer.suffix, (), 0
    room = max_tokens - len(before) - len(between) - len(after)
    if cut == "first_start":
        reach = room * _CHARACTERS_PER_TOKEN
        left, _ = _pieces(model, [text[-reach:] for text in first], 4 * reach + 4, spaces)
        left_cut = np.array([len(text) > reach for text in first], bool)
    else:
        left, left_cut = _pieces(model, first, room, spaces)
    right, right_cut = _pieces(model, [""] * len(first) if second is None else second, room, spaces)

    share = (room + 1) // 2 if cut == "longest" else room // 4
    a = np.minimum(left.lengths, np.maximum(share, room - right.lengths))
    b = np.minimum(right.lengths, room - a)
    skipped = left.lengths - a if cut == "first_start" else 0

    a_start = np.full(len(a), len(before))
    b_start = a_start + a + len(between)
    offsets = offsets_of(b_start + b + len(after))
    starts, ids = offsets[:-1], np.empty(offsets[-1], np.int32)
    ids[ranges(starts + a_start, a)] = left.values[ranges(left.offsets[:-1] + skipped, a)]
    ids[ranges(starts + b_start, b)] = right.values[ranges(right.offsets[:-1], b)]
    for marks, at in ((before, 0), (between, a_start + a), (after, b_start + b)):
        for step, mark in enumerate(marks):
            ids[starts + at + step] = mark
    segments = np.zeros(len(ids), np.int8)
    segments[ranges(starts + b_start, b + len(after))] = segment
    truncated = left_cut | right_cut | (a < left.lengths) | (b < right.lengths)
    spans = np.column_stack([a_start, a_start + a]), np.column_stack([b_start, b_start + b])
    return FramedPairs(ids, offsets, segments, *spans, truncated)


def segments_of(ids: Ragged) -> NDArray[np.int8] | int:
    return ids.segments if isinstance(ids, FramedPairs) else 0
