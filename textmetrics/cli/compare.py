"""``textmetrics compare``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from textmetrics.cli import evaluation_options as shared
from textmetrics.cli import inputs
from textmetrics.core.errors import InputError
from textmetrics.core.process import limit_threads


def _lines(what: str) -> Any:
    return typer.Option(metavar="FILE", help=f"{what}, one a line. May be repeated.")


def command(
    files: inputs.Files = None,
    metric: shared.Metrics = None,
    candidates: Annotated[list[str] | None, _lines("A system's outputs")] = None,
    references: Annotated[list[str] | None, _lines("References")] = None,
    sources: Annotated[list[str] | None, _lines("Sources")] = None,
    contexts: Annotated[list[str] | None, _lines("Contexts")] = None,
    scores: shared.ScoreColumns = None,
    lower_is_better: shared.LowerIsBetter = None,
    system: shared.System = None,
    item: shared.Item = None,
    where: shared.Where = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="SYSTEM", help="Test the others against this one only.")
    ] = None,
    resamples: shared.Resamples = 1000,
    trials: Annotated[int, typer.Option(metavar="N", help="Randomisation draws.")] = 10_000,
    confidence: shared.Confidence = 0.95,
    seed: shared.Seed = 0,
    format: shared.Format = None,
    as_json: shared.Json = False,
    threads: inputs.Threads = None,
    column: inputs.Columns = None,
    input_format: inputs.InputFormat = None,
    encoding: inputs.Encoding = None,
    delimiter: inputs.Delimiter = None,
    quotes: inputs.Quotes = None,
) -> None:
    """Rank systems on one test set, and test their differences.

    Give rows with a system and an item column, or one text file for each system: as
    --candidates, or as FILE... along with --references, --sources or --contexts.
    """
    from textmetrics.evaluation import compare

    format = shared.choose_format(format, as_json)
    reading = column, input_format, encoding, delimiter, quotes
    given = {"references": references, "sources": sources, "contexts": contexts}
    texts = {field: paths for field, paths in given.items() if paths}
    fields: dict[str, Any] = {}
    data: Any
    if candidates or texts:
        paths, data = [*(files or ()), *(candidates or ())], {}
        for name, path in zip(_system_names(paths), paths, strict=True):
            rows = inputs.open_source((), *reading, parallel={"candidates": [path], **texts}).read()
            fields = rows.fields(["candidates", *texts])
            data[name] = fields.pop("candidates")
    else:
        expected = [name for name in (*(scores or ()), system or "system", item) if name]
        data = inputs.open_source(files, *reading, expected=expected)
    limit_threads(threads)
    result = compare(
        data,
        metric,
        **fields,
        scores=scores,
        lower_is_better=lower_is_better,
        system=system,
        item=item,
        where=where,
        baseline=baseline,
        resamples=resamples,
        trials=trials,
        confidence=confidence,
        seed=seed,
        threads=threads,
    )
    shared.print_result(result, format)


def _system_names(paths: list[str]) -> list[str]:
    """The files' names, or their whole paths where names repeat."""
    for names in ([Path(path).name for path in paths], paths):
        if len(set(names)) == len(paths):
            return names
    raise InputError("a system's file is named twice; give each once")
