"""Fast, exact metrics for generated text."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from textmetrics.core.errors import InputError, RowError, TextmetricsWarning

if TYPE_CHECKING:
    from textmetrics.contract.explanation import Explanation
    from textmetrics.contract.metric import Metric
    from textmetrics.contract.registry import load, score
    from textmetrics.contract.rows import Rows
    from textmetrics.contract.scores import Measured, Scores
    from textmetrics.contract.suite import Suite
    from textmetrics.core.options import Options
    from textmetrics.embedders.idf import Idf
    from textmetrics.text.background import Background

__version__ = "0.1.0"
__all__ = [
    "Background",
    "Explanation",
    "Idf",
    "InputError",
    "Measured",
    "Metric",
    "Options",
    "RowError",
    "Rows",
    "Scores",
    "Suite",
    "TextmetricsWarning",
    "load",
    "score",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    **{name: f"contract.{name.lower()}" for name in ("Explanation", "Metric", "Rows", "Suite")},
    **dict.fromkeys(("Measured", "Scores"), "contract.scores"),
    **dict.fromkeys(("load", "score"), "contract.registry"),
    "Background": "text.background",
    "Idf": "embedders.idf",
    "Options": "core.options",
}
_PACKAGES = "compat corpus evaluation graph nn rewards testing training transport"


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _PACKAGES.split():
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
