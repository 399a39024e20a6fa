"""Where an encoder comes from: the Hugging Face hub, a folder, or a file of word vectors."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.errors import InputError
from textmetrics.core.storage import StrPath
from textmetrics.encoders import pinned
from textmetrics.text.piece_tokenizer import PieceTokenizer
from textmetrics.text.tokenizer import Tokenizer
from textmetrics.text.word_tokenizer import WordTokenizer

STATIC_MAX_TOKENS = 2048
OFFSET_POSITIONS = ("roberta", "xlm-roberta", "camembert", "mpnet", "longformer")
_HASHED = (".safetensors", ".bin", ".model", ".json", "vocab.txt", "merges.txt")
_VECTOR_SUFFIXES = (".txt", ".vec", ".bin", ".gz")

_open: weakref.WeakValueDictionary[str, Model | VectorFile] = weakref.WeakValueDictionary()
# Signatures hold no paths. This lets a process find again what it has opened.
known_paths: dict[str, Path] = {}


class Source:
    """A tokenizer and the weights that go with it.

    ``identity`` is the commit on the hub, or the hash of local files.
    """

    tokenizer: Tokenizer
    max_tokens: int

    def __init__(self, name: str, identity: str, local: bool) -> None:
        self.name, self.identity, self.local = name, identity, local


class VectorFile(Source):
    def __init__(self, path: Path, identity: str) -> None:
        from textmetrics.encoders.vector_files import read_vectors

        super().__init__(str(path), identity, local=True)
        words, self.table = read_vectors(path)
        self.tokenizer = WordTokenizer(words)
        self.max_tokens = STATIC_MAX_TOKENS


class Model(Source):
    tokenizer: PieceTokenizer

    def __init__(self, name: str, identity: str, local: bool) -> None:
        super().__init__(name, identity, local)
        self.config = self._read_json("config.json")
        self.tokenizer = PieceTokenizer(self._read_tokenizer())
        positions = self.config.get("max_position_embeddings") or self.config.get("n_positions")
        if positions and self.config.get("model_type") in OFFSET_POSITIONS:
            positions -= self.config.get("pad_token_id", 1) + 1
        limits = (positions, self._read_json("tokenizer_config.json").get("model_max_length"))
        self.max_tokens = min((int(n) for n in limits if n and 0 < n < 1e6), default=512)

    @property
    def hub_options(self) -> dict[str, str]:
        return {} if self.local else {"revision": self.identity}

    def file(self, filename: str) -> Path | None:
        """The local path of one of the model's files, or None if it has no such file."""
        if self.local:
            path = Path(self.name, filename)
            return path if path.is_file() else None
        from huggingface_hub import errors, hf_hub_download

        try:
            return Path(hf_hub_download(self.name, filename, revision=self.hub_options["revision"]))
        except errors.EntryNotFoundError:
            return None
        except OSError as error:
            raise self.unreadable(filename, error) from error

    def unreadable(self, what: str, error: object) -> InputError:
        cause = str(error).strip().partition("\n")[0]
        return InputError(
            f"cannot read {what} of the encoder {self.name} ({cause}); download or save it again"
        )

    def _read_json(self, filename: str) -> dict[str, Any]:
        path = self.file(filename)
        try:
            return dict(json.loads(path.read_bytes())) if path else {}
        except (ValueError, TypeError) as error:
            raise self.unreadable(filename, error) from error

    def _read_tokenizer(self) -> Any:
        import tokenizers

        path = self.file("tokenizer.json")
        try:
            if path:
                return tokenizers.Tokenizer.from_file(str(path))
            from transformers import AutoTokenizer

            backend = AutoTokenizer.from_pretrained(self.name, **self.hub_options).backend_tokenizer
        except Exception as error:  # tokenizers raises nothing narrower
            raise self.unreadable("the tokenizer", error) from error
        # Without its files, transformers builds a tokenizer of special tokens alone.
        if backend.get_vocab_size() <= len(backend.get_added_tokens_decoder()) + 1:
            raise self.unreadable("the tokenizer", "it has no vocabulary file")
        return backend

    def stored_tensors(self) -> dict[str, Callable[[], NDArray[np.float32]]] | None:
        """As :meth:`tensors`, heads included; None for a format that only transformers reads."""
        from safetensors import SafetensorError, safe_open

        if path := self.file("model.safetensors"):
            try:
                file = safe_open(str(path), framework="numpy")
            except SafetensorError as error:
                raise self.unreadable("the weights", error) from error
            names = list(file.keys())
            if all(file.get_slice(name).get_dtype() != "BF16" for name in names):
                return {_bare(n): functools.partial(_as_floats, file.get_tensor, n) for n in names}
        return None

    def tensors(self) -> dict[str, Callable[[], NDArray[np.float32]]]:
        """A reader for each weight, by the name that it has without a task head around it."""
        if (stored := self.stored_tensors()) is not None:
            return stored
        from textmetrics.encoders.transformers_encoder import load_model

        state = load_model(self, "float32").state_dict()
        return {_bare(name): tensor.numpy for name, tensor in state.items()}


