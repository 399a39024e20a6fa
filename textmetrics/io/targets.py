"""Where a command may write, and in which formats."""

import os
import re
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from textmetrics.core.errors import InputError
from textmetrics.io.paths import STDIN
from textmetrics.io.stores import Uri, is_within, status
from textmetrics.io.writers import (
    OUTPUT_FORMATS,
    CompressingWriter,
    CsvWriter,
    JsonLinesWriter,
    Writer,
)


def refuse_input(output: str, found: os.stat_result, inputs: Sequence[str]) -> None:
    """Links and redirections count: files are compared, not names."""
    local = [name for name in inputs if not isinstance(name, Uri)]
    for name in local if stat.S_ISREG(found.st_mode) else ():
        if os.path.samestat(found, os.fstat(0) if name == STDIN else Path(name).stat()):
            raise InputError(f"{output} is an input of this run; name another output")


def check_target(path: Path | str, inputs: Sequence[str], overwrite: bool) -> None:
    """Refuse to write where no file can be, over an input, or over anything else unasked."""
    if not isinstance(path, Uri):
        _check_local(Path(path), inputs)
    elif any(is_within(name, path) for name in inputs):
        raise InputError(f"{path} is an input of this run; name another output")
    if not overwrite and (status(path) if isinstance(path, Uri) else Path(path).exists()):
        raise InputError(f"{path} exists; pass --overwrite, or name another output")


def _check_local(path: Path, inputs: Sequence[str]) -> None:
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder; name a file")
    if not path.parent.is_dir():
        if re.match(r"\w\w+:/", str(path)):  # what Path makes of a URI
            raise InputError("only `score` writes to a URI; name a local file, and upload it")
        raise InputError(f"cannot write {path}: there is no folder {path.parent}; create it")
    if path.exists():
        refuse_input(str(path), path.stat(), inputs)


def check_output_format(format: str, compression: str | None) -> None:
    if format not in OUTPUT_FORMATS:
        raise InputError(f"cannot write {format!r}; write {', '.join(OUTPUT_FORMATS)}")
    if format == "parquet" and compression:
        raise InputError("Parquet is compressed inside; end the output's name with .parquet")


def make_writer(
    format: str, compression: str | None, kinds: Mapping[str, str], types: Mapping[str, Any]
) -> Writer:
    """``types`` are the Arrow types of those carried columns that have one."""
    if format == "parquet":
        from textmetrics.io.write_parquet import ParquetWriter

        return ParquetWriter(kinds, types)
    delimiter = "\t" if format == "tsv" else ","
    writer = JsonLinesWriter(kinds) if format == "jsonl" else CsvWriter(kinds, delimiter)
    return CompressingWriter(writer, compression) if compression else writer
