"""Both solvers against their peers, in microseconds a problem. Results are checked to agree."""

import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import ot
import pyemd

from benchmarks.common import best_of, take_turns
from benchmarks.transport.workloads import Workload
from textmetrics import transport

REG, TOL = 0.05, 1e-5
ROUNDS, THREAD_ROUNDS = 3, 21
# The slowest peers are timed on this many problems, from the start of the seeded list.
SLOW_SAMPLE = 8
OURS = "textmetrics"
POT = "POT in a loop"


class Figures(NamedTuple):
    micros: dict[str, float]
    two_threads: float
    cores_busy: float
    two_calls: float


def race(runs: dict[str, Callable[[], object]]) -> tuple[dict, dict]:
    """Each run's best microseconds a problem, and its costs."""
    found = take_turns(runs, ROUNDS)
    costs = {name: np.asarray(result) for name, (_, result) in found.items()}
    return {name: found[name][0] * 1e6 / len(costs[name]) for name in runs}, costs


def _problems(work: Workload) -> list[tuple]:
    return list(zip(work.a, work.b, work.costs, strict=True))


def _ours(solve: Callable, work: Workload, **options: float) -> Callable[[int], np.ndarray]:
    # Repeated to a few million cells, so that a run outlasts the scheduler's noise.
    repeats = -(-6_000_000 // sum(matrix.size for matrix in work.costs))
    batch = [[array.copy() for array in part * repeats] for part in (work.costs, work.a, work.b)]
    return lambda threads=1: solve(*batch, threads=threads, **options).cost


def _pot(solve: Callable, work: Workload) -> dict:
    def pooled() -> list:
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(lambda problem: solve(*problem), _problems(work)))

    return {POT: lambda: [solve(*p) for p in _problems(work)], "POT, pool of 2 threads": pooled}


def _pyemd(work: Workload) -> Callable[[], list]:
    """As MoverScore calls it: on the square matrix of all the points of both texts."""
    squares = []
    for a, b, costs in _problems(work)[:SLOW_SAMPLE]:
        square = np.block([[np.zeros((len(a),) * 2), costs], [costs.T, np.zeros((len(b),) * 2)]])
        squares.append((np.r_[a, 0 * b], np.r_[0 * a, b], square))
    return lambda: [pyemd.emd(*square) for square in squares]


def _solve_batch(work: Workload) -> Callable[[], np.ndarray]:
    """It needs one shape, so the problems are padded with points of next to no mass."""
    problems = _problems(work)[:SLOW_SAMPLE]
    m, n = np.max([costs.shape for _, _, costs in problems], axis=0)
    a = np.stack([np.pad(p[0], (0, m - len(p[0])), constant_values=1e-30) for p in problems])
    b = np.stack([np.pad(p[1], (0, n - len(p[1])), constant_values=1e-30) for p in problems])
    padded = [np.pad(c, ((0, m - len(c)), (0, n - c.shape[1])), "edge") for _, _, c in problems]
    costs = np.stack(padded)
    return lambda: ot.solve_batch(costs, REG, a, b, tol=TOL, method="sinkhorn").value_linear


def _two_threads(run: Callable[[int], np.ndarray]) -> tuple[float, float, float]:
    """Medians over back-to-back runs of: the speed-up on two threads, their CPU time over wall
    time, and the throughput of two unrelated one-thread calls, which is what the machine allows."""
    rounds = []
    with ThreadPoolExecutor(2) as pool:
        for _ in range(THREAD_ROUNDS):
            alone, expected = best_of(run, 1)
            cpu = time.process_time()
            together, found = best_of(lambda: run(2), 1)
            busy = (time.process_time() - cpu) / together
            unrelated, _ = best_of(lambda: list(pool.map(run, (1, 1))), 1)
            rounds.append((alone / together, busy, 2 * alone / unrelated))
            np.testing.assert_array_equal(found, expected)
    return tuple(np.median(rounds, axis=0))


def _checked(runs: dict, tolerance: dict[str, float], default: float) -> Figures:
    times, costs = race(runs)
    for name, found in costs.items():
        gap = np.abs(found - costs[OURS][: len(found)]).max()
        if not gap <= tolerance.get(name, default):
            raise SystemExit(f"{name} differs from {OURS} by {gap:.2g}")
    return Figures(times, *_two_threads(runs[OURS]))


def exact(work: Workload) -> Figures:
    runs = {OURS: _ours(transport.emd, work)} | _pot(ot.emd2, work) | {"pyemd": _pyemd(work)}
    # Some builds of pyemd round the masses.
    return _checked(runs, {"pyemd": 1e-4}, 1e-9)


def entropic(work: Workload) -> Figures:
    def sinkhorn2(*problem: np.ndarray) -> float:
        return ot.sinkhorn2(*problem, REG, stopThr=TOL)

    plans = transport.sinkhorn(work.costs, work.a, work.b, reg=REG, tol=TOL, plans=True).plans
    for plan, a, b in zip(plans, work.a, work.b, strict=True):
        if np.linalg.norm(np.r_[plan.sum(axis=1) - a, plan.sum(axis=0) - b]) > TOL:
            raise SystemExit("a plan misses the tolerance that POT is held to")
    runs = {OURS: _ours(transport.sinkhorn, work, reg=REG, tol=TOL)} | _pot(sinkhorn2, work)
    with warnings.catch_warnings():
        # POT stops at 1,000 iterations on some sentences, short of the tolerance.
        warnings.simplefilter("ignore")
        return _checked(runs | {"POT `solve_batch`": _solve_batch(work)}, {}, 1e-3)
