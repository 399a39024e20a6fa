"""A scoring run: read, score and write a chunk at a time, in constant memory."""

from __future__ import annotations

import logging
import math
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from textmetrics import __version__
from textmetrics.contract.metric import Metric
from textmetrics.contract.set_metric import SetMetric, SetTooSmall
from textmetrics.contract.suite import Suite
from textmetrics.core.errors import BadRow, InputError
from textmetrics.core.progress import Progress, silent
from textmetrics.core.storage import content_hash
from textmetrics.corpus.chunks import Chunks
from textmetrics.corpus.engine import Engine
from textmetrics.corpus.folder import OutputFolder, output_names
from textmetrics.corpus.output import OutputFile
from textmetrics.corpus.overlap import write_behind
from textmetrics.corpus.scoring import Scored, output_columns
from textmetrics.corpus.shards import Receipt, ShardWork
from textmetrics.corpus.tally import Tally
from textmetrics.corpus.word_counts import fit_on_references
from textmetrics.io.columns import singular
from textmetrics.io.inputs import Inputs
from textmetrics.io.paths import suffix_of
from textmetrics.io.targets import make_writer
from textmetrics.io.writers import Writer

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
    return 8192 if engine.on_gpu or all(metric.is_quick for metric in suite.values()) else 512


@dataclass
class Run:
    """What to score, and how. Each way to run it returns the manifest."""

    source: Inputs
    suite: Suite
    keep: Sequence[str] = ()
    skip_errors: bool = False
    chunk_rows: int | None = None
    engine: Engine = field(default_factory=Engine)
    progress: Progress = silent
    details: bool = False

    def to_stream(
        self, open_writer: Callable[[dict[str, str]], Callable[[Scored], None]]
    ) -> Manifest:
        """``open_writer`` is given the output's columns, and returns what writes each chunk."""
        with self._opened(False) as source:
            chunks = self._chunks(
                source, self.chunk_rows or default_chunk_rows(self.suite, self.engine)
            )
            kinds = output_columns(self.suite, list(chunks.carried), self.skip_errors, self.details)
            suite, tally = self._fitted(chunks), Tally()
            write = open_writer(kinds)

            def write_and_count(scored: Scored) -> None:
                write(scored)
                tally.add(scored.tally)

            self._score(suite, chunks, 0, write_and_count)
        return _manifest(suite, tally)

    def to_file(self, output: OutputFile, format: str, compression: str | None) -> Manifest:
        with output.locked(), self._opened(output.resume) as source:
            output.check(source.files)
            stamps, begun = source.stamps(), output.signatures()
            # A run is finished with the settings that it began with.
            self.suite = Suite(m.as_first_signed(begun.get(n, "")) for n, m in self.suite.items())
            identity = self._identity(source.describe(), format, compression)
            if manifest := output.finished_manifest(identity):
                log.info(f"{output.name} is finished already")
                return manifest
            state = output.begin(
                identity, self.chunk_rows, default_chunk_rows(self.suite, self.engine)
            )
            try:
                chunks = self._chunks(source, state.chunk_rows)
                kinds = output_columns(
                    self.suite, list(chunks.carried), self.skip_errors, self.details
                )
                writer = make_writer(format, compression, kinds, chunks.carried)
                suite = self._fitted(chunks)
                if not state.complete:
                    self._score(suite, chunks, state.tally.rows, _appender(output, writer))
                source.check_unchanged(stamps)
                manifest = _manifest(suite, state.tally)
            except (BadRow, SetTooSmall):
                output.note_bad_row()
                raise
            manifest |= {"chunk_rows": state.chunk_rows, "run": identity}
            output.publish(writer, manifest)
        return manifest

    def to_folder(self, output: OutputFolder, format: str, compression: str | None) -> Manifest:
        """Only the first chunk is read here, to settle the columns. The engine does the rest."""
        names = output_names(self.source.files, suffix_of(format, compression))
        with self._opened(True) as source, without_flag_warnings():
            size = self.chunk_rows or default_chunk_rows(self.suite, self.engine)
            chunks = self._chunks(source, size)
            kinds = output_columns(self.suite, list(chunks.carried), self.skip_errors, self.details)
            identity = self._identity({"files": [], **source.settings}, format, compression)
            output.begin(identity, names)
            suite = self._fitted(chunks, by_shard=True)
            # A fitted signature follows all shards, so a change in one outdates every output.
            signatures = [metric.signature for metric in suite.values()]
            work = ShardWork(
                output.hold,
                content_hash({"run": identity, "columns": [*kinds], "fitted": signatures}, {}),
                self.engine.scorer(suite, self.skip_errors),
                make_writer(format, compression, kinds, chunks.carried),
            )
            shards = list(zip(chunks.shards(), names, strict=True))
            tally, listed = Tally(), []
            with closing(self._receipts(output, work, shards)) as receipts:
                for receipt, path, name in zip(receipts, source.files, names, strict=True):
                    tally.add(receipt.tally)
                    identity["input"]["files"].append({"path": path} | receipt.input["content"])
                    stored = {"rows": receipt.tally.rows, "bytes": receipt.output["size"]}
                    listed.append({"output": name} | stored)
        output.publish(manifest := _manifest(suite, tally) | {"shards": listed, "run": identity})
        return manifest

    def _receipts(
        self, output: OutputFolder, work: ShardWork, shards: list[tuple[Chunks, str]]
    ) -> Generator[Receipt, None, None]:
        """In the order of the input, so that sums do not depend on which worker was first."""
        early: dict[int, Receipt] = {}
        given = kept = rows = 0
        with closing(self.engine.each(work, shards, scores=True)) as results:
            for place, receipt in results:
                early[place] = receipt
                output.finished += 1
                kept, rows = kept + (not receipt.is_new), rows + receipt.tally.rows
                self.progress(f"scoring: {rows:,} rows", output.finished, len(shards))
                while given in early:
                    yield early.pop(given)
                    given += 1
        if kept:
            log.info(f"{kept:,} of {len(shards):,} shards were finished already")

    def _identity(self, input: dict[str, Any], format: str, compression: str | None) -> Manifest:
        return {
            "input": input,
            "signatures": {name: metric.signature for name, metric in self.suite.items()},
            "output": {
                "format": format,
                "compression": compression,
                "keep": list(self.keep),
                "on_error": "skip" if self.skip_errors else "stop",
                **({"details": True} if self.details else {}),
            },
        }

    @contextmanager
    def _opened(self, checked: bool) -> Iterator[Inputs]:
        fits = any(metric.fits_references for metric in self.suite.values())
        with ExitStack() as stack:
            again = checked or fits or self._holding_sets or self.engine.needs_rereading
            yield stack.enter_context(self.source.rereadable()) if again else self.source

    def _chunks(self, source: Inputs, size: int) -> Chunks:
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

    def _fitted(self, chunks: Chunks, by_shard: bool = False) -> Suite:
        fitted = (
            fit_on_references(metric, chunks, self.engine, self.progress, by_shard)
            if metric.fits_references and not chunks.is_empty
            else metric
            for metric in self.suite.values()
        )
        return Suite(fitted, self.details)

    def _score(
        self, suite: Suite, chunks: Chunks, rows: int, write: Callable[[Scored], None]
    ) -> None:
        size, first, began = chunks.source.size or 0, rows, time.monotonic()
        score = self.engine.scorer(suite, self.skip_errors)
        with (
            without_flag_warnings(),
            write_behind(write) as submit,
            closing(self.engine.map(score, chunks, rows)) as results,
        ):
            for scored in results:
                submit(scored)
                rows += scored.tally.rows
                rate = (rows - first) / max(time.monotonic() - began, 1e-9)
                self.progress(f"scoring: {rows:,} rows, {rate:,.0f} rows/s", scored.position, size)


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
