"""What the metrics that move one text's weights onto another's share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from textmetrics import transport
from textmetrics.contract.rows import Rows
from textmetrics.core.arrays import Doubles, Ints, Mask
from textmetrics.core.devices import to_host
from textmetrics.core.errors import RowError
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged
from textmetrics.core.threads import resolve_threads
from textmetrics.metrics.embedding.alignment import Alignment
from textmetrics.metrics.embedding.base import EmbeddingMetric, Items
from textmetrics.transport.problems import exact_costs

# The solver takes two texts of up to 11,585 items.
LONGEST_TEXT, _MOST_ITEMS = 10_000, 11_585


class MoverMetric(EmbeddingMetric):
    _distance = "euclidean"

    def _read_solver(self, options: Options) -> None:
        self.solver: dict[str, Any] = {
            "solver": options.choice("solver", ("exact", "sinkhorn"), "exact")
        }
        if self.solver["solver"] == "sinkhorn":
            self.solver["reg"] = options.number("reg", 0.05)
            self.solver["tol"] = options.number("tol", 1e-6)
            self.solver["max_iter"] = options.integer("max_iter", 10_000, 1, 2**31 - 1)
            self.solver["debias"] = options.flag("debias")

    def _check(self, items: Items, candidates: int, blame: Callable[[Mask], int]) -> None:
        super()._check(items, candidates, blame)
        if len(items.spans) > _MOST_ITEMS and (long := items.weights.lengths > _MOST_ITEMS).any():
            raise RowError(
                blame(long), f"a text has more than {_MOST_ITEMS:,} words and sentences; shorten it"
            )

    def _solve(self, left: Items, right: Items, pairs: Ints, **options: Any) -> transport.Result:
        weights = [side.weights for side in (left, right)]
        if kernels := self.reader.kernels:
            # As float64 tensors, which also keeps the costs from taking the vectors' type.
            weights = [Ragged(kernels.upload(w.values, np.float64), w.offsets) for w in weights]
        return transport.mover_distance(
            left.vectors,
            right.vectors,
            *weights,
            pairs=pairs,
            distance=self._distance,
            potentials=False,
            threads=self.threads,
            **(options if "mass" in options else options | self.solver),
        )

    def moving_cost(self, left: Items, right: Items, pairs: Ints) -> Doubles:
        if not self.reader.kernels and self.solver["solver"] == "exact":
            sets = left.vectors, right.vectors, left.weights, right.weights
            return exact_costs(*sets, pairs, self._distance, resolve_threads(self.threads))
        result = self._solve(left, right, pairs)
        return np.maximum(
            to_host(result.objective if self.solver.get("debias") else result.cost), 0
        )

    def matched(self, left: Items, right: Items, pairs: Ints) -> tuple[Doubles, Doubles]:
        """The mean cost of moving all of the lighter text into the heavier, where no item takes
        more than its own weight; and which share of each text's weight that is."""
        totals = np.c_[left.totals[pairs[:, 0]], right.totals[pairs[:, 1]]]
        mass = totals.min(axis=1)
        cost = to_host(self._solve(left, right, pairs, mass=mass).cost)
        return cost / mass, mass[:, None] / totals

    def explain_row(self, row: Rows) -> Alignment:
        score, sides = self._best_pair(row)
        if not sides:
            return Alignment(score, self.signature, [], [], np.empty((0, 0)), np.empty((0, 0)))
        (words, left, i), (others, right, j) = sides
        return Alignment(score, self.signature, words, others, *self.flow(left, right, i, j))

    def flow(self, left: Items, right: Items, i: int, j: int) -> tuple[Doubles, Doubles]:
        """The plan and the costs of one pair."""
        plans = self._solve(left, right, np.array([[i, j]]), plans=True).plans
        assert plans is not None
        x, y = (to_host(v).astype(np.float64) for v in (left.vectors[i], right.vectors[j]))
        squares = np.maximum((x * x).sum(1)[:, None] + (y * y).sum(1) - 2 * x @ y.T, 0)
        return to_host(plans[0]), np.sqrt(squares) if self._distance == "euclidean" else squares
