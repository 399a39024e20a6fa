"""Fast, exact metrics for generated text."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from textmetrics.core.errors import InputError, TextmetricsWarning

if TYPE_CHECKING:
    from textmetrics.metrics.metric import Metric
    from textmetrics.metrics.registry import load, score
    from textmetrics.metrics.scores import Scores
    from textmetrics.metrics.suite import Suite
    from textmetrics.text.background import Background
    from textmetrics.text.idf import Idf

__version__ = "0.1.0"
__all__ = [
    "Background",
    "Idf",
    "InputError",
    "Metric",
    "Scores",
    "Suite",
    "TextmetricsWarning",
    "load",
    "score",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "Background": "text.background",
    "Idf": "text.idf",
    "Metric": "metrics.metric",
    "Scores": "metrics.scores",
    "Suite": "metrics.suite",
    "load": "metrics.registry",
    "score": "metrics.registry",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in (
        "compat",
        "corpus",
        "evaluation",
        "graph",
        "nn",
        "rewards",
        "training",
        "transport",
    ):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
