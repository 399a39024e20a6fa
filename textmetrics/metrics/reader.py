"""A metric's way from texts to token vectors, and the options that set it."""

from __future__ import annotations

import math
import re
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics.core import cuda
from textmetrics.core.cuda import Kernels, kernels_for
from textmetrics.core.devices import resolve_device, to_host
from textmetrics.core.errors import InputError, RowError
from textmetrics.core.ragged import Ragged
from textmetrics.core.threads import resolve_threads
from textmetrics.encoders.cache import VectorCache
from textmetrics.encoders.loading import DTYPES, load_encoder, load_table
from textmetrics.encoders.shared_pass import Request, encode_requests
from textmetrics.encoders.source import (
    STATIC_MAX_TOKENS,
    Model,
    VectorFile,
    known_paths,
    open_source,
)
from textmetrics.encoders.states import batch_tokens_for
from textmetrics.encoders.view import AGGREGATIONS, Vectors, View
from textmetrics.metrics.options import Options, as_integer

CACHE_BYTES = 64 << 20
_RANGE = re.compile(r"(-?\d{1,4})\.\.(-?\d{1,4})")
_uploaded: weakref.WeakValueDictionary[Hashable, Vectors] = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class Embedded:
    """Texts with a vector for each token: token t has ``vectors[rows[t]]``."""

    texts: Sequence[str]
    ids: Ragged
    truncated: NDArray[np.bool_]
    vectors: Vectors
    rows: NDArray[np.int64]

    def part(self, start: int, stop: int) -> Embedded:
        offsets = self.ids.offsets[start : stop + 1]
        tokens = slice(offsets[0], offsets[-1])
        ids = Ragged(self.ids.values[tokens], offsets - offsets[0])
        texts, truncated = self.texts[start:stop], self.truncated[start:stop]
        return Embedded(texts, ids, truncated, self.vectors, self.rows[tokens])


def read_source(options: Options, key: str = "encoder") -> Model | VectorFile:
    """The model under ``encoder`` and ``revision``, or under ``KEY`` and ``KEY_revision``."""
    at = "revision" if key == "encoder" else f"{key}_revision"
    if key in options.hashes and options.hashes[key] in known_paths:
        options.given.setdefault(key, known_paths[options.hashes[key]])
    options.require_for_hash(key)
    encoder = options.raw(key)
    if encoder != options.defaults.get(key):
        options.defaults.pop(at, None)
    revision = options.raw(at)
    source = open_source(encoder, None if revision is None else str(revision))
    options.given[key] = source.name
    if source.local:
        options.sign_hash(key, source.identity)
    else:
        options.sign(key, source.name)
        options.given[at] = options.sign(at, source.identity)
    return source


def _parse_layers(value: Any, depth: int) -> tuple[int, ...] | None:
    """A number, a list, ``"8,10"`` or ``"8..12"``; negative ones count from the top."""
    if isinstance(value, str) and (span := _RANGE.fullmatch(value)):
        ends = [_parse_layers(end, depth) for end in span.groups()]
        return tuple(range(ends[0][0], ends[1][0] + 1)) if ends[0] and ends[1] else None
    if not isinstance(value, list | tuple | range | np.ndarray):
        value = value.split(",") if isinstance(value, str) else [value]
    numbers = [as_integer(item) for item in value]
    layers = {n % (depth + 1) for n in numbers if n is not None and -depth - 1 <= n <= depth}
    return tuple(sorted(layers)) if len(layers) == len(numbers) else None


def _read_view(options: Options, default: Sequence[int], depth: int, unit: bool) -> View:
    aggregation = options.choice("aggregation", AGGREGATIONS, "layer")
    if aggregation == "layer":
        default = default[-1:]
    elif len(default) == 1 and aggregation != "mean":
        # Over one layer these would change nothing, so they take the five that end there.
        default = range(max(0, default[0] - 4), default[0] + 1)
    value = options.raw("layers", list(default))
    if not (layers := _parse_layers(value, depth)):
        wanted = f"distinct layers from 0 (the embeddings) to {depth}, as in 3, -1, 2..4 or [2,4]"
        raise options.refuse("layers", value, wanted)
    if aggregation == "layer" and len(layers) > 1:
        raise options.refuse("layers", value, "one layer, or aggregation=mean to combine several")
    if len(layers) == layers[-1] - layers[0] + 1:
        options.sign("layers", f"{layers[0]}..{layers[-1]}" if len(layers) > 1 else layers[0])
    else:
        options.sign("layers", list(layers))
    return View(layers, aggregation, unit)


def _static_table(source: Model | VectorFile, unit: bool, kernels: Kernels | None) -> Vectors:
    if kernels is None:
        return load_table(source, unit)
    key = (source.identity, unit, kernels.device)
    table = _uploaded.get(key)
    if table is None:
        table = _uploaded[key] = kernels.upload(load_table(source, unit))
    return table


