"""Padding, empty problems, forbidden cells and lopsided shapes."""

import numpy as np
import ot
import pytest
import torch
from scipy.optimize import linprog

from tests.transport.cases import problems
from textmetrics import InputError, transport

KINDS = [{}, {"mass": 0.9}, {"solver": "sinkhorn"}, {"solver": "sinkhorn", "reg_m": 1.0}]


def solve(costs, *weights, solver="exact", **options):
    return (transport.emd if solver == "exact" else transport.sinkhorn)(costs, *weights, **options)


@pytest.mark.parametrize("options", KINDS)
@pytest.mark.parametrize("distance", ["euclidean", "cosine", None])
@pytest.mark.parametrize("fill", [0.0, 1e30, np.nan, np.inf, -np.inf])
def test_whatever_lies_in_the_padding_is_ignored(options, distance, fill):
    torch.manual_seed(0)
    masks = [torch.arange(5) < torch.tensor(lengths)[:, None] for lengths in ([5, 2, 3], [1, 4, 5])]
    masks[1] = masks[1].flip(1)
    kept = (
        [mask[..., None] for mask in masks]
        if distance
        else [masks[0][..., None] & masks[1][:, None]]
    )
    padded = [torch.rand(3, 5, 5).masked_fill(~real, fill).requires_grad_() for real in kept]
    weights = [mask.float().requires_grad_() for mask in masks]
    if distance:
        run, options = transport.mover_distance, options | {"distance": distance}
        cut = [
            [item[real] for item, real in zip(*side, strict=True)]
            for side in zip(padded, masks, strict=True)
        ]
    else:
        run, cut = solve, [[c[r][:, s] for c, r, s in zip(padded[0], *masks, strict=True)]]
    found = run(*padded, *weights, plans=True, **options)
    expected = run(*cut, *([m[m] for m in mask] for mask in masks), plans=True, **options)
    torch.testing.assert_close(found.cost, expected.cost)
    assert found.potentials.u.values.isfinite().all()
    assert (found.plans.shape, found.plans.dtype) == ((3, 5, 5), torch.float32)

    def loss(result):
        return result.cost.sum() + ("solver" in options and sum((p**2).sum() for p in result.plans))

    gradients = torch.autograd.grad(loss(found), padded + weights)
    torch.testing.assert_close(gradients[:-2], torch.autograd.grad(loss(expected), padded))
    assert all(gradient.isfinite().all() for gradient in gradients)


@pytest.mark.parametrize("options", KINDS)
def test_a_problem_without_mass_costs_nothing_on_request(options):
    costs, a = torch.rand(3, 2, 4, requires_grad=True), torch.tensor([[1, 1], [0, 0], [1, 0]]) > 0
    with pytest.raises(InputError, match=r"problem 1: a has no mass.*allow_empty=True"):
        solve(costs, a, **options)
    result = solve(costs, a, allow_empty=True, plans=True, **options)
    result.cost.sum().backward()
    assert result.empty.tolist() == [False, True, False]
    assert result.converged.all()
    assert result.cost[1] == result.plans[1].sum() == costs.grad[1].abs().sum() == 0
    assert result.cost[0] == solve(costs[:1], a[:1], **options).cost
    for array in (np.ones, torch.ones):
        result = solve(
            [array((0, 3)), array((2, 2)), array((2, 0))], allow_empty=True, plans=True, **options
        )
        assert result.empty.tolist() == [True, False, True]
        assert [tuple(plan.shape) for plan in result.plans] == [(0, 3), (2, 2), (2, 0)]


def forbidding(kind):
    rng = np.random.default_rng(0)
    for matrix, a, b in zip(*problems(kind, 60, largest=9), strict=True):
        yield (
            np.where(rng.random(matrix.shape) < 0.25, np.inf, matrix),
            a.round(3) + 0.01,
            b.round(3) + 0.01,
        )


@pytest.mark.parametrize("kind", ["random", "ties", "equal", "negative"])
def test_forbidden_cells_against_a_linear_program(kind, isa):
    outcomes = set()
    for matrix, a, b in forbidding(kind):
        (m, n), allowed = matrix.shape, np.isfinite(matrix)
        sums = np.r_[np.kron(np.eye(m), np.ones(n)), np.kron(np.ones(m), np.eye(n))]
        finite, bounds = np.where(allowed, matrix, 0).ravel(), [(0, 9 * x) for x in allowed.ravel()]
        whole = linprog(finite, A_eq=sums, b_eq=np.r_[a / a.sum(), b / b.sum()], bounds=bounds)
        part = linprog(finite, sums, np.r_[a, b], np.ones((1, m * n)), [0.9], bounds)
        for options, program in zip(KINDS, (whole, part, whole), strict=False):
            outcomes.add(program.success)
            if not program.success:
                with pytest.raises(InputError, match="problem 0: it is infeasible"):
                    solve([matrix], [a], [b], **options)
                continue
            result = solve([matrix], [a], [b], plans=True, **options)
            assert not result.plans[0][~allowed].any()
            assert result.cost[0] == pytest.approx(
                program.fun, abs=0.1 if "solver" in options else 1e-9
            )
    assert outcomes == {True, False}


def test_unbalanced_points_without_an_allowed_cell_keep_their_mass():
    for matrix, a, b in forbidding("random"):
        found, expected = (
            transport.sinkhorn([costs], [a], [b], reg_m=0.5, plans=True, tol=1e-9)
            for costs in (matrix, np.minimum(matrix, 100))
        )
        np.testing.assert_allclose(found.plans[0], expected.plans[0], atol=1e-7)
        assert found.objective == pytest.approx(expected.objective)
    with pytest.raises(InputError, match="infeasible"):
        transport.sinkhorn([[[np.inf], [1]]], reg_m=(np.inf, 1))


@pytest.mark.parametrize("shape", [(2, 20_000), (40_000, 3)])
def test_lopsided_problems(shape):
    costs = np.random.default_rng(0).random((1, *shape))
    a, b = ([np.full(size, 1 / size)] for size in shape)
    result = transport.emd(costs, plans=True)
    (u, v), plan = result.potentials[0], result.plans[0]
    np.testing.assert_allclose(np.r_[plan.sum(1), plan.sum(0)], np.r_[a[0], b[0]], atol=1e-12)
    assert (costs[0] - u[:, None] - v).min() > -1e-9
    assert result.cost[0] == pytest.approx(u.mean() + v.mean(), abs=1e-9)
    assert transport.sinkhorn(costs).cost[0] == pytest.approx(
        ot.sinkhorn2(*a, *b, costs[0], 0.05), abs=1e-4
    )
