"""Partial and unbalanced transport, against POT."""

import numpy as np
import ot
import pytest
from scipy.special import kl_div

from tests.transport.cases import COSTS, clouds, problems
from textmetrics import InputError, transport


def unscaled(kind, count, **options):
    rng = np.random.default_rng(1)
    costs, *sides = problems(kind, count, **options)
    return costs, *([w * rng.uniform(0.3, 3) for w in side] for side in sides)


@pytest.mark.parametrize("kind", COSTS)
def test_partial_plans_are_certified(kind, isa):
    costs, a, b = unscaled(kind, 60)
    most = np.minimum([w.sum() for w in a], [w.sum() for w in b])
    masses = most * np.resize([1, 0.5, 0.9, 0.01, 0], 60)
    result = transport.emd(costs, a, b, mass=masses, plans=True)
    for k, matrix in enumerate(costs):
        plan, (u, v), price = result.plans[k], result.potentials[k], result.price[k]
        assert plan.min() >= 0
        assert plan.sum() == pytest.approx(masses[k], abs=1e-13)
        assert (plan.sum(1) <= a[k] + 1e-13).all()
        assert (plan.sum(0) <= b[k] + 1e-13).all()
        if masses[k] == 0:
            assert result.cost[k] == 0
            continue
        tolerance = 1e-8 * np.abs(matrix[plan > 0]).max()
        assert max(u.max(), v.max()) <= 0
        assert (matrix - u[:, None] - v - price)[np.ix_(a[k] > 0, b[k] > 0)].min() >= -tolerance
        for value in ((plan * matrix).sum(), a[k] @ u + b[k] @ v + price * masses[k]):
            assert abs(value - result.cost[k]) <= tolerance


@pytest.mark.parametrize("kind", ["random", "ties", "line"])
def test_partial_costs_are_pots(kind):
    costs, a, b = unscaled(kind, 40)
    expected = [ot.partial.partial_wasserstein2(*p, m=0.25) for p in zip(a, b, costs, strict=True)]
    np.testing.assert_allclose(transport.emd(costs, a, b, mass=0.25).cost, expected, atol=1e-12)


@pytest.mark.parametrize("reg_m", [0.01, 1, 20, (0.3, 4), (np.inf, 1), (0.5, np.inf)])
def test_unbalanced_plans_are_pots(reg_m, isa):
    costs, a, b = unscaled("random", 12)
    result = transport.sinkhorn(costs, a, b, reg=0.05, reg_m=reg_m, plans=True)
    penalties = np.broadcast_to(reg_m, 2)
    for k, matrix in enumerate(costs):
        kept = np.ix_(a[k] > 0, b[k] > 0)
        plan, (f, g) = np.zeros_like(matrix), result.potentials[k]
        plan[kept] = ot.sinkhorn_unbalanced(
            a[k][a[k] > 0],
            b[k][b[k] > 0],
            matrix[kept],
            0.05,
            reg_m,
            stopThr=1e-13,
            numItermax=10**5,
        )
        np.testing.assert_allclose(result.plans[k], plan, atol=1e-5)
        product = np.outer(a[k], b[k])
        np.testing.assert_allclose(
            product * np.exp((f[:, None] + g - matrix) / 0.05), plan, atol=1e-5
        )
        misses = np.array([kl_div(plan.sum(1), a[k]).sum(), kl_div(plan.sum(0), b[k]).sum()])
        total = (plan * matrix).sum() + 0.05 * kl_div(plan, product).sum()
        total += misses @ np.nan_to_num(penalties, posinf=0)
        assert result.objective[k] == pytest.approx(total, abs=1e-7)
        assert result.cost[k] == pytest.approx((plan * matrix).sum(), abs=1e-5)


@pytest.mark.parametrize("kind", ["random", "ties", "line", "separable", "forbidden"])
@pytest.mark.parametrize(
    ("reg", "reg_m"), [(1e-4, 1e-3), (1e-3, 1), (0.01, 1e3), (1, 1e-3), (0.05, 1e9)]
)
def test_unbalanced_converges_where_plain_iterations_do_not(kind, reg, reg_m):
    costs, a, b = unscaled(kind, 60)
    result = transport.sinkhorn(costs, a, b, reg=reg, reg_m=reg_m, plans=True)
    for k, plan in enumerate(result.plans):
        for axis, weights, f in zip((1, 0), (a[k], b[k]), result.potentials[k], strict=True):
            wanted = weights * np.exp(np.minimum(-f / reg_m, 700))
            np.testing.assert_allclose(plan.sum(axis), wanted, atol=2e-6)


def test_infinite_penalties_give_the_balanced_plan_at_the_weights_scale():
    costs, a, b = problems("random", 10)
    heavy = [[3 * w for w in side] for side in (a, b)]
    found = transport.sinkhorn(costs, *heavy, reg_m=np.inf)
    np.testing.assert_allclose(found.cost, 3 * transport.sinkhorn(costs, a, b).cost)
    near = transport.sinkhorn(costs, *heavy, reg_m=1e6)
    np.testing.assert_allclose(found.objective, near.objective, atol=1e-4)
    with pytest.raises(InputError, match="problem 0: it is infeasible: a sums to 3"):
        transport.sinkhorn(costs, heavy[0], b, reg_m=np.inf)


def test_vectors_take_both():
    (x, a), (y, b) = clouds(5, 8), clouds(5, 8, seed=1)
    costs = [ot.dist(*pair, metric="euclidean") for pair in zip(x, y, strict=True)]
    for solver, solve, option in (
        ("exact", transport.emd, {"mass": 0.6}),
        ("sinkhorn", transport.sinkhorn, {"reg_m": 3}),
    ):
        found = transport.mover_distance(x, y, a, b, solver=solver, **option)
        np.testing.assert_allclose(found.cost, solve(costs, a, b, **option).cost, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mass": 1.001}, "problem 0: it is infeasible to move mass=1.001"),
        ({"mass": [0.5, np.nan]}, "problem 1: .*mass=nan"),
        ({"mass": -1}, "mass=-1"),
        ({"mass": [1, 1, 1]}, "one for each of the 2"),
        ({"mass": 0.5, "a": np.full((2, 3), 1e40)}, "scale the weights"),
        ({"mass": 0.5, "solver": "sinkhorn"}, "reg_m"),
        ({"reg_m": 1}, "solver='sinkhorn'"),
        ({"reg_m": 1, "solver": "sinkhorn", "debias": True}, "debias is for balanced"),
        *(
            ({"reg_m": bad, "solver": "sinkhorn"}, "reg_m=")
            for bad in (0, -1, np.nan, (1, 2, 3), "1", np.array(-1.0))
        ),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        transport.mover_distance(np.ones((2, 3, 4)), np.ones((2, 3, 4)), **options)


def test_float32_weights_may_miss_the_mass_by_their_rounding():
    weights = np.full((1, 7), 1 / 7, np.float32) * np.float32(1 - 1e-7)
    assert transport.emd(np.ones((1, 7, 7)), weights, mass=1).cost == pytest.approx([1])
