"""``--ray`` and ``--actors``."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Annotated, Any

import typer
import typer.core

from textmetrics.core.errors import InputError

if TYPE_CHECKING:
    from textmetrics.corpus.engine import Engine

_ADDRESS = re.compile(r"auto|local|\w+://.+|[^-].*:\d+")

Address = Annotated[
    str | None,
    typer.Option(
        "--ray",
        metavar="[ADDRESS]",
        help="Work on a Ray cluster, or on a local one started for this.",
    ),
]
Actors = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="The number of Ray actors. [as many as fit]")
]


class Parser(typer.core.TyperCommand):
    """Lets ``--ray`` go without its value, which Typer has no way to declare."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        filled = [
            "--ray=" if arg == "--ray" and not _ADDRESS.fullmatch(following) else arg
            for arg, following in zip(args, [*args[1:], ""], strict=False)
        ]
        return super().parse_args(ctx, filled)


def engine(
    address: str | None, actors: int | None, threads: int | None, device: str | None = None
) -> Engine:
    if address is not None:
        from textmetrics.corpus.on_ray import RayEngine

        return RayEngine(address, actors, threads or 1, device)
    if actors:
        raise InputError("--actors counts Ray actors; add --ray")
    from textmetrics.corpus.engine import Engine

    return Engine()