def _as_floats(read: Callable[[str], NDArray[Any]], name: str) -> NDArray[np.float32]:
    return read(name).astype(np.float32, copy=False)


def _bare(name: str) -> str:
    head, _, rest = name.partition(".")
    name = rest if head in ("bert", "distilbert", "roberta", "deberta") else name
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


@functools.lru_cache(maxsize=64)
def _hash_files(stamps: tuple[tuple[Path, int, int, int], ...]) -> str:
    digest = hashlib.sha256()
    for path, *_ in stamps:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def _local_identity(path: Path) -> str:
    if path.is_dir() and not (path / "config.json").is_file():
        raise InputError(f"the folder {path} has no config.json; give one from save_pretrained")
    if not path.is_dir() and not path.is_file():
        raise InputError(f"the encoder {path} is a pipe or a device; give a file, plain or gzip")
    files = (
        sorted(f for f in path.iterdir() if f.name.endswith(_HASHED)) if path.is_dir() else [path]
    )
    try:
        stats = [(file, file.stat()) for file in files]
        return _hash_files(tuple((f, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for f, s in stats))
    except OSError as error:
        raise InputError(f"cannot read the encoder {path} ({error}); check the path") from error


def _hub_commit(name: str, revision: str | None) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    except (OSError, ValueError) as error:
        # A download by commit leaves no record of the main branch to go by when offline.
        commit = None if revision else pinned.COMMITS.get(name)
        if commit and isinstance(try_to_load_from_cache(name, "config.json", revision=commit), str):
            return commit
        cause = str(error).strip().partition("\n")[0]
        at = f" at revision {revision}" if revision else ""
        raise InputError(
            f"the encoder {name!r}{at} is not a file, a folder or a model that could be fetched "
            f"from Hugging Face ({cause}); check the name and the connection"
        ) from error


def open_source(encoder: StrPath, revision: str | None = None) -> Model | VectorFile:
    """Find an encoder, and share it with whoever has the same one open."""
    if not isinstance(encoder, str | os.PathLike) or not (name := os.fspath(encoder)):
        raise InputError(
            f"encoder={encoder!r} is not valid; give a model's name, a folder or a file"
        )
    path = Path(os.path.expanduser(name)).absolute()
    local = os.path.exists(path)
    if local and revision is not None:
        raise InputError(f"revision= is for models on the hub, and {name} is local; leave it out")
    if not local and (name.startswith(("/", ".", "~")) or name.endswith(_VECTOR_SUFFIXES)):
        raise InputError(f"there is no encoder at {name}; check the path")
    identity = _local_identity(path) if local else _hub_commit(name, revision)
    name = str(path) if local else name
    source = _open.get(name + identity)
    if source is None:
        is_file = local and not path.is_dir()
        source = VectorFile(path, identity) if is_file else Model(name, identity, local)
        _open[name + identity] = source
    if local:
        known_paths[identity] = path
    return source
