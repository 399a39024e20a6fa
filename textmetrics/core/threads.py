"""The thread budget."""

import os
from numbers import Integral
from pathlib import Path

from textmetrics.core.errors import InputError

MAX_THREADS = 1024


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
    if (
        isinstance(threads, bool)
        or not isinstance(threads, Integral)
        or not 0 < threads <= MAX_THREADS
    ):
        raise InputError(
            f"threads={threads!r} is not a whole number from 1 to {MAX_THREADS}; "
            "leave it out to use every CPU"
        )
    return int(threads)
