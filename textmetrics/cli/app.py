"""The list of commands, and what turns their errors into messages and exit statuses."""

import errno
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from textmetrics import __version__
from textmetrics.cli.console import discard, mend_streams, note, notes_on_standard_error
from textmetrics.core.errors import InputError

# Command NAME is ``command`` in NAME.py: a function, or a ``typer.Typer`` of subcommands.
# Each imports what is heavy inside its body, so that ``--help`` answers at once.
COMMANDS: list[str] = [
    "score",
    "correlate",
    "compare",
    "explain",
    "train",
    "perturb",
    "idf",
    "graph",
    "serve",
    "list",
    "info",
]
_CURES = {
    errno.EBADF: "; standard output is closed, so open it or give -o FILE",
    errno.ENOSPC: "; make room, or write somewhere else",
    errno.ENAMETOOLONG: "; give a shorter name",
    **dict.fromkeys((errno.EACCES, errno.EROFS), "; name a place that you may write to"),
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"textmetrics {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Fast, exact metrics for generated text."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in COMMANDS:
        module = import_module(f"textmetrics.cli.{name}")
        command = module.command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, no_args_is_help=True)
        else:
            app.command(name, cls=getattr(module, "Parser", None))(command)
    return app


def run(args: Sequence[str] | None = None) -> int:
    """Run one command line. Return 0 if done, 2 for bad usage or input, 1 for anything else."""
    try:
        with notes_on_standard_error():
            try:
                build_app()(args, prog_name="textmetrics")
            finally:
                sys.stdout.flush()
    except SystemExit as stop:
        # Typer reports Ctrl-C as 130.
        if stop.code == 130:
            note("interrupted")
        return stop.code if stop.code in (0, 2) else 1
    except InputError as error:
        note(f"error: {error}")
        return 2
    except BrokenPipeError:
        discard(1)  # the reader left, as `head` does
    except KeyboardInterrupt:
        note("interrupted")
    except (OSError, MemoryError) as error:
        note(f"error: {str(error) or 'out of memory'}{_CURES.get(getattr(error, 'errno', 0), '')}")
        try:
            sys.stdout.flush()
        except OSError:
            discard(1)
    return 1


def main() -> NoReturn:
    mend_streams()
    sys.exit(run())
