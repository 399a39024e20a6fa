"""One pass through an encoder for several readers, with each distinct text encoded once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from textmetrics.core.arrays import Ints
from textmetrics.core.cuda import Kernels
from textmetrics.core.ragged import Ragged
from textmetrics.encoders.cache import VectorCache
from textmetrics.encoders.encoder import Encoder
from textmetrics.encoders.view import Vectors, View
from textmetrics.text.tokenizers.tokenizer import Tokenizer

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


def _room_before(known: list[Vectors], rows: int, width: int, kernels: Kernels | None) -> Vectors:
    """Room for ``rows`` new vectors, followed by those that are known."""
    total = rows + sum(map(len, known))
    if kernels is None:
        array = np.empty((total, width), np.float32)
        if known:
            np.concatenate(known, out=array[rows:])
        return array
    import torch

    tensor = kernels.empty("float32", total, width)
    if known:
        torch.cat(known, out=tensor[rows:])
    return tensor


def _copies(vectors: Vectors, groups: list[Ints], kernels: Kernels | None) -> Iterable[Vectors]:
    """Each group of rows in memory of its own. On a GPU, a call for each would cost too much."""
    if kernels is None or not groups:
        return (vectors[rows] for rows in groups)
    import torch

    gathered = vectors.index_select(0, kernels.upload(np.concatenate(groups), np.int64))
    return torch.ops.aten.split_with_sizes_copy(gathered, list(map(len, groups)))


def encode_requests(
    encoder: Encoder,
    tokenizer: Tokenizer,
    requests: Sequence[Request],
    batch_tokens: int,
    threads: int,
    kernels: Kernels | None = None,
) -> list[tuple[Vectors, Ints]]:
    """For each request, an array of vectors and the row in it of each of its tokens.

    With ``kernels``, which run where the encoder does, the vectors are tensors on that device.
    """
    keys = [request.keys() for request in requests]
    cached: dict[View, dict[Key, Vectors]] = {request.view: {} for request in requests}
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
        outs[view] = _room_before(list(found.values()), filled, view.width(encoder.width), kernels)
        for key, vectors in found.items():
            rows[view][key] = np.arange(filled, filled + len(vectors))
            filled += len(vectors)
    encoder.encode(windows, outs, batch_tokens, threads)
    for view, out in outs.items():
        for (_, window), at in fresh.items() if view.whole_frame else ():
            if len(at) > window:
                starts = np.arange(at[0], at[-1], window)
                out[at[0]], out[at[-1]] = out[starts].mean(0), out[starts + window - 1].mean(0)

    answers = []
    for request, own in zip(requests, keys, strict=True):
        out, places = outs[request.view], rows[request.view]
        if request.cache.capacity:
            new = [key for key in own[request.keep_from :] if key in missing]
            copies = _copies(out, [places[key] for key in new], kernels)
            for key, vectors in zip(new, copies, strict=True):
                request.cache.put(key, vectors)
        answers.append((out, Ragged.pack([places[key] for key in own], np.int64).values))
    return answers
