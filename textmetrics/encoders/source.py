"""Where an encoder comes from: the Hugging Face hub, a folder, or a file of word vectors."""

from __future__ import annotations

import copy
import errno
import functools
import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.arrays import Floats
from textmetrics.core.caching import cached_property, known_paths, shared
from textmetrics.core.errors import InputError
from textmetrics.core.storage import StrPath
from textmetrics.encoders import pinned
from textmetrics.encoders.architectures import by_model_type, packed_architecture
from textmetrics.encoders.stored_rows import StoredRows, stored_entries
from textmetrics.text.tokenizers.pieces import PieceTokenizer
from textmetrics.text.tokenizers.sentence_pieces import SentencePieceTokenizer
from textmetrics.text.tokenizers.tokenizer import Tokenizer
from textmetrics.text.tokenizers.words import WordTokenizer

STATIC_MAX_TOKENS = 2048
_HASHED = (".safetensors", ".bin", ".model", ".json", "vocab.txt", "merges.txt")
_VECTOR_SUFFIXES = (".txt", ".vec", ".bin", ".gz")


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
        from textmetrics.io.vector_files import read_vectors

        super().__init__(str(path), identity, local=True)
        words, self.table = read_vectors(path)
        self.tokenizer = WordTokenizer(words)
        self.max_tokens = STATIC_MAX_TOKENS


class Model(Source):
    """``family`` is the record for its ``model_type``; ``architecture`` too, if that fits it."""

    def __init__(self, name: str, identity: str, local: bool) -> None:
        super().__init__(name, identity, local)
        self.config = self.read_json("config.json")
        settings = self._settings = self.read_json("tokenizer_config.json")
        positions = self.config.get("max_position_embeddings") or self.config.get("n_positions")
        self.family = by_model_type().get(kind := self.config.get("model_type", ""))
        self.architecture = packed_architecture(self.config)
        if positions and (self.family.after_padding if self.family else kind == "longformer"):
            positions -= self.config.get("pad_token_id", 1) + 1
        limits = (positions, settings.get("model_max_length"))
        self.max_tokens = min((int(n) for n in limits if n and 0 < n < 1e6), default=512)
        if local:  # now, while the files still hold what ``identity`` says
            _ = self.tokenizer

    @cached_property
    def _backend(self) -> tuple[Any, bool]:
        backend = self._read_tokenizer()
        return backend, _follow_settings(backend, self._settings)

    @cached_property
    def tokenizer(self) -> PieceTokenizer:  # type: ignore[override]
        return PieceTokenizer(self._backend[0])

    @property
    def recased(self) -> bool:
        return self._backend[1]

    def with_light_tokenizer(self) -> Model:
        """A twin whose tokenizer tells unknowns apart, and loads quickly where one can."""
        path = (
            self.file("sentencepiece.bpe.model")
            if self._settings.get("cls_token") == "<s>"
            else None
        )
        light: Any = None
        if path and self.config.get("model_type") in ("bert", "xlm-roberta"):
            light = shared(("pieces", path), lambda: SentencePieceTokenizer(path))
        twin = copy.copy(self)
        twin.tokenizer = light or self.tokenizer.telling_unknowns_apart()
        return twin

    @property
    def hub_options(self) -> dict[str, str]:
        return {} if self.local else {"revision": self.identity}

    def file(self, filename: str) -> Path | None:
        """The local path of one of the model's files, or None if it has no such file."""
        if self.local:
            path = Path(self.name, filename)
            return path if path.is_file() else None
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        if (
            known := try_to_load_from_cache(self.name, filename, revision=self.identity)
        ) is not None:
            return Path(known) if isinstance(known, str) else None
        try:
            return Path(hf_hub_download(self.name, filename, revision=self.identity))
        except Exception as error:  # the hub's errors share no base
            # Only a 404 says that there is no such file. Any other failure would change the model.
            answers = (getattr(each, "response", None) for each in (error, error.__cause__))
            if not any(getattr(answer, "status_code", 0) == 404 for answer in answers):
                raise _cache_fault(error) or self.unreadable(filename, error) from error
        self._note_absent(filename)
        return None

    def _note_absent(self, filename: str) -> None:
        """In the hub's cache, as its client does unless a mirror answers, for use offline."""
        if filename == "config.json":
            return
        with suppress(OSError):
            repository = cast(Path, self.file("config.json")).parents[2]
            mark = repository / ".no_exist" / self.identity / filename
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()

    def unreadable(self, what: str, error: object) -> InputError:
        cause = str(error).strip().partition("\n")[0]
        return InputError(
            f"cannot read {what} of the encoder {self.name} ({cause}); download or save it again"
        )

    def read_json(self, filename: str) -> dict[str, Any]:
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

    def stored_tensors(self) -> dict[str, Callable[[], Floats]] | None:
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

    def stored_rows(self, name: str) -> StoredRows | None:
        """A matrix that is read as it is needed. Only the hub's files never change."""
        path = None if self.local else self.file("model.safetensors")
        for stored, entry in stored_entries(path).items() if path else ():
            if path and _bare(stored) == name:
                return StoredRows(path, entry)
        return None

    def tensors(self) -> dict[str, Callable[[], Floats]]:
        """A reader for each weight, by the name that it has without a task head around it."""
        if (stored := self.stored_tensors()) is not None:
            return stored
        from textmetrics.encoders.pretrained import load_model

        state = load_model(self, "float32").state_dict()
        return {_bare(name): tensor.numpy for name, tensor in state.items()}


def _cache_fault(error: BaseException) -> InputError | None:
    codes = (errno.EACCES, errno.EROFS, errno.ENOSPC, errno.ENOTDIR, errno.ENOENT, errno.EDQUOT)
    if not {getattr(each, "errno", None) for each in (error, error.__cause__)} & {*codes}:
        return None
    cause = str(error.__cause__ or error).partition("\n")[0]
    return InputError(
        f"the cache of models cannot be written ({cause}); set HF_HOME to a folder with room"
    )


def _follow_settings(backend: Any, settings: dict[str, Any]) -> bool:
    """As transformers does, let ``tokenizer_config.json`` overrule BERT's normaliser; if it did."""
    names = {"do_lower_case": "lowercase", "tokenize_chinese_chars": "handle_chinese_chars"}
    normalizer, changed = backend.normalizer, False
    for key in ("strip_accents", *names) if type(normalizer).__name__ == "BertNormalizer" else ():
        if key in settings and getattr(normalizer, names.get(key, key)) != settings[key]:
            setattr(normalizer, names.get(key, key), settings[key])
            changed = True
    return changed


def _as_floats(read: Callable[[str], NDArray[Any]], name: str) -> Floats:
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
        raise _cache_fault(error) or InputError(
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
    is_file = local and not path.is_dir()
    source = shared(
        ("source", name, identity),
        lambda: VectorFile(path, identity) if is_file else Model(name, identity, local),
    )
    if local:
        known_paths[identity] = path
    return source
