"""Merging concurrent calls into batches."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from textmetrics.core.threads import Lock

Job = TypeVar("Job")
Answer = TypeVar("Answer")


class Batcher(Generic[Job, Answer]):
    """Runs one batch at a time; the jobs that arrive meanwhile are the next batch.

    There is no timer, so a lone caller never waits, and no thread outlives the work.
    """

    def __init__(self, work: Callable[[list[Job]], list[Answer]]) -> None:
        self._work = work
        self._lock = Lock()
        self._waiting: list[tuple[Job, Future[Answer]]] = []
        # A process id and not a flag: a forked child inherits neither the batch nor its thread.
        self._busy_in: int | None = None
        self.batches = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._work,)

    def run(self, job: Job) -> Answer:
        """Answer one job; in the caller's own thread if no batch is running."""
        with self._lock:
            future = None if self._claim() else self._enqueue(job)
        if future is not None:
            return future.result()
        try:
            self.batches += 1
            return self._work([job])[0]
        finally:
            if batch := self._next_batch():
                self._hand_over(batch)

    def submit(self, job: Job) -> Future[Answer]:
        """As :meth:`run`, for an event loop, which must not do the work itself."""
        with self._lock:
            idle = self._claim()
            future = self._enqueue(job)
        if idle:
            self._hand_over(self._next_batch())
        return future

    def _claim(self) -> bool:
        if self._busy_in == os.getpid():
            return False
        self._busy_in, self._waiting = os.getpid(), []
        return True

    def _enqueue(self, job: Job) -> Future[Answer]:
        future: Future[Answer] = Future()
        self._waiting.append((job, future))
        return future

    def _next_batch(self) -> list[tuple[Job, Future[Answer]]]:
        with self._lock:
            batch, self._waiting = self._waiting, []
            if not batch:
                self._busy_in = None
            return batch

    def _hand_over(self, batch: list[tuple[Job, Future[Answer]]]) -> None:
        try:
            threading.Thread(target=self._drain, args=(batch,), name="textmetrics-batch").start()
        except RuntimeError:  # no thread can start; late is better than never
            self._drain(batch)

    def _drain(self, batch: list[tuple[Job, Future[Answer]]]) -> None:
        while batch:
            if wanted := [entry for entry in batch if entry[1].set_running_or_notify_cancel()]:
                self._answer(wanted)
            batch = self._next_batch()

    def _answer(self, batch: list[tuple[Job, Future[Answer]]]) -> None:
        try:
            self.batches += 1
            answers = self._work([job for job, _ in batch])
        except BaseException as error:
            # A server that is down is nobody's input, and each half would wait for it again.
            if len(batch) == 1 or isinstance(error, ConnectionError):
                for _, future in batch:
                    future.set_exception(error)
                return
        else:
            for (_, future), answer in zip(batch, answers, strict=True):
                future.set_result(answer)
            return
        # One caller's bad input must not fail the others, and its error must count its own rows.
        self._answer(batch[: len(batch) // 2])
        self._answer(batch[len(batch) // 2 :])
