"""A progress bar on a terminal, and a line now and then in a log."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from textmetrics.cli.console import note
from textmetrics.core.terminal import printable
from textmetrics.corpus.engine import Watcher

LOG_SECONDS = 30


class _Report(Watcher):
    def __init__(self, bar: Progress | None) -> None:
        self._bar = bar

    def begin(self, stage: str, size: int | None, rows: int = 0, position: int = 0) -> None:
        self._stage, self._size = printable(stage), size
        self._rows, self._first_row, self._first_position = rows, rows, position
        self._began = self._logged = time.monotonic()
        if self._bar:
            for task in self._bar.task_ids:
                self._bar.remove_task(task)
            self._task = self._bar.add_task(self._stage, total=size, completed=position, text="")

    def advance(self, rows: int, position: int) -> None:
        self._rows += rows
        now = time.monotonic()
        seconds = max(now - self._began, 1e-9)
        text = f"{self._rows:,} rows, {(self._rows - self._first_row) / seconds:,.0f} rows/s"
        if self._size and position > self._first_position:
            left = seconds * max(self._size - position, 0) / (position - self._first_position)
            text = f"{position / self._size:.0%}, {text}, {timedelta(seconds=round(left))} left"
        if self._bar:
            self._bar.update(self._task, completed=position, text=text)
        elif now - self._logged >= LOG_SECONDS:
            self._logged = now
            note(f"{self._stage}: {text}")


@contextmanager
def progress(shown: bool) -> Iterator[Watcher]:
    if not shown or not sys.stderr.isatty():
        yield _Report(None) if shown else Watcher()
        return
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(16),
        TimeElapsedColumn(),
        TextColumn("{task.fields[text]}"),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        yield _Report(bar)
