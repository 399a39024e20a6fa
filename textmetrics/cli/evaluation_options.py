"""The options that ``correlate`` and ``compare`` share, and the printing of their results."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from textmetrics.cli import inputs
from textmetrics.cli.console import note
from textmetrics.core.errors import InputError

if TYPE_CHECKING:
    from textmetrics.evaluation import Comparison, Correlations

FORMATS = ("table", "json", "markdown", "latex")
_IN_ASCII = str.maketrans({"─": "-", "↓": "v"})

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
Pairs = Annotated[
    list[str] | None,
    typer.Option("--pair", metavar="PAIR", help="In a WMT folder, only this one. May be repeated."),
]
ReferenceNames = Annotated[
    list[str] | None,
    typer.Option(
        "--reference-name",
        metavar="NAME",
        help="In a WMT folder, such as refB, he-en.refB or all. May be repeated. [the first]",
    ),
]
Report = Annotated[
    Path | None, typer.Option(metavar="OUT.html", help="Also write a page with charts.")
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


def open_data(files: list[str] | None, reading: Sequence[Any], expected: Sequence[str]) -> Any:
    """A WMT folder, or else files of rows. ``reading`` is as ``open_inputs`` takes it."""
    from textmetrics.io.systems.wmt_folder import WmtFolder

    column, input_format, encoding, *for_tables = reading
    for folder in filter(None, (WmtFolder.at(name, encoding) for name in files or ())):
        if len(files or ()) > 1:
            raise InputError(f"{folder.root} is a whole test set; give it without other files")
        if any(option is not None for option in (column, input_format, *for_tables)):
            raise InputError(
                f"{folder.root} holds plain text; leave out --column, --input-format, "
                "--delimiter and --quotes"
            )
        return folder
    return inputs.open_inputs(files, *reading, expected=expected)


def check_writable(path: Path | None, files: list[str]) -> None:
    """Refuse now what would fail, or destroy an input, after all the scoring."""
    from textmetrics.io.targets import check_target

    if path is not None:
        check_target(path, [name for name in files if name == "-" or Path(name).exists()], True)


def print_result(result: Correlations | Comparison, format: str, report: Path | None) -> None:
    try:
        if format != "table":
            print(getattr(result, f"to_{format}")().rstrip("\n"))
        elif sys.stdout.isatty():
            from rich.console import Console

            Console().print(result, crop=False)
        else:
            print(str(result).translate({} if "utf" in sys.stdout.encoding.lower() else _IN_ASCII))
    finally:
        # A reader such as `head` may leave early; the report is still owed.
        if report is not None:
            result.to_html(report)
            note(f"wrote {report}")
