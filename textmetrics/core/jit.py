"""The Numba settings of every kernel."""

import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event


class _Notice(event.Listener):
    """Says once, on a terminal, why a first run pauses. A cached kernel raises no event."""

    given = False

    def on_start(self, happening: Any) -> None:
        ours = happening.data["dispatcher"].py_func.__module__.startswith("textmetrics.")
        if ours and not self.given and sys.stderr and sys.stderr.isatty():
            self.given = True
            print("textmetrics: compiling kernels for a few seconds, on first use", file=sys.stderr)

    def on_end(self, happening: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def exact_kernel(function: Callable[..., Any], **settings: Any) -> Callable[..., Any]:
    try:
        return numba.njit(nogil=True, cache=True, **settings)(function)
    except RuntimeError:  # nowhere to keep the cache, as in a read-only container
        return numba.njit(nogil=True, **settings)(function)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Sums may be reordered so that they vectorise; NaN and infinity keep their meaning."""
    return exact_kernel(function, fastmath={"reassoc", "contract"}, error_model="numpy")
