import warnings
from pathlib import Path

import numpy as np
import ot
import pytest
from scipy.special import logsumexp, rel_entr

from tests.transport.cases import COSTS, problems
from textmetrics import InputError, transport
from textmetrics.core.errors import TextmetricsWarning

pytestmark = pytest.mark.filterwarnings("error::textmetrics.core.errors.TextmetricsWarning")


def marginal_error(plan, a, b):
    return np.linalg.norm(np.r_[plan.sum(axis=1) - a, plan.sum(axis=0) - b])


def test_plans_match_pot(isa):
    rng = np.random.default_rng(0)
    costs = [rng.random(shape) for shape in [(1, 1), (1, 9), (7, 1), (5, 8), (33, 18)]]
    a, b = ([rng.dirichlet(np.ones(c.shape[side])) for c in costs] for side in (0, 1))
    result = transport.sinkhorn(costs, a, b, reg=0.1, tol=1e-13, plans=True)
    for k, matrix in enumerate(costs):
        expected = ot.sinkhorn(a[k], b[k], matrix, 0.1, stopThr=1e-14)
        np.testing.assert_allclose(result.plans[k], expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize("reg", [10, 0.05, 1e-3, 1e-4])
@pytest.mark.parametrize("kind", ["random", "ties", "equal", "negative", "line"])
def test_the_optimality_conditions_hold(kind, reg, isa):
    costs, a, b = problems(kind, 25)
    result = transport.sinkhorn(costs, a, b, reg=reg, plans=True)
    exact = transport.emd(costs, a, b).cost
    assert result.converged.all()
    for k, matrix in enumerate(costs):
        plan, (f, g), product = result.plans[k], result.potentials[k], np.outer(a[k], b[k])
        assert marginal_error(plan, a[k], b[k]) <= 1e-6
        exponents = np.where(product > 0, (f[:, None] + g - matrix) / reg, 0)
        np.testing.assert_allclose(plan, product * np.exp(exponents), rtol=1e-8, atol=1e-40)
        cost = (plan * matrix).sum()
        assert result.cost[k] == pytest.approx(cost, abs=1e-12)
        assert result.objective[k] == pytest.approx(
            cost + reg * rel_entr(plan, product).sum(), abs=1e-9
        )
        assert -1e-4 < cost - exact[k] < 1e-4 + reg * np.log(matrix.size)


@pytest.mark.parametrize("reg", [1e-300, 1e-12, 1, 1e300])
@pytest.mark.parametrize("kind", COSTS)
def test_extreme_input_stays_finite_and_convergence_is_told_truly(kind, reg):
    costs, a, b = problems(kind, 12, largest=12)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TextmetricsWarning)
        result = transport.sinkhorn(costs, a, b, reg=reg, max_iter=200, plans=True)
    assert np.isfinite([result.cost, result.objective]).all()
    assert result.iterations.max() <= 200
    for k, plan in enumerate(result.plans):
        assert (marginal_error(plan, a[k], b[k]) <= 1e-6) == result.converged[k]


def test_a_point_without_mass_gets_the_soft_minimum():
    costs = np.random.default_rng(0).random((3, 3))
    a, b = np.array([0.5, 0, 0.5]), np.array([0, 0.25, 0.75])
    f, g = transport.sinkhorn([costs], [a], [b], reg=0.1).potentials[0]
    assert f[1] == pytest.approx(-0.1 * logsumexp((g - costs[1]) / 0.1, b=b))
    assert g[0] == pytest.approx(-0.1 * logsumexp((f - costs[:, 0]) / 0.1, b=a))


def test_each_problem_stops_by_itself_and_failure_warns_once():
    hard = np.random.default_rng(0).random((9, 9))
    with pytest.warns(TextmetricsWarning, match="2 of 3 problems.*problem 1.*max_iter=3") as caught:
        result = transport.sinkhorn([np.ones((4, 4)), hard, hard], reg=0.01, max_iter=3)
    # The caller is this file, or the plug-in that sends its problems to a GPU.
    assert [Path(warning.filename).parents[1].name for warning in caught] == ["tests"]
    assert result.converged.tolist() == [True, False, False]
    assert result.iterations.tolist() == [1, 3, 3]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("reg", value) for value in (0, -1, np.nan, np.inf, "1", None, True)),
        *(("tol", value) for value in (-1, np.nan, np.inf)),
        *(("max_iter", value) for value in (0, 1.5, 10**30)),
    ],
)
def test_bad_settings_are_refused(name, value):
    with pytest.raises(InputError, match=f"{name}="):
        transport.sinkhorn([np.ones((2, 2))], **{name: value})
