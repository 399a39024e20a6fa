"""Weighted tokens into weighted n-grams, words and sentences."""

from typing import Any

import numpy as np

from textmetrics.core.arrays import Doubles, Floats, Ints, Mask
from textmetrics.core.devices import is_tensor
from textmetrics.core.jit import kernel
from textmetrics.core.ragged import Ragged
from textmetrics.core.threads import run_ranges
from textmetrics.ngrams.layers import inverse_length
from textmetrics.ngrams.spans import SCALES, Scale

REACH = 2
_SUM, _MEAN, _UNIT = range(3)


@kernel
def _aggregate(
    vectors: Floats,
    rows: Ints,
    weights: Doubles,
    opens_text: Mask,
    spans: Ints,
    scale: int,
    neighbors: float,
    out: Floats,
    masses: Doubles,
) -> None:
    width = vectors.shape[1]
    for span in range(len(spans)):
        start, stop = spans[span, 0], spans[span, 1]
        mass = 0.0
        for token in range(start, stop):
            mass += weights[token]
        masses[span], divisor = mass, 1.0 if scale == _SUM or mass == 0 else mass
        low, high = start, stop
        for _ in range(REACH if neighbors > 0 else 0):
            low -= 0 if opens_text[low] else 1
            high += 0 if opens_text[high] else 1
        own, near = (
            np.float32(weights[start] / divisor),
            neighbors * mass / (stop - start) / divisor,
        )
        if high - low == 5 and stop - start == 1 and start - low == 2:
            # A token with all its neighbours is the usual case, and takes one pass.
            a, b, c, d, e = rows[low], rows[low + 1], rows[start], rows[stop], rows[stop + 1]
            first, second = np.float32(near), np.float32(near / 2)
            for k in range(width):
                beside, beyond = vectors[b, k] + vectors[d, k], vectors[a, k] + vectors[e, k]
                out[span, k] = own * vectors[c, k] + first * beside + second * beyond
        else:
            row = rows[start]
            for k in range(width):
                out[span, k] = own * vectors[row, k]
            for token in range(low, high):
                if token != start:
                    away, row = max(start - token, token - stop + 1), rows[token]
                    share = np.float32(weights[token] / divisor if away <= 0 else near / away)
                    for k in range(width):
                        out[span, k] += share * vectors[row, k]
        if scale == _UNIT:
            share = inverse_length(out[span])
            for k in range(width):
                out[span, k] *= share


def aggregate(
    vectors: Any,
    rows: Ragged,
    weights: Doubles,
    spans: Ragged,
    scale: Scale,
    *,
    neighbors: float = 0.0,
    threads: int = 1,
) -> tuple[Ragged, Ragged]:
    """A vector and a mass for each span of tokens; token t has the vector ``vectors[rows[t]]``.

    The mass is the sum of the weights. The vector is the weighted sum of the tokens' vectors:
    as it is, divided by the mass, or scaled to unit length. The two tokens on either side of a
    span, in the same text, join the vector with its mean weight times ``neighbors`` / distance.

    ``vectors`` may be a tensor on a GPU. The new vectors then stay there, and the masses come back.
    """
    code = SCALES.index(scale)
    if is_tensor(vectors):
        from textmetrics.ngrams import cuda

        found = cuda.aggregate(
            vectors, rows, weights, spans.values, code, neighbors, REACH, aggregate
        )
        return Ragged(found[0], spans.offsets), Ragged(found[1], spans.offsets)
    out = np.empty((len(spans.values), vectors.shape[1]), np.float32)
    masses = np.empty(len(out))
    opens_text = np.zeros(len(weights) + 1, bool)
    opens_text[rows.offsets] = True
    fixed = (vectors, rows.values.astype(np.int64, copy=False), weights, opens_text)

    def run(start: int, stop: int) -> None:
        part = slice(start, stop)
        _aggregate(*fixed, spans.values[part], code, float(neighbors), out[part], masses[part])

    run_ranges(run, len(out), threads, grain=4096)
    return Ragged(out, spans.offsets), Ragged(masses, spans.offsets)
