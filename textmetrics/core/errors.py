"""The error and the warning that the package raises on purpose."""

import inspect
import traceback
import warnings


class InputError(ValueError):
    """Bad input or settings. The message names the place, the cause and the cure."""


class RowError(InputError):
    """Bad input in one row, so that a caller who cut the rows up can restate the place."""

    def __init__(self, row: int, reason: str) -> None:
        super().__init__(row, reason)
        self.row = row
        self.reason = reason

    def __str__(self) -> str:
        return f"row {self.row}: {self.reason}"


class BadRow(InputError):
    """A row of a file that a run could skip. The message begins with its place."""


class DamagedFile(InputError):
    """A file that is cut off, or not what it should be. ``reason`` follows the name."""

    def __init__(self, path: object, reason: str) -> None:
        super().__init__(path, reason)
        self.path = str(path)

    def __str__(self) -> str:
        return "{}{}".format(*self.args)


class NewerFormat(InputError):
    """A stored file from a later release, which must not be taken for a damaged one."""


class TextmetricsWarning(UserWarning):
    """A result was produced, but needs a second look."""


def warn(message: str) -> None:
    """Names the caller's line, however deep in the package or in PyTorch this was called."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    packages = (frame.f_globals.get("__name__", "").partition(".")[0] for frame in frames)
    level = next(
        (k for k, name in enumerate(packages, 1) if name not in ("textmetrics", "torch")), 1
    )
    warnings.warn(message, TextmetricsWarning, stacklevel=level)
