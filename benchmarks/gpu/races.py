"""The four comparisons. Each checks that both sides agree, and gives rows of the table."""

import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import torch
from torch.nn.functional import leaky_relu

import textmetrics as tm
from benchmarks.common import best_of
from benchmarks.gpu import workloads
from textmetrics import transport
from textmetrics.core.devices import to_host
from textmetrics.graph import hop_attention
from textmetrics.graph.attention.tensors import unfused
from textmetrics.metrics.embedding.mover import MoverMetric
from textmetrics.transport import Ragged

REG, TOL, MAX_ITER = 0.05, 1e-5, 1000
HEADS, DIM = 4, 75


class Row(NamedTuple):
    what: str
    ours: str
    against: str
    theirs: str
    result: str
    target: str


def _wait(device: str) -> None:
    if device.startswith("cuda"):
        torch.cuda.synchronize(device)


def _timed(run: Callable[[], Any], device: str, repeats: int = 3) -> tuple[float, Any]:
    """The best time after a first call, which pays for the self-checks and for allocations."""

    def finished() -> Any:
        result = run()
        _wait(device)
        return result

    finished()
    return best_of(finished, repeats)


def _ms(seconds: float) -> str:
    return f"{seconds * 1e3:,.3f} ms"


def _race(what: str, ours: float, against: str, theirs: float, target: int | None = None) -> Row:
    verdict = f"{target}×: {'met' if theirs / ours >= target else 'missed'}" if target else ""
    return Row(what, _ms(ours), against, _ms(theirs), f"{theirs / ours:,.1f}×", verdict)


def _on_device(problems: tuple[list, list, list], device: str) -> list[Ragged]:
    batches = (Ragged.pack([item.ravel() for item in items]) for items in problems)
    return [Ragged(torch.tensor(batch.values, device=device), batch.offsets) for batch in batches]


def exact(problems: tuple[list, list, list], device: str) -> list[Row]:
    """From costs on the device to costs on the host."""
    what, batch = f"`emd`, {len(problems[0]):,} problems", _on_device(problems, device)
    ours, found = _timed(lambda: to_host(transport.emd(*batch).cost), device)
    seconds, expected = best_of(lambda: transport.emd(*problems).cost)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)
    rows = [_race(what, ours, "Our CPU back end, all cores", seconds)]
    if not find_spec("ot"):
        return [*rows, Row(what, _ms(ours), "POT is not installed", "", "", "100×: not measured")]
    import ot

    triples = list(zip(*problems, strict=True))
    seconds, expected = best_of(lambda: [ot.emd2(a, b, costs) for costs, a, b in triples], 1)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)
    return [*rows, _race(what, ours, "POT's `emd2` in a loop", seconds, 100)]


