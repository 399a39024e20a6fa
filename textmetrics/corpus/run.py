"""A scoring run: read, score and write a chunk at a time, in constant memory."""

from __future__ import annotations

import logging
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from textmetrics import __version__
from textmetrics.core.errors import InputError
from textmetrics.corpus.chunks import Chunks
from textmetrics.corpus.columns import singular
from textmetrics.corpus.engine import Engine, Watcher
from textmetrics.corpus.output import OutputFile
from textmetrics.corpus.overlap import write_behind
from textmetrics.corpus.scoring import Scored, output_columns
from textmetrics.corpus.source import BadRow, Source
from textmetrics.corpus.tally import Tally
from textmetrics.corpus.word_counts import fit_on_references
from textmetrics.corpus.writers import Writer, make_writer
from textmetrics.metrics.embedding import EmbeddingMetric
from textmetrics.metrics.metric import Metric
from textmetrics.metrics.overlap import OverlapMetric
from textmetrics.metrics.set_metric import SetMetric, SetTooSmall
from textmetrics.metrics.suite import Suite

log = logging.getLogger(__name__)

Manifest = dict[str, Any]


@contextmanager
def without_flag_warnings() -> Iterator[None]:
    """A run reports its flags once, at the end, rather than for each chunk."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r".*\(flag '\w+'\)$")
        yield


def default_chunk_rows(suite: Suite, engine: Engine) -> int:
    """Large enough to hide the cost of saving it, and small enough to take seconds, not minutes."""

    def is_quick(metric: Metric) -> bool:
        static = isinstance(metric, EmbeddingMetric) and metric._reader.static
        on_gpu = engine.on_gpu or str(metric._given.get("device")).startswith("cuda")
        return static or on_gpu or isinstance(metric, OverlapMetric)

    return 8192 if all(map(is_quick, suite.values())) else 512


@dataclass
class Run:
    """What to score, and how. Each way to run it returns the manifest."""

    source: Source
    suite: Suite
    keep: Sequence[str] = ()
    skip_errors: bool = False
    chunk_rows: int | None = None
    engine: Engine = field(default_factory=Engine)
    watcher: Watcher = field(default_factory=Watcher)

    def to_stream(
        self, open_writer: Callable[[dict[str, str]], Callable[[Scored], None]]
    ) -> Manifest:
        """``open_writer`` is given the output's columns, and returns what writes each chunk."""
        with self._opened(False) as source:
            chunks = self._chunks(
                source, self.chunk_rows or default_chunk_rows(self.suite, self.engine)
            )
            kinds = output_columns(self.suite, list(chunks.carried), self.skip_errors)
            suite, tally = self._fitted(chunks), Tally()
            self.watcher.begin("scoring", source.size)
            write = open_writer(kinds)

            def write_and_count(scored: Scored) -> None:
                write(scored)
                tally.add(scored.tally)

            self._score(suite, chunks, 0, write_and_count)
        return _manifest(suite, tally)

    def to_file(self, output: OutputFile, format: str, compression: str | None) -> Manifest:
        with output.locked(), self._opened(output.resume) as source:
            output.check(source.files)
            stamps = source.stamps()
            identity = {
                "input": source.describe(),
                "signatures": {name: metric.signature for name, metric in self.suite.items()},
                "output": {
                    "format": format,
                    "compression": compression,
                    "keep": list(self.keep),
                    "on_error": "skip" if self.skip_errors else "stop",
                },
            }
            if manifest := output.finished_manifest(identity):
                log.info(f"{output.name} is finished already")
                return manifest
            state = output.begin(
                identity, self.chunk_rows, default_chunk_rows(self.suite, self.engine)
            )
            try:
                chunks = self._chunks(source, state.chunk_rows)
                kinds = output_columns(self.suite, list(chunks.carried), self.skip_errors)
                writer = make_writer(format, compression, kinds, chunks.carried)
                suite = self._fitted(chunks)
                self.watcher.begin("scoring", source.size, state.tally.rows, state.position)
                if not state.complete:
                    self._score(suite, chunks, state.chunks, _appender(output, writer))
                source.check_unchanged(stamps)
                manifest = _manifest(suite, state.tally)
            except (BadRow, SetTooSmall):
                output.note_bad_row()
                raise
            manifest |= {"chunk_rows": state.chunk_rows, "run": identity}
            output.publish(writer, manifest)
        return manifest

    @contextmanager
    def _opened(self, checked: bool) -> Iterator[Source]:
        fits = any(metric.fits_references for metric in self.suite.values())
        with ExitStack() as stack:
            again = checked or fits or self._holding_sets or self.engine.needs_rereading
            yield stack.enter_context(self.source.rereadable()) if again else self.source

    def _chunks(self, source: Source, size: int) -> Chunks:
        needed, optional = ("candidates", *self.suite.needs), self.suite.optional
        for name in (*source.parallel, *source.choice.chosen):
            if name not in (*needed, *optional, "id"):
                read = ", ".join(map(singular, (*needed, *optional)))
                raise InputError(
                    f"{' + '.join(self.suite)} reads no {singular(name)}, only {read}; leave it out"
                )
        chunks = Chunks(
            source, size, needed, optional, keep=self.keep, skip_errors=self.skip_errors
        )
        self._check_size(chunks)
        return chunks

    @property
    def _holding_sets(self) -> list[SetMetric]:
        return [m for m in self.suite.values() if isinstance(m, SetMetric) and m.most_rows]

    def _check_size(self, chunks: Chunks) -> None:
        """Count the rows first for a metric that holds them all, so as to refuse before scoring."""
        if not (metrics := self._holding_sets):
            return
        count = 0
        for chunk in chunks.after(0):
            count += len(chunk.places) - len(chunk.places.errors)
            for metric in metrics:
                metric.check_size(count, whole=False)
        for metric in metrics:
            metric.check_size(count)

    def _fitted(self, chunks: Chunks) -> Suite:
        return Suite(
            fit_on_references(metric, chunks, self.engine, self.watcher)
            if metric.fits_references and not chunks.is_empty
            else metric
            for metric in self.suite.values()
        )

    def _score(
        self, suite: Suite, chunks: Chunks, done: int, write: Callable[[Scored], None]
    ) -> None:
        with (
            without_flag_warnings(),
            write_behind(write) as submit,
            closing(self.engine.score(suite, chunks, done)) as results,
        ):
            for scored in results:
                submit(scored)
                self.watcher.advance(scored.tally.rows, scored.position)


