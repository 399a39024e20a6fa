"""Which files hold systems' outputs, what the systems are called, and their rows."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any

from textmetrics.core.errors import InputError
from textmetrics.io.blocks import Block
from textmetrics.io.columns import Header
from textmetrics.io.paths import FORMATS, expand, kind_of

log = logging.getLogger(__name__)

_TEXT_FIELDS = ("candidates", "references", "sources", "contexts")


def visible_files(folder: Path) -> list[Path]:
    found = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in found if path.is_file() and not path.name.startswith((".", "~$"))]


def uncompressed(path: Path) -> Path:
    return path.with_suffix("") if kind_of(path)[1] else path


def _extension(path: Path) -> str:
    """Empty for the end of a name such as gpt-3.5."""
    suffix = uncompressed(path).suffix
    return suffix if suffix[1:].isalpha() else ""


def system_files(given: str, others: Sequence[str]) -> list[str]:
    """The files of a glob, or those of a folder's commonest kind, without the ``others``."""
    folder, taken = Path(given), {Path(name).resolve() for name in expand(others)}
    files = visible_files(folder) if folder.is_dir() else list(map(Path, expand([given])))
    files = [path for path in files if path.resolve() not in taken]
    if not files:
        raise InputError(f"{given} holds no system's output; put a file there for each system")
    usual, count = Counter(map(_extension, files)).most_common(1)[0]
    # In out.greedy and out.beam, the ends name the systems.
    if folder.is_dir() and 1 < count < len(files):
        left_out = [path.name for path in files if _extension(path) != usual]
        log.info(f"{given}: left out {len(left_out)} file(s) of other kinds, such as {left_out[0]}")
        files = [path for path in files if _extension(path) == usual]
    return list(map(str, files))


def system_names(files: Sequence[str]) -> list[str]:
    """The files' names without their extension; where those repeat, as much as tells them apart."""
    paths = list(map(Path, files))
    known = {".txt", *FORMATS}
    if len(found := {_extension(path).lower() for path in paths}) == 1:
        known |= found - {""}
    bare = [
        uncompressed(path).stem if _extension(path).lower() in known else uncompressed(path).name
        for path in paths
    ]
    for names in (bare, [path.name for path in paths], list(files)):
        if len(set(names)) == len(files):
            return names
    raise InputError("a system's file is named twice; give each once")


def system_block(place: str, unit: str, columns: Mapping[str, Any], cure: str = "") -> Block:
    """One system's rows. A column that is a string stands for every row."""
    count = len(columns["candidates"])
    fixed = {field: [field] for field in _TEXT_FIELDS if field in columns}
    cells = (repeat(own, count) if isinstance(own, str) else own for own in columns.values())
    records = list(map(dict, map(zip, repeat(list(columns)), zip(*cells, strict=True))))
    header = Header(place, list(columns), cure=cure, fixed=fixed)
    return Block(header, records, list(range(1, count + 1)), unit=unit)
