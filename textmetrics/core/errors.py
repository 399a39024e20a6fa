"""The error and the warning that the package raises on purpose."""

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


class NewerFormat(InputError):
    """A stored file from a later release, which must not be taken for a damaged one."""


class TextmetricsWarning(UserWarning):
    """A result was produced, but needs a second look."""


def warn(message: str) -> None:
    warnings.warn(message, TextmetricsWarning, stacklevel=3)
