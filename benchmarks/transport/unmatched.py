"""Partial and unbalanced transport against POT, and gradients against an unrolled Sinkhorn."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import ot
import torch
from threadpoolctl import threadpool_limits
from torch.nn.utils.rnn import pad_sequence

from benchmarks.common import best_of, data_parser, hardware, markdown_table, megabytes, take_turns
from benchmarks.transport.workloads import Workload, load
from textmetrics import transport

REG, REG_M, MASS, TOL = 0.05, 1.0, 0.7, 1e-4


def against_pot(work: Workload) -> list[list[str]]:
    batch, each = (work.costs, work.a, work.b), list(zip(work.a, work.b, work.costs, strict=True))
    races = {
        f"Unbalanced plans, reg {REG}, reg_m {REG_M}": (
            lambda: transport.sinkhorn(*batch, reg=REG, reg_m=REG_M, plans=True, threads=1).plans,
            lambda: [ot.sinkhorn_unbalanced(*problem, REG, REG_M) for problem in each],
            1e-5,
        ),
        f"Partial costs, mass {MASS}": (
            lambda: transport.emd(*batch, mass=MASS, threads=1).cost,
            lambda: [ot.partial.partial_wasserstein2(*problem, MASS) for problem in each],
            1e-8,
        ),
    }
    rows = []
    for name, (ours, theirs, allowed) in races.items():
        (fast, found), (slow, expected) = take_turns({0: ours, 1: theirs}, 5).values()
        gap = max(np.abs(x - y).max() for x, y in zip(found, expected, strict=True))
        if gap > allowed:
            raise SystemExit(f"{name}: POT differs by {gap:.2g}")
        times = (f"{seconds * 1e6 / len(each):,.0f}" for seconds in (fast, slow))
        rows.append([name, work.shape, *times, f"{slow / fast:.1f}×", f"{gap:.0e}"])
    return rows


def padded(folder: Path) -> tuple[torch.Tensor, ...]:
    work = load(folder, "sentence")
    a, b, x, y = (
        pad_sequence([torch.tensor(item).float() for item in side[:256]], batch_first=True)
        for side in (work.a, work.b, work.x, work.y)
    )
    return torch.cdist(x, y).requires_grad_(), a, b


def unrolled(costs, a, b, iterations: int | None) -> tuple[torch.Tensor, int]:
    """The plans; without a count of iterations, when the median problem's error is within TOL."""
    logs = [(weights + 1e-30).log() for weights in (a, b)]
    kernel, g = -costs / REG, torch.zeros_like(b)
    for done in range(1, 1 + (iterations or 10**5)):  # noqa: B007
        f = -(kernel + (g + logs[1])[:, None]).logsumexp(2)
        before, g = g, -(kernel + (f + logs[0])[..., None]).logsumexp(1)
        if not iterations and (b * (before - g).expm1()).norm(dim=1).median() <= TOL:
            break
    return (kernel + (f + logs[0])[..., None] + (g + logs[1])[:, None]).exp(), done


def step(folder: Path, iterations: int | None) -> tuple[float, float, np.ndarray]:
    """In a fresh process: seconds, the MB added at the peak, and the gradient. None is ours."""
    torch.set_num_threads(1)
    costs, a, b = padded(folder)
    pull = torch.rand(costs.shape, generator=torch.Generator().manual_seed(0))

    def run(count: int = len(costs)) -> torch.Tensor:
        batch = costs[:count], a[:count], b[:count]
        if iterations:
            plans = unrolled(*batch, iterations)[0]
        else:
            plans = transport.sinkhorn(*batch, reg=REG, tol=TOL, plans=True, threads=1).plans
        return torch.autograd.grad((plans * pull[:count]).sum(), costs)[0]

    run(1)
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    seconds, gradient = best_of(run, 2)
    return seconds, megabytes("VmHWM") - before, gradient.numpy()


def training(folder: Path) -> str:
    costs, a, b = padded(folder)
    with torch.no_grad():
        iterations = unrolled(costs, a, b, None)[1]
    pull = torch.rand(costs.shape, generator=torch.Generator().manual_seed(0))
    plans = transport.sinkhorn(costs, a, b, reg=REG, tol=1e-10, plans=True).plans
    exact = torch.autograd.grad((plans * pull).sum(), costs)[0].numpy()
    rows = []
    for name, count in (("textmetrics", None), (f"PyTorch, {iterations} iterations", iterations)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, peak, gradient = pool.submit(step, folder, count).result()
        error = np.linalg.norm(gradient - exact) / np.linalg.norm(exact)
        rows.append([name, f"{seconds * 1e3:,.0f}", f"{peak:,.0f}", f"{error:.1e}"])
    title = f"Forward and backward through plans, {' × '.join(map(str, costs.shape))}"
    return markdown_table([title, "ms", "Peak MB added", "Relative error of the gradient"], rows)


def main() -> None:
    folder = data_parser(__doc__).parse_args().data
    print(f"{hardware()}, one thread, POT {ot.__version__}, PyTorch {torch.__version__}\n")
    with threadpool_limits(1):
        rows = [row for size in ("sentence", "summary") for row in against_pot(load(folder, size))]
    print(markdown_table(["", "Size", "µs a problem", "POT", "Speed", "Largest gap"], sorted(rows)))
    print(f"\n{training(folder)}")


if __name__ == "__main__":
    main()
