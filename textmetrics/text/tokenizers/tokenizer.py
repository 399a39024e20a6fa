"""What every tokenizer offers: packed ids, and what kind of piece each id is."""

from __future__ import annotations

import string
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from textmetrics._native import ragged as native
from textmetrics.core.arrays import Ids, Ints, Mask
from textmetrics.core.ragged import Ragged
from textmetrics.text.tokenizers.literacy import known_scripts

_PUNCTUATION = frozenset(string.punctuation + string.whitespace)
_LONG_TEXT = 20_000


class Tokenizer(ABC):
    """Texts to ids. A text's ids are ``prefix``, its own pieces, then ``suffix``."""

    prefix: tuple[int, ...] = ()
    suffix: tuple[int, ...] = ()
    size: int  # every id is below this
    vocabulary: str  # a hash of which piece has which id
    unknown_bytes = b"\xff" * 4  # the id of all that it cannot spell, as ``split`` gives it
    lettered: Sequence[int] = ()  # ids that are known to be no punctuation

    def __init__(self) -> None:
        self._answers: dict[Hashable, NDArray[np.int8]] = {}
        self._scripts = frozenset[str]()

    @abstractmethod
    def split(self, texts: Sequence[str]) -> list[bytes]:
        """Each text's own pieces, as int32 ids."""

    @abstractmethod
    def all_spans(self, text: str) -> Ints:
        """The [start, stop) characters of each of the text's own pieces."""

    @abstractmethod
    def piece(self, piece_id: int) -> str:
        """The text of one piece, without any marker."""

    @property
    def scripts(self) -> frozenset[str]:
        """Those in which it has words."""
        if not self._scripts:
            self._scripts = known_scripts(self._pieces(), self.size)
        return self._scripts

    def uncased(self, text: str) -> str:
        return text.lower()

    def shape_of(self, number: str) -> int:
        """The id of ``####`` for 1969, in the vocabularies that spell numbers so; else 0."""
        return 0

    def _pieces(self) -> Iterable[str]:
        return map(self.piece, range(self.size))

    def continues_word(self, ids: Ragged) -> Mask:
        """Which tokens are not the first piece of their word."""
        return np.zeros(len(ids.values), bool)

    def lacks_vector(self, ids: Ragged) -> Mask:
        return np.zeros(len(ids.values), bool)

    def is_unknown(self, ids: Ragged) -> Mask:
        """Which tokens stand for text that the vocabulary cannot spell."""
        return self.lacks_vector(ids)

    def tokenize(self, texts: Sequence[str], max_tokens: int) -> tuple[Ragged, Mask]:
        """The ids of each text, cut to ``max_tokens`` with the frame, and which were cut."""
        room = 4 * (max_tokens - len(self.prefix) - len(self.suffix))
        bodies = self.split([t if len(t) < _LONG_TEXT else self._head(t, room) for t in texts])
        before, after = array("i", self.prefix).tobytes(), array("i", self.suffix).tobytes()
        ids, offsets, cut = native.join_ids(bodies, before, after, room)
        return Ragged(ids, offsets), cut

    def _head(self, text: str, room: int) -> str:
        """Enough of a long text to overfill ``room`` bytes of ids, so the rest costs no time."""
        length = _LONG_TEXT // 2
        while length < len(text) and len(self.split([text[:length]])[0]) < room + 1024:
            length *= 4
        return text[:length]

    def spans(self, text: str, count: int) -> Ints:
        """The [start, stop) characters of the text's first ``count`` own pieces."""
        return self.all_spans(text if len(text) < _LONG_TEXT else self._head(text, 4 * count))[
            :count
        ]

    def spell(self, text: str, ids: Ids, groups: Iterable[Iterable[int]]) -> list[str]:
        """Each group of the text's token positions, as it was written."""
        spans = self.spans(text, len(ids) - len(self.prefix) - len(self.suffix)).tolist()
        span_of = dict(enumerate(spans, len(self.prefix)))
        labels = []
        for group in groups:
            label, reached = "", -1
            for token in group:
                if token not in span_of:
                    label += f" {self.piece(ids[token])} "
                    continue
                start, stop = span_of[token]
                # Pieces that hold bytes of one character overlap.
                label += text[reached:stop] if start <= reached else " " + text[start:stop]
                reached = stop
            labels.append(" ".join(label.split()))
        return labels

    def is_frame(self, ids: Ragged) -> Mask:
        """Which tokens are the prefix or the suffix."""
        return native.ends(ids.offsets, len(ids.values), len(self.prefix), len(self.suffix))

    def is_punctuation(self, ids: Ragged) -> Mask:
        """Which tokens hold nothing but ASCII punctuation and white space."""
        return self._ask(
            ids, "punctuation", lambda i: _PUNCTUATION.issuperset(self.piece(i)), self.lettered
        )

    def is_space(self, ids: Ragged) -> Mask:
        """Which tokens only mark that a word begins."""
        return self._ask(ids, "space", lambda i: not self.piece(i))

    def is_among(self, ids: Ragged, words: Collection[str]) -> Mask:
        """Which tokens open a word and, in lower case, are one of ``words``."""
        found = self._ask(ids, frozenset(words), lambda i: self.piece(i).lower() in words)
        return found & ~self.continues_word(ids)

    def _ask(
        self, ids: Ragged, question: Hashable, answer: Callable[[int], bool], no: Sequence[int] = ()
    ) -> Mask:
        """``answer`` for each token, worked out when an id that is not in ``no`` first turns up."""
        if question not in self._answers:
            table = np.full(self.size, -1, np.int8)
            table[np.asarray(no, np.intp)] = 0
            self._answers.setdefault(question, table)
        table = self._answers[question]
        if b"\xff" not in (found := table.take(ids.values)).tobytes():
            return found.view(bool)
        for piece_id in np.unique(ids.values[found < 0]).tolist():
            table[piece_id] = answer(piece_id)
        return table.take(ids.values).view(bool)
