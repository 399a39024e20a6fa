"""Score files of any size: readers, crash-safe runs and Ray."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from textmetrics.corpus.scorer import Scorer

__all__ = ["Scorer"]


def __getattr__(name: str) -> Any:
    if name == "Scorer":
        from textmetrics.corpus.scorer import Scorer

        return Scorer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
