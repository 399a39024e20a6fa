"""XLM-RoBERTa's tokenizer from its SentencePiece file, in a fraction of the time and memory."""

from __future__ import annotations

import zlib
from array import array
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from textmetrics.core.arrays import Floats, Ints
from textmetrics.text.tokenizers.tokenizer import Tokenizer

_RARE_PIECES = 8192


class SentencePieceTokenizer(Tokenizer):
    """Its ids are the file's plus one. A rare piece stands in for an unknown, by its spelling."""

    prefix, suffix = (0,), (2,)

    def __init__(self, path: Path) -> None:
        import sentencepiece

        super().__init__()
        self._model = sentencepiece.SentencePieceProcessor(model_proto=path.read_bytes())
        self.size = len(self._model) + 1

    def _ids(self, text: str) -> bytes:
        ids = self._model.encode(text)
        if 0 in ids:
            pieces = zip(ids, self._model.encode(text, out_type=str), strict=True)
            ids = [i or self.size - 2 - zlib.crc32(p.encode()) % _RARE_PIECES for i, p in pieces]
        return array("i", [i + 1 for i in ids]).tobytes()

    def split(self, texts: Sequence[str]) -> list[bytes]:
        return list(map(self._ids, texts))

    def all_spans(self, text: str) -> Ints:
        offsets = self._model.encode(text, out_type="offset_mapping")["offsets"]
        return np.array(offsets, np.int64).reshape(-1, 2)

    def piece(self, piece_id: int) -> str:
        return self._model.id_to_piece(max(int(piece_id) - 1, 0)).lstrip("▁")

    def surprisals(self) -> Floats:
        """Each piece's negative log-probability in the text that the vocabulary was made from."""
        return -np.array([0, *map(self._model.get_score, range(self.size - 1))], np.float32)
