"""The thread budget, and threading that survives a fork."""

from __future__ import annotations

import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import FrameType

from textmetrics.core.arguments import whole_number

MAX_THREADS = 1024
_FIRST_PROCESS = os.getpid()
_FORKED_WITHOUT_EXEC = 0x40
_LONGEST_LOADING = 60  # seconds


def _cpu_quota() -> int:
    """A container's CPU limit, which the affinity mask does not show."""
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return max(1, -(-int(quota) // int(period)))
    except (OSError, ValueError):
        return MAX_THREADS


_QUOTA = _cpu_quota()


def resolve_threads(threads: int | None) -> int:
    """Check ``threads``; ``None`` means the CPUs that this process may use."""
    if threads is None:
        cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cpus or 1, _QUOTA)
    if type(threads) is int and 0 < threads <= MAX_THREADS:
        return threads
    return whole_number(threads, "threads", 1, MAX_THREADS)


def _born_of_fork() -> bool:
    """Linux's own record, which also covers a fork from before this module was imported."""
    try:
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & _FORKED_WITHOUT_EXEC)
    except (OSError, ValueError, IndexError):
        return False


_BORN_OF_FORK = _born_of_fork()


def is_forked() -> bool:
    """Whether this process may have inherited thread pools without their threads."""
    return _BORN_OF_FORK or os.getpid() != _FIRST_PROCESS


class Lock:
    """A mutex that a forked child gets unlocked, since the thread that held it is gone there."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        _locks.add(self)

    def __enter__(self) -> None:
        self._mutex.acquire()

    def __exit__(self, *error: object) -> None:
        self._mutex.release()

    def renew(self) -> None:
        self._mutex = threading.Lock()


_locks: weakref.WeakSet[Lock] = weakref.WeakSet()
os.register_at_fork(after_in_child=lambda: list(map(Lock.renew, _locks)))


def _is_loading(frame: FrameType | None) -> bool:
    """Whether a thread is importing or compiling on our behalf."""
    loading = False
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if loading and module.startswith("textmetrics."):
            return True
        loading = loading or module.startswith(("importlib._bootstrap", "numba.core"))
        frame = frame.f_back
    return False


def _wait_for_loading() -> None:
    """A child would inherit the locks of Python's importer and of Numba, and never get them."""
    deadline, own = time.monotonic() + _LONGEST_LOADING, threading.get_ident()
    while time.monotonic() < deadline and any(
        thread != own and _is_loading(frame)
        for thread, frame in sys._current_frames().items()  # noqa: SLF001
    ):
        time.sleep(0.005)


os.register_at_fork(before=_wait_for_loading)


def run_ranges(body: Callable[[int, int], object], count: int, threads: int, grain: int) -> None:
    """Cover ``range(count)`` with calls of ``body(start, stop)``, ``grain`` items at a time.

    For kernels that release the GIL. The threads last for one call, so a fork leaves none behind.
    """
    starts = range(0, count, grain)
    if threads == 1 or len(starts) < 2:
        for start in starts:
            body(start, min(start + grain, count))
        return
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda start: body(start, min(start + grain, count)), starts))
