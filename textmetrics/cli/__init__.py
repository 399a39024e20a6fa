"""The ``textmetrics`` command."""

from textmetrics.cli.app import main

__all__ = ["main"]
