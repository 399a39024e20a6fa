"""``textmetrics explain``."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from textmetrics.cli import inputs
from textmetrics.cli.console import note
from textmetrics.cli.evaluation_options import check_writable
from textmetrics.core.errors import InputError
from textmetrics.core.process import limit_threads


def _text(help: str) -> Any:
    return typer.Option(metavar="TEXT", help=help)


def command(
    files: inputs.Files = None,
    metric: Annotated[
        str, typer.Option("--metric", "-m", metavar="SPEC", help="The metric to explain.")
    ] = "moverscore",
    candidate: Annotated[str | None, _text("The text that is scored.")] = None,
    reference: Annotated[list[str] | None, _text("A reference. May be repeated.")] = None,
    source: Annotated[list[str] | None, _text("A source document. May be repeated.")] = None,
    context: Annotated[list[str] | None, _text("A turn of the context. May be repeated.")] = None,
    id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="Explain the row of FILE with this id.")
    ] = None,
    row: Annotated[
        int | None, typer.Option(metavar="N", help="Explain the Nth row of FILE, from 1.")
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Also write a web page.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Also draw it: .png, .svg or .pdf.")
    ] = None,
    lang: inputs.Lang = None,
    threads: inputs.Threads = None,
    column: inputs.ColumnNames = None,
    input_format: inputs.InputFormat = None,
    encoding: inputs.Encoding = None,
    delimiter: inputs.Delimiter = None,
    quotes: inputs.Quotes = None,
) -> None:
    """Show why one text got its score. Give the texts, or a file and one of its rows."""
    from rich.console import Console

    from textmetrics.contract.registry import load_one
    from textmetrics.evaluation.scoring import fit_once, placed
    from textmetrics.io.rated import RatedRows

    reading = column, input_format, encoding, delimiter, quotes
    fields: dict[str, Any] = {"references": reference, "sources": source, "contexts": context}
    if files and (candidate is not None or any(fields.values())):
        raise InputError("give either a file or --candidate with its texts, not both")
    if not files and (candidate is None or any(o is not None for o in (id, row, *reading))):
        raise InputError(
            "give --candidate TEXT with --reference TEXT, or a file with --id or --row"
        )
    for path in (html, plot):
        check_writable(path, files or [])
    limit_threads(threads)
    if files:
        rows = RatedRows.of(inputs.open_inputs(files, *reading))
        ids = rows.labels(rows.read.choice.chosen.get("id", ["id"])[0]) if id else []
        chosen = rows.take([_choose_row(len(rows), id, row, ids)])
        # As in `score`, weights that are fitted on references see those of the whole file.
        (loaded,) = fit_once([load_one(metric, threads=threads, lang=lang)], rows)
        columns = chosen.fields(["candidates", *loaded.needs], loaded.optional)
        fields = {name: values[0] for name, values in columns.items()}
        with placed(chosen.place):
            explanation = loaded.explain(fields.pop("candidates"), **fields)
    else:
        explanation = load_one(metric, threads=threads, lang=lang).explain(
            candidate or "", **fields
        )

    if html is not None:
        explanation.to_html(html)
        note(f"wrote {html}")
    if plot is not None:
        explanation.plot(plot)
        note(f"wrote {plot}")
    if sys.stdout.isatty():
        Console().print(explanation, crop=False)
    else:
        print(explanation)


def _choose_row(count: int, id: str | None, row: int | None, ids: list[str | None]) -> int:
    if id is not None and row is None:
        if ids.count(id) != 1:
            raise InputError(f"{ids.count(id)} rows have the id {id!r}; check it, or use --row")
        return ids.index(id)
    if id is None and row is None and count == 1:
        return 0
    if id is not None or row is None or not 1 <= row <= count:
        raise InputError(f"choose one row, with either --id or --row from 1 to {count}")
    return row - 1
