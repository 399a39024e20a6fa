"""Where the work on chunks is done."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any, Self, TypeVar

from textmetrics.contract.registry import load
from textmetrics.contract.suite import Suite
from textmetrics.corpus.chunks import Chunks
from textmetrics.corpus.overlap import read_ahead
from textmetrics.corpus.scoring import Chunk, Scored, score_chunk

S = TypeVar("S")
T = TypeVar("T")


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
        """The results of the chunks after ``done`` rows, in order. ``work`` can be pickled."""
        with closing(read_ahead(chunks.after(done), may_block=chunks.source.is_stream)) as ahead:
            yield from map(work, ahead)

    def each(
        self, work: Callable[[S], T], shards: Sequence[S], *, scores: bool = False
    ) -> Generator[tuple[int, T], None, None]:
        """Each shard's place and result, in any order. ``work`` may be done twice on a shard."""
        yield from enumerate(map(work, shards))

    def scorer(self, suite: Suite, skip_errors: bool) -> Callable[[Chunk], Scored]:
        """For ``map``, or for work that ``each`` is told ``scores``."""
        return partial(score_chunk, suite, skip_errors=skip_errors)
