"""A public model with the changes that training made to it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics._native import encoder as native
from textmetrics.core.arrays import Floats
from textmetrics.core.storage import content_hash
from textmetrics.encoders.source import Model, VectorFile
from textmetrics.encoders.stored_rows import StoredRows


class TunedModel(Model):
    """``changes[NAME]`` replaces a weight; ``changes[NAME.up] @ changes[NAME.down]`` adds to it.

    The changes are merged as the weights are read, so the model runs as fast as the public one.
    """

    def __init__(self, base: Model, changes: Mapping[str, NDArray[Any]]) -> None:
        vars(self).update(vars(base), tokenizer=base.tokenizer)
        self._base, self._changes = base, changes
        self.identity = f"{base.identity}+{content_hash({}, changes)}"

    @property
    def hub_options(self) -> dict[str, str]:
        return self._base.hub_options

    def changed(self, name: str, read: Callable[[], Floats]) -> Floats:
        if name in self._changes:
            return self._changes[name].astype(np.float32)
        if f"{name}.up" not in self._changes:
            return read()
        up, down = (self._changes[f"{name}.{part}"].astype(np.float32) for part in ("up", "down"))
        # Our kernel rounds alike on any number of threads, which BLAS does not promise.
        return read() + native.Linear(down.T, np.zeros(down.shape[1]), False).apply(up, 1)

    def stored_rows(self, name: str) -> StoredRows | None:
        return None if name in self._changes else self._base.stored_rows(name)

    def tensors(self) -> dict[str, Callable[[], Floats]]:
        public = self._base.tensors()
        return {name: functools.partial(self.changed, name, read) for name, read in public.items()}


def fingerprint(source: Model | VectorFile) -> str:
    """Equal for a model on the hub and its copy in a folder; different after any retraining."""
    if isinstance(source, VectorFile):
        return source.identity
    tensors = source.tensors()
    gains = {name: tensors[name]() for name in tensors if name.lower().endswith("norm.weight")}
    own = {name: gain for name, gain in gains.items() if not name.startswith(_TASK_HEADS)}
    return content_hash({"vocabulary": source.tokenizer.vocabulary}, own)


_TASK_HEADS = ("cls.", "lm_head.", "vocab_", "lm_predictions.", "mask_predictions.")
