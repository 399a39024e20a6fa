"""A learned metric's way from texts to its encoder's top layer, and the options that set it."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from textmetrics.core.arrays import Doubles, Floats, Ints, Mask, Span
from textmetrics.core.errors import InputError, RowError
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged, first_places
from textmetrics.core.threads import resolve_threads
from textmetrics.embedders.checkpoint import Checkpoint
from textmetrics.embedders.encoder_options import (
    read_overflow,
    read_placement,
    read_source,
    read_unknown,
    trained_source,
)
from textmetrics.encoders import pinned
from textmetrics.encoders.encoder import Encoder
from textmetrics.encoders.loading import load_encoder
from textmetrics.encoders.pairs import Cut, FramedPairs, frame_pairs
from textmetrics.encoders.source import Model
from textmetrics.encoders.states import layer_states
from textmetrics.encoders.tuned import TunedModel
from textmetrics.encoders.windows import Tokenized, aligned_parts, crossed_parts

LONGEST_TEXT = 16_384


def _with_slack(room: int) -> int:
    """A part may gain a few tokens by being cut out of its text."""
    return max(2, room - min(8, room // 4))


@dataclass
class Windows:
    """Pairs of texts that each fit the model. A pair that is too long has several.

    Attributes:
        owners: The pair that each is from; they stand in order.
        spans: The characters of its second text.
        sizes: Its tokens, if the pair has several; else 1.
    """

    first: list[str] = field(default_factory=list)
    second: list[str] = field(default_factory=list)
    owners: list[int] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)

    def add(self, first: str, second: str, owner: int, span: Span, size: int) -> None:
        for column, value in zip(
            vars(self).values(), (first, second, owner, span, size), strict=True
        ):
            column.append(value)

    def mean(self, values: Doubles) -> Doubles:
        """For each pair, the mean over its windows by their lengths."""
        return np.bincount(self.owners, values * self.sizes) / np.bincount(self.owners, self.sizes)

    def any(self, marks: Mask) -> Mask:
        return np.bincount(self.owners, marks) > 0


class PairReader:
    """Reads ``encoder``, ``revision``, ``dtype``, ``device``, ``max_tokens`` and ``overflow``.

    With a checkpoint, the encoder is the one that it tuned. Without, it is a public model, whose
    default is in ``options.defaults``. One that ``compares`` two texts tells unknown pieces apart.
    """

    _option = "encoder"

    def __init__(
        self, options: Options, checkpoint: Checkpoint | None = None, *, compares: bool = False
    ) -> None:
        key = self._option
        source = trained_source(options, checkpoint) if checkpoint else read_source(options, key)
        if not isinstance(source, Model):
            raise options.refuse(key, source.name, "a transformer, not word vectors")
        changes = checkpoint.part("encoder") if checkpoint else {}
        settings = checkpoint.settings if checkpoint else {}
        self.source, self._spaces = source, settings.get("spaces", True)
        self.model = TunedModel(source, changes) if changes else source
        dtype, device, self._batch_tokens = read_placement(options)
        self._encoder = self._load(dtype, device)
        self.width, self._depth = self._encoder.width, settings.get("depth") or self._encoder.depth
        self._threads = options.threads
        trained = min(settings.get("max_tokens", source.max_tokens), source.max_tokens)
        self._read_limits(options, trained)
        english = not checkpoint and source.name in pinned.ENGLISH_TASKS
        if (
            read_unknown(options, source, "spell" if compares else "refuse", english=english)
            == "spell"
        ):
            self.model = copy.copy(self.model)
            self.model.tokenizer = self.model.tokenizer.telling_unknowns_apart()
        # Now, while the files still hold what the signature says.
        self._encoder.prepare(self._depth)

    def _read_limits(self, options: Options, usual: int) -> None:
        self.max_tokens = options.integer("max_tokens", usual, 8, self.model.max_tokens)
        self._overflow = read_overflow(options)

    def room(self, texts: int) -> int:
        """How many tokens one text or two may have."""
        tokenizer = self.model.tokenizer
        frame = tokenizer.pair_frame[:3] if texts == 2 else (tokenizer.prefix, tokenizer.suffix)
        return self.max_tokens - sum(map(len, frame))

    def tokenized(self, text: str, row: int) -> Tokenized:
        found = Tokenized(self.model.tokenizer, text, LONGEST_TEXT)
        if found.too_long:
            raise RowError(
                row,
                f"a text has more than {LONGEST_TEXT:,} tokens, the limit under overflow=window; "
                "shorten it, or give overflow=truncate",
            )
        return found

    def parts(self, text: str, row: int, room: int) -> list[Span]:
        """The characters of each part of ``room`` tokens at most, under ``overflow=window``."""
        if self._overflow != "window" or len(text.encode()) < room:
            return [(0, len(text))]
        found = self.tokenized(text, row)
        spans = found.parts_within(_with_slack(room)) if len(found) > room else [(0, len(found))]
        return list(map(found.characters, spans))

    def windows(
        self, first: Sequence[str], second: Sequence[str], rows: Sequence[int], *, aligned: bool
    ) -> Windows:
        """The pairs, cut to fit under ``overflow=window``.

        ``aligned`` texts say the same in the same order. Of others, each part meets each.
        """
        windows, room = Windows(), self.room(2)
        for index, (one, two) in enumerate(zip(first, second, strict=True)):
            if self._overflow == "window" and len(one.encode()) + len(two.encode()) + 2 > room:
                a, b = self.tokenized(one, rows[index]), self.tokenized(two, rows[index])
                if len(a) + len(b) > room:
                    for x, y in (aligned_parts if aligned else crossed_parts)(
                        a, b, _with_slack(room)
                    ):
                        size = x[1] - x[0] + y[1] - y[0]
                        windows.add(a.part(x), b.part(y), index, b.characters(y), size)
                    continue
            windows.add(one, two, index, (0, len(two)), 1)
        return windows

    def _load(self, dtype: str, device: str) -> Encoder:
        return load_encoder(self.model, dtype, device)

    def frame(
        self,
        first: Sequence[str],
        second: Sequence[str] | None = None,
        *,
        rows: Sequence[int] | None = None,
        cut: Cut = "longest",
    ) -> FramedPairs:
        """See :func:`frame_pairs`. ``rows[i]`` is the row to blame for pair i; by default, i."""
        pairs = frame_pairs(
            self.model, first, second, max_tokens=self.max_tokens, cut=cut, spaces=self._spaces
        )
        if self._overflow == "error" and pairs.truncated.any():
            index = int(pairs.truncated.argmax())
            raise RowError(
                index if rows is None else int(rows[index]),
                f"the text has more than {self.max_tokens} tokens, the limit under "
                "overflow=error; shorten it, or give overflow=truncate",
            )
        return pairs

    def spans(self, text: str, count: int) -> Ints:
        """The characters of the first ``count`` tokens that :meth:`frame` makes of a text."""
        tokenizer = self.model.tokenizer
        ids = tokenizer.tokenize([text], LONGEST_TEXT)[0]
        ids = ids.select(~tokenizer.is_frame(ids))
        spans = tokenizer.spans(text, len(ids.values))
        return (spans if self._spaces else spans[~tokenizer.is_space(ids)])[:count]

    def states(self, ids: Ragged, rows: Ints | None = None) -> Floats:
        """[tokens, width], or only the distinct token ``rows``."""
        threads, budget = resolve_threads(self._threads), self._batch_tokens
        states = layer_states(
            self._encoder, ids, self._depth, threads, rows=rows, batch_tokens=budget
        )
        if not np.isfinite(states.sum()):
            raise InputError(
                f"the encoder {self.model.name} gave vectors that are not finite; "
                "give dtype=float32, or check its weights"
            )
        return states

    def first(self, pairs: FramedPairs) -> Floats:
        """[pairs, width]: the vector of each first token. Equal pairs are encoded once."""
        distinct, place = first_places(ids.tobytes() for ids in pairs)
        some = pairs.take(distinct)
        return self.states(some, some.offsets[:-1])[place]
