"""The options that every command that reads files takes, and the source that they describe."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from textmetrics.core.errors import InputError

if TYPE_CHECKING:
    from textmetrics.io.inputs import Inputs

Files = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="FILE...",
        help="JSON Lines, JSON, CSV, TSV, Excel, Parquet, Arrow or WMT's XML, compressed or not; "
        "globs, folders, URIs such as s3://BUCKET/KEY, or - for standard input.",
        show_default=False,
    ),
]
ColumnNames = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="FIELD=NAME",
        help="The column that holds a field, as in candidate=answer, or a path into one, "
        "as in candidate=out.choices.0.text. Repeat for more references.",
    ),
]
InputFormat = Annotated[
    str | None,
    typer.Option(metavar="FORMAT", help="Such as jsonl, csv or text. [detected]"),
]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="Such as cp1252. [detected]")]
Delimiter = Annotated[
    str | None,
    typer.Option(metavar="CHARACTER", help="Between cells, `tab` or `space`. [detected]"),
]
Quotes = Annotated[
    bool | None,
    typer.Option(
        "--quotes/--no-quotes",
        help="Whether quotation marks enclose cells or are text. [detected]",
        show_default=False,
    ),
]
NumRefs = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="References on each line of a text file, between tabs."),
]
Threads = Annotated[
    int | None, typer.Option(metavar="N", help="The most threads to use. [every CPU]")
]
Lang = Annotated[
    str | None,
    typer.Option(metavar="CODE", help="The candidates' language, such as zh, or a pair: en-zh."),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print no progress and no summary.")]


def split_pair(pair: str, option: str, example: str) -> tuple[str, str]:
    key, _, value = pair.partition("=")
    if not key or not value:
        raise InputError(f"cannot read {option} {pair}; write it as {option} {example}")
    return key, value


def _check_field(field: str) -> None:
    known = {"candidates", "references", "sources", "contexts", "id", "texts"}
    if field in known:
        return
    from textmetrics.contract.registry import field_names, metric_kinds
    from textmetrics.core.options import suggest

    if field not in (known := known | field_names(metric_kinds())):
        names = sorted(name.removesuffix("s") for name in known)
        word = field.removesuffix("s")
        raise InputError(
            f"--column names the field {word!r}, but no metric reads one{suggest(word, names)}; "
            f"give one of {', '.join(names)}"
        )


def open_inputs(
    files: Sequence[str] | None,
    columns: Sequence[str] | None = None,
    input_format: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    quotes: bool | None = None,
    *,
    parallel: Mapping[str, Sequence[str] | None] | None = None,
    expected: Sequence[str] = (),
    num_refs: int | None = None,
    ignore: str | None = None,
) -> Inputs:
    """The source that the options above describe, in their order."""
    from textmetrics.io.columns import field_name
    from textmetrics.io.inputs import Inputs

    chosen: dict[str, list[str]] = {}
    for pair in columns or ():
        field, name = split_pair(pair, "--column", "candidate=NAME")
        _check_field(field_name(field))
        chosen.setdefault(field_name(field), []).append(name)
    texts = {field: paths for field, paths in (parallel or {}).items() if paths}
    piped = not texts and not os.isatty(0)
    return Inputs(
        files or (["-"] if piped else []),
        texts,
        columns=chosen,
        expected=expected,
        format=input_format,
        encoding=encoding,
        delimiter=delimiter,
        quotes=quotes,
        num_refs=num_refs,
        ignore=ignore,
    )
