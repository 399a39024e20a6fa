"""The models of ``bleurt`` that give a pair one number on a scale without ends."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from textmetrics.core.arrays import Doubles, Ints, Mask
from textmetrics.core.caching import cached_property
from textmetrics.core.errors import InputError
from textmetrics.core.options import Options
from textmetrics.core.ragged import first_places, runs_within
from textmetrics.embedders.checkpoint import Checkpoint
from textmetrics.embedders.pair_reader import PairReader
from textmetrics.embedders.public_classifier import PublicClassifier
from textmetrics.encoders.pairs import FramedPairs, frame_pairs

_CHUNK_PAIRS = 1024
_CHUNK_TOKENS = 16_384
_PROBES = ("The ferry was late because of fog.", "Bananas are yellow.", "of of the 7 blue")


class Linear:
    """A checkpoint with the paper's head."""

    def __init__(self, options: Options, checkpoint: Checkpoint) -> None:
        self.reader, self.threads = PairReader(options, checkpoint, compares=True), options.threads

        from textmetrics.nn.inference import building
        from textmetrics.nn.pair_regressor import PairRegressor

        with building():
            self._head = PairRegressor(self.reader.width)
            checkpoint.restore(self._head)

    @cached_property
    def lowest(self) -> float:
        """Well below every score."""
        return float(self._head.targets.mean - 6 * self._head.targets.deviation)

    def __call__(self, pairs: FramedPairs) -> Doubles:
        from textmetrics.nn.inference import apply
        from textmetrics.nn.pair_regressor import pool_pairs

        states = self.reader.states(pairs)
        return apply(lambda x: self._head(pool_pairs(x, pairs)), states, threads=self.threads)


class Public:
    """A Hugging Face model with one output."""

    def __init__(self, options: Options) -> None:
        self.reader = PublicClassifier(options, compares=True)
        if len(self.reader.labels) != 1:
            raise InputError(
                f"bleurt: {self.reader.model.name} has {len(self.reader.labels)} outputs; give a "
                "regression model, which has one, or checkpoint= with what was trained on this one"
            )

    @cached_property
    def lowest(self) -> float:
        """Its scale is unknown, so this is about as far below some pairs as they lie apart."""
        pairs = [(first, second) for first in _PROBES for second in _PROBES]
        scores = self(
            frame_pairs(
                self.reader.model, *zip(*pairs, strict=True), max_tokens=self.reader.max_tokens
            )
        )
        step = 2.0 ** np.floor(np.log2(np.ptp(scores) or 1))  # so that every machine has the same
        return float((np.floor(scores.min() / step) - 2) * step)

    def __call__(self, pairs: FramedPairs) -> Doubles:
        return self.reader.logits(pairs)


def predict(
    model: Linear | Public, texts: Sequence[tuple[str, str]], rows: Ints
) -> tuple[Doubles, Mask]:
    """Each pair's score, and whether it was cut. Equal pairs are encoded once."""
    firsts, place = first_places(texts)
    sides = ([texts[index][side] for index in firsts] for side in (0, 1))
    windows = model.reader.windows(next(sides), next(sides), rows[firsts].tolist(), aligned=True)
    blamed = rows[firsts][windows.owners].tolist()
    values, cut = np.full(len(blamed), model.lowest), np.zeros(len(blamed), bool)
    both = np.flatnonzero(list(map(all, zip(windows.first, windows.second, strict=True))))
    for start in range(0, len(both), _CHUNK_PAIRS):
        chunk = both[start : start + _CHUNK_PAIRS]
        references, candidates, own = (
            [column[at] for at in chunk] for column in (windows.first, windows.second, blamed)
        )
        pairs = model.reader.frame(references, candidates, rows=own)
        cut[chunk] = pairs.truncated
        for run in runs_within(pairs.lengths, _CHUNK_TOKENS):
            values[chunk[run]] = model(pairs.take(np.arange(run.start, run.stop)))[:, 0]
    return windows.mean(values)[place], windows.any(cut)[place]
