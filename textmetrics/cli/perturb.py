"""``textmetrics perturb``."""

from __future__ import annotations

import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from textmetrics.cli import inputs
from textmetrics.cli.console import note
from textmetrics.core.errors import InputError, RowError, warn
from textmetrics.core.process import limit_threads
from textmetrics.core.terminal import printable

if TYPE_CHECKING:
    from textmetrics.io.records import Records

_TEXT_COLUMNS = ("sentences", "story", "claim", "text")
_CARRIED = {"id": "id", "references": "references", "sources": "source", "contexts": "context"}
_WRITTEN = ("candidate", "original", "kind", "applied", "spans")


def _option(text: str, metavar: str, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


def _texts(rows: Records) -> list[Any]:
    """The candidates or, in a file without them, its stories."""
    from textmetrics.io.cells import parsed

    if "texts" in rows.choice.chosen:
        return rows.fields(["texts"])["texts"]
    headers = [block.header for block in rows.blocks]
    if "candidates" not in rows.choice.chosen and not any(
        header.recognise("candidates") for header in headers
    ):
        named = [n for n in _TEXT_COLUMNS if any(h.find(n) for h in headers)]
        columns = [
            [*map(parsed, rows.column(n))] if n == "sentences" else rows.column(n) for n in named
        ]
        if columns:
            found = zip(*columns, strict=True)
            return [next((text for text in row if text is not None), None) for row in found]
    return rows.fields(["candidates"])["candidates"]


def _checked(rows: Records, values: list[Any], field: str) -> list[tuple[str, ...]]:
    from textmetrics.perturb.perturber import checked_column

    try:
        return checked_column(values, field)
    except RowError as error:
        raise InputError(f"{rows.place(error.row)}: {error.reason}") from error


def _kept(rows: Records, names: Sequence[str]) -> dict[str, list[Any]]:
    for name in names:
        if name in _WRITTEN:
            raise InputError(f"--keep {name} would clash with a column that is written; rename it")
        if rows.blocks and not any(block.header.find(name) for block in rows.blocks):
            rows.blocks[0].header.require(name)
    return {name: rows.column(name) for name in names}


def _format_of(output: Path | None) -> tuple[str, str | None]:
    from textmetrics.io.paths import kind_of
    from textmetrics.io.targets import check_output_format
    from textmetrics.io.writers import OUTPUT_FORMATS

    format, compression = kind_of(output) if output else ("jsonl", None)
    if format is None or format not in OUTPUT_FORMATS:
        raise InputError(
            f"cannot tell the format of {output}; end its name with .jsonl, .csv, .tsv or .parquet"
        )
    check_output_format(format, compression)
    return format, compression


def _write(columns: dict[str, list[Any]], output: Path | None) -> None:
    from textmetrics.core.storage import atomic_path
    from textmetrics.io.targets import make_writer
    from textmetrics.io.writers import CARRIED

    writer = make_writer(*_format_of(output), dict.fromkeys(columns, CARRIED), {})
    data = writer.start() + writer.encode(columns)
    if output:
        with atomic_path(output) as scratch:
            scratch.write_bytes(data)
            writer.finish(scratch).replace(scratch)
    elif sys.stdout.isatty():
        print(printable(data.decode(), multiline=True), end="")
    else:
        sys.stdout.buffer.write(data)


def command(
    kinds: Annotated[
        list[str],
        _option(
            "Such as union (its mixture of the next four), repetition, substitution, reordering "
            "or negation; for claims, entity_swap, number_swap, date_swap, pronoun_swap, "
            "claim_negation, noise or back_translation. Repeat for a row of each kind.",
            "KIND",
            "--kind",
            "-k",
        ),
    ],
    files: inputs.Files = None,
    seed: Annotated[int, _option("[0]", "N")] = 0,
    output: Annotated[
        Path | None,
        _option(
            "Ends in .jsonl, .csv, .tsv or .parquet. [standard output]", "FILE", "--output", "-o"
        ),
    ] = None,
    pool: Annotated[
        list[str] | None, _option("Stories that lend sentences and keywords. [the input]", "FILE")
    ] = None,
    graph: Annotated[
        str | None, _option("A graph store or an edge list, for antonyms.", "PATH")
    ] = None,
    tagger: Annotated[
        str | None, _option("A spaCy pipeline, or none for rules. [auto]", "NAME")
    ] = None,
    translator: Annotated[
        str | None, _option("A model that translates both ways, or OUT,BACK.", "NAME")
    ] = None,
    languages: Annotated[str | None, _option("To translate through. [fr,de]", "CODES")] = None,
    keep: Annotated[list[str] | None, _option("A column to copy. Repeatable.", "NAME")] = None,
    threads: inputs.Threads = None,
    columns: inputs.ColumnNames = None,
    input_format: inputs.InputFormat = None,
    encoding: inputs.Encoding = None,
    delimiter: inputs.Delimiter = None,
    quotes: inputs.Quotes = None,
    overwrite: inputs.Overwrite = False,
    quiet: inputs.Quiet = False,
) -> None:
    """Damage each text in a seeded way, and write rows that `score` reads."""
    limit_threads(threads)
    from textmetrics.io.targets import check_target
    from textmetrics.perturb.perturber import find_kind, perturb, refuse_unused
    from textmetrics.perturb.story import joined

    if quiet:
        logging.getLogger("textmetrics").setLevel(logging.WARNING)
    kinds, output = list(dict.fromkeys(kinds)), None if str(output) == "-" else output
    given: dict[str, Any] = {"pool": pool, "graph": graph, "tagger": tagger}
    given |= {"translator": translator, "languages": languages}
    refuse_unused(kinds, **given)
    reading = columns, input_format, encoding, delimiter, quotes
    source = inputs.open_inputs(files, *reading)
    lenders = inputs.open_inputs(pool, *reading) if pool else None
    _format_of(output)
    if output:
        check_target(output, source.files + (lenders.files if lenders else []), overwrite)
    elif overwrite:
        raise InputError("--overwrite needs an output file; name one with -o")

    rows = source.read()
    texts = _checked(rows, _texts(rows), "texts")
    needed = ["sources"] if any("sources" in find_kind(kind).uses for kind in kinds) else []
    fields = rows.fields(needed, [field for field in _CARRIED if field not in needed])
    if needed:
        given["sources"] = _checked(rows, fields["sources"], "sources")
    if "contexts" in fields:
        given["contexts"] = _checked(rows, [c or "" for c in fields["contexts"]], "contexts")
    if lenders:
        lent = lenders.read()
        given["pool"] = _checked(lent, _texts(lent), "pool")
    originals = [joined(parts)[0] for parts in texts]
    fields.setdefault("references", [[text] for text in originals])
    carried = {name: fields[field] for field, name in _CARRIED.items() if field in fields}
    carried |= _kept(rows, keep or ())

    by_kind = []
    for kind in kinds:
        used = {name: value for name, value in given.items() if name in find_kind(kind).uses}
        by_kind.append(perturb(texts, kind, seed=seed, **used))
        if same := sum(not result.applied for result in by_kind[-1]):
            warn(f"{kind} does not apply to {same:,} of {len(texts):,} rows, which are unchanged")
    results = [result for row in zip(*by_kind, strict=True) for result in row]
    written = (
        [result.text for result in results],
        [text for text in originals for _ in kinds],
        kinds * len(texts),
        [list(result.applied) for result in results],
        [list(map(list, result.spans)) for result in results],
    )
    repeated = {
        name: [value for value in column for _ in kinds] for name, column in carried.items()
    }
    _write(repeated | dict(zip(_WRITTEN, written, strict=True)), output)
    if not quiet:
        place = f" in {output}" if output else ""
        note(f"{len(results):,} row{'s' * (len(results) != 1)}{place}")
