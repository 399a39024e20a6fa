"""The derivatives of one solved problem, in NumPy. None goes through the iterations."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def through_normalising(gradient: Array, weights: Array) -> Array:
    """From a gradient by ``weights / weights.sum()`` to the one by ``weights``."""
    total = weights.sum()
    return (gradient - gradient @ (weights / total)) / total


def _conditional(exponents: Array, weights: Array) -> Array:
    """Each row of ``weights * exp(exponents)``, scaled to sum to 1."""
    with np.errstate(divide="ignore"):
        logits = exponents + np.log(weights)
    shares = np.exp(logits - logits.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)


def of_sinkhorn_cost(
    costs: Array, a: Array, b: Array, plan: Array, f: Array, g: Array, reg: float
) -> tuple[Array, Array, Array]:
    """The gradients of ``sum(plan * costs)`` by the costs and the two normalised weights.

    The plan moves too. Differentiating its marginal constraints gives one linear system, for the
    ``alpha[i] + beta[j]`` that fits the costs best under the plan.
    """
    if costs.shape[0] < costs.shape[1]:
        by_costs, beta, alpha = of_sinkhorn_cost(costs.T, b, a, plan.T, g, f, reg)
        return by_costs.T, alpha, beta
    by_row = _conditional((g - costs) / reg, b)
    by_column = _conditional((f - costs.T) / reg, a)
    row_means = (by_row * costs).sum(axis=1)
    # Adding b fixes the free constant. The ridge fixes those of blocks that exchange no mass.
    system = (1 + 1e-12) * np.eye(len(b)) - by_column @ by_row + b / b.sum()
    beta = np.linalg.solve(system, (by_column * costs.T).sum(axis=1) - by_column @ row_means)
    alpha = row_means - by_row @ beta
    return plan + plan * (alpha[:, None] + beta - costs) / reg, alpha, beta


def _reciprocal(values: Array) -> Array:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


def through_distance(
    gradient: Array, costs: Array, x: Array, y: Array, distance: str
) -> tuple[Array, Array]:
    """From a gradient by the costs to those by the vectors; 0 where a distance has a kink."""
    if distance == "cosine":
        x_scale, y_scale = (_reciprocal(np.linalg.norm(v, axis=1, keepdims=True)) for v in (x, y))
        x, y = x * x_scale, y * y_scale
        pull_x, pull_y = gradient @ y, gradient.T @ x
        return (
            (x * (x * pull_x).sum(axis=1, keepdims=True) - pull_x) * x_scale,
            (y * (y * pull_y).sum(axis=1, keepdims=True) - pull_y) * y_scale,
        )
    pull = gradient * (_reciprocal(costs) if distance == "euclidean" else 2)
    return (
        pull.sum(axis=1)[:, None] * x - pull @ y,
        pull.sum(axis=0)[:, None] * y - pull.T @ x,
    )
