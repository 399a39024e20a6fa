"""``textmetrics train``."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from textmetrics.cli import inputs
from textmetrics.cli.console import note, print_table
from textmetrics.core.errors import InputError
from textmetrics.core.process import limit_threads


def _setting(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False)


def command(
    metric: Annotated[str, typer.Argument(help="Such as grade, union, factcc or bleurt.")],
    files: inputs.Files = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="DIR", help="For the checkpoint and its card."),
    ] = None,
    recipe: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Such as paper, the published sizes. [one for a CPU]"),
    ] = None,
    valid: Annotated[
        list[str] | None, _setting("Rows to validate on. [a share of the data]", "FILE")
    ] = None,
    encoder: Annotated[str | None, _setting("The model to start from.", "NAME")] = None,
    graph: Annotated[str | None, _setting("A graph store, or none.", "DIR")] = None,
    human: Annotated[str | None, _setting("The ratings to learn.", "ASPECT")] = None,
    epochs: Annotated[float | None, _setting("Passes over the data.", "N")] = None,
    steps: Annotated[int | None, _setting("Steps, in place of --epochs.", "N")] = None,
    seed: Annotated[int | None, _setting("[0]", "N")] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change any of the recipe's settings."),
    ] = None,
    show: Annotated[
        bool, typer.Option("--show-settings", help="Print the settings, and do not train.")
    ] = False,
    device: Annotated[str, typer.Option(metavar="NAME", help="Such as cuda.")] = "cpu",
    threads: inputs.Threads = None,
    columns: inputs.ColumnNames = None,
    input_format: inputs.InputFormat = None,
    encoding: inputs.Encoding = None,
    delimiter: inputs.Delimiter = None,
    quotes: inputs.Quotes = None,
    overwrite: inputs.Overwrite = False,
    quiet: inputs.Quiet = False,
) -> None:
    """Train a learned metric. The same command resumes a run that was stopped."""
    named = {"encoder": encoder, "graph": graph, "human": human}
    settings: dict[str, Any] = {**named, "epochs": epochs, "steps": steps, "seed": seed}
    for pair in changes or ():
        key, value = inputs.split_pair(pair, "--set", "rate=0.001")
        if settings.get(key := key.replace("-", "_")) is not None:
            raise InputError(f"{key} is given twice; give it once")
        settings[key] = value
    if out is None and not show:
        raise InputError("there is nowhere to put the checkpoint; give --out DIR")

    limit_threads(threads)
    from textmetrics.training.run import settings_of, train

    chosen = settings_of(metric, recipe, settings)
    if show or out is None:
        print_table(["setting", "value"], ([k, str(v)] for k, v in vars(chosen).items()))
        return
    if quiet:
        logging.getLogger("textmetrics").setLevel(logging.WARNING)
    reading = columns, input_format, encoding, delimiter, quotes
    train(
        metric,
        inputs.open_inputs(files, *reading),
        out,
        recipe=recipe,
        valid=inputs.open_inputs(valid, *reading) if valid else None,
        device=device,
        threads=threads,
        overwrite=overwrite,
        **settings,
    )
    if not quiet:
        note(f"trained; to score with it, give --metric {metric}:checkpoint={out}")
