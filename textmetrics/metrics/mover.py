"""What the metrics that move one text's weights onto another's share."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics import transport
from textmetrics.metrics.embedding import EmbeddingMetric, Items
from textmetrics.metrics.explanation import Alignment
from textmetrics.metrics.options import Options
from textmetrics.metrics.rows import Rows
from textmetrics.ngrams.aggregate import Ints

# Two texts of this many items are the largest problem that the solver takes.
LONGEST_TEXT = 8192


class MoverMetric(EmbeddingMetric):
    _distance = "euclidean"

    def _read_solver(self, options: Options) -> None:
        self._solver: dict[str, Any] = {
            "solver": options.choice("solver", ("exact", "sinkhorn"), "exact")
        }
        if self._solver["solver"] == "sinkhorn":
            self._solver["reg"] = options.number("reg", 0.05)
            self._solver["tol"] = options.number("tol", 1e-6)
            self._solver["max_iter"] = options.integer("max_iter", 10_000, 1, 2**31 - 1)
            self._solver["debias"] = options.flag("debias")

    def _solve(
        self, left: Items, right: Items, pairs: Ints, plans: bool = False
    ) -> transport.Result:
        return transport.mover_distance(
            left.vectors,
            right.vectors,
            left.weights,
            right.weights,
            pairs=pairs,
            distance=self._distance,
            plans=plans,
            potentials=False,
            threads=self._threads,
            **self._solver,
        )

    def _moving_cost(self, left: Items, right: Items, pairs: Ints) -> NDArray[np.float64]:
        result = self._solve(left, right, pairs)
        return np.maximum(result.objective if self._solver.get("debias") else result.cost, 0)

    def _explain(self, row: Rows) -> Alignment:
        score, sides = self._best_pair(row)
        if not sides:
            return Alignment(score, self.signature, [], [], np.empty((0, 0)), np.empty((0, 0)))
        (words, left, i), (others, right, j) = sides
        return Alignment(score, self.signature, words, others, *self._flow(left, right, i, j))

    def _flow(
        self, left: Items, right: Items, i: int, j: int
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The plan and the costs of one pair."""
        plans = self._solve(left, right, np.array([[i, j]]), plans=True).plans
        assert plans is not None
        x, y = left.vectors[i].astype(np.float64), right.vectors[j].astype(np.float64)
        squares = np.maximum((x * x).sum(1)[:, None] + (y * y).sum(1) - 2 * x @ y.T, 0)
        return plans[0], np.sqrt(squares) if self._distance == "euclidean" else squares
