"""An encoder on packed tokens: no padding, and no layer past the last one needed."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from textmetrics._native import encoder as native
from textmetrics.core.arrays import Floats, Ints
from textmetrics.core.ragged import Ragged, runs_within
from textmetrics.core.threads import Lock
from textmetrics.encoders.encoder import Encoder
from textmetrics.encoders.pairs import segments_of
from textmetrics.encoders.source import Model
from textmetrics.encoders.weights import PackedWeights, positions_of


class PackedEncoder(Encoder):
    """The embeddings, and the loading of layers. A subclass runs the layers."""

    def __init__(self, model: Model, dtype: str) -> None:
        self._model, self._dtype = model, dtype
        weights = PackedWeights(model)
        self._words, self._padding_id = weights.words(), weights.padding_id
        self._positions, self._segments = (
            weights.tensor(weights.tables[kind]) if kind in weights.tables else None
            for kind in ("position", "token_type")
        )
        self._norm = native.Norm(*weights.affine(weights.embedding_norm), weights.epsilon)
        closing = weights.closing_norm()
        self._closing_norm = native.Norm(*closing, weights.epsilon) if closing else None
        self.depth, self.width = weights.depth, self._words.shape[1]
        first = 0 if self._padding_id is None else self._padding_id + 1
        if self._positions is not None and len(self._positions) < first + model.max_tokens:
            raise model.unreadable("the weights", "config.json has more positions than the model")
        self._layers: list[Any] = []
        self._loading = Lock()

    @abstractmethod
    def _load_layer(self, weights: PackedWeights, index: int) -> Any: ...

    def prepare(self, depth: int) -> None:
        with self._loading:
            if len(self._layers) < depth:
                weights = PackedWeights(self._model)
                for index in range(len(self._layers), depth):
                    self._layers.append(self._load_layer(weights, index))

    def batches(self, lengths: Ints, budget: int) -> Iterator[slice]:
        return runs_within(lengths, budget)

    def _embed(self, ids: Ragged, threads: int) -> Floats:
        hidden = self._words[ids.values]
        if self._segments is not None:
            hidden += self._segments[np.minimum(segments_of(ids), len(self._segments) - 1)]
        if self._positions is not None:
            hidden += self._positions[positions_of(ids, self._padding_id)]
        self._norm.apply(hidden, threads)
        return hidden


class NativeEncoder(PackedEncoder):
    """Float32 and int8 on the CPU, in our own kernels and on our own threads."""

    def _load_layer(self, weights: PackedWeights, index: int) -> native.Layer:
        w, int8 = weights.layer(index), self._dtype == "int8"
        halves = 2 if weights.architecture.gated else 1
        split = (np.split(part, halves) for part in w.expand)
        expand, *gate = (
            native.Linear(weight, bias, int8) for weight, bias in zip(*split, strict=True)
        )
        layer = native.Layer(
            weights.heads,
            native.Linear(*w.project, int8),
            native.Linear(*w.mix, int8),
            native.Norm(*w.first_norm, weights.epsilon) if w.first_norm else None,
            expand,
            native.Linear(*w.reduce, int8),
            native.Norm(*w.second_norm, weights.epsilon),
            gate[0] if gate else None,
            self._closing_norm is not None,
        )
        relative, bias, frequencies, reach = w.positions
        if relative:
            weight, shift = (part[: 2 * self.width] for part in w.project)
            queries, keys = np.hsplit(native.Linear(weight, shift, False).apply(relative[0], 1), 2)
            layer.set_relative(keys, queries, relative[1])
        if bias is not None:
            layer.set_bias(bias)
        if frequencies is not None:
            layer.set_rotary(frequencies)
        if reach is not None:
            layer.set_reach(reach)
        return layer

    def run(
        self, ids: Ragged, layers: Collection[int], threads: int
    ) -> Iterator[tuple[int, Floats]]:
        hidden = self._embed(ids, threads)
        for index in range(max(layers) + 1):
            if index > 0:
                self._layers[index - 1].forward(hidden, ids.offsets, threads)
            if index in layers and self._closing_norm:
                self._closing_norm.apply(normed := hidden.copy(), threads)
                yield index, normed
            elif index in layers:
                yield index, hidden
