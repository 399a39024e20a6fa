"""The same few operations on a local file and on a URI, which goes through fsspec."""

from __future__ import annotations

import glob
import hashlib
import io
import os
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from textmetrics.core.errors import InputError
from textmetrics.core.storage import StrPath

_SCHEME = re.compile(r"[A-Za-z][\w+.:-]+://")
# A password may hold a slash, unlike a port. Outside the web, a lone `?` is a wildcard.
_USER = re.compile(r"(?<=://)(?:[^/:]*:(?!\d+/).*@|[^/]*@)")
_QUERY, _WEB_QUERY = re.compile(r"\?[\w.%-]+=.*"), re.compile(r"[?#].*")
_WEB = ("http://", "https://")
# An object appears there only when its upload is complete.
_OBJECT_STORES = ("s3://", "s3a://", "gs://", "gcs://", "az://", "abfs://", "abfss://")
_BLOCK_BYTES = 4 << 20


class StoreError(InputError):
    """A store failed or refused, which says nothing about the file's content."""


class Uri(str):
    """As text, it has no user, password or query, so it can stand in any message or manifest."""

    full: str
    query: str

    def __new__(cls, full: str) -> Uri:
        found = (_WEB_QUERY if full.startswith(_WEB) else _QUERY).search(full)
        query = found[0] if found else ""
        shown = _USER.sub("", full.removesuffix(query), 1)
        # A `?` before an `@` may be a password's, and then no part is known to be harmless.
        doubtful = "@" in query and _USER.search(full) and ":" in shown.partition("://")[2]
        uri = super().__new__(cls, shown.partition("://")[0] + "://..." if doubtful else shown)
        uri.full, uri.query = full, query
        return uri

    def __reduce__(self) -> tuple[Any, ...]:
        return Uri, (self.full,)


def locate(given: StrPath) -> str:
    """A :class:`Uri`, or a local path."""
    name = os.fspath(given)
    if isinstance(name, Uri) or not (scheme := _SCHEME.match(name)):
        return name
    if "::" in name.partition("/")[0] or re.search(r"::\w+://", name):
        raise InputError("chained URIs, with ::, are not supported; name the file in its store")
    return name[scheme.end() :] if scheme[0] in ("file://", "local://") else Uri(name)


def join(folder: str, name: str) -> str:
    if isinstance(folder, Uri):
        return Uri(f"{folder.full.removesuffix(folder.query).rstrip('/')}/{name}{folder.query}")
    return str(Path(folder, name))


def beside(name: str, suffix: str) -> str:
    if isinstance(name, Uri):
        return Uri(name.full.removesuffix(name.query) + suffix + name.query)
    return name + suffix


def is_within(name: str, place: str) -> bool:
    """Whether ``name`` is ``place`` or lies below it, also through links."""
    own, other = (
        re.sub("^s3a:", "s3:", n) if isinstance(n, Uri) else os.path.realpath(n)
        for n in (name, place)
    )
    return Path(own).is_relative_to(other)


