"""The tokenizer of a word-vector file."""

import hashlib
from array import array
from collections.abc import Sequence

import numpy as np

from textmetrics.core.arrays import Ints, Mask
from textmetrics.core.numberbatch import with_hashes
from textmetrics.core.ragged import Ragged
from textmetrics.text.segments import WORD_OR_SIGN
from textmetrics.text.tokenizers.tokenizer import Tokenizer


class WordTokenizer(Tokenizer):
    """Runs of letters and digits, and single signs; looked up as written, then in lower case.

    ``words[i]`` has the id i + 1. Id 0 is every word that the file lacks.
    """

    unknown_bytes = bytes(4)

    def __init__(self, words: Sequence[str]) -> None:
        super().__init__()
        self._words = ["[unknown]", *words]
        self._ids = dict(zip(reversed(words), range(len(words), 0, -1), strict=True))
        self.size = len(self._words)
        self.vocabulary = hashlib.sha256("\n".join(words).encode()).hexdigest()[:16]

    def split(self, texts: Sequence[str]) -> list[bytes]:
        find = self._ids.get
        return [
            array(
                "i", [find(w) or find(w.lower(), 0) for w in WORD_OR_SIGN.findall(text)]
            ).tobytes()
            for text in texts
        ]

    def all_spans(self, text: str) -> Ints:
        found = [word.span() for word in WORD_OR_SIGN.finditer(text)]
        return np.array(found, np.int64).reshape(-1, 2)

    def shape_of(self, number: str) -> int:
        return self._ids.get(with_hashes(number.lower()), 0)

    def piece(self, piece_id: int) -> str:
        return self._words[piece_id]

    def lacks_vector(self, ids: Ragged) -> Mask:
        return ids.values == 0
