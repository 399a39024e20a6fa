"""The thread budget, and threading that survives a fork."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import ClassVar

from textmetrics.core.arguments import whole_number

MAX_THREADS = 1024
_FIRST_PROCESS = os.getpid()
_FORKED_WITHOUT_EXEC = 0x40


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

    _all: ClassVar[weakref.WeakSet[Lock]] = weakref.WeakSet()

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._all.add(self)

    def __enter__(self) -> None:
        self._mutex.acquire()

    def __exit__(self, *error: object) -> None:
        self._mutex.release()

    @classmethod
    def _renew_all(cls) -> None:
        for lock in cls._all:
            lock._mutex = threading.Lock()


os.register_at_fork(after_in_child=Lock._renew_all)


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
