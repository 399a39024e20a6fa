import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from textmetrics import InputError, transport
from textmetrics.transport import Ragged
from textmetrics.transport.problems import DISTANCES

TIGHT = {"reg": 0.3, "tol": 1e-14, "max_iter": 10_000, "plans": True}
SOLVERS = [
    (transport.emd, {}),
    (transport.emd, {"mass": 0.18}),
    (transport.sinkhorn, TIGHT),
    *(
        (transport.sinkhorn, TIGHT | {"reg_m": m})
        for m in (0.7, (0.1, 5), (np.inf, 1), (2, np.inf))
    ),
]


def leaves(*shapes):
    generator = torch.Generator().manual_seed(0)
    draws = (torch.rand(shape, generator=generator, dtype=torch.float64) for shape in shapes)
    return [(0.2 + draw).requires_grad_() for draw in draws]


def values(result):
    if result.objective is None:
        return result.cost
    return result.cost, result.objective, *([] if result.plans is None else result.plans)


def check(function, inputs):
    assert torch.autograd.gradcheck(lambda *parts: values(function(*parts)), inputs, atol=1e-7)


@pytest.mark.parametrize(("solve", "options"), SOLVERS)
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
    [
        {},
        {"mass": 0.4},
        *({"solver": "sinkhorn", **TIGHT, **more} for more in ({}, {"debias": True}, {"reg_m": 1})),
    ],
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
        (transport.emd, {"mass": 1.2}, "cost"),
        (transport.sinkhorn, TIGHT | {"reg_m": (0.5, 2)}, "cost"),
        (transport.sinkhorn, TIGHT | {"reg_m": (0.5, 2)}, "objective"),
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
    assert (result.plans.dtype, result.potentials[0][0].dtype) == (dtype, torch.float64)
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
    first = torch.autograd.grad(transport.sinkhorn(costs).cost, costs, create_graph=True)
    with pytest.raises(InputError, match="no second derivatives"):
        first[0].sum().backward()


def test_the_mass_has_a_gradient():
    check(lambda c, a, m: transport.emd(c, a, a, mass=m), leaves((2, 4, 4), (2, 4), 2))
    check(
        lambda x, m: transport.mover_distance(x, x, pairs=[[0, 1], [1, 2]], mass=m / 2),
        leaves((3, 4, 2), ()),
    )


@pytest.mark.parametrize(("solve", "options"), SOLVERS)
def test_forbidden_cells_by_finite_differences(solve, options):
    forbidden = torch.eye(4, 5, dtype=torch.bool)
    check(
        lambda c, a: solve(c.masked_fill(forbidden, np.inf), a, **options),
        leaves((2, 4, 5), (2, 4)),
    )


@pytest.mark.parametrize("distance", DISTANCES)
def test_wide_float32_vectors_get_the_gradients_of_float64(distance, isa):
    found = []
    for dtype in (torch.float32, torch.float64):
        x, y = (v.detach().to(dtype).requires_grad_() for v in leaves((3, 9, 150), (3, 7, 150)))
        result = transport.mover_distance(
            x, y, distance=distance, solver="sinkhorn", reg=1, plans=True
        )
        found.append(torch.autograd.grad((result.plans**2).sum() + result.cost.sum(), (x, y)))
    torch.testing.assert_close(*found, check_dtype=False, atol=1e-6, rtol=1e-3)


def test_a_gradient_through_an_exact_plan_is_refused():
    (costs,) = leaves((1, 2, 2))
    for batch in (costs, list(costs)):
        with pytest.raises(InputError, match=r"exact plan has no gradient.*use sinkhorn"):
            transport.emd(batch, plans=True).plans[0][0, 0].backward()


def test_the_example_learns_to_align_words():
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "word_aligner.py")
    assert example["main"]() > 0.9
