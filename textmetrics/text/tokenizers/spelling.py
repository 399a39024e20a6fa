"""For static vectors: what the vocabulary cannot read is compared by its spelling."""

from __future__ import annotations

import functools
import unicodedata
import zlib
from collections.abc import Iterator, Sequence

import numpy as np
import regex

from textmetrics._native import text as native
from textmetrics.core.arrays import Floats, Ints, Mask
from textmetrics.core.ragged import Ragged
from textmetrics.text.tokenizers.literacy import script_of
from textmetrics.text.tokenizers.splitters import CLUSTER
from textmetrics.text.tokenizers.tokenizer import Tokenizer

SPELLINGS = 8192
_LETTERS_OF_A_PIECE, _PIECES_OF_A_WORD = 4, 16
# csrc/bindings/text.cpp finds the texts that may hold any of these. Markdown's marks are no signs.
_UNIT = regex.compile(
    rf"(?P<cluster>{CLUSTER})"
    r"|(?P<number>(?<![\w.,:/–-])[-–−]\d+(?:[.,:/]\d+)*|\d+(?:[.,:/]\d+)+)"
    r"|(?P<sign>(?<!^ *>*)>|!(?==)|(?<=\w)#|#(?=\d)|(?<=\w)\*(?=\w)|(?<=\d )\*(?= \d)"
    r"|[%&@\\]|(?![>|`\ufffd])\p{S})"
    rf"|(?P<word>(?:(?!{CLUSTER})[\p{{L}}\p{{N}}])(?:(?!{CLUSTER})[\p{{L}}\p{{M}}\p{{N}}])*)",
    regex.MULTILINE,
)
# In a text without an unknown piece, plain words are read well and can be passed over.
_PLAIN = r"(?:[A-Za-z]++,? )++(*SKIP)(*FAIL)|"
_NOTABLE = regex.compile(_PLAIN + _UNIT.pattern, regex.MULTILINE)
_NOTABLE_IN_ASCII = regex.compile(
    r"[^!#-&*+\-0-9<->@\\^~]++(*SKIP)(*FAIL)|" + _UNIT.pattern.rpartition("|(?P<word>")[0],
    regex.MULTILINE,
)

Token = tuple[int, int, int]  # its id, and its [start, stop) characters
Part = tuple[int, int, bool, list[Token]]  # a span, whether it is read too, and its spelled tokens


def spelled_vectors(width: int) -> Floats:
    """A vector of length 1 for each spelled id, near orthogonal, the same on any machine."""
    words = -(-width // 64)
    z = np.arange(1, SPELLINGS * words + 1, dtype="<u8") * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        z = (z ^ z >> np.uint64(shift)) * np.uint64(factor)  # SplitMix64
    bits = np.unpackbits(z.view(np.uint8)).reshape(SPELLINGS, -1)[:, :width]
    return (np.array([-1, 1], np.float32) / np.float32(np.sqrt(width)))[bits]


class SpellingTokenizer(Tokenizer):
    """Another tokenizer, with ``SPELLINGS`` further ids, each for whatever hashes to it.

    Those stand for signs, emoji, and words that are unknown or in a script that the vocabulary
    lacks. One also follows a number that has a sign or a point, and a word that loses its accents.
    """

    def __init__(self, base: Tokenizer) -> None:
        super().__init__()
        self._base, self.prefix, self.suffix = base, base.prefix, base.suffix
        self.size, self.vocabulary = base.size + SPELLINGS, base.vocabulary
        self._unknown = np.zeros(self.size, bool)
        self._unknown[: base.size] = base.is_unknown(Ragged.pack([np.arange(base.size)]))
        self.lettered = base.lettered
        self._reading = functools.lru_cache(1 << 16)(self._read_word)

    def _id(self, spelling: str) -> int:
        folded = unicodedata.normalize("NFKC", spelling).casefold()
        return self._base.size + zlib.crc32(folded.encode()) % SPELLINGS

    def _read_word(self, word: str) -> str:
        """``well``, ``partly`` or ``not``."""
        base = self._base
        if not word.isascii() and not {*map(script_of, word)} <= {"", *base.scripts}:
            return "not"
        ids = memoryview(base.split([word])[0]).cast("i")
        if not ids or any(map(self._unknown.item, ids)):
            return "not"
        whole = word.isascii() or "".join(map(base.piece, ids)).lower() == word.lower()
        return "well" if whole else "partly"

    def _parts(self, text: str, unknown: bool) -> Iterator[Part]:
        pattern = _UNIT if unknown else _NOTABLE_IN_ASCII if text.isascii() else _NOTABLE
        for unit in pattern.finditer(text):
            (start, stop), kind = unit.span(), unit.lastgroup
            if kind == "word" and not unknown and unit[0].isascii():
                continue
            reading = {"number": "partly", "sign": "not"}.get(kind or "") or self._reading(unit[0])
            if reading == "well":
                continue
            ends = [stop]
            if kind == "word" and reading == "not":
                # Each piece stands for the word up to its end, so that inflections share the first.
                inner = range(start + _LETTERS_OF_A_PIECE, stop, _LETTERS_OF_A_PIECE)
                ends = [*inner[: _PIECES_OF_A_WORD - 1], stop]
            spans = zip([start, *ends], ends, strict=False)
            tokens = [
                (self._id(text[start:b].replace("–", "-").replace("−", "-")), a, b)
                for a, b in spans
            ]
            if kind == "word" and reading == "not" and (shape := self._base.shape_of(unit[0])):
                tokens.insert(0, (shape, start, stop))
            yield start, stop, reading == "partly", tokens

    def _cut(self, text: str, ids: bytes) -> list[tuple[int, int, list[Token]]]:
        """Spans for the other tokenizer, each with the spelled tokens that follow it."""
        found, reached = [], 0
        for start, stop, read_too, tokens in self._parts(text, self._base.unknown_bytes in ids):
            found.append((reached, stop if read_too else start, tokens))
            reached = stop
        return [*found, (reached, len(text), [])] if found else []

    def split(self, texts: Sequence[str]) -> list[bytes]:
        found, unknown = self._base.split(texts), self._base.unknown_bytes
        marks = native.may_need_spelling(list(texts))
        if unknown in b"".join(found):
            marks |= [unknown in ids for ids in found]
        if not np.count_nonzero(marks):
            return found
        cuts = {at: self._cut(texts[at], found[at]) for at in marks.nonzero()[0].tolist()}
        plain = iter(self._base.split([texts[at][a:b] for at in cuts for a, b, _ in cuts[at]]))
        for at, cut in cuts.items():
            if cut:
                found[at] = b"".join(
                    next(plain) + b"".join(token[0].to_bytes(4, "little") for token in tokens)
                    for *_, tokens in cut
                )
        return found

    def all_spans(self, text: str) -> Ints:
        spans = []
        for start, stop, tokens in self._cut(text, self._base.split([text])[0]):
            spans += (self._base.all_spans(text[start:stop]) + start).tolist()
            spans += [token[1:] for token in tokens]
        return np.array(spans, np.int64) if spans else self._base.all_spans(text)

    def piece(self, piece_id: int) -> str:
        # Neither a spelled id nor the shape of a number is punctuation.
        return (
            self._base.piece(piece_id).replace("##", "00") if piece_id < self._base.size else "?0"
        )

    def continues_word(self, ids: Ragged) -> Mask:
        own = ids.values < self._base.size
        return self._base.continues_word(Ragged(ids.values * own, ids.offsets)) & own

    def lacks_vector(self, ids: Ragged) -> Mask:
        """What is still unknown is punctuation."""
        return self._unknown.take(ids.values)
