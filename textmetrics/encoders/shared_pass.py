"""One pass through an encoder for several readers, with each distinct text encoded once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.ragged import Ragged
from textmetrics.encoders.cache import VectorCache
from textmetrics.encoders.encoder import Encoder
from textmetrics.encoders.view import View
from textmetrics.ngrams.layers import Floats
from textmetrics.text.tokenizer import Tokenizer

Ints = NDArray[np.int64]
Key = tuple[bytes, int]  # a text's ids, and the length of its windows


@dataclass(frozen=True)
class Request:
    """Texts that one reader wants. Those from ``keep_from`` on are worth keeping in its cache."""

    ids: Ragged
    view: View
    window: int
    cache: VectorCache
    keep_from: int

    def keys(self) -> list[Key]:
        return [(ids.tobytes(), min(len(ids), self.window)) for ids in self.ids]


def split_windows(length: int, window: int, before: int, after: int) -> list[tuple[Ints, slice]]:
    """Cover a text with framed windows that overlap by a quarter or more.

    Each entry has the text's positions that make the window, and the part of the window whose
    vectors are used: a token is taken from the window in which it is nearest the middle.
    """
    if length <= window:
        return [(np.arange(length), slice(0, length))]
    room, body = window - before - after, length - before - after
    count = 1 + -(-(body - room) // max(1, room * 3 // 4))
    starts = np.arange(count) * (body - room) // (count - 1)
    cuts = [-before, *((starts[:-1] + room + starts[1:]) // 2), body + after]
    return [
        (
            np.r_[:before, before + start : before + start + room, length - after : length],
            slice(before + cuts[index] - start, before + cuts[index + 1] - start),
        )
        for index, start in enumerate(starts)
    ]


def _lay_out(keys: Sequence[Key], tokenizer: Tokenizer) -> tuple[Ragged, dict[Key, Ints]]:
    """All windows, longest first, and where among their tokens each text finds its own."""
    frame = len(tokenizer.prefix), len(tokenizer.suffix)
    windows, rows, filled = [], {}, 0
    for key in sorted(keys, key=lambda key: -key[1]):
        ids, places = np.frombuffer(key[0], np.int32), []
        for positions, used in split_windows(len(ids), key[1], *frame):
            windows.append(ids[positions])
            places.append(filled + np.arange(used.start, used.stop))
            filled += len(positions)
        rows[key] = np.concatenate(places)
    return Ragged.pack(windows, np.int32), rows


def encode_requests(
    encoder: Encoder,
    tokenizer: Tokenizer,
    requests: Sequence[Request],
    batch_tokens: int,
    threads: int,
) -> list[tuple[Floats, Ints]]:
    """For each request, an array of vectors and the row in it of each of its tokens."""
    keys = [request.keys() for request in requests]
    cached: dict[View, dict[Key, Floats]] = {request.view: {} for request in requests}
    missing: dict[Key, None] = {}
    for request, own in zip(requests, keys, strict=True):
        for key in own:
            if (vectors := request.cache.get(key)) is not None:
                cached[request.view][key] = vectors
            else:
                missing[key] = None

    windows, fresh = _lay_out(list(missing), tokenizer)
    outs, rows = {}, {}
    for view, found in cached.items():
        filled, rows[view] = len(windows.values), dict(fresh)
        total = filled + sum(map(len, found.values()))
        outs[view] = np.empty((total, view.width(encoder.width)), np.float32)
        for key, vectors in found.items():
            outs[view][filled : filled + len(vectors)] = vectors
            rows[view][key] = np.arange(filled, filled + len(vectors))
            filled += len(vectors)
    encoder.encode(windows, outs, batch_tokens, threads)

    answers = []
    for request, own in zip(requests, keys, strict=True):
        out, places = outs[request.view], rows[request.view]
        for key in own[request.keep_from :] if request.cache.capacity else ():
            if key in missing:
                request.cache.put(key, out[places[key]])
        answers.append((out, Ragged.pack([places[key] for key in own], np.int64).values))
    return answers
