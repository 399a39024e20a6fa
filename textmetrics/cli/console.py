"""What the commands print. Results go to standard output, all else to standard error."""

import sys
from collections.abc import Iterable, Sequence

from textmetrics.core.terminal import printable


def note(message: str) -> None:
    """Print a message to standard error. It may quote users' text."""
    print(printable(message, multiline=True), file=sys.stderr, flush=True)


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
