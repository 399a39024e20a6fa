"""``textmetrics score``."""

import gc
from contextlib import ExitStack
from enum import StrEnum
from typing import Annotated, Any

import typer

from textmetrics.cli import inputs, ray_options
from textmetrics.cli.console import note
from textmetrics.core.errors import InputError
from textmetrics.core.process import limit_threads

Parser = ray_options.Parser


class OnError(StrEnum):
    stop = "stop"
    skip = "skip"


def _text_files(flag: str, what: str) -> Any:
    return typer.Option(flag, metavar="FILE", help=f"A {what} on each line or row, in any format.")


def command(
    metrics: Annotated[
        list[str],
        typer.Option(
            "--metric", "-m", metavar="SPEC", help="Such as moverscore:preset=fast. Repeatable."
        ),
    ],
    files: inputs.Files = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .jsonl, .csv, .tsv or .parquet file; add .gz, .zst or .xz to compress. Or "
            "FOLDER/, for one output for each input file. Either may be a URI. [standard output]",
        ),
    ] = None,
    candidates: Annotated[list[str] | None, _text_files("--candidates", "candidate")] = None,
    references: Annotated[list[str] | None, _text_files("--references", "reference")] = None,
    sources: Annotated[list[str] | None, _text_files("--sources", "source")] = None,
    contexts: Annotated[list[str] | None, _text_files("--contexts", "context")] = None,
    num_refs: inputs.NumRefs = None,
    column: inputs.ColumnNames = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A column to copy to the output. Repeatable."),
    ] = None,
    details: Annotated[
        bool,
        typer.Option(
            "--details", help="Also write each row's details, such as the costliest spans."
        ),
    ] = False,
    on_error: Annotated[
        OnError, typer.Option(help="Stop at a bad row, or give it a null score and a reason.")
    ] = OnError.stop,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the last finished chunk or shard.")
    ] = False,
    overwrite: inputs.Overwrite = False,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="An option for every metric, as in idf=FILE."
        ),
    ] = None,
    device: Annotated[str | None, typer.Option(metavar="NAME", help="Such as cpu or cuda.")] = None,
    lang: inputs.Lang = None,
    threads: inputs.Threads = None,
    chunk_rows: Annotated[
        int | None,
        typer.Option(
            min=1, max=1_000_000, metavar="N", help="Rows scored and saved at a time. [by metric]"
        ),
    ] = None,
    ray: ray_options.Address = None,
    actors: ray_options.Actors = None,
    input_format: inputs.InputFormat = None,
    output_format: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT",
            help="jsonl, csv, tsv or parquet; for a folder also such as jsonl.gz. "
            "[by the output's name; parquet for a folder]",
        ),
    ] = None,
    encoding: inputs.Encoding = None,
    delimiter: inputs.Delimiter = None,
    quotes: inputs.Quotes = None,
    quiet: inputs.Quiet = False,
) -> None:
    """Score each row of a file, or each line of parallel text files."""
    limit_threads(threads)
    from textmetrics.cli.progress import progress
    from textmetrics.cli.results import Destination, print_summary
    from textmetrics.core.errors import BadRow
    from textmetrics.corpus.run import Run

    destination = Destination(output, output_format, resume, overwrite)
    stored = destination.stored
    texts = {
        "candidates": candidates,
        "references": references,
        "sources": sources,
        "contexts": contexts,
    }
    if any(texts.values()) and not (candidates or files):
        raise InputError("parallel text files need the candidates too; add --candidates FILE")
    source = inputs.open_inputs(
        *(files, column, input_format, encoding, delimiter, quotes),
        parallel=texts,
        num_refs=num_refs,
        expected=keep or (),
        ignore=stored.path if stored and stored.is_own else None,
    )
    destination.check(source)
    options: dict[str, Any] = dict(
        inputs.split_pair(s, "--set", "KEY=VALUE") for s in settings or ()
    )
    if "threads" in options:
        raise InputError("--set threads would not bound the whole run; give --threads")
    options |= {k: v for k, v in {"device": device, "threads": threads, "lang": lang}.items() if v}

    engine = ray_options.engine(ray, actors, threads, options.get("device"))
    with destination.reserved(), ExitStack() as stack:
        suite = engine.load(metrics, options)
        stack.enter_context(engine)
        # The collector would otherwise walk all of PyTorch's objects again every few chunks.
        gc.freeze()
        stack.callback(gc.unfreeze)
        shown = stack.enter_context(progress(not quiet))
        run = Run(source, suite, keep or (), on_error == "skip", chunk_rows, engine, shown, details)
        try:
            manifest = destination.fill(run)
        except BadRow as error:
            raise InputError(f"{error} (or pass --on-error skip)") from None
        finally:
            if stored and (saved := stored.left_to_resume()):
                note(f"{saved} are saved; --resume goes on from there")
    print_summary(manifest, destination, quiet)
