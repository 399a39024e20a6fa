"""From the names on a command line to files, and what a name says of its file."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from textmetrics.core.errors import InputError
from textmetrics.core.storage import StrPath
from textmetrics.io import stores

log = logging.getLogger(__name__)

STDIN = "-"
MANIFEST_SUFFIX = ".manifest.json"
STATE_SUFFIX = ".partial"
# In an output folder. Arrow, Spark and others pass over names that begin so.
FOLDER_MANIFEST = "_manifest.json"
FOLDER_STATE = "_textmetrics"

COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".xz": "xz", ".bz2": "bzip2"}
_SUFFIXES = {
    "jsonl": ".jsonl .ndjson",
    "json": ".json",
    "csv": ".csv",
    "tsv": ".tsv .tab",
    "parquet": ".parquet .pq",
    "arrow": ".arrow .feather",
    "xlsx": ".xlsx .xlsm .xls .ods",
    "sgml": ".sgm .sgml",
    "xml": ".xml",
}
FORMATS = {suffix: format for format, own in _SUFFIXES.items() for suffix in own.split()}


def kind_of(path: StrPath) -> tuple[str | None, str | None]:
    """The format and the compression that a file's name states."""
    name = Path(Path(path).name.lower())
    compression = COMPRESSIONS.get(name.suffix)
    return FORMATS.get(Path(name.stem).suffix if compression else name.suffix), compression


def suffix_of(format: str, compression: str | None) -> str:
    packed = (suffix for suffix, own in COMPRESSIONS.items() if own == compression)
    return f".{format}{next(packed, '')}"


def expand(patterns: Sequence[StrPath], ignore: str | None = None) -> list[str]:
    """The files that names, globs and folders stand for, here or at a URI, sorted by path.

    What is at ``ignore`` is left out of globs and folders: a run's own result is not its input.
    """
    files: list[str] = []
    for pattern in map(stores.locate, patterns):
        found = {STDIN: False} if pattern == STDIN else stores.matches(pattern)
        matches = [
            match
            for match, is_folder in found.items()
            # `**` lists the files of a folder as well as the folder.
            if match == pattern or not (_is_bookkeeping(match) or ("**" in pattern and is_folder))
        ]
        if not matches:
            raise InputError(f"there is no file {pattern}; check the path")
        own = [name for m in matches for name in (_in_folder(m) if found[m] else [m])]
        if ignore and not stores.is_within(pattern, ignore):
            own = [name for name in own if not stores.is_within(name, ignore)]
        files += own
    return files


def _is_bookkeeping(name: str) -> bool:
    path = Path(name)
    return (
        path.name.endswith((MANIFEST_SUFFIX, STATE_SUFFIX))
        or path.parent.name.endswith(STATE_SUFFIX)
        or path.name == FOLDER_MANIFEST
        or FOLDER_STATE in path.parts
    )


def _saved_dataset(folder: str, names: Sequence[str]) -> list[str]:
    """The shards of what ``datasets`` saved in a folder, if it did."""
    if "dataset_dict.json" in names:
        splits = [name.split("/")[0] for name in names if name.partition("/")[2] == "state.json"]
        if len(splits) != 1:
            raise InputError(
                f"{folder} holds the splits {', '.join(splits)}; name the folder of one"
            )
        folder = stores.join(folder, splits[0])
    state = stores.read_bytes(stores.join(folder, "state.json"))
    try:
        shards = json.loads(state or "")["_data_files"]
        return [stores.join(folder, shard["filename"]) for shard in shards]
    except (ValueError, KeyError, TypeError):
        return []


def _in_folder(folder: str) -> list[str]:
    if shards := _saved_dataset(folder, names := stores.files_under(folder)):
        return shards
    visible = [
        stores.join(folder, name)
        for name in names
        if not _is_bookkeeping(name)
        and not any(part.startswith((".", "_", "~$")) for part in name.split("/"))
    ]
    files = [name for name in visible if kind_of(name)[0]]
    files = files or [name for name in visible if ".txt" in Path(name).suffixes]
    if not files:
        raise InputError(
            f"the folder {folder} holds no {', '.join(FORMATS)} or .txt file; name the files"
        )
    if others := sorted(set(visible) - set(files)):
        log.info(f"{folder}: left out {len(others)} file(s) of other kinds, such as {others[0]}")
    return files


def is_stream(path: str) -> bool:
    """Whether ``path`` can be read only once, as standard input and pipes can."""
    return path == STDIN or not (isinstance(path, stores.Uri) or Path(path).is_file())


def display_name(path: str) -> str:
    return "standard input" if path == STDIN else os.fsencode(path).decode(errors="replace")
