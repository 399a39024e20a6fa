import numpy as np
import ot
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import linear_sum_assignment

from tests.transport.cases import COSTS, assert_optimal, problems
from textmetrics import InputError, transport


@pytest.mark.parametrize("kind", COSTS)
def test_the_duality_gap_is_closed(kind, isa):
    batch = problems(kind, 120)
    result = transport.emd(*batch, plans=True)
    assert result.converged.all()
    assert result.objective is None
    assert_optimal(result, *batch)


@pytest.mark.parametrize("kind", ["random", "ties", "near-ties", "line", "forbidden"])
def test_large_problems_are_optimal(kind, isa):
    batch = problems(kind, 6, largest=300)
    assert_optimal(transport.emd(*batch, plans=True), *batch)


@pytest.mark.parametrize("kind", ["random", "ties", "equal", "negative", "near-equal", "line"])
def test_costs_match_pot(kind):
    costs, a, b = problems(kind, 60, seed=1)
    # POT needs costs of 0 or more.
    expected = [ot.emd2(p, q, c - c.min()) + c.min() for c, p, q in zip(costs, a, b, strict=True)]
    np.testing.assert_allclose(transport.emd(costs, a, b).cost, expected, rtol=0, atol=1e-11)


@st.composite
def small_problems(draw):
    m, n = draw(st.integers(1, 6)), draw(st.integers(1, 6))
    cost = st.sampled_from([0.0, 1.0, 1 + 2**-52, 0.1, 1e9]) | st.floats(1e-30, 1e30)
    mass = st.sampled_from([0.0, 1.0, 2.0, 1e-9]) | st.floats(1e-9, 1)
    a, b = (draw(arrays(float, size, elements=mass).filter(np.any)) for size in (m, n))
    return [draw(arrays(float, (m, n), elements=cost))], [a / a.sum()], [b / b.sum()]


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(small_problems())
def test_any_costs_of_zero_or_more_are_solved(batch):
    assert_optimal(transport.emd(*batch, plans=True), *batch)


@pytest.mark.parametrize("forbidding", [1e6, 1e15, 1e100, np.finfo(float).max])
def test_forbidden_cells_cost_no_precision(forbidding, isa):
    rng = np.random.default_rng(0)
    costs = rng.random((20, 12, 12))
    banned = (rng.random(costs.shape) < 0.7) & ~np.eye(12, dtype=bool)
    expected = [c[linear_sum_assignment(c)].mean() for c in np.where(banned, np.inf, costs)]
    found = transport.emd(np.where(banned, forbidding, costs)).cost
    np.testing.assert_allclose(found, expected, rtol=1e-13)


def test_rounding_in_the_weights_sends_nothing_through_a_forbidden_cell():
    costs = np.full((3, 21), 1e30)
    for row in range(3):
        costs[row, 7 * row : 7 * row + 7] = row + 1
    assert transport.emd([costs]).cost[0] == pytest.approx(2, rel=1e-14)


def test_the_same_weights_in_another_order_cost_nothing():
    rng = np.random.default_rng(0)
    for _ in range(50):
        a, order = 10 ** rng.uniform(-9, 0, 30), rng.permutation(30)
        assert transport.emd([1 - np.eye(30)[:, order]], [a], [a[order]]).cost[0] == 0


def test_a_plan_of_zeros_beside_negative_costs_is_certified():
    assert transport.emd([[[-1, 0], [0, 5]]]).cost[0] == 0


@pytest.mark.parametrize(
    "costs",
    [
        [[-1e30, 1], [1.5, 3e30]],
        [[1, 1.7e308], [1.6e308, 1.7e308]],
        [[-1.7e308, 1]],
        [[1e305, 1e307]],
    ],
)
def test_costs_too_far_apart_are_refused(costs):
    with pytest.raises(InputError, match=r"problem 1: .*(too far apart|beyond)"):
        transport.emd([np.ones((2, 2)), costs])


def test_equal_costs_at_the_top_of_the_range():
    assert transport.emd([np.full((4, 8), 1.7e308)]).cost[0] == pytest.approx(1.7e308)


@pytest.mark.parametrize("scale", [1e-310, 1e-3, 7, 1e308])
def test_weights_are_normalised(scale):
    result = transport.emd([[[0, 1], [2, 4]]], [[scale, scale]], [[scale, scale]])
    assert result.cost[0] == 1.5


def test_the_longest_side_allowed(isa):
    rng = np.random.default_rng(0)
    costs = [rng.random((2, 16384)), rng.random((3000, 3))]
    a, b = ([np.full(c.shape[side], 1 / c.shape[side]) for c in costs] for side in (0, 1))
    assert_optimal(transport.emd(costs, plans=True), costs, a, b)
