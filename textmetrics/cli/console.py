"""What the commands print. Results go to standard output, all else to standard error."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from textmetrics.core.terminal import printable


def note(message: str) -> None:
    """Print a message to standard error. It may quote users' text."""
    try:
        print(printable(message, multiline=True), file=sys.stderr, flush=True)
    except OSError:  # a log that is full must not end the work
        discard(2)


def discard(descriptor: int) -> None:
    """Drop what is written there from now on, also what Python flushes as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def mend_streams() -> None:
    """Make every character printable, and keep a file from taking a closed stream's place."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            # Writing results to a closed output stays an error.
            os.dup2(
                os.open(os.devnull, os.O_WRONLY if descriptor == 2 else os.O_RDONLY), descriptor
            )
            setattr(sys, name, open(descriptor, "w" if descriptor else "r"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


class _NoteHandler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        self.show(record.getMessage())

    def show(self, message: str) -> None:
        if message not in self._shown:
            self._shown.add(message)
            note(message)


@contextmanager
def notes_on_standard_error() -> Iterator[None]:
    """Print each warning, and each line that the package logs, plainly and once."""
    logger, handler = logging.getLogger("textmetrics"), _NoteHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: handler.show(f"warning: {message}")
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns to standard output. Floats get four decimals."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell_text(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def cell_text(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.4f}" if isinstance(value, float) else printable(str(value))
