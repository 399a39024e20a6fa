"""Where ``score`` puts its rows, and the summary that follows them."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from textmetrics.cli.console import note, print_table
from textmetrics.core.errors import InputError
from textmetrics.core.terminal import printable
from textmetrics.corpus.folder import OutputFolder
from textmetrics.corpus.output import OutputFile
from textmetrics.corpus.run import Manifest, Run
from textmetrics.corpus.scoring import Scored
from textmetrics.io.inputs import Inputs
from textmetrics.io.paths import kind_of
from textmetrics.io.stores import locate
from textmetrics.io.targets import check_output_format, make_writer, refuse_input
from textmetrics.io.writers import FIGURE, FLAGS, OUTPUT_FORMATS, as_cell

_CELL_WIDTH = 200


class Destination:
    """A file, a folder, a pipe or the terminal. What is wrong with it is refused before work."""

    def __init__(self, path: str | None, format: str | None, resume: bool, overwrite: bool) -> None:
        self._path = None if not path or path in ("-", "/dev/stdout") else locate(path)
        name = self._path or ""
        named, self._compression = kind_of(name)
        streamed = not name or Path(name).is_fifo() or Path(name).is_char_device()
        if streamed and (resume or overwrite):
            raise InputError("--resume and --overwrite need an output file; name one with -o")
        if resume and overwrite:
            raise InputError("--resume keeps earlier work and --overwrite drops it; pass one")
        self.stored: OutputFile | OutputFolder | None = None
        if name.endswith("/") or (name and not named and Path(name).is_dir()):
            self.stored = OutputFolder(name, resume=resume, overwrite=overwrite)
            named, self._compression = kind_of(f"shard.{format or 'parquet'}")
            format = named or format
        elif not streamed:
            self.stored = OutputFile(name, resume=resume, overwrite=overwrite)
        if self.stored and not format and named not in OUTPUT_FORMATS:
            raise InputError(
                f"cannot tell the format of {name}; end its name with .jsonl, .csv, .tsv or "
                ".parquet, or with / for a folder, or give --output-format"
            )
        self._stdout = sys.stdout
        self._table = not self._path and not format and sys.stdout.isatty()
        self._format = format or named or "jsonl"
        check_output_format(self._format, self._compression)
        if streamed and self._format == "parquet":
            raise InputError("Parquet cannot be streamed; name a file with -o")

    def check(self, source: Inputs) -> None:
        if isinstance(self.stored, OutputFolder):
            self.stored.check(source)
        elif self.stored:
            self.stored.check(source.files)
        elif not self._path:
            refuse_input("standard output", os.fstat(self._stdout.fileno()), source.files)

    def reserved(self) -> AbstractContextManager[Any]:
        """Keep other output out of a pipe of rows: Ray prints there when a worker dies."""
        return nullcontext() if self._stdout.isatty() else redirect_stdout(sys.stderr)

    def fill(self, run: Run) -> Manifest:
        if isinstance(self.stored, OutputFolder):
            return run.to_folder(self.stored, self._format, self._compression)
        if self.stored:
            return run.to_file(self.stored, self._format, self._compression)
        if self._table:
            sets = {name for name, metric in run.suite.items() if metric.set_level}
            return run.to_stream(partial(_open_table, sets))
        with ExitStack() as stack:
            name = self._path or self._stdout.fileno()
            stream = stack.enter_context(open(name, "wb", closefd=bool(self._path)))
            on_terminal = stream.isatty()

            def put(data: bytes) -> None:
                if on_terminal:
                    text = data.decode().replace("\r\n", "\n")
                    cells = [printable(part, multiline=True) for part in text.split("\t")]
                    print("\t".join(cells), end="")
                else:
                    stream.write(data)
                    stream.flush()

            def open_writer(kinds: dict[str, str]) -> Callable[[Scored], None]:
                writer = make_writer(self._format, self._compression, kinds, {})
                put(writer.start())
                return lambda scored: put(writer.encode(scored.columns))

            return run.to_stream(open_writer)


def _table_cell(kind: str, value: Any) -> object:
    if kind == FIGURE:
        return None if math.isnan(value) else float(value)
    text = " ".join(value) if kind == FLAGS else as_cell(value)
    return text and printable(text, width=_CELL_WIDTH)


def _open_table(set_level: set[str], kinds: dict[str, str]) -> Callable[[Scored], None]:
    shown = 0

    def show(scored: Scored) -> None:
        nonlocal shown
        numbers = range(shown + 1, shown + scored.tally.rows + 1)
        shown += len(numbers)
        columns: dict[str, Any] = {} if "id" in kinds else {"row": numbers}
        for name, column in scored.columns.items():
            cells = [_table_cell(kinds[name], value) for value in column]
            # Columns of flags and errors are mostly empty, and a terminal is narrow.
            if (kinds[name] == FIGURE and name not in set_level) or any(cells):
                columns[name] = cells
        if columns.keys() - {"row", "id"}:
            print_table(list(columns), zip(*columns.values(), strict=True))

    return show


def print_summary(manifest: Manifest, destination: Destination, quiet: bool) -> None:
    """The corpus figures and signatures, unless ``quiet``, and the warnings in any case."""
    rows = manifest["rows"]
    if not quiet:
        place = f" in {destination.stored.name}" if destination.stored else ""
        note(f"{rows:,} row{'s' * (rows != 1)}{place}")
    for name, metric in manifest["metrics"].items():
        # Without a manifest, a set-level metric's result stands nowhere else.
        if not quiet or ("parts" in metric and not destination.stored):
            corpus = "none" if metric["corpus"] is None else f"{metric['corpus']:.4f}"
            parts = "".join(f", {part} {x:.4f}" for part, x in metric.get("parts", {}).items())
            note(f"{name}: {corpus}{parts}\n  {metric['signature']}")
    for name, metric in manifest["metrics"].items():
        for flag, count in metric["flags"].items():
            if count:
                note(f"warning: {name}: {count:,} of {rows:,} rows are flagged {flag!r}")
    if manifest["skipped"]:
        note(
            f"warning: {manifest['skipped']:,} of {rows:,} rows were skipped; "
            f"the first is {manifest['first_skipped']}"
        )
    if not rows:
        note("warning: the input has no rows")
