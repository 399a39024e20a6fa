"""The options that ``correlate`` and ``compare`` share, and the printing of their results."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from textmetrics.core.errors import InputError

if TYPE_CHECKING:
    from textmetrics.evaluation import Comparison, Correlations

FORMATS = ("table", "json", "markdown", "latex")

Metrics = Annotated[
    list[str] | None,
    typer.Option("--metric", "-m", metavar="SPEC", help="A metric to run. May be repeated."),
]
ScoreColumns = Annotated[
    list[str] | None,
    typer.Option("--scores", metavar="COLUMN", help="Ready scores from any tool. May be repeated."),
]
LowerIsBetter = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="One of --scores that falls as quality rises."),
]
System = Annotated[str | None, typer.Option(metavar="COLUMN", help="System names. [system]")]
Item = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Which document a row is for. [doc_id]")
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=VALUE", help="Keep only these rows; != drops them instead."),
]
Resamples = Annotated[int, typer.Option(metavar="N", help="Bootstrap draws; 0 for none.")]
Confidence = Annotated[float, typer.Option(metavar="SHARE", help="What intervals cover.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Seeds every random draw.")]
Format = Annotated[
    str | None,
    typer.Option("--format", "-f", metavar="FORMAT", help=f"{', '.join(FORMATS)}. [table]"),
]
Json = Annotated[bool, typer.Option("--json", help="Short for --format json.")]


def choose_format(format: str | None, as_json: bool) -> str:
    if format not in (None, *FORMATS):
        raise InputError(f"there is no format {format!r}; choose from {', '.join(FORMATS)}")
    if as_json and format not in (None, "json"):
        raise InputError(f"--json and --format {format} disagree; give only one")
    return "json" if as_json else format or "table"


def check_writable(path: Path | None, inputs: list[str]) -> None:
    """Refuse now what would fail, or destroy an input, after all the scoring."""
    from textmetrics.corpus.targets import check_target

    if path is not None:
        check_target(path, [name for name in inputs if name == "-" or Path(name).exists()], True)


def print_result(result: Correlations | Comparison, format: str) -> None:
    if format != "table":
        print(getattr(result, f"to_{format}")().rstrip("\n"))
    elif sys.stdout.isatty():
        from rich.console import Console

        Console().print(result, crop=False)
    else:
        print(result)
