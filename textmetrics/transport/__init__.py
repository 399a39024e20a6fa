"""Optimal transport for batches of small problems of mixed sizes."""

from textmetrics.core.ragged import Ragged
from textmetrics.transport.result import Result
from textmetrics.transport.search import Neighbors, nearest
from textmetrics.transport.solvers import emd, mover_distance, sinkhorn

__all__ = ["Neighbors", "Ragged", "Result", "emd", "mover_distance", "nearest", "sinkhorn"]
