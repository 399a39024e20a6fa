"""Transport and hop attention as PyTorch operators."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from textmetrics import graph, transport
from textmetrics.nn import HopAttention

CSR = torch.tensor([0, 2, 3, 3, 5]), torch.tensor([1, 2, 0, 3, 0])
EDGES = torch.tensor([[3, 1, 0, 2, 0], [3, 0, 1, 0, 3]])
torch.manual_seed(0)
LAYER = HopAttention(3, 2, 2).requires_grad_(False)


def aligned(x, a):
    result = transport.mover_distance(
        x, x.flip(0), a, solver="sinkhorn", reg=0.2, reg_m=(1, 2), plans=True, allow_empty=True
    )
    return torch.bmm(result.plans, x).square().sum() + result.objective.sum()


def listed(x, a):
    result = transport.sinkhorn([x[0], x[1, :2]], [a[0], [1, 2]], reg=0.3, plans=True)
    return result.cost.sum() + result.plans[1][0, 1]


LOSSES = {
    "exact": lambda x, a: transport.emd(x, a).cost.sum(),
    "partial": lambda x, a: transport.emd(x, a, mass=0.5).cost.sum(),
    "plans": aligned,
    "lists": listed,
    "pairs": lambda x, a: transport.mover_distance(x, x, a, a, pairs=[[0, 1], [1, 0]]).cost.sum(),
    "debiased": lambda x, a: transport.mover_distance(
        x, x.flip(0), a, solver="sinkhorn", debias=True
    ).objective.sum(),
    "attention": lambda x, a: (
        graph.hop_attention(x.transpose(0, 1), x[:, 0], x[:, 1], *CSR, a.flatten()[:5])
        .square()
        .sum()
    ),
    "layer": lambda x, a: LAYER(x[0], EDGES, a.flatten()[:5]).square().sum(),
}
pytestmark = pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)


def inputs(*leading, rows=4):
    generator = torch.Generator().manual_seed(0)
    shapes = (*leading, 2, rows, 3), (*leading, 2, rows)
    return tuple(
        (0.2 + torch.rand(shape, generator=generator)).requires_grad_() for shape in shapes
    )


def with_gradients(loss, given):
    value = loss(*given)
    return value, torch.autograd.grad(value, given)


def test_the_operators_pass_opcheck(loss):
    calls = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args, kwargs=None):
            calls.append((operator, args))
            return operator(*args, **kwargs or {})

    with Recorder():
        with_gradients(loss, inputs())
    forward, *_, backward = (call for call in calls if call[0].namespace == "textmetrics")
    for (operator, args), live in ((forward, True), (backward, False)):
        reals = (torch.is_tensor(arg) and arg.is_floating_point() for arg in args)
        leaves = [
            arg.detach().clone().requires_grad_(live) if real else arg
            for arg, real in zip(args, reals, strict=True)
        ]
        assert set(torch.library.opcheck(operator, leaves).values()) == {"SUCCESS"}


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.full)])
def test_compile_in_one_graph(loss, backend):
    torch.compiler.reset()
    compiled = torch.compile(loss, fullgraph=True, backend=backend)
    torch.testing.assert_close(with_gradients(compiled, inputs()), with_gradients(loss, inputs()))


def test_export(loss):
    class Model(torch.nn.Module):
        def forward(self, x, a):
            return loss(x, a)

    exported = torch.export.export(Model(), inputs()).module()
    other = tuple(part[1] for part in inputs(2))
    torch.testing.assert_close(with_gradients(exported, other), with_gradients(loss, other))


def test_vmap_and_func_grad(loss):
    x, a = inputs(3)
    expected = [with_gradients(loss, (own, a[0])) for own in x]
    values = torch.stack([value for value, _ in expected])
    gradients = tuple(map(torch.stack, zip(*(found for _, found in expected), strict=True)))
    mapped = torch.vmap(loss, in_dims=(1, None))(x.transpose(0, 1), a[0])
    torch.testing.assert_close(mapped, values)
    torch.testing.assert_close(torch.autograd.grad(mapped.sum(), x)[0], gradients[0])
    slope = torch.func.grad(loss, argnums=(0, 1))
    torch.testing.assert_close(slope(x[1], a[0]), expected[1][1])
    torch.testing.assert_close(torch.vmap(slope, in_dims=(0, None))(x, a[0]), gradients)
