"""What ADEM, AutoJudge and the learned reward share: a trained head on frozen sentence vectors."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.options import Options
from textmetrics.core.ragged import offsets_of
from textmetrics.embedders.checkpoint import read_checkpoint
from textmetrics.embedders.sentence_vectors import SentenceReader, SentenceVectors
from textmetrics.text.segments import has_words

_CHUNK_ROWS = 2048


def _mean_vectors(
    reader: SentenceReader, column: Sequence[Sequence[str]], rows: Sequence[int]
) -> SentenceVectors:
    """The mean over those of each row's texts that are not empty."""
    counts = list(map(len, column))
    texts = [text for each in column for text in each]
    read, starts = reader.read(texts, np.repeat(rows, counts).tolist()), offsets_of(counts)[:-1]
    filled = np.add.reduceat(~read.empty, starts, dtype=np.float32)
    means = np.add.reduceat(read.vectors, starts) / filled.clip(min=1)[:, None]
    return SentenceVectors(means, filled == 0, np.logical_or.reduceat(read.truncated, starts))


def row_vectors(
    reader: SentenceReader, rows: Rows, some: range, turns: int
) -> list[SentenceVectors]:
    """For ``some`` of the rows, the candidates' vectors and then those of each field.

    A context is its last ``turns`` (0: all) as one text. Several references or source documents
    are averaged.
    """
    found = [reader.read(rows.candidates[some.start : some.stop], some, keep=False)]
    for name, column in rows.fields.items():
        texts = column[some.start : some.stop]
        if name == "contexts":
            texts = [(" ".join([*filter(has_words, each)][-turns:]),) for each in texts]
        found.append(_mean_vectors(reader, texts, some))
    return found


class VectorHeadMetric(Metric):
    """``head(candidate's vector, each needed field's vector)``."""

    @classmethod
    @abstractmethod
    def _new_head(cls, width: int, settings: dict[str, Any]) -> Any:
        """The network, untrained, that a recipe with these ``settings`` trains."""

    def configure(self, options: Options) -> None:
        checkpoint = read_checkpoint(options)
        self._reader = SentenceReader(options, checkpoint)
        self._turns = checkpoint.settings.get("turns", 0)
        self._reader.prepare()

        from textmetrics.nn.inference import building

        with building():
            self._head = self._new_head(self._reader.width, checkpoint.settings)
            checkpoint.restore(self._head)
        self.bottom = self._head.lowest()

    def measure(self, rows: Rows) -> Measured:
        from textmetrics.nn.inference import apply

        rows = Rows(rows.candidates, {name: rows.fields[name] for name in self.needs})
        values = np.empty(len(rows))
        empty, truncated = np.empty(len(rows), bool), np.empty(len(rows), bool)
        for start in range(0, len(rows), _CHUNK_ROWS):
            some = range(len(rows))[start : start + _CHUNK_ROWS]
            sides = row_vectors(self._reader, rows, some, self._turns)
            values[some] = apply(self._head, *(s.vectors for s in sides), threads=self.threads)
            empty[some] = np.any([side.empty for side in sides], axis=0)
            truncated[some] = np.any([side.truncated for side in sides], axis=0)
        values[empty] = self.worst
        return Measured(values, flags={"empty": empty, "truncated": truncated})
