"""What training leaves and a learned metric loads."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.caching import cached_property, known_paths, shared
from textmetrics.core.devices import to_host
from textmetrics.core.errors import InputError
from textmetrics.core.options import Options
from textmetrics.core.storage import StrPath, content_hash, load_arrays, save_arrays

if TYPE_CHECKING:
    from torch import nn

FILE_NAME = "checkpoint.safetensors"
SHIPPED = Path(__file__).parents[1] / "checkpoints"
ENGLISH_CHECKPOINTS = {"bert_ruber-v1", "factcc-v2", "grade-v2", "ruber-v1", "union-v1"}
# Shipped checkpoints that a better one has replaced, with their hashes.
_REPLACED = {
    "bleurt-v1": "9b248a3be38d2408",
    "factcc-v1": "dc11499cd08b77c3",
    "grade-v1": "cd17cfea878efa6b",
}
_KIND, _VERSION = "checkpoint", 1


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A header and arrays.

    The header has ``metric``, the training ``settings``, the ``encoder`` that the weights belong
    to, and whatever else the metric stored. An array's name starts with its part: ``encoder/``
    for changes to the encoder, ``head/`` for the network above it.
    """

    header: dict[str, Any]
    arrays: dict[str, NDArray[Any]]

    @classmethod
    def load(cls, path: StrPath) -> Checkpoint:
        path = Path(path, FILE_NAME) if os.path.isdir(path) else Path(path)
        loaded = cls(*load_arrays(path, _KIND, _VERSION))
        known_paths[loaded.hash] = path
        return shared(("checkpoint", loaded.hash), lambda: loaded)

    def save(self, path: StrPath) -> None:
        save_arrays(path, _KIND, _VERSION, self.header, self.arrays)

    @cached_property
    def hash(self) -> str:
        return content_hash(self.header, self.arrays)

    @property
    def settings(self) -> dict[str, Any]:
        return self.header["settings"]

    def part(self, name: str) -> dict[str, NDArray[Any]]:
        named = (key.partition("/") for key in self.arrays)
        return {key: self.arrays[f"{part}/{key}"] for part, _, key in named if part == name}

    def words(self, name: str) -> list[str]:
        """What :func:`pack_words` stored."""
        return self.arrays[name].tobytes().decode().split("\0")[:-1]

    def restore(self, network: nn.Module) -> None:
        import torch

        network.load_state_dict({key: torch.tensor(a) for key, a in self.part("head").items()})
        network.eval().requires_grad_(False)


def pack_words(words: list[str]) -> NDArray[np.uint8]:
    return np.frombuffer("".join(f"{word}\0" for word in words).encode(), np.uint8)


def pack_weights(part: str, weights: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """Arrays or tensors under the name of a part. Matrices are stored in float16."""
    packed = {}
    for name, weight in weights.items():
        array = to_host(weight)
        narrow = array.ndim > 1 and array.dtype.kind == "f" and abs(array).max(initial=0) < 6e4
        packed[f"{part}/{name}"] = np.atleast_1d(array.astype(np.float16) if narrow else array)
    return packed


def _find(options: Options, trained_as: str, default: str | None) -> tuple[str, Path]:
    """What to keep in a pickle, and the file."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.safetensors"))}
    digest = options.hashes.get("checkpoint")
    if digest and "checkpoint" not in options.given:
        for name, path in shipped.items():
            if name.startswith(f"{trained_as}-") and Checkpoint.load(path).hash == digest:
                return name, path
        if digest in known_paths:
            return str(known_paths[digest]), known_paths[digest]
    for name, earlier in _REPLACED.items():
        if options.given.get("checkpoint", digest) in (name, earlier):
            raise InputError(
                f"{name} is no longer shipped; leave checkpoint out and score again with "
                f"{default}, or give checkpoint= the file {name}.safetensors of the first release"
            )
    options.require_for_hash("checkpoint")
    value = options.raw("checkpoint", default)
    if value is None:
        raise InputError(
            f"{options.kind} has to be trained before it can score; run "
            f"`textmetrics train {trained_as} DATA --out DIR`, then give checkpoint=DIR"
        )
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise options.refuse("checkpoint", value, "a folder from `textmetrics train`")
    if isinstance(value, str) and value in shipped:
        return value, shipped[value]
    path = Path(os.path.expanduser(value)).absolute()
    if path.is_dir() and not (path / FILE_NAME).exists() and any(path.glob("state-*")):
        raise InputError(f"the training in {path} is not finished; run its command again")
    return str(path), path


def read_checkpoint(
    options: Options, default: str | None = None, trained_as: str | None = None
) -> Checkpoint:
    """Read and sign ``checkpoint=``: a folder, a file, or the name of a shipped one.

    ``trained_as`` is the metric whose checkpoints this one reads, if not its own.
    """
    trained_as = trained_as or options.kind
    options.raw("checkpoint")
    name, path = _find(options, trained_as, default)
    checkpoint = Checkpoint.load(path)
    if (metric := checkpoint.header.get("metric")) != trained_as:
        raise InputError(
            f"{name} is a checkpoint of {metric}, not of {trained_as}; load {metric} with it"
        )
    options.given["checkpoint"] = name
    options.sign_hash("checkpoint", checkpoint.hash)
    return checkpoint
