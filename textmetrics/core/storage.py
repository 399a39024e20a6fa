"""Stored things: written atomically, with a format name and version, and without pickle."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.errors import InputError, NewerFormat

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a scratch file name that replaces ``path`` if the block succeeds."""
    target = Path(path)
    if not target.parent.is_dir():
        raise InputError(f"cannot write {target}: there is no folder {target.parent}; create it")
    if target.is_dir():
        raise InputError(f"cannot write {target}: it is a folder; name a file")
    scratch = target.with_name(f".{target.name[-40:]}.{secrets.token_hex(4)}.part")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def check_format(path: StrPath, header: Mapping[str, Any], kind: str, newest: int) -> None:
    """Refuse a header of another ``kind`` of file, or of a version past ``newest``."""
    if header.get("format") != f"textmetrics.{kind}":
        raise InputError(f"{path} is not a textmetrics {kind} file; check the path")
    version = header.get("version")
    if not isinstance(version, int) or not 1 <= version <= newest:
        raise NewerFormat(
            f"{path} has format version {version!r}, and this release reads up to {newest}; "
            "upgrade textmetrics"
        )


def content_hash(header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> str:
    """Sixteen hex digits that follow the content, whatever file holds it."""
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name in sorted(arrays):
        array = np.ascontiguousarray(arrays[name])
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()[:16]


def save_arrays(
    path: StrPath,
    kind: str,
    version: int,
    header: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
) -> None:
    """Write one safetensors file whose metadata holds the format, ``header`` and a checksum."""
    from safetensors.numpy import save

    envelope = {
        "format": f"textmetrics.{kind}",
        "version": version,
        "header": header,
        "hash": content_hash(header, arrays),
    }
    packed = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(packed, {"textmetrics": json.dumps(envelope, sort_keys=True)}))


def load_arrays(
    path: StrPath, kind: str, newest: int
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Read and verify what :func:`save_arrays` wrote; return the header and the arrays."""
    from safetensors import SafetensorError, safe_open

    if not Path(path).is_file():
        raise InputError(f"there is no {kind} file at {path}; check the path")
    try:
        with safe_open(os.fspath(path), framework="numpy") as file:
            envelope = json.loads((file.metadata() or {}).get("textmetrics", "{}"))
            check_format(path, envelope, kind, newest)
            arrays = {name: file.get_tensor(name) for name in list(file.keys())}
    except (SafetensorError, OSError, json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} is damaged or is not a textmetrics {kind} file ({error}); write it again"
        ) from error
    header = envelope.get("header", {})
    if envelope.get("hash") != content_hash(header, arrays):
        raise InputError(f"{path} is damaged: its content does not match its hash; write it again")
    return header, arrays
