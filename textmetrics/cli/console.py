"""What the commands print. Results go to standard output, all else to standard error."""

import logging
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from textmetrics.core.terminal import printable


def note(message: str) -> None:
    """Print a message to standard error. It may quote users' text."""
    print(printable(message, multiline=True), file=sys.stderr, flush=True)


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
