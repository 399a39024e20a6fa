"""BLEURT (Sellam et al., 2020): a cross-encoder that predicts human ratings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.errors import InputError
from textmetrics.core.ragged import first_places, offsets_of, runs_within
from textmetrics.metrics.metric import Metric
from textmetrics.metrics.options import Options
from textmetrics.metrics.rows import Rows
from textmetrics.metrics.scores import Measured
from textmetrics.text.segments import has_words

if TYPE_CHECKING:
    from textmetrics.encoders.pairs import Pairs

_CHUNK_PAIRS = 1024
_CHUNK_TOKENS = 16_384


class _Trained:
    """A checkpoint from ``textmetrics train bleurt``."""

    def __init__(self, options: Options, threads: int | None) -> None:
        from textmetrics.metrics.checkpoint import read_checkpoint
        from textmetrics.metrics.pair_reader import PairReader

        checkpoint = read_checkpoint(options, "bleurt-v1")
        self.reader, self._threads = PairReader(options, checkpoint), threads

        from textmetrics.nn.inference import building
        from textmetrics.nn.pair_regressor import PairRegressor

        with building():
            self._head = PairRegressor(self.reader.width)
            checkpoint.restore(self._head)

    def __call__(self, pairs: Pairs) -> NDArray[np.float64]:
        from textmetrics.nn.inference import apply
        from textmetrics.nn.pair_regressor import pool_pairs

        states = self.reader.states(pairs)
        return apply(lambda x: self._head(pool_pairs(x, pairs)), states, threads=self._threads)


class _Public:
    """A Hugging Face model with one output."""

    def __init__(self, options: Options) -> None:
        from textmetrics.metrics.public_classifier import PublicClassifier

        self.reader = PublicClassifier(options)
        if len(self.reader.labels) != 1:
            raise InputError(
                f"bleurt: {self.reader.model.name} has {len(self.reader.labels)} outputs; give a "
                "regression model, which has one, or checkpoint= with what was trained on this one"
            )

    def __call__(self, pairs: Pairs) -> NDArray[np.float64]:
        return self.reader.logits(pairs)


class Bleurt(Metric):
    """The rating that a model predicts from reference and candidate; ours, not Google's."""

    kind = "bleurt"

    def _configure(self, options: Options) -> None:
        from textmetrics.metrics.public_classifier import asks_for_public

        self._multi_reference = options.choice("multi_reference", ("max", "mean"), "max")
        public = asks_for_public(options)
        self._model = _Public(options) if public else _Trained(options, self._threads)

    def _measure(self, rows: Rows) -> Measured:
        compared = [
            [(reference, candidate) for reference in references if has_words(reference)]
            if has_words(candidate)
            else []
            for candidate, references in zip(
                rows.candidates, rows.fields["references"], strict=True
            )
        ]
        counts = np.array(list(map(len, compared)), np.int64)
        scored, starts = counts > 0, offsets_of(counts)[:-1][counts > 0]
        blamed = np.repeat(np.arange(len(rows)), counts)
        by_pair, cut = self._predict([pair for row in compared for pair in row], blamed)

        values, truncated = np.full(len(rows), self.worst), np.zeros(len(rows), bool)
        truncated[blamed[cut]] = True
        if self._multi_reference == "max":
            values[scored] = np.maximum.reduceat(by_pair, starts)
        else:
            values[scored] = np.add.reduceat(by_pair, starts) / counts[scored]
        return Measured(values, flags={"empty": ~scored, "truncated": truncated})

    def _predict(
        self, texts: Sequence[tuple[str, str]], rows: NDArray[np.int64]
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Each pair's score, and whether it was cut. Equal pairs are encoded once."""
        firsts, place = first_places(texts)
        values, cut = np.empty(len(firsts)), np.empty(len(firsts), bool)
        for start in range(0, len(firsts), _CHUNK_PAIRS):
            chunk = firsts[start : start + _CHUNK_PAIRS]
            references, candidates = zip(*(texts[index] for index in chunk), strict=True)
            pairs = self._model.reader.frame(references, candidates, rows=rows[chunk].tolist())
            cut[start : start + len(chunk)] = pairs.truncated
            for run in runs_within(pairs.lengths, _CHUNK_TOKENS):
                items = np.arange(run.start, run.stop)
                values[start + items] = self._model(pairs.take(items))[:, 0]
        return values[place], cut[place]
