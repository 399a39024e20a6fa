"""One layer's token vectors for a batch in any order."""

from __future__ import annotations

import numpy as np

from textmetrics.core.arrays import Floats, Ints
from textmetrics.core.devices import to_host
from textmetrics.core.ragged import Ragged, ranges
from textmetrics.encoders.encoder import Encoder


def batch_tokens_for(device: str, threads: int) -> int:
    """On a CPU, about 500 tokens a thread keep the activations in its caches."""
    return 510 * min(max(threads, 2), 8) if device == "cpu" else 8192


def layer_states(
    encoder: Encoder,
    ids: Ragged,
    layer: int,
    threads: int,
    *,
    rows: Ints | None = None,
    batch_tokens: int | None = None,
) -> Floats:
    """[tokens, width], or only the token ``rows``, which are distinct."""
    encoder.prepare(layer)
    rows = np.arange(len(ids.values)) if rows is None else rows
    place = np.full(len(ids.values), -1)
    place[rows] = np.arange(len(rows))
    states = np.empty((len(rows), encoder.width), np.float32)
    lengths = ids.lengths
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    for batch in encoder.batches(lengths[order], batch_tokens or batch_tokens_for("cpu", threads)):
        items = order[batch]
        places = place[ranges(ids.offsets[items], lengths[items])]
        wanted = np.flatnonzero(places >= 0)
        for number, hidden in encoder.run(ids.take(items), [layer], threads):
            if number == layer:
                states[places[wanted]] = to_host(hidden[wanted])
    return states
