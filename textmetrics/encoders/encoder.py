"""A transformer encoder, whichever way it runs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from textmetrics.core.arrays import Ints
from textmetrics.core.devices import is_tensor, to_host
from textmetrics.core.ragged import Ragged
from textmetrics.encoders.view import Reduction, Vectors, View


class Encoder(ABC):
    """Attributes:
    depth: The number of layers.
    width: The size of a layer's vectors.
    """

    depth: int
    width: int

    def prepare(self, depth: int) -> None:  # noqa: B027
        """Load what the first ``depth`` layers need."""

    @abstractmethod
    def batches(self, lengths: Ints, budget: int) -> Iterator[slice]:
        """Cut texts, longest first, into batches of about ``budget`` tokens."""

    @abstractmethod
    def run(
        self, ids: Ragged, layers: Collection[int], threads: int
    ) -> Iterator[tuple[int, Vectors]]:
        """Yield at least ``layers``, in order, as [tokens, width]; each is valid until the next.

        An encoder that is not on the CPU yields tensors on its device.
        """

    def encode(
        self, ids: Ragged, outs: Mapping[View, Vectors], batch_tokens: int, threads: int
    ) -> None:
        """Write each view of the tokens of ``ids``, which are sorted longest first."""
        layers = {layer for view in outs for layer in view.layers}
        lengths = ids.lengths
        on_device = any(map(is_tensor, outs.values()))
        reduction_type: Any = Reduction
        if on_device:
            from textmetrics.encoders.backends.torch_reduction import TorchReduction

            reduction_type = TorchReduction
        for batch in self.batches(lengths[lengths > 0], batch_tokens):
            offsets = ids.offsets[batch.start : batch.stop + 1]
            tokens = slice(offsets[0], offsets[-1])
            reductions = [reduction_type(view, out[tokens]) for view, out in outs.items()]
            some = Ragged(ids.values[tokens], offsets - offsets[0])
            for layer, hidden in self.run(some, layers, threads):
                hidden = hidden if on_device else to_host(hidden)
                for reduction in reductions:
                    reduction.add(layer, hidden)
