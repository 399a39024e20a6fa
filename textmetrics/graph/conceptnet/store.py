"""A graph's arrays, in memory or mapped from one safetensors file.

Opening reads only the header. Each array is checked against its checksum on first use.
"""

from __future__ import annotations

import json
import math
import mmap
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics import _native
from textmetrics.core.errors import InputError
from textmetrics.core.storage import StrPath, check_format, content_hash, save_arrays

FILE_NAME = "graph.safetensors"
KIND, VERSION = "graph", 1
_MAX_HEADER = 1 << 26
_DTYPES = {"U8": "u1", "U16": "<u2", "I32": "<i4", "I64": "<i8", "F32": "<f4"}


def cache_folder() -> Path:
    """Where ``textmetrics graph fetch`` keeps its downloads and the graph."""
    if chosen := os.environ.get("TEXTMETRICS_CACHE"):
        return Path(chosen).expanduser() / "conceptnet"
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base, "textmetrics", "conceptnet")


def make_folder(folder: StrPath | None) -> Path:
    """``folder``, or else the cache's, created and known to be writable before any long work."""
    path = cache_folder() if folder is None else Path(folder)
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot make the folder {path}: {error.strerror}; name another"
        ) from error
    if not os.access(path, os.W_OK):
        raise InputError(f"cannot write to {path}; name another folder")
    return path


def _checksum(array: NDArray[Any]) -> str:
    """A hash of the sums of 4 KB blocks: it finds accidents, at the speed of reading memory."""
    data = array.reshape(-1).view(np.uint8)
    whole = len(data) // 4096 * 4096
    sums = data[:whole].view("<u8").reshape(-1, 512).sum(axis=1)
    return content_hash({}, {"sums": sums, "rest": data[whole:]})


def _seal(header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> str:
    """A hash of the header and of the arrays' names, types and shapes."""
    forms = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    return content_hash({**header, "seal": forms}, {})


def _damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is damaged or is not a graph store ({cause}); build it again")


def _map_array(mapped: mmap.mmap, base: int, entry: dict[str, Any]) -> NDArray[Any]:
    dtype, shape = np.dtype(_DTYPES[entry["dtype"]]), entry["shape"]
    start, end = entry["data_offsets"]
    if not 0 <= start <= end <= len(mapped) - base:
        raise ValueError("it is cut off")
    if end - start != math.prod(shape) * dtype.itemsize or (base + start) % dtype.itemsize:
        raise ValueError("an array does not fit its place")
    return np.frombuffer(mapped, dtype, math.prod(shape), base + start).reshape(shape)


class Store:
    """``store[name]`` is a checked array. ``folder`` is None unless the arrays are mapped."""

    def __init__(
        self, header: dict[str, Any], arrays: dict[str, NDArray[Any]], folder: Path | None = None
    ) -> None:
        self.header = header
        self.arrays = arrays
        self.folder = folder
        self._checked: set[str] = set()

    def __getitem__(self, name: str) -> NDArray[Any]:
        array = self.arrays[name]
        if self.folder is not None and name not in self._checked:
            if _checksum(array) != self.header["checksums"][name]:
                raise _damaged(self.folder / FILE_NAME, f"its {name} fail their checksum")
            self._checked.add(name)
        return array

    def terms(self, prefix: str) -> _native.graph.Terms:
        parts = (self[f"{prefix}_{part}"] for part in ("text", "offsets", "slots"))
        return _native.graph.Terms(*parts)

    def save(self, folder: Path) -> None:
        arrays = {name: self[name] for name in self.arrays}
        header = {**self.header, "checksums": {name: _checksum(a) for name, a in arrays.items()}}
        header["seal"] = _seal(header, arrays)
        save_arrays(folder / FILE_NAME, KIND, VERSION, header, arrays)

    @classmethod
    def open(cls, folder: StrPath | None) -> Store:
        path = (cache_folder() if folder is None else Path(folder)).absolute()
        if path.name != FILE_NAME or path.is_dir():
            path /= FILE_NAME
        if not path.is_file():
            raise InputError(
                f"there is no graph store in {path.parent}; `textmetrics graph fetch` downloads "
                "ConceptNet, and `textmetrics graph build EDGES --out FOLDER` builds your own"
            )
        try:
            with path.open("rb") as file:
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            base = 8 + int.from_bytes(mapped[:8], "little")
            if base > min(len(mapped), _MAX_HEADER):
                raise ValueError("it has no header")
            entries = json.loads(mapped[8:base])
            envelope = json.loads(entries.pop("__metadata__")["textmetrics"])
            check_format(path, envelope, KIND, VERSION)
            arrays = {name: _map_array(mapped, base, entry) for name, entry in entries.items()}
            header = envelope["header"]
            if header["seal"] != _seal(header, arrays):
                raise ValueError("its header fails its checksum")
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}; check its rights") from error
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise _damaged(path, error) from error
        return cls(header, arrays, path.parent)
