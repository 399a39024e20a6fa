"""The tuned MoverScore's way from texts to weighted tokens, and its compiled head."""

from __future__ import annotations

import numpy as np

from textmetrics import _native
from textmetrics.core.arrays import Floats, Ints
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged
from textmetrics.embedders.checkpoint import Checkpoint
from textmetrics.embedders.encoder_options import (
    read_overflow,
    read_placement,
    read_unknown,
    trained_source,
)
from textmetrics.embedders.reader import CACHE_BYTES, Embedded, Reader
from textmetrics.encoders.cache import VectorCache
from textmetrics.encoders.loading import load_encoder
from textmetrics.encoders.source import Model
from textmetrics.encoders.tuned import TunedModel
from textmetrics.encoders.view import View
from textmetrics.text.markup import among_marks, unmarked

DIRECTIONS, LEAST_MASS = _native.matching.DIRECTIONS, _native.matching.LEAST_MASS


class TunedReader(Reader):
    """A reader whose encoder, layer and tokenizer are a checkpoint's."""

    static = takes_tensors = False
    kernels = None

    def __init__(self, options: Options, checkpoint: Checkpoint, longest: int) -> None:
        source = trained_source(options, checkpoint, light=True)
        if not isinstance(source, Model):
            raise options.refuse("encoder", source.name, "a transformer, not word vectors")
        model = self.source = TunedModel(source.with_light_tokenizer(), checkpoint.part("encoder"))
        self.tokenizer = self.vocabulary = model.tokenizer
        self.spell = unmarked
        options.defaults["dtype"] = "int8" if options.device() == "cpu" else "float32"
        dtype, device, self.batch_tokens = read_placement(options)
        read_unknown(options, model, "spell")
        self.encoder = load_encoder(model, dtype, device)
        self.view, self.width = (
            View((checkpoint.settings["depth"],), "layer", False),
            self.encoder.width,
        )
        self.cache = VectorCache(options.integer("cache_bytes", CACHE_BYTES, 0, signed=False))
        self.window = options.integer(
            "max_tokens", checkpoint.settings["max_tokens"], 4, model.max_tokens
        )
        self._overflow = read_overflow(options)
        self.max_tokens = longest if self._overflow == "window" else self.window

        head = {name: array.astype(np.float32) for name, array in checkpoint.part("head").items()}
        weight = head["project.weight"] / head["features.deviation"]
        bias = head["project.bias"] - (weight.astype(float) * head["features.mean"]).sum(axis=1)
        self._project = _native.encoder.Linear(weight, bias, False)
        self._rarity = head["rarity"] * head["surprisals"][:, 0]
        maps = (
            _native.encoder.Linear(head[f"{name}.weight"], head[f"{name}.bias"], False)
            for name in ("token", "window", "whole", "out")
        )
        wording = checkpoint.settings["wording"]
        self.head = _native.matching.Head(DIRECTIONS, len(weight) - 1, *maps, wording=wording)

    def spans(self, text: str, count: int) -> Ints:
        """The characters of a text's first ``count`` tokens."""
        return among_marks(self.tokenizer.spans(unmarked(text), count), text)

    def weighted(self, embedded: Embedded, threads: int) -> tuple[Ragged, Floats, Ints]:
        """The vectors of the texts' own tokens, their weights, and their places among all."""
        kept = ~self.tokenizer.is_frame(embedded.ids)
        found = self._project.apply(embedded.vectors[embedded.rows[kept]], threads)
        ids, vectors = embedded.ids.select(kept), found[:, :-1].copy()
        for part in (vectors[:, :DIRECTIONS], vectors[:, -DIRECTIONS:]):
            part /= np.maximum(np.sqrt(np.square(part).sum(axis=1, keepdims=True)), 1e-12)
        masses = np.logaddexp(0, found[:, -1] + self._rarity[ids.values]) + np.float32(LEAST_MASS)
        return Ragged(vectors, ids.offsets), masses, np.flatnonzero(kept)
