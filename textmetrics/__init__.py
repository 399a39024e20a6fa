"""Fast, exact metrics for generated text."""

from textmetrics.core.errors import InputError

__version__ = "0.1.0"
__all__ = ["InputError"]
