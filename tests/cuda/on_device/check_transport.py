"""The solvers, on tensors that are on the device."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from tests.cuda.on_device.calls import packed, sent
from tests.cuda.on_host import on_host
from tests.transport.cases import COSTS, assert_optimal, clouds, problems
from textmetrics import InputError, TextmetricsWarning, transport
from textmetrics.core.devices import to_host
from textmetrics.transport import Ragged
from textmetrics.transport.cuda import costs as device_costs
from textmetrics.transport.cuda.solvers import CLASS_THREADS

each_solver = pytest.mark.parametrize("solve", [transport.emd, transport.sinkhorn])


def of_each_class():
    rng = np.random.default_rng(0)
    shapes = [(20, 15), (40, 35), (60, 70), (100, 90), (140, 150), (170, 200), (60, 900)]
    assert len(shapes) == len(CLASS_THREADS)
    weights = ([rng.random(shape[side]) for shape in shapes] for side in (0, 1))
    return [rng.random(shape) for shape in shapes], *([w / w.sum() for w in s] for s in weights)


@pytest.mark.parametrize("kind", COSTS)
def test_the_kernels_themselves_solve_hard_problems(kind, kernels, declined):
    batch = problems(kind, 40, seed=2)
    result = transport.emd(*sent(kernels, *batch), plans=True)
    assert result.cost.device == result.plans[0].device == kernels.device
    assert_optimal(on_host(result), *batch)
    if kind in ("random", "ties", "line"):
        assert transport.sinkhorn(*sent(kernels, *batch), reg=1e-3).converged.all()
    assert declined == []


@each_solver
def test_each_size_class_is_one_launch(solve, kernels, launches, declined):
    batch = of_each_class()
    solve(*sent(kernels, *(items[:1] for items in batch)))
    launches.clear()
    found = solve(*sent(kernels, *(items + items[:2] for items in batch)))
    assert launches == [solve.__name__] * len(CLASS_THREADS)
    np.testing.assert_allclose(to_host(found.cost)[:-2], solve(*batch).cost, atol=1e-6)
    assert declined == []


@each_solver
def test_no_bit_depends_on_thread_order_or_shared_memory(solve, kernels, emulator):
    from tests.cuda.emulator import H100, SMALLEST

    batch, results = sent(kernels, *of_each_class()), []
    for setting in (("forward", H100), ("backward", SMALLEST), ("shuffled", H100)):
        emulator.configure(*setting)
        found = solve(*batch, plans=True)
        results.append(
            [found.cost, found.potentials.u.values, torch.cat([p.ravel() for p in found.plans])]
        )
    for other in results[1:]:
        assert all(map(torch.equal, results[0], other))


def test_the_largest_exact_problem_fits_the_smallest_gpu(kernels, pytestconfig, declined):
    if pytestconfig.emulator:
        from tests.cuda.emulator import SMALLEST

        pytestconfig.emulator.configure("shuffled", SMALLEST)
    rng, most = np.random.default_rng(0), kernels.extension.MAX_EXACT_POINTS
    shapes = [(most - 6, 6), (3, 4), (6, most - 5), (5, most - 5)]
    costs = [rng.random(shape) for shape in shapes]
    a, b = ([np.full(shape[side], 1 / shape[side]) for shape in shapes] for side in (0, 1))
    result = transport.emd(*sent(kernels, costs, a, b), plans=True)
    assert_optimal(on_host(result), costs, a, b)
    assert declined == [(6, most - 5)]


def test_sinkhorn_takes_what_does_not_fit_shared_memory(kernels, declined):
    costs = [np.random.default_rng(0).random(shape) for shape in [(3, 5000), (4000, 2)]]
    for reg, left in ((0.1, 0), (0.005, 2)):
        found = transport.sinkhorn(*sent(kernels, costs), reg=reg, tol=1e-9)
        expected = transport.sinkhorn(costs, reg=reg, tol=1e-9)
        np.testing.assert_allclose(to_host(found.objective), expected.objective, atol=1e-7)
        # A sharp problem starts from the exact solver, for which these are too large.
        assert len(declined) == left


def test_an_endless_iteration_is_left_to_the_cpu(kernels, declined):
    costs = [np.random.default_rng(0).random((12, 13))]
    with pytest.warns(TextmetricsWarning, match="did not converge"):
        found = transport.sinkhorn(*sent(kernels, costs), tol=0, max_iter=100_001)
    assert (declined, found.iterations.tolist()) == ([(12, 13)], [100_001])


@each_solver
def test_every_form_of_tensor_gives_the_same_bits(solve, kernels):
    rng = np.random.default_rng(0)
    host = [rng.integers(1, 9, size) * 1.0 for size in [(3, 4, 5), (3, 4), (3, 5)]]
    costs, a, b = map(kernels.upload, host)
    expected = solve(costs, a, b).cost.tolist()
    np.testing.assert_allclose(expected, solve(*host).cost, atol=1e-5)
    flat = Ragged(costs.reshape(-1), np.arange(4) * 20)
    strided = costs.transpose(1, 2).contiguous().transpose(1, 2)
    mixed = [costs[0].float(), host[0][1], costs[2].int()]
    for form in (list(costs), flat, strided, mixed, costs.bfloat16(), costs.long(), host[0]):
        assert solve(form, a, b.float()).cost.tolist() == expected
    assert solve(flat, list(a), host[2]).cost.tolist() == expected
    assert solve(costs.half()).cost.dtype == torch.float32
    assert solve(costs[:0]).cost.device == kernels.device


@pytest.mark.parametrize("solver", ["exact", "sinkhorn"])
def test_a_large_batch_goes_in_runs(solver, kernels, monkeypatch):
    x, a = clouds(12, 40, np.float32)
    options = {"pairs": np.argwhere(np.ones((6, 12))), "plans": True, "solver": solver}
    x, a = packed(kernels, x), packed(kernels, a)
    whole = transport.mover_distance(x, x, a, a, **options)
    monkeypatch.setattr(device_costs, "CELLS_AT_ONCE", 500)
    parts = transport.mover_distance(x, x, a, a, **options)
    assert torch.equal(parts.cost, whole.cost)
    assert all(map(torch.equal, parts.plans, whole.plans))
    assert torch.equal(parts.potentials.v.values, whole.potentials.v.values)


@pytest.mark.parametrize("options", [{}, {"solver": "sinkhorn", "debias": True, "tol": 1e-12}])
def test_gradients_arrive_on_the_device(options, device):
    def gradients(device):
        x, a = (torch.rand(size, generator=torch.manual_seed(0)).double() for size in [(9, 4), 9])
        leaves = [leaf.to(device).requires_grad_() for leaf in (x, a)]
        sets, masses = (Ragged(leaf, np.array([0, 3, 5, 9])) for leaf in leaves)
        pairs = torch.tensor([[0, 1], [2, 0]], device=device)
        result = transport.mover_distance(sets, sets, masses, masses, pairs=pairs, **options)
        return result.cost, *torch.autograd.grad(result.cost.sum(), leaves)

    found = gradients(device)
    assert {str(part.device) for part in found} == {device}
    torch.testing.assert_close([part.cpu() for part in found], gradients("cpu"))


def test_nearest_neighbours(kernels):
    (x, a), (y, b) = clouds(4, 3), clouds(30, 3, seed=1)
    found = transport.nearest(*(packed(kernels, items) for items in (x, y, a, b)), k=3)
    assert found.indices.device == found.cost.device == kernels.device
    assert found.indices.tolist() == transport.nearest(x, y, a, b, k=3).indices.tolist()


def test_bad_tensors_are_refused_as_on_the_cpu(kernels):
    x = np.ones((40, 3, 5), np.float32)
    x[37, 2, 4] = np.nan
    with pytest.raises(InputError, match=r"problem 37: x has NaN at \[2, 4\]"):
        transport.mover_distance(*[kernels.upload(x)] * 2)
    with pytest.raises(InputError, match=r"costs has shape \(3, 5\)"):
        transport.emd(kernels.upload(x[0]))
    with pytest.raises(InputError, match="complex"):
        transport.emd(kernels.upload(x * 1j))
    with pytest.raises(InputError, match="move them to one device"):
        transport.emd(kernels.upload(x), torch.ones(40, 3))


def test_threads_and_streams_of_the_callers(kernels, pytestconfig):
    batch = problems("random", 30)
    expected = transport.emd(*sent(kernels, *batch)).cost.tolist()

    def solve(_):
        stream = None if pytestconfig.emulator else torch.cuda.Stream(kernels.device)
        with torch.cuda.stream(stream) if stream else contextlib.nullcontext():
            return transport.emd(*sent(kernels, *batch)).cost.tolist()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(solve, range(4))) == [expected] * 4
