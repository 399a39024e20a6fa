"""Reading and writing on threads of their own, a bounded distance from the scoring."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

T = TypeVar("T")

_END = object()


def read_ahead(items: Iterable[T], *, may_block: bool) -> Generator[T, None, None]:
    """The same items, and the same exception, produced one step ahead.

    Closing waits for the reader, unless it ``may_block`` on a pipe that never ends.
    """
    ready: queue.Queue[tuple[Any, BaseException | None]] = queue.Queue(maxsize=1)
    closed = threading.Event()

    def produce() -> None:
        try:
            for item in items:
                ready.put((item, None))
                if closed.is_set():
                    return
            ready.put((_END, None))
        except BaseException as error:
            ready.put((_END, error))

    reader = threading.Thread(target=produce, name="textmetrics-reader", daemon=True)
    reader.start()
    try:
        while True:
            item, error = ready.get()
            if error:
                raise error
            if item is _END:
                return
            yield item
    finally:
        closed.set()
        with suppress(queue.Empty):
            ready.get_nowait()
        if not may_block:
            reader.join()


@contextmanager
def write_behind(write: Callable[[T], None]) -> Iterator[Callable[[T], None]]:
    """Yield a ``write`` that returns at once. Its failure is raised by the next call, or the end.

    What was handed over is written even if the block fails: it is finished work.
    """
    last: Future[None] | None = None

    def submit(item: T) -> None:
        nonlocal last
        if last:
            last.result()
        last = pool.submit(write, item)

    with ThreadPoolExecutor(1, "textmetrics-writer") as pool:
        yield submit
        if last:
            last.result()