def _appender(output: OutputFile, writer: Writer) -> Callable[[Scored], None]:
    def append(scored: Scored) -> None:
        start = b"" if output.state.length else writer.start()
        output.append(start + writer.encode(scored.columns), scored.tally, scored.position)

    return append


def _corpus_figures(metric: Metric, tally: Tally) -> dict[str, Any]:
    """The corpus figure; only a set-level metric has ``parts`` beside it."""
    counted, corpus = tally.metrics.get(metric.name), math.nan
    more: dict[str, Any] = {"parts": {}} if metric.set_level else {}
    if counted and isinstance(metric, SetMetric):
        figures = metric.figures_from(tally.sets[metric.name])
        corpus, more = figures.corpus, {"parts": figures.parts}
    elif counted:
        corpus = metric.corpus_from(tally.sets.get(metric.name, np.array(counted.totals)))
    return {"corpus": corpus if math.isfinite(corpus) else None, **more}


def _manifest(suite: Suite, tally: Tally) -> Manifest:
    metrics = {}
    for name, metric in suite.items():
        counted = tally.metrics.get(name)
        metrics[name] = {
            "signature": metric.signature,
            **_corpus_figures(metric, tally),
            "flags": counted.flags if counted else {},
        }
    return {
        "textmetrics": __version__,
        "rows": tally.rows,
        "skipped": tally.skipped,
        "first_skipped": tally.first_skipped or None,
        "metrics": metrics,
    }
