"""Which layers make a token's vector, and how."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from textmetrics.core.arrays import Floats

AGGREGATIONS = ("power_means", "routing", "mean", "layer")
Vectors = Any
"""Float32 vectors in rows: a NumPy array, or a tensor on a GPU."""


@dataclass(frozen=True)
class View:
    """Layer 0 is the embeddings. ``unit`` scales each layer's vector to unit length first.

    With ``whole_frame``, a text in several windows has the mean of their frames, so that a vector
    such as that of [CLS] stands for all of it.
    """

    layers: tuple[int, ...]
    aggregation: str
    unit: bool
    whole_frame: bool = False

    def width(self, hidden: int) -> int:
        return 3 * hidden if self.aggregation == "power_means" else hidden


class Reduction:
    """Fills ``out`` with one view of a batch, as the layers arrive."""

    def __init__(self, view: View, out: Floats) -> None:
        self._view, self._out = view, out
        if view.aggregation == "routing":
            self._stack = np.empty((len(view.layers), *out.shape), np.float32)

    def add(self, layer: int, hidden: Floats) -> None:
        view = self._view
        if layer not in view.layers:
            return
        # The kernels check no bounds.
        assert (len(hidden), view.width(hidden.shape[1])) == self._out.shape
        if view.aggregation == "layer" and not view.unit:
            self._out[:] = hidden  # which spares loading Numba
            return
        from textmetrics.ngrams.layers import fold_layer, route_layers

        index, count = view.layers.index(layer), len(view.layers)
        if view.aggregation != "routing":
            fold_layer(hidden, self._out, index, count, view.unit)
            return
        fold_layer(hidden, self._stack[index], 0, 1, True)
        if index == count - 1:
            route_layers(self._stack, self._out)
