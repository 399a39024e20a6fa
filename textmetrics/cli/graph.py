"""``textmetrics graph``: build or download the concept graph."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from textmetrics.cli.console import note

if TYPE_CHECKING:
    from textmetrics.graph import ConceptGraph

command = typer.Typer(help="Build or download the concept graph.", rich_markup_mode=None)

Out = Annotated[
    Path | None,
    typer.Option("--out", "-o", help="The store's folder. Default: the user's cache."),
]
Language = Annotated[str, typer.Option(help="The language to keep of ConceptNet's terms.")]


def _report(graph: "ConceptGraph", out: Path | None) -> None:
    from textmetrics.graph.conceptnet.store import cache_folder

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
    from textmetrics.cli.progress import progress
    from textmetrics.graph import ConceptGraph

    with progress() as shown:
        graph = ConceptGraph.build(
            edges, out, language=language, numberbatch=numberbatch, progress=shown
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
    from textmetrics.cli.progress import progress
    from textmetrics.graph.conceptnet.fetch import fetch

    with progress() as shown:
        graph = fetch(
            out, language=language, numberbatch=numberbatch, mirror=mirror, progress=shown
        )
    _report(graph, out)
