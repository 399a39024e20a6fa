"""The totals of set-level metrics in an unfinished run, which are too large for its JSON state.

Sums are saved whole after each chunk, and replace the last ones. Records are saved once, with the
chunk that brought them. A file counts only when the state names it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.storage import load_arrays, save_arrays

PATTERNS = ("sums-*.safetensors", "records-*.safetensors", ".*.safetensors.*.part")
_KIND, _VERSION = "totals", 1

Totals = Mapping[str, NDArray[Any]]


def _path(folder: Path, what: str, chunk: int) -> Path:
    return folder / f"{what}-{chunk:d}.safetensors"


@dataclass
class SavedTotals:
    """The numbers of the chunks whose files count."""

    sums: int | None = None
    records: list[int] = field(default_factory=list)

    def save(self, folder: Path, chunk: int, so_far: Totals, added: Totals) -> None:
        if sums := {name: totals for name, totals in so_far.items() if totals.ndim == 1}:
            save_arrays(_path(folder, "sums", chunk), _KIND, _VERSION, {}, sums)
            self.sums = chunk
        if records := {name: totals for name, totals in added.items() if totals.ndim > 1}:
            save_arrays(_path(folder, "records", chunk), _KIND, _VERSION, {}, records)
            self.records.append(chunk)

    def drop_older_sums(self, folder: Path) -> None:
        if self.sums is not None:
            _path(folder, "sums", self.sums - 1).unlink(missing_ok=True)

    def load(self, folder: Path) -> dict[str, NDArray[Any]]:
        paths = [_path(folder, "records", chunk) for chunk in self.records]
        paths += [] if self.sums is None else [_path(folder, "sums", self.sums)]
        pieces: dict[str, list[NDArray[Any]]] = {}
        for path in paths:
            for name, totals in load_arrays(path, _KIND, _VERSION)[1].items():
                pieces.setdefault(name, []).append(totals)
        return {name: np.concatenate(own) for name, own in pieces.items()}