class Reader:
    """Reads the encoder options. ``longest`` is the most tokens that the metric takes of a text.

    A metric that ``takes_tensors`` gets its vectors on the GPU, if the kernels run there. Any other
    gets NumPy arrays.
    """

    def __init__(
        self,
        options: Options,
        default_layers: Callable[[Model, int], Sequence[int]],
        *,
        unit: bool,
        longest: int,
        takes_tensors: bool = False,
    ) -> None:
        source = self._source = read_source(options)
        self.tokenizer = source.tokenizer
        options.defaults["static"] = options.defaults.get("static") or isinstance(
            source, VectorFile
        )
        self.static = options.flag("static")
        dtype = options.choice("dtype", ["float32"] if self.static else DTYPES, "float32")
        device = resolve_device(options.raw("device", "cpu"))
        self.kernels = kernels_for(device) if takes_tensors or not self.static else None
        self._takes_tensors = takes_tensors
        if self.static:
            # A GPU that cannot run the kernels has had its warning.
            if not (takes_tensors and device.startswith(cuda.DEVICE_TYPE)):
                options.stay_on_cpu()
            self._table = _static_table(source, unit, self.kernels)
            self.width = self._table.shape[1]
        elif isinstance(source, VectorFile):
            raise options.refuse("static", False, "true for a file of word vectors")
        else:
            self._encoder = load_encoder(source, dtype, device)
            depth = self._encoder.depth
            self.view = _read_view(options, default_layers(source, depth), depth, unit)
            self.width = self.view.width(self._encoder.width)
            cores = resolve_threads(as_integer(options.raw("threads")))
            usual = batch_tokens_for(device, cores)
            self._batch_tokens = options.integer("batch_tokens", usual, 1, 1 << 20, signed=False)
            self.cache = VectorCache(options.integer("cache_bytes", CACHE_BYTES, 0, signed=False))

        most = longest if self.static else min(longest, source.max_tokens)
        self._window = options.integer("max_tokens", min(most, STATIC_MAX_TOKENS), 4, most)
        self._overflow = options.choice("overflow", ("truncate", "window", "error"), "truncate")
        if (
            self.static
            and self._overflow == "window"
            and self._window != min(most, STATIC_MAX_TOKENS)
        ):
            raise options.refuse(
                "max_tokens", self._window, "none, as static vectors need no windows"
            )
        self.max_tokens = longest if self._overflow == "window" else self._window

    def prepare(self) -> None:
        """Load the weights; best left until every option has been checked."""
        if not self.static:
            self._encoder.prepare(self.view.layers[-1])

    @property
    def shared_work(self) -> Hashable:
        return id(self) if self.static else id(self._encoder)

    def tokenize(
        self, texts: Sequence[str], rows: Sequence[int]
    ) -> tuple[Ragged, NDArray[np.bool_]]:
        """``rows[i]`` is the row to blame for ``texts[i]``."""
        ids, cut = self.tokenizer.tokenize(texts, self.max_tokens)
        if self._overflow != "truncate" and cut.any():
            raise RowError(
                min(rows[index] for index in np.flatnonzero(cut).tolist()),
                f"a text has more than {self.max_tokens} tokens, the limit under "
                f"overflow={self._overflow}; shorten it, or give overflow=truncate",
            )
        return ids, cut


def read_together(
    readers: Sequence[Reader],
    texts: Sequence[Sequence[str]],
    rows: Sequence[Sequence[int]],
    keep_from: int,
    threads: int,
) -> list[Embedded]:
    """Embed each reader's texts, in one pass; the readers agree in ``shared_work``."""
    tokens = [
        reader.tokenize(own, at) for reader, own, at in zip(readers, texts, rows, strict=True)
    ]
    first = readers[0]
    if first.static:
        found = [(first._table, ids.values.astype(np.int64)) for ids, _ in tokens]
    else:
        requests = [
            Request(ids, reader.view, reader._window, reader.cache, keep_from)
            for reader, (ids, _) in zip(readers, tokens, strict=True)
        ]
        batch_tokens = min(reader._batch_tokens for reader in readers)
        found = encode_requests(
            first._encoder, first.tokenizer, requests, batch_tokens, threads, first.kernels
        )
        for vectors, _ in found:
            if not math.isfinite(vectors.sum()):
                raise InputError(
                    f"the encoder {first._source.name} gave vectors that are not finite; "
                    "give dtype=float32, or check its weights"
                )
        found = [
            (vectors if reader._takes_tensors else to_host(vectors), places)
            for reader, (vectors, places) in zip(readers, found, strict=True)
        ]
    return [Embedded(own, *a, *b) for own, a, b in zip(texts, tokens, found, strict=True)]
