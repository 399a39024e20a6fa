"""A matrix that stays in its safetensors file. Multilingual embeddings take up to 800 MB."""

from __future__ import annotations

import functools
import json
import os
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.arrays import Floats

_TYPES = {"F32": "<f4", "F16": "<f2"}
_KEPT_BYTES = 48 << 20


def stored_entries(path: Path) -> dict[str, dict[str, Any]]:
    """Each float32 or float16 tensor's entry in the header, with ``start``, its first byte."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        return {
            name: entry | {"start": file.tell() + entry["data_offsets"][0]}
            for name, entry in header.items()
            if entry.get("dtype") in _TYPES
        }


class StoredRows:
    """Rows are read and not mapped, since a mapping would make their neighbours resident too."""

    def __init__(self, path: Path, entry: dict[str, Any]) -> None:
        self.shape, self._type = tuple(entry["shape"]), np.dtype(_TYPES[entry["dtype"]])
        size, start = self.shape[1] * self._type.itemsize, entry["start"]
        descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, descriptor)
        self._row = functools.lru_cache(_KEPT_BYTES // size)(
            lambda row: os.pread(descriptor, size, start + row * size)
        )

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: NDArray[Any]) -> Floats:
        found = np.frombuffer(bytearray().join(map(self._row, rows.tolist())), self._type)
        return found.reshape(len(rows), self.shape[1]).astype(np.float32, copy=False)
