"""Which tokens make up each n-gram, word or sentence."""

from typing import Literal

import numpy as np

from textmetrics.core.arrays import Ints
from textmetrics.core.ragged import Ragged, offsets_of, ranges

# How a span's vector is scaled.
Scale = Literal["sum", "mean", "unit"]
SCALES: tuple[Scale, ...] = ("sum", "mean", "unit")
WHOLE_TEXT = 2**31
_ONE_TOKEN = np.arange(2)


def ngram_spans(offsets: Ints, n: int) -> Ragged:
    """Each text's n-grams as [start, stop) token spans. A shorter text is one gram."""
    if n == 1:
        return Ragged(np.arange(offsets[-1])[:, None] + _ONE_TOKEN, offsets)
    lengths = np.diff(offsets)
    counts = np.where(lengths > 0, np.maximum(lengths - n + 1, 1), 0)
    starts = ranges(offsets[:-1], counts)
    stops = starts + np.repeat(np.minimum(lengths, n), counts)
    return Ragged(np.stack([starts, stops], axis=1), offsets_of(counts))


def run_spans(labels: Ints, offsets: Ints) -> Ragged:
    """Each text's runs of tokens with one label, as [start, stop) token spans."""
    edges = np.union1d(np.flatnonzero(np.diff(labels)) + 1, offsets)
    return Ragged(np.stack([edges[:-1], edges[1:]], axis=1), np.searchsorted(edges, offsets))
