"""Seeded problems that are hard on a solver."""

import numpy as np
from scipy.spatial.distance import cdist

COSTS = {
    "random": lambda rng, shape: rng.random(shape),
    "ties": lambda rng, shape: rng.integers(0, 3, shape).astype(float),
    "equal": lambda rng, shape: np.full(shape, rng.choice([0.0, 0.1, -7.0])),
    "negative": lambda rng, shape: rng.normal(-1, 2, shape),
    "near-equal": lambda rng, shape: 1 + 1e-10 * rng.random(shape),
    "near-ties": lambda rng, shape: rng.integers(1, 4, shape) + 1e-8 * rng.random(shape),
    "separable": lambda rng, shape: rng.random((shape[0], 1)) + rng.random(shape[1]),
    "line": lambda rng, shape: cdist(rng.random((shape[0], 1)), rng.random((shape[1], 1))),
    "tiny": lambda rng, shape: 1e-200 * rng.random(shape),
    "huge": lambda rng, shape: 1e200 * rng.random(shape),
    "wide": lambda rng, shape: 10 ** rng.uniform(-12, 12, shape),
    "forbidden": lambda rng, shape: np.where(rng.random(shape) < 0.2, 1e18, rng.random(shape)),
}

WEIGHTS = [
    lambda rng, size: np.ones(size),
    lambda rng, size: rng.random(size),
    lambda rng, size: 10 ** rng.uniform(-9, 0, size),
    lambda rng, size: rng.integers(0, 3, size).astype(float),
]


def weights(rng, size):
    mass = WEIGHTS[rng.integers(len(WEIGHTS))](rng, size)
    mass[0] += mass.sum() == 0
    return mass / mass.sum()


def problems(kind, count, largest=40, seed=0):
    """Lists of costs, a and b. The first shapes are 1 × 1, 1 × n, m × 1 and a square."""
    rng = np.random.default_rng(seed)
    shapes = [(1, 1), (1, largest), (largest, 1), (largest, largest)]
    shapes += [tuple(rng.integers(1, largest, 2)) for _ in range(count - len(shapes))]
    return (
        [COSTS[kind](rng, shape) for shape in shapes],
        [weights(rng, rows) for rows, _ in shapes],
        [weights(rng, columns) for _, columns in shapes],
    )


def clouds(count, dim, dtype=np.float64, largest=12, seed=0):
    """Lists of vectors and of their weights."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, largest, count)
    vectors = [rng.normal(size=(size, dim)).astype(dtype) for size in sizes]
    return vectors, [weights(rng, size) for size in sizes]


def assert_optimal(result, costs, a, b):
    """A feasible plan and feasible potentials of one value prove each other optimal."""
    for k, matrix in enumerate(costs):
        plan, (u, v) = result.plans[k], result.potentials[k]
        tolerance = 1e-9 * np.abs(matrix[plan > 0]).max()
        assert plan.min() >= 0
        assert np.abs(plan.sum(axis=1) - a[k]).max() < 1e-14
        assert np.abs(plan.sum(axis=0) - b[k]).max() < 1e-14
        assert abs((plan * matrix).sum() - result.cost[k]) <= tolerance
        support = np.ix_(a[k] > 0, b[k] > 0)
        slack = matrix - u[:, None] - v
        assert slack[support].min() >= -tolerance
        assert (slack >= -tolerance - 1e-15 * (np.abs(u)[:, None] + np.abs(v))).all()
        assert abs(a[k] @ u + b[k] @ v - result.cost[k]) <= tolerance