@contextmanager
def _plain_errors(uri: Uri, verb: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each store has errors of its own
        # The library's message may quote any piece of the address.
        said = (str(error) if uri == uri.full else "") or type(error).__name__
        cure = (
            "install the fsspec package for it"
            if isinstance(error, ImportError)
            else "check the address, the credentials and the connection"
        )
        raise StoreError(f"cannot {verb} {uri}: {said}; {cure}") from None


@contextmanager
def _store(uri: Uri, verb: str = "read") -> Iterator[tuple[Any, str]]:
    import fsspec

    with _plain_errors(uri, verb):
        store, path = fsspec.url_to_fs(uri.full)
        store.invalidate_cache()  # other machines write there too
        yield store, path


class _RemoteFile(io.RawIOBase):
    def __init__(self, uri: Uri) -> None:
        self._uri = uri
        with _store(uri) as (store, path):
            # Several blocks are kept, since Parquet's columns are read in turns.
            cache = {"cache_type": "blockcache", "cache_options": {"maxblocks": 8}}
            self._file = store.open(path, "rb", block_size=_BLOCK_BYTES, **cache)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with _plain_errors(self._uri, "read"):
            self._file.seek(offset, whence)
            return self._file.tell()

    def readinto(self, buffer: Any) -> int:
        with _plain_errors(self._uri, "read"):
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        with suppress(AttributeError):  # it never opened
            self._file.close()
        super().close()


def open_file(name: str) -> io.BufferedReader:
    return io.BufferedReader(_RemoteFile(name)) if isinstance(name, Uri) else Path(name).open("rb")


def read_bytes(name: str) -> bytes | None:
    """All of a small file, or None if there is none."""
    if isinstance(name, Uri):
        with _store(name) as (store, path), suppress(FileNotFoundError):
            return store.cat_file(path)
        return None
    return Path(name).read_bytes() if Path(name).is_file() else None


def status(name: str) -> dict[str, Any] | None:
    """A file's ``size``, and a ``stamp`` that every write changes, if its store keeps one."""
    if not isinstance(name, Uri):
        if not Path(name).is_file():
            return None
        # A program can set a file's mtime back, but not its ctime.
        own = Path(name).stat()
        return {"size": own.st_size, "stamp": f"{own.st_ino}-{own.st_mtime_ns}-{own.st_ctime_ns}"}
    with _store(name) as (store, path), suppress(FileNotFoundError):
        if (info := store.info(path))["type"] == "file":
            # A web server's ETag is often only the size and the second of the last change.
            tag = None if name.startswith(_WEB) else info.get("ETag") or info.get("etag")
            return {"size": info["size"] or 0, "stamp": tag and tag.strip('"')}
    return None


def content_id(name: str) -> dict[str, str | None]:
    """The ``sha256`` of a file, or the ``etag`` of an object, which spares its download."""
    if isinstance(name, Uri) and (tag := (status(name) or {}).get("stamp")):
        return {"sha256": None, "etag": tag}
    with open_file(name) as file:
        return {"sha256": hashlib.file_digest(file, "sha256").hexdigest()}


def matches(pattern: str) -> dict[str, bool]:
    """What a name or a glob stands for, and whether each is a folder."""
    if not isinstance(pattern, Uri):
        if Path(pattern).exists():
            return {pattern: Path(pattern).is_dir()}
        found = glob.glob(str(Path(pattern).expanduser()), recursive=True)
        return {name: Path(name).is_dir() for name in sorted(found)}
    with _store(pattern) as (store, path):
        with suppress(FileNotFoundError):
            return {pattern: store.info(path)["type"] == "directory"}
        listed = store.glob(path, detail=True) if glob.has_magic(pattern) else {}
        start, has_path, _ = pattern.full.rpartition(path)
        names = {n: start + n if has_path else store.unstrip_protocol(n) for n in sorted(listed)}
        return {Uri(full): listed[name]["type"] == "directory" for name, full in names.items()}


def files_under(folder: str) -> list[str]:
    """At any depth, sorted, and relative to ``folder``."""
    if isinstance(folder, Uri):
        with _store(folder) as (store, path):
            found = (name.removeprefix(path).lstrip("/") for name in store.find(path))
            return sorted(name for name in found if name and not name.endswith("/"))
    paths = Path(folder).rglob("*")
    return sorted(str(path.relative_to(folder)) for path in paths if path.is_file())


def existing(folder: str, names: Sequence[str]) -> list[str]:
    """Those of ``names`` that are in ``folder``. A store is asked once."""
    listed = set(files_under(folder)) if isinstance(folder, Uri) else None
    return [n for n in names if (Path(folder, n).exists() if listed is None else n in listed)]


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def publish(file: Path, name: str) -> None:
    """Move ``file`` so that it appears whole or not at all. Locally, both are on one disk."""
    if not isinstance(name, Uri):
        _sync(file)
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        file.replace(name)
        _sync(Path(name).parent)
        return
    if name.startswith(_WEB):
        raise InputError(f"cannot write {name}: the web is only read; name a file or a bucket")
    with _store(name, "write") as (store, path):
        if name.startswith(_OBJECT_STORES):
            store.put_file(str(file), path)
        else:
            store.makedirs(folder := path.rpartition("/")[0], exist_ok=True)
            store.put_file(str(file), scratch := f"{folder}/.{secrets.token_hex(4)}.part")
            store.mv(scratch, path)
    file.unlink()


def remove(name: str) -> None:
    if not isinstance(name, Uri):
        Path(name).unlink(missing_ok=True)
    elif status(name):
        with _store(name, "delete") as (store, path), suppress(FileNotFoundError):
            store.rm_file(path)
