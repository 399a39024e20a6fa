"""The BERT family on packed tokens: no padding, and no layer past the last one needed."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics._native import encoder as native
from textmetrics.core.ragged import Ragged, runs_within
from textmetrics.core.threads import Lock
from textmetrics.encoders.bert_weights import BertWeights, positions_of
from textmetrics.encoders.encoder import Encoder
from textmetrics.encoders.pairs import segments_of
from textmetrics.encoders.source import Model
from textmetrics.ngrams.layers import Floats


class PackedEncoder(Encoder):
    """The embeddings, and the loading of layers. A subclass runs the layers."""

    def __init__(self, model: Model, dtype: str) -> None:
        self._model, self._dtype = model, dtype
        weights = BertWeights(model)
        self._words = weights.tensor("embeddings.word_embeddings.weight")
        self._positions = weights.embedding("position")
        self._segments = weights.embedding("token_type")
        self._padding_id = weights.padding_id
        self._norm = native.Norm(*weights.pair("embeddings.LayerNorm"), weights.epsilon)
        self.depth, self.width = weights.depth, self._words.shape[1]
        if len(self._words) < model.tokenizer.size:
            raise model.unreadable("the weights", "the tokenizer has more pieces than the model")
        first = 0 if self._padding_id is None else self._padding_id + 1
        if self._positions is not None and len(self._positions) < first + model.max_tokens:
            raise model.unreadable("the weights", "config.json has more positions than the model")
        self._layers: list[Any] = []
        self._loading = Lock()

    @abstractmethod
    def _load_layer(self, weights: BertWeights, index: int) -> Any: ...

    def prepare(self, depth: int) -> None:
        with self._loading:
            if len(self._layers) < depth:
                weights = BertWeights(self._model)
                for index in range(len(self._layers), depth):
                    self._layers.append(self._load_layer(weights, index))

    def batches(self, lengths: NDArray[np.int64], budget: int) -> Iterator[slice]:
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

    def _load_layer(self, weights: BertWeights, index: int) -> native.Layer:
        w, int8 = weights.layer(index), self._dtype == "int8"
        layer = native.Layer(
            weights.heads,
            native.Linear(*w.project, int8),
            native.Linear(*w.mix, int8),
            native.Norm(*w.first_norm, weights.epsilon),
            native.Linear(*w.expand, int8),
            native.Linear(*w.reduce, int8),
            native.Norm(*w.second_norm, weights.epsilon),
        )
        if weights.relative:
            table = weights.relative_table()
            weight, bias = (part[: 2 * self.width] for part in w.project)
            queries, keys = np.hsplit(native.Linear(weight, bias, False).apply(table, 1), 2)
            layer.set_relative(keys, queries, weights.relative_positions())
        return layer

    def run(
        self, ids: Ragged, layers: Collection[int], threads: int
    ) -> Iterator[tuple[int, Floats]]:
        hidden = self._embed(ids, threads)
        # One workspace is kept between batches, since fresh pages cost time. A second caller
        # finds it gone, and makes its own.
        workspace = vars(self).pop("_workspace", None) or native.Workspace()
        yield 0, hidden
        for index in range(max(layers)):
            self._layers[index].forward(hidden, ids.offsets, workspace, threads)
            yield index + 1, hidden
        self._workspace = workspace
