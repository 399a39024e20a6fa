import numpy as np
import pytest
import torch

from textmetrics import InputError, transport
from textmetrics.transport import Ragged
from textmetrics.transport.problems import DISTANCES

TIGHT = {"reg": 0.3, "tol": 1e-14, "max_iter": 10_000}


def leaves(*shapes):
    generator = torch.Generator().manual_seed(0)
    draws = (torch.rand(shape, generator=generator, dtype=torch.float64) for shape in shapes)
    return [(0.2 + draw).requires_grad_() for draw in draws]


def values(result):
    return result.cost if result.objective is None else (result.cost, result.objective)


def check(function, inputs):
    assert torch.autograd.gradcheck(lambda *parts: values(function(*parts)), inputs, atol=1e-7)


@pytest.mark.parametrize(("solve", "options"), [(transport.emd, {}), (transport.sinkhorn, TIGHT)])
def test_costs_and_weights_by_finite_differences(solve, options):
    check(lambda *parts: solve(*parts, **options), leaves((2, 3, 4), (2, 3), (2, 4)))
    mixed = leaves((4, 2), (1, 3), 4, 1)
    check(lambda c, d, a, e: solve([c, d], [a, e], [np.array([1, 2]), [1, 2, 3]], **options), mixed)
    check(
        lambda c, a: solve(
            Ragged(c, np.array([0, 6, 14])), Ragged(a, np.array([0, 3, 5])), **options
        ),
        leaves(14, 5),
    )


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize(
    "options",
    [{}, {"solver": "sinkhorn", **TIGHT}, {"solver": "sinkhorn", "debias": True, **TIGHT}],
)
def test_vectors_and_weights_by_finite_differences(distance, options):
    def solve(x, a):
        offsets = np.array([0, 3, 5, 7])
        sets, masses, pairs = Ragged(x, offsets), Ragged(a, offsets), [[0, 1], [2, 0], [0, 1]]
        return transport.mover_distance(
            sets, sets, masses, masses, distance=distance, pairs=pairs, **options
        )

    check(solve, leaves((7, 2), 7))


@pytest.mark.parametrize(
    ("solve", "options", "field"),
    [
        (transport.emd, {}, "cost"),
        (transport.sinkhorn, TIGHT, "cost"),
        (transport.sinkhorn, TIGHT, "objective"),
    ],
)
def test_a_weight_of_zero_has_its_one_sided_derivative(solve, options, field):
    (costs,) = leaves((1, 3, 4))
    a = torch.tensor([[0.7, 0, 1.1]], dtype=torch.float64, requires_grad=True)
    b = torch.tensor([[0, 0.2, 0.5, 0.9]], dtype=torch.float64, requires_grad=True)

    def value(a, b):
        return getattr(solve(costs, a, b, **options), field)[0]

    value(a, b).backward()
    more_a, more_b = (weights + 1e-7 * (weights == 0) for weights in (a, b))
    assert a.grad[0, 1] == pytest.approx((value(more_a, b) - value(a, b)).item() / 1e-7, abs=1e-5)
    assert b.grad[0, 0] == pytest.approx((value(a, more_b) - value(a, b)).item() / 1e-7, abs=1e-5)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("options", [{}, {"solver": "sinkhorn", "reg": 1e-4}])
def test_equal_sets_have_a_gradient_of_zero(distance, options):
    x = torch.tensor([[[0.0, 0], [1, 0], [0, 2]]], requires_grad=True)
    transport.mover_distance(x, x, distance=distance, **options).cost.backward()
    assert x.grad.abs().max() < 1e-6


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_tensors_give_tensors(dtype):
    costs = torch.tensor([[[0, 2], [1, 4]]], dtype=dtype, requires_grad=True)
    result = transport.emd(costs, plans=True)
    assert result.cost.dtype == torch.promote_types(dtype, torch.float32)
    assert result.converged.dtype == torch.bool
    assert result.plans[0].dtype == result.potentials[0][0].dtype == torch.float64
    result.cost.backward()
    assert costs.grad[0].tolist() == result.plans[0].tolist() == [[0, 0.5], [0.5, 0]]
    with torch.no_grad():
        assert not transport.emd(costs).cost.requires_grad


def test_changing_an_input_later_does_not_change_the_gradient():
    (costs,), a = leaves((40, 2, 3)), np.tile([1.0, 3.0], (40, 1))
    result = transport.emd(costs, a, plans=True)
    a[:, 0] = 9
    result.cost.sum().backward()
    assert torch.equal(costs.grad, torch.stack(list(result.plans)))


def test_second_derivatives_are_refused():
    (costs,) = leaves((1, 2, 2))
    with pytest.raises(InputError, match="no second derivatives"):
        torch.autograd.grad(transport.sinkhorn(costs).cost, costs, create_graph=True)
