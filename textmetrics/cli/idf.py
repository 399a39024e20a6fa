"""``textmetrics idf fit`` and ``merge``."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from textmetrics.cli import inputs, ray_options
from textmetrics.cli.console import note
from textmetrics.core.errors import InputError
from textmetrics.core.process import limit_threads

if TYPE_CHECKING:
    from textmetrics.embedders.idf import Idf

_CHUNK_ROWS = 16384

command = typer.Typer(help="Make the tables of word weights that metrics take as idf=FILE.")

Output = Annotated[
    Path, typer.Option("--output", "-o", metavar="FILE", help="The table, in safetensors format.")
]


def _save(table: "Idf", output: Path, quiet: bool) -> None:
    table.save(output)
    if not quiet:
        note(f"{table.documents:,} texts in {output} (sha256:{table.digest})")


@command.command(cls=ray_options.Parser)
def fit(
    output: Output,
    files: inputs.Files = None,
    encoder: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The model, folder or vector file whose words to count."),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            "--metric", "-m", metavar="SPEC", help="Count as this metric does. [moverscore]"
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A column to count. Repeatable. [references, or text]"),
    ] = None,
    overwrite: inputs.Overwrite = False,
    threads: inputs.Threads = None,
    ray: ray_options.Address = None,
    actors: ray_options.Actors = None,
    input_format: inputs.InputFormat = None,
    encoding: inputs.Encoding = None,
    delimiter: inputs.Delimiter = None,
    quotes: inputs.Quotes = None,
    quiet: inputs.Quiet = False,
) -> None:
    """Count in how many texts each word piece occurs. Plain text has one text on each line."""
    limit_threads(threads)
    from textmetrics.cli.progress import progress
    from textmetrics.contract.registry import load_one
    from textmetrics.corpus.chunks import Chunks
    from textmetrics.corpus.word_counts import Vocabulary, count_words
    from textmetrics.io.targets import check_target

    if encoder and metric:
        raise InputError("--encoder and --metric both choose the vocabulary; give one")
    columns = [f"text={name}" for name in column or ()]
    source = inputs.open_inputs(files, columns, input_format, encoding, delimiter, quotes)
    check_target(output, source.files, overwrite)
    engine = ray_options.engine(ray, actors, threads)
    vocabulary = Vocabulary(encoder) if encoder else Vocabulary.of(load_one(metric or "moverscore"))
    with ExitStack() as stack:
        stack.enter_context(engine)
        if engine.needs_rereading:
            source = stack.enter_context(source.rereadable())
        chunks = Chunks(source, _CHUNK_ROWS, ["texts"])
        table = count_words(
            vocabulary, chunks, "texts", engine, stack.enter_context(progress(not quiet))
        )
    _save(table, output, quiet)


@command.command()
def merge(
    tables: Annotated[list[str], typer.Argument(metavar="TABLE...", show_default=False)],
    output: Output,
    overwrite: inputs.Overwrite = False,
    quiet: inputs.Quiet = False,
) -> None:
    """Add up tables that were fitted on different texts with one vocabulary."""
    from textmetrics.embedders.idf import Idf
    from textmetrics.io.paths import expand
    from textmetrics.io.targets import check_target

    first, *rest = expand(tables)
    check_target(output, [first, *rest], overwrite)
    _save(sum(map(Idf.load, rest), Idf.load(first)), output, quiet)
