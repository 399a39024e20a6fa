"""Compare metrics with human ratings, and systems with each other."""

from textmetrics.evaluation.comparison import compare
from textmetrics.evaluation.correlation import correlate
from textmetrics.evaluation.results import Comparison, Correlations

__all__ = ["Comparison", "Correlations", "compare", "correlate"]
