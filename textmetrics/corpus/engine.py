"""Where the work on chunks is done, and who is told how it goes."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any, Self, TypeVar

from textmetrics.corpus.chunks import Chunks
from textmetrics.corpus.overlap import read_ahead
from textmetrics.corpus.scoring import Chunk, Scored, score_chunk
from textmetrics.metrics.registry import load
from textmetrics.metrics.suite import Suite

T = TypeVar("T")


class Watcher:
    """Is told how a run proceeds. Positions are stored bytes of the input."""

    def begin(self, stage: str, size: int | None, rows: int = 0, position: int = 0) -> None:
        pass

    def advance(self, rows: int, position: int) -> None:
        pass


class Engine:
    """Does the work in this process. Use any engine inside a ``with`` block."""

    needs_rereading = False
    # Whether the work goes to GPUs, although the suite here was loaded on the CPU.
    on_gpu = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def load(self, specs: Sequence[str], options: Mapping[str, Any]) -> Suite:
        return load(list(specs), **options)

    def map(
        self, work: Callable[[Chunk], T], chunks: Chunks, done: int = 0
    ) -> Generator[T, None, None]:
        """The results of the chunks after the first ``done``, in order. ``work`` can be pickled."""
        with closing(read_ahead(chunks.after(done), may_block=chunks.source.is_stream)) as ahead:
            yield from map(work, ahead)

    def score(self, suite: Suite, chunks: Chunks, done: int) -> Generator[Scored, None, None]:
        return self.map(partial(score_chunk, suite, skip_errors=chunks.skip_errors), chunks, done)