def _padded_sinkhorn(costs: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """The quickest plain form: float32, batched products, and a test every tenth iteration."""
    kernel, v = (-costs / REG).exp(), torch.ones_like(b)
    for iteration in range(1, MAX_ITER + 1):
        u = a / torch.bmm(kernel, v[:, :, None])[:, :, 0]
        sums = torch.bmm(u[:, None], kernel)[:, 0]
        if iteration % 10 == 0 and (v * sums - b).norm(dim=1).max() <= TOL:
            break
        v = b / sums
    return (u[:, :, None] * kernel * v[:, None] * costs).sum((1, 2))


def entropic(problems: tuple[list, list, list], device: str) -> list[Row]:
    """The peer is given its padded batch ready-made."""
    batch = _on_device(problems, device)
    options: dict[str, Any] = {"reg": REG, "tol": TOL, "max_iter": MAX_ITER}
    ours, found = _timed(lambda: to_host(transport.sinkhorn(*batch, **options).cost), device)
    count, (m, n) = len(found), np.max([costs.shape for costs in problems[0]], axis=0)
    padded = [np.zeros(shape, np.float32) for shape in [(count, m, n), (count, m), (count, n)]]
    for array, items in zip(padded, problems, strict=True):
        for k, item in enumerate(items):
            array[k][tuple(map(slice, item.shape))] = item
    tensors = [torch.tensor(array, device=device) for array in padded]
    theirs, expected = _timed(lambda: to_host(_padded_sinkhorn(*tensors)), device, 1)
    # The peer stops short of the tolerance on a few problems.
    np.testing.assert_allclose(found, expected, rtol=0, atol=5e-3)
    return [_race(f"`sinkhorn`, {count:,} problems", ours, "Padded PyTorch", theirs, 10)]


def attention(graphs: int, device: str, steps: int) -> list[Row]:
    """Forward and backward. The peer is given its row indices ready-made."""
    csr = [torch.tensor(part, device=device) for part in workloads.dialogue_csr(graphs)]
    indptr, columns, weights = csr
    rows = torch.repeat_interleave(indptr.diff())
    torch.manual_seed(0)
    shape = (len(indptr) - 1, HEADS, DIM)
    reals = [torch.randn(shape), 0.1 * torch.randn(HEADS, DIM), 0.1 * torch.randn(HEADS, DIM)]
    reals = [real.to(device).requires_grad_() for real in reals]
    grad_z = torch.randn(shape).to(device)

    def pyg(h: torch.Tensor, att_self: torch.Tensor, att_neighbor: torch.Tensor) -> torch.Tensor:
        own = (h * att_self).sum(-1).index_select(0, rows)
        other = (h * att_neighbor).sum(-1).index_select(0, columns)
        shares = softmax(weights[:, None] * leaky_relu(own + other, 0.2), rows, num_nodes=len(h))
        return scatter(shares[..., None] * h.index_select(0, columns), rows, dim_size=len(h))

    def measure(function: Callable[..., torch.Tensor]) -> tuple[float, list]:
        def run() -> list:
            for _ in range(steps):
                z = function(*reals)
                found = [z.detach(), *torch.autograd.grad(z, reals, grad_z)]
            return found

        seconds, found = _timed(run, device)
        return seconds / steps, [part.cpu() for part in found]

    peers = {("Plain PyTorch", None): lambda *x: unfused(*x, weights, indptr, columns)[0]}
    if find_spec("torch_geometric"):
        from torch_geometric.utils import scatter, softmax

        peers["PyG", 5] = pyg
    what, table = f"`hop_attention`, {graphs:,} graphs", []
    ours, found = measure(lambda *x: hop_attention(*x, *csr))
    for (name, target), function in peers.items():
        theirs, expected = measure(function)
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-2)
        table.append(_race(what, ours, name, theirs, target))
    if len(peers) == 1:
        table.append(Row(what, _ms(ours), "PyG is not installed", "", "", "5×: not measured"))
    return table


def moverscore(pairs: int, encoder: str, dtype: str, device: str) -> list[Row]:
    """The share of costs, solver and their copies in a call from strings to scores."""
    candidates, references = workloads.texts(pairs)
    options = {"preset": "v1", "encoder": encoder, "idf": "uniform", "cache_bytes": 0}
    metric = tm.load("moverscore", **options, dtype=dtype, device=device)
    few = {"candidates": candidates[:16], "references": references[:16]}
    expected = tm.load("moverscore", **options).score(**few).values
    tolerance = 1e-4 if dtype == "float32" else 1e-2
    np.testing.assert_allclose(metric.score(**few).values, expected, rtol=0, atol=tolerance)

    solve, spent = MoverMetric._solve, []

    def timed_solve(*arguments: Any) -> transport.Result:
        _wait(device)
        start = time.perf_counter()
        result = solve(*arguments)
        spent.append(time.perf_counter() - start)
        return result

    metric.score(candidates[: pairs // 4], references=references[: pairs // 4])
    with mock.patch.object(MoverMetric, "_solve", timed_solve):
        whole, _ = best_of(lambda: metric.score(candidates, references=references), 1)
    share = sum(spent) / whole
    what = f"Transport in MoverScore v1, {dtype}, {pairs:,} pairs"
    verdict = f"under 10%: {'met' if share < 0.1 else 'missed'}"
    return [Row(what, _ms(sum(spent)), "The whole call", _ms(whole), f"{share:.1%}", verdict)]
