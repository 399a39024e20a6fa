"""What the metrics that move one text's weights onto another's share."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics import transport
from textmetrics.core.devices import to_host
from textmetrics.core.ragged import Ragged
from textmetrics.metrics.alignment import Alignment
from textmetrics.metrics.embedding import EmbeddingMetric, Items
from textmetrics.metrics.options import Options
from textmetrics.metrics.rows import Rows
from textmetrics.ngrams.aggregate import Ints
from textmetrics.transport.result import converted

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
        weights = [side.weights for side in (left, right)]
        if kernels := self._reader.kernels:
            # As float64 tensors, which also keeps the costs from taking the vectors' type.
            weights = [Ragged(kernels.upload(w.values, np.float64), w.offsets) for w in weights]
        result = transport.mover_distance(
            left.vectors,
            right.vectors,
            *weights,
            pairs=pairs,
            distance=self._distance,
            plans=plans,
            potentials=False,
            threads=self._threads,
            **self._solver,
        )
        return converted(result, to_host) if kernels else result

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
        x, y = (to_host(v).astype(np.float64) for v in (left.vectors[i], right.vectors[j]))
        squares = np.maximum((x * x).sum(1)[:, None] + (y * y).sum(1) - 2 * x @ y.T, 0)
        return plans[0], np.sqrt(squares) if self._distance == "euclidean" else squares
