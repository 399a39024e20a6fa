"""A model's weights, read by the record of its architecture."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from textmetrics.core.arrays import Floats, Ints
from textmetrics.core.ragged import Ragged
from textmetrics.encoders.architecture import Positions
from textmetrics.encoders.source import Model
from textmetrics.encoders.stored_rows import StoredRows

Affine = tuple[Floats, Floats]  # weight and bias, or gain and shift


def positions_of(ids: Ragged, padding_id: int | None) -> Ints:
    """Each token's row of the position table; see ``PackedWeights.padding_id``."""
    if padding_id is None:
        return ids.positions()
    real = ids.values != padding_id
    positions = np.full(len(real), padding_id)
    positions[real] += ids.select(real).positions() + 1
    return positions


@dataclass(frozen=True)
class LayerWeights:
    project: Affine  # queries, keys and values
    mix: Affine
    first_norm: Affine | None
    expand: Affine
    reduce: Affine
    second_norm: Affine
    positions: Positions


class PackedWeights:
    """``tables`` and ``embedding_norm`` hold the names of those tensors."""

    def __init__(self, model: Model) -> None:
        assert model.architecture is not None
        self._model, self._tensors = model, model.tensors()
        record, config = model.architecture, model.config
        self.architecture = record
        self.depth: int = config[record.depth_key]
        self.heads: int = config[record.heads_key]
        self.epsilon: float = config.get(record.epsilon_key, record.usual_epsilon)
        # Positions count from this id, and skip it.
        self.padding_id = config.get("pad_token_id", 1) if record.after_padding else None
        under_head = f"{record.prefix}{record.embedding_norm}.weight" in self._tensors
        prefix = self._prefix = record.prefix if under_head else ""
        self.tables = {k: f"{prefix}{name}.weight" for k, name in record.tables(config).items()}
        self.embedding_norm = prefix + record.embedding_norm
        self._positions = [Positions()] * self.depth
        if record.positions:
            reach = model.max_tokens
            self._positions = record.positions(config, lambda n: self.tensor(prefix + n), reach)

    def tensor(self, name: str) -> Floats:
        if name not in self._tensors:
            raise self._model.unreadable("the weights", f"{name} is missing")
        return self._tensors[name]()

    def words(self) -> Floats | StoredRows:
        """The input embeddings, which a text needs few of."""
        table = self._model.stored_rows(self.tables["word"]) or self.tensor(self.tables["word"])
        if len(table) < self._model.tokenizer.size:
            raise self._model.unreadable(
                "the weights", "the tokenizer has more pieces than the model"
            )
        return table

    def affine(self, name: str) -> Affine:
        weight = self.tensor(f"{name}.weight")
        if self.architecture.biased or f"{name}.bias" in self._tensors:
            return weight, self.tensor(f"{name}.bias")
        return weight, np.zeros(len(weight), np.float32)

    def closing_norm(self) -> Affine | None:
        name = self.architecture.closing_norm
        return self.affine(self._prefix + name) if name else None

    def layer_names(self, index: int) -> dict[str, list[str]]:
        """The tensors that make up each field of :class:`LayerWeights`."""
        record = self.architecture
        parts = ["mix", "first_norm", "expand", "reduce", "second_norm"]
        if record.closing_norm and index == 0:
            parts.remove("first_norm")
        names = {"project": record.project} | {part: [getattr(record, part)] for part in parts}
        start = self._prefix + record.layer.format(index)
        return {part: [f"{start}.{name}" for name in own] for part, own in names.items()}

    def layer(self, index: int) -> LayerWeights:
        parts: dict[str, Any] = {"first_norm": None}
        for part, names in self.layer_names(index).items():
            pieces = zip(*map(self.affine, names), strict=True)
            parts[part] = tuple(np.concatenate(own) if own[1:] else own[0] for own in pieces)
        return LayerWeights(**parts, positions=self._positions[index])
