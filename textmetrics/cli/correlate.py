"""``textmetrics correlate``."""

from typing import Annotated

import typer

from textmetrics.cli import evaluation_options as shared
from textmetrics.cli import inputs
from textmetrics.core.process import limit_threads


def command(
    files: inputs.Files = None,
    metric: shared.Metrics = None,
    scores: shared.ScoreColumns = None,
    lower_is_better: shared.LowerIsBetter = None,
    human: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ASPECT",
            help="A key of `human`, or a column. May be repeated. [every key, or else `label`]",
        ),
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Give figures for each of its values, and their mean."),
    ] = None,
    system: shared.System = None,
    item: shared.Item = None,
    where: shared.Where = None,
    pair: shared.Pairs = None,
    reference_name: shared.ReferenceNames = None,
    level: Annotated[
        list[str] | None,
        typer.Option(
            "--level", metavar="NAME", help="segment, document or system. [all that apply]"
        ),
    ] = None,
    statistic: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="pearson, spearman, kendall, pairwise_accuracy, soft_pairwise_accuracy, "
            "balanced_accuracy, f1, auc or error_rate. [all that apply]",
        ),
    ] = None,
    threshold_from: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Binary labels: choose thresholds on this other file."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="Binary labels: a fixed threshold.")
    ] = None,
    better: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Ranked pairs: the better text. [correct]")
    ] = None,
    worse: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Ranked pairs: the worse text. [incorrect]")
    ] = None,
    skew: Annotated[
        bool, typer.Option("--skew", help="Also correlate on mostly good and mostly bad outputs.")
    ] = False,
    resamples: shared.Resamples = 1000,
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
    """Measure how well metrics agree with human ratings, in files of rows or a WMT folder."""
    from textmetrics.evaluation import correlate

    format = shared.choose_format(format, as_json)
    expected = [name for name in (*(human or ()), *(scores or ()), group, system, item) if name]
    reading = column, input_format, encoding, delimiter, quotes
    source = shared.open_data(files, reading, expected)
    tuning = None
    if threshold_from is not None:
        tuning = inputs.open_inputs([threshold_from], *reading, expected=expected)
    shared.check_writable(report, [*source.files, *(tuning.files if tuning else ())])
    limit_threads(threads)
    result = correlate(
        source,
        metric,
        human=human,
        scores=scores,
        lower_is_better=lower_is_better,
        group=group,
        system=system,
        item=item,
        where=where,
        pairs=pair,
        reference_names=reference_name,
        levels=level,
        statistics=statistic,
        threshold_from=tuning,
        threshold=threshold,
        better=better,
        worse=worse,
        skew=skew,
        resamples=resamples,
        confidence=confidence,
        seed=seed,
        threads=threads,
        lang=lang,
    )
    shared.print_result(result, format, report)
