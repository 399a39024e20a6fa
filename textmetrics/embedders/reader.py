"""A metric's way from texts to token vectors, and the options that set it."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from textmetrics.core import cuda
from textmetrics.core.arrays import Ints, Mask
from textmetrics.core.caching import shared
from textmetrics.core.cuda import Kernels, kernels_for
from textmetrics.core.devices import to_host
from textmetrics.core.errors import InputError, RowError
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged
from textmetrics.embedders.encoder_options import (
    read_overflow,
    read_placement,
    read_source,
    read_unknown,
    read_view,
    speak_language,
)
from textmetrics.encoders.cache import VectorCache
from textmetrics.encoders.loading import load_encoder, load_table
from textmetrics.encoders.sentence_modules import trained_length
from textmetrics.encoders.shared_pass import Request, encode_requests
from textmetrics.encoders.source import STATIC_MAX_TOKENS, Model, VectorFile
from textmetrics.encoders.view import Vectors
from textmetrics.text.tokenizers.tokenizer import Tokenizer

CACHE_BYTES = 64 << 20
_PROBE = "Fog, again."


@dataclass(frozen=True)
class Embedded:
    """Texts with a vector for each token: token t has ``vectors[rows[t]]``."""

    texts: Sequence[str]
    ids: Ragged
    truncated: Mask
    vectors: Vectors
    rows: Ints

    def part(self, start: int, stop: int) -> Embedded:
        offsets = self.ids.offsets[start : stop + 1]
        tokens = slice(offsets[0], offsets[-1])
        ids = Ragged(self.ids.values[tokens], offsets - offsets[0])
        texts, truncated = self.texts[start:stop], self.truncated[start:stop]
        return Embedded(texts, ids, truncated, self.vectors, self.rows[tokens])


def _static_table(
    source: Model | VectorFile, unit: bool, spelled: bool, kernels: Kernels | None
) -> Vectors:
    if kernels is None:
        return load_table(source, unit, spelled)
    key = ("table", source.identity, unit, spelled, kernels.device)
    return shared(key, lambda: kernels.upload(load_table(source, unit, spelled)))


class Reader:
    """Reads the encoder options. ``longest`` is the most tokens that the metric takes of a text.

    A metric that ``takes_tensors`` gets its vectors on the GPU, if the kernels run there. Any other
    gets NumPy arrays. One that ``pools`` reads as much at once as a sentence encoder is used to.
    """

    def __init__(
        self,
        options: Options,
        default_layers: Callable[[Model, int], Sequence[int]],
        *,
        unit: bool,
        longest: int,
        takes_tensors: bool = False,
        pools: bool = False,
    ) -> None:
        trained = "checkpoint" in options.signed
        if not trained:
            speak_language(options)
        source = self.source = read_source(options)
        options.defaults["static"] = options.defaults.get("static") or isinstance(
            source, VectorFile
        )
        self.static = options.flag("static")
        dtype, device, self.batch_tokens = read_placement(options, static=self.static)
        self.kernels = kernels_for(device) if takes_tensors or not self.static else None
        self.takes_tensors = takes_tensors
        self.spell: Callable[[str], str] | None = None  # such as a prompt before each text
        spelled = read_unknown(options, source, "refuse" if trained else "spell") == "spell"
        # Whether a text of nothing but stop words or numbers keeps those.
        self.keeps_last_words = spelled
        # The tokenizer whose ids an IDF table counts, and the one that reads the texts.
        self.vocabulary: Tokenizer = source.tokenizer
        self.tokenizer = self.vocabulary
        if spelled and self.static:
            from textmetrics.text.tokenizers.spelling import SpellingTokenizer

            self.tokenizer, options.literacy = SpellingTokenizer(source.tokenizer), None
        elif spelled and isinstance(source, Model):
            self.tokenizer = source.tokenizer.telling_unknowns_apart()
        if self.static:
            # A GPU that cannot run the kernels has had its warning.
            if not (takes_tensors and device.startswith(cuda.DEVICE_TYPE)):
                options.stay_on_cpu()
            self.table = _static_table(source, unit, spelled, self.kernels)
            self.width = self.table.shape[1]
        elif isinstance(source, VectorFile):
            raise options.refuse("static", False, "true for a file of word vectors")
        else:
            self.encoder = load_encoder(source, dtype, device)
            depth = self.encoder.depth
            self.view = read_view(options, default_layers(source, depth), depth, unit)
            self.width = self.view.width(self.encoder.width)
            self.cache = VectorCache(options.integer("cache_bytes", CACHE_BYTES, 0, signed=False))

        most = longest if self.static else min(longest, source.max_tokens)
        usual_window = min(most, STATIC_MAX_TOKENS)
        if pools and not self.static and isinstance(source, Model) and not trained:
            usual_window = trained_length(source) or usual_window
        self.window = options.integer("max_tokens", usual_window, 4, most)
        # Static vectors need no windows, so there a limit can only be a request to cut.
        limited = self.static and self.window != options.defaults.get("max_tokens", usual_window)
        options.defaults.pop("overflow", None)
        self._overflow = read_overflow(options, "truncate" if limited else "window")
        if limited and self._overflow == "window":
            raise options.refuse(
                "max_tokens", self.window, "none, as static vectors need no windows"
            )
        self.max_tokens = longest if self._overflow == "window" else self.window

    def prepare(self) -> None:
        """Load the weights; best left until every option has been checked."""
        if not self.static:
            self.encoder.prepare(self.view.layers[-1])

    def longest_vector(self) -> float:
        """The length of the longest token vector. An encoder's norms keep them all near it."""
        vectors = self.table if self.static else self._probe()
        vectors = to_host(vectors)
        return math.sqrt(np.einsum("ij,ij->i", vectors, vectors).max())

    def _probe(self) -> Vectors:
        ids = self.tokenizer.tokenize([_PROBE], self.window)[0]
        request = Request(ids, self.view, self.window, self.cache, 1)
        return encode_requests(self.encoder, self.tokenizer, [request], self.window, 1)[0][0]

    @property
    def shared_work(self) -> Hashable:
        return id(self) if self.static else id(self.encoder)

    def tokenize(self, texts: Sequence[str], rows: Sequence[int]) -> tuple[Ragged, Mask]:
        """``rows[i]`` is the row to blame for ``texts[i]``."""
        spelled = list(map(self.spell, texts)) if self.spell else texts
        ids, cut = self.tokenizer.tokenize(spelled, self.max_tokens)
        if self._overflow != "truncate" and np.count_nonzero(cut):
            raise RowError(
                min(rows[index] for index in np.flatnonzero(cut).tolist()),
                f"a text has more than {self.max_tokens:,} tokens, the limit under "
                f"overflow={self._overflow}; shorten it, or give overflow=truncate",
            )
        return ids, cut

    def check_lengths(self, column: Iterable[Iterable[str]]) -> None:
        """Refuse a text past the limit now, and not after the rows before it were encoded."""
        # No character makes more than four tokens.
        long = {
            t: row for row, own in enumerate(column) for t in own if 4 * len(t) > self.max_tokens
        }
        for text, row in long.items() if self._overflow != "truncate" else ():
            self.tokenize([text], [row])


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
        found = [(first.table, ids.values.astype(np.int64)) for ids, _ in tokens]
    else:
        requests = [
            Request(ids, reader.view, reader.window, reader.cache, keep_from)
            for reader, (ids, _) in zip(readers, tokens, strict=True)
        ]
        batch_tokens = min(reader.batch_tokens for reader in readers)
        found = encode_requests(
            first.encoder, first.tokenizer, requests, batch_tokens, threads, first.kernels
        )
        for vectors, _ in found:
            if not math.isfinite(vectors.sum()):
                raise InputError(
                    f"the encoder {first.source.name} gave vectors that are not finite; "
                    "give dtype=float32, or check its weights"
                )
        found = [
            (vectors if reader.takes_tensors else to_host(vectors), places)
            for reader, (vectors, places) in zip(readers, found, strict=True)
        ]
    return [Embedded(own, *a, *b) for own, a, b in zip(texts, tokens, found, strict=True)]
