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
    num_refs: inputs.NumRefs = None,
    scores: shared.ScoreColumns = None,
    lower_is_better: shared.LowerIsBetter = None,
    group: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Rank the systems for each of its values."),
    ] = None,
    system: shared.System = None,
    item: shared.Item = None,
    where: shared.Where = None,
    pair: shared.Pairs = None,
    reference_name: shared.ReferenceNames = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="SYSTEM", help="Test the others against this one only.")
    ] = None,
    pairwise: Annotated[
        bool, typer.Option("--pairwise", help="Also print the intervals and every test.")
    ] = False,
    resamples: shared.Resamples = 1000,
    trials: Annotated[int, typer.Option(metavar="N", help="Randomisation draws.")] = 10_000,
    confidence: shared.Confidence = 0.95,
    seed: shared.Seed = 0,
    format: shared.Format = None,
    as_json: shared.Json = False,
    report: shared.Report = None,
    lang: inputs.Lang = None,
    threads: inputs.Threads = None,
    column: inputs.ColumnNames = None,
    input_format: inputs.InputFormat = None,
    encoding: inputs.Encoding = None,
    delimiter: inputs.Delimiter = None,
    quotes: inputs.Quotes = None,
) -> None:
    """Rank systems in one table, and test their differences.

    Give a WMT folder, or rows with a system and an item column. Or give a text file for each
    system, or a folder of those, along with --references, --sources or --contexts.
    """
    from textmetrics.evaluation import compare
    from textmetrics.io.systems.files import system_files, system_names

    format = shared.choose_format(format, as_json)
    reading = column, input_format, encoding, delimiter, quotes
    given = {"references": references, "sources": sources, "contexts": contexts}
    texts = {field: paths for field, paths in given.items() if paths}
    fields: dict[str, Any] = {}
    data: Any
    if num_refs and not references:
        raise InputError("--num-refs is about a file of --references; give one, or leave it out")
    if candidates or texts:
        paths, data = [*(files or ()), *(candidates or ())], {}
        others = [path for own in texts.values() for path in own]
        paths = system_files(paths[0], others) if len(paths) == 1 else paths
        shared.check_writable(report, [*paths, *others])
        names = system_names(paths)
        for name, path in zip(names, paths, strict=True):
            # The others lead, so that every system's rows come in their order.
            parallel = texts | {"candidates": [path]}
            rows = inputs.open_inputs((), *reading, parallel=parallel, num_refs=num_refs).read()
            fields = rows.fields(["candidates", *texts])
            data[name] = fields.pop("candidates")
            if baseline in (path, Path(path).name) and baseline not in names:
                baseline = name
    else:
        expected = [name for name in (*(scores or ()), group, system or "system", item) if name]
        data = shared.open_data(files, reading, expected)
        shared.check_writable(report, data.files)
    limit_threads(threads)
    result = compare(
        data,
        metric,
        **fields,
        scores=scores,
        lower_is_better=lower_is_better,
        group=group,
        system=system,
        item=item,
        where=where,
        pairs=pair,
        reference_names=reference_name,
        baseline=baseline,
        pairwise=pairwise,
        resamples=resamples,
        trials=trials,
        confidence=confidence,
        seed=seed,
        threads=threads,
        lang=lang,
    )
    shared.print_result(result, format, report)
