"""The head that turns a first token's vector into logits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from textmetrics.encoders.architectures.bert import BERT_HEAD
from textmetrics.encoders.source import Model

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": torch.tanh,
    "relu": torch.relu,
    "gelu": nn.functional.gelu,
}


class Classifier(nn.Module):
    """``output(activation(pool(x)))``, with the activation of the ``model``'s own architecture."""

    def __init__(self, model: Model, width: int, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.pool, self.output = nn.Linear(width, width), nn.Linear(width, outputs)
        self.dropout = nn.Dropout(dropout)
        self._head = (model.family and model.family.head) or BERT_HEAD

    def pooled(self, first: Tensor) -> Tensor:
        return self.dropout(_ACTIVATIONS[self._head.activation](self.pool(first)))

    def forward(self, first: Tensor) -> Tensor:
        return self.output(self.pooled(first))

    def start_from(self, model: Model, tensors: dict[str, Any] | None = None) -> bool:
        """Copy what fits of the model's own head. Return whether that was all of it."""
        tensors, copied = tensors or model.tensors(), set()
        for layer, names in ((self.pool, [self._head.pool]), (self.output, self._head.outputs)):
            for name in names:
                weight = tensors.get(f"{name}.weight")
                if weight and layer not in copied and weight().shape == layer.weight.shape:
                    state = {k: torch.tensor(tensors[f"{name}.{k}"]()) for k in ("weight", "bias")}
                    layer.load_state_dict(state)
                    copied.add(layer)
        return len(copied) == 2
