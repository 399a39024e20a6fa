"""The paths that start from vectors: the cost kernel, growth with the batch, and search."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.common import best_of, megabytes
from benchmarks.transport.workloads import Workload, load
from textmetrics import transport
from textmetrics.transport.problems import Problems


def gemm_peak() -> float:
    """GFLOP/s of NumPy's float32 product of two large matrices."""
    matrix = np.random.default_rng(0).random((1536, 1536), np.float32)
    return 2 * 1536**3 / best_of(lambda: matrix @ matrix, 5)[0] / 1e9


def cost_kernel(work: Workload) -> tuple[float, float]:
    """GFLOP/s of the distances alone, and microseconds a problem from vectors to exact cost."""
    problems = Problems.of_vectors(work.x, work.y, None, None, "euclidean")
    seconds, found = best_of(lambda: problems.distances(1), 5)
    for ours, theirs in zip(found, work.costs, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    flops = 2 * work.x[0].shape[1] * sum(matrix.size for matrix in work.costs)
    fused, _ = best_of(lambda: transport.mover_distance(work.x, work.y, work.a, work.b, threads=1))
    return flops / seconds / 1e9, fused * 1e6 / len(work.x)


def _grow(folder: Path, count: int) -> tuple[float, float, float]:
    work = load(folder, "sentence")
    pairs = np.random.default_rng(0).integers(0, len(work.x), (count, 2))

    def solve(pairs: np.ndarray) -> transport.Result:
        return transport.mover_distance(
            work.x, work.y, work.a, work.b, pairs=pairs, potentials=False, threads=1
        )

    solve(pairs[:1000])
    Path("/proc/self/clear_refs").write_text("5")  # Resets this process's peak.
    before = megabytes("VmRSS")
    seconds, _ = best_of(lambda: solve(pairs), 1)
    rows, columns = (np.array([len(item) for item in side]) for side in (work.x, work.y))
    peak = megabytes("VmHWM") - before
    return seconds, peak, rows[pairs[:, 0]] @ columns[pairs[:, 1]] * 8 / 2**20


def growth(folder: Path, count: int) -> tuple[float, float, float]:
    """Seconds for ``count`` pairs of sentences, the MB that the call adds at its peak, and the MB
    that all their cost matrices would take. It runs in a fresh process, on Linux only."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_grow, folder, count).result()


def search(work: Workload, k: int) -> tuple[int, int, float, float]:
    """Pairs, the problems that ``nearest`` solved, its seconds, and those of solving every pair."""
    queries, sets = 100, len(work.y)
    batch = work.x[:queries], work.y, work.a[:queries], work.b
    pairs = np.argwhere(np.ones((queries, sets)))
    slow, every = best_of(lambda: transport.mover_distance(*batch, pairs=pairs, threads=1), 2)
    fast, found = best_of(lambda: transport.nearest(*batch, k=k, threads=1), 2)
    np.testing.assert_array_equal(found.cost, np.sort(every.cost.reshape(queries, sets))[:, :k])
    return len(pairs), found.solved, fast, slow
