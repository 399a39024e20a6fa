"""``textmetrics graph``: build or download the concept graph."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from textmetrics.cli.console import note
from textmetrics.core.terminal import printable

if TYPE_CHECKING:
    from textmetrics.graph import ConceptGraph

command = typer.Typer(help="Build or download the concept graph.", rich_markup_mode=None)

Out = Annotated[
    Path | None,
    typer.Option("--out", "-o", help="The store's folder. Default: the user's cache."),
]
Language = Annotated[str, typer.Option(help="The language to keep of ConceptNet's terms.")]


@contextmanager
def _progress() -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal; elsewhere, one line per step."""
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    title = TextColumn("{task.description}", markup=False)
    columns = title, BarColumn(), DownloadColumn(), TimeRemainingColumn()
    tasks = {}
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bars:

        def show(label: str, done: int, total: int) -> None:
            if label not in tasks:
                tasks[label] = bars.add_task(printable(label))
                if bars.disable:
                    note(label)
            bars.update(tasks[label], completed=done, total=total or None)

        yield show


def _report(graph: "ConceptGraph", out: Path | None) -> None:
    from textmetrics.graph.store import cache_folder

    vectors = ", with Numberbatch" if graph.vectors_hash else ""
    note(
        f"graph {graph.content_hash}: {len(graph):,} terms and {graph.edge_count:,} edges"
        f"{vectors}, in {out or cache_folder()}"
    )


@command.command()
def build(
    edges: Annotated[
        Path,
        typer.Argument(
            help="ConceptNet's assertions file, or a tab-separated list of relation, head, tail "
            "and an optional weight; gzip or not."
        ),
    ],
    out: Out = None,
    language: Language = "en",
    numberbatch: Annotated[
        Path | None, typer.Option(help="Numberbatch's text file, English or multilingual.")
    ] = None,
) -> None:
    """Build a graph store from a file of edges."""
    from textmetrics.graph import ConceptGraph

    with _progress() as progress:
        graph = ConceptGraph.build(
            edges, out, language=language, numberbatch=numberbatch, progress=progress
        )
    _report(graph, out)


@command.command()
def fetch(
    out: Out = None,
    language: Language = "en",
    numberbatch: Annotated[bool, typer.Option(help="Also get the Numberbatch vectors.")] = True,
    mirror: Annotated[
        str | None,
        typer.Option(
            envvar="TEXTMETRICS_CONCEPTNET_MIRROR",
            help="The URL of a folder that holds the official files under their own names.",
        ),
    ] = None,
) -> None:
    """Download ConceptNet 5.7 (CC BY-SA 4.0) into the user's cache, resumably, and build it."""
    from textmetrics.graph.fetch import fetch

    with _progress() as progress:
        graph = fetch(
            out, language=language, numberbatch=numberbatch, mirror=mirror, progress=progress
        )
    _report(graph, out)
