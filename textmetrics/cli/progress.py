"""A progress bar on a terminal, and a line now and then in a log."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import rich.progress
from rich.console import Console

from textmetrics.cli.console import note
from textmetrics.core.progress import Progress, silent
from textmetrics.core.terminal import printable

LOG_SECONDS = 30


class _Report:
    """A stage is named by its label up to any colon."""

    def __init__(self, bar: rich.progress.Progress) -> None:
        self._bar, self._task, self._stage = bar, bar.add_task("", total=None), ""

    def __call__(self, label: str, done: int, total: int) -> None:
        now, text = time.monotonic(), printable(label)
        if (stage := label.partition(":")[0]) != self._stage:
            self._stage, self._first, self._began, self._logged = stage, done, now, now
        if total and done > self._first:
            left = (now - self._began) * max(total - done, 0) / (done - self._first)
            text += f", {done / total:.0%}, {timedelta(seconds=round(left))} left"
        self._bar.update(self._task, description=text, completed=done, total=total or None)
        if self._bar.disable and now - self._logged >= LOG_SECONDS:
            self._logged = now
            note(text)


@contextmanager
def progress(shown: bool = True) -> Iterator[Progress]:
    with rich.progress.Progress(
        rich.progress.BarColumn(16),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),
        disable=not (shown and sys.stderr.isatty()),
    ) as bar:
        yield _Report(bar) if shown else silent
